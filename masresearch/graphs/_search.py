"""Two exact ways to ask: are there two disjoint sets in which no node hears more than r nodes outside?

Such a set is *closed* here. A set of nodes is a bit mask, and `heard[v]` is the set that v hears.
"""

from functools import partial

import numpy as np

Heard = tuple[int, ...]
Pair = tuple[int, int]
_WORD, _ROW = 6, 12  # the nodes that index a bit within a word, and within a row of words
_ROWS = 2048  # at a time, which fits a processor's cache


class TooLong(Exception):
    pass


def by_branching(heard: Heard, r: int, steps: float) -> Pair | None:
    """Grows one set from each node in turn. It is quick on sparse graphs, and gives up after `steps`."""
    nodes = sorted(((1 << v, senders) for v, senders in enumerate(heard)), key=lambda node: node[1].bit_count())
    closed = partial(_largest_closed, nodes, r)
    left = (1 << len(heard)) - 1
    for seed, _ in nodes:
        # What the first set holds, what it may still hold, and what the second may.
        stack = [(seed, left, closed(left & ~seed))] if left & seed else []
        while stack:
            steps = steps - 1
            if steps < 0:
                raise TooLong
            first, room, second = stack.pop()
            if not second or first & ~room:
                continue
            lacking = [senders for bit, senders in nodes if first & bit and (senders & ~first).bit_count() > r]
            if not lacking:
                return first, second
            choices = max(lacking, key=lambda senders: (senders & ~room).bit_count()) & room & ~first
            bit = (free := choices & ~second or choices) & -free
            stack.append((first, closed(room ^ bit), second))
            stack.append((first | bit, room, closed(second ^ bit) if second & bit else second))
        left = closed(left & ~seed)  # no pair holds this node
    return None


def by_table(heard: Heard, r: int) -> Pair | None:
    """One bit for each of the 2^n sets, so 30 nodes take 128 MB."""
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
    """A set's low nodes pick its bit in a row, and its high nodes the row. Nodes from `real` on are padding."""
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
