"""Edges that make a graph robust enough."""

from collections.abc import Hashable
from itertools import combinations, permutations
from typing import Any

import networkx as nx

from ._bounds import around, growth, numbered, robustness_bounds
from ._robustness import is_robust, witness
from ._topologies import check_f

Edge = tuple[Any, Any]
_SEARCH = 18  # nodes; the search takes the exact robustness twice for each edge


def edges_to_add(graph: nx.Graph, f: int, seconds: float = 10) -> list[tuple[Hashable, Hashable]]:
    """Suggest edges with which a graph is proven (f+1)-robust. They are few, but not always the fewest.

    Args:
        graph: Who hears whom. It is not changed.
        f: The number of Byzantine neighbours to tolerate.
        seconds: Limits the attempt to prove that a large graph needs none.

    Returns:
        The edges, as pairs of nodes. There are none if the graph is proven to tolerate `f` as it is.
    """
    check_f(len(graph), f)
    if robustness_bounds(graph, seconds).low > f:
        return []
    plain = numbered(graph)
    names = list(graph)
    both_ways = not graph.is_directed()
    find = _search if len(graph) <= _SEARCH else _grow
    added = find(plain, f + 1, both_ways)
    return [(names[u], names[v]) for u, v in added]


def _ways(edge: Edge, both_ways: bool) -> list[Edge]:
    return [edge, (edge[1], edge[0])] if both_ways else [edge]


def _search(graph: nx.DiGraph, r: int, both_ways: bool) -> list[Edge]:
    """Break the witness until there is none, then take out each edge that later ones made needless."""

    def cost(edge: Edge, side: set[Hashable]) -> tuple[int, ...]:
        """First a listener that hears too few, then one that hears many outside its side, then low degrees."""
        sender, listener = edge
        outside = len(graph.pred[listener].keys() - side)
        degree = graph.in_degree(listener)
        return degree >= r, -outside, degree + graph.in_degree(sender)

    added: list[Edge] = []
    while not is_robust(graph, r):
        choices = []
        for side in witness(graph):
            for listener in side:
                edges = [(sender, listener) for sender in graph.nodes - side - graph.pred[listener].keys()]
                choices += [(cost(edge, side), edge) for edge in edges]
        _, edge = min(choices)
        added.append(edge)
        graph.add_edges_from(_ways(edge, both_ways))
    for edge in list(added):
        graph.remove_edges_from(_ways(edge, both_ways))
        if is_robust(graph, r):
            added.remove(edge)
        else:
            graph.add_edges_from(_ways(edge, both_ways))
    return added


def _grow(graph: nx.DiGraph, r: int, both_ways: bool) -> list[Edge]:
    """Make a dense core r-robust, then let every other node hear r of the nodes before it."""
    inside = around(graph, max(graph, key=graph.degree))[: 2 * r - 1]
    if len(inside) <= _SEARCH:
        added = _search(graph.subgraph(inside).copy(), r, both_ways)
    else:
        pairs = combinations(inside, 2) if both_ways else permutations(inside, 2)
        added = [edge for edge in pairs if not graph.has_edge(*edge)]
    # The order stays valid as edges are added, since each leads from an earlier node to the latest.
    for node, heard in list(growth(graph, inside)):
        if heard < r:
            # The latest nodes, so that no hub takes all the new edges.
            spare = [u for u in inside[-2 * r :] if not graph.has_edge(u, node)]
            added += [(u, node) for u in spare[heard - r :]]
        inside.append(node)
    return added
