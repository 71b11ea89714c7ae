"""A grid of cells, from a text or a sheet, as rows under their header."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

import pandas as pd

from .._util.errors import InputError, unknown
from .._util.progress import notice

TOP = 100  # lines in which to look for the header
Line = tuple[int, Sequence[Any]]
"""Its number, and its cells."""
Unheaded = Callable[[list[list[str]]], list[str] | None]
"""The names of the columns, if these first rows are in a layout that needs no header."""


@lru_cache(maxsize=4096)
def key(name: object) -> str:
    """What stays of a column's name when case and spacing are ignored."""
    return " ".join(re.sub("[\ufeff\u200b_-]", " ", str(name)).casefold().split())


def blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip(" \t\r\n\xa0\x1a")
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


class Row(NamedTuple):
    place: str
    """Where a user finds it, such as "my.csv, line 7"."""
    cells: Mapping[str, Any]
    key: str = ""
    """What the row is filed under: its cell in a first column without a name, as pandas writes, or its JSON key."""
    delimiter: str = ""
    """What parts its cells, if it is from a text."""

    def has(self, column: str) -> bool:
        return any(key(name) == key(column) for name in self.cells)

    def get(self, column: str) -> Any:
        found = [value for name, value in self.cells.items() if key(name) == key(column)]
        if len(found) > 1:
            raise InputError(f"{self.place}: two columns are called {column!r}. Rename one.")
        return found[0] if found else None


class Header(NamedTuple):
    end: int
    """The number of the last line that is not data."""
    names: list[str]


def find_header(top: Iterable[Line], needed: Sequence[str], unheaded: Unheaded | None, place: str) -> Header | None:
    """The header among the first lines. `needed` names tell it from a title; without any, the cells' shapes do."""
    lines = [(at, list(map(_text, cells))) for at, cells in top if not all(map(blank, cells))]
    table = [cells for _, cells in lines]
    if not table:
        return None
    names = unheaded(table) if unheaded and not _has(table[0][:1], needed) else None
    if names:
        return Header(0, names)
    if needed:
        start = next((at for at, cells in enumerate(table) if _has(cells, needed)), None)
    else:
        start = _first_heading(table, [f"{place} {number}" for number, _ in lines])
    if start is None:
        return None
    names, end = _with_lower_rows(table, start, needed)
    return Header(lines[end][0], names)


def _text(cell: Any) -> str:
    text = "" if blank(cell) else str(cell)[:1000].strip().removesuffix(" 00:00:00")
    # pandas gives this name to a column that it read without one.
    return "" if re.fullmatch(r"Unnamed: \d+(_level_\d+)?", text) else text


def _has(names: Sequence[str], needed: Sequence[str]) -> bool:
    return set(map(key, needed)) <= {key(name[:200]) for name in names}


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _first_heading(table: list[list[str]], places: list[str]) -> int:
    """The first row that is as full as most rows are. If that one is data, the header is above it, and has gaps."""
    filled = list(map(_filled, table))
    usual = Counter(filled).most_common(1)[0][0]
    # A title may be merged over the whole width.
    filled = [count if len(set(cells) - {""}) > 1 else 1 for cells, count in zip(table, filled, strict=True)]
    if not table[0][0] and all(table[0][1:]) and any(cells[0] for cells in table):
        filled[0] = len(table[0])  # pandas leaves its index without a name
    at = next((at for at, count in enumerate(filled) if count >= usual), 0)
    while _is_data(table, at):
        if not at or filled[at - 1] < 2:
            raise InputError(
                f"{places[at]} looks like the rows below it, so the table has no header. Put a name above each "
                "column, or a word into each name that is only a number."
            )
        at -= 1
    if at and _filled(table[at - 1]) > 1 and _joined(table, at, table[at - 1], False):
        return at - 1
    if at and 2 * filled[at - 1] > usual and _is_data(table, at) is None:
        raise InputError(
            f"{places[at - 1]}: cannot tell if this or the next row is the header. Give every column a name, or "
            "remove what stands above the header."
        )
    return at


def _is_data(table: list[list[str]], at: int) -> bool | None:
    """Whether a row is like those below it: in the columns of numbers, or else in a value that recurs."""
    row = table[at]
    columns = zip_longest(*(cells for cells in table[at + 1 :] if cells != row), fillvalue="")
    alike = []
    recurs = False
    for cell, column in zip(row, columns, strict=False):
        shapes = Counter(_shape(other) for other in column if other)
        if not cell or not shapes:
            continue
        usual, count = shapes.most_common(1)[0]
        if "0" in usual and 2 * count > shapes.total():
            alike.append(_shape(cell) == usual)
        recurs = recurs or cell in column
    if 2 * sum(alike) == len(alike):
        return recurs or None
    return 2 * sum(alike) > len(alike)


