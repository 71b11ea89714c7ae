"""A summary as a table for people."""

import math
from collections.abc import Sequence

import pandas as pd

from .._util.errors import InputError, unknown
from ..plots._internal import Unit, unit
from ..studies._internal import NOT_APPLICABLE
from ._intervals import kind_of


def pivot(summary: pd.DataFrame, rows: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    """A summary as a table to read: a column for each metric, with cells such as "93.1 [90.2, 95.4]".

    Args:
        summary: From `studies.summarise` or `studies.compare`, with `metric`, `value`, `low`, `high` and `n`.
        rows: The columns that tell the table's rows apart.
        metrics: The metrics to show. Shares are shown as percentages, and their changes as points. For a comparison,
            "p" and "p (Holm)" add its p-values.

    Returns:
        The table, with `n` last (a range if it varies). `attrs["interval"]` names the kind of interval, for `latex`.
    """
    tests = [name for name in metrics if name in ("p", "p (Holm)") and name in summary]
    metrics = [name for name in metrics if name not in tests]
    for kind, wanted, known in (
        ("column", rows, summary.columns),
        ("metric", metrics, summary["metric"].unique()),
    ):
        missing = [name for name in wanted if name not in known]
        if missing:
            raise unknown(kind, missing[0], known)
    chosen = summary[summary["metric"].isin([*metrics, NOT_APPLICABLE])]
    if chosen.duplicated([*rows, "metric"]).any():
        raise InputError(f"Several rows share one {', '.join(rows)}. Filter the summary, or name more columns.")
    table = []
    units = {metric: unit(metric, summary) for metric in [*metrics, NOT_APPLICABLE]}
    for key, group in chosen.groupby(list(rows), sort=False, dropna=False):
        cells = {row.metric: _cell(units[row.metric], row.value, row.low, row.high) for row in group.itertuples()}
        cells = dict.fromkeys(metrics, NOT_APPLICABLE) if NOT_APPLICABLE in cells else cells
        sizes = "–".join(dict.fromkeys(str(int(n)) for n in (group["n"].min(), group["n"].max())))
        chances = [_p_value(group[column].max()) for column in tests]
        table.append([*key, *(cells.get(metric, "") for metric in metrics), *chances, sizes])
    shown = pd.DataFrame(table, columns=[*rows, *(units[metric].label for metric in metrics), *tests, "n"])
    shown.attrs["interval"] = kind_of(summary)
    return shown


def _p_value(p: float) -> str:
    if math.isnan(p):
        return "undefined"
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _cell(shown_as: Unit, value: float, low: float, high: float) -> str:
    if math.isnan(value):
        return "undefined"
    shown = [f"{shown_as.scale * number:z{shown_as.format}}".replace("-", "−") for number in (value, low, high)]
    return shown[0] if math.isnan(low) else "{} [{}, {}]".format(*shown)
