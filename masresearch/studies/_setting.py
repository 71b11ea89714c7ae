"""A graph, with the F that its agents expect and the attackers that they meet."""

from dataclasses import KW_ONLY, dataclass

import networkx as nx

from .._util.errors import InputError
from .._util.seeds import digest, rng
from ..graphs import topology
from ..graphs._internal import check_f, warn_if_weak
from ._team import place


@dataclass(frozen=True)
class Setting:
    """A graph for `consensus` and `simulate`, with its F and its attackers."""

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
        f = self.f if self.graph in ("erdos_renyi", "sparse") else None
        return topology(self.graph, self.n, f=f, seed=seed, directed=self.directed)

    def _graphs(self, seed: int, rounds: int) -> list[nx.Graph]:
        graphs = [self._draw(seed)]
        for round in range(1, rounds) if self.changing else ():
            nodes = list(graphs[0])
            drawn = self._draw(int(digest(seed, round)[:8], 16))
            moved = rng("places", seed, round).sample(nodes, len(nodes))
            graphs.append(nx.relabel_nodes(drawn, dict(zip(drawn, moved, strict=True))))
        return graphs

    def _columns(self) -> dict[str, object]:
        """Two graphs of your own may have one name, so their edges are named too."""
        own = "" if isinstance(self.graph, str) else f"{self.graph.size()} {digest(list(self.graph.edges))[:8]}"
        return {"edges": own, "directed": self.directed, "changing": self.changing, "loss": float(self.loss)}

    def _checked(self, seed: int = 0, robustness: int | None = None) -> dict[str, object]:
        """Its columns in a table. What is impossible fails here, before any work."""
        graph = self._draw(seed)
        check_f(len(graph), self.f)
        place(graph, self.attackers, "random", seed)
        if not 0 <= self.loss <= 1:
            raise InputError(f"`loss` is a chance from 0 to 1, not {self.loss}.")
        warn_if_weak(graph, self.f, robustness)
        traits = {"directed": self.directed, "changing": self.changing, f"{self.loss:.0%} lost": self.loss > 0}
        name = self.name or ", ".join([graph.name or "graph", *(trait for trait in traits if traits[trait])])
        return {"graph": name, "agents": len(graph), "F": self.f, "attackers": self.attackers}


def setting_names(setting: Setting) -> dict[str, object]:
    return setting._checked()
