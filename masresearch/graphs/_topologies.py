"""Graphs by name, whether a graph can tolerate F, and how central its nodes are."""

import math
import warnings
from collections.abc import Hashable
from itertools import combinations, product
from numbers import Integral

import networkx as nx

from .._util.errors import InputError, unknown
from .._util.seeds import rng
from ._bounds import at_least
from ._picture import showing_itself
from ._robustness import QUICK, is_robust

TOPOLOGIES = (
    "chain",
    "cycle",
    "tree",
    "star",
    "wheel",
    "complete",
    "random",
    "layered",
    "merg",
    "circulant",
    "erdos_renyi",
    "sparse",
)
"""The names that `topology` takes."""
SIZED_BY_F = ("circulant", "erdos_renyi", "sparse")
"""Those that are built to tolerate the `f` that they are given."""
_WITH_P = ("random", "layered", "erdos_renyi")
_DIRECTED = ("random", *SIZED_BY_F)
_DRAWS = 10_000


def topology(
    name: str, n: int, *, f: int | None = None, p: float | None = None, seed: int = 0, directed: bool = False
) -> nx.Graph:
    """Build a graph by its name.

    - `chain`, `cycle`, `tree` (binary), `star`, `wheel`, `complete`.
    - `random`: Erdős–Rényi with edge chance `p`, redrawn until it is connected.
    - `layered`: three layers, each complete. Of the pairs between two layers, a random share `p` is joined, and at
      least one.
    - `merg`: the highest robustness, ⌈n/2⌉, with the fewest edges.
    - `circulant`: a ring on which each node is joined to the next k = 2f+1, which makes it (f+1)-robust.
    - `erdos_renyi`: Erdős–Rényi with edge chance `p`, redrawn until it is (f+1)-robust.
    - `sparse`: a random (f+1)-robust graph with about f+1 edges a node.

    Args:
        name: One of the above, which `TOPOLOGIES` lists.
        n: The number of nodes.
        f: The number of Byzantine neighbours to tolerate. For `circulant`, `erdos_renyi` and `sparse` it defaults to
            the most that n allows. The others keep their shape, and warn if it is more than they tolerate.
        p: The chance of an edge. The default is 0.3 for `random` and `layered`, and for `erdos_renyi` it grows with
            `f`. The others take none.
        seed: Of the draw.
        directed: Draw each direction apart. Only `random`, `circulant`, `erdos_renyi` and `sparse` can be directed.

    Returns:
        A graph on the nodes 0 to n-1. A notebook draws it, with its robustness.

    Examples:
        >>> topology("merg", 7).size(), topology("complete", 7).size()
        (18, 21)
    """
    if name not in TOPOLOGIES:
        raise unknown("topology", name, TOPOLOGIES)
    if not isinstance(n, Integral) or n < 1:
        raise InputError(f"A graph needs a whole number of nodes, at least 1, not {n!r}.")
    if p is not None and not 0 < p <= 1:
        raise InputError(f"The edge chance p must be above 0 and at most 1, not {p}.")
    if p is not None and name not in _WITH_P:
        raise InputError(f"Only {', '.join(_WITH_P)} have an edge chance p. Leave it out for {name}.")
    if directed and name not in _DIRECTED:
        raise InputError(f"Only {', '.join(_DIRECTED)} can be directed, not {name}. Or bring your own graph.")
    check_f(n, f or 0)
    r = math.ceil(n / 2) if f is None else f + 1
    if name == "random":
        graph = _redraw(n, p or 0.3, 1, seed, directed)
    elif name == "layered":
        graph = _layered(n, p or 0.3, seed)
    elif name == "circulant":
        graph = _circulant(n, 2 * r - 1, directed)
    elif name == "erdos_renyi":
        graph = _redraw(n, p or min(0.9, max(2 * r / n, 2 * math.log(n + 1) / n)), r, seed, directed)
    elif name == "sparse":
        graph = _grow(n, r, seed, directed)
    else:
        graph = _SHAPES[name](n) if n > 2 else nx.complete_graph(n)
    graph.name = name
    if f is not None and name not in ("merg", *SIZED_BY_F):
        warn_if_weak(graph, f)
    return showing_itself(graph)


