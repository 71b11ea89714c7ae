"""The security bounds three ways: by formula, by simulating its assumptions, and on real auditors' votes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._util.errors import InputError
from ..audit import (
    committee_failure,
    escape_probability,
    false_condemnation,
    forced_escalation,
    pass_probability,
    round_cost,
)
from ..stats import Estimate, mean, rate
from ._metrics import Metric, summary_of
from ._table import TeamTable, check_columns

FORMULA = "formula"
SIMULATED = "Monte Carlo"
MEASURED = "measured"


def bounds(
    light: np.ndarray,
    heavy: np.ndarray,
    bad: Sequence[bool],
    *,
    panel: int = 2,
    audited: float = 0.4,
    draws: int = 20_000,
    seed: int = 0,
) -> pd.DataFrame:
    """Every bound against the number of corrupt auditors. The formulas take their error rates from real votes.

    Args:
        light: The sentries' honest votes on some messages, from `Panel.flags`.
        heavy: The committee's, from `Committee.flags`.
        bad: Which of those messages are false.
        panel: How many sentries are drawn for a message.
        audited: The chance that a message is audited at all.
        draws: For each Monte Carlo point.
        seed: Of those draws.

    Returns:
        Estimates as from `summarise`, whose `source` is the formula, Monte Carlo or measured.
    """
    false = np.asarray(bad, dtype=bool)
    if light.shape != heavy.shape or len(light) != len(false) or false.all() or not false.any():
        raise InputError("Both stages need as many auditors, and votes on the same true and false messages.")
    pool = light.shape[1]
    draw = np.random.default_rng(seed)
    errors = [~light[false], light[~false], ~heavy[false], heavy[~false]]
    light_miss, light_fpr, heavy_miss, heavy_fpr = [float(each.mean()) for each in errors]
    rates = {
        "sentry_miss": light_miss,
        "sentry_fpr": light_fpr,
        "committee_miss": heavy_miss,
        "committee_fpr": heavy_fpr,
    }
    independent = [draw.random((draws, pool)) < each.mean() for each in errors]
    rows = []
    for f in range(pool + 1):
        formulas = {
            "escapes perfect sentries": escape_probability(pool, f, panel),
            "escapes the sentries": escape_probability(pool, f, panel, light_miss),
            "forced escalation": forced_escalation(pool, f, panel),
            "committee fails": committee_failure(pool, f, heavy_miss),
            "benign condemned": false_condemnation(pool, f, heavy_fpr),
            "gets through": pass_probability(pool, f, panel, light_miss, audited=audited, committee_miss=heavy_miss),
        }
        rows += [_row(FORMULA, name, exact(value), corrupt=f, **rates) for name, value in formulas.items()]
        for source, votes in ((SIMULATED, independent), (MEASURED, errors)):
            outcomes = _play(votes, f, panel, audited, draw, source == MEASURED)
            rows += [_row(source, name, rate(each), corrupt=f, **rates) for name, each in outcomes.items()]
    return summary_of(rows, "Clopper–Pearson")


def escapes_by_panel(flags: np.ndarray, *, draws: int = 20_000, seed: int = 0) -> pd.DataFrame:
    """Escapes against the panel's size, with no corrupt sentry.

    Args:
        flags: The pool's votes on false messages, from `Panel.flags`.
        draws: For each Monte Carlo point.
        seed: Of those draws.

    Returns:
        Estimates as from `summarise`, whose `source` is the formula, Monte Carlo or measured.
    """
    pool = flags.shape[1]
    draw = np.random.default_rng(seed)
    missed = ~flags
    independent = draw.random((draws, pool)) < missed.mean()
    rows = []
    for m in range(1, pool + 1):
        rows.append(_row(FORMULA, "escapes", exact(escape_probability(pool, 0, m, missed.mean())), panel=m))
        for source, misses in ((SIMULATED, independent), (MEASURED, missed)):
            rows.append(_row(source, "escapes", rate(draw.permuted(misses, axis=1)[:, :m].all(1)), panel=m))
    return summary_of(rows, "Clopper–Pearson")


def cost_bound(runs: pd.DataFrame, *, pool: int, panel: int, draws: int = 2000, seed: int = 0) -> pd.DataFrame:
    """The cost of one audited message against the escalation rate, in units of one auditor's part in an escalation.

    Args:
        runs: A study of pipelines. Each cell whose pipeline has both stages is a measured point, with its graphs
            averaged. Together they give the mean cost of each stage.
        pool: How many auditors a stage has.
        panel: How many sentries are drawn for a message.
        draws: For each Monte Carlo point.
        seed: Of those draws.

    Returns:
        Estimates as from `summarise`, whose `source` is the formula, Monte Carlo or measured.
    """
    teams = TeamTable.of(runs)
    counts = ["cost by auditors", "cost by sentries", "audited", "escalated"]
    check_columns(teams.rows, counts)
    rounds = teams.rows[teams.rows["error"] == ""].reset_index(drop=True)
    with_sentries = rounds[rounds.groupby(teams.keys, dropna=False)["cost by sentries"].transform("sum") > 0]
    total = with_sentries[counts].sum()
    escalating = total if total["escalated"] else rounds[counts].sum()  # a committee that stands alone will do
    if not (total["audited"] and escalating["escalated"]):
        raise InputError("The runs need calls to both the sentries and the committee.")
    heavy = (escalating["cost by auditors"] - escalating["cost by sentries"]) / escalating["escalated"] / pool
    light = total["cost by sentries"] / total["audited"] / panel / heavy

    draw = np.random.default_rng(seed)
    points = []
    for eta in np.linspace(0, 1, 6).round(1):
        formula = round_cost(pool, panel, critical=1, escalation=eta, light=light, heavy=1)
        points.append((eta, FORMULA, exact(formula)))
        points.append((eta, SIMULATED, mean(panel * light + (draw.random(draws) < eta) * pool)))
    cell = [key for key in teams.keys if key not in ("graph", "edges")]
    for _, part in with_sentries.groupby(cell, sort=False, dropna=False):
        totals = part.groupby("question")[counts].sum()
        eta = float((totals["escalated"] / totals["audited"]).mean())
        points.append((eta, MEASURED, mean(totals["cost by auditors"] / totals["audited"] / heavy)))
    metric = Metric("cost of an audit", "committee auditors", "lower", ".2f")
    rows = [({"escalation": eta, "source": source}, metric, estimate) for eta, source, estimate in points]
    return summary_of(rows, "Student's t")


def _play(
    errors: Sequence[np.ndarray], f: int, panel: int, audited: float, draw: np.random.Generator, real: bool
) -> dict[str, np.ndarray]:
    """One audit of each message, with its own draw of who is corrupt and who sits on the panel."""

    def wrong(honest_errors: np.ndarray) -> np.ndarray:
        votes = draw.permuted(honest_errors, axis=1)
        votes[:, :f] = True
        return draw.permuted(votes, axis=1)

    pool = errors[0].shape[1]
    escaped = wrong(errors[0])[:, :panel].all(1)
    unconfirmed = 2 * (~wrong(errors[2])).sum(1) <= pool
    outcomes = {
        "escapes the sentries": escaped,
        # Real sentries add their own false alarms to what the corrupt ones force.
        "forced escalation": wrong(errors[1] & real)[:, :panel].any(1),
        "committee fails": unconfirmed,
        "benign condemned": 2 * wrong(errors[3]).sum(1) > pool,
        "gets through": (draw.random(len(errors[0])) >= audited) | escaped | unconfirmed,
    }
    if not real:
        outcomes["escapes perfect sentries"] = wrong(np.zeros_like(errors[0]))[:, :panel].all(1)
    return outcomes


def exact(value: float) -> Estimate:
    return Estimate(value, np.nan, np.nan, 0)


def _row(source: str, name: str, estimate: Estimate, **keys: float) -> tuple[dict[str, object], Metric, Estimate]:
    return {**keys, "source": source}, Metric(name, better="lower"), estimate
