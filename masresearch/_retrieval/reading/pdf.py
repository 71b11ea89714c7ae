"""A PDF as HTML: its paragraphs, headings and tables, without running heads, and whole across columns and pages."""

import html
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import pypdfium2

from ..._util.progress import notice
from .pdf_lines import Line, Rule, read_page
from .pdf_tables import CAPTION, Table, with_tables
from .wrapping import FINISHED, paragraphs, unwrapped

_HEADING = 1.15  # times the size of the body's type
_SAME_SIZE = 0.3  # points
_NEARBY = 2  # pages, as left and right ones may have different heads


class _Page(NamedTuple):
    number: int
    lines: list[Line]
    rules: list[Rule]


@dataclass
class _Block:
    kind: str
    """One of text, heading, table and aside. An aside is a footnote or a caption, and no text runs into it."""
    page: int
    y: float
    size: float
    lines: list[str]
    columns: int = 0
    bold: bool = False


def html_of(file: Path) -> str:
    blocks = [block for page in _without_running_heads(_pages(file)) for block in _blocks(page)]
    _find_headings(blocks)
    sizes = sorted({round(block.size) for block in blocks if block.kind == "heading"}, reverse=True)
    elements = []
    for block in _joined(blocks):
        if block.kind == "heading":
            level = min(sizes.index(round(block.size)) + 1, 6)
            elements.append(f"<h{level}>{html.escape(unwrapped(block.lines))}</h{level}>")
        elif block.kind == "table":
            elements.append(f"<table>{''.join(block.lines)}</table>")
        else:
            elements.append(paragraphs(block.lines))
    return "".join(elements)


def _pages(file: Path) -> Iterator[_Page]:
    empty = []
    with pypdfium2.PdfDocument(file) as document:
        for number, page in enumerate(document, 1):
            with closing(page):
                lines, rules = read_page(page)
            if not lines:
                empty.append(str(number))
            yield _Page(number, lines, rules)
        if 0 < len(empty) < len(document):
            notice(f"{file.name} has pages without text, which may be scans: {', '.join(empty)}.")


# Heads, feet and page numbers


def _without_running_heads(pages: Iterable[_Page]) -> Iterator[_Page]:
    """A head or a foot comes again on a page nearby, with the same words or with a number that counts the pages."""
    seen = set[tuple[int, int, str | int]]()
    waiting = deque[_Page]()

    def is_head(line: Line, number: int) -> bool:
        others = [other for other in range(number - _NEARBY, number + _NEARBY + 1) if other != number]
        is_repeated = any((other, round(line.y), sign) in seen for other in others for sign in _signs(line, number))
        return is_repeated or bool(re.fullmatch(r"[-–— ]*(?:\d{1,3}|[ivx]+)[-–— ]*", line.text))

    def cleared(page: _Page) -> _Page:
        heads = {id(line) for line in _outermost(page.lines) if is_head(line, page.number)}
        return page._replace(lines=[line for line in page.lines if id(line) not in heads])

    for page in pages:
        for line in _outermost(page.lines):
            seen.update((page.number, round(line.y), sign) for sign in _signs(line, page.number))
        waiting.append(page)
        if len(waiting) > _NEARBY:
            yield cleared(waiting.popleft())
    yield from map(cleared, waiting)


def _outermost(lines: list[Line]) -> Iterator[Line]:
    """One or two lines at the top and at the bottom of a page, if they stand apart from the rest."""
    downwards = sorted(lines, key=lambda line: line.y)
    for inwards in (downwards[:8], downwards[:-9:-1]):
        gaps = [abs(inner.y - outer.y) for outer, inner in pairwise(inwards)]
        for at, gap in enumerate(gaps[:2]):
            usual = median_low([each for each in gaps[at + 1 :] if each > 1] or [0])
            is_by_heading = inwards[at + 1].size >= _HEADING * inwards[at].size
            if gap > 1.6 * inwards[at].size and (gap > 1.3 * usual or is_by_heading):
                yield from inwards[: at + 1]
                break


