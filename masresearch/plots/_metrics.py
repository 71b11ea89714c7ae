"""A metric's unit, and its estimates from a study's table."""

from collections.abc import Sequence

import pandas as pd

from .. import studies
from .._util.errors import InputError, unknown

# The decimals of each metric that is no share. Shares are shown as percentages, and their changes as points.
DECIMALS = {"calls": 1, "tokens": 0, "seconds": 1, "money": 4, "AUC": 3, "scorer AUC": 2}
DECIMALS |= {"false blocks per episode": 3, "judge tokens": 0, "model seconds": 2}
COST = "cost (tokens × parameters)"
DECIMALS |= {"cost by agents": 0, "cost by auditors": 0, "cost by sentries": 0, COST: 0, "robustness left": 1}
_UNITS = ("calls", "tokens", "seconds", "money")
DECIMALS |= {f"{unit} by {who}": DECIMALS[unit] for unit in _UNITS for who in ("agents", "auditors")}
CHANGES = ("BFTI", "harm", "gain", "over control")
ESTIMATE = ["metric", "value", "low", "high"]


def scale(metric: str) -> int:
    return 1 if metric in DECIMALS else 100


def with_unit(metric: str) -> str:
    if metric in DECIMALS:
        return metric
    return f"{metric} (points)" if metric in CHANGES else f"{metric} (%)"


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
        return studies.summarise_episodes(table, [c for c in named if c not in ("agent", "kind", "defence")])
    if "condition" in table:
        return studies.summarise_audit(table, [column for column in named if column != "condition"])
    return studies.summarise_consensus(table, by_round="round" in named)
