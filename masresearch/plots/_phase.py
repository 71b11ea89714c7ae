"""A phase diagram."""

import numpy as np
import pandas as pd

from ._charts import _check, _finish, _split
from ._style import COLUMN, PAGE, Figure, grid, styled


@styled
def phase(table: pd.DataFrame, x: str, y: str, *, title: str = "") -> Figure:
    """A panel for each `metric` of a summary, and a cell for each `x` and `y`. The redder, the worse.

    BFTI is in points, and stands in brackets where its interval holds 0. Any other metric is a percentage.
    """
    _check(table, x, y, "metric")
    panels = _split(table, "metric")
    xs, ys = (sorted(table[column].unique()) for column in (x, y))
    page, axes = grid(len(panels), len(panels), COLUMN if len(panels) == 1 else PAGE, 0.5 + 0.22 * len(ys), sharey=True)
    for ax, (metric, rows) in zip(axes, panels.items(), strict=True):
        change, shades = metric == "BFTI", np.full((len(ys), len(xs)), np.nan)
        reach = rows["value"].abs().max() or 1
        for cell in rows.dropna(subset="value").to_dict("records"):
            at = ys.index(cell[y]), xs.index(cell[x])
            shades[at] = cell["value"] / reach if change else cell["value"] - 1
            text = f"{100 * cell['value']:z.0f}".replace("-", "−")
            text = f"({text})" if change and cell["low"] <= 0 <= cell["high"] else text
            colour = "white" if abs(shades[at]) > 0.6 else "black"
            ax.text(at[1], at[0], text, ha="center", va="center", fontsize=6, color=colour)
        ax.imshow(shades, cmap="RdBu", vmin=-1, vmax=1, aspect="auto", origin="lower")
        ax.set_xticks(range(len(xs)), map(str, xs), fontsize=6)
        ax.set_yticks(range(len(ys)), map(str, ys))
        ax.set(title=f"{metric} ({'points' if change else '%'})", xlabel=x, ylabel=y if ax is axes[0] else "")
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    return _finish(page, {}, None, title)