def _shape(cell: str) -> str:
    """With 0 for each number. A year has a shape of its own, because it often heads a column of other numbers."""
    return "0000" if re.fullmatch(r"(19|20)\d\d", cell) else re.sub(r"(?:^-)?\d+(?:[., ]\d+)*", "0", cell[:40])


def _with_lower_rows(table: list[list[str]], at: int, needed: Sequence[str]) -> tuple[list[str], int]:
    """The names of a header that starts at a row, and its last row."""
    names = table[at]
    for lower in range(at + 1, len(table)):
        is_index_name = lower > at + 1 and not names[0] and table[lower][0] and not any(table[lower][1:])
        if is_index_name:  # pandas gives it a row of its own
            return [table[lower][0], *names[1:]], lower
        joined = _joined(table, lower, names, not needed)
        if not joined or not _has(joined, needed):
            return names, lower - 1
        names = joined
    return names, len(table) - 1


def _joined(table: list[list[str]], at: int, upper: list[str], units: bool) -> list[str] | None:
    """Names such as "price 2024", if the row `at` parts the columns that a name in `upper` spans, or holds `units`."""
    pairs = list(zip_longest(upper, table[at], fillvalue=""))
    filled: list[tuple[str, str]] = []
    for above, below in pairs:
        # In a text, a merged cell is followed by empty ones.
        goes_on = below and not above and filled and filled[-1][1] not in ("", filled[-1][0])
        filled.append((filled[-1][0] if goes_on else above, below))
    spans = any(a[0] == b[0] and all(a + b) and a[1] != b[1] for a, b in pairwise(filled))
    if not spans and not units:
        return None
    first = min(column for cells in table[at - 1 :] for column, cell in enumerate(cells) if cell)
    corner, under = pairs[first]
    is_data = _is_data(table, at)
    if under in ("", corner):
        is_heading = not is_data if spans else is_data is False
    else:
        is_title = bool(corner) and (filled != pairs or len(set(upper) - {""}) == 1)
        is_heading = spans and is_data is False and not is_title
    if not is_heading:
        return None
    return [
        above if f" {key(above)}".endswith(f" {key(below)}".rstrip()) else f"{above} {below}".strip()
        for above, below in filled
    ]


def no_header(name: str, top: Iterable[Line], needed: Sequence[str]) -> InputError:
    """The error names what is missing from the row that is most like a header."""

    def likeness(line: Line) -> tuple[int, bool, int]:
        cells = list(map(_text, line[1]))
        return sum(_has(cells, [column]) for column in needed), _filled(cells) > 1, -line[0]

    cells = list(map(_text, max(top, key=likeness, default=(0, []))[1]))
    missing = [column for column in needed if not _has(cells, [column])]
    return no_column(name, missing[0], cells) if missing else InputError(f"{name} has no rows.")


def no_column(place: str, column: str, known: Iterable[object]) -> InputError:
    names = [str(name).strip()[:40] for name in known if not blank(name)][:30]
    return InputError(f"{place}: {unknown('column', column, names)} Head one column {column!r}.")


def below(names: list[str], lines: Iterable[Line], place: str, delimiter: str = "") -> Iterator[Row]:
    width = max((at for at, name in enumerate(names, 1) if name), default=0)
    unnamed = [at for at in range(1, width) if not names[at]]
    for number, cells in lines:
        if not all(map(blank, cells[width:])):
            raise InputError(
                f"{place} {number}: there are more cells than the header's {width}. "
                "Give every column a name, and put quotes around a text that holds the delimiter."
            )
        if width > 1 and [str(cell).strip() for cell in cells] == names:
            continue  # the header again, where two files were pasted together
        padded = [*cells, *[None] * (len(names) - len(cells))]
        for at in [at for at in unnamed if not blank(padded[at])]:
            notice(f"{place} {number}: column {at + 1} has no name, so it is left out.")
            unnamed.remove(at)
        index = "" if names[0] or blank(padded[0]) else str(padded[0])
        yield Row(f"{place} {number}", by_name(names, padded), index, delimiter)


def by_name(names: Iterable[object], values: Sequence[Any]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for column, value in zip(names, values, strict=False):
        # A DataFrame with a header of two rows has a pair of names for each column.
        name = " ".join(filter(None, map(_text, column))) if isinstance(column, tuple | list) else str(column)
        while name and name in cells:
            name += " "  # kept apart, so that asking for it is an error
        if name:
            cells[name] = value
    return cells
