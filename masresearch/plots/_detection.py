"""A detector's scores and its trade-off."""

from typing import Any

import numpy as np
import pandas as pd

from .._util.errors import InputError
from ._canvas import COLUMN, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._rows import check_columns, split
from ._style import FIRST, GUIDE

_CURVE = "all thresholds"


@styled
def roc(
    table: pd.DataFrame,
    *,
    fpr: float = 0.01,
    title: str = "",
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """The ROC curve, with the false-positive rate on a log axis. A dot marks the threshold in use.

    Args:
        table: A row for each text, with `score`, `label` and `flagged`, as from `studies.detection`.
        fpr: The certified false-positive rate, where a line is drawn.
        title: The figure's title.
    """
    check_columns(table, "score", "label", "flagged")
    benign = table[table["label"] == 0]
    bad = table[table["label"] == 1]
    if benign.empty or bad.empty:
        raise InputError("A ROC needs rows of both labels.")
    canvas = Canvas(ax, size, palette, labels)
    (axes,) = canvas.grid(1, 1, COLUMN, 1.9)
    # The axis stops at half of one benign row: the data say nothing below that, and a rate of 0 is drawn there.
    least = min(50 * fpr, 50 / len(benign))
    cuts = np.append(np.unique(table["score"])[::-1], -np.inf)
    x = np.maximum(_percent_above(benign["score"], cuts), least)
    y = _percent_above(bad["score"], cuts)
    in_use = (max(100 * benign["flagged"].mean(), least), 100 * bad["flagged"].mean())
    keys = {}
    (keys[_CURVE],) = axes.plot(x, y, color=canvas.colours({_CURVE: FIRST})[_CURVE])
    (keys["threshold in use"],) = axes.plot(*in_use, "o", color="black", clip_on=False)
    keys["certified rate"] = axes.axvline(100 * fpr, color=GUIDE, linewidth=0.7, linestyle="--")
    axes.set(xscale="log", xlim=(least, 100), ylim=(0, 102))
    axes.set(xlabel=canvas.text("FPR (%); 0 is at the left edge"), ylabel=canvas.text("TPR (%)"))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(True)
    return canvas.finish(keys, title)


@styled
def histogram(
    table: pd.DataFrame,
    *,
    hue: str,
    threshold: float,
    title: str = "",
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """A sentry's scores as log-odds, where both tails can be seen.

    Args:
        table: A row for each text, with its `score` from 0 to 1.
        hue: The column that names the series, such as the label.
        threshold: The sentry's threshold, where a line is drawn.
        title: The figure's title.
    """
    check_columns(table, "score", hue)
    canvas = Canvas(ax, size, palette, labels)
    parts = split(table, hue)
    (axes,) = canvas.grid(1, 1, COLUMN, 1.8)
    looks = canvas.looks(hue, list(parts))
    bins = np.histogram_bin_edges(_log_odds(table["score"]), 40)
    keys: dict[Any, Any] = {}
    for name, rows in parts.items():
        style = {key: looks[name][key] for key in ("color", "linestyle")}
        keys[name] = axes.stairs(np.histogram(_log_odds(rows["score"]), bins)[0], bins, linewidth=1.1, **style)
    keys["threshold"] = axes.axvline(_log_odds(threshold), color="black", linestyle=":")
    axes.set(yscale="symlog", xlabel=canvas.text("score (log-odds)"), ylabel=canvas.text("rows"))
    axes.yaxis.set_major_formatter("{x:g}")
    return canvas.finish(keys, title, hue)


def _percent_above(scores: pd.Series, cuts: np.ndarray) -> np.ndarray:
    return 100 - 100 * np.searchsorted(np.sort(scores), cuts, "right") / len(scores)


def _log_odds(scores: Any) -> Any:
    inside = np.clip(scores, 1e-9, 1 - 1e-9)
    return np.log(inside / (1 - inside))
