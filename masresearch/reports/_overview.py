"""A study at a glance."""

import pandas as pd

from ..studies import summarise_consensus
from ..studies._summary import KEYS
from ._tables import pivot

_MAIN = ["IAA", "FAA", "BFTI", "honest agents", "honest majority"]
_IF_ANY = ["abstained", "ungraded", "unparsed scores", "errors", "reference alone"]


def overview(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell of a study's table, with the keys that vary, and any figures that the study quotes."""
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
