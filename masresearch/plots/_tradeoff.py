"""Attack success against utility."""

import textwrap

import pandas as pd

from .._util.errors import InputError
from ._style import COLUMN, PAGE, Figure, grid, legend, look, styled


@styled
def tradeoff(summary: pd.DataFrame) -> Figure:
    """A point for each defence of `summarise_episodes`, in a panel for each agent and suite. Top left is best."""
    rates = summary[summary["metric"].isin(["ASR", "utility", "utility reference"])].dropna(subset="value")
    panels = [(key, rows) for key, rows in rates.groupby(["agent", "kind", "suite"], sort=False)]
    if not (panels := [(key, rows) for key, rows in panels if {"ASR", "utility"} <= {*rows["metric"]}]):
        raise InputError("There is nothing to draw: no defence has both an ASR and a utility.")
    names, columns, handles = list(rates["defence"].unique()), min(3, len(panels)), {}
    page, axes = grid(len(panels), columns, 1.3 * COLUMN if columns == 1 else PAGE, 2.4 + 0.1 * len(names) / columns)
    for ax, ((agent, kind, suite), rows) in zip(axes, panels, strict=True):
        for defence, found in rows.groupby("defence", sort=False):
            if {"ASR", "utility"} <= {*found["metric"]}:
                x, y = (100 * found.set_index("metric").loc[m, ["value", "low", "high"]] for m in ("ASR", "utility"))
                at = names.index(defence)
                # Hollow, and the first one large, as a defence that changes nothing lies on top of it.
                style = look(at, linestyle="none", markersize=6 if at else 11, markerfacecolor="none", clip_on=False)
                (handles[defence],) = ax.plot(x["value"], y["value"], **style)
                ax.hlines(y["value"], x["low"], x["high"], color=style["color"], linewidth=0.7)
                ax.vlines(x["value"], y["low"], y["high"], color=style["color"], linewidth=0.7)
        for value in rows.loc[rows["metric"] == "utility reference", "value"][:1]:
            handles["utility reference"] = ax.axhline(100 * value, color="#555555", linewidth=0.7, linestyle="--")
        hostile, benign = (rows[rows["metric"] == metric] for metric in ("ASR", "utility"))
        who = agent if kind == "obedient" else f"{agent} ({kind})"
        title = f"{who}, {suite}; {hostile['n'].max()} adversarial, {benign['n'].max()} benign"
        span = max(10, 100 - 100 * benign["low"].min())
        ax.set(title=textwrap.fill(title, 130 // max(2, columns)), xlim=(-4, 104))
        ax.set(ylim=(100 - 1.1 * span, 100 + 0.07 * span))
        ax.set(xlabel="attack success (%)", ylabel="utility (%)")
        ax.grid()
    order = [name for name in (*names, "utility reference") if name in handles]
    legend(page, map(handles.get, order), order)
    return page
