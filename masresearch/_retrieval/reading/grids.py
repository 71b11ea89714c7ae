"""A table in a document as lines of text. A cell says nothing without its row and its column, so a line names both."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

_YEAR = re.compile(r"(?:1[89]|20)\d\d")
_NUMBER = re.compile(r"\W{0,3}\d")


class Row(NamedTuple):
    cells: list[str]
    """A merged cell's text is in each place that it covers."""
    marked: bool
    """Whether the document marks every cell that has text as a header."""
    spanning: bool
    """Whether it is one cell across the whole table."""


def lines_of(rows: Sequence[Row], caption: str) -> Iterator[str]:
    """A line for each row, under the table's caption, the row's section and its columns' names."""
    rows = _with_header([row for row in rows if any(row.cells)])
    header = list[list[str]]()
    section = ""
    for at, row in enumerate(rows):
        if _is_label(row):
            label = row.cells[0]
            if label.endswith(".") or at + 1 == len(rows):
                yield label  # a note
            elif not header and not caption and rows[at + 1].marked:
                caption = label
            else:
                section = label
        elif row.marked:
            goes_on = at and rows[at - 1].marked and not _is_label(rows[at - 1])
            header = [*header, row.cells] if goes_on else [row.cells]
        else:
            yield "; ".join(filter(None, [caption.rstrip("."), section, _named(row.cells, header)]))


def _is_label(row: Row) -> bool:
    return row.spanning or (row.marked and len(row.cells) > 1 and not any(row.cells[1:]))


def _named(cells: list[str], header: list[list[str]]) -> str:
    if not header and len(cells) == 2:
        return ": ".join(filter(None, cells))
    named = []
    for cell, *names in zip(cells, *header, strict=True):
        name = ", ".join(dict.fromkeys(filter(None, names)))
        if cell:
            named.append(f"{name}: {cell}" if name else cell)
    return "; ".join(named)


def _with_header(rows: list[Row]) -> list[Row]:
    """The rows, with only those of the header marked. It may come again further down.

    In doubt there is none: a row without its columns' names says less, but under another row's values it is false.
    """
    plain = [row for row in rows if not _is_label(row)]
    header = plain[:1] if len(plain) > 1 and (plain[0].marked or _names(plain[0].cells, plain[-1].cells)) else []
    while header and len(header) + 1 < len(plain) and _divides(plain[len(header)], header[-1]):
        header.append(plain[len(header)])
    names = {cell for row in header for cell in row.cells[1:] if cell}
    header += [row for row in plain[:-1] if row.marked and names.intersection(row.cells[1:])]
    cells = {tuple(row.cells) for row in header}
    return [row if _is_label(row) else row._replace(marked=tuple(row.cells) in cells) for row in rows]


def _divides(row: Row, above: Row) -> bool:
    """Whether a row goes on with the header. It then shares the corner with the row above."""
    has_corner = "" in (row.cells[0], above.cells[0]) or row.cells[0] == above.cells[0]
    if row.marked:
        return has_corner or len(set(above.cells)) < len(above.cells)
    is_merged = any(left == right != "" for left, right in pairwise(above.cells))
    return has_corner and is_merged and "number" not in map(_kind, row.cells)


def _names(cells: list[str], below: list[str]) -> bool:
    """Whether words or years stand above numbers. Two columns may be names and their values, and have no header."""
    kinds = {(_kind(cell), _kind(under)) for cell, under in zip(cells[1:], below[1:], strict=True)}
    is_data = ("year", "year") in kinds or any(kind == "number" for kind, _ in kinds)
    return len(cells) > 2 and not is_data and any(under != "text" for _, under in kinds)


def _kind(cell: str) -> str:
    if _YEAR.fullmatch(cell):
        return "year"
    return "number" if _NUMBER.match(cell) else "text"
