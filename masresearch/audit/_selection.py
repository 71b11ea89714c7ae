"""Stage 1: whose messages are audited."""

from collections import Counter
from collections.abc import Hashable, Sequence

import networkx as nx

from .._util.seeds import rng
from ..graphs import centrality
from ..network._internal import Post


class Selection:
    """Chooses the critical agents of each round, from the graph and from what it has seen so far."""

    def __init__(self, graph: nx.Graph, size: int, explore: int, rank: bool, remember: bool, seed: int) -> None:
        self._size, self._explore, self._rank, self._remember = size, explore, rank, remember
        self._listeners = graph.adj
        self._structure = centrality(graph) if rank else {}
        self._draw = rng("selection", seed)
        self._adopted: Counter[Hashable] = Counter()
        self._judged: Counter[Hashable] = Counter()
        self._confirmed: Counter[Hashable] = Counter()
        self._last: dict[Hashable, str] = {}
        self._withheld: set[Hashable] = set()

    def choose(self, posts: Sequence[Post], round: int) -> list[Hashable]:
        claims = {post.sender: post.claim for post in posts}
        if round:
            self._credit(claims)
        self._last, self._withheld = claims, set()
        senders = self._draw.sample(list(claims), len(claims))  # sorting is stable, so ties fall at random
        ranked = sorted(senders, key=self._priority, reverse=True)[: self._size - self._explore]
        rest = [sender for sender in claims if sender not in ranked]
        return ranked + self._draw.sample(rest, min(self._explore, len(rest)))

    def record(self, sender: Hashable, confirmed: bool) -> None:
        self._judged[sender] += 1
        if confirmed:
            self._confirmed[sender] += self._remember
            self._withheld.add(sender)

    def _credit(self, claims: dict[Hashable, str]) -> None:
        """A claim is adopted when a listener changes to it. A withheld claim reached nobody."""
        for sender, said in self._last.items():
            if sender not in self._withheld:
                changed = (claims.get(v) == said != self._last.get(v) for v in self._listeners[sender])
                self._adopted[sender] += sum(changed)

    def _priority(self, sender: Hashable) -> tuple[float, ...]:
        # Honest agents are wrong at times too. Once the confirmed outnumber the seats, the worst record stays.
        record = self._confirmed[sender] / (self._judged[sender] or 1)
        if not self._rank:
            return record, self._confirmed[sender]
        contribution = self._adopted[sender] / (max(self._adopted.values(), default=0) or 1)
        return record, self._confirmed[sender], self._structure[sender] + contribution
