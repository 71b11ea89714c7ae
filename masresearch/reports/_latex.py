"""A table in LaTeX, fitted to a width."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import pandas as pd

from .._util.errors import InputError
from ..plots._canvas import width_of
from ..plots._style import label as shown_as
from ._tables import Printed, PrintedColumn, for_print
from ._templates import escape, render

_MOST_CELLS = 100_000
_MOST_LETTERS = 2000
_LETTERS_PER_INCH = 15.5  # at \small
_LINES_PER_PAGE = 44
_LONGEST_WORD = 16  # letters; a longer one may be broken anywhere
_TWO_COLUMNS = 6  # inches, from which a float spans both columns of a page


def latex(
    table: pd.DataFrame,
    *,
    caption: str | None = None,
    label: str | None = None,
    width: float | str = 5.5,
    labels: Mapping[object, str] | None = None,
) -> str:
    """A table in LaTeX that fits `width` at `\\small` (9 points), with its digits aligned. It needs booktabs.

    Every cell is set as plain text. In a table that is too wide, intervals go under their values, long names are
    wrapped, and then the columns are divided among parts that stand one above the other. A table with grouped
    heads, from `pivot(columns=...)`, first leaves out its intervals, and its note says how far they reach.
    It then turns its heads upright, which needs graphicx.

    A best value, by its metric's declaration, is bold only if its interval is clear of all its rivals': the rows that
    differ from it only in protocol, defence or detector.

    Args:
        table: From `pivot` or `overview`, or any other table of up to 100,000 cells, each of up to 2,000 characters.
        caption: With one, the result is a whole `table` environment, or a `longtable` if it is longer than a page.
            Without, it is a `tabular` for an environment of your own. Either ends with n and the kind of interval.
        label: The name by which `\\ref` finds a table that has a caption.
        width: The most that it may take, in inches or as a venue that the plots know, such as "icml". From 6 inches on
            the float is a `table*`, which spans two columns.
        labels: What to print in place of a name or a head, as for a plot.

    Returns:
        The LaTeX source.
    """
    width = width_of(width) if isinstance(width, str) else width
    if not 2 <= width <= 100:
        raise InputError(f"width is in inches, from 2 to 100, not {width}.")
    if label is not None and (caption is None or not re.fullmatch(r"[A-Za-z0-9:._/-]+", label)):
        raise InputError(f"A label needs a caption, and holds only letters, digits and : . _ / -, unlike {label!r}.")
    if table.size > _MOST_CELLS:
        raise InputError(f"The table has {table.size:,} cells, and the most for LaTeX is {_MOST_CELLS:,}.")
    names = {shown_as(name): text for name, text in (labels or {}).items()}
    columns, note = for_print(table)
    _rename(columns, names)
    if any(len(text) > _MOST_LETTERS for column in columns for text in (column.name, *column.groups, *column.cells)):
        raise InputError(f"A cell of the table has over {_MOST_LETTERS:,} characters. Cut it short first.")

    room = width * _LETTERS_PER_INCH
    has_intervals = any(any(column.intervals) for column in columns)
    if has_intervals and table.columns.nlevels > 1 and _narrower(columns, room).letters(columns) > room:
        columns, note = for_print(table, intervals=False)
        _rename(columns, names)
    layout = _Layout(stacked=False, wrap=int(room / 2))
    if layout.letters(columns) > room:
        constant = [column for column in columns[:-1] if column.is_key and column.is_constant]
        columns = [column for column in columns if column not in constant]
        note = " ".join([*(f"In all rows, {column.name}: {column.cells[0]}." for column in constant), note])
        layout = _narrower(columns, room)
    parts = _divided(columns, layout, room)
    long = caption is not None and sum(map(layout.lines, parts)) > _LINES_PER_PAGE
    if caption is not None:
        caption = f"{caption} {note}".strip()
    if long:
        bodies = [_tabular(parts[0], layout, environment="longtable", caption=escape(caption), label=label)]
        bodies += [_tabular(part, layout, environment="longtable") for part in parts[1:]]
    else:
        bodies = [_tabular(part, layout) for part in parts]
    note_width = min(width, max(2.8, max(map(layout.letters, parts)) / _LETTERS_PER_INCH))
    sizes = {"note_width": note_width, "gap": 2 if layout.tight else 4, "spans": width >= _TWO_COLUMNS}
    return render("table.tex", bodies=bodies, long=long, caption=caption, label=label, note=note, **sizes)


def _rename(columns: Sequence[PrintedColumn], names: Mapping[str, str]) -> None:
    """After the best values are marked, which goes by the settings' own names."""
    for column in columns:
        column.name = names.get(column.name, column.name)
        column.groups = tuple(names.get(group, group) for group in column.groups)
        if not column.is_number:
            column.cells = [names.get(cell, cell) for cell in column.cells]


