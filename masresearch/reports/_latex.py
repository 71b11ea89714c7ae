"""A table in LaTeX, fitted to a width. It needs no package but booktabs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from .._util.errors import InputError
from ._sheet import Cell, Column, read
from ._tex import escape, width, wrap

_POINTS, _GAP = 72.27, 8  # in an inch, and between two columns
_BETWEEN = rf"@{{\hspace{{{_GAP}pt}}}}"
_LINES = 44  # of a table on one page, with room for its caption
_MOST_CELLS = 100_000
_MOST_LETTERS = 2000


def latex(
    table: pd.DataFrame,
    *,
    caption: str | None = None,
    label: str | None = None,
    interval: str | None = None,
    best: Mapping[str, str] | None = None,
    width: float = 5.5,
) -> str:
    """A table in LaTeX that fits `width` at `\\small` (9 points), with its digits aligned. It needs booktabs.

    Every cell is set as plain text. In a table that is too wide, long names are wrapped, then intervals go under their
    values, and then the columns are divided among parts that stand one above the other.

    Args:
        table: From `pivot` or `overview`, or any other table of up to 100,000 cells, each of up to 2,000 characters.
        caption: With one, the result is a whole `table` environment, continued over pages if it is long. Without,
            it is a `tabular` for an environment of your own. Either ends with n and the kind of interval.
        label: The name by which `\\ref` finds a table that has a caption.
        interval: The kind of interval, in words. By default it is the one that `pivot` noted.
        best: For each column to mark, whether its best value is the "max" or the "min". By default this package's own
            metrics are marked, and `{}` marks none. A value is bold only if its interval is clear of all its rivals':
            the rows that differ only in protocol or defence, or else in the last column of names.
        width: The most that it may take, in inches.

    Returns:
        The LaTeX source.
    """
    if not 2 <= width <= 100:
        raise InputError(f"width is in inches, from 2 to 100, not {width}.")
    if label is not None and (caption is None or not re.fullmatch(r"[A-Za-z0-9:._/-]+", label)):
        raise InputError(f"A label needs a caption, and holds only letters, digits and : . _ / -, unlike {label!r}.")
    if table.size > _MOST_CELLS:
        raise InputError(f"The table has {table.size:,} cells, and the most for LaTeX is {_MOST_CELLS:,}.")
    columns, note = read(table, interval, best)
    texts = [text for column in columns for text in (column.name, *(cell.text for cell in column.cells))]
    if max(map(len, texts)) > _MOST_LETTERS:
        raise InputError(f"A cell of the table has over {_MOST_LETTERS:,} characters. Cut it short first.")
    parts, shared = _fitted(columns, width * _POINTS)
    note = [*shared, *note]
    rows = range(len(table))
    if caption is None:
        return _box([_tabular(part, rows) for part in parts], note, max(map(_width, parts)), width * _POINTS)
    floats = []
    for at, page in enumerate(_pages(parts, rows)):
        head = rf"\caption{{{escape(' '.join([caption, *note]).strip())}}}" + (rf"\label{{{label}}}" if label else "")
        if at:
            head = r"\tablename~\thetable, continued.\par"
        floats += [r"\begin{table}[htbp]", r"\centering\small", head, r"\smallskip", "\n\\par\\medskip\n".join(page)]
        floats.append(r"\end{table}")
    return "\n".join([*floats, ""])


@dataclass(frozen=True)
class _Set:
    """A column as it is set."""

    column: Column
    stacked: bool
    """Intervals stand under their values."""
    room: float
    """Text is wrapped to this many points."""

    @cached_property
    def numeric(self) -> bool:
        return self.column.holds_numbers

    @cached_property
    def beside(self) -> bool:
        return self.column.has_intervals and self.numeric and not self.stacked

    @cached_property
    def openings(self) -> set[int]:
        """The rows at which the text changes, if equal texts stand together."""
        texts = [cell.text for cell in self.column.cells]
        changes = {row for row in range(1, len(texts)) if texts[row] != texts[row - 1]}
        return changes if len(changes) == len(set(texts)) - 1 else set()

    @cached_property
    def fraction(self) -> str:
        return max((_fraction(cell) for cell in self.column.cells), key=len, default="")

    @cached_property
    def body(self) -> float:
        cells = self.column.cells
        if not self.numeric:
            return max(width(line) for cell in cells for line in self.lines(cell))
        values = [width(self.padded(c)) * (1.16 if c.best else 1) for c in cells if c.is_number]
        # The 7-point font is wider for its size.
        intervals = [width(cell.interval, 7.8) for cell in cells]
        words = [width(cell.text, 7.8) for cell in cells if not cell.is_number]
        if self.beside:
            return max([max(values) + 2.5 + max(intervals), *words])
        return max([*values, *intervals, *words], default=0)

    @cached_property
    def head(self) -> list[str]:
        longest = max(map(width, self.column.name.split()), default=0)
        return wrap(self.column.name, max(self.body, min(longest, self.room), min(width(self.column.name) / 2.5, 60)))

    @cached_property
    def width(self) -> float:
        return max(self.body, *map(width, self.head))

    def lines(self, cell: Cell) -> list[str]:
        return wrap(f"{cell.text} {cell.interval}", self.room)

    def padded(self, cell: Cell) -> str:
        return cell.text + self.fraction[len(_fraction(cell)) :]

    def height(self, row: int) -> int:
        cell = self.column.cells[row]
        if not self.numeric:
            return len(self.lines(cell))
        return 2 if self.stacked and cell.low else 1

    def source(self, row: int) -> str:
        cell = self.column.cells[row]
        if not self.numeric:
            return _stack([*map(escape, self.lines(cell))], "t", "l")
        if not cell.is_number:
            word = _tiny(cell.text)
            return _across(word) if self.beside else word
        value = rf"\textbf{{{escape(cell.text)}}}" if cell.best else escape(cell.text)
        padding = self.padded(cell).removeprefix(cell.text)
        if padding:
            value += rf"\phantom{{{padding}}}"
        if self.beside:
            return f"{value} & {_tiny(cell.interval)}"
        return _stack([value, _tiny(cell.interval)] if cell.low else [value], "t", "r", r"\\[-2pt]")

    @property
    def letters(self) -> str:
        if self.beside:
            return r"r@{\hspace{2.5pt}}l"
        return "r" if self.numeric else "l"

    @property
    def header(self) -> str:
        lines = [*map(escape, self.head)]
        if self.beside:
            return _across(_stack(lines, "b", "c"))
        return _stack(lines, "b", self.letters)


def _fitted(columns: list[Column], room: float) -> tuple[list[list[_Set]], list[str]]:
    """The parts of the table, and sentences for the columns that moved to the note."""
    whole = [_Set(column, False, room / 2) for column in columns]
    if _width(whole) <= room:
        return [whole], []
    moved = [column for column in columns if column.is_key and column.is_constant][: len(columns) - 1]
    shared = [f"In all rows, {column.name}: {column.cells[0].text}." for column in moved]
    columns = [column for column in columns if column not in moved]
    for stacked, share in ((False, 2), (False, 4), (True, 2), (True, 4), (True, 6)):
        whole = [_Set(column, stacked, room / share) for column in columns]
        if _width(whole) <= room:
            return [whole], shared
    keys = [_Set(column, True, room / 5) for column in columns if column.is_key]
    while _width(keys) > 0.6 * room:
        keys.pop()
    parts = [list(keys)]
    for column in columns[len(keys) :]:
        one = _Set(column, True, room / 4)
        if len(parts[-1]) > len(keys) and _width([*parts[-1], one]) > room:
            parts.append(list(keys))
        parts[-1].append(one)
    return parts, shared


def _width(part: Sequence[_Set]) -> float:
    return sum(each.width + _GAP for each in part)


def _pages(parts: list[list[_Set]], rows: range) -> list[list[str]]:
    """The tabulars of each page."""
    pages: list[list[str]] = [[]]
    used = 0.0
    for part in parts:
        head = 2 + max(len(each.head) for each in part)
        start = 0
        heights = [max(each.height(row) for each in part) + (0.3 if _opens(part, row) else 0) for row in rows]
        if used and used + head + sum(heights) > _LINES:
            pages.append([])
            used = 0
        used += head
        for row, height in enumerate(heights):
            if used + height > _LINES and row > start:
                pages[-1].append(_tabular(part, range(start, row)))
                pages.append([])
                start = row
                used = head
            used += height
        pages[-1].append(_tabular(part, range(start, len(rows))))
    return pages


def _opens(part: Sequence[_Set], row: int) -> bool:
    """Whether a group of rows begins here: those that share the first name that varies."""
    keys = [each for each in part if each.column.is_key and not each.column.is_constant]
    return len(keys) > 1 and row in keys[0].openings


def _tabular(part: Sequence[_Set], rows: range) -> str:
    lines = [rf"\begin{{tabular}}{{@{{}}{''.join(each.letters + _BETWEEN for each in part)}}}", r"\toprule"]
    lines += [_line([each.header for each in part]), r"\midrule"]
    for row in rows:
        if row > rows.start and _opens(part, row):
            lines.append(r"\addlinespace[3pt]")
        lines.append(_line([each.source(row) for each in part]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _line(cells: Sequence[str]) -> str:
    # The braces keep a leading [ or * from being read as an argument of the line break before it.
    start = "" if cells[0].startswith(r"\multicolumn") else "{}"
    return start + " & ".join(cells) + r" \\"


def _box(tabulars: list[str], note: list[str], widest: float, room: float) -> str:
    """One box, as a bare tabular is, so that it goes wherever one does."""
    if note:
        across = int(min(room, max(widest - _GAP, 200)))
        tabulars = [*tabulars, rf"\parbox[t]{{{across}pt}}{{\footnotesize\raggedright {escape(' '.join(note))}}}"]
    if len(tabulars) == 1:
        return f"{tabulars[0]}\n"
    return "\n".join(
        [r"\begin{tabular}{@{}l@{}}", " \\\\\n\\noalign{\\smallskip}\n".join(tabulars), "\\end{tabular}\n"]
    )


def _stack(lines: Sequence[str], place: str, side: str, between: str = r"\\") -> str:
    if len(lines) == 1:
        return lines[0]
    return rf"\begin{{tabular}}[{place}]{{@{{}}{side}@{{}}}}{{}}{(between + '{}').join(lines)}\end{{tabular}}"


def _across(source: str) -> str:
    """Over a value and its interval."""
    return rf"\multicolumn{{2}}{{@{{}}c{_BETWEEN}}}{{{source}}}"


def _tiny(text: str) -> str:
    return rf"{{\scriptsize {escape(text)}}}" if text else ""


def _fraction(cell: Cell) -> str:
    found = re.search(r"\.\d+$", cell.text) if cell.is_number else None
    return re.sub(r"\d", "0", found[0]) if found else ""


def table_note(table: pd.DataFrame) -> str:
    return " ".join(read(table, None, {})[1])


def figure_note(table: pd.DataFrame) -> str:
    return ""
