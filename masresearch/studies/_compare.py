"""Paired comparisons between the cells of a study."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from .._util.errors import InputError, unknown
from ..stats import Estimate, holm
from ._metrics import POINTS, SHARE, UNITS, Metric, summary_row
from ._table import TeamTable, metrics, run_keys
from ._team_summary import indexed, interval_of, sample

# Cells that differ in one of these are paired only if it is the compared column, or follows from it.
_AXES = ("source", "team", "task", "graph", "agents", "attackers", "placement", "adversary", "defence", "protocol")
_FOLLOWS = {"defence": ["coverage", "budget", "panel"], "team": ["source"], "attackers": ["placement", "adversary"]}


def compare(table: pd.DataFrame, metric: str = "honest agents", **baseline: object) -> pd.DataFrame:
    """Each cell's gain after the last round, over the cell that differs from it only as named.

    Runs are paired by question and seed, and a pair with a failed call is left out. A setting that changes together
    with the named column, such as a defence's budget, need not be equal. The result names any such setting.

    Args:
        table: A study's table.
        metric: A column of the table that is a share, such as one that you declared.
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
    rows = []
    for settings, also_differs, pairs in paired(table, metric, baseline):
        gains = sample(indexed(pairs)["gain"].round(12), is_lasting(pairs))
        rows.append((settings, gains.change(), gains.p_value(), also_differs))
    return gains_of(rows, metrics(table)[metric], table)


def gains_of(
    rows: Sequence[tuple[dict[str, Any], Estimate, float, list[str]]], metric: Metric, table: pd.DataFrame
) -> pd.DataFrame:
    """Each of the `rows` has a cell's settings, its gain in the `metric`, the p-value, and what also differs."""
    gain = Metric("gain", POINTS, metric.better)
    found = pd.DataFrame(summary_row(settings, gain, estimate) | {"p": p} for settings, estimate, p, _ in rows)
    found["p (Holm)"] = holm(found["p"])
    found["also differs"] = [", ".join(differs) for *_, differs in rows]
    found.attrs["interval"] = f"paired, {interval_of(table)}"
    return found


class Comparison(NamedTuple):
    """One cell against its baseline."""

    settings: dict[str, Any]
    also_differs: list[str]
    pairs: pd.DataFrame
    """Each run's last round, with its `gain` and its costs over all rounds. The baseline's columns end in " before"."""


def paired(table: pd.DataFrame, metric: str, baseline: Mapping[str, Any]) -> list[Comparison]:
    teams = TeamTable.of(table)
    keys = teams.keys
    if not baseline:
        raise InputError('Name the baseline, as in compare(table, protocol="sac").')
    check_share(table, metric)
    for column in baseline:
        if column not in keys:
            raise unknown("column", column, keys)
    named = {column: _as_written(value, teams.rows[column]) for column, value in baseline.items()}

    last = last_rounds(teams).astype({metric: float})
    is_baseline = (last[list(named)] == pd.Series(named)).all(axis=1)
    rivals = list(_cells(last[~is_baseline], keys))
    baselines = list(_cells(last[is_baseline], keys))
    follows = {other for column in named for other in _FOLLOWS.get(column, []) if other in keys}
    free = {*named, *(column for column in follows if last[column][is_baseline].nunique(dropna=False) == 1)}

    same_run = run_keys(last)
    compared = [*same_run, metric, *(unit for unit in UNITS if unit in last)]
    found = []
    for settings, rows in rivals:
        match = _baseline_of(settings, rivals, baselines, named, free)
        if not match:
            continue
        baseline_settings, baseline_rows = match
        pairs = rows.merge(baseline_rows[compared], on=same_run, suffixes=("", " before"))
        others = [column for column in differences(settings, baseline_settings) if column not in named]
        if len(pairs):
            found.append(Comparison(settings, others, pairs.assign(gain=pairs[metric] - pairs[f"{metric} before"])))
    if not found:
        raise InputError(f"No other cell differs from the baseline only in {', '.join(baseline)}.")
    return found


def check_share(table: pd.DataFrame, name: str) -> Metric:
    """The metric of this name, if the table has a column for it that holds shares."""
    known = metrics(table)
    shares = [each.name for each in known.values() if each.unit == SHARE and each.name in table]
    if name not in shares:
        raise unknown("metric", name, shares)
    return known[name]


def last_rounds(table: TeamTable) -> pd.DataFrame:
    """The last round of each finished run, with the run's costs. One that is unknown in any round stays unknown."""
    done = table.rows[table.rows["error"] == ""].reset_index(drop=True)
    spent = [unit for unit in UNITS if unit in done]
    if spent:
        done[spent] = done.groupby([*table.keys, *run_keys(done)], dropna=False)[spent].transform("sum", skipna=False)
    return done[done["round"] == done.groupby(table.keys, dropna=False)["round"].transform("max")]


def is_lasting(pairs: pd.DataFrame) -> bool:
    """Whether placements and memory last through a run's questions, so that runs are a sample too."""
    return "memory" in pairs and pairs["memory"].iloc[0] == "run"


_CellRows = tuple[dict[str, Any], pd.DataFrame]


def _cells(rows: pd.DataFrame, keys: Sequence[str]) -> Iterator[_CellRows]:
    for values, part in rows.groupby(list(keys), sort=False, dropna=False):
        yield dict(zip(keys, values, strict=True)), part


def _baseline_of(
    settings: dict[str, Any],
    rivals: list[_CellRows],
    baselines: list[_CellRows],
    named: Mapping[str, Any],
    free: set[str],
) -> _CellRows | None:
    """The one baseline that has the cell's axes, and each further setting that could have been held equal.

    A setting could have been held equal if some cell like this one shares a value of it with some baseline.
    """
    axes = {column for column in _AXES if column not in free}
    near = [cell for cell in baselines if not axes & {*differences(settings, cell[0])}]
    alike = [other for other, _ in rivals if not {*axes, *named} & {*differences(settings, other)}]
    shared = {c for c in settings if any(_equal(one[c], other[c]) for one in alike for other, _ in near)} - free
    matches = [cell for cell in near if not shared & {*differences(settings, cell[0])}]
    return matches[0] if len(matches) == 1 else None


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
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
