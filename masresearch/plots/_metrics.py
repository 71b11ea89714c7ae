"""A metric's unit, and its estimates from a study's table."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from .. import studies
from .._util.errors import InputError, unknown

_AMOUNTS = {"calls": ".1f", "tokens": ".0f", "seconds": ".1f", "money": ".4f", "cost": ".2e"}
_AMOUNTS |= {f"{name} by {who}": form for name, form in _AMOUNTS.items() for who in ("agents", "auditors", "sentries")}
_AMOUNTS |= {"AUC": ".3f", "scorer AUC": ".2f", "robustness left": ".1f"}
_AMOUNTS |= {"false blocks per episode": ".3f", "judge tokens": ".0f", "model seconds": ".2f"}
CHANGES = ("BFTI", "harm", "gain", "over control")
_OF_EPISODES = ("agent", "kind", "defence")
ESTIMATE = ["metric", "value", "low", "high"]


class Unit(NamedTuple):
    label: str
    scale: int
    format: str


def unit(metric: str, summary: pd.DataFrame) -> Unit:
    """Shares are shown as percentages, their changes as points, and amounts as they are."""
    # `summarise` gives cost in tokens times parameters, and `summarise_audit` as a share of another condition's.
    relative = metric == "cost" and ("seatings" in summary or "condition" in summary or "defence" not in summary)
    if metric in _AMOUNTS and not relative:
        return Unit(metric, 1, _AMOUNTS[metric])
    return Unit(f"{metric} ({'points' if metric in CHANGES else '%'})", 100, ".2f" if metric == "FPR" else ".1f")


def estimates(table: pd.DataFrame, metric: str, by: Sequence[str | None]) -> pd.DataFrame:
    """One row of `metric` for each combination of the columns in `by`."""
    named = list(dict.fromkeys(column for column in by if column))
    if table.empty:
        raise InputError("There is nothing to draw: the table is empty.")
    for column in named:
        if column not in table:
            raise unknown("column", column, table.columns)
    summary = table if {*ESTIMATE} <= {*table.columns} else _summarised(table, named)
    for column in named:
        if column not in summary:
            raise unknown("setting", column, settings(summary))
    if metric not in set(summary["metric"]):
        raise unknown("metric", metric, summary["metric"].unique())
    rows = summary[summary["metric"] == metric]
    groups = rows.groupby(named or ["metric"], dropna=False)
    if rows.duplicated(named or ["metric"]).any():
        apart = [column for column in settings(rows) if groups[column].nunique(dropna=False).max() > 1]
        raise InputError(
            f"Runs that differ in {', '.join(apart) or 'nothing'} would be drawn as one. Keep one value of each with "
            "table.query(...), or give each a place in the figure."
        )
    return rows


def settings(summary: pd.DataFrame) -> list[str]:
    """The columns that say what a summary's row is."""
    return list(summary.columns[: list(summary.columns).index("metric")])


def _summarised(table: pd.DataFrame, named: Sequence[str]) -> pd.DataFrame:
    if "detector" in table:
        return studies.summarise_detection(table, [column for column in named if column not in ("detector", "split")])
    if "episode" in table:
        return studies.summarise_episodes(table, [c for c in dict.fromkeys(["suite", *named]) if c not in _OF_EPISODES])
    if "seating" in table:
        return studies.summarise_audit(table, [column for column in named if column != "condition"])
    further = [column for column in named if column != "round"]
    if "question" in further:
        raise InputError("Intervals are over questions, so a question cannot have a place of its own in this figure.")
    return studies.summarise(table, by=further, by_round="round" in named)
