"""Several detectors on one table, at the same certified false-positive rate."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from .._util.errors import InputError
from .._util.progress import notice
from .._util.seeds import uniform
from ..sentries import Sentry
from ..sentries._internal import as_rows, keys, needs_context, trained_keys
from ..sources import read_table
from ..stats import Clustered, fewest_rows
from ._detection import detection, summarise_detection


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
    sentries = {
        name: d if isinstance(d, Sentry) else Sentry.from_function(d, name=name) for name, d in detectors.items()
    }
    rows = read_table(table)[["text", "label"]]
    if isinstance(table, pd.DataFrame) and (beside := {c: table[c] for c in ("context", "group") if c in table}):
        rows = as_rows(table["text"], **beside).assign(label=rows["label"].to_numpy())
    rows = rows.assign(key=keys(rows)).drop_duplicates("key")
    seen = rows["key"].isin(frozenset().union(*map(trained_keys, sentries.values())))
    if seen.any():
        notice(f"{seen.sum()} of {len(rows)} rows are left out, because a detector was trained on them.")
    rows = rows[~seen]
    units = rows["group"].where(rows["group"] != "", rows["key"]) if "group" in rows else rows["key"]
    benign = sorted(set(units[rows["label"] == 0]), key=lambda unit: uniform("compare detectors", unit))
    held = units.isin(benign[: max(len(benign) // 2, fewest_rows(fpr, confidence))])
    calibration = rows[held & (rows["label"] == 0)]
    test = rows[~held]
    scores = []
    for name, sentry in sentries.items():
        unused = [] if needs_context(sentry) else ["context"]
        columns = {c: calibration[c] for c in ("context", "group") if c in rows and c not in unused}
        certified = sentry.calibrate(calibration["text"], fpr=fpr, confidence=confidence, **columns)
        if not test["label"].any():
            raise InputError("No row to flag is left to test on. Add some, or allow a higher rate with fpr.")
        scores.append(detection({name: certified}, {"test": test.drop(columns=unused, errors="ignore")}))
    bad = test["label"].to_numpy() == 1
    gains = []
    for name, own in list(zip(sentries, scores, strict=True))[1:]:
        gain = (own["flagged"].astype(int) - scores[0]["flagged"].astype(int))[bad]
        paired = Clustered(gain, units[~held][bad])
        gains.append({"detector": name, "metric": "TPR gain", **paired.change()._asdict(), "p": paired.p_value()})
    summary = summarise_detection(pd.concat(scores, ignore_index=True)).drop(columns="split")
    return pd.concat([summary, pd.DataFrame(gains)], ignore_index=True)
