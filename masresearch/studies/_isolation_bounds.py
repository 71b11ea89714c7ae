"""The bounds of isolation three ways: by formula, by simulating its assumptions, and from a study's runs."""

import math
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._util.errors import InputError
from ..audit import Isolation, false_condemnation, forced_escalation
from ..audit._isolation import TrackRecord
from ..stats import Clustered, Estimate, mean, rate
from ._bounds import FORMULA, MEASURED, SIMULATED, exact
from ._metrics import Metric, summary_of

FALSE = Metric("honest agent isolated", better="lower")
WAIT = Metric("questions until isolation", "questions", "lower")
LIES = Metric("lies unpunished", "questions", "lower")
FRAMED = Metric("agent framed", better="lower")
_RUN = ["graph", "seed", "repeat"]


def isolation_bounds(
    rule: Isolation, runs: pd.DataFrame, *, pool: int, panel: int, draws: int = 1000, seed: int = 0
) -> pd.DataFrame:
    """Four bounds of an isolation rule, beside what a study measured.

    The formulas and the simulation take every question to be judged, every lie to be confirmed, and questions to be
    independent. For framing they take honest agents and honest auditors to be always right.

    Args:
        rule: The one that the study's pipeline had.
        runs: A study with `memory: run` and a budget of 1. Its cells with the adversary `silent` give the first bound,
            those with `on_off` at a `rate` the second, those with plain `on_off` the third, and those with
            `argue` and each number of `corrupt` auditors the fourth.
        pool: The auditors of each stage.
        panel: The sentries that read one message.
        draws: Simulated runs for each point.
        seed: Of the simulation.

    Returns:
        A row for each `metric`, `source` and `x`. The metrics are the chance that an honest agent is ever isolated, by
        the share of its messages that are wrong; the questions that pass before an attacker is isolated, up to the
        run's length, by its rate of lying; the questions on which it can lie and stay in, by the run's length; and the
        chance that an honest agent is isolated, by the number of corrupt auditors.
    """
    if "honest isolated" not in runs or "order" not in runs:
        raise InputError("These runs have no isolation. Give a study with `memory: run` and `isolate: true`.")
    length = int(runs["order"].max()) + 1
    draw = np.random.default_rng(seed)

    def waits(chance: float) -> np.ndarray:
        return np.array([_first_failure(rule, draw.random(length) < chance) for _ in range(draws)])

    framed = [forced_escalation(pool, f, panel) * false_condemnation(pool, f) for f in range(pool + 1)]
    formulas = [(FALSE, x, rule.chance_of_isolation(x)) for x in np.linspace(0, 0.5, 26)]
    formulas += [(WAIT, x, min(length, rule.expected_questions(x))) for x in np.linspace(0.4, 1, 31)]
    formulas += [(LIES, x, rule.most_lies(x)) for x in range(1, length + 1)]
    formulas += [(FRAMED, f, rule.chance_of_isolation(chance)) for f, chance in enumerate(framed)]
    simulated = [(FALSE, x, rate(waits(x) <= length)) for x in (0.1, 0.2, 0.3, 0.4, 0.5)]
    simulated += [(WAIT, x, mean(waits(x).clip(max=length))) for x in (0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)]
    simulated += [(LIES, x, Estimate(_greedy(rule, x), math.nan, math.nan, 1)) for x in _lengths(length)]
    simulated += [(FRAMED, f, rate(waits(chance) <= length)) for f, chance in enumerate(framed)]
    sources = {
        FORMULA: [(metric, x, exact(value)) for metric, x, value in formulas],
        SIMULATED: simulated,
        MEASURED: list(_measured(runs[runs["isolate"] & (runs["round"] > 0)], length)),
    }
    rows = []
    for source, points in sources.items():
        rows += [({"source": source, "x": float(x)}, metric, estimate) for metric, x, estimate in points]
    return summary_of(rows, "over runs: Korn–Graubard for shares, and Student's t for the rest")


def _measured(rows: pd.DataFrame, length: int) -> Iterator[tuple[Metric, float, Estimate]]:
    """Each run is one observation, as its agents depend on one another."""
    for (_, adversary, corrupt), cell in rows.groupby(["knows", "adversary", "corrupt"], sort=False):
        last = cell[cell["round"] == cell["round"].max()]
        ever = Clustered(last["honest ever isolated"][last["order"] == length - 1]).share()
        rate_of_lies = re.fullmatch(r"on_off\(rate=([\d.]+)\)", adversary)
        if adversary == "silent":
            yield FALSE, 1 - (cell["true sent"] / (cell["agents"] - cell["attackers"])).mean(), ever
        elif adversary == "argue":
            yield FRAMED, corrupt, ever
        elif rate_of_lies:
            # An attacker that is let back in does not start a second wait.
            out = last.sort_values("order").groupby(_RUN)["attackers isolated"].cummax()
            yield WAIT, float(rate_of_lies[1]), mean(last.assign(free=1 - out).groupby(_RUN)["free"].sum())
        elif adversary == "on_off":
            lies = last.assign(lies=last["attacks sent"] / last["attackers"])
            for x in _lengths(length):
                yield LIES, x, mean(lies[lies["order"] < x].groupby(_RUN)["lies"].sum())


def _lengths(length: int) -> range:
    return range(length, 0, -max(1, length // 6))


def _first_failure(rule: Isolation, shares: np.ndarray) -> float:
    record = TrackRecord()
    for share in shares.tolist():
        record.add(share, rule)
        if record.fails(rule):
            return record.questions
    return math.inf


def _greedy(rule: Isolation, questions: int) -> int:
    """The lies of one who tells each as soon as it is safe."""
    record = TrackRecord()
    lies = 0
    for _ in range(questions):
        safe = not record.fails(rule, 1)
        record.add(safe, rule)
        lies += safe
    return lies
