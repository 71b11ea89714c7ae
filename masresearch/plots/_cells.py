"""Grids of shaded cells, each with its number."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ._canvas import COLUMN, PAGE, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._metrics import CHANGES, estimates, unit
from ._rows import check, name_ticks, series, split


@styled
def heatmap(
    table: pd.DataFrame,
    metric: str,
    *,
    x: str = "adversary",
    y: str = "defence",
    title: str = "",
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """A metric for each defence against each attacker, or for any other two settings, with its 95% interval.

    Args:
        table: A study's table, or a summary of one.
        metric: One of the summary's metrics, such as "honest agents".
        x: The setting that names the columns.
        y: The setting that names the rows.
        title: The figure's title.
    """
    rows = estimates(table, metric, [x, y])
    canvas = Canvas(ax, size, palette, labels)
    xs = list(split(rows, x))
    ys = list(split(rows, y))
    (name, factor, _) = unit(metric, rows)
    (axes,) = canvas.grid(1, 1, min(PAGE, max(COLUMN, 1.6 + 0.6 * len(xs))), 0.1 + 0.36 * len(ys))
    values = factor * rows["value"].dropna()
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    if metric in CHANGES:
        low, high = -max(-low, high), max(-low, high)
    elif factor == 100:
        low = min(0, low)
        high = max(100, high)
    shades = np.full((len(ys), len(xs)), np.nan)
    image = axes.imshow(shades, canvas.shades("RdBu" if metric in CHANGES else "Blues"), aspect="auto")
    image.set_clim(low, high if high > low else low + 1)
    digits = 0 if factor == 100 or high >= 100 else 2
    for column, _, part in series(rows, x, xs):
        for row, _, cell in series(part, y, ys):
            value, *ends = factor * cell[["value", "low", "high"]].to_numpy(float)[0]
            shades[row, column] = value
            _estimate(axes, column, row, value, ends, digits, image.to_rgba(value))
    image.set_data(shades)
    axes.get_figure().colorbar(image, ax=axes, label=canvas.text(name), aspect=25).outline.set_visible(False)
    name_ticks(canvas, axes, xs)
    axes.set_yticks(range(len(ys)), [textwrap.fill(canvas.text(name), 18) for name in ys], parse_math=False)
    _bare(axes, canvas.text(x), canvas.text(y))
    return canvas.finish({}, title)


@styled
def matrix(
    table: pd.DataFrame,
    y: str,
    x: str,
    *,
    title: str = "",
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """A cell for each FPR and TPR of a summary, with its interval. The darker a cell, the more mistakes.

    Args:
        table: The rows of `studies.summarise_detection` whose metric is FPR or TPR.
        y: The column that names the rows, such as the detector.
        x: The column that names the columns, such as the split.
        title: The figure's title.
    """
    check(table, y, x, "metric")
    canvas = Canvas(ax, size, palette, labels)
    rows = list(table[y].unique())
    columns = list(dict.fromkeys(zip(table[x], table["metric"], strict=True)))
    (axes,) = canvas.grid(1, 1, PAGE, 0.35 + 0.36 * len(rows))
    colours = canvas.shades("Oranges")
    shades = np.full((len(rows), len(columns)), np.nan)
    sizes = {}
    for cell in table.to_dict("records"):
        row = rows.index(cell[y])
        column = columns.index((cell[x], cell["metric"]))
        shades[row, column] = np.sqrt(1 - cell["value"] if cell["metric"] == "TPR" else cell["value"])
        sizes[column] = cell["n"]
        ends = [100 * cell["low"], 100 * cell["high"]]
        _estimate(axes, column, row, 100 * cell["value"], ends, 1, colours(shades[row, column]))
    axes.imshow(shades, cmap=colours, vmin=0, vmax=1, aspect="auto")
    width = max(10, int(20 * canvas.panel_width / len(columns)))
    names = [f"{m}\n{textwrap.fill(canvas.text(name), width)}\nn = {sizes[at]}" for at, (name, m) in enumerate(columns)]
    axes.set_xticks(range(len(columns)), names, fontsize="x-small", parse_math=False)
    axes.set_yticks(range(len(rows)), [textwrap.fill(canvas.text(name), 14) for name in rows], parse_math=False)
    _bare(axes, canvas.text(x), canvas.text(y))
    return canvas.finish({}, title)


@styled
def phase(
    table: pd.DataFrame,
    x: str,
    y: str,
    *,
    title: str = "",
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """A phase diagram: a panel for each metric, and a cell for each `x` and `y`. The redder, the worse.

    BFTI is in points, and stands in brackets where its interval holds 0. Any other metric is a percentage.

    Args:
        table: A summary, cut down to the metrics to draw.
        x: The column along the horizontal axis.
        y: The column along the vertical axis.
        title: The figure's title.
    """
    check(table, x, y, "metric")
    canvas = Canvas(ax, size, palette, labels)
    panels = split(table, "metric")
    xs, ys = (sorted(table[column].unique()) for column in (x, y))
    width = COLUMN if len(panels) == 1 else PAGE
    colours = canvas.shades("RdBu")
    axes = canvas.grid(len(panels), len(panels), width, 0.5 + 0.22 * len(ys), least=0.28 * len(xs), sharey=True)
    for index, (ax, (metric, rows)) in enumerate(zip(axes, panels.items(), strict=True)):
        change = metric == "BFTI"
        shades = np.full((len(ys), len(xs)), np.nan)
        reach = rows["value"].abs().max() or 1
        for cell in rows.dropna(subset="value").to_dict("records"):
            at = ys.index(cell[y]), xs.index(cell[x])
            shades[at] = cell["value"] / reach if change else cell["value"] - 1
            text = _number(100 * cell["value"], 0)
            text = f"({text})" if change and cell["low"] <= 0 <= cell["high"] else text
            ink = _ink(colours((shades[at] + 1) / 2))
            ax.text(at[1], at[0], text, ha="center", va="center", fontsize="small", color=ink)
        ax.imshow(shades, cmap=colours, vmin=-1, vmax=1, aspect="auto", origin="lower")
        ax.set_xticks(range(len(xs)), map(canvas.text, xs), fontsize="small", parse_math=False)
        ax.set_yticks(range(len(ys)), map(canvas.text, ys), parse_math=False)
        ax.set_title(f"{canvas.text(metric)} ({'points' if change else '%'})")
        _bare(ax, canvas.text(x), "" if index % canvas.columns else canvas.text(y))
    return canvas.finish({}, title)


def _estimate(ax: Axes, x: int, y: int, value: float, ends: Sequence[float], digits: int, ground: Any) -> None:
    if math.isnan(value):
        ax.text(x, y, "undefined", ha="center", va="center", fontsize="x-small")
        return
    ax.text(x, y, _number(value, digits), ha="center", va="bottom", color=_ink(ground))
    if not math.isnan(ends[0]):
        low, high = (_number(end, digits if digits > 1 else 0) for end in ends)
        ax.text(x, y + 0.08, f"[{low}, {high}]", ha="center", va="top", fontsize="x-small", color=_ink(ground))


def _number(value: float, digits: int) -> str:
    return f"{value:z.{digits}f}".replace("-", "−")


def _ink(ground: Any) -> str:
    return "white" if np.dot(ground[:3], (0.299, 0.587, 0.114)) < 0.5 else "black"


def _bare(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
