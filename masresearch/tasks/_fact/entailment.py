"""Claims beside their evidence that no generator wrote, to train an adapter on and to hold it against its base."""

from pathlib import Path

import pandas as pd

from ... import sources

_MOST = 200  # rows of a public set to check on


def to_train_on() -> pd.DataFrame | None:
    """The development file of FEVER Symmetric, if MASRESEARCH_DATA holds it."""
    if not sources.available("fever_symmetric"):
        return None
    return sources.load("fever_symmetric").query("development")[["evidence", "text", "label", "group"]]


def to_check_on() -> dict[str, pd.DataFrame]:
    """Sets by their names, each with `evidence`, `text` and `label`. The first needs no download."""
    table = pd.read_csv(Path(__file__).parent / "reworded.tsv", sep="\t").melt("evidence", value_name="text")
    found = {"reworded claims (model-written)": table.assign(label=(table["variable"] == "false").astype(int))}
    if sources.available("fool_me_twice"):
        found["Fool Me Twice, development pages"] = sources.load("fool_me_twice").query("development")[:_MOST]
    return found