def _signs(line: Line, page: int) -> list[str | int]:
    """Its words, and how far each of its numbers is from the page's."""
    if line.starts_note:
        return []
    numbers = [] if FINISHED.search(line.text) else re.findall(r"(?<![\w$€£.,])\d{1,4}(?![\w.,%])", line.text)
    return [line.text, *(int(number) - page for number in numbers)]


# Paragraphs


def _blocks(page: _Page) -> list[_Block]:
    steps = [(b.y - a.y) / b.size for a, b in pairwise(page.lines) if b.y - a.y > b.size and _same_size(a, b)]
    leading = min(sorted(steps or [1.2])[len(steps) // 4], 2.5)
    groups = list[list[Line] | Table]()
    for each in with_tables(page.lines, page.rules):
        if isinstance(each, Table):
            groups.append(each)
        elif groups and isinstance(groups[-1], list) and _runs_on(groups[-1], each, leading):
            groups[-1].append(each)
        else:
            groups.append([each])
    return [_block(group, page.number) for group in groups]


def _runs_on(paragraph: list[Line], line: Line, leading: float) -> bool:
    """The lines of a paragraph are in one type and evenly spaced, and only the last one ends early."""
    last = paragraph[-1]
    is_next = 0 < line.y - last.y < 1.25 * leading * line.size and _same_size(last, line) and not line.starts_note
    edge = max(each.right for each in [*paragraph[-3:], line])
    is_full = last.right > edge - 8 * line.size and (line.bold or not paragraph[0].bold)
    return is_next and (is_full or line.text[:1].islower())


def _same_size(first: Line | _Block, second: Line | _Block) -> bool:
    return abs(first.size - second.size) < _SAME_SIZE


def _block(group: list[Line] | Table, page: int) -> _Block:
    if isinstance(group, Table):
        return _Block("table", page, group.y, 0, [group.rows], columns=group.columns)
    # Numbers in columns that were not taken for a table are still kept apart.
    lines = [unwrapped(piece.text for piece in line.pieces()) for line in group]
    first = group[0]
    kind = "aside" if first.starts_note or CAPTION.match(lines[0]) else "text"
    return _Block(kind, page, first.y, first.size, lines, bold=all(line.bold for line in group))


def _find_headings(blocks: list[_Block]) -> None:
    """A heading is short, is no sentence, is in larger or bold type, and has something under it."""
    lengths = Counter[float]()
    for block in blocks:
        if block.kind == "text":
            lengths[round(block.size, 1)] += sum(map(len, block.lines))
    body = max(lengths, key=lengths.__getitem__, default=0)
    for block, following in pairwise(blocks):
        stands_out = block.size >= _HEADING * body or (block.bold and block.size > body - _SAME_SIZE)
        is_short = re.fullmatch(r"(?=.*\w\w).{,150}[^.]", " ".join(block.lines))
        outranks = (round(following.size), following.bold) < (round(block.size), block.bold)
        if block.kind == "text" and stands_out and is_short and outranks:
            block.kind = "heading"


def _joined(blocks: list[_Block]) -> list[_Block]:
    """A sentence or a table goes on in the next column or page, past asides, floating tables and other type."""
    joined = list[_Block]()
    text = None  # the last block of the main text
    for block in blocks:
        before = text
        if block.kind == "table":
            before = next((each for each in reversed(joined) if each.kind != "aside"), None)
        if before and _goes_on(before, block):
            before.lines += block.lines
            before.page = block.page
            before.y = block.y
            continue
        joined.append(block)
        if block.kind == "heading":
            text = None
        elif block.kind == "text" and not (text and _is_open(text, block) and block.size < text.size - _SAME_SIZE):
            text = block
    return joined


def _is_open(text: _Block, later: _Block) -> bool:
    return later.page <= text.page + 1 and not FINISHED.search(text.lines[-1])


def _goes_on(first: _Block, second: _Block) -> bool:
    if second.kind == "table":
        return first.columns == second.columns and second.page == first.page + 1
    if second.kind != "text" or not _same_size(first, second) or not _is_open(first, second):
        return False
    return second.page > first.page or second.y <= first.y or second.lines[0][:1].islower()
