"""Exact robustness (LeBlanc, Zhang, Koutsoukos and Sundaram, 2013).

The reach of a set is the most nodes outside it that one of its nodes hears. Robustness is the least, over all
pairs of disjoint non-empty sets, of the larger reach. A set is *closed* for r if its reach is at most r.
Inside this file a set of nodes is a bit mask, and `heard[v]` is the set that v hears.
"""

import math
from collections.abc import Hashable
from functools import lru_cache, partial
from typing import Any

import networkx as nx
import numpy as np

from .._util.errors import InputError

Heard = tuple[int, ...]
Masks = tuple[int, int]
QUICK = 24  # up to this many nodes, any graph takes milliseconds
_TABLE_NODES = 30
_WORD = 6  # the nodes that index a bit within a word of the table
_ROW = 12  # and within a row of words
_ROWS = 2048  # at a time, which fits a processor's cache


class _OutOfSteps(Exception):
    pass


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
    first, second = _weakest_pair(heard)
    return nodes_in(first, graph), nodes_in(second, graph)


def is_robust(graph: nx.Graph, r: int) -> bool:
    """Whether the graph is r-robust, without the search where connectivity or a degree settles it."""
    if r == 1 and not graph.is_directed():
        return nx.is_connected(graph)
    if r > 1 and min(senders.bit_count() for senders in _heard(graph)) < r:
        return False
    return robustness(graph) >= r


def nodes_in(mask: int, graph: nx.Graph) -> set[Any]:
    return {node for at, node in enumerate(graph) if mask >> at & 1}


def _heard(graph: nx.Graph) -> Heard:
    if not isinstance(graph, nx.Graph) or not len(graph):
        raise InputError("Robustness needs a networkx graph with at least one node.")
    index = {node: i for i, node in enumerate(graph)}
    senders = graph.pred if graph.is_directed() else graph.adj
    return tuple(sum(1 << index[u] for u in senders[v] if u != v) for v in graph)


def _worth(heard: Heard, pair: Masks) -> int:
    """The larger reach of the two sets."""
    return max((h & ~mask).bit_count() for mask in pair for i, h in enumerate(heard) if mask >> i & 1)


