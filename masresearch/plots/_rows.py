"""A table's rows as panels and series."""

import textwrap
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.spatial import KDTree

from .._util.errors import InputError, unknown
from ._canvas import Canvas
from ._style import GUIDE, is_method

_FILLS: list[dict[str, str]] = [{}, {"markerfacecolor": "white"}, {"fillstyle": "left", "markerfacecoloralt": "white"}]


def check(table: pd.DataFrame, *columns: str | None, summary: bool = True, loose: Collection[Any] = ()) -> None:
    named = [column for column in columns if column]
    for column in [*named, *(("value", "low", "high") if summary else ())]:
        if column not in table:
            raise unknown("column", column, table.columns)
    if table.empty:
        raise InputError("There is nothing to draw: the table is empty.")
    if summary and table[~table.isin(list(loose)).any(axis=1)].duplicated(named).any():
        raise InputError(f"Several rows share one {', '.join(named)}. Filter the table, or add a hue or a panel.")


def split(table: pd.DataFrame, column: str | None) -> dict[Any, pd.DataFrame]:
    """Rows that lack a value are a part of their own."""
    if column is None:
        return {"": table}
    return dict(list(table.groupby(table[column].astype(object).fillna("not set"), sort=False)))


def series(table: pd.DataFrame, hue: str | None, order: Sequence[Any]) -> Iterator[tuple[int, Any, pd.DataFrame]]:
    parts = split(table, hue)
    return ((index, name, parts[name]) for index, name in enumerate(order) if name in parts)


def name_ticks(canvas: Canvas, ax: Axes, names: Sequence[Any]) -> None:
    """Names along the horizontal axis: wrapped, and slanted if a word would reach into the next."""
    room = int(13 * canvas.panel_width / len(names))
    texts = [canvas.text(name) for name in names]
    slanted = max(map(len, " ".join(texts).split()), default=0) > room
    texts = [textwrap.fill(text, 30 if slanted else room or 1, break_on_hyphens=False) for text in texts]
    slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    ax.set_xticks(range(len(names)), texts, parse_math=False, **slant)


class Points:
    """The places and looks of points along an axis of names, with the series of one name side by side.

    A protocol or defence keeps its look where it stands on that axis. The series then differ in how they are filled.
    """

    def __init__(self, canvas: Canvas, axis: str, names: list[Any], hue: str | None, order: list[Any]) -> None:
        self._axis = axis
        self._names = names
        self._hue = hue
        self._order = order
        self._by_name = is_method(axis, names) and not is_method(hue, order) and len(order) <= len(_FILLS)
        self._looks = canvas.looks(axis, names) if self._by_name else canvas.looks(hue, order)

    def of(self, table: pd.DataFrame) -> Iterator[tuple[float, pd.DataFrame, dict[str, Any]]]:
        count = 1 if self._hue == self._axis else len(self._order)
        for index, each, rows in series(table, self._hue, self._order):
            for place, name, cell in series(rows, self._axis, self._names):
                look = self._looks[name] | _FILLS[index] if self._by_name else self._looks[each]
                aside = (index % count - (count - 1) / 2) * 0.75 / count
                yield place + aside, cell, look | {"linestyle": "none", "markersize": 4}

    def legend(self) -> dict[Any, Line2D]:
        if self._hue in (None, self._axis):
            return {}
        plain = {"color": GUIDE, "marker": "o"}
        looks: Any = [plain | fill for fill in _FILLS] if self._by_name else self._looks.values()
        return {
            each: Line2D([], [], **look | {"linestyle": "none", "markersize": 4})
            for each, look in zip(self._order, looks, strict=False)
        }


class Rings:
    """Sizes for hollow markers. A series that meets earlier ones is drawn larger, around them."""

    def __init__(self, width: float, height: float, size: float) -> None:
        self._reach = 0.015 * np.array([width or 1, height or 1])
        self._size = size
        self._drawn: list[tuple[np.ndarray, float]] = []

    def look(self, x: Any, y: Any) -> dict[str, Any]:
        cells = np.unique(np.column_stack([x, y]).astype(float) / self._reach, axis=0)
        met = [size for earlier, size in self._drawn if _meet(cells, earlier)]
        size = max(met) + 2.5 if met else self._size
        self._drawn.append((cells, size))
        return {"linestyle": "none", "markerfacecolor": "none", "markersize": size, "markeredgewidth": 0.9}


def _meet(points: np.ndarray, others: np.ndarray) -> bool:
    first, second = (KDTree(each[np.isfinite(each).all(axis=1)]) for each in (points, others))
    return bool(first.count_neighbors(second, 1))
