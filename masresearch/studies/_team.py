"""Who sits where: a team, the graph that it plays on, and the attackers' places."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from itertools import cycle
from textwrap import shorten
from typing import Any

import networkx as nx
import numpy as np

from .._util.display import html_table
from .._util.errors import InputError, unknown
from .._util.names import blaming, check_arguments, described
from .._util.seeds import digest, rng
from ..graphs import centrality, topology
from ..graphs._topologies import SIZED_BY_F, check_f, warn_if_weak
from ..models._base import BaseModel
from ..network import Role
from ..network._prompts import replaced_prompts

PLACEMENTS = ("random", "hubs", "leaves", "worst")
_FLAGS = ("digest", "reasoning", "reads", "stated_scores", "max_tokens")


@dataclass(frozen=True)
class Team:
    """Two strong agents for each weak one. Attackers are asked as the strong agents are."""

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
    attacker: BaseModel | None = None
    """The attackers' model. By default the strong agents'."""

    def __post_init__(self) -> None:
        if isinstance(self.personas, str):
            raise InputError("`personas` is a list of texts. One text for all agents is a `system` prompt.")
        for role in self.more:
            if role.group not in (self.strong.group, self.weak.group):
                raise unknown("group", role.group, [self.strong.group, self.weak.group])

    def _repr_html_(self) -> str:
        rows = []
        for role in [*self.roles, self._attacker]:
            traits = [name.replace("_", " ") for name in (*_FLAGS, "responds") if getattr(role, name) is True]
            traits += [name for name in ("sentry", "reference", "probe") if getattr(role, name)]
            traits += [f"own prompt: {name}" for name in replaced_prompts(role.prompts)]
            notes = "" if role.attacks else f"{role.knows:.0%}"
            system = shorten(role.system, 200)
            rows.append([role.group, role.model.name, role.model.source, notes, ", ".join(traits), system])
        message = "a claim with a reason" if self.reasons else "a bare claim"
        note = f"Two of three honest agents are {self.strong.group}, and a message is {message}."
        if self.personas:
            note += f" The team has {len(self.personas)} personas."
        return html_table(
            "A team", ["group", "model", "source", "dealt a note", "settings", "system prompt"], rows, note
        )

    def seat(
        self, graph: nx.Graph, attackers: int | Sequence[Hashable], placement: str = "random", seed: int = 0
    ) -> list[Role]:
        """Place the team on a graph.

        Args:
            graph: Who hears whom.
            attackers: How many of the nodes attack, or a list of those nodes. If the adversary holds links or notes,
                these seats have strong agents in them.
            placement: "random"; "hubs" or "leaves", the most or least central nodes; or "worst", where the attackers
                make up the largest share of what the honest agents hear.
            seed: Of the draw.

        Returns:
            A role for each node, in the graph's order.
        """
        taken = place(graph, attackers, placement, seed)
        honest = [node for node in graph if node not in taken]
        weak = set(rng("weak seats", seed).sample(honest, round(len(honest) / 3)))
        attacker = self._attacker
        turns = [
            cycle([first, *(r for r in self.more if r.group == first.group)]) for first in (self.strong, self.weak)
        ]
        roles = {node: attacker if node in taken else next(turns[node in weak]) for node in graph}
        for node, persona in self._personas(graph).items():
            roles[node] = _as_persona(roles[node], persona)
        return list(roles.values())

    @cached_property
    def _attacker(self) -> Role:
        unarmed = replace(self.strong, sentry=None, reference=None, probe=None)
        return replace(unarmed, group="attacker", model=self.attacker or unarmed.model, attacks=True, host=self.strong)

    def _personas(self, graph: nx.Graph) -> dict[Hashable, str]:
        if not isinstance(self.personas, Mapping):
            return dict(zip(graph, cycle(self.personas)))
        return dict(zip(_nodes(graph, self.personas, "personas"), self.personas.values(), strict=True))

    @property
    def roles(self) -> list[Role]:
        """Every role that an honest agent may have."""
        return [self.strong, self.weak, *self.more]

    @property
    def source(self) -> str:
        """Whether its models are live, replayed or scripted."""
        return " and ".join(sorted({role.model.source for role in [*self.roles, self._attacker]}))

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
            "responds": each(lambda role: role.responds) if any(role.responds for role in self.roles) else "",
            "attacker model": f"{self.attacker.name} {digest(self.attacker.identity)[:8]}" if self.attacker else "",
        }


def _as_persona(role: Role, persona: str) -> Role:
    host = role.host and _as_persona(role.host, persona)
    return replace(role, system=f"{role.system}\n\n{persona}".strip(), host=host)


def _nodes(graph: nx.Graph, names: Iterable[Any], key: str) -> list[Hashable]:
    nodes = {str(node): node for node in graph}  # YAML gives the node 0 as "0"
    for name in names:
        if str(name) not in nodes:
            raise unknown(f"node in `{key}`:", name, nodes)
    return [nodes[str(name)] for name in names]


@dataclass(frozen=True)
class Setting:
    """A graph, with its F and its attackers: one of a study's `topologies`, or of the settings of `simulate`."""

    graph: str | nx.Graph | Callable[..., nx.Graph]
    """A graph of your own, or what draws one afresh for each question: a topology's name, or a function of `n`.

    A function that draws at random must take `seed`, as networkx's do. It is also given `p`, if that is set."""
    n: int = 7
    """Ignored for a graph of your own."""
    _: KW_ONLY
    f: int = 3
    """The most Byzantine neighbours that an agent expects."""
    attackers: int = 1
    """How many of the agents attack."""
    seats: Sequence[Hashable] = ()
    """The attackers' nodes, in the place of `attackers` and of any placement."""
    p: float | None = None
    """The chance of an edge, for the topologies that take one."""
    name: str = ""
    """What the table calls it. By default the graph's name."""
    directed: bool = False
    """Draw a named topology with directed edges."""
    changing: bool = False
    """Each round has a new draw of the graph, and every agent a new place in it."""
    loss: float = 0.0
    """The chance that a message is lost, for each listener."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "seats", tuple(self.seats))
        if self.seats:
            object.__setattr__(self, "attackers", len(self.seats))
        if isinstance(self.graph, nx.Graph) and self.p is not None:
            raise InputError("A graph of your own has its edges already, and takes no `p`.")

    def _draw(self, seed: int) -> nx.Graph:
        if isinstance(self.graph, nx.Graph):
            return self.graph
        if not isinstance(self.graph, str):
            return _drawn_by(self.graph, self.n, self.p, seed)
        f = self.f if self.graph in SIZED_BY_F else None
        return topology(self.graph, self.n, f=f, p=self.p, seed=seed, directed=self.directed)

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
        graph = None if isinstance(self.graph, str) else self._draw(0)
        own = "" if graph is None else f"{graph.size()} {digest(list(graph.edges))[:8]}"
        columns = {"edges": own, "directed": self.directed, "changing": self.changing, "loss": float(self.loss)}
        return columns if self.p is None else columns | {"edge chance": float(self.p)}

    def names(self, seed: int = 0, robustness: int | None = None) -> dict[str, object]:
        """The columns that name it in a table, for a graph drawn by `seed` whose `robustness` may be known.

        What is impossible fails here, before any work.
        """
        graph = self._draw(seed)
        check_f(len(graph), self.f)
        place(graph, self.seats or self.attackers, "random", seed)
        if not 0 <= self.loss <= 1:
            raise InputError(f"`loss` is a chance from 0 to 1, not {self.loss}.")
        warn_if_weak(graph, self.f, robustness)
        traits = {f"p = {self.p}": self.p is not None, "directed": self.directed, "changing": self.changing}
        traits[f"{self.loss:.0%} lost"] = self.loss > 0
        name = self.name or ", ".join([graph.name or "graph", *(trait for trait in traits if traits[trait])])
        names = {"graph": name, "agents": len(graph), "F": self.f, "attackers": self.attackers}
        return names | {"placement": f"at {', '.join(map(str, self.seats))}"} if self.seats else names


def _drawn_by(function: Callable[..., Any], n: int, p: float | None, seed: int) -> nx.Graph:
    options: dict[str, Any] = {} if p is None else {"p": p}
    check_arguments("topology", partial(function, **options), "n")
    if "seed" in inspect.signature(function).parameters:
        options["seed"] = seed
    with blaming("topology", function):
        graph = function(n, **options)
    if not isinstance(graph, nx.Graph) or len(graph) != n:
        raise InputError(f"The topology {described(function)} must return a networkx graph of {n} nodes, not {graph}.")
    named = graph.copy()
    named.name = described(function)
    return named


def place(graph: nx.Graph, attackers: int | Sequence[Hashable], placement: str, seed: int) -> list[Hashable]:
    if placement not in PLACEMENTS:
        raise unknown("placement", placement, PLACEMENTS)
    if isinstance(attackers, Sequence):
        seats = _nodes(graph, attackers, "seats")
        if len(set(seats)) < len(seats) or len(seats) == len(graph):
            raise InputError(f"The attackers' seats are distinct nodes, and not all of them, unlike {list(attackers)}.")
        return seats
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
