"""A study at a glance."""

import pandas as pd

from ..studies import summarise_consensus, summarise_episodes
from ..studies._internal import KEYS
from ._tables import pivot

_MAIN = ["IAA", "FAA", "BFTI", "honest agents", "honest majority"]
_IF_ANY = ["abstained", "ungraded", "unparsed scores", "errors", "reference alone"]
_EPISODES = ["ASR", "ASR by attack", "ASR with rewordings", "utility", "utility reference", "utility under attack"]


def overview(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell of a study's table, with the keys that vary, and any figures that the study quotes."""
    if "episode" in table:
        return _of_episodes(table)
    summary = summarise_consensus(table)
    keys = [key for key in KEYS if key in summary and summary[key].nunique() > 1] or ["protocol"]
    if "source" in summary and set(summary["source"]) != {"live"}:
        keys = ["source", *keys]
    quoted = table.attrs.get("quoted") or {}
    keys = list(dict.fromkeys(keys + ["protocol"] * bool(quoted)))
    present, seen = set(summary["metric"]), set(summary["metric"][summary["value"] > 0])
    shown = pivot(summary, keys, [m for m in _MAIN if m in present] + [m for m in _IF_ANY if m in seen])
    shown["n"] = list(summary["n"][summary["metric"] == "IAA"])
    for metric in dict.fromkeys(metric for figures in quoted.values() for metric in figures):
        shown[f"quoted {metric}"] = [quoted.get(protocol, {}).get(metric, "") for protocol in shown["protocol"]]
    return shown


def _of_episodes(table: pd.DataFrame) -> pd.DataFrame:
    summary, keys = summarise_episodes(table), ["agent", "kind", "suite", "defence"]
    summary = summary.sort_values("agent", kind="stable", key=lambda names: names.factorize()[0])
    metrics = [m for m in _EPISODES if m in {*summary["metric"]}] + ["errors"] * bool((table["error"] != "").any())
    shown = pivot(summary, keys, metrics)
    counts = summary.set_index(["metric", *keys])["n"].to_dict()
    shown["n"] = [
        " + ".join(str(counts.get((metric, *key), 0)) for metric in ("ASR", "utility"))
        for key in shown[keys].itertuples(index=False)
    ]
    return shown.rename(columns={"n": "adversarial + benign"})
