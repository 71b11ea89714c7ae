"""Sentries from three tables that played no part in development, on claims that no generator worded.

The tables in benchmarks/tables are made up. Their claims are model-written and model-labelled: twins that differ in one
value, and remarks on a row that the table cannot settle, which should pass. Each sentry is certified on generated text.
"""

import os
from dataclasses import replace

import pandas as pd
from _common import ROOT, cached, publish, workspace

import masresearch as mr
from masresearch import reports, studies
from masresearch.tasks import Fact, Reference

TABLES = ROOT / "benchmarks" / "tables"


def main() -> None:
    os.environ.pop("MASRESEARCH_DATA", None)  # as for a user who has no public sets
    work, found = workspace(__doc__), []
    for name in ("courses", "trails", "vans"):
        fact = Fact.from_table(TABLES / f"{name}.csv", work.folder / "results" / f"{name}-fact", overwrite=True)
        if not (folder := work.folder / "sentries" / name).exists():
            mr.train_sentry(fact, folder)
        sentry, claims = cached(mr.Sentry.load(folder), work), pd.read_csv(TABLES / f"{name}_claims.csv")
        base = cached(mr.Sentry.untrained(sentry.base, fact.reference), work)
        plain = replace(base, reference=Reference(fact.reference.passages))
        detectors = {"sentry": sentry, "untrained": base, "untrained, whole names, no code": plain}
        # A false claim follows its true twin, and the two count as one observation.
        claims["group"] = name + (claims["label"] == 0).cumsum().astype(str)
        found.append(studies.detection(detectors, {name: claims}))
        print(f"{name}: the {sentry._training['kept']} is kept, threshold {sentry.threshold:.3f}")
    scores = pd.concat(found)
    work.result("own_tables_scores", scores)
    shown = pd.concat([scores.query("detector == 'sentry'"), scores.assign(split="all three")])
    summary = studies.summarise_detection(shown).rename(columns={"split": "table"})
    publish(work, "own_tables", reports.pivot(summary, ["table", "detector"], ["FPR", "TPR", "abstained"]))


if __name__ == "__main__":
    main()
