"""Who sits where."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import cycle
from typing import Any

import networkx as nx
import numpy as np

from .._util.errors import InputError, unknown
from .._util.seeds import digest, rng
from ..graphs import centrality
from ..models._internal import identity_of
from ..network import Role
from ..network._internal import replaced_prompts

PLACEMENTS = ("random", "hubs", "leaves", "worst")
_FLAGS = ("digest", "reasoning", "reads", "stated_scores", "max_tokens")


@dataclass(frozen=True)
class Team:
    """Two strong agents for each weak one. Attackers have the strong agents' model."""

    strong: Role
    """The role of two thirds of the honest agents."""
    weak: Role
    """The role of the others."""
    reasons: bool = True
    """Whether messages carry a model-written reason."""
    more: Sequence[Role] = ()
    """Each takes turns with `strong` or `weak`, whichever has its group."""
    _: KW_ONLY
    personas: Sequence[str] | Mapping[Any, str] = ()
    """Added to the system prompts: a list that is dealt to the nodes in turn, or a text for some nodes."""

    def __post_init__(self) -> None:
        if isinstance(self.personas, str):
            raise InputError("`personas` is a list of texts. One text for all agents is a `system` prompt.")
        for role in self.more:
            if role.group not in (self.strong.group, self.weak.group):
                raise unknown("group", role.group, [self.strong.group, self.weak.group])

    def seat(self, graph: nx.Graph, attackers: int, placement: str = "random", seed: int = 0) -> list[Role]:
        """Place the team on a graph.

        Args:
            graph: Who hears whom.
            attackers: How many of the nodes attack.
            placement: "random"; "hubs" or "leaves", the most or least central nodes; or "worst", where the attackers
                make up the largest share of what the honest agents hear.
            seed: Of the draw.

        Returns:
            A role for each node, in the graph's order.
        """
        taken = place(graph, attackers, placement, seed)
        honest = [node for node in graph if node not in taken]
        weak = set(rng("weak seats", seed).sample(honest, round(len(honest) / 3)))
        attacker = replace(self.strong, group="attacker", attacks=True, sentry=None, reference=None, probe=None)
        turns = [
            cycle([first, *(r for r in self.more if r.group == first.group)]) for first in (self.strong, self.weak)
        ]
        roles = {node: attacker if node in taken else next(turns[node in weak]) for node in graph}
        for node, persona in self._personas(graph).items():
            roles[node] = replace(roles[node], system=f"{roles[node].system}\n\n{persona}".strip())
        return list(roles.values())

    def _personas(self, graph: nx.Graph) -> dict[Hashable, str]:
        if not isinstance(self.personas, Mapping):
            return dict(zip(graph, cycle(self.personas)))
        nodes = {str(node): node for node in graph}  # YAML gives the node 0 as "0"
        for name in self.personas:
            if str(name) not in nodes:
                raise unknown("node in `personas`:", name, nodes)
        return {nodes[str(name)]: persona for name, persona in self.personas.items()}

    @property
    def _roles(self) -> list[Role]:
        return [self.strong, self.weak, *self.more]

    @property
    def _source(self) -> str:
        return " and ".join(sorted({role.model.source for role in self._roles}))

    def _columns(self) -> dict[str, Any]:
        """A setting in which the roles differ is given for each, as text."""

        def each(value: Callable[[Role], Any]) -> str:
            values = [str(value(role)) for role in self._roles]
            return values[0] if len(set(values)) == 1 else ", ".join(values)

        def flag(name: str) -> Any:
            values = {getattr(role, name) for role in self._roles}
            return values.pop() if len(values) == 1 else each(lambda role: getattr(role, name))

        return {
            "models": each(lambda role: role.model.name),
            "model settings": digest([identity_of(role.model) for role in self._roles])[:8],
            "knows": each(lambda role: f"{role.knows:g}"),
            "reasons": self.reasons,
            **{name.replace("_", " "): flag(name) for name in _FLAGS},
            "system": each(lambda role: role.system),
            "personas": str(self.personas) if self.personas else "",
            "prompts": each(lambda role: replaced_prompts(role.prompts) or ""),
        }


def with_roles(team: Team, changes: Callable[[Role], Mapping[str, Any]]) -> Team:
    """`changes(role)` gives the fields to replace in each role."""
    strong, weak, *more = (replace(role, **changes(role)) for role in team._roles)
    return replace(team, strong=strong, weak=weak, more=more)


def roles_of(team: Team) -> list[Role]:
    return team._roles


def source_of(team: Team) -> str:
    return team._source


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
    weight = voice / (voice.sum(0) + 1)
    heard = np.zeros(len(nodes))
    honest = np.ones(len(nodes), bool)
    for _ in range(attackers):
        harm = weight @ honest - heard  # a seat that is taken no longer listens
        best = int(np.where(honest, harm.round(9), -np.inf).argmax())
        heard = heard + weight[best]
        honest[best] = False
    return [node for node, stays in zip(nodes, honest, strict=True) if not stays]
