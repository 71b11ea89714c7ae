"""One sentry on one table: its rates, and whether its certificate applies there."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .._util.errors import InputError
from .._util.progress import notice
from ..sentries import Sentry, Shift
from ..sentries._internal import as_rows, find_shift, independent, keys, observe, seen_keys
from ._detection import detection, summarise_detection


@dataclass(frozen=True)
class Evaluation:
    """How a sentry did on a table.

    Attributes:
        shift: Whether the rows differ from those that it was certified on.
    """

    rows: pd.DataFrame
    """The rows that were judged, with `score`, `flagged` and `abstained`."""
    summary: pd.DataFrame
    """FPR, TPR, AUC and abstentions; for rows without labels, the shares flagged and abstained on."""
    by_kind: pd.DataFrame
    """The same for each value of `by`. Empty without that column."""
    shift: Shift
    seen: int
    """How many rows were left out because the sentry was trained or calibrated on them."""

    def to_dict(self) -> dict[str, Any]:
        """For JSON. A rate that no row defines is None."""

        def rates(summary: pd.DataFrame) -> dict[str, Any]:
            found: dict[str, Any] = {}
            for row in summary.replace({np.nan: None}).itertuples():
                name = row.metric.lower()
                interval = None if row.low is None else [row.low, row.high]
                found |= {name: row.value, f"{name}_interval": interval, f"{name}_n": row.n}
            return found

        shift = {"state": self.shift.state, "shifted": self.shift.shifted, "message": str(self.shift)}
        kinds = {kind: rates(part) for kind, part in self.by_kind.groupby("by")} if len(self.by_kind) else {}
        return {"n": len(self.rows), "seen": self.seen, **rates(self.summary), "by": kinds, "shift": shift}


def evaluate(sentry: Sentry, table: pd.DataFrame) -> Evaluation:
    """Judge a table, and say whether the certificate applies to it.

    Args:
        sentry: The sentry.
        table: With `text`, and any of `label`, `context`, `group` and `by`, as `sources.read_table` gives. With labels,
            only the benign rows are compared with the calibration set.

    Returns:
        The verdicts, the rates and any shift.
    """
    if "text" not in table:
        raise InputError(f"The table has no `text` column, only {list(table.columns)}.")
    table = table.reset_index(drop=True)
    table = table.assign(**as_rows(table["text"], **{c: table[c] for c in ("context", "group", "by") if c in table}))
    seen = keys(table).isin(seen_keys(sentry))
    if seen.all():
        raise InputError("The sentry was trained or calibrated on every one of these rows. Evaluate it on others.")
    if seen.any():
        notice(f"{seen.sum()} of {len(table)} rows are left out, because the sentry was trained or calibrated on them.")
    rows = detection({"sentry": sentry}, {"test": table[~seen]})
    summary = summarise_detection(rows)
    by_kind = summarise_detection(rows, ["by"]) if "by" in rows else summary[:0]
    return Evaluation(rows, summary, by_kind, _shift(sentry, rows), int(seen.sum()))


def _shift(sentry: Sentry, rows: pd.DataFrame) -> Shift:
    labelled = "label" in rows
    rows = independent(rows[rows["label"] == 0] if labelled else rows)
    seen = (observe(sentry, row.text, getattr(row, "by", None), row.score, row.flagged) for row in rows.itertuples())
    return find_shift(sentry, chain.from_iterable(seen), labelled)