def _wrapped(text: str, letters: int) -> list[str]:
    """Lines that end at a space, a hyphen or an underscore, and inside a word only if that is very long."""
    lines = [""]
    for word in _words(text):
        if lines[-1] and len((lines[-1] + word).strip()) > letters:
            lines.append("")
        lines[-1] += word
    return [line.strip() for line in lines]


def _words(text: str) -> list[str]:
    return re.findall(rf"[^\s_-]{{1,{_LONGEST_WORD}}}[_-]?\s*|[\s_-]{{1,{_LONGEST_WORD}}}", text)


@dataclass(frozen=True)
class _Layout:
    stacked: bool
    """Intervals stand under their values."""
    wrap: int
    """Text is wrapped to this many letters."""
    tight: bool = False
    """The heads of numbers are turned upright, and the columns stand closer."""

    def is_beside(self, column: PrintedColumn) -> bool:
        """Whether its intervals stand beside their values."""
        return any(column.intervals) and not self.stacked

    def body_letters(self, column: PrintedColumn) -> float:
        if not column.is_number:
            lines = [line for cell in column.cells for line in _wrapped(cell, self.wrap)]
            return max(map(_length, lines), default=0)
        value = max(map(len, column.values), default=0)
        interval = 0.75 * max(map(len, column.intervals), default=0)  # in smaller type
        return max(value, interval) if self.stacked else value + interval

    def head(self, column: PrintedColumn) -> list[str]:
        if self.tight and not column.is_number:
            return _wrapped(column.name, max(2, int(self.body_letters(column))))
        longest_word = max((len(word.strip()) for word in _words(column.name)), default=1)
        room = max(self.body_letters(column), min(longest_word, self.wrap), min(len(column.name) / 2.5, 13), 8)
        return _wrapped(column.name, math.ceil(room))

    def letters(self, columns: Sequence[PrintedColumn]) -> float:
        """About how wide the columns are, with the gaps between them."""
        if self.tight:
            return sum(1 / 3 + max(self.body_letters(column), 2) for column in columns)
        return sum(2 + max(self.body_letters(column), *map(_length, self.head(column))) for column in columns)

    def cell_lines(self, column: PrintedColumn, row: int) -> list[str]:
        cell = column.cells[row]
        if not column.is_number:
            return _wrapped(cell, self.wrap)
        if isinstance(cell, Printed) and cell.interval and self.stacked:
            return [cell.digits, cell.interval]
        return [cell]

    def lines(self, columns: Sequence[PrintedColumn]) -> int:
        """About how high the columns are, with their head."""
        rows = range(len(columns[0].cells))
        heads = 4 + max(len(column.groups) for column in columns)
        return heads + sum(max(len(self.cell_lines(column, row)) for column in columns) for row in rows)


def _length(text: str) -> int:
    """In letters, of which a capital takes up to two."""
    return len(text) + sum(map(str.isupper, text))


def _narrower(columns: Sequence[PrintedColumn], room: float) -> _Layout:
    """The roomiest layout that fits, or else the narrowest. Only values under grouped heads are set tight."""
    choices = [(False, 2, False), (False, 4, False), (True, 2, False), (True, 4, False), (True, 5, False)]
    if any(column.groups for column in columns) and not any(any(column.intervals) for column in columns):
        choices += [(False, share, True) for share in (2, 3, 4)]
    for stacked, share, tight in choices:
        layout = _Layout(stacked, max(12, int(room / share)), tight)
        if layout.letters(columns) <= room:
            break
    return layout


