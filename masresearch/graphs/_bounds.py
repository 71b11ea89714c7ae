"""Proven bounds on robustness, for graphs whose exact value may be out of reach."""

import heapq
import math
import time
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

import networkx as nx

from .._util.errors import InputError
from .._util.seeds import rng
from . import _robustness
from ._robustness import nodes_in

Pair = tuple[set[int], set[int]]
_CORE = 16  # nodes of a part whose exact robustness takes milliseconds
_PROGRAM = 120  # beyond this HiGHS proves nothing, and may overrun its time


@dataclass(frozen=True)
class Bounds:
    """What is proven about a graph's robustness.

    Attributes:
        low: The robustness is at least this.
        high: The robustness is at most this.
        witness: Two disjoint sets in which no node hears more than `high` nodes outside. Both are empty for a single
            node.
    """

    low: int
    high: int
    witness: tuple[set[Hashable], set[Hashable]]

    @property
    def exact(self) -> bool:
        """Whether the two bounds meet."""
        return self.low == self.high


def robustness_bounds(graph: nx.Graph, seconds: float = 10) -> Bounds:
    """Bound the robustness of a graph of any size. Up to 24 nodes the bounds always meet.

    Args:
        graph: Who hears whom.
        seconds: About how long to search on a larger graph.

    Returns:
        The best bounds that were proven in that time.
    """
    if not 0 <= seconds < math.inf:
        raise InputError(f"The time limit must be a number of seconds, 0 or more, not {seconds}.")
    if not isinstance(graph, nx.Graph) or len(graph) <= _robustness.QUICK:
        value = _robustness.robustness(graph)
        return Bounds(value, value, _robustness.witness(graph) if len(graph) > 1 else (set(), set()))
    start = time.monotonic()
    plain = numbered(graph)
    n = len(graph)
    pair = min(_plain_pairs(plain), key=lambda pair: _worth(plain, pair))
    high = _worth(plain, pair)
    low = _proven(plain, high, start + seconds / 3)
    share = 1 / 2 if n <= _PROGRAM else 1
    for sides in _halvings(plain):
        if low == high or time.monotonic() > start + seconds * share:
            break
        while high > low:
            sides = _closed(plain, sides[0], high - 1), _closed(plain, sides[1], high - 1)
            if not all(sides):
                break
            pair = sides
            high = _worth(plain, pair)
    left = start + seconds - time.monotonic()
    if low < high and n <= _PROGRAM and left > 0:
        masks, low = _robustness._solve(_robustness._heard(plain), low, high, left)
        if masks:
            pair = nodes_in(masks[0], plain), nodes_in(masks[1], plain)
            high = _worth(plain, pair)
    names = list(graph)
    return Bounds(low, high, ({names[v] for v in pair[0]}, {names[v] for v in pair[1]}))


def at_least(graph: nx.Graph) -> int:
    """Exact up to 24 nodes, and else a proven lower bound. It is quick, and does not depend on the clock."""
    if len(graph) <= _robustness.QUICK:
        return _robustness.robustness(graph)
    plain = numbered(graph)
    return _proven(plain, min(_worth(plain, pair) for pair in _plain_pairs(plain)), math.inf)


def _proven(graph: nx.DiGraph, high: int, deadline: float) -> int:
    """A lower bound, from the least degree and from small cores that the graph could have been grown from."""
    # A node in a set of at most n/2 hears all but n/2 - 1 of its neighbours from outside.
    low = min(high, max(1, min(degree for _, degree in graph.in_degree) - len(graph) // 2 + 1))
    if low >= high or time.monotonic() >= deadline:
        return low
    for core in _cores(graph):
        spread = min(count for _, count in growth(graph, core))
        if spread > low:
            low = max(low, min(spread, _robustness.robustness(graph.subgraph(core))))
        if low == high or time.monotonic() > deadline:
            break
    return low


def numbered(graph: nx.Graph) -> nx.DiGraph:
    """Who hears whom, on the nodes 0 to n-1, without loops or parallel edges."""
    index = {node: i for i, node in enumerate(graph)}
    plain = nx.empty_graph(len(graph), nx.DiGraph)
    plain.add_edges_from((index[u], index[v]) for u, listeners in graph.adj.items() for v in listeners if u != v)
    return plain


def growth(graph: nx.DiGraph, core: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The other nodes, each time the one that hears most of those before it, and how many it hears.

    An r-robust graph stays so when a node that hears r of its nodes is added (Zhang and Sundaram, 2012).
    """
    inside = set(core)
    counts = {v: len(inside.intersection(graph.pred[v])) for v in graph if v not in inside}
    queue = sorted((-count, v) for v, count in counts.items())
    while queue:
        node = heapq.heappop(queue)[1]
        if node in counts:
            yield node, counts.pop(node)
            for listener in filter(counts.__contains__, graph.succ[node]):
                counts[listener] += 1
                heapq.heappush(queue, (-counts[listener], listener))


def around(graph: nx.DiGraph, first: int) -> list[int]:
    """All the nodes, in the order of growth from one."""
    return [first, *(node for node, _ in growth(graph, [first]))]


def _cores(graph: nx.DiGraph) -> Iterator[list[int]]:
    """Where a graph may have been grown from: its first nodes, its densest part, or its largest hub's surroundings."""
    yield list(graph)[:_CORE]  # enough for a graph from our own builder, and the rest take time to find
    dense = list(nx.coloring.strategy_smallest_last(nx.Graph(graph), None))
    hub = max(graph, key=graph.degree)
    orders = list(graph), dense, around(graph, hub)
    yield from (order[:size] for size in range(_CORE, 2, -1) for order in orders)


def _plain_pairs(graph: nx.DiGraph) -> Iterator[Pair]:
    """Pairs that need no search: two parts that hear nobody else, the node that hears least, and an even split."""
    parts = nx.condensation(graph)
    everyone = set(graph)
    deaf = [set(parts.nodes[part]["members"]) for part in parts if not parts.in_degree(part)]
    if len(deaf) > 1:
        yield deaf[0], deaf[1]
    for some in ({min(graph, key=graph.in_degree)}, set(range(len(graph) // 2))):
        yield some, everyone - some


def _halvings(graph: nx.DiGraph) -> Iterator[Pair]:
    """Two sides with few edges between them: a node's surroundings and the rest, or a balanced cut."""
    draw = rng("halvings")
    plain = nx.Graph(graph)
    n = len(graph)
    for attempt in range(200):
        if attempt % 4 == 3 and n <= 2000:
            yield nx.community.kernighan_lin_bisection(plain, weight=None, seed=attempt)
        else:
            near = around(graph, draw.randrange(n))
            size = draw.randint(2, n // 2) if attempt % 2 else n // 2
            yield set(near[:size]), set(near[size:])


def _closed(graph: nx.DiGraph, nodes: set[int], most: int) -> set[int]:
    """The largest part of `nodes` in which no node hears over `most` nodes outside it."""
    outside = {v: sum(u not in nodes for u in graph.pred[v]) for v in nodes}
    leaving = [v for v in nodes if outside[v] > most]
    for node in leaving:
        for listener in nodes.intersection(graph.succ[node]):
            outside[listener] += 1
            if outside[listener] == most + 1:
                leaving.append(listener)
    return nodes.difference(leaving)


def _worth(graph: nx.DiGraph, pair: Pair) -> int:
    """The most nodes outside its own set that any node of the pair hears."""
    return max(sum(u not in side for u in graph.pred[v]) for side in pair for v in side)
