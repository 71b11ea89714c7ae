"""A summary as a table for people."""

import math
from collections.abc import Sequence

import pandas as pd

from .._util.errors import InputError, unknown
from ..plots._internal import COST, DECIMALS, with_unit
from ..studies._internal import NOT_APPLICABLE
from ._intervals import kind_of


def pivot(summary: pd.DataFrame, rows: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    """A summary as a table to read: a column for each metric, with cells such as "93.1 [90.2, 95.4]".

    Args:
        summary: From `studies.summarise` or `studies.compare`, with `metric`, `value`, `low`, `high` and `n`.
        rows: The columns that tell the table's rows apart.
        metrics: The metrics to show. Shares are shown as percentages, and their changes as points.

    Returns:
        The table, with `n` last (a range if it varies). `attrs["interval"]` names the kind of interval, for `latex`.
    """
    for kind, wanted, known in (
        ("column", rows, summary.columns),
        ("metric", metrics, summary["metric"].unique()),
    ):
        if missing := [name for name in wanted if name not in known]:
            raise unknown(kind, missing[0], known)
    chosen = summary[summary["metric"].isin([*metrics, NOT_APPLICABLE])]
    if chosen.duplicated([*rows, "metric"]).any():
        raise InputError(f"Several rows share one {', '.join(rows)}. Filter the summary, or name more columns.")
    # `summarise` gives a cost in tokens times parameters, and `summarise_audit` gives one as a share.
    absolute = not chosen["value"][chosen["metric"] == "cost"].between(1e-9, 100).any() and "seatings" not in summary
    if absolute:
        metrics = [COST if metric == "cost" else metric for metric in metrics]
        chosen = chosen.replace({"metric": {"cost": COST}})
    table = []
    for key, group in chosen.groupby(list(rows), sort=False, dropna=False):
        cells = {row.metric: _cell(row.metric, row.value, row.low, row.high) for row in group.itertuples()}
        cells = dict.fromkeys(metrics, NOT_APPLICABLE) if NOT_APPLICABLE in cells else cells
        sizes = "–".join(dict.fromkeys(str(int(n)) for n in (group["n"].min(), group["n"].max())))
        table.append([*key, *(cells.get(metric, "") for metric in metrics), sizes])
    shown = pd.DataFrame(table, columns=[*rows, *map(with_unit, metrics), "n"])
    shown.attrs["interval"] = kind_of(summary)
    return shown


def _cell(metric: str, value: float, low: float, high: float) -> str:
    if math.isnan(value):
        return "undefined"
    if metric.startswith("cost") and metric in DECIMALS:
        return f"{value:.3g} [{low:.3g}, {high:.3g}]".removesuffix(" [nan, nan]")
    scale, decimals = (1, DECIMALS[metric]) if metric in DECIMALS else (100, 2 if metric == "FPR" else 1)
    shown = [f"{scale * number:z.{decimals}f}".replace("-", "−") for number in (value, low, high)]
    return shown[0] if math.isnan(low) else "{} [{}, {}]".format(*shown)
