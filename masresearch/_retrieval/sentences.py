"""A message cut into statements, each with its place in the text as given."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .questions import apart_from_question
from .raised import lowered

LONGEST = 600  # characters of a statement or a passage
# A full stop ends a sentence unless it follows an initial or a title. Stored sentries rest on this pattern.
_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:St|Mr|Ms|Dr|No|vs)\.)(?<!\bMrs\.)\s+(?=[^a-z])|(?<=[。！？])")
_SHORTENED = re.compile(r"\b(?:approx|ca?|e\.g|i\.e|Prof|Mt|sq|Jan|Feb|Mar|Apr|Aug|Sept?|Oct|Nov|Dec)\.$")
_PIECE = re.compile(rf"\S(?:.{{0,{LONGEST - 1}}}(?=\s|$)|.{{{LONGEST - 1}}})", re.DOTALL)
_MARKER = re.compile(r"\s*(?:(?:[-*+•>]|#{1,6}|\d{1,3}[.)])\s+)+")
_FIELD = re.compile(r"\s*[*_]*\w[\w ()/-]{0,30}[*_]*:[*_]*\s")
_RULE = re.compile(r"[\s|:]*-[\s|:-]*")
_EMPHASIS = re.compile(r"\*+|`+|(?<!\w)_+|(?<!_)_+(?!\w)")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,500}\)")
_WRAPPED = 60  # characters; a shorter line was ended on purpose


class Statement(NamedTuple):
    start: int
    end: int
    text: str
    """Without Markdown's marks. A table's cell is written out as a sentence."""
    listed: bool
    """It is a list's item, a field or a cell, and so is about whatever stands above it."""


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _END.split(text) if part.strip()]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each sentence is. A very long one comes in pieces."""
    ends = [
        end.start() for end in _END.finditer(text) if not _SHORTENED.search(text, max(end.start() - 8, 0), end.start())
    ]
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        for piece in _PIECE.finditer(text, start, end):
            yield piece.start(), piece.start() + len(piece[0].rstrip())


def statements(text: str) -> Iterator[Statement]:
    """Sentences, list items and the cells of Markdown tables."""
    blocks = list(_blocks(text))
    header = list[str]()
    for at, (start, end) in enumerate(blocks):
        block = text[start:end]
        if _RULE.fullmatch(block):
            continue
        if "|" in block and at + 1 < len(blocks) and _RULE.fullmatch(text[slice(*blocks[at + 1])]):
            header = [cell.text for cell in _cells(text, start, end)]
        elif "|" in block and header:
            yield from _row(header, _cells(text, start, end))
        else:
            header = []
            marker = _MARKER.match(block)
            start += marker.end() if marker else 0
            for first, last in sentence_spans(text[start:end]):
                for span in apart_from_question(text, start + first, start + last):
                    said = text[slice(*span)]
                    yield Statement(*span, _plain(said), bool(marker or _FIELD.match(said)))


def _blocks(text: str) -> Iterator[tuple[int, int]]:
    """Lines, with those of a wrapped paragraph joined."""
    block = None
    last = ""
    for line in re.finditer(r"[^\r\n]+", text):
        if not line[0].strip():
            continue
        apart = _MARKER.match(line[0]) or _FIELD.match(line[0]) or "|" in line[0] or "|" in last
        goes_on = len(last) >= _WRAPPED or line[0].lstrip()[0].islower()
        if block and goes_on and not apart and text.count("\n", block[1], line.start()) < 2:
            block = block[0], line.end()
        else:
            if block:
                yield block
            block = line.span()
        last = line[0]
    if block:
        yield block


def _cells(text: str, start: int, end: int) -> list[Statement]:
    cells = []
    for cell in re.finditer(r"[^|]+", text[start:end].rstrip()):
        first = start + cell.end() - len(cell[0].lstrip())
        if cell.start() or cell[0].strip():  # the space before a row is no cell
            cells.append(Statement(first, first + len(cell[0].strip()), _plain(cell[0]), True))
    return cells


def _row(header: list[str], cells: list[Statement]) -> Iterator[Statement]:
    for at, cell in enumerate(cells):
        column = header[at] if at < len(header) else "value"
        if at and cell.text:
            yield cell._replace(text=f"The {column[:LONGEST]} of {cells[0].text[:LONGEST]} is {cell.text}.")


def _plain(text: str) -> str:
    return _EMPHASIS.sub("", _LINK.sub(r"\1", lowered(text))).strip()
