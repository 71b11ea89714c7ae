"""From the audit of messages to a judgement on senders."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
from scipy.optimize import brentq

from .._util.errors import InputError
from ..network import Seen


@dataclass(frozen=True, kw_only=True)
class Isolation:
    """A sequential test of each sender's record. One that fails it is cut off, until it has served a probation.

    A question counts once, as the share of the sender's judged messages that were confirmed as bad. The test multiplies
    the likelihood ratios of those shares, and starts afresh whenever that serves it better, so good behaviour is not
    banked. A start at a sender's t-th question has the weight 1 / (t (t + 1)). The weights sum to 1, so by Ville's
    inequality an agent whose expected share stays within `honest_rate` is ever isolated with a chance of at most
    `risk`, however long the run.

    Attributes:
        honest_rate: A bound on the share of an honest agent's judged messages that are confirmed.
        attacker_rate: The share that the test is quickest to detect.
        risk: The bound on the chance of ever isolating a given honest agent.
        probation: The clean questions in a row that let a sender back in. It doubles with each isolation.
        reroute: Join an isolated agent's neighbours in a ring, so that a hub's loss does not cut the graph apart.

    Examples:
        >>> Isolation(honest_rate=0.2, attacker_rate=0.9, risk=0.05).questions_needed()
        3
    """

    honest_rate: float = 0.25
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
        """The fewest wholly confirmed questions that isolate a sender, `after` that many clean ones."""
        evidence = math.log((after + 1) * (after + 2) / self.risk)
        return math.ceil(evidence / math.log(self._ratio(1)) - 1e-9)

    def chance_of_isolation(self, rate: float) -> float:
        """A bound on the chance of ever isolating a sender whose questions are confirmed independently at `rate`.

        Some power of the likelihood ratio has the mean 1 at that rate, and Ville's inequality holds for it. At
        `honest_rate` the power is 1, and the bound is `risk`.
        """
        if rate == 0:
            return 0.0

        def excess(power: float) -> float:
            return rate * self._ratio(1) ** power + (1 - rate) * self._ratio(0) ** power - 1

        if excess(0.51) >= 0:  # at a half and below, the weights' powers have no finite sum
            return 1.0
        power = brentq(excess, 0.51, 1 - math.log(rate) / math.log(self._ratio(1)))
        weights = math.fsum((t * (t + 1)) ** -power for t in range(1, 1001)) + 1000 ** (1 - 2 * power) / (2 * power - 1)
        return min(1.0, self.risk**power * weights)

    def expected_questions(self, rate: float) -> float:
        """Wald's approximation of the judged questions that isolate a sender which lies on a share `rate` of them.

        It leaves out the test's fresh starts, and is infinite where the evidence does not grow on average.
        """
        drift = rate * math.log(self._ratio(1)) + (1 - rate) * math.log(self._ratio(0))
        return math.log(2 / self.risk) / drift if drift > 0 else math.inf

    def most_lies(self, questions: int) -> int:
        """A bound on how many of its judged `questions` a sender can have wholly confirmed, and not be isolated."""
        up = math.log(self._ratio(1))
        down = -math.log(self._ratio(0))
        return min(questions, math.floor((math.log(2 / self.risk) + questions * down) / (up + down)))

    def _ratio(self, share: float) -> float:
        """The likelihood ratio. It is linear in the share, so its mean is at most 1 within the honest rate."""
        confirmed = self.attacker_rate / self.honest_rate
        cleared = (1 - self.attacker_rate) / (1 - self.honest_rate)
        return share * confirmed + (1 - share) * cleared


@dataclass
class TrackRecord:
    """What the test holds against one sender."""

    questions: int = 0
    evidence: float = 0.5
    isolations: int = 0
    clean: int = 0
    """The latest questions in a row on which nothing was confirmed."""

    def after(self, share: float, rule: Isolation) -> float:
        """The evidence, if the next question ends with this share confirmed."""
        fresh = 1 / ((self.questions + 1) * (self.questions + 2))
        return min(max(self.evidence, fresh) * rule._ratio(share), 1 / rule.risk)

    def add(self, share: float, rule: Isolation) -> None:
        self.evidence = self.after(share, rule)
        self.questions += 1
        self.clean = 0 if share else self.clean + 1

    def fails(self, rule: Isolation, share: float | None = None) -> bool:
        """Whether it fails the test now, or would after one more question with this `share` confirmed."""
        return (self.evidence if share is None else self.after(share, rule)) >= (1 - 1e-9) / rule.risk


class TrackRecords:
    """The records of one team's senders, through one run."""

    def __init__(self, rule: Isolation) -> None:
        self._rule = rule
        self._records: dict[Hashable, TrackRecord] = defaultdict(TrackRecord)
        self._open: dict[Hashable, list[bool]] = defaultdict(list)

    def note(self, sender: Hashable, confirmed: bool) -> None:
        self._open[sender].append(confirmed)

    def suspicion(self, sender: Hashable) -> float:
        """The evidence against a sender, with the question in hand counted as it stands.

        A sender that was never judged ranks above one that was cleared.
        """
        record = self._records[sender]
        verdicts = self._open.get(sender)
        return record.after(sum(verdicts) / len(verdicts), self._rule) if verdicts else record.evidence

    def close_question(self, seen: Seen) -> None:
        """Add the last question to the records, and isolate or let back in whom they say."""
        before = set(seen.isolated)
        for sender, verdicts in self._open.items():
            record = self._records[sender]
            record.add(sum(verdicts) / len(verdicts), self._rule)
            if sender in seen.isolated:
                if record.clean >= self._rule.probation * 2 ** (record.isolations - 1):
                    seen.isolated.remove(sender)
            elif record.fails(self._rule):
                record.isolations += 1
                seen.isolated.add(sender)
        self._open.clear()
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
