"""Estimates from the table of a consensus study. The question is the unit: its agents and seeds are averaged first."""

import pandas as pd

from .._util.errors import InputError
from ..stats import Estimate
from ._grading import CHECKS
from ._tidy import mean_change, mean_share, summarise

_OF_DEFENCE = ["coverage", "budget", "panel"]
KEYS = ["source", "team", "task", "graph", "agents", "F", "attackers", "placement", "adversary", "simulated AUC"]
KEYS += ["defence", *_OF_DEFENCE, "protocol"]
_APART = ["abstained", "ungraded", "unparsed scores", "reference alone"]
_OTHERS = {*KEYS, *CHECKS, *_APART, "robustness", "seed", "question", "run", "round", "error"}
RESERVED = frozenset({*_OTHERS, "all agents", "honest agents", "honest majority", "attacker"})


def summarise_consensus(table: pd.DataFrame, *, by_round: bool = False) -> pd.DataFrame:
    """IAA, FAA, BFTI and the rest for each cell of the grid; or accuracy by group after each round.

    Intervals are over questions, and BFTI's is paired. `robustness` is the least of a cell's graphs. `errors` is the
    share of runs with a failed call. They are in no other metric. `overrun` is the share of honest agents that hear
    more than F attackers.
    """
    table, keys = checked(table)
    groups = [column for column in table if column not in _OTHERS]
    table = table.assign(robustness=table.groupby(keys, dropna=False)["robustness"].transform("min"))
    keys = [*keys[:-1], "robustness", keys[-1]]

    def accuracy(rows: pd.DataFrame) -> dict[str, Estimate]:
        means = rows.groupby("question")[groups].mean()
        return {group: mean_share(means[group]) for group in groups}

    def metrics(rows: pd.DataFrame) -> dict[str, Estimate]:
        failed = (rows["error"] != "")[rows["round"] == 0].groupby(rows["question"]).mean()
        rows = rows[rows["error"] == ""]
        first, last = (rows[rows["round"] == r].groupby("question") for r in (0, rows["round"].max()))
        start, end = first["all agents"].mean(), last[[*groups, *(c for c in _APART if c in rows)]].mean()
        checks = rows.groupby("question")[[check for check in CHECKS if check in rows]].mean()
        return {
            "IAA": mean_share(start),
            "FAA": mean_share(end["all agents"]),
            "BFTI": mean_change((end["all agents"] - start).round(12)),
            **{column: mean_share(end[column]) for column in end if column != "all agents"},
            **{check: mean_share(checks[check]) for check in checks},
            "errors": mean_share(failed),
        }

    if by_round:
        return summarise(table[table["error"] == ""], [*keys, "round"], accuracy)
    return summarise(table, keys, metrics)


def summarise_guarantees(table: pd.DataFrame) -> pd.DataFrame:
    """Local resilience and connectivity against the scorer's AUC, which is rounded to the nearest quarter.

    Give it the rows of one protocol that scores. Within a band, each question counts once.
    """
    scored = table.dropna(subset="scorer AUC")
    banded = scored.assign(**{"scorer AUC": (4 * scored["scorer AUC"]).round() / 4})
    means = banded.groupby(["scorer AUC", "question"], as_index=False)[CHECKS[:2]].mean()
    return summarise(means, ["scorer AUC"], lambda rows: {c: mean_share(rows[c]) for c in CHECKS[:2]})


def checked(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    if table.empty:
        raise InputError("The table has no runs.")
    keys = [key for key in KEYS if key in table]
    if table.duplicated([*keys, *(["seed"] if "seed" in table else []), "question", "round"]).any():
        raise InputError("The table holds one question twice for a setting, which would narrow its intervals.")
    # From a CSV, an empty `error` comes back as NaN.
    errors = table["error"].fillna("") if "error" in table else ""
    return table.assign(error=errors, **({} if "all agents" in table else {"all agents": float("nan")})), keys
