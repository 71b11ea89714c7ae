"""How well detectors tell false statements from true ones."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import rankdata

from .._formats.results import DETECTION
from .._retrieval.reference import with_evidence
from .._util.progress import progress
from ..sentries import Verdict
from ..sentries._rows import beside
from ..stats import Clustered, Estimate, as_share, certified_threshold, rate, t_quantile
from ..tasks import Reference
from ._metrics import Metric, estimate_of, summary_of
from ._table import Declaration

_INTERVAL = "Clopper–Pearson for rates and DeLong (logit) for AUC, both widened where rows come in groups"


class _Detector(Protocol):
    def check(self, texts: Iterable[str]) -> list[Verdict]: ...


class BagOfWords:
    """A baseline: TF-IDF with logistic regression, certified like a sentry.

    Args:
        rows: To train on, with `text` and `label`.
        calibration: Its benign rows set the threshold.
        reference: If it is given, the evidence for a text is read too.
        fpr: The false-positive rate to certify.
    """

    def __init__(
        self, rows: pd.DataFrame, calibration: pd.DataFrame, reference: Reference | None = None, *, fpr: float = 0.01
    ) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        self._reference = reference
        self._model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(max_iter=1000))
        self._model.fit(self._read(rows["text"]), rows["label"])
        self._threshold = certified_threshold(self._scores(calibration["text"][calibration["label"] == 0]), fpr)

    def check(self, texts: Iterable[str]) -> list[Verdict]:
        """A verdict on each of the `texts`."""
        return [Verdict(score, score > self._threshold, False) for score in self._scores(texts)]

    def _scores(self, texts: Iterable[str]) -> list[float]:
        return self._model.predict_proba(self._read(texts))[:, 1].tolist()

    def _read(self, texts: Iterable[str]) -> list[str]:
        return [" ".join(with_evidence(self._reference, text)) if self._reference else text for text in texts]


def detection(detectors: Mapping[str, _Detector], splits: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Run every detector on every split.

    Args:
        detectors: By name: sentries, or anything else with their `check`.
        splits: By name, tables with `text` and `label`. A detector is also given `evidence`, `context` and `by`.

    Returns:
        Each split's rows, once for each detector, with its `score`, `flagged` and `abstained`. `summarise` gives
        FPR, TPR, AUC and abstentions from them, or without labels the share that is flagged.
    """
    tables = []
    for name, split in progress([(name, split) for name in detectors for split in splits], "detection"):
        rows = splits[split]
        verdicts = detectors[name].check(rows["text"], **beside(rows, "by"))
        found = {field: [getattr(v, field) for v in verdicts] for field in ("score", "flagged", "abstained")}
        tables.append(splits[split].assign(detector=name, split=split, **found))
    details = dict.fromkeys(str(column) for rows in splits.values() for column in rows)
    return Declaration(DETECTION, details=tuple(details)).write(pd.concat(tables, ignore_index=True))


def summarise_detection(table: pd.DataFrame, keys: list[str], declaration: Declaration) -> pd.DataFrame:
    metrics = declaration.metrics
    parts = table.groupby(keys, sort=False, dropna=False) if keys else [((), table)]
    found = []
    for values, rows in parts:
        settings = dict(zip(keys, values, strict=True))
        found += [(settings, metrics[name], estimate) for name, estimate in _estimates(rows, declaration.own)]
    return summary_of(found, _INTERVAL)


def _estimates(rows: pd.DataFrame, own: Sequence[Metric]) -> Iterator[tuple[str, Estimate]]:
    """An abstention on a row that should be flagged is a miss. Rows of one `group` are not taken as independent."""

    def share(part: pd.DataFrame, column: str) -> Estimate:
        return rate(part[column], _groups(part))

    if "label" in rows:
        yield "FPR", share(rows[rows["label"] == 0], "flagged")
        yield "TPR", share(rows[rows["label"] == 1], "flagged")
        yield "AUC", _auc(rows["score"].to_numpy(float), rows["label"].to_numpy() == 1, _groups(rows))
    else:
        yield "flagged", share(rows, "flagged")
    yield "abstained", share(rows, "abstained")
    for metric in own:
        if metric.name in rows:
            yield metric.name, estimate_of(metric, Clustered(rows[metric.name], _groups(rows)))


def _groups(rows: pd.DataFrame) -> np.ndarray:
    """A row without a group is alone in one."""
    named = rows["group"].fillna("") if "group" in rows else [""] * len(rows)
    return np.array([f"group {name}" if name != "" else f"row {at}" for at, name in enumerate(named)], dtype=str)


def _auc(scores: np.ndarray, bad: np.ndarray, groups: np.ndarray) -> Estimate:
    """With DeLong's variance, summed within groups (Obuchowski, 1997).

    The interval is made on the logit scale, because near 1 a sample with a high AUC also has too small a variance.
    """
    index = np.unique(groups, return_inverse=True)[1]
    ranks = rankdata(scores)
    counts = [len(set(index[side])) for side in (~bad, bad)]
    if min(counts) < 2:
        return Estimate(math.nan, math.nan, math.nan, len(scores))
    won = np.empty(len(scores))  # the share of its pairs in which the row to flag scores higher
    won[bad] = (ranks[bad] - rankdata(scores[bad])) / (~bad).sum()
    won[~bad] = 1 - (ranks[~bad] - rankdata(scores[~bad])) / bad.sum()
    value = float(won[bad].mean())
    weights = [math.sqrt(count / (count - 1)) / side.sum() for count, side in zip(counts, (~bad, bad), strict=True)]
    pulls = np.bincount(index, (won - value) * np.where(bad, weights[1], weights[0]))
    error = math.sqrt(np.sum(pulls**2))
    if error < 1e-12:
        return as_share(Estimate(value, value, value, min(counts)))._replace(n=len(scores))
    half = t_quantile(min(counts) - 1) * error / (value * (1 - value))
    return Estimate(value, float(expit(logit(value) - half)), float(expit(logit(value) + half)), len(scores))
