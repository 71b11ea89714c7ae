"""Untrained readers on claims that each come with a document. Needs fever_symmetric, summedits and wice.

A claim's evidence is read as a document of its own, with the usual look-up. In FEVER Symmetric a contradiction is
flagged, and in the other two whatever is not entailed. Each development part sets the threshold, with one benign row
from each group. None has the 299 groups that 1% takes, and SummEdits has too few for 5%.
"""

from collections.abc import Callable
from functools import partial

import pandas as pd
from _common import cached, publish, workspace
from own_documents import LARGE, SMALL

import masresearch as mr
from masresearch import reports, sources, studies
from masresearch._retrieval.words import stems
from masresearch._util.seeds import uniform
from masresearch.tasks import Documents

# The labels to flag, the rate to certify, and how many test rows are read.
SETS = {
    "fever_symmetric": (["contradiction"], 0.05, 300),
    "wice": (["contradiction", "neutral"], 0.05, 100),
    "summedits": (["contradiction", "neutral"], 0.07, 100),
}
CALIBRATION = 60  # groups


def parts(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The benign rows to calibrate on, and the test rows, each in a random order."""
    rows = sources.load(name)
    rows = rows.sort_values("text", key=lambda _: (rows["text"] + rows["evidence"]).map(uniform))
    rows = rows.assign(group=rows.get("group", rows["text"]), context=rows["evidence"])
    benign = rows.query("development and label == 0").drop_duplicates("group")[:CALIBRATION]
    return benign, rows.query("not development")[: SETS[name][2]][["text", "context", "label", "group"]]


def new_words(texts: list[str], evidence: list[str]) -> list[float]:
    """The trivial baseline: the share of a claim's words that its evidence lacks."""
    pairs = [(set(stems(text)), set(stems(given))) for text, given in zip(texts, evidence, strict=True)]
    return [len(words - known) / max(len(words), 1) for words, known in pairs]


class Reader:
    """Scores each claim with a sentry of its own, whose reference is the claim's evidence."""

    def __init__(self, work: mr.Workspace, make: Callable[..., mr.Sentry]) -> None:
        self.work, self.make = work, make
        self.abstained: dict[tuple[str, str], bool] = {}
        self._sentries: list[mr.Sentry] = []  # they share the model for as long as one of them lives

    def __call__(self, texts: list[str], evidence: list[str]) -> list[float]:
        scores = []
        for text, given in zip(texts, evidence, strict=True):
            self._sentries.append(cached(self.make(reference=Documents.read([given])), self.work))
            (verdict,) = self._sentries[-1].check(text)
            self.abstained[text, given] = verdict.abstained
            scores.append(verdict.score)
        return scores


def baselines(work: mr.Workspace, name: str) -> dict[str, Callable[..., list[float]]]:
    make = {"small": SMALL, "large": LARGE}
    readers = {k: Reader(work, partial(mr.Sentry.from_classifier, base, SETS[name][0])) for k, base in make.items()}
    return {**readers, "new words": new_words}


def tested(label: str, function: Callable[..., list[float]], sentry: mr.Sentry, test: pd.DataFrame) -> pd.DataFrame:
    table = studies.detection({label: sentry}, {"test": test})
    if isinstance(function, Reader):
        table["abstained"] = [function.abstained[pair] for pair in zip(table["text"], table["context"], strict=True)]
    return table


def main() -> None:
    work, found = workspace(__doc__), []
    for name, (_, fpr, _) in SETS.items():
        benign, test = parts(name)
        for label, function in baselines(work, name).items():
            sentry = mr.Sentry.from_function(function, context=True)
            sentry = sentry.calibrate(benign["text"], context=benign["context"], fpr=fpr)
            found.append(tested(label, function, sentry, test).assign(set=name, certified=f"{fpr:.0%}"))
    summary = studies.summarise_detection(pd.concat(found), ["set", "certified"])
    metrics = ["AUC", "FPR", "TPR", "abstained"]
    publish(work, "given_evidence", reports.pivot(summary, ["set", "certified", "detector"], metrics))


if __name__ == "__main__":
    main()
