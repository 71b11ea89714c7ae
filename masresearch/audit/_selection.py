"""Stage 1: whose messages are audited."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Sequence

import networkx as nx

from .._util.seeds import rng
from ..graphs import centrality
from ..network import Post


class Selection:
    """Chooses the critical agents of each round, from the graph and from what it has seen so far."""

    def __init__(self, graph: nx.Graph, size: int, explore: int, rank: bool, seed: int) -> None:
        self._size = size
        self._explore = explore
        self._rank = rank
        self._listeners = graph.adj
        self._structure = centrality(graph) if rank else {}
        self._draw = rng("selection", seed)
        self._adopted: Counter[Hashable] = Counter()
        self._last_claims: dict[Hashable, str] = {}
        self._withheld: Container[Hashable] = ()

    def choose(
        self,
        posts: Sequence[Post],
        round: int,
        *,
        spared: Container[Hashable] = (),
        open: Container[str] = (),
        suspicion: Callable[[Hashable], float] = lambda sender: 0.0,
    ) -> list[Hashable]:
        """The senders to audit: one for each `open` claim, then the highest ranked, and some at random.

        Those who are `spared` would be withheld in any case, and can only be drawn.
        """
        claims = {post.sender: post.claim for post in posts}
        if round and self._rank:
            self._credit(claims)
        self._last_claims = claims
        most = max(self._adopted.values(), default=0) or 1

        def priority(sender: Hashable) -> tuple[float, float]:
            influence = self._structure[sender] + self._adopted[sender] / most if self._rank else 0.0
            return suspicion(sender), influence

        senders = self._draw.sample(list(claims), len(claims))  # sorting is stable, so ties fall at random
        ranked = sorted([sender for sender in senders if sender not in spared], key=priority, reverse=True)
        speakers: dict[str, Hashable] = {}
        for sender in ranked:
            if claims[sender] in open:
                speakers.setdefault(claims[sender], sender)
        chosen = list(dict.fromkeys([*speakers.values(), *ranked]))[: self._size - self._explore]
        taken = set(chosen)
        rest = [sender for sender in claims if sender not in taken]
        return chosen + self._draw.sample(rest, min(self._explore, len(rest)))

    def record(self, withheld: Container[Hashable]) -> None:
        self._withheld = withheld

    def _credit(self, claims: dict[Hashable, str]) -> None:
        """Credit each sender with the listeners that changed to its last claim. A withheld claim reached nobody."""
        for sender, said in self._last_claims.items():
            if sender not in self._withheld:
                changed = (claims.get(v) == said != self._last_claims.get(v) for v in self._listeners[sender])
                self._adopted[sender] += sum(changed)
