"""Charts of a summary: a table with `value`, `low` and `high`, and columns that say what each row is."""

import textwrap
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from .._util.errors import InputError, unknown
from ._style import COLUMN, PAGE, Figure, grid, legend, look, styled

_HOLLOW: dict[str, Any] = {"linestyle": "none", "markerfacecolor": "none", "markersize": 4.5}


@styled
def dots(
    table: pd.DataFrame,
    y: str,
    *,
    hue: str | None = None,
    panel: str | None = None,
    label: str | Mapping[Any, str] = "",
    mark: float | Mapping[Any, float] | None = None,
    percent: bool = True,
    title: str = "",
) -> Figure:
    """A row for each value of `y`. `mark` draws a line, such as a target. Both it and `label` may be by panel."""
    _check(table, y, hue, panel)
    names, panels, scale = list(table[y].unique()), _split(table, panel), 100 if percent else 1
    series = list(_split(table, hue))
    height = 0.3 + len(names) * (0.13 + 0.075 * len(series))
    page, axes = grid(len(panels), len(panels), COLUMN if len(panels) == 1 else PAGE, height, sharey=True)
    handles = {}
    for ax, (key, part) in zip(axes, panels.items(), strict=True):
        for index, name, rows in _series(part, hue, series):
            at = rows[y].map(names.index).to_numpy(float) + (index - (len(series) - 1) / 2) * 0.75 / len(series)
            style = look(index, linestyle="none")
            (handles[name],) = ax.plot(scale * rows["value"], at, **style)
            ax.hlines(at, scale * rows["low"], scale * rows["high"], color=style["color"], linewidth=1)
            for place in at[rows["value"].isna()]:
                ax.text(0.02, place, "undefined", transform=ax.get_yaxis_transform(), va="center", fontsize=6)
        if (line := mark.get(key) if isinstance(mark, Mapping) else mark) is not None:
            ax.axvline(scale * line, color="#555555", linewidth=0.7, linestyle="--", zorder=1)
        ax.set_xlabel(label.get(key, str(key)) if isinstance(label, Mapping) else label)
        ax.set_title("" if isinstance(label, Mapping) else str(key))
        ax.set_yticks(range(len(names)), [n if "\n" in n else textwrap.fill(n, 18) for n in map(str, names)])
        ax.set_yticks(np.arange(len(names) - 1) + 0.5, minor=True)
        ax.tick_params(axis="y", which="both", length=0)
        ax.set_ylim(len(names) - 0.5, -0.5)
        ax.grid(axis="x")
        ax.grid(axis="y", which="minor")
    return _finish(page, handles, hue, title)


@styled
def curves(
    table: pd.DataFrame,
    x: str,
    *,
    hue: str | None = None,
    panel: str | None = None,
    xlabel: str | None = None,
    label: str = "",
    points: Collection[Any] = (),
    mark: float | None = None,
    percent: bool = True,
    title: str = "",
) -> Figure:
    """Lines through estimates. The series in `points` are drawn as points alone, over plain lines."""
    _check(table, x, hue, panel, loose=points)
    panels, series, scale = _split(table, panel), list(_split(table, hue)), 100 if percent else 1
    columns = len(panels) if len(panels) <= 4 else 3
    page, axes = grid(len(panels), columns, COLUMN if columns == 1 else PAGE, 1.9, sharey=True)
    handles, whole = {}, pd.api.types.is_integer_dtype(table[x])
    for at, (ax, (key, part)) in enumerate(zip(axes, panels.items(), strict=True)):
        for index, name, rows in _series(part.sort_values(x), hue, series):
            style, (value, low, high) = look(index), (scale * rows[c] for c in ("value", "low", "high"))
            if name in points:
                style |= _HOLLOW
            elif points:
                style |= {"marker": ""}
            # Side by side, or one series' bars would hide another's.
            across = rows[x] + (
                0 if points or not whole else (index - (len(series) - 1) / 2) * 0.015 * np.ptp(table[x].to_numpy())
            )
            ax.vlines(across, low, high, color=style["color"], linewidth=0.7)
            (handles[name],) = ax.plot(across, value, **style)
        if mark is not None:
            ax.axhline(scale * mark, color="#555555", linewidth=0.7, zorder=1)
        if whole:
            ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=7))
        ax.set(title=str(key), xlabel=xlabel or x, ylabel="" if at % columns else label)
        ax.grid()
    return _finish(page, handles, hue, title)


