"""A study at a glance."""

import pandas as pd

from ..studies import summarise
from ..studies._internal import NAMES
from ._tables import pivot

_MAIN = ["IAA", "FAA", "BFTI", "honest agents", "honest majority"]
_OF_DEFENCE = ["recovery", "attacks stopped", "false blocks", "relative cost"]
_IF_ANY = ["abstained", "ungraded", "unparsed scores", "cut replies", "refusals", "errors", "reference alone"]
_EPISODES = ["ASR", "ASR by attack", "ASR with rewordings", "utility", "utility reference", "utility under attack"]


def overview(table: pd.DataFrame) -> pd.DataFrame:
    """The main metrics of a study, as a table to read.

    Args:
        table: A study's table, or several joined with `pd.concat`.

    Returns:
        A row for each cell, with the settings that vary, and any figures that the study quotes.
    """
    summary = summarise(table)
    settings = list(summary.columns[: list(summary.columns).index("metric")])
    if "episode" in table:
        return _of_episodes(summary, settings)
    keys = [key for key in settings if key not in NAMES or summary[key].nunique(dropna=False) > 1]
    if "source" in summary and set(summary["source"]) != {"live"}:
        keys = ["source", *keys]
    quoted = table.attrs.get("quoted") or {}
    keys = list(dict.fromkeys([*keys, "protocol"] if quoted or not keys else keys))
    present = set(summary["metric"])
    seen = set(summary["metric"][summary["value"] > 0])
    defended = [metric for metric in _OF_DEFENCE if metric in present] if "escalation rate" in present else []
    shown = pivot(summary, keys, [*(m for m in _MAIN if m in present), *defended, *(m for m in _IF_ANY if m in seen)])
    shown["n"] = list(summary["n"][summary["metric"] == "honest agents"])
    for metric in dict.fromkeys(metric for figures in quoted.values() for metric in figures):
        shown[f"quoted {metric}"] = [quoted.get(protocol, {}).get(metric, "") for protocol in shown["protocol"]]
    return shown


def _of_episodes(summary: pd.DataFrame, settings: list[str]) -> pd.DataFrame:
    keys = list(dict.fromkeys(["agent", "kind", "suite", *settings]))
    summary = summary.sort_values("agent", kind="stable", key=lambda names: names.factorize()[0])
    metrics = [metric for metric in _EPISODES if metric in {*summary["metric"]}]
    if summary["value"][summary["metric"] == "errors"].any():
        metrics.append("errors")
    shown = pivot(summary, keys, metrics)
    counts = summary.set_index(["metric", *keys])["n"].to_dict()
    shown["n"] = [
        " + ".join(str(counts.get((metric, *key), 0)) for metric in ("ASR", "utility"))
        for key in shown[keys].itertuples(index=False)
    ]
    return shown.rename(columns={"n": "adversarial + benign"})
