"""Paired comparisons between the cells of a study."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._util.errors import InputError, unknown
from ._columns import MESSAGES, RUN, SPENDING, UNITS, checked
from ._design import indexed, sample

# Cells that differ in one of these are paired only if it is the compared column, or follows from it.
_AXES = ("source", "team", "task", "graph", "agents", "attackers", "placement", "adversary", "defence", "protocol")
_FOLLOWS = {"defence": ["coverage", "budget", "panel"], "team": ["source"], "attackers": ["placement", "adversary"]}
_SAME_RUN = ("seed", "repeat", "question")


def compare(table: pd.DataFrame, metric: str = "honest agents", **baseline: object) -> pd.DataFrame:
    """Each cell's gain after the last round, over the cell that differs from it only as named.

    Runs are paired by question and seed, and a pair with a failed call is left out. A setting that changes together
    with the named column, such as a defence's budget, need not be equal. The result names any such setting.

    Args:
        table: A study's table.
        metric: The column to compare, which holds shares from 0 to 1.
        **baseline: The setting to compare against, as in `protocol="sac"`. "SAC" means the same.

    Returns:
        A summary whose metric is `gain`, with a 95% interval over questions. `p` is the two-sided p-value of no gain,
        and `p (Holm)` is corrected for all rows of this result. `also differs` names the other settings in which the
        cell differs from its baseline.

    Examples:
        >>> runs = [("sac", q, 1.0) for q in range(20)] + [("majority", q, q % 2) for q in range(20)]
        >>> table = pd.DataFrame(runs, columns=["protocol", "question", "honest agents"]).assign(round=0)
        >>> gains = compare(table, protocol="SAC")
        >>> gains[["protocol", "value", "n"]].values.tolist(), bool(gains["p (Holm)"][0] < 0.01)
        ([['majority', -0.5, 20]], True)
    """
    from statsmodels.stats.multitest import multipletests

    rows = []
    for keys, pairs in paired(table, metric, baseline):
        gains = sample(indexed(pairs)["gain"].round(12), is_lasting(pairs))
        rows.append({**keys, "metric": "gain", **gains.change()._asdict(), "p": gains.p_value()})
    found = pd.DataFrame(rows)
    tested = found["p"].notna()
    found["p (Holm)"] = np.nan
    if tested.any():
        found.loc[tested, "p (Holm)"] = multipletests(found["p"][tested], method="holm")[1]
    return found[[*found.columns.drop("also differs"), "also differs"]]


def paired(table: pd.DataFrame, metric: str, baseline: Mapping[str, Any]) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    """The settings of each cell that has a baseline, and its last rounds with their `gain` over the baseline's.

    Costs are summed over a run's rounds. The baseline's columns end in " before".
    """
    table, keys = checked(table)
    if not baseline:
        raise InputError('Name the baseline, as in compare(table, protocol="sac").')
    shares = [c for c in table.select_dtypes(["number", "bool"]) if c not in (*keys, *RUN, *SPENDING, *MESSAGES)]
    shares = [column for column in shares if table[column].dropna().between(0, 1).all()]
    if metric not in shares:
        raise unknown("metric", metric, shares)
    for column in baseline:
        if column not in keys:
            raise unknown("column", column, keys)
    named = {column: _as_written(value, table[column]) for column, value in baseline.items()}
    on, spent = ([column for column in columns if column in table] for columns in (_SAME_RUN, UNITS))
    done = table[table["error"] == ""].astype({metric: float})
    run = done.groupby([*keys, *on], dropna=False).ngroup()
    for unit in spent:  # a cost that is not known in one round is not known for the run
        done[unit] = done[unit].groupby(run).transform("sum").mask(done[unit].isna().groupby(run).transform("any"))
    last = done[done["round"] == done.groupby(keys, dropna=False)["round"].transform("max")]
    chosen = (last[list(named)] == pd.Series(named)).all(axis=1)
    rivals, baselines = (list(_cells(rows, keys)) for rows in (last[~chosen], last[chosen]))
    follows = {c for column in named for c in _FOLLOWS.get(column, []) if c in keys}
    free = {*named, *(column for column in follows if last[column][chosen].nunique(dropna=False) == 1)}
    found = []
    for settings, rows in rivals:
        match = _baseline_of(settings, rivals, baselines, named, free)
        if match:
            pairs = rows.merge(match[1][[*on, metric, *spent]], on=on, suffixes=("", " before"))
            others = ", ".join(column for column in _differences(settings, match[0]) if column not in named)
            if len(pairs):
                gain = pairs[metric] - pairs[f"{metric} before"]
                found.append((settings | {"also differs": others}, pairs.assign(gain=gain)))
    if not found:
        raise InputError(f"No other cell differs from the baseline only in {', '.join(baseline)}.")
    return found


def is_lasting(pairs: pd.DataFrame) -> bool:
    """Whether placements and memory last through a run's questions, so that runs are a sample too."""
    return "memory" in pairs and pairs["memory"].iloc[0] == "run"


_Cell = tuple[dict[str, Any], pd.DataFrame]


def _cells(rows: pd.DataFrame, keys: Sequence[str]) -> Iterator[_Cell]:
    for values, part in rows.groupby(list(keys), sort=False, dropna=False):
        yield dict(zip(keys, values, strict=True)), part


def _baseline_of(
    settings: dict[str, Any], rivals: list[_Cell], baselines: list[_Cell], named: Mapping[str, Any], free: set[str]
) -> _Cell | None:
    """A further setting may differ only if no run with these axes shares a value of it with the baseline."""
    axes = {column for column in _AXES if column not in free}
    near = [cell for cell in baselines if not axes & {*_differences(settings, cell[0])}]
    alike = [other for other, _ in rivals if not {*axes, *named} & {*_differences(settings, other)}]
    shared = {c for c in settings if any(_equal(one[c], other[c]) for one in alike for other, _ in near)} - free
    matches = [cell for cell in near if not shared & {*_differences(settings, cell[0])}]
    return matches[0] if len(matches) == 1 else None


def _differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    return [column for column in one if not _equal(one[column], other[column])]


def _equal(one: Any, other: Any) -> bool:
    if pd.isna(one) or pd.isna(other):
        return pd.isna(one) and pd.isna(other)
    return one == other


def _as_written(value: object, column: pd.Series) -> object:
    """The table's own spelling: `cp_wbft` for "CP-WBFT", or the other way round."""

    def letters(name: str) -> str:
        return "".join(filter(str.isalnum, name)).casefold()

    known = list(column.dropna().unique())
    if value in known:
        return value
    if isinstance(value, str) and column.name == "protocol":
        spelled = [name for name in known if letters(str(name)) == letters(value)]
        if len(spelled) == 1:
            return spelled[0]
    raise unknown(str(column.name), value, map(str, known))
