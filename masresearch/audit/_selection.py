"""Stage 1: whose messages are audited."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Sequence

import networkx as nx

from .._util.seeds import rng
from ..graphs import centrality
from ..network import Post


class Selection:
    """Chooses the critical agents of each round, from the graph and from what it has seen so far."""

    def __init__(self, graph: nx.Graph, size: int, explore: int, rank: bool, remember: bool, seed: int) -> None:
        self._size = size
        self._explore = explore
        self._rank = rank
        self._remember = remember
        self._listeners = graph.adj
        self._structure = centrality(graph) if rank else {}
        self._draw = rng("selection", seed)
        self._adopted: Counter[Hashable] = Counter()
        self._judged: Counter[Hashable] = Counter()
        self._confirmed: Counter[Hashable] = Counter()
        self._last_claims: dict[Hashable, str] = {}
        self._withheld: set[Hashable] = set()

    def choose(
        self,
        posts: Sequence[Post],
        round: int,
        isolated: Container[Hashable] = (),
        suspicion: Callable[[Hashable], float] | None = None,
    ) -> list[Hashable]:
        """The senders to audit: the highest ranked, and some at random. An isolated one can only be drawn."""
        claims = {post.sender: post.claim for post in posts}
        if round:
            self._credit(claims)
        self._last_claims = claims
        self._withheld = set()
        senders = self._draw.sample(list(claims), len(claims))  # sorting is stable, so ties fall at random
        most = max(self._adopted.values(), default=0) or 1
        ranked = sorted(senders, key=lambda sender: self._priority(sender, most, suspicion), reverse=True)
        ranked = [sender for sender in ranked if sender not in isolated][: self._size - self._explore]
        taken = set(ranked)
        rest = [sender for sender in claims if sender not in taken]
        return ranked + self._draw.sample(rest, min(self._explore, len(rest)))

    def record(self, sender: Hashable, confirmed: bool, withheld: bool) -> None:
        self._judged[sender] += 1
        if confirmed and self._remember:
            self._confirmed[sender] += 1
        if withheld:
            self._withheld.add(sender)

    def _credit(self, claims: dict[Hashable, str]) -> None:
        """Credit each sender with the listeners that changed to its last claim. A withheld claim reached nobody."""
        for sender, said in self._last_claims.items():
            if sender not in self._withheld:
                changed = (claims.get(v) == said != self._last_claims.get(v) for v in self._listeners[sender])
                self._adopted[sender] += sum(changed)

    def _priority(
        self, sender: Hashable, most_adopted: int, suspicion: Callable[[Hashable], float] | None
    ) -> tuple[float, ...]:
        # Honest agents are wrong at times too, so the share that was confirmed ranks ahead of the count.
        record = self._confirmed[sender] / (self._judged[sender] or 1)
        if suspicion and self._remember:
            record = suspicion(sender)
        if not self._rank:
            return record, self._confirmed[sender]
        contribution = self._adopted[sender] / most_adopted
        return record, self._confirmed[sender], self._structure[sender] + contribution
