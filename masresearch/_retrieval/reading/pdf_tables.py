"""The tables among a PDF's lines. A table is written cell by cell, so its text moves right until a row ends."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from .pdf_lines import Line, Rule
from .wrapping import FINISHED, unwrapped

CAPTION = re.compile(r"(?:Table|Figure|Fig\.) [\d.]*\d[:.]")
_TALLEST = 12  # a row's height, in multiples of the type's size

Cell = list[Line]
Row = list[Cell]
Range = tuple[float, float]


class Table(NamedTuple):
    y: float
    columns: int
    rows: str
    """As HTML."""


def with_tables(lines: Sequence[Line], rules: Sequence[Rule]) -> Iterator[Line | Table]:
    """The lines, with a table in the place of those that form one."""
    starts, rows = _rows(lines, rules)
    done = 0
    for first, last in _stretches(rows):
        table = _table(rows[first : last + 1], rules)
        if table:
            yield from lines[done : starts[first]]
            yield table
            done = [*starts, len(lines)][last + 1]
    yield from lines[done:]


def _rows(lines: Sequence[Line], rules: Sequence[Rule]) -> tuple[list[int], list[Row]]:
    """The line at which each row starts, and the rows. A line of prose is a row of one cell."""
    starts = list[int]()
    rows = list[Row]()
    for at, line in enumerate(lines):
        cells = [[piece] for piece in line.pieces(rules)]
        row = rows[-1] if rows else []
        step = (line.y - row[-1][-1].y) / line.size if row else 0
        lowest = _TALLEST / 4 if len(row) > 1 else 0.7  # a merged cell's text may stand lower than its first row
        if row and line.left > _range(row[-1])[1] and -_TALLEST < step < lowest:
            # The lines that stand beside this one belong to the row's first cell.
            while len(row) == 1 and len(rows) > 1 and len(rows[-2]) == 1 and _beside(rows[-2][0][0], row[0][0], line):
                row[0][:0] = rows.pop(-2)[0]
                starts.pop()
            row += cells
        elif len(row) > 1 and len(cells) == 1 and line.left > _range(row[-2])[1] and 0 < step < 1.5:
            row[-1] += cells[0]
        else:
            starts.append(at)
            rows.append(cells)
    return starts, rows


def _beside(earlier: Line, first: Line, second: Line) -> bool:
    return earlier.right < second.left and second.y - 0.7 * second.size < earlier.y < first.y


def _stretches(rows: Sequence[Row]) -> Iterator[tuple[int, int]]:
    """The first and last of each series of rows with several cells. A section's name may stand between two."""
    series = list[list[int]]()
    for at in (at for at, row in enumerate(rows) if len(row) > 1):
        before = series[-1][-1] if series else -3
        if at - before <= 2 and _goes_on(rows[series[-1][0] : at + 1], at - before):
            series[-1].append(at)
        else:
            series.append([at])
    for found in series:
        if _columns([rows[at] for at in found]):
            yield found[0], found[-1]
            continue
        # They do not line up, so they may be several tables.
        for _, part in groupby(enumerate(found), lambda pair: pair[1] - pair[0]):
            unbroken = [at for _, at in part]
            yield unbroken[0], unbroken[-1]


def _goes_on(rows: Sequence[Row], new: int) -> bool:
    """Whether the last few rows, which are `new`, go on with those before, with no unusual space between."""
    steps = [_step(*pair) for pair in pairwise(rows)]
    is_even = max(steps[-new:]) < 1.7 * max(steps[:-new] or steps)
    return is_even and all(_follows(*pair) for pair in pairwise(rows[-new - 1 :]))


def _step(above: Row, row: Row) -> float:
    return min(cell[0].y for cell in row) - max(cell[-1].y for cell in (above[1:] or above))