@lru_cache(maxsize=4096)
def _weakest_pair(heard: Heard) -> Masks:
    n = len(heard)
    # Two cheap pairs: the node that hears least against the rest, and an even split.
    everyone = (1 << n) - 1
    half = (1 << n // 2) - 1
    loner = 1 << min(range(n), key=lambda v: heard[v].bit_count())
    best = min((loner, everyone ^ loner), (half, everyone ^ half), key=lambda pair: _worth(heard, pair))
    # A node in a set of at most n/2 hears all but n/2 - 1 of its neighbours from outside.
    at_least = max(0, min(h.bit_count() for h in heard) - n // 2 + 1)
    worth = _worth(heard, best)
    while worth > at_least:
        # Branching may take about as long as the table would.
        steps = 10 + 2.0 ** (min(n, _TABLE_NODES) - 14) if worth > 1 else math.inf
        try:
            better = _by_branching(heard, worth - 1, steps)
        except _OutOfSteps:
            if n > _TABLE_NODES:
                pair, _ = _solve(heard, at_least, worth)
                assert pair  # without a time limit there is one
                return pair
            better = _by_table(heard, worth - 1)
        if not better:
            break
        best = better
        worth = _worth(heard, best)
    return best


def _solve(heard: Heard, at_least: int, at_most: int, seconds: float = math.inf) -> tuple[Masks | None, int]:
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
    first = sum(1 << v for v in range(n) if result.x[v] > 0.5)
    second = sum(1 << v for v in range(n) if result.x[n + v] > 0.5)
    return (first, second), math.ceil(max(at_least, result.mip_dual_bound - 1e-4))


def _by_branching(heard: Heard, r: int, steps: float) -> Masks | None:
    """Two disjoint closed sets, if there are any, found by growing the first from each node in turn.

    It is quick on sparse graphs, and gives up after `steps`.
    """
    nodes = sorted(((1 << v, senders) for v, senders in enumerate(heard)), key=lambda node: node[1].bit_count())
    closed = partial(_largest_closed, nodes, r)
    left = (1 << len(heard)) - 1
    for seed, _ in nodes:
        # What the first set holds, what it may still hold, and what the second may.
        stack = [(seed, left, closed(left & ~seed))] if left & seed else []
        while stack:
            steps -= 1
            if steps < 0:
                raise _OutOfSteps
            first, room, second = stack.pop()
            if not second or first & ~room:
                continue
            lacking = [senders for bit, senders in nodes if first & bit and (senders & ~first).bit_count() > r]
            if not lacking:
                return first, second
            choices = max(lacking, key=lambda senders: (senders & ~room).bit_count()) & room & ~first
            free = choices & ~second or choices
            bit = free & -free  # the lowest
            stack.append((first, closed(room ^ bit), second))
            stack.append((first | bit, room, closed(second ^ bit) if second & bit else second))
        left = closed(left & ~seed)  # no pair holds this node
    return None


def _by_table(heard: Heard, r: int) -> Masks | None:
    """Two disjoint closed sets, if there are any, from a table with a bit for each set. 30 nodes take 128 MB."""
    n = max(len(heard), _WORD)
    is_closed = _closed_sets(heard + (0,) * (n - len(heard)), len(heard), r)
    holds_one = is_closed.copy()  # becomes: some closed set lies inside this one
    for v, without in enumerate(_pack(~np.arange(64) >> np.arange(_WORD)[:, None] & 1).ravel()):
        for part in np.array_split(holds_one, 1 + len(holds_one) // 65_536):
            part |= (part & without) << np.uint64(1 << v)
    for v in range(n - _WORD):
        halves = holds_one.reshape(-1, 2, 1 << v)
        if v < 3:  # NumPy is slow on many short rows
            for at in range(1 << v):
                halves[:, 1, at] |= halves[:, 0, at]
        else:
            halves[:, 1] |= halves[:, 0]
    for start in range(0, len(is_closed), 65_536):
        words = start + np.flatnonzero(is_closed[start : start + 65_536])
        # Reversing the table, bit by bit, complements every set.
        mirrored = np.packbits(np.unpackbits(holds_one[::-1][words].byteswap().view(np.uint8)), bitorder="little")
        both = is_closed[words] & mirrored.view(np.uint64)
        if both.any():
            at = both.argmax()
            first = int(words[at]) * 64 + int(both[at]).bit_length() - 1
            nodes = [(1 << v, senders) for v, senders in enumerate(heard)]
            return first, _largest_closed(nodes, r, (1 << len(heard)) - 1 & ~first)
    return None


def _largest_closed(nodes: list[tuple[int, int]], r: int, mask: int) -> int:
    """The largest closed set inside `mask`. A node is its bit, and the set that it hears."""
    before = -1
    while mask and mask != before:
        before = mask
        for bit, senders in nodes:
            if mask & bit and (senders & ~mask).bit_count() > r:
                mask ^= bit
    return mask


def _closed_sets(heard: Heard, real: int, r: int) -> np.ndarray:
    """The table that says which sets are closed.

    A set's low nodes pick its bit in a row, and its high nodes the row. Nodes from `real` on are padding.
    """
    n = len(heard)
    low = min(n, max(_WORD, min(_ROW, n // 2)))
    senders = np.array(heard, np.uint32)[:, None]
    places = np.arange(1 << low, dtype=np.uint32)
    outside = np.bitwise_count(senders & ~places & np.uint32((1 << low) - 1)).astype(np.int8)
    outside[:low][places >> np.arange(low)[:, None] & 1 == 0] = -1  # a set asks nothing of a node that it lacks
    # passes[v, k]: the row in which v may hear k - 1 low nodes outside. The last row asks nothing.
    passes = _pack(outside[:, None] < np.arange(low + 2, dtype=np.int8)[:, None])
    table = np.zeros((1 << n - low, 1 << low - _WORD), np.uint64)
    for start in range(0, len(table), _ROWS):
        rows = np.arange(start, min(len(table), start + _ROWS), dtype=np.uint32)
        spare = np.clip(r + 1 - np.bitwise_count(senders >> np.uint32(low) & ~rows).astype(np.int8), 0, low + 1)
        spare[low:][rows >> np.arange(n - low)[:, None] & 1 == 0] = low + 1
        alive = np.flatnonzero(spare[low:].all(0))
        part = np.repeat(_pack(places < 1 << real)[None], len(alive), 0)
        for v in range(n):
            part &= passes[v].take(spare[v, alive], 0)
        table[start + alive] = part
    table[0, 0] &= ~np.uint64(1)  # the empty set does not count
    return table.ravel()


def _pack(bits: np.ndarray) -> np.ndarray:
    return np.packbits(bits, axis=-1, bitorder="little").view(np.uint64)
