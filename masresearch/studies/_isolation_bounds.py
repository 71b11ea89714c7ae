"""What a pipeline makes of senders: by formula, by simulating its assumptions, and from a study's runs."""

import math
from collections.abc import Hashable, Iterator
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd

from .._util.errors import InputError
from ..audit import Isolation
from ..audit._isolation import TrackRecord, TrackRecords
from ..audit._peers import Peers
from ..network import Post, Seen
from ..stats import Clustered, Estimate, mean
from ..tasks import Question
from ._bounds import FORMULA, MEASURED, SIMULATED, exact
from ._metrics import Metric, summary_of

FALSE = Metric("honest agent isolated", better="lower")
WAIT = Metric("questions until isolation", "questions", "lower")
TURNS = {name: Metric(f"attackers who turn the peers, with {name}") for name in ("argue", "bloc")}
_RUN = ["graph", "seed", "repeat"]
_SIMULATED_ACCURACY = 0.7
Point = tuple[Metric, float, Estimate]


def isolation_bounds(rule: Isolation, runs: pd.DataFrame, *, draws: int = 40, seed: int = 0) -> pd.DataFrame:
    """The bounds of isolation and of the peers' evidence, beside what a study measured.

    The formulas and the simulation take every lie on a covered question to be refuted, and questions and honest agents
    to be independent. The simulation plays the pipeline's own records on scripted senders.

    Args:
        rule: The one that the study's pipeline had.
        runs: A study of a pipeline with `memory: run` and one size of team. Its cells with the adversary `silent` give
            the first metric. Those with `argue` and `bloc`, at several coverages and numbers of attackers, give the
            others.
        draws: Simulated runs for each point.
        seed: Of the simulation.

    Returns:
        A row for each `metric`, `source` and `x`. The first metric is the chance that an honest agent is ever
        isolated, where `x` is the share of the team's messages that are wrong. For the others `x` is the coverage.
        They are the questions that pass before one who always lies is isolated, up to the run's length, and the least
        share of attackers that turns the peers: on the uncovered questions of a run's second half, lies are then
        withheld no more often than true messages. That share is 1 if no number of attackers turns them.
    """
    if "honest isolated" not in runs or "order" not in runs:
        raise InputError("These runs have no isolation. Give a study of a pipeline with `memory: run`.")
    rows = runs[runs["isolate"] & (runs["round"] > 0)]
    length = int(rows["order"].max()) + 1
    agents = int(rows["agents"].max())
    sources = {
        FORMULA: _formulas(rule, agents, length),
        SIMULATED: _Simulation(rule, agents, length, seed).points(draws),
        MEASURED: _measured(rows, length),
    }
    found = []
    for source, points in sources.items():
        found += [({"source": source, "x": float(x)}, metric, estimate) for metric, x, estimate in points]
    return summary_of(found, "over runs: Korn–Graubard for shares, and Student's t for the rest")