def _follows(above: Row, row: Row) -> bool:
    first = row[0][0]
    is_long = len(first.text) > 60 or first.right > _range(above[-1])[1] + 2 * first.size
    is_prose = len(row) == 1 and (is_long or FINISHED.search(first.text) or CAPTION.match(first.text))
    return 0 < _step(above, row) < 3.2 * first.size and 0.8 < first.size / above[0][0].size < 1.15 and not is_prose


def _columns(rows: Sequence[Row]) -> list[Range]:
    """Where the fullest rows have their cells. There are none unless white space runs down between them."""
    most = max(map(len, rows))
    fullest = [row for row in rows if len(row) == most]
    columns = [_range([line for cell in column for line in cell]) for column in zip(*fullest, strict=True)]
    are_apart = all(left[1] < right[0] for left, right in pairwise(columns))
    places = [[_place(cell, columns) for cell in row] for row in rows[1:]]
    fit = all(len(set(each)) == len(each) for each in places)
    return columns if are_apart and fit and (len(fullest) > 1 or len(rows) > 2) else []


def _table(rows: Sequence[Row], rules: Sequence[Rule]) -> Table | None:
    columns = _columns([row for row in rows if len(row) > 1])
    if not columns:
        return None
    written = []
    above = [""] * len(columns)
    for at, row in enumerate(rows):
        if len(row) == 1:
            written.append(f"<tr><th colspan={len(columns)}>{_text(row[0])}")
            continue
        cells = [""] * len(columns)
        for cell in row:
            cells[_place(cell, columns)] += f" {_text(cell)}"
        if at == 0 and len(row) < len(columns) - _place(row[0], columns):
            _spread(row, rows[1], columns, cells, rules)
        # A row without a label has that of the row above, unless a rule parts them.
        for column in range(_place(row[0], columns) if at else 0):
            if not _is_ruled(rows[at - 1], row, columns[column], rules):
                cells[column] = above[column]
        is_ruled_off = at == 0 and len(rows) > 2 and _is_ruled(row, rows[1], columns[0], rules)
        is_header = is_ruled_off and not _is_ruled(rows[1], rows[2], columns[-1], rules)
        tag = "<th>" if is_header or all(cell[0].bold for cell in row) else "<td>"
        written.append(f"<tr>{tag}{tag.join(cells)}")
        above = cells
    return Table(rows[0][0][0].y, len(columns), "".join(written))


def _spread(top: Row, below: Row, columns: Sequence[Range], cells: list[str], rules: Sequence[Rule]) -> None:
    """Write a header's cell above each of the columns that divide it."""
    divided = [at for at in (_place(cell, columns) for cell in below) if at >= max(_place(top[0], columns), 1)]
    wide = [cell for cell in top if _place(cell, columns) in divided]
    is_flush_left = all(any(abs(cell[0].left - left) < 1 for left, _ in columns) for cell in wide)
    for column in divided:
        middle = sum(columns[column]) / 2
        over = [cell for cell in wide if not any(rule.parts(cell[0].left, middle, cell[0].y) for rule in rules)]
        over = [cell for cell in over if cell[0].left < middle][-1:] if is_flush_left else over
        if over:
            cells[column] = _text(min(over, key=lambda cell: abs(sum(_range(cell)) / 2 - middle)))


def _is_ruled(above: Row, row: Row, column: Range, rules: Sequence[Rule]) -> bool:
    middle = sum(column) / 2
    return any(rule.left < middle < rule.right and above[-1][0].y < rule.top < row[-1][0].y for rule in rules)


def _place(cell: Cell, columns: Sequence[Range]) -> int:
    """The first column that a cell reaches into, or else the nearest."""
    left, right = _range(cell)
    gaps = [max(start - right, left - end, 0) for start, end in columns]
    return gaps.index(min(gaps))


def _range(cell: Cell) -> Range:
    return min(line.left for line in cell), max(line.right for line in cell)


def _text(cell: Cell) -> str:
    return html.escape(unwrapped(line.text for line in cell))