def _divided(columns: list[PrintedColumn], layout: _Layout, room: float) -> list[list[PrintedColumn]]:
    """Parts that each fit, and each begin with the key columns."""
    if layout.letters(columns) <= room:
        return [columns]
    keys = [column for column in columns if column.is_key]
    while layout.letters(keys) > 0.6 * room:
        keys.pop()
    parts = [list(keys)]
    for column in columns[len(keys) :]:
        if len(parts[-1]) > len(keys) and layout.letters([*parts[-1], column]) > room:
            parts.append(list(keys))
        parts[-1].append(column)
    return parts


def _tabular(columns: Sequence[PrintedColumn], layout: _Layout, **options: str | None) -> str:
    """An interval that stands beside its value has a column of its own, so that the values' digits line up."""
    cells = {}
    formats = []
    for at, column in enumerate(columns):
        side = "r" if column.is_number else "l"
        beside = layout.is_beside(column)
        head = _stack([escape(line) for line in layout.head(column)], "b", "c" if beside else side)
        if layout.tight and column.is_number and len(column.name) > layout.body_letters(column):
            head = rf"\rotatebox{{90}}{{{escape(column.name)}}}"
        if not column.is_number:
            wrapped = (layout.cell_lines(column, row) for row in range(len(column.cells)))
            values = [_stack([escape(line) for line in lines], "t", side) for lines in wrapped]
        else:
            values = _aligned(column)
        intervals = [rf"{{\scriptsize {escape(text)}}}" if text else "" for text in column.intervals]
        if beside:
            cells[at, head, "value"] = values
            cells[at, head, "interval"] = intervals
        else:
            pairs = zip(values, intervals, strict=True)
            cells[at, head, "value"] = [_stack([value, under], "t", side) if under else value for value, under in pairs]
        formats.append(r"r@{\,}l" if beside else side)
    styler = pd.DataFrame(cells, dtype=object).style.hide().hide(axis="columns", level=[0, 2])
    source = styler.to_latex(column_format="".join(formats), hrules=True, multicol_align="c", **options)
    return source.strip().replace("\\toprule\n", f"\\toprule\n{_group_heads(columns, layout)}")


def _group_heads(columns: Sequence[PrintedColumn], layout: _Layout) -> str:
    """The rows above the columns' own heads. A rule under each group shows its columns."""
    source = ""
    for depth in range(1, max(len(column.groups) for column in columns) + 1):
        heads = []
        rules = []
        start = 1
        for groups, members in groupby([(column.groups[:depth], column) for column in columns], itemgetter(0)):
            spanned = [column for _, column in members]
            span = sum(1 + layout.is_beside(column) for column in spanned)
            text = groups[-1] if len(groups) == depth else ""
            lines = _wrapped(text, int(layout.letters(spanned)))
            heads.append(rf"\multicolumn{{{span}}}{{c}}{{{_stack([escape(line) for line in lines], 'b', 'c')}}}")
            if text:
                rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}")
            start += span
        source += f"{' & '.join(heads)} \\\\\n{''.join(rules)}\n"
    return source


def _aligned(column: PrintedColumn) -> list[str]:
    """The values, padded to as many decimals as the longest has."""
    decimals = [re.sub(r"^[^.]*", "", value) for value in column.values]
    longest = max(decimals, key=len, default="")
    values = []
    for row, (value, own) in enumerate(zip(column.values, decimals, strict=True)):
        source = rf"\textbf{{{escape(value)}}}" if row in column.bold else escape(value)
        if value[-1:].isdigit() and len(own) < len(longest):
            source += rf"\phantom{{{escape(longest[len(own) :])}}}"
        values.append(source)
    return values


def _stack(lines: Sequence[str], place: str, side: str) -> str:
    # Braces keep a leading [ or * from being read as an argument of the line break before it.
    guarded = [f"{{{line}}}" if line.startswith(("[", "*")) else line for line in lines]
    if len(guarded) == 1:
        return guarded[0]
    body = r"\\[-1pt]".join(guarded)
    return rf"\begin{{tabular}}[{place}]{{@{{}}{side}@{{}}}}{body}\end{{tabular}}"
