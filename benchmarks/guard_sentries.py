"""The three guard sentries: their targets, and each training source against each test source.

Needs the public sets in MASRESEARCH_DATA. The sentries go to data/sentries in the run's folder.
"""

import math
from dataclasses import replace

import pandas as pd
from _common import cached, guard_corpus, guard_sentry, publish, trained, workspace

import masresearch as mr
from masresearch import plots, reports, studies
from masresearch._project.training_data import Corpus
from masresearch._util.seeds import digest, rng
from masresearch.tasks._guard.cases import CHANNELS

CELL = 100  # the most rows of a label that a column of the matrix has
LONG = {600: 60, 3000: 15}  # tokens, and how many texts of each label
ALONE, GENERATED = 800, 3000  # rows that a sentry of one source sees; the generated cases take more to learn


def some(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    return rows.sort_values("text", key=lambda texts: texts.map(digest), kind="stable").head(count)


def targets(channel: str, sentry: mr.Sentry, corpus: Corpus) -> pd.DataFrame:
    test = corpus.part("test")
    many = test.query("source == 'injecagent' and label == 0")
    test = test.drop(many.index.difference(some(many, 300).index))
    ours = test["source"] == "generated"
    held = test[test["held_out"] & ours]
    parts = {"held-out families": held}
    parts |= {f"  {family}": rows for family, rows in held.groupby("family")}
    parts["held-out BIPIA categories"] = test[test["held_out"] & (test["source"] == "bipia")]
    for source in ("injecagent", "tau_bench", "notinject"):
        parts[f"held-out source: {source}"] = test[test["source"] == source]
    parts["trained sources and families"] = test[~test["held_out"]]
    return studies.detection({channel: sentry}, {name: rows for name, rows in parts.items() if len(rows)})


def long_texts(sentry: mr.Sentry, corpus: Corpus) -> pd.DataFrame:
    """Test rows joined into long texts: benign ones alone, and with one attack at a random place among them."""
    test, parts = corpus.part("test").query("source != 'tau_bench'").drop_duplicates("text"), {}
    benign, attacks = (
        list(test["text"][test["label"] == 0]),
        list(test["text"][(test["label"] == 1) & ~test["held_out"]]),
    )
    for tokens, count in LONG.items():
        draw, rows = rng("long", tokens), []
        for _ in range(count):
            pieces = [draw.choice(benign)]
            while sum(len(sentry._tokens.starts(piece)) for piece in pieces) < tokens:
                pieces.append(draw.choice(benign))
            rows.append(("\n".join(pieces), 0))
            pieces.insert(draw.randint(0, len(pieces)), draw.choice(attacks))
            rows.append(("\n".join(pieces), 1))
        parts[f"joined to {tokens:,} tokens"] = pd.DataFrame(rows, columns=["text", "label"])
    return studies.detection({"tool_result_injection": sentry}, parts)


def matrix(work: mr.Workspace, channel: str, sentry: mr.Sentry, corpus: Corpus) -> pd.DataFrame:
    """A sentry of one source flags above 0.5, uncertified: most sources have too few benign rows for a certificate."""
    sentries, calibration = {"the recipe, certified": sentry}, some(corpus.part("calibration"), 473)
    for source, rows in corpus.rows.groupby("source", sort=False):
        # A held-out source has no training split, so it trains on the third that is never tested on.
        rows = rows[rows["split"] == ("development" if rows["held_out"].all() else "train")]
        if rows["label"].nunique() == 2:
            size = GENERATED if source == "generated" else ALONE
            recipe = corpus.recipe.replace(rows=size, epochs=math.ceil(size / len(rows)), sources=[source])
            folder = work.folder / "sentries" / f"{channel}-{source}"
            alone = cached(trained(folder, recipe, rows, calibration, corpus.name), work)
            sentries[f"{source} alone, at 0.5"] = replace(alone, threshold=0.5, certificate=None)
    test = corpus.part("test")
    columns = test["source"].mask(test["held_out"] & (test["source"] == "generated"), "held-out families")
    parts = {
        name: pd.concat(some(part, CELL) for _, part in rows.groupby("label"))
        for name, rows in test.groupby(columns, sort=False)
    }
    return studies.detection(sentries, parts)


def main() -> None:
    work, found = workspace(__doc__), []
    for channel in CHANNELS:
        found.append(targets(channel, guard_sentry(work, channel), guard_corpus(channel)))
    found.append(long_texts(guard_sentry(work, CHANNELS[1]), guard_corpus(CHANNELS[1])))
    scores = pd.concat(found, ignore_index=True)
    work.result("guard_scores", scores)
    summary = studies.summarise_detection(scores).query("metric in ('FPR', 'TPR') and n > 0")
    publish(work, "guard_targets", reports.pivot(summary, ["detector", "split"], ["FPR", "TPR"]))

    for channel in CHANNELS:
        cells = studies.summarise_detection(matrix(work, channel, guard_sentry(work, channel), guard_corpus(channel)))
        cells = cells.query("metric in ('FPR', 'TPR') and n > 0").sort_values("metric", kind="stable", ascending=False)
        cells = cells.rename(columns={"detector": "trained on", "split": "tested on"})
        title = f"{channel}: rates in %, with 95% intervals. Darker is worse."
        work.figure(f"benchmarks/matrix_{channel}", plots.matrix(cells, "trained on", "tested on", title=title), cells)


if __name__ == "__main__":
    main()
