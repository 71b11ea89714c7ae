"""One summary for any study's table, and the narrower ones that give a part of it."""

from collections.abc import Sequence

import pandas as pd

from ._audit import ATTACKED, CLEAN, LOOKUP, as_study
from ._columns import CHECKS, ISOLATION, MESSAGES, SPENDING, checked
from ._detection import summarise_detection
from ._episode_summary import summarise_episodes
from ._team_summary import summarise_teams
from ._tidy import estimates, mean_share

_YARDSTICK = "committee on every message"
_OF_TEAM = {"honest agents": "accuracy", "honest majority": "team accuracy"}
_OF_AUDIT = {metric: metric for metric in ("gain", "recovery", "attacks stopped", "false blocks", "escalation rate")}
_OF_AUDIT |= {"relative cost": "cost", **{f"{unit} by auditors": unit for unit in ("calls", "tokens", "seconds")}}
_OF_AUDIT |= {column: column for column in ISOLATION}


def summarise(
    table: pd.DataFrame,
    *,
    over: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    by_round: bool = False,
    cost_relative_to: str = _YARDSTICK,
) -> pd.DataFrame:
    """Every metric that a study's table supports, with the 95% interval that fits its design.

    Runs that differ in any setting stay apart, so the tables of several studies can be joined with `pd.concat` first.
    docs/studies.md defines each metric. It warns if abstentions, cut replies, unread scores, refusals or failed calls
    pass 5% in a cell.

    Args:
        table: From `run_study`, `consensus`, `audit`, `simulate` or `detection`.
        over: Settings to average over, such as "graph".
        by: Further columns to keep apart, such as one of your own that sorts the questions into kinds.
        by_round: Give the accuracies after each round, and nothing else.
        cost_relative_to: The defence whose auditors' cost is 100% in `relative cost`.

    Returns:
        A row for each cell and `metric`, with `value`, `low`, `high`, and `n`, which counts questions or episodes.
        Shares run from 0 to 1. Calls, tokens, seconds, cost and money are for one question.

    Examples:
        >>> table = pd.DataFrame({"protocol": "sac", "question": range(10), "round": 0, "honest agents": [0, 1] * 5})
        >>> summarise(table).set_index("metric").value["honest agents"].item()
        0.5
    """
    over, by = ([columns] if isinstance(columns, str) else list(columns) for columns in (over, by))
    if "episode" in table:
        return summarise_episodes(table, [column for column in dict.fromkeys(["suite", *by]) if column not in over])
    if "detector" in table:
        return summarise_detection(table)
    if "condition" in table and "seating" in table:
        table = as_study(table)
        over = ["graph" if column == "topology" else column for column in over]
    return summarise_teams(table, over, by, by_round, cost_relative_to)


def summarise_consensus(table: pd.DataFrame, *, by_round: bool = False) -> pd.DataFrame:
    """The accuracies and SAC's checks from `summarise`, with the least `robustness` of each cell's graphs.

    Args:
        table: From `run_study`, `consensus` or `simulate`.
        by_round: Give the accuracy of each group after each round.

    Returns:
        Rows as from `summarise`.
    """
    table, keys = checked(table.drop(columns=[*MESSAGES, *ISOLATION, *SPENDING], errors="ignore"))
    table = table.drop(columns=[c for c in ("cut replies", "refusals") if c in table and not table[c].any()])
    least = table.groupby(keys, sort=False, dropna=False)["robustness"].min().reset_index()
    summary = summarise_teams(table, (), (), by_round, "", pairs=False)
    summary.insert(len(keys) - 1, "robustness", summary[keys].merge(least, "left", on=keys)["robustness"])
    return summary


def summarise_audit(table: pd.DataFrame, by: Sequence[str] = (), *, cost_relative_to: str = _YARDSTICK) -> pd.DataFrame:
    """The accuracy, recovery, blocks and auditors' costs from `summarise`, under the names that `audit` uses.

    Args:
        table: From `audit`.
        by: Columns to keep apart. Topologies are averaged unless it names "topology".
        cost_relative_to: The condition whose `cost` is 100%.

    Returns:
        Rows as from `summarise`. `seatings` counts the runs of each condition.
    """
    ours = {"topology": "graph", "seating": "repeat"}
    apart = [ours.get(column, column) for column in ("placement", "coverage", "corrupt", *by)]
    runs = as_study(table)
    summary = summarise_teams(runs, [] if "graph" in apart else ["graph"], apart, False, cost_relative_to)
    wanted = {CLEAN: _OF_TEAM, ATTACKED: _OF_TEAM | {"harm": "harm"}, LOOKUP: _OF_TEAM | {"abstained": "abstained"}}
    names = [wanted.get(row.defence, _OF_TEAM | _OF_AUDIT).get(row.metric) for row in summary.itertuples()]
    summary = summary.assign(metric=names).dropna(subset="metric")
    first = list(dict.fromkeys(apart))
    # A setting is shown only if the conditions' names do not tell the rows apart without it.
    rest = [column for column in summary.columns[:-5] if column not in (*first, "defence")]
    further = [c for c in rest if summary.groupby([*first, "defence"], dropna=False)[c].nunique(dropna=False).max() > 1]
    placed = runs.drop_duplicates([*first, "graph", "repeat"]).groupby(first, dropna=False).size().rename("seatings")
    summary = summary[[*first, *further, "defence", *summary.columns[-5:]]].merge(placed.reset_index(), "left", first)
    cells = summary.groupby(first, sort=False, dropna=False).ngroup()
    summary = summary.loc[cells.sort_values(kind="stable").index].reset_index(drop=True)
    return summary.rename(columns={"defence": "condition"} | {new: old for old, new in ours.items()})


def summarise_guarantees(table: pd.DataFrame) -> pd.DataFrame:
    """Local resilience and connectivity against the scorer's AUC, which is rounded to the nearest quarter.

    Args:
        table: The rows of one protocol that scores.

    Returns:
        Rows as from `summarise`, for each band of `scorer AUC`. Within a band, each question counts once.
    """
    scored = table.dropna(subset="scorer AUC")
    banded = scored.assign(**{"scorer AUC": (4 * scored["scorer AUC"]).round() / 4})
    means = banded.groupby(["scorer AUC", "question"], as_index=False)[CHECKS[:2]].mean()
    return estimates(means, ["scorer AUC"], lambda rows: {c: mean_share(rows[c]) for c in CHECKS[:2]})
