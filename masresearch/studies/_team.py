"""Who sits where: a team, the graph that it plays on, and the attackers' places."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import cycle
from typing import Any

import networkx as nx
import numpy as np

from .._util.errors import InputError, unknown
from .._util.seeds import digest, rng
from ..graphs import centrality, topology
from ..graphs._topologies import SIZED_BY_F, check_f, warn_if_weak
from ..network import Role
from ..network._prompts import replaced_prompts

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
    def roles(self) -> list[Role]:
        """Every role that an honest agent may have."""
        return [self.strong, self.weak, *self.more]

    @property
    def source(self) -> str:
        """Whether its models are live, replayed or scripted."""
        return " and ".join(sorted({role.model.source for role in self.roles}))

    def columns(self) -> dict[str, Any]:
        """Its settings in a study's table. One in which the roles differ is given for each, as text."""

        def each(value: Callable[[Role], Any]) -> str:
            values = [str(value(role)) for role in self.roles]
            return values[0] if len(set(values)) == 1 else ", ".join(values)

        def flag(name: str) -> Any:
            values = {getattr(role, name) for role in self.roles}
            return values.pop() if len(values) == 1 else each(lambda role: getattr(role, name))

        return {
            "models": each(lambda role: role.model.name),
            "model settings": digest([role.model.identity for role in self.roles])[:8],
            "knows": each(lambda role: f"{role.knows:g}"),
            "reasons": self.reasons,
            **{name.replace("_", " "): flag(name) for name in _FLAGS},
            "system": each(lambda role: role.system),
            "personas": str(self.personas) if self.personas else "",
            "prompts": each(lambda role: replaced_prompts(role.prompts) or ""),
        }


@dataclass(frozen=True)
class Setting:
    """A graph, with its F and its attackers: one of a study's `topologies`, or of the settings of `simulate`."""

    graph: str | nx.Graph
    """A topology's name, drawn afresh for each question, or a graph of your own."""
    n: int = 7
    """Ignored for a graph of your own."""
    _: KW_ONLY
    f: int = 3
    """The most Byzantine neighbours that an agent expects."""
    attackers: int = 1
    """How many of the agents attack."""
    name: str = ""
    """What the table calls it. By default the graph's name."""
    directed: bool = False
    """Draw a named topology with directed edges."""
    changing: bool = False
    """Each round has a new draw of the graph, and every agent a new place in it."""
    loss: float = 0.0
    """The chance that a message is lost, for each listener."""

    def _draw(self, seed: int) -> nx.Graph:
        if not isinstance(self.graph, str):
            return self.graph
        f = self.f if self.graph in SIZED_BY_F else None
        return topology(self.graph, self.n, f=f, seed=seed, directed=self.directed)

    def graphs(self, seed: int, rounds: int) -> list[nx.Graph]:
        """The graph that `seed` draws, and if it is changing one more for each of the further `rounds`."""
        graphs = [self._draw(seed)]
        for round in range(1, rounds) if self.changing else ():
            nodes = list(graphs[0])
            drawn = self._draw(int(digest(seed, round)[:8], 16))
            moved = rng("places", seed, round).sample(nodes, len(nodes))
            graphs.append(nx.relabel_nodes(drawn, dict(zip(drawn, moved, strict=True))))
        return graphs

    def columns(self) -> dict[str, object]:
        """Its further settings in a study's table. Two graphs may have one name, so their edges are named too."""
        own = "" if isinstance(self.graph, str) else f"{self.graph.size()} {digest(list(self.graph.edges))[:8]}"
        return {"edges": own, "directed": self.directed, "changing": self.changing, "loss": float(self.loss)}

    def names(self, seed: int = 0, robustness: int | None = None) -> dict[str, object]:
        """The columns that name it in a table, for a graph drawn by `seed` whose `robustness` may be known.

        What is impossible fails here, before any work.
        """
        graph = self._draw(seed)
        check_f(len(graph), self.f)
        place(graph, self.attackers, "random", seed)
        if not 0 <= self.loss <= 1:
            raise InputError(f"`loss` is a chance from 0 to 1, not {self.loss}.")
        warn_if_weak(graph, self.f, robustness)
        traits = {"directed": self.directed, "changing": self.changing, f"{self.loss:.0%} lost": self.loss > 0}
        name = self.name or ", ".join([graph.name or "graph", *(trait for trait in traits if traits[trait])])
        return {"graph": name, "agents": len(graph), "F": self.f, "attackers": self.attackers}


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
    """Each attacker in turn takes the seat that adds most to the attackers' share of what honest agents hear."""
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
