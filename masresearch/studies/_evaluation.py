"""Sentries on a user's table: one with its certificate, or several at the same certified false-positive rate."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .._util.errors import InputError
from .._util.progress import notice
from .._util.seeds import uniform
from ..sentries import Sentry, Shift
from ..sentries._monitor import find_shift, observe
from ..sentries._rows import as_rows, beside, independent, keys
from ..sources import read_table
from ..stats import Clustered, fewest_rows
from ._detection import detection
from ._metrics import POINTS, Metric, summary_row
from ._summary import summarise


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
    table = table.assign(**as_rows(table["text"], **beside(table, "group", "by")))
    seen = keys(table).isin(sentry.seen)
    if seen.all():
        raise InputError("The sentry was trained or calibrated on every one of these rows. Evaluate it on others.")
    if seen.any():
        notice(f"{seen.sum()} of {len(table)} rows are left out, because the sentry was trained or calibrated on them.")
    rows = detection({"sentry": sentry}, {"test": table[~seen]})
    summary = summarise(rows)
    by_kind = summarise(rows, by="by") if "by" in rows else summary[:0]
    return Evaluation(rows, summary, by_kind, _shift(sentry, rows), int(seen.sum()))


def _shift(sentry: Sentry, rows: pd.DataFrame) -> Shift:
    labelled = "label" in rows
    rows = independent(rows[rows["label"] == 0] if labelled else rows)
    seen = (observe(sentry, row.text, getattr(row, "by", None), row.score, row.flagged) for row in rows.itertuples())
    return find_shift(sentry, chain.from_iterable(seen), labelled)


def compare_detectors(
    detectors: Mapping[str, Sentry | Callable[..., Any]], table: Any, *, fpr: float = 0.01, confidence: float = 0.95
) -> pd.DataFrame:
    """Certify each detector on the same benign rows of a table, and test all of them on the other rows.

    Half of the benign rows or groups go to calibration, or more if the rate needs it. Copies, and rows that any of the
    detectors was trained on, are left out.

    Args:
        detectors: Sentries by name, or functions as `Sentry.from_function` takes them. The first is the baseline.
        table: A file, or a DataFrame with `text` and `label` (1 means flag it), and perhaps `context` and `group`.
        fpr: The false-positive rate that each is certified at.
        confidence: How sure each certificate is.

    Returns:
        A row for each detector and metric, with its `value`, the `low` and `high` ends of a 95% interval, and `n`.
        The metrics are FPR, TPR, AUC and abstained. Each detector but the first also has "TPR gain" over the first,
        paired by row, with its p-value in `p`.

    Example:
        >>> table = pd.DataFrame({"text": [f"{'!' * (n % 2)}row {n}" for n in range(200)], "label": [0, 1] * 100})
        >>> detectors = {"never": lambda texts: [0] * len(texts), "mark": lambda texts: ["!" in t for t in texts]}
        >>> compare_detectors(detectors, table, fpr=0.1).query("metric == 'TPR gain'")["value"].tolist()
        [1.0]
    """
    if not detectors:
        raise InputError("Give at least one detector to compare.")
    sentries = {}
    for name, detector in detectors.items():
        sentries[name] = detector if isinstance(detector, Sentry) else Sentry.from_function(detector, name=name)
    rows = _unseen_rows(table, sentries.values())
    units = rows["group"].where(rows["group"] != "", rows["key"]) if "group" in rows else rows["key"]
    benign = sorted(set(units[rows["label"] == 0]), key=lambda unit: uniform("compare detectors", unit))
    held = units.isin(benign[: max(len(benign) // 2, fewest_rows(fpr, confidence))])
    calibration = rows[held & (rows["label"] == 0)]
    test = rows[~held]

    scores = {}
    for name, sentry in sentries.items():
        unused = [] if sentry.scorer.needs_context else ["context"]
        given = calibration.drop(columns=unused, errors="ignore")
        certified = sentry.calibrate(calibration["text"], fpr=fpr, confidence=confidence, **beside(given, "group"))
        if not test["label"].any():
            raise InputError("No row to flag is left to test on. Add some, or allow a higher rate with fpr.")
        scores[name] = detection({name: certified}, {"test": test.drop(columns=unused, errors="ignore")})

    baseline, *rivals = scores
    bad = test["label"].to_numpy() == 1
    gains = []
    for name in rivals:
        differences = scores[name]["flagged"].astype(int) - scores[baseline]["flagged"].astype(int)
        gain = Clustered(differences[bad], units[~held][bad])
        gains.append(summary_row({"detector": name}, Metric("TPR gain", POINTS), gain.change()) | {"p": gain.p_value()})
    summary = summarise(pd.concat(scores.values(), ignore_index=True), over="split")
    both = pd.concat([summary, pd.DataFrame(gains)], ignore_index=True)
    both.attrs = summary.attrs
    return both


def _unseen_rows(table: Any, sentries: Iterable[Sentry]) -> pd.DataFrame:
    """Each distinct row that none of the sentries was trained on, with its `key`."""
    rows = read_table(table)[["text", "label"]]
    if isinstance(table, pd.DataFrame) and beside(table, "group"):
        rows = as_rows(table["text"], **beside(table, "group")).assign(label=rows["label"].to_numpy())
    rows = rows.assign(key=keys(rows)).drop_duplicates("key")
    seen = rows["key"].isin(frozenset().union(*(sentry.trained_on for sentry in sentries)))
    if seen.any():
        notice(f"{seen.sum()} of {len(rows)} rows are left out, because a detector was trained on them.")
    return rows[~seen]
