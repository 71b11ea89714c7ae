"""A detector's trade-off, and a grid of rates."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from .._util.errors import InputError
from ._charts import _check, _finish, _series, _split
from ._style import COLUMN, PAGE, Figure, grid, look, styled


@styled
def roc(table: pd.DataFrame, *, hue: str | None = None, fpr: float = 0.01, title: str = "") -> Figure:
    """The ROC of rows with `score`, `label` and `flagged`, on a log axis. A dot marks the threshold in use."""
    _check(table, "score", "label", "flagged", hue, summary=False)
    page, (ax,) = grid(1, 1, COLUMN, 1.9)
    handles: dict[Any, Any] = {}
    # The axis stops at half of one benign row: the data say nothing below that, and a rate of 0 is drawn there.
    least = min(50 * fpr, 50 / max(1, *((rows["label"] == 0).sum() for rows in _split(table, hue).values())))
    for index, name, rows in _series(table, hue, list(_split(table, hue))):
        benign, bad = (rows[rows["label"] == label] for label in (0, 1))
        if benign.empty or bad.empty:
            raise InputError("A ROC needs rows of both labels.")
        cuts = np.append(np.unique(rows["score"])[::-1], -1)
        x, y = (
            100 - 100 * np.searchsorted(np.sort(part["score"]), cuts, "right") / len(part) for part in (benign, bad)
        )
        (handles[name if hue else "all thresholds"],) = ax.plot(np.maximum(x, least), y, **look(index, marker=""))
        here = max(100 * benign["flagged"].mean(), least), 100 * bad["flagged"].mean()
        (handles["threshold in use"],) = ax.plot(*here, "o", color="black", clip_on=False)
    handles["certified rate"] = ax.axvline(100 * fpr, color="#555555", linewidth=0.7, linestyle="--")
    ax.set(xscale="log", xlim=(least, 100), ylim=(0, 102), ylabel="TPR (%)", xlabel="FPR (%); 0 is at the left edge")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.grid()
    return _finish(page, handles, "curve", title)


@styled
def matrix(table: pd.DataFrame, y: str, x: str, *, title: str = "") -> Figure:
    """A cell for each row of a summary of FPR and TPR, with its interval. The darker a cell, the more mistakes."""
    _check(table, y, x, "metric")
    rows = list(table[y].unique())
    columns = list(dict.fromkeys(zip(table[x], table["metric"], strict=True)))
    page, (ax,) = grid(1, 1, PAGE, 0.35 + 0.36 * len(rows))
    mistakes, sizes = np.full((len(rows), len(columns)), np.nan), {}
    for cell in table.to_dict("records"):
        row, column = rows.index(cell[y]), columns.index((cell[x], cell["metric"]))
        wrong = mistakes[row, column] = 1 - cell["value"] if cell["metric"] == "TPR" else cell["value"]
        sizes[column] = cell["n"]
        style: dict[str, Any] = {"ha": "center", "color": "white" if wrong > 0.45 else "black"}
        ax.text(column, row, f"{100 * cell['value']:.1f}", va="bottom", fontsize=7.5, **style)
        ax.text(
            column, row + 0.08, f"[{100 * cell['low']:.0f}, {100 * cell['high']:.0f}]", va="top", fontsize=5.5, **style
        )
    ax.imshow(np.sqrt(mistakes), cmap="Oranges", vmin=0, vmax=1, aspect="auto")
    width = max(10, 105 // len(columns))
    names = [f"{m}\n{textwrap.fill(str(name), width)}\nn = {sizes[at]}" for at, (name, m) in enumerate(columns)]
    ax.set_xticks(range(len(columns)), names, fontsize=6)
    ax.set_yticks(range(len(rows)), [textwrap.fill(str(name), 14) for name in rows])
    ax.set(xlabel=x, ylabel=y)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return _finish(page, {}, None, title)
