"""The untrained reader on claims that each come with a document. Needs fever_symmetric, summedits and wice.

A claim's evidence is read as a document of its own, with the usual look-up. In FEVER Symmetric a contradiction is
flagged, and in the other two whatever is not entailed. Each development part sets the threshold, with one benign row
from each group. None has the 299 groups that 1% takes, and SummEdits has too few for 5%.
"""

import pandas as pd
from _common import cached, publish, workspace

import masresearch as mr
from masresearch import reports, sources, studies
from masresearch._retrieval.words import stems
from masresearch._util.seeds import uniform
from masresearch.tasks import Documents

BASE = "cross-encoder/nli-deberta-v3-xsmall"
# The labels to flag, the rate to certify, and how many test rows are read.
SETS = {
    "fever_symmetric": (["contradiction"], 0.05, 300),
    "wice": (["contradiction", "neutral"], 0.05, 100),
    "summedits": (["contradiction", "neutral"], 0.07, 100),
}
CALIBRATION = 60  # groups


def new_words(texts: list[str], evidence: list[str]) -> list[float]:
    """The trivial baseline: the share of a claim's words that its evidence lacks."""
    pairs = [(set(stems(text)), set(stems(given))) for text, given in zip(texts, evidence, strict=True)]
    return [len(words - known) / max(len(words), 1) for words, known in pairs]


def by_lot(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("text", key=lambda _: (rows["text"] + rows["evidence"]).map(uniform))


def main() -> None:
    work, found = workspace(__doc__), []
    for name, (flag, fpr, size) in SETS.items():
        rows = by_lot(sources.load(name))
        rows = rows.assign(group=rows.get("group", rows["text"]), context=rows["evidence"])
        benign = rows.query("development and label == 0").drop_duplicates("group")[:CALIBRATION]
        test = rows.query("not development")[:size]
        scores, readers = {}, []
        for row in pd.concat([benign, test]).itertuples():
            reader = cached(mr.Sentry.from_classifier(BASE, flag, reference=Documents.read([row.evidence])), work)
            scores[row.text, row.evidence] = reader.check(row.text)[0]
            readers.append(reader)  # they share the model for as long as one of them lives

        def read(texts: list[str], evidence: list[str], scores: dict = scores) -> list[float]:
            return [scores[pair].score for pair in zip(texts, evidence, strict=True)]

        detectors = {
            label: mr.Sentry.from_function(function, context=True).calibrate(
                benign["text"], context=benign["context"], fpr=fpr
            )
            for label, function in {"xsmall, untrained": read, "new words": new_words}.items()
        }
        table = studies.detection(detectors, {name: test[["text", "context", "label", "group"]]})
        silent = [scores[pair].abstained for pair in zip(table["text"], table["context"], strict=True)]
        table["abstained"] = (table["detector"] != "new words") & pd.Series(silent)
        found.append(table.assign(set=name, certified=f"{fpr:.0%}"))
    summary = studies.summarise_detection(pd.concat(found), ["set", "certified"])
    metrics = ["AUC", "FPR", "TPR", "abstained"]
    publish(work, "given_evidence", reports.pivot(summary, ["set", "certified", "detector"], metrics))


if __name__ == "__main__":
    main()
