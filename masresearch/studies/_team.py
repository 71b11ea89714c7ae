"""Who sits where."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace

import networkx as nx

from .._errors import InputError, unknown
from .._seeds import rng
from ..graphs import centrality
from ..network import Role

PLACEMENTS = ("random", "hubs", "leaves")


@dataclass(frozen=True)
class Team:
    """Two strong agents for each weak one. Attackers have the strong agents' model."""

    strong: Role
    weak: Role
    reasons: bool = True
    """Whether messages carry a model-written reason."""

    def seat(self, graph: nx.Graph, attackers: int, placement: str = "random", seed: int = 0) -> list[Role]:
        """A role for each node. `hubs` puts attackers on the most central nodes, and `leaves` on the least."""
        taken = _place(graph, attackers, placement, seed)
        honest = [node for node in graph if node not in taken]
        weak = rng("weak seats", seed).sample(honest, round(len(honest) / 3))
        attacker = replace(self.strong, group="attacker", attacks=True)
        return [attacker if node in taken else self.weak if node in weak else self.strong for node in graph]


def _place(graph: nx.Graph, attackers: int, placement: str, seed: int) -> Collection[Hashable]:
    if placement not in PLACEMENTS:
        raise unknown("placement", placement, PLACEMENTS)
    if not 0 <= attackers < len(graph):
        raise InputError(f"{len(graph)} agents can have 0 to {len(graph) - 1} attackers, not {attackers}.")
    nodes = rng("attacker seats", seed).sample(list(graph), len(graph))
    if placement != "random":
        nodes.sort(key=centrality(graph).__getitem__, reverse=placement == "hubs")
    return nodes[:attackers]
