"""Exact robustness (LeBlanc, Zhang, Koutsoukos and Sundaram, 2013).

The reach of a set is the most nodes outside it that one of its nodes hears. Robustness is the least, over all
pairs of disjoint non-empty sets, of the larger reach. Inside this file a set of nodes is a bit mask.
"""

import math
from collections.abc import Hashable
from functools import lru_cache

import networkx as nx
import numpy as np

from .._util.errors import InputError
from ._search import Heard, TooLong, by_branching, by_table

_QUICK = 24  # up to this many nodes, any graph takes milliseconds
_TABLE_NODES = 30


def robustness(graph: nx.Graph) -> int:
    """The exact robustness. Past 24 nodes it can take very long; `robustness_bounds` keeps to a time limit.

    Args:
        graph: Who hears whom. In a directed graph, u→v means that v hears u. Loops and parallel edges count for
            nothing.

    Returns:
        The largest r for which the graph is r-robust. SAC's guarantee against F attackers needs F + 1. A single node
        is 1-robust, by convention.

    Examples:
        >>> robustness(nx.cycle_graph(7)), robustness(nx.complete_graph(7))
        (1, 4)
    """
    heard = _heard(graph)
    return 1 if len(heard) == 1 else _worth(heard, _weakest_pair(heard))


def witness(graph: nx.Graph) -> tuple[set[Hashable], set[Hashable]]:
    """Show why a graph is no more robust than it is.

    Args:
        graph: Who hears whom. It needs two nodes or more.

    Returns:
        Two disjoint sets of nodes. No node in them hears more than `robustness(graph)` nodes outside its set.
    """
    heard = _heard(graph)
    if len(heard) == 1:
        raise InputError("A graph of one node has no two disjoint sets, and so no witness.")
    first, second = ({v for i, v in enumerate(graph) if mask >> i & 1} for mask in _weakest_pair(heard))
    return first, second


def is_robust(graph: nx.Graph, r: int) -> bool:
    """Whether the graph is r-robust, without the search where connectivity or a degree settles it."""
    if r == 1 and not graph.is_directed():
        return nx.is_connected(graph)
    return (r <= 1 or min(h.bit_count() for h in _heard(graph)) >= r) and robustness(graph) >= r


def _heard(graph: nx.Graph) -> Heard:
    if not isinstance(graph, nx.Graph) or not len(graph):
        raise InputError("Robustness needs a networkx graph with at least one node.")
    index = {node: i for i, node in enumerate(graph)}
    senders = graph.pred if graph.is_directed() else graph.adj
    return tuple(sum(1 << index[u] for u in senders[v] if u != v) for v in graph)


def _worth(heard: Heard, pair: tuple[int, int]) -> int:
    return max((h & ~mask).bit_count() for mask in pair for i, h in enumerate(heard) if mask >> i & 1)


@lru_cache(maxsize=4096)
def _weakest_pair(heard: Heard) -> tuple[int, int]:
    n = len(heard)
    # Two cheap pairs: the node that hears least against the rest, and an even split.
    everyone = (1 << n) - 1
    half = (1 << n // 2) - 1
    loner = 1 << min(range(n), key=lambda v: heard[v].bit_count())
    best = min((loner, everyone ^ loner), (half, everyone ^ half), key=lambda pair: _worth(heard, pair))
    # A node in a set of at most n/2 hears all but n/2 - 1 of its neighbours from outside.
    at_least = max(0, min(h.bit_count() for h in heard) - n // 2 + 1)
    while (worth := _worth(heard, best)) > at_least:
        try:
            # For about as long as the table would take.
            better = by_branching(heard, worth - 1, 10 + 2.0 ** (min(n, _TABLE_NODES) - 14) if worth > 1 else math.inf)
        except TooLong:
            if n > _TABLE_NODES:
                return _by_program(heard, at_least, worth)
            better = by_table(heard, worth - 1)
        if not better:
            break
        best = better
    return best


def _by_program(heard: Heard, at_least: int, at_most: int) -> tuple[int, int]:
    pair, _ = _solve(heard, at_least, at_most)
    assert pair  # without a time limit there is one
    return pair


def _solve(heard: Heard, at_least: int, at_most: int, seconds: float = math.inf) -> tuple[tuple[int, int] | None, int]:
    """The best pair that is found in time, and a proven lower bound.

    The mixed-integer program of Usevitch and Panagou (2020). The variables are two indicator vectors and r.
    """
    from scipy.optimize import Bounds, LinearConstraint, milp

    n = len(heard)
    hears = np.array([[h >> u & 1 for u in range(n)] for h in heard])
    laplacian = np.diag(hears.sum(1)) - hears
    ones = np.ones((1, n))
    reach = np.hstack([np.kron(np.eye(2), laplacian), -np.ones((2 * n, 1))])
    constraints = [
        LinearConstraint(reach, ub=0),
        LinearConstraint(np.hstack([np.eye(n), np.eye(n), np.zeros((n, 1))]), ub=1),
        LinearConstraint(np.hstack([np.kron(np.eye(2), ones), np.zeros((2, 1))]), lb=1),
    ]
    bounds = Bounds([0] * 2 * n + [at_least], [1] * 2 * n + [at_most])
    options = {"constraints": constraints, "bounds": bounds, "options": {"time_limit": seconds}}
    result = milp([0] * 2 * n + [1], integrality=np.ones(2 * n + 1), **options)
    if result.status > 1:  # 1 is the time limit
        raise RuntimeError(f"HiGHS did not find the robustness: {result.message}")
    if result.x is None:
        return None, at_least
    first, second = (sum(1 << v for v in range(n) if result.x[start + v] > 0.5) for start in (0, n))
    return (first, second), math.ceil(max(at_least, result.mip_dual_bound - 1e-4))
