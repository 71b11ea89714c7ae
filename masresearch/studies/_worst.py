"""Each defence against the adversary who hurts it most.

The worst of several close estimates looks worse than the truth, by chance alone. So the end of its interval that lies
away from the worst is corrected for the number of contenders: the adversaries who may be the worst (Bonferroni).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._util.errors import InputError, unknown
from ..stats import TAIL, Clustered, Estimate
from ._compare import check_share, differences, gains_of, is_lasting, last_rounds
from ._metrics import BUILT_IN, POINTS, SHARE, Metric, is_summary, summary_row
from ._summary import listed, summarise
from ._table import LOOK_UP, NONE, OF_DEFENCE, TeamTable, check_columns, metrics, settings
from ._team_summary import indexed, sample

WORST = "worst case"
_CLEARLY = TAIL / 10  # the tail beyond which an adversary is clearly not the worst


def worst_case(
    table: pd.DataFrame,
    metric: str | Sequence[str] | None = None,
    *,
    over: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    against: str | None = None,
) -> pd.DataFrame:
    """Each cell's worst value over the adversaries, apart for each number of attackers and every other setting.

    The worst value is the least if more is better, and otherwise the greatest. Worst-case recovery is (the defence's
    lowest accuracy - the undefended team's lowest) / (the accuracy with no attack - the undefended team's lowest). It
    is NaN where that harm cannot be told from zero. The intervals allow for not knowing which adversary is the worst.

    Args:
        table: A study's table, with several adversaries. Its summary will do, except for recovery and with `against`.
        metric: One or several. By default it is "recovery", or with `against` "honest agents".
        over: Settings to average over before the worst is taken, such as "graph".
        by: Further columns to keep apart.
        against: A defence. Each other defence's worst case is then tested against this one's, on the same runs. Each
            of the two has its own worst adversary.

    Returns:
        The metric's rows as from `summarise`, and for each cell a further one with the adversary "worst case". With
        `against`, rows as from `compare`: a `gain` is the cell's worst case less that defence's.

    Examples:
        >>> wrong = {("a", "argue"): 20, ("a", "bloc"): 4, ("b", "argue"): 2, ("b", "bloc"): 8}
        >>> runs = [(*cell, q, float(q >= count)) for cell, count in wrong.items() for q in range(40)]
        >>> table = pd.DataFrame(runs, columns=["defence", "adversary", "question", "honest agents"]).assign(round=0)
        >>> worst_case(table, "honest agents").query("adversary == 'worst case'")["value"].tolist()
        [0.5, 0.8]
        >>> worst_case(table, against="b")[["defence", "value"]].values.tolist()
        [['a', -0.3]]
    """
    names = listed(metric or ("recovery" if against is None else "honest agents"))
    apart = listed(by)
    averaged = [column for column in listed(over) if column not in apart]
    check_columns(table, ["adversary", *averaged, *apart])
    if "adversary" in averaged:
        raise InputError("The worst is taken over the adversaries, so `over` cannot name them.")
    if is_summary(table) and (averaged or against is not None or "recovery" in names):
        raise InputError(
            "Worst-case recovery, `against` and `over` need the runs, which a summary lacks. "
            'Give the study\'s table, as in worst_case(table, over="graph").'
        )
    if against is not None:
        return _tested(TeamTable.of(table, apart), names, averaged, against)

    summary = table if is_summary(table) else summarise(table, over=averaged, by=apart)
    attacked = summary[~summary["adversary"].isin(["silent", WORST])]
    known = metrics(attacked)
    parts = []
    for name in names:
        if name not in known:
            raise unknown("metric", name, known)
        rows = attacked[attacked["metric"] == name]
        found = _recoveries(TeamTable.of(table, apart), averaged) if name == "recovery" else _worsts(rows, known[name])
        parts += [rows, pd.DataFrame(found)]
    result = pd.concat(parts, ignore_index=True)
    result.attrs = summary.attrs
    return result


def _sign(metric: Metric) -> int:
    """Times this, the worst value is the least."""
    if not metric.better:
        raise InputError(f"Neither more nor less of {metric.name!r} is better, so it has no worst case.")
    return 1 if metric.better == "higher" else -1


def _worsts(rows: pd.DataFrame, metric: Metric) -> Iterator[dict[str, Any]]:
    """From a summary's rows. An adversary contends if its interval overlaps all the others'."""
    sign = _sign(metric)
    keys = [column for column in settings(rows) if column != "adversary"]
    for _, cell in rows.groupby([*keys, "metric"], sort=False, dropna=False):
        values = sign * cell["value"]
        bad_ends = sign * cell["low" if sign > 0 else "high"]
        good_ends = sign * cell["high" if sign > 0 else "low"]
        contends = bad_ends <= good_ends.min()
        stretch = ndtri(TAIL / max(1, contends.sum())) / ndtri(TAIL)
        good_end = (values + stretch * (good_ends - values)).min()
        low, high = sorted([sign * bad_ends.min(), sign * good_end])
        if cell["low"].min() >= 0 and metric.unit != POINTS:
            low = max(low, 0)
        if cell["high"].max() <= 1 and metric.unit in (SHARE, POINTS):
            high = min(high, 1)
        estimate = Estimate(sign * values.min(), low, high, cell["n"].min())
        yield summary_row({**cell[keys].iloc[0], "adversary": WORST}, metric, estimate)


class _Defence(NamedTuple):
    """One defence in one setting, with its outcomes against each adversary."""

    settings: dict[str, Any]
    kind: str
    lasting: bool
    clean: pd.Series | None
    attacked: dict[str, pd.Series]

    def contenders(self) -> list[pd.Series]:
        """The outcomes whose mean may be the least, from the least up. Those that are the same count once."""
        ranked = sorted(self.attacked.values(), key=lambda outcomes: sample(outcomes, self.lasting).value)
        found = ranked[:1]
        for outcomes in ranked[1:]:
            clearly_milder = sample(outcomes - ranked[0], self.lasting).change(_CLEARLY).low > 0
            if not clearly_milder and not any(outcomes.equals(other) for other in found):
                found.append(outcomes)
        return found


def _rivals(teams: TeamTable, over: Sequence[str], column: str, sign: int = 1) -> Iterator[list[_Defence]]:
    """For each setting, the defences that met an adversary in it."""
    rows = indexed(last_rounds(teams), over).dropna(subset=column)
    keys = [key for key in teams.keys if key not in (*over, "adversary")]
    shared = [key for key in keys if key not in ("defence", *OF_DEFENCE)]
    for setting in _parts(rows, shared):
        defences = []
        for part in _parts(setting, keys):
            shown = {**part[keys].iloc[0], "adversary": WORST}
            if "robustness" in part:
                shown["robustness"] = part["robustness"].min()
            kind = part["defence kind"].iloc[0] if "defence kind" in part else ""
            outcomes = dict(list((sign * part[column].astype(float)).groupby(part["adversary"].to_numpy())))
            clean = outcomes.pop("silent", None)
            if outcomes:
                defences.append(_Defence(shown, kind, is_lasting(part), clean, outcomes))
        yield defences


def _parts(rows: pd.DataFrame, keys: list[str]) -> list[pd.DataFrame]:
    return [part for _, part in rows.groupby(keys, sort=False, dropna=False)] if keys else [rows]


def _between(pairs: list[list[Clustered]], interval: Callable[[Clustered, float], Estimate]) -> Estimate:
    """The least over the rows of the greatest over the columns. Rows and columns are contenders, the worst first."""
    lows = np.array([[interval(pair, TAIL / len(row)).low for pair in row] for row in pairs])
    highs = np.array([[interval(pair, TAIL / len(pairs)).high for pair in row] for row in pairs])
    worst = pairs[0][0]
    low = np.minimum(lows.min(axis=0).max(), worst.value)
    high = np.maximum(highs.max(axis=1).min(), worst.value)
    return Estimate(worst.value, float(low), float(high), worst.n)


def _p_value(pairs: list[list[Clustered]]) -> float:
    """Two-sided. It is below 0.05 just if the interval of the changes `_between` leaves out 0."""
    values = np.array([[pair.value for pair in row] for row in pairs])
    p = np.array([[pair.p_value() for pair in row] for row in pairs])
    rows, columns = p.shape
    above = columns * np.where(values > 0, p, np.maximum(p, 1)).max(axis=0).min()
    below = rows * np.where(values < 0, p, np.maximum(p, 1)).max(axis=1).min()
    return float(np.min([above, below, 1]))


def _recoveries(teams: TeamTable, over: Sequence[str]) -> Iterator[dict[str, Any]]:
    for defences in _rivals(teams, over, "honest agents"):
        undefended = next((defence for defence in defences if defence.kind == NONE), None)
        if undefended is None or undefended.clean is None:
            continue
        clean = undefended.clean
        lasting = undefended.lasting
        attacks = undefended.contenders()
        harmful = [each for each in attacks if sample(clean - each, lasting).change(TAIL / len(attacks)).low > 0]
        for defence in defences:
            if defence.kind in (NONE, LOOK_UP):
                continue
            estimate = Estimate(math.nan, math.nan, math.nan, sample(clean, lasting).n)
            if harmful:
                before = [attacks[0], *(each for each in harmful if each is not attacks[0])]
                pairs = [[sample(own - each, lasting, clean - each) for each in before] for own in defence.contenders()]
                estimate = _between(pairs, Clustered.recovery)
            yield summary_row(defence.settings, BUILT_IN["recovery"], estimate)


def _tested(teams: TeamTable, names: Sequence[str], over: Sequence[str], against: str) -> pd.DataFrame:
    if len(names) != 1:
        raise InputError("With `against`, give one metric at a time.")
    check_columns(teams.rows, ["defence"])
    if against not in set(teams.rows["defence"]):
        raise unknown("defence", against, map(str, teams.rows["defence"].unique()))
    metric = check_share(teams.rows, names[0])
    sign = _sign(metric)
    rows = []
    for defences in _rivals(teams, over, metric.name, sign):
        baselines = [defence for defence in defences if defence.settings.get("defence") == against]
        for defence in defences:
            if not baselines or defence.settings["defence"] == against:
                continue
            baseline = _nearest(defence, baselines)
            before = baseline.contenders()
            pairs = [[sample(own - each, defence.lasting) for each in before] for own in defence.contenders()]
            value, low, high, n = _between(pairs, Clustered.change)
            estimate = Estimate(value, low, high, n) if sign > 0 else Estimate(-value, -high, -low, n)
            differs = [column for column in differences(defence.settings, baseline.settings) if column != "defence"]
            if defence.attacked.keys() != baseline.attacked.keys():
                differs.append("adversaries")
            rows.append((defence.settings, estimate, _p_value(pairs), differs))
    if not rows:
        raise InputError(f"No other defence met an adversary in the same setting as {against!r}.")
    return gains_of(rows, metric, teams.rows)


def _nearest(defence: _Defence, baselines: list[_Defence]) -> _Defence:
    """The baseline that shares the most of the defence's own settings, such as its coverage."""
    distances = [len(differences(defence.settings, baseline.settings)) for baseline in baselines]
    nearest = [baseline for baseline, distance in zip(baselines, distances, strict=True) if distance == min(distances)]
    if len(nearest) > 1:
        name = nearest[0].settings["defence"]
        varied = ", ".join(differences(nearest[0].settings, nearest[1].settings))
        raise InputError(f"The runs of {name!r} differ in {varied}. Keep one of them in the table to test against.")
    return nearest[0]
