"""Attack success against utility."""

import textwrap

import pandas as pd

from .._util.errors import InputError
from ._canvas import COLUMN, PAGE, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._rows import Rings
from ._style import GUIDE

_REFERENCE = "utility reference"


@styled
def tradeoff(
    summary: pd.DataFrame, *, ax: Where = None, size: Size = None, palette: Palette = None, labels: Labels = None
) -> Figure:
    """Attack success against utility: a point for each defence, in a panel for each agent and suite. Top left is best.

    Args:
        summary: From `studies.summarise_episodes`.
    """
    rates = summary[summary["metric"].isin(["ASR", "utility", _REFERENCE])].dropna(subset="value")
    panels = [(key, rows) for key, rows in rates.groupby(["agent", "kind", "suite"], sort=False)]
    panels = [(key, rows) for key, rows in panels if {"ASR", "utility"} <= {*rows["metric"]}]
    if not panels:
        raise InputError("There is nothing to draw: no defence has both an ASR and a utility.")
    canvas = Canvas(ax, size, palette, labels)
    names = list(rates["defence"].unique())
    columns = min(3, len(panels))
    width = 1.3 * COLUMN if columns == 1 else PAGE
    looks = canvas.looks("defence", names)
    keys = {}
    axes = canvas.grid(len(panels), columns, width, 2.4 + 0.1 * len(names) / columns, least=1.8)
    for ax, ((agent, kind, suite), rows) in zip(axes, panels, strict=True):
        hostile, benign = (rows[rows["metric"] == metric] for metric in ("ASR", "utility"))
        span = max(10, 100 - 100 * benign["low"].min())
        rings = Rings(108, 1.17 * span, 5.5)
        for defence, found in rows.groupby("defence", sort=False):
            if {"ASR", "utility"} <= {*found["metric"]}:
                x, y = (100 * found.set_index("metric").loc[m, ["value", "low", "high"]] for m in ("ASR", "utility"))
                style = looks[defence] | rings.look([x["value"]], [y["value"]])
                ax.plot(x["value"], y["value"], clip_on=False, **style)
                (keys[defence],) = ax.plot([], [], **style | {"markersize": 5.5})
                ax.hlines(y["value"], x["low"], x["high"], color=style["color"], linewidth=0.7)
                ax.vlines(x["value"], y["low"], y["high"], color=style["color"], linewidth=0.7)
        for value in rows.loc[rows["metric"] == _REFERENCE, "value"][:1]:
            keys[_REFERENCE] = ax.axhline(100 * value, color=GUIDE, linewidth=0.7, linestyle="--")
        who = canvas.text(agent) if kind == "obedient" else f"{canvas.text(agent)} ({kind})"
        title = f"{who}, {canvas.text(suite)}; {hostile['n'].max()} adversarial, {benign['n'].max()} benign"
        ax.set(title=textwrap.fill(title, max(20, int(18 * canvas.panel_width))), xlim=(-4, 104))
        ax.set(ylim=(100 - 1.1 * span, 100 + 0.07 * span))
        ax.set(xlabel=canvas.text("attack success (%)"), ylabel=canvas.text("utility (%)"))
        ax.grid(True)
    return canvas.finish({name: keys[name] for name in (*names, _REFERENCE) if name in keys})
