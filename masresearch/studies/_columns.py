"""What the columns of a team study's table are: settings, the run, or measures."""

import pandas as pd

from .._util.errors import InputError
from ..audit._internal import NO_PIPELINE

NAMES = ["source", "team", "task", "graph", "agents", "F", "attackers", "placement", "adversary", "simulated AUC"]
NAMES += ["defence", "coverage", "budget", "panel", "protocol"]
"""The settings that every summary shows."""
OF_TEAM = ["models", "model settings", "knows", "digest", "reasons", "reasoning", "reads", "stated scores"]
OF_TEAM += ["max tokens", "system", "personas", "prompts"]
OF_DEFENCE = ["defence kind", "coverage", "corrupt", "scorer", "reference", *NO_PIPELINE]
DETAILS = {
    "team": OF_TEAM,
    "task": ["split", "questions"],
    "graph": ["edges", "directed", "changing", "loss"],
    "defence": OF_DEFENCE,
}
"""The settings that stand behind each name."""
SETTINGS = list(dict.fromkeys([*NAMES, *(c for each in DETAILS.values() for c in each), "rounds", "temperature"]))
SETTINGS += ["memory"]
RUN = ["seed", "repeat", "question", "order", "run", "robustness", "error", "round"]

CHECKS = ["local resilience", "connectivity", "scorer AUC", "overrun"]
APART = ["abstained", "ungraded", "unparsed scores", "cut replies", "refusals", "reference alone"]
"""Shares that say how far an accuracy can be trusted."""
MESSAGES = ["true sent", "true withheld", "attacks sent", "attacks withheld", "audited", "escalated"]
ISOLATION = ["attackers isolated", "honest isolated", "honest ever isolated", "robustness left"]
UNITS = ["calls", "tokens", "seconds", "cost", "money"]
SPENDING = [*UNITS, *(f"{unit} by {who}" for who in ("agents", "auditors") for unit in UNITS), "cost by sentries"]

_KNOWN = frozenset({*SETTINGS, *RUN, *CHECKS, *APART, *MESSAGES, *ISOLATION, *SPENDING})
RESERVED = _KNOWN | {"all agents", "honest agents", "honest majority", "attacker"}

NONE = "none"
LOOK_UP = "look-up"
"""Two values of `defence kind`."""


def accuracy_columns(table: pd.DataFrame) -> list[str]:
    """A group of agents may have any name, so every other column of numbers is taken for a share."""
    return [column for column in table.select_dtypes(["number", "bool"]) if column not in _KNOWN]


def checked(table: pd.DataFrame, also: tuple[str, ...] = ()) -> tuple[pd.DataFrame, list[str]]:
    """The table with each run once, and the settings that tell its cells apart. Columns in `also` count as settings."""
    if table.empty:
        raise InputError("The table has no runs.")
    known = {*_KNOWN, *accuracy_columns(table)}
    added = [column for column in table if column in also or (column not in known and _is_label(table[column]))]
    settings = list(dict.fromkeys([*(column for column in SETTINGS if column in table), *added]))
    # From a CSV, an empty text comes back as NaN.
    blank = {c: table[c].fillna("") for c in settings if c not in NAMES and table[c].dtype == object}
    table = table.assign(**blank, error=table["error"].fillna("") if "error" in table else "")
    for column in ("all agents", "honest agents"):  # where every run failed
        if column not in table:
            table[column] = float("nan")
    keys = _telling(table[settings].drop_duplicates(), added)
    return _once(table, [*keys, *(c for c in ("seed", "repeat") if c in table), "question", "round"]), keys


def _is_label(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in ("string", "categorical")


def _telling(cells: pd.DataFrame, added: list[str]) -> list[str]:
    """The names, and each other setting that varies under one name."""
    owners = {column: name for name, columns in DETAILS.items() for column in columns if name in cells}

    def varies(column: str) -> bool:
        if column not in owners:
            return cells[column].nunique(dropna=False) > 1
        return cells.groupby(owners[column], dropna=False)[column].nunique(dropna=False).max() > 1

    keys = [column for column in cells if column in NAMES or column in added or varies(column)]
    return sorted(keys, key=lambda column: column == "protocol")


def _once(table: pd.DataFrame, run: list[str]) -> pd.DataFrame:
    """Two studies that are put together often share a baseline. Counted twice, it would narrow its intervals."""
    repeated = table.duplicated(run, keep=False)
    if not repeated.any():
        return table
    alike = table[repeated].drop_duplicates([*run, *accuracy_columns(table)])
    if repeated.all() or alike.duplicated(run).any():
        raise InputError(
            "The table holds one question twice for a setting, which would narrow its intervals. If the runs differ "
            "in something that the table lacks, add it as a column of text."
        )
    return table.drop_duplicates(run)
