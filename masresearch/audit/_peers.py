"""The team's own record as evidence, for the claims on which the auditors have none."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean

import numpy as np

from .._util.seeds import rng
from ..network import Post

_RATE = 0.15  # the weight of the latest question in a moving average of faults
_MARGIN = 0.15
_STANDARD_ERRORS = 2.5
_CLEAR_MAJORITY = 2 / 3
_LIKENESS_RATE = 0.1
_BLOC = 1.8  # a sender that shares its vote with so many, itself included, belongs to a bloc
_BLOC_QUESTIONS = 5  # on fewer, honest agents are often alike by chance
_BLOC_MARGIN = 0.05
_WITNESSES = 32  # each sender's likeness is kept to so many teammates, so that a round stays linear in the messages


def moved(average: float, fault: float) -> float:
    return average + _RATE * (fault - average)


def limit(median: float) -> float:
    """The highest average of faults that is not suspect, in a team with this `median`."""
    return median + _MARGIN * (1 - median)


def trust(refuted: np.ndarray | float) -> np.ndarray:
    """What the audit leaves of a vote. To be right more than half of the time earns nothing, as any attacker can be."""
    return np.minimum(1, 2 * (1 - refuted))


class _Averages:
    """For each sender, the moving average of one kind of fault."""

    def __init__(self, size: int) -> None:
        self.means = np.zeros(size)
        self._squares = np.zeros(size)
        self._mass = np.zeros(size)  # what a mean would be if every question had been a fault

    def add(self, at: int, fault: float) -> None:
        self.means[at] = moved(self.means[at], fault)
        self._squares[at] = moved(self._squares[at], fault**2)
        self._mass[at] = moved(self._mass[at], 1)

    @property
    def judged(self) -> np.ndarray:
        return self._mass > 0

    def rates(self) -> np.ndarray:
        """The means start from 0, so that one question makes no suspect. These do not."""
        return self.means / np.where(self.judged, self._mass, 1)

    def apart(self, weights: np.ndarray) -> np.ndarray:
        """Who is above the team's limit, and also above its median by more than chance would move an average."""
        median = _weighted_median(self.means, weights)
        variances = self._squares / np.where(self.judged, self._mass, 1) - self.rates() ** 2
        error = math.sqrt(max(0, _weighted_median(variances, weights)) * _RATE / (2 - _RATE))
        return self.means > max(limit(median), median + _STANDARD_ERRORS * error)


class Peers:
    """Two moving averages of each sender's faults, and the senders whom either sets apart from the team.

    Where the audit has proved something, a fault is a refuted message. Elsewhere it is a claim that the team's first
    answers back less than they back the leading one. First answers are given alone, so no attacker has swayed them.
    """

    def __init__(self, senders: Sequence[Hashable], seed: int) -> None:
        size = len(senders)
        self.suspects: set[Hashable] = set()
        self._senders = list(senders)
        self._places = {sender: at for at, sender in enumerate(senders)}
        self._witnesses = np.array(rng("witnesses", seed).sample(range(size), min(size, _WITNESSES)))
        self._refuted = _Averages(size)
        self._dissent = _Averages(size)
        self._alike = np.zeros((size, len(self._witnesses)))
        self._compared = 0
        self._spoke = np.zeros(size, dtype=bool)

    def consensus(self, posts: Sequence[Post]) -> set[str]:
        """The claim, if any, of more than two thirds of the posts whose senders are not suspect."""
        backing = Counter(post.claim for post in posts if post.sender not in self.suspects)
        needed = _CLEAR_MAJORITY * backing.total()
        return {claim for claim, count in backing.items() if count > needed}

    def suspicion(self, sender: Hashable) -> float:
        at = self._places[sender]
        return max(self._refuted.means[at], self._dissent.means[at]) if sender in self.suspects else 0.0

    def team_rate(self) -> float:
        """The median sender's recent share of refuted messages."""
        judged = self._refuted.judged
        return float(np.median(self._refuted.rates()[judged])) if judged.any() else 0.0

    def close_question(self, rounds: Sequence[Sequence[Post]], refuted: Mapping[Hashable, float], proved: bool) -> None:
        """Add a question's posts, and the share of each sender's that were `refuted`. `proved` is true of any claim."""
        for sender, share in refuted.items():
            self._refuted.add(self._places[sender], share)
        said: dict[int, list[str]] = defaultdict(list)
        for posts in rounds:
            for post in posts:
                said[self._places[post.sender]].append(post.claim)
        self._spoke[list(said)] = True
        if not proved:
            self._note_likeness(said)
        blocs = self._bloc_sizes()
        weights = self._spoke * trust(self._refuted.rates()) / blocs
        if not proved:
            self._note_dissent(rounds[0], said, weights)
        apart = self._refuted.apart(weights) | self._dissent.apart(weights)
        if self._compared >= _BLOC_QUESTIONS:  # chance does not make several senders dissent as one
            dissent = self._dissent.means
            apart |= (blocs > _BLOC) & (dissent > _weighted_median(dissent, weights) + _BLOC_MARGIN)
        self.suspects = {self._senders[at] for at in np.flatnonzero(apart)}

    def _note_likeness(self, said: Mapping[int, Sequence[str]]) -> None:
        """Two senders are alike on a question if they made the same claims in every round."""
        stories: dict[tuple[str, ...], int] = {}
        told = np.full(len(self._senders), np.nan)
        for at, claims in said.items():
            told[at] = stories.setdefault(tuple(claims), len(stories))
        self._alike += _LIKENESS_RATE * ((told[:, None] == told[self._witnesses]) - self._alike)
        self._compared += 1

    def _bloc_sizes(self) -> np.ndarray:
        """How many share each sender's vote. A minority that votes as one shares one, and a majority keeps all."""
        likeness = self._alike / (1 - (1 - _LIKENESS_RATE) ** max(1, self._compared))
        rank = (len(self._witnesses) - 1) // 2
        usual = np.partition(likeness, rank, axis=1)[:, [rank]]
        excess = np.maximum(0, likeness - usual) / np.maximum(1e-9, 1 - usual)
        excess[self._witnesses, np.arange(len(self._witnesses))] = 0
        return 1 + (excess**4).sum(axis=1)

    def _note_dissent(self, first: Sequence[Post], said: Mapping[int, Sequence[str]], weights: np.ndarray) -> None:
        posted = Counter(post.sender for post in first)
        support: dict[str, float] = defaultdict(float)
        for post in first:
            support[post.claim] += weights[self._places[post.sender]] / posted[post.sender]
        most = max(support.values(), default=0)
        if not most:
            return
        for at, claims in said.items():
            backing = fmean([support[claim] for claim in claims])
            self._dissent.add(at, 1 - backing / most)


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    """Of two middle values the higher, and with no weight at all the highest."""
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    middle = np.searchsorted(below, below[-1] / 2, side="right")
    return float(values[order[min(middle, len(order) - 1)]])
