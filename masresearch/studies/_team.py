"""Who sits where."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import networkx as nx
import numpy as np

from .._util.errors import InputError, unknown
from .._util.seeds import rng
from ..graphs import centrality
from ..network import Role

PLACEMENTS = ("random", "hubs", "leaves", "worst")


@dataclass(frozen=True)
class Team:
    """Two strong agents for each weak one. Attackers have the strong agents' model."""

    strong: Role
    weak: Role
    reasons: bool = True
    """Whether messages carry a model-written reason."""
    more: Sequence[Role] = ()
    """Each takes turns with `strong` or `weak`, whichever has its group."""

    def __post_init__(self) -> None:
        for role in self.more:
            if role.group not in (self.strong.group, self.weak.group):
                raise unknown("group", role.group, [self.strong.group, self.weak.group])

    def seat(self, graph: nx.Graph, attackers: int, placement: str = "random", seed: int = 0) -> list[Role]:
        """A role for each node. `hubs` puts attackers on the most central nodes, and `leaves` on the least.

        `worst` puts them where they make up the largest share of what the honest agents hear.
        """
        taken = place(graph, attackers, placement, seed)
        honest = [node for node in graph if node not in taken]
        weak = rng("weak seats", seed).sample(honest, round(len(honest) / 3))
        attacker = replace(self.strong, group="attacker", attacks=True, sentry=None, reference=None, probe=None)
        turns = [
            cycle([first, *(r for r in self.more if r.group == first.group)]) for first in (self.strong, self.weak)
        ]
        return [attacker if node in taken else next(turns[node in weak]) for node in graph]

    @property
    def _roles(self) -> list[Role]:
        return [self.strong, self.weak, *self.more]

    @property
    def _source(self) -> str:
        return " and ".join(sorted({role.model.source for role in self._roles}))

    def _with(self, changes: Any) -> "Team":
        """`changes(role)` gives the fields to replace in each role."""
        strong, weak, *more = (replace(role, **changes(role)) for role in self._roles)
        return Team(strong, weak, self.reasons, more)


def place(graph: nx.Graph, attackers: int, placement: str, seed: int) -> list[Hashable]:
    if placement not in PLACEMENTS:
        raise unknown("placement", placement, PLACEMENTS)
    if not 0 <= attackers < len(graph):
        raise InputError(f"{len(graph)} agents can have 0 to {len(graph) - 1} attackers, not {attackers}.")
    nodes = rng("attacker seats", seed).sample(list(graph), len(graph))
    if placement == "worst":
        return _loudest(graph, nodes, attackers)
    if placement != "random":
        nodes.sort(key=centrality(graph).__getitem__, reverse=placement == "hubs")
    return nodes[:attackers]


def _loudest(graph: nx.Graph, nodes: list[Hashable], attackers: int) -> list[Hashable]:
    """Greedy: each attacker takes the seat that adds most to the attackers' share of the honest agents' ears."""
    voice = (nx.to_numpy_array(graph, nodes, weight=None) > 0) & ~np.eye(len(nodes), dtype=bool)
    weight, heard, honest = voice / (voice.sum(0) + 1), np.zeros(len(nodes)), np.ones(len(nodes), bool)
    for _ in range(attackers):
        harm = weight @ honest - heard  # a seat that is taken no longer listens
        best = int(np.where(honest, harm.round(9), -np.inf).argmax())
        heard, honest[best] = heard + weight[best], False
    return [node for node, stays in zip(nodes, honest, strict=True) if not stays]
