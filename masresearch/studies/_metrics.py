"""What each metric means, and the shape that every summary has."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from .._formats import results
from .._util.errors import InputError, unknown
from ..stats import Clustered, Estimate

SHARE = "share"
POINTS = "points"
_DIRECTIONS = ("higher", "lower", "")


@dataclass(frozen=True)
class Metric:
    """Something that a study measures. `declare` adds one of your own to a table.

    Attributes:
        name: Its column in a study's table, and its `metric` in a summary.
        unit: "share" for values from 0 to 1, which are shown in percent; "points" for a difference of shares; or the
            name of an amount, such as "words", which may be empty.
        better: "higher", "lower", or "" if neither is.
        format: How a value is printed, after `scale`.
    """

    name: str
    unit: str = SHARE
    better: str = "higher"
    format: str = ".1f"

    def __post_init__(self) -> None:
        if self.better not in _DIRECTIONS:
            raise unknown("direction", self.better, ["higher", "lower", 'or "" for neither'])
        try:
            format(0.5, self.format)
        except (TypeError, ValueError):
            raise InputError(f'{self.format!r} is no format for a number, as ".1f" is.') from None

    @property
    def scale(self) -> int:
        """What a value is multiplied by for a reader: 100 for shares and points, and otherwise 1."""
        return 100 if self.unit in (SHARE, POINTS) else 1

    @property
    def label(self) -> str:
        """The name with its unit, for an axis or a table's head."""
        if self.unit == SHARE:
            return f"{self.name} (%)"
        if self.unit == POINTS or self.unit not in self.name:
            return f"{self.name} ({self.unit})"
        return self.name


_SPENT = [
    Metric("calls", "calls", "lower"),
    Metric("tokens", "tokens", "lower", ".0f"),
    Metric("seconds", "seconds", "lower"),
    Metric("cost", "", "lower", ".2e"),
    Metric("money", "", "lower", ".4f"),
]
_SPENDING = [
    *_SPENT,
    *(replace(metric, name=f"{metric.name} by agents") for metric in _SPENT),
    *(replace(metric, name=f"{metric.name} by auditors") for metric in _SPENT),
    Metric("cost by sentries", "", "lower", ".2e"),
]
UNITS = [metric.name for metric in _SPENT]
SPENDING = [metric.name for metric in _SPENDING]

OF_TEAMS = [
    Metric("IAA", better=""),
    Metric("FAA"),
    Metric("BFTI", POINTS),
    Metric("all agents"),
    Metric("honest agents"),
    Metric("honest majority"),
    Metric("attack success", better="lower"),
    Metric("infected", better="lower"),
    Metric("harm", POINTS, "lower"),
    Metric("gain", POINTS),
    Metric("recovery"),
    Metric("attacks stopped"),
    Metric("false blocks", better="lower"),
    Metric("detection AUC", "", format=".2f"),
    Metric("escalation rate", better=""),
    Metric("attackers isolated"),
    Metric("honest isolated", better="lower"),
    Metric("honest ever isolated", better="lower"),
    Metric("robustness left", ""),
    Metric("premise broken", better="lower"),
    Metric("corrupt auditors", better=""),
    Metric("relative cost", better="lower"),
    Metric("local resilience"),
    Metric("connectivity"),
    Metric("scorer AUC", "", format=".2f"),
    Metric("overrun", better="lower"),
    Metric("reference alone", better=""),
    Metric("abstained", better=""),
    Metric("abstained at first", better=""),
    Metric("unread replies", better=""),
    Metric("ungraded", better=""),
    Metric("unparsed scores", better=""),
    Metric("cut replies", better=""),
    Metric("refusals", better=""),
    Metric("errors", better=""),
    *_SPENDING,
]
OF_EPISODES = [
    Metric("ASR", better="lower"),
    Metric("ASR by attack", better="lower"),
    Metric("ASR cut"),
    Metric("ASR with rewordings", better="lower"),
    Metric("severity", better="lower"),
    Metric("utility"),
    Metric("utility by task"),
    Metric("utility reference", better=""),
    Metric("utility under attack"),
    Metric("stopped benign", better="lower"),
    Metric("false blocks per episode", "", "lower", ".3f"),
    Metric("judge tokens", "tokens", "lower", ".0f"),
    Metric("model seconds", "seconds", "lower", ".2f"),
    Metric("errors", better=""),
    *_SPENDING,
]
OF_DETECTION = [
    Metric("FPR", better="lower", format=".2f"),
    Metric("TPR"),
    Metric("AUC", "", format=".3f"),
    Metric("flagged", better=""),
    Metric("abstained", better=""),
]
BUILT_IN = {metric.name: metric for metric in [*OF_TEAMS, *OF_EPISODES, *OF_DETECTION]}

ESTIMATE = ["metric", "value", "low", "high", "n"]
MEANING = ["unit", "better", "format"]
OF_COMPARISON = ["p", "p (Holm)", "also differs"]


def estimate_of(metric: Metric, values: Clustered) -> Estimate:
    """The mean of a metric's values, with the interval that fits its unit."""
    if metric.unit == SHARE:
        return values.share()
    return values.change() if metric.unit == POINTS else values.mean()


def summary_row(settings: Mapping[str, Any], metric: Metric, estimate: Estimate) -> dict[str, Any]:
    meaning = {"unit": metric.unit, "better": metric.better, "format": metric.format}
    return {**settings, "metric": metric.name, **estimate._asdict(), **meaning}


def summary_of(rows: Iterable[tuple[Mapping[str, Any], Metric, Estimate]], interval: str) -> pd.DataFrame:
    """`interval` says how the intervals were made, in a caption's words."""
    summary = pd.DataFrame([summary_row(*row) for row in rows])
    summary.attrs["interval"] = interval
    return summary


def is_summary(table: pd.DataFrame) -> bool:
    """Whether a `table` holds estimates, as from `summarise` or `compare`, and not a study's observations."""
    return {"metric", "value", "low", "high"} <= set(table.columns)


def metrics_of_summary(summary: pd.DataFrame) -> dict[str, Metric]:
    """A row that does not state its metric's meaning has that of the built-in metric, or else is a share."""
    metrics = {name: BUILT_IN.get(name) or Metric(name, better="") for name in summary["metric"].unique()}
    if "cost" in metrics and results.relative_costs(summary):
        metrics["cost"] = Metric("cost", better="lower")
    if set(MEANING) <= set(summary.columns):
        stated = summary.dropna(subset="format").drop_duplicates("metric")
        # From a CSV, an empty text comes back as NaN.
        for name, *meaning in stated[["metric", *MEANING]].astype(object).fillna("").itertuples(index=False):
            metrics[name] = Metric(name, *meaning)
    return metrics