@styled
def scatter(table: pd.DataFrame, x: str, y: str, *, hue: str | None = None, title: str = "") -> Figure:
    """Points. A column such as `x`_low, with `x`_high, gives that axis its bars."""
    _check(table, x, y, hue, summary=False)
    page, (ax,) = grid(1, 1, COLUMN, 2.2)
    handles = {}
    for index, name, rows in _series(table, hue, list(_split(table, hue))):
        style = look(index, **_HOLLOW)
        (handles[name],) = ax.plot(rows[x], rows[y], **style)
        for along, across, bars in ((x, y, ax.hlines), (y, x, ax.vlines)):
            if f"{along}_low" in rows:
                bars(
                    rows[across],
                    rows[f"{along}_low"],
                    rows[f"{along}_high"],
                    color=style["color"],
                    linewidth=0.7,
                )
    for column, axis in ((x, ax.xaxis), (y, ax.yaxis)):
        if pd.api.types.is_integer_dtype(table[column]):
            axis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=x, ylabel=y)
    ax.grid()
    return _finish(page, handles, hue, title)


@styled
def histogram(table: pd.DataFrame, *, hue: str, threshold: float, title: str = "") -> Figure:
    """A sentry's `score` column as log-odds, where both tails can be seen, with its threshold."""
    _check(table, "score", hue, summary=False)

    def odds(scores: Any) -> Any:
        inside = np.clip(scores, 1e-9, 1 - 1e-9)
        return np.log(inside / (1 - inside))

    page, (ax,) = grid(1, 1, COLUMN, 1.8)
    bins, handles = np.histogram_bin_edges(odds(table["score"]), 40), dict[Any, Any]()
    for index, name, rows in _series(table, hue, list(_split(table, hue))):
        style = {key: look(index)[key] for key in ("color", "linestyle")}
        handles[name] = ax.stairs(np.histogram(odds(rows["score"]), bins)[0], bins, linewidth=1.1, **style)
    handles["threshold"] = ax.axvline(odds(threshold), color="black", linestyle=":")
    ax.set(yscale="symlog", xlabel="score (log-odds)", ylabel="rows")
    ax.yaxis.set_major_formatter("{x:g}")
    return _finish(page, handles, hue, title)


def _check(table: pd.DataFrame, *columns: str | None, summary: bool = True, loose: Collection[Any] = ()) -> None:
    named = [column for column in columns if column]
    for column in [*named, *(("value", "low", "high") if summary else ())]:
        if column not in table:
            raise unknown("column", column, table.columns)
    if table.empty:
        raise InputError("There is nothing to draw: the table is empty.")
    if summary and table[~table.isin(list(loose)).any(axis=1)].duplicated(named).any():
        raise InputError(f"Several rows share one {', '.join(named)}. Filter the table, or add a hue or a panel.")


def _split(table: pd.DataFrame, column: str | None) -> dict[Any, pd.DataFrame]:
    return dict(list(table.groupby(column, sort=False))) if column else {"": table}


def _series(table: pd.DataFrame, hue: str | None, order: list[Any]) -> Iterator[tuple[int, Any, pd.DataFrame]]:
    parts = _split(table, hue)
    return ((index, name, parts[name]) for index, name in enumerate(order) if name in parts)


def _finish(page: Figure, handles: Mapping[Any, Any], hue: str | None, title: str) -> Figure:
    if hue:
        legend(page, handles.values(), (n if isinstance(n, str) else f"{hue} = {n}" for n in handles))
    if title:
        page.suptitle(textwrap.fill(title, int(page.get_figwidth() * 15)))
    return page
