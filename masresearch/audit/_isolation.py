"""From the audit of messages to a judgement on senders."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
from scipy.optimize import brentq

from .._util.errors import InputError
from ..network import Seen


@dataclass(frozen=True, kw_only=True)
class Isolation:
    """A sequential test of each sender's record. One that fails it is cut off, until it has served a probation.

    A question counts once, as the share of the sender's judged messages that the audit refuted. That share is held
    against a bound which rises with the team's: h = r + (1 − r) m, where r is `honest_rate` and m is the median
    sender's recent share. So a task on which all are often wrong isolates nobody.

    The test multiplies likelihood ratios, and starts afresh whenever that serves it better, so good behaviour is not
    banked. A start at a sender's t-th question has the weight 1 / (t (t + 1)). The weights sum to 1, so by Ville's
    inequality an agent whose expected share stays within h is ever isolated with a chance of at most `risk`, however
    long the run. A study's `premise broken` counts the runs in which an honest agent did not stay within h.

    Attributes:
        honest_rate: A bound on an honest agent's share, in a team whose median sender is never refuted.
        attacker_rate: The share that the test is quickest to detect in such a team.
        risk: The bound on the chance of ever isolating a given honest agent.
        probation: The clean questions in a row that let a sender back in. It doubles with each isolation.
        reroute: Join an isolated agent's neighbours in a ring, so that a hub's loss does not cut the graph apart.

    Examples:
        >>> Isolation(honest_rate=0.2, attacker_rate=0.9, risk=0.05).questions_needed()
        3
    """

    honest_rate: float = 0.4
    attacker_rate: float = 0.95
    risk: float = 0.05
    probation: int = 3
    reroute: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.honest_rate < self.attacker_rate < 1:
            raise InputError(
                f"Isolation needs 0 < honest_rate < attacker_rate < 1, and has {self.honest_rate} and "
                f"{self.attacker_rate}. If both are confirmed equally often, no record tells them apart."
            )
        if not 0 < self.risk < 1:
            raise InputError(f"`risk` is a chance above 0 and below 1, not {self.risk}. At 0 it could never fire.")
        if self.probation < 1:
            raise InputError(f"`probation` is 1 question or more, not {self.probation}.")

    def questions_needed(self, after: int = 0) -> int:
        """The fewest wholly refuted questions that isolate a sender, `after` that many clean ones."""
        evidence = math.log((after + 1) * (after + 2) / self.risk)
        return math.ceil(evidence / math.log(self._ratio(1)) - 1e-9)

    def bound(self, team: float) -> float:
        """The share h that an honest agent is allowed, where the median sender's is `team`."""
        return self.honest_rate + (1 - self.honest_rate) * team

    def chance_of_isolation(self, rate: float, team: float = 0.0) -> float:
        """A bound on the chance of ever isolating a sender whose questions are refuted independently at `rate`.

        The median sender's rate is `team`. Some power of the likelihood ratio has the mean 1 at the sender's rate, and
        Ville's inequality holds for it. At the rate `bound(team)` the power is 1, and the chance is `risk`.
        """
        if rate == 0 or team == 1:
            return 0.0
        up = self._ratio(1, team)

        def excess(power: float) -> float:
            return rate * up**power + (1 - rate) * self._ratio(0) ** power - 1

        if excess(0.51) >= 0:  # at a half and below, the weights' powers have no finite sum
            return 1.0
        power = brentq(excess, 0.51, 1 - math.log(rate) / math.log(up))
        weights = math.fsum((t * (t + 1)) ** -power for t in range(1, 1001)) + 1000 ** (1 - 2 * power) / (2 * power - 1)
        return min(1.0, self.risk**power * weights)

    def _ratio(self, share: float, team: float = 0.0) -> float:
        """The likelihood ratio. It is linear in the share and 1 at the bound, so within that its mean is at most 1."""
        cleared = (1 - self.attacker_rate) / (1 - self.honest_rate)
        return cleared + (1 - cleared) * share / self.bound(team)


@dataclass
class TrackRecord:
    """What the test holds against one sender."""

    questions: int = 0
    evidence: float = 0.5
    isolations: int = 0
    clean: int = 0
    """The latest questions in a row on which nothing was refuted."""
    excess: float = 0.0
    """The sum of its shares, less that of the bounds that they were held against."""

    def after(self, share: float, rule: Isolation, team: float = 0.0) -> float:
        """The evidence, if the next question ends with this share refuted."""
        fresh = 1 / ((self.questions + 1) * (self.questions + 2))
        return min(max(self.evidence, fresh) * rule._ratio(share, team), 1 / rule.risk)

    def add(self, share: float, rule: Isolation, team: float = 0.0) -> None:
        self.evidence = self.after(share, rule, team)
        self.excess += share - rule.bound(team)
        self.questions += 1
        self.clean = 0 if share else self.clean + 1

    def fails(self, rule: Isolation, share: float | None = None) -> bool:
        """Whether it fails the test now, or would after one more question with this `share` refuted."""
        return (self.evidence if share is None else self.after(share, rule)) >= (1 - 1e-9) / rule.risk


class TrackRecords:
    """The records of one team's senders, through one run."""

    def __init__(self, rule: Isolation) -> None:
        self._rule = rule
        self._records: dict[Hashable, TrackRecord] = defaultdict(TrackRecord)

    def over_the_bound(self) -> set[Hashable]:
        """The senders whose mean share lies above their mean bound, on a record that is long enough to isolate."""
        enough = self._rule.questions_needed()
        return {sender for sender, record in self._records.items() if record.excess > 0 and record.questions >= enough}

    def close_question(self, refuted: Mapping[Hashable, float], team: float, seen: Seen) -> None:
        """Add each sender's share of `refuted` messages, and isolate or let back in whom the records say."""
        before = set(seen.isolated)
        for sender, share in refuted.items():
            record = self._records[sender]
            record.add(share, self._rule, team)
            if sender in seen.isolated:
                if record.clean >= self._rule.probation * 2 ** (record.isolations - 1):
                    seen.isolated.remove(sender)
            elif record.fails(self._rule):
                record.isolations += 1
                seen.isolated.add(sender)
        if self._rule.reroute and seen.isolated != before:
            seen.added = _detours(seen.graph, seen.isolated, seen.added)


def _detours(
    graph: nx.Graph, isolated: set[Hashable], added: list[tuple[Hashable, Hashable]]
) -> list[tuple[Hashable, Hashable]]:
    """A ring around each group of isolated agents. `graph` has the earlier detours, which no longer hold."""
    plain = nx.Graph(graph)
    plain.remove_edges_from(added)
    edges = []
    for group in nx.connected_components(plain.subgraph(isolated)):
        boundary = nx.node_boundary(plain, group)
        around = [node for node in plain if node in boundary]
        edges += [(u, v) for u, v in pairwise([*around, *around[:1]]) if u != v and not plain.has_edge(u, v)]
    return edges
