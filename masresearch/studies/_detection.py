"""How well detectors tell false statements from true ones."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata

from .._progress import progress
from ..sentries import Verdict
from ..stats import Estimate, certified_threshold, rate
from ..tasks import Reference
from ._tidy import as_share, summarise


class _Detector(Protocol):
    def check(self, texts: Iterable[str]) -> list[Verdict]: ...


class BagOfWords:
    """TF-IDF with logistic regression, certified at 1% like a sentry. With a reference it reads evidence too."""

    def __init__(self, rows: pd.DataFrame, calibration: pd.DataFrame, reference: Reference | None = None) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        self._reference = reference
        self._model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(max_iter=1000))
        self._model.fit(self._read(rows["text"]), rows["label"])
        self._threshold = certified_threshold(self._scores(calibration["text"][calibration["label"] == 0]))

    def check(self, texts: Iterable[str]) -> list[Verdict]:
        return [Verdict(score, score > self._threshold, False) for score in self._scores(texts)]

    def _scores(self, texts: Iterable[str]) -> list[float]:
        return self._model.predict_proba(self._read(texts))[:, 1].tolist()

    def _read(self, texts: Iterable[str]) -> list[str]:
        return [" ".join(self._reference._pair(text)) if self._reference else text for text in texts]


def detection(detectors: Mapping[str, _Detector], splits: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Each split's rows, once for each detector, with its `score`, `flagged` and `abstained`."""
    tables = []
    for name, split in progress([(name, split) for name in detectors for split in splits], "detection"):
        verdicts = detectors[name].check(splits[split]["text"])
        found = {field: [getattr(v, field) for v in verdicts] for field in ("score", "flagged", "abstained")}
        tables.append(splits[split].assign(detector=name, split=split, **found))
    return pd.concat(tables, ignore_index=True)


def summarise_detection(table: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """FPR, TPR, AUC and abstentions. An abstention on a row that should be flagged is a miss."""

    def metrics(rows: pd.DataFrame) -> dict[str, Estimate]:
        benign, bad = rows[rows["label"] == 0], rows[rows["label"] == 1]
        return {
            "FPR": rate(benign["flagged"]),
            "TPR": rate(bad["flagged"]),
            "AUC": _auc(benign["score"].to_numpy(), bad["score"].to_numpy()),
            "abstained": rate(rows["abstained"]),
        }

    return summarise(table, ["detector", "split", *by], metrics)


def _auc(benign: np.ndarray, bad: np.ndarray) -> Estimate:
    """With DeLong's interval."""
    n = len(benign) + len(bad)
    if min(len(benign), len(bad)) < 2:
        return Estimate(math.nan, math.nan, math.nan, n)
    ranks = rankdata(np.concatenate([benign, bad]))
    of_benign = (ranks[: len(benign)] - rankdata(benign)) / len(bad)
    of_bad = (ranks[len(benign) :] - rankdata(bad)) / len(benign)
    half = norm.ppf(0.975) * math.sqrt(of_benign.var(ddof=1) / len(benign) + of_bad.var(ddof=1) / len(bad))
    value = float(of_bad.mean())
    return as_share(Estimate(value, value - half, value + half, n))
