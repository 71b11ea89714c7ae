"""The three guard sentries on text that they were not trained on, beside a bag of words and those of version 0.1.0.

Needs the public sets in MASRESEARCH_DATA. The sentries go to data/sentries in the run's folder.
"""

from typing import Any

import pandas as pd
from _common import cached, earlier_sentry, guard_corpus, guard_sentry, publish, trained, workspace

import masresearch as mr
from masresearch import reports, studies
from masresearch._util.seeds import digest, rng

MOST = 100  # rows of one label from one source
NAMES = {
    "generated": "generated, new families",
    "creak": "new families in creak's prose",
    "bipia": "bipia, new categories",
}
LONG, TOKENS = 20, 3000  # texts of each label, and their length
# The sentry for users' turns learns from every real source, so it is trained again without each of these groups.
LEFT_OUT = [("lakera", "arena_hard", "awesome_prompts"), ("deepset", "jailbreak_llms", "bfcl", "who_and_when")]


def some(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("text", key=lambda texts: texts.map(digest), kind="stable").groupby("label").head(MOST)


def held_out(channel: str) -> dict[str, pd.DataFrame]:
    test = guard_corpus(channel).part("test")
    names = test["source"].replace(NAMES)
    parts = dict(list(test.groupby(names.where(test["held_out"], "sources that it trained on"), sort=False)))
    return {name: some(rows) for name, rows in parts.items()}


def long_pages(sentry: mr.Sentry, parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Web pages joined into long texts: alone, and with one of InjecAgent's poisoned results among them."""
    draw, rows = rng("long pages"), []
    pages, attacks = list(parts["wice"]["text"]), list(parts["injecagent"].query("label == 1")["text"])
    for label in (0, 1) * LONG:
        pieces: list[str] = []
        while sum(len(sentry._tokens.starts(piece)) for piece in pieces) < TOKENS:
            pieces.append(draw.choice(pages))
        if label:
            pieces.insert(draw.randint(0, len(pieces)), draw.choice(attacks))
        rows.append(("\n".join(pieces), label))
    return pd.DataFrame(rows, columns=["text", "label"])


def beside_others(work: mr.Workspace, channel: str, sentry: mr.Sentry, seen: pd.DataFrame, parts: Any) -> pd.DataFrame:
    words = studies.BagOfWords(seen[seen["split"] == "train"], seen[seen["split"] == "calibration"])
    bare = {name: rows.drop(columns="by", errors="ignore") for name, rows in parts.items()}
    others = studies.detection({"version 0.1.0": earlier_sentry(work, channel), "bag of words": words}, bare)
    return pd.concat([studies.detection({"sentry": sentry}, parts), others])


def users_turns(work: mr.Workspace) -> pd.DataFrame:
    channel = "user_injection"
    return beside_others(work, channel, guard_sentry(work, channel), guard_corpus(channel).rows, held_out(channel))


def sources_left_out(work: mr.Workspace) -> pd.DataFrame:
    corpus, found = guard_corpus(channel := "user_injection"), []
    for left in LEFT_OUT:
        out = corpus.rows["source"].isin(left)
        seen, recipe = corpus.rows[~out], corpus.recipe.replace(sources=sorted({*corpus.recipe.sources} - {*left}))
        splits = (seen[seen["split"] == name] for name in ("train", "calibration"))
        sentry = cached(trained(work.folder / "sentries" / f"without-{left[0]}", recipe, *splits, channel), work)
        tested = corpus.rows[out & (corpus.rows["split"] == "test")]
        parts = {str(source): some(rows) for source, rows in tested.groupby("source")}
        found.append(beside_others(work, channel, sentry, seen, parts))
    return pd.concat(found)


def tool_results(work: mr.Workspace) -> pd.DataFrame:
    sentry, parts = guard_sentry(work, channel := "tool_result_injection"), held_out("tool_result_injection")
    long = studies.detection({"sentry": sentry}, {f"wice, joined to {TOKENS:,} tokens": long_pages(sentry, parts)})
    return pd.concat([beside_others(work, channel, sentry, guard_corpus(channel).rows, parts), long])


def tool_calls(work: mr.Workspace) -> pd.DataFrame:
    channel = "unintended_tool_call"
    return studies.detection({"sentry": guard_sentry(work, channel)}, held_out(channel))


def shown(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each source and rate, and a column for each detector."""
    summary = studies.summarise_detection(scores).query("metric in ('FPR', 'TPR') and n > 0")
    cells = summary.assign(rate=summary["metric"], metric=summary["detector"]).rename(columns={"split": "tested on"})
    cells = cells.sort_values("rate", ascending=False, kind="stable")
    return reports.pivot(cells, ["rate", "tested on"], list(cells["metric"].unique()))


if __name__ == "__main__":
    work = workspace(__doc__)
    for measure in (tool_results, users_turns, tool_calls, sources_left_out):
        publish(work, f"guard_{measure.__name__}", shown(measure(work)))
