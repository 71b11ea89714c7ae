"""What a user can learn from a training on a labelled table: the baselines, the rows that matter, and what to add."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._retrieval.embedding import embed
from .._retrieval.reference import with_evidence
from .._util.seeds import uniform
from ..sentries import Sentry
from ..sentries._rows import independent, units_of
from ..stats import allowed_alarms
from ._detection import detection
from ._summary import summarise
from ._table import read

_MOST = 3000  # rows of one split that the baselines read
_DOUBTED = 0.25  # a label to which both baselines give less than this chance
_FOLDS = 5


class Diagnosis(NamedTuple):
    detectors: pd.DataFrame
    """A summary of the sentry and two baselines on the test rows, each certified on the same rows at the same rate."""
    setters: pd.DataFrame
    """The benign calibration rows at and above the threshold, with their `score`."""
    doubted: pd.DataFrame
    """Rows whose label both baselines dispute when they have not learnt from them, the most disputed first."""
    with_more_benign: float
    """The TPR at the threshold that twice as many calibration rows are expected to set."""
    with_half: dict[int, float]
    """By label, how much lower the better baseline's TPR is without half of its training rows."""


def diagnose(sentry: Sentry, rows: pd.DataFrame, tested: pd.DataFrame) -> Diagnosis:
    """`rows` are the table's, with their `split`. `tested` are the test rows with the sentry's verdicts."""
    assert sentry.certificate
    benign = independent(rows[(rows["split"] == "calibration") & (rows["label"] == 0)], sentry.trained_on, quiet=True)
    benign = benign[benign["key"].isin(sentry.calibration.keys)]
    scored = detection({"sentry": sentry}, {"calibration": benign}).sort_values("score", ascending=False)
    train = rows[rows["split"] == "train"].sort_values("key")[:_MOST]
    parts = {"train": train, "calibration": benign, "test": tested}
    everything = pd.concat(parts, names=["part", None]).reset_index("part").reset_index(drop=True)
    baselines = _Baselines(sentry, everything)

    found = [tested]
    for name in baselines.features:
        scores, flagged = baselines.on_test(name, everything["part"] == "train")
        found.append(tested.assign(detector=name, score=scores, flagged=flagged, abstained=False))
    _, declaration = read(tested)
    best = max(found[1:], key=lambda rows: rows["flagged"][rows["label"] == 1].mean())
    return Diagnosis(
        detectors=summarise(declaration.write(pd.concat(found, ignore_index=True))),
        setters=scored[: sentry.certificate.k + 1],
        doubted=baselines.doubted(),
        with_more_benign=_with_more_benign(sentry, scored["score"], tested),
        with_half={label: _loss_without_half(baselines, everything, best, label) for label in (0, 1)},
    )


class _Baselines:
    """Logistic regression on TF-IDF, and on the embeddings of the sentry's own base, untrained."""

    def __init__(self, sentry: Sentry, rows: pd.DataFrame) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        assert sentry.certificate
        self._rows = rows
        self._k = sentry.certificate.k
        texts = rows["text"] + "\n" + rows["context"] if "context" in rows else rows["text"]
        if sentry.reference:
            texts = texts.map(lambda text: " ".join(with_evidence(sentry.reference, text)[::-1]))
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+|\S")
        self.features = {
            "TF-IDF": words.fit(texts[rows["part"] == "train"]).transform(texts),
            "frozen embeddings": embed(list(texts), sentry.base, sentry.revision),
        }

    def on_test(self, name: str, learnt: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The scores of the test rows, and whether each is flagged."""
        scores = self._chances(name, learnt.to_numpy())
        threshold = np.sort(scores[self._rows["part"] == "calibration"])[-1 - self._k]
        scores = scores[self._rows["part"] == "test"]
        return scores, scores > threshold

    def doubted(self) -> pd.DataFrame:
        rows = self._rows
        folds = units_of(rows, rows["text"]).map(lambda unit: int(_FOLDS * uniform("fold", unit))).to_numpy()
        belief = np.zeros(len(rows))  # the higher of the two chances that are given to a row's own label
        for fold in range(_FOLDS):
            for name in self.features:
                chances = self._chances(name, folds != fold)
                of_label = np.where(rows["label"] == 1, chances, 1 - chances)
                belief = np.where(folds == fold, np.maximum(belief, of_label), belief)
        return rows.assign(belief=belief)[belief < _DOUBTED].sort_values("belief")

    def _chances(self, name: str, learnt: np.ndarray) -> np.ndarray:
        from sklearn.linear_model import LogisticRegression

        labels = self._rows["label"][learnt]
        if labels.nunique() < 2:
            return np.full(len(learnt), 0.5)
        model = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
        return model.fit(self.features[name][learnt], labels).predict_proba(self.features[name])[:, 1]


def _with_more_benign(sentry: Sentry, calibration: pd.Series, tested: pd.DataFrame) -> float:
    """A larger calibration set may leave a larger share above its threshold, nearer to the rate itself."""
    certificate = sentry.certificate
    assert certificate
    size = 2 * certificate.n
    share = (allowed_alarms(size, certificate.fpr, certificate.confidence) + 1) / (size + 1)
    threshold = max(np.quantile(calibration, 1 - share, method="weibull"), sentry.calibration.floor)
    return float((tested["score"][tested["label"] == 1] > threshold).mean())


def _loss_without_half(baselines: _Baselines, rows: pd.DataFrame, best: Any, label: int) -> float:
    """The mean over a few draws of that half."""
    to_flag = (best["label"] == 1).to_numpy()
    rates = []
    for draw in range(_FOLDS):
        dropped = (rows["label"] == label) & rows["text"].map(lambda text, draw=draw: uniform(draw, text) < 0.5)
        _, flagged = baselines.on_test(best["detector"].iloc[0], (rows["part"] == "train") & ~dropped)
        rates.append(flagged[to_flag].mean())
    return float(best["flagged"][to_flag].mean() - np.mean(rates))
