"""One metric of any study."""

from typing import Any

import numpy as np
import pandas as pd

from ._canvas import COLUMN, PAGE, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._charts import curves
from ._metrics import CHANGES, estimates, unit
from ._rows import Points, name_ticks, split
from ._style import GUIDE


@styled
def plot(
    table: pd.DataFrame,
    metric: str,
    *,
    x: str | None = None,
    hue: str | None = None,
    col: str | None = None,
    title: str = "",
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """A metric of any study with its 95% intervals: lines along a setting that is a number, and points along any other.

    The intervals are those of the study's summary. Runs that differ in a setting are never averaged, so each setting
    that varies must be `x`, `hue` or `col`.

    Examples:
        >>> runs = [(name, q, r, q % 4 <= r) for name in ("sac", "debate") for q in range(20) for r in range(3)]
        >>> table = pd.DataFrame(runs, columns=["protocol", "question", "round", "honest agents"])
        >>> figure = plot(table, "honest agents", x="round", hue="protocol", size="icml")
        >>> float(figure.get_figwidth()), [text.get_text() for text in figure.legends[0].texts]
        (3.25, ['SAC', 'debate'])

    Args:
        table: A study's table, or a summary of one, such as the result of `studies.compare`.
        metric: One of the summary's metrics, such as "honest agents", "BFTI", "attacks stopped" or "ASR".
        x: The setting along the horizontal axis, or "round". By default it is `hue`, or else the protocol or defence.
        hue: The setting that names the series.
        col: The setting that names the panels.
        title: The figure's title.
    """
    x = x or hue or _compared(table, col)
    rows = estimates(table, metric, [x, hue, col])
    mark = 0 if metric in CHANGES else None
    name, factor, _ = unit(metric, rows)
    if x and x != hue and _is_scale(rows[x]):
        where: dict[str, Any] = {"ax": ax, "size": size, "palette": palette, "labels": labels, "title": title}
        return curves(rows, x, hue=hue, panel=col, label=name, mark=mark, percent=factor > 1, **where)
    canvas = Canvas(ax, size, palette, labels)
    x = x or "metric"
    names = list(split(rows, x))
    panels = split(rows, col)
    order = list(split(rows, hue))
    width = COLUMN if len(panels) == 1 and len(rows) <= 16 else PAGE
    axes = canvas.grid(len(panels), min(3, len(panels)), width, 1.9, least=1.5, sharey=True)
    points = Points(canvas, x, names, hue, order)
    for index, (panel, (key, part)) in enumerate(zip(axes, panels.items(), strict=True)):
        for at, cell, style in points.of(part):
            panel.vlines(at, factor * cell["low"], factor * cell["high"], color=style["color"], linewidth=1)
            panel.plot([at], factor * cell["value"], **style)
            if cell["value"].isna().all():
                place = {"transform": panel.get_xaxis_transform(), "ha": "center", "rotation": 90}
                panel.text(at, 0.02, "undefined", fontsize="small", **place)
        if mark is not None:
            panel.axhline(mark, color=GUIDE, linewidth=0.7, zorder=1)
        name_ticks(canvas, panel, names)
        panel.set_xticks(np.arange(len(names) - 1) + 0.5, minor=True)
        panel.tick_params(axis="x", which="both", length=0)
        panel.set(xlim=(-0.5, len(names) - 0.5), title=canvas.entry(col, key), xlabel=canvas.text(x))
        panel.set_ylabel("" if index % canvas.columns else canvas.text(name))
        panel.grid(axis="y")
        panel.grid(axis="x", which="minor")
    return canvas.finish(points.legend(), title, hue)


def _compared(table: pd.DataFrame, taken: str | None) -> str | None:
    found = [c for c in ("condition", "defence", "protocol", "detector") if c in table and c != taken]
    return max(found, key=lambda column: table[column].nunique(), default=None)


def _is_scale(column: pd.Series) -> bool:
    return pd.api.types.is_any_real_numeric_dtype(column) and column.notna().all() and column.nunique() > 1