def centrality(graph: nx.Graph) -> dict[Hashable, float]:
    """How central each node is. In a directed graph a node is central if many hear it.

    Args:
        graph: Who hears whom.

    Returns:
        For each node the mean of its degree, betweenness and closeness, each as a share of the highest in the graph.
    """
    outward = nx.DiGraph(graph)
    outward.remove_edges_from(list(nx.selfloop_edges(outward)))
    measures = [
        dict(outward.out_degree),
        nx.betweenness_centrality(outward),
        nx.closeness_centrality(outward.reverse()),
    ]
    tops = [max(measure.values(), default=0) or 1 for measure in measures]
    means = {}
    for node in graph:
        shares = [measure[node] / top for measure, top in zip(measures, tops, strict=True)]
        # Rounded, so that nodes in the same position tie exactly and a seeded draw can part them.
        means[node] = round(sum(shares) / 3, 9)
    return means


def check_f(n: int, f: int) -> None:
    if not isinstance(f, Integral) or f < 0:
        raise InputError(f"F must be a whole number, 0 or more, not {f!r}.")
    if f + 1 > math.ceil(n / 2):
        raise InputError(
            f"No graph of {n} nodes tolerates F = {f}: that needs robustness {f + 1}, and the most is "
            f"{math.ceil(n / 2)}. Lower F to {math.ceil(n / 2) - 1}, or use {2 * f + 1} nodes."
        )


def warn_if_weak(graph: nx.Graph, f: int, robustness: int | None = None) -> None:
    r = at_least(graph) if robustness is None else robustness
    if r <= f:
        name = f"The {graph.name} graph" if graph.name else "The graph"
        message = f"{name} has robustness {r}, below F+1 = {f + 1}. SAC's guarantee does not hold on it."
        if len(graph) > QUICK:
            message = f"{name} is proven only {r}-robust, below F+1 = {f + 1}. SAC's guarantee may not hold on it."
        # Without a file name, which would put a local path into a shared notebook.
        warnings.warn_explicit(message, UserWarning, "masresearch", 0)


def _merg(n: int) -> nx.Graph:
    gamma = math.ceil(n / 2)
    graph = nx.empty_graph(n)
    if n % 2:
        graph.update(nx.complete_graph(gamma + 1))
        graph.add_edges_from((hub, v) for v in range(gamma + 1, n) for hub in range(gamma))
    else:
        graph.add_edges_from((hub, v) for hub in range(gamma) for v in range(hub + 1, n))
        graph.remove_edges_from((2 * i, 2 * i + 1) for i in range(math.ceil((gamma - 2) / 2)))
    return graph


def _circulant(n: int, k: int, directed: bool) -> nx.Graph:
    graph = nx.empty_graph(n, nx.DiGraph if directed else nx.Graph)
    graph.add_edges_from((u, (u + step) % n) for u in range(n) for step in range(1, min(k, n - 1) + 1))
    return graph


def _layered(n: int, p: float, seed: int) -> nx.Graph:
    draw = rng("layered graph", n, p, seed)
    layers = [[node for node in range(n) if 3 * node // n == layer] for layer in range(3)]
    graph = nx.empty_graph(n)
    for layer in layers:
        graph.add_edges_from(combinations(layer, 2))
    for first, second in combinations(filter(None, layers), 2):
        pairs = list(product(first, second))
        graph.add_edges_from(draw.sample(pairs, max(1, int(p * len(pairs)))))
    return graph


def _redraw(n: int, p: float, r: int, seed: int, directed: bool) -> nx.Graph:
    draw = rng("graph", n, p, seed)
    for _ in range(_DRAWS):
        graph = nx.gnp_random_graph(n, p, seed=draw, directed=directed)
        if is_robust(graph, r):
            return graph
    raise InputError(f"None of {_DRAWS:,} graphs with n = {n} and p = {p:.2g} was {r}-robust. Raise p.")


def _grow(n: int, r: int, seed: int, directed: bool) -> nx.Graph:
    """An r-robust graph stays so when a new node is joined to r of its nodes (Zhang and Sundaram, 2012)."""
    draw = rng("sparse graph", n, r, seed)
    graph = _merg(2 * r - 1) if r > 1 else nx.empty_graph(1)
    graph = graph.to_directed() if directed else graph
    for v in range(len(graph), n):
        graph.add_edges_from((u, v) for u in draw.sample(range(v), r))
    return graph


_SHAPES = {
    "chain": nx.path_graph,
    "cycle": nx.cycle_graph,
    "tree": lambda n: nx.full_rary_tree(2, n),
    "star": lambda n: nx.star_graph(n - 1),
    "wheel": nx.wheel_graph,
    "complete": nx.complete_graph,
    "merg": _merg,
}
