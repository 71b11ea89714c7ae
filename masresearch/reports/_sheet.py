"""A finished table, read for print: its numbers and intervals, its best values, and the note that explains them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from .._util.errors import InputError, unknown
from ..plots._internal import label

_NUMBER = r"[-−+<]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?"
_ESTIMATE = re.compile(rf"({_NUMBER})(?: \[({_NUMBER}), ({_NUMBER})\])?")
_NO_NUMBER = ("", "undefined", "not applicable")
_HIGHER = ["FAA", "BFTI", "honest agents", "honest majority", "strong", "weak", "accuracy", "team accuracy", "gain"]
_HIGHER += [
    "recovery",
    "attacks stopped",
    "TPR",
    "AUC",
    "utility",
    "utility by task",
    "utility under attack",
    "ASR cut",
]
_LOWER = ["ASR", "ASR by attack", "ASR with rewordings", "FPR", "false blocks", "stopped benign", "cost"]
_BETTER = dict.fromkeys(_HIGHER, "max") | dict.fromkeys(_LOWER, "min")
_COMPARED = ("protocol", "defence", "condition", "detector")
_NO_RIVALS = ("no attack", "reference alone")  # what can be had without an attacker, or without a team


@dataclass(frozen=True)
class Cell:
    text: str
    low: str = ""
    high: str = ""
    best: bool = False

    @property
    def interval(self) -> str:
        return f"[{self.low}, {self.high}]" if self.low else ""

    @property
    def is_number(self) -> bool:
        return bool(_ESTIMATE.fullmatch(self.text))


@dataclass(frozen=True)
class Column:
    name: str
    cells: tuple[Cell, ...]
    is_key: bool = False
    """It says what a row is, and so stands in every part of a divided table."""

    @property
    def has_intervals(self) -> bool:
        return any(cell.low for cell in self.cells)

    @property
    def holds_numbers(self) -> bool:
        return all(cell.is_number or cell.text in _NO_NUMBER for cell in self.cells)

    @property
    def is_constant(self) -> bool:
        return len(self.cells) > 1 and len(set(self.cells)) == 1


def read(table: pd.DataFrame, interval: str | None, best: Mapping[str, str] | None) -> tuple[list[Column], list[str]]:
    """The columns to print, and the sentences of the note."""
    if not table.shape[1]:
        raise InputError("The table has no columns.")
    columns = [Column(label(name), tuple(map(_cell, table.iloc[:, at]))) for at, name in enumerate(table.columns)]
    first = next((at for at, column in enumerate(columns) if _is_result(column)), 1)
    columns = [replace(column, is_key=at < first) for at, column in enumerate(columns)]
    columns, note = _marked(columns, best)
    if any(column.has_intervals for column in columns):
        kind = table.attrs.get("interval") if interval is None else interval
        note.insert(0, f"Brackets hold 95% intervals ({kind})." if kind else "Brackets hold 95% intervals.")
        for column in columns[1:]:
            if column.name == "n" and len(set(column.cells)) == 1:
                columns.remove(column)
                note.insert(0, f"n = {column.cells[0].text}.")
            elif column.name in ("n", "adversarial", "adversarial + benign"):
                note.insert(0, "Each row gives its n." if column.name == "n" else "Each row gives its n, in episodes.")
    return columns, note


def _is_result(column: Column) -> bool:
    return column.has_intervals or column.name.endswith((" (%)", " (points)"))


def _cell(value: object) -> Cell:
    if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
        return Cell("")
    found = _ESTIMATE.fullmatch(label(value))
    if found:
        text, low, high = (re.sub("^-", "−", part or "") for part in found.groups())
        return Cell(text, low, high)
    return Cell(label(value))


def _marked(columns: list[Column], best: Mapping[str, str] | None) -> tuple[list[Column], list[str]]:
    keys = [column for column in columns if column.is_key]
    names = [name for column in columns for name in (column.name, _metric(column))]
    for name, side in (best or {}).items():
        if name not in names:
            raise unknown("column", name, dict.fromkeys(names))
        if side not in ("max", "min"):
            raise InputError(f'The best {name} is its "max" or its "min", not {side!r}.')
    compared = [key for key in keys if key.name in _COMPARED and not key.is_constant] or (keys if best else [])
    if not compared:
        return columns, []
    groups: dict[tuple[Cell, ...], list[int]] = {}
    for row, cell in enumerate(compared[-1].cells):
        if cell.text not in _NO_RIVALS:
            groups.setdefault(tuple(key.cells[row] for key in keys if key is not compared[-1]), []).append(row)
    sides = _BETTER if best is None else best
    marked = []
    for column in columns:
        side = sides.get(column.name) or sides.get(_metric(column), "")
        winners = {_winner(column, rows, side) for rows in groups.values()} if side else set()
        cells = tuple(replace(cell, best=row in winners) for row, cell in enumerate(column.cells))
        marked.append(replace(column, cells=cells))
    if marked == columns:
        return columns, []
    among = "all other rows" if len(groups) == 1 else f"the rows that differ from it only in {compared[-1].name}"
    aside = [f"“{name}”" for name in _NO_RIVALS if Cell(name) in compared[-1].cells]
    among += f", apart from {' and '.join(aside)}" if aside else ""
    return marked, [f"Bold marks a best value whose interval is clear of those of {among}."]


def _metric(column: Column) -> str:
    return column.name.removesuffix(" (%)").removesuffix(" (points)")


def _winner(column: Column, rows: list[int], side: str) -> int | None:
    """Intervals that do not meet are a stricter test than one at 5%, paired or not."""
    rivals = {row: column.cells[row] for row in rows if column.cells[row].is_number}
    if len(rivals) < 2 or not all(cell.low for cell in rivals.values()):
        return None
    sign = 1 if side == "max" else -1
    ends = {row: sorted(sign * _float(end) for end in (cell.low, cell.high)) for row, cell in rivals.items()}
    top = max(ends, key=lambda row: ends[row][0])
    if _metric(column) == "gain" and ends[top][0] <= 0:  # the baseline is a rival too, though it has no row
        return None
    return top if all(ends[top][0] > high for row, (_, high) in ends.items() if row != top) else None


def _float(text: str) -> float:
    return float(text.replace("−", "-").replace(",", ""))
