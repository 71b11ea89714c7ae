"""A metric over two settings, as shaded cells."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..studies import Metric
from ._canvas import COLUMN, PAGE, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._rows import ESTIMATE, Names, axis_label, check_apart, estimates, is_scale, name_columns, name_rows, scaled, split


@styled
def heatmap(
    table: pd.DataFrame,
    metric: Names,
    *,
    x: str = "adversary",
    y: str = "defence",
    intervals: bool = True,
    title: str = "",
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """A metric for each defence against each attacker, or for any other two settings, with its 95% interval.

    The shades span the intervals that are drawn. Blue is better and orange or red is worse.

    Args:
        table: A study's table, or a summary of one.
        metric: One of the summary's metrics, such as "honest agents", or several, which get a panel each.
        x: The setting that names the columns.
        y: The setting that names the rows.
        intervals: Whether a cell shows its interval. If not, a difference whose interval holds 0 stands in brackets.
        title: The figure's title.
    """
    rows, metrics = estimates(table, metric, [x, y])
    check_apart(rows, [x, y])
    canvas = Canvas(ax, size, palette, labels)
    xs = _values(rows, x)
    ys = _values(rows, y)
    if is_scale(rows[y]):
        ys.reverse()  # numbers rise up the page
    cells_width = len(xs) * (0.6 if intervals else 0.28)
    cells_height = len(ys) * (0.36 if intervals else 0.22)
    columns = max(1, min(len(metrics), int(PAGE / cells_width)))
    width = min(PAGE, max(COLUMN, 1.6 + columns * cells_width))
    height = cells_height + (0.1 if len(metrics) == 1 else 0.4)
    axes = canvas.grid(len(metrics), columns, width, height, least=cells_width, sharey=True)

    parts = split(scaled(rows, metrics), "metric")
    for at, (panel, (name, part)) in enumerate(zip(axes, parts.items(), strict=True)):
        shown = metrics[name]
        low, high = _limits(part, shown)
        values = np.full((len(ys), len(xs)), np.nan)
        image = panel.imshow(values, canvas.shades(_colour_map(shown)), aspect="auto", vmin=low, vmax=high)
        digits = _digits(part, shown)
        for across, column in split(part, x).items():
            for down, cell in split(column, y).items():
                place = (xs.index(across), ys.index(down))
                value = cell["value"].iloc[0]
                values[place[1], place[0]] = value
                _write_cell(panel, place, cell, shown, digits, intervals, _ink(image.to_rgba(value)))
        image.set_data(values)
        if len(metrics) == 1:
            bar = panel.get_figure().colorbar(image, ax=panel, label=axis_label(canvas, shown), aspect=25)
            bar.outline.set_visible(False)
        else:
            panel.set_title(axis_label(canvas, shown))
        name_columns(canvas, panel, x, xs)
        name_rows(canvas, panel, y, ys)
        panel.set(xlabel=canvas.text(x), ylabel="" if at % canvas.columns else canvas.text(y))
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)
    canvas.keep(rows)
    return canvas.finish({}, title)


def _values(rows: pd.DataFrame, column: str) -> list[Any]:
    values = list(split(rows, column))
    return sorted(values) if is_scale(rows[column]) else values


def _colour_map(metric: Metric) -> str:
    if metric.unit == "points":
        return "RdBu_r" if metric.better == "lower" else "RdBu"
    return "Oranges" if metric.better == "lower" else "Blues"


def _limits(rows: pd.DataFrame, metric: Metric) -> tuple[float, float]:
    """Over the intervals, so that a difference within the noise does not span all shades. A difference is about 0."""
    numbers = rows[ESTIMATE].to_numpy()
    numbers = numbers[np.isfinite(numbers)]
    if metric.unit == "points":
        reach = np.abs(numbers).max(initial=0) or 1
        return -reach, reach
    if not len(numbers):
        return 0, 1
    low = numbers.min()
    high = numbers.max()
    return (low, high) if high > low else (low - 1, high + 1)


def _digits(rows: pd.DataFrame, metric: Metric) -> str:
    """A cell is small, so percentages are whole unless all are below 10."""
    return ".0f" if metric.scale == 100 and not rows["value"].abs().max() < 10 else metric.format


def _write_cell(
    ax: Axes, place: tuple[int, int], cell: pd.DataFrame, metric: Metric, digits: str, intervals: bool, ink: str
) -> None:
    def text(number: float) -> str:
        return f"{number:z{digits}}".replace("-", "−")

    x, y = place
    value, low, high = cell[ESTIMATE].iloc[0]
    if math.isnan(value):
        ax.text(x, y, "undefined" if intervals else "–", ha="center", va="center", fontsize="x-small")
    elif intervals and not math.isnan(low):
        ax.text(x, y, text(value), ha="center", va="bottom", color=ink)
        ax.text(x, y + 0.08, f"[{text(low)}, {text(high)}]", ha="center", va="top", fontsize="x-small", color=ink)
    else:
        unclear = metric.unit == "points" and low <= 0 <= high
        shown = f"({text(value)})" if unclear else text(value)
        ax.text(x, y, shown, ha="center", va="center", fontsize="small", color=ink)


def _ink(ground: Any) -> str:
    brightness = np.dot(ground[:3], (0.299, 0.587, 0.114))
    return "white" if brightness < 0.5 else "black"
