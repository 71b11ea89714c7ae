"""Charts of a summary: a table with `value`, `low` and `high`, and columns that say what each row is."""

import textwrap
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from ._canvas import COLUMN, PAGE, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._rows import Points, Rings, check, series, split
from ._style import GUIDE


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
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """Estimates with their intervals, in a row for each value of a column.

    Args:
        table: A summary, with `value`, `low` and `high`.
        y: The column that names the rows.
        hue: The column that names the series within a row.
        panel: The column that names the panels.
        label: The label of the axis of values, or one for each panel.
        mark: A value at which to draw a line, such as 0, or one for each panel.
        percent: Whether to multiply the values by 100.
        title: The figure's title.
    """
    check(table, y, hue, panel)
    canvas = Canvas(ax, size, palette, labels)
    scale = 100 if percent else 1
    names = list(split(table, y))
    panels = split(table, panel)
    order = list(split(table, hue))
    height = 0.3 + len(names) * (0.13 + 0.075 * len(order))
    width = COLUMN if len(panels) == 1 else PAGE
    axes = canvas.grid(len(panels), min(4, len(panels)), width, height, least=1.5, sharey=True)
    points = Points(canvas, y, names, hue, order)
    for ax, (key, part) in zip(axes, panels.items(), strict=True):
        for at, cell, style in points.of(part):
            ax.hlines(at, scale * cell["low"], scale * cell["high"], color=style["color"], linewidth=1)
            ax.plot(scale * cell["value"], [at], **style)
            if cell["value"].isna().all():
                ax.text(0.02, at, "undefined", transform=ax.get_yaxis_transform(), va="center", fontsize="small")
        line = mark.get(key) if isinstance(mark, Mapping) else mark
        if line is not None:
            ax.axvline(scale * line, color=GUIDE, linewidth=0.7, linestyle="--", zorder=1)
        ax.set_xlabel(canvas.text(label.get(key, key) if isinstance(label, Mapping) else label))
        ax.set_title("" if isinstance(label, Mapping) else canvas.entry(panel, key))
        shown = [text if "\n" in text else textwrap.fill(text, 18) for text in map(canvas.text, names)]
        ax.set_yticks(range(len(names)), shown, parse_math=False)
        ax.set_yticks(np.arange(len(names) - 1) + 0.5, minor=True)
        if not isinstance(names[0], str):
            ax.set_ylabel(canvas.text(y))
        ax.tick_params(axis="y", which="both", length=0)
        ax.set_ylim(len(names) - 0.5, -0.5)
        ax.grid(axis="x")
        ax.grid(axis="y", which="minor")
    return canvas.finish(points.legend(), title, hue)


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
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """Lines through estimates, with their intervals. Series stand slightly apart, so that none hides another.

    Args:
        table: A summary, with `value`, `low` and `high`.
        x: The column of numbers along the horizontal axis.
        hue: The column that names the lines.
        panel: The column that names the panels.
        xlabel: The label of the horizontal axis, if not `x`.
        label: The label of the axis of values.
        points: The series to draw as points alone. The others are then plain lines.
        mark: A value at which to draw a line, such as 0.
        percent: Whether to multiply the values by 100.
        title: The figure's title.
    """
    check(table, x, hue, panel, loose=points)
    canvas = Canvas(ax, size, palette, labels)
    scale = 100 if percent else 1
    panels = split(table, panel)
    order = list(split(table, hue))
    columns = len(panels) if len(panels) <= 4 else 3
    looks = canvas.looks(hue, order)
    keys = {}
    axes = canvas.grid(len(panels), columns, COLUMN if columns == 1 else PAGE, 1.9, least=1.3, sharey=True)
    numeric = pd.api.types.is_numeric_dtype(table[x])
    places = np.unique(table[x].dropna().to_numpy(float)) if numeric else np.array([])
    span = np.ptp(places) if len(places) else 0
    apart = 0.0
    if span and not points:
        apart = min(span * 0.05 / canvas.panel_width, 0.6 * np.diff(places).min() / len(order))
    for at, (ax, (key, part)) in enumerate(zip(axes, panels.items(), strict=True)):
        rings = Rings(span, scale * (table["value"].max() - table["value"].min()), 4)
        for index, name, rows in series(part.sort_values(x), hue, order):
            style = looks[name]
            (value, low, high) = (scale * rows[c] for c in ("value", "low", "high"))
            across = rows[x] + (index - (len(order) - 1) / 2) * apart if apart else rows[x]
            if name in points:
                style = style | rings.look(across if numeric else across.factorize()[0], value)
            elif points:
                style = style | {"marker": ""}
            ax.vlines(across, low, high, color=style["color"], linewidth=0.7)
            (keys[name],) = ax.plot(across, value, **style)
        if mark is not None:
            ax.axhline(scale * mark, color=GUIDE, linewidth=0.7, zorder=1)
        if pd.api.types.is_integer_dtype(table[x]):
            ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=7, min_n_ticks=1))
        ax.set(title=canvas.entry(panel, key), xlabel=canvas.text(xlabel or x))
        ax.set_ylabel("" if at % canvas.columns else canvas.text(label))
        ax.grid(True)
    return canvas.finish({name: keys[name] for name in order} if hue else {}, title, hue)


@styled
def scatter(
    table: pd.DataFrame,
    x: str,
    y: str,
    *,
    hue: str | None = None,
    title: str = "",
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """A point for each row.

    Args:
        table: Any table. Columns named as `x` or `y` with `_low` and `_high` give that axis its bars.
        x: The column along the horizontal axis.
        y: The column along the vertical axis.
        hue: The column that names the series.
        title: The figure's title.
    """
    check(table, x, y, hue, summary=False)
    canvas = Canvas(ax, size, palette, labels)
    order = list(split(table, hue))
    keys = {}
    (axes,) = canvas.grid(1, 1, COLUMN, 2.2)
    looks = canvas.looks(hue, order)
    places = table.reset_index(drop=True)[[x, y]].apply(
        lambda column: column if pd.api.types.is_numeric_dtype(column) else column.factorize()[0]
    )
    places = places.astype(float).to_numpy()
    wide, high = np.nanmax(places, axis=0) - np.nanmin(places, axis=0)
    rings = Rings(wide, high, 4)
    for _, name, rows in series(table.reset_index(drop=True), hue, order):
        (keys[name],) = axes.plot(rows[x], rows[y], **looks[name] | rings.look(*places[rows.index].T))
        for along, across, bars in ((x, y, axes.hlines), (y, x, axes.vlines)):
            if f"{along}_low" in rows:
                bars(rows[across], rows[f"{along}_low"], rows[f"{along}_high"], color=looks[name]["color"], lw=0.7)
    for column, axis in ((x, axes.xaxis), (y, axes.yaxis)):
        if pd.api.types.is_integer_dtype(table[column]):
            axis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=canvas.text(x), ylabel=canvas.text(y))
    axes.grid(True)
    return canvas.finish(keys if hue else {}, title, hue)