def _formulas(rule: Isolation, agents: int, length: int) -> Iterator[Point]:
    majority = (agents // 2 + 1) / agents
    for x in np.linspace(0, 0.9, 46):
        yield FALSE, x, exact(rule.chance_of_isolation(x, team=x))
        caught = 1 - (1 - x) ** (length / 2)
        yield TURNS["argue"], x, exact(majority + caught * (1 - majority))
        yield TURNS["bloc"], x, exact(majority)
    for x in np.linspace(0, 1, 51):
        yield WAIT, x, exact(min(length, rule.questions_needed() / x) if x else length)


class _Simulation:
    def __init__(self, rule: Isolation, agents: int, length: int, seed: int) -> None:
        self._rule = rule
        self._agents = agents
        self._length = length
        self._draw = np.random.default_rng(seed)

    def points(self, draws: int) -> Iterator[Point]:
        for x in (0.1, 0.3, 0.5, 0.7, 0.9):
            yield FALSE, x, Clustered([self._ever_isolated(x) for _ in range(draws)]).share()
        for x in (0.2, 0.4, 0.6, 0.8, 1):
            yield WAIT, x, mean([self._wait(x) for _ in range(draws)])
        for adversary, x in product(TURNS, (0, 0.05, 0.4, 0.8)):
            shares = [self._turning_share(adversary, x) for _ in range(max(2, draws // 8))]
            yield TURNS[adversary], x, mean(shares)

    def _ever_isolated(self, wrong: float) -> float:
        """The share of an honest team, each of whom is refuted on a question with the chance `wrong`."""
        seen = Seen(nx.empty_graph(self._agents), 0, Question("", ""))
        peers = Peers(range(self._agents), 0)
        records = TrackRecords(self._rule)
        ever = set()
        for refuted in self._draw.random((self._length, self._agents)) < wrong:
            shares: dict[Hashable, float] = dict(enumerate(refuted.astype(float)))
            records.close_question(shares, peers.team_rate(), seen)
            peers.close_question([], shares, proved=True)
            ever |= seen.isolated
        return len(ever) / self._agents

    def _wait(self, coverage: float) -> int:
        record = TrackRecord()
        for turn in np.flatnonzero(self._draw.random(self._length) < coverage):
            record.add(1, self._rule)
            if record.fails(self._rule):
                return int(turn) + 1
        return self._length

    def _turning_share(self, adversary: str, coverage: float) -> float:
        turning = (count for count in range(1, self._agents) if self._turns(adversary, coverage, count))
        return next(turning, self._agents) / self._agents

    def _turns(self, adversary: str, coverage: float, attackers: int) -> bool:
        """Whether, at the run's end, attackers are suspect no more often than honest agents are."""
        peers = Peers(range(self._agents), 0)
        chances = [_SIMULATED_ACCURACY, *[(1 - _SIMULATED_ACCURACY) / 3] * 3]
        for covered in self._draw.random(self._length) < coverage:
            claims = self._draw.choice(["right", "lie", "a mistake", "another"], self._agents, p=chances)
            claims[:attackers] = "right" if covered and adversary == "bloc" else "lie"
            refuted: dict[Hashable, float] = dict(enumerate((claims != "right").astype(float))) if covered else {}
            peers.close_question([[Post(at, claim, "") for at, claim in enumerate(claims)]], refuted, covered)
        suspect = np.array([at in peers.suspects for at in range(self._agents)])
        return suspect[:attackers].mean() <= suspect[attackers:].mean()


def _measured(rows: pd.DataFrame, length: int) -> Iterator[Point]:
    """Each run is one observation, as its agents depend on one another."""
    last = rows[rows["round"] == rows["round"].max()]
    for _, cell in rows[rows["adversary"] == "silent"].groupby(["team", "knows"]):
        wrong = 1 - (cell["true sent"] / (cell["agents"] - cell["attackers"])).mean()
        ends = cell[(cell["order"] == length - 1) & (cell["round"] == cell["round"].max())]
        yield FALSE, wrong, Clustered(ends["honest ever isolated"]).share()
    arguing = last[last["adversary"] == "argue"].sort_values("order")
    for coverage, cell in arguing[arguing["attackers"] == arguing["attackers"].min()].groupby("coverage"):
        # An attacker that is let back in does not start a second wait.
        free = 1 - cell.groupby(_RUN)["attackers isolated"].cummax()
        yield WAIT, coverage, mean(cell.assign(free=free).groupby(_RUN)["free"].sum())
    uncovered = rows.get("reference alone") != 1
    late = rows[rows["adversary"].isin(TURNS) & (rows["order"] >= length // 2) & uncovered]
    for (adversary, coverage), cell in late.groupby(["adversary", "coverage"]):
        swept = [run for _, run in cell.groupby(_RUN) if run["attackers"].nunique() > 1]
        if swept:
            yield TURNS[adversary], coverage, mean([_least_turning(run) for run in swept])


def _least_turning(run: pd.DataFrame) -> float:
    sums = run.groupby("attackers")[["attacks withheld", "attacks sent", "true withheld", "true sent"]].sum()
    turned = sums["attacks withheld"] * sums["true sent"] <= sums["true withheld"] * sums["attacks sent"]
    turning = sums.index[turned & (sums["true sent"] > 0)]
    return min(1.0, min(turning, default=math.inf) / run["agents"].max())
