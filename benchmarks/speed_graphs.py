"""Exact robustness and simulated SAC, each beside its peers in one run. No model is loaded."""

import math
import statistics
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from _common import publish, workspace

import masresearch as mr
from masresearch import studies
from masresearch.graphs import _robustness
from masresearch.studies import Setting, Simulated, _simulation

PATIENCE = 20  # seconds that HiGHS gets for a graph. Where it runs out, the ratio is a lower bound.


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The best of three runs, or the one run of what is slow."""
    times = []
    while len(times) < 3 and sum(times) < 0.5:
        _robustness._weakest_pair.cache_clear()
        began, result = time.perf_counter(), work()
        times.append(time.perf_counter() - began)
    return min(times), result


def peak(work: Callable[[], Any]) -> float:
    """Megabytes that Python and NumPy allocate."""
    _robustness._weakest_pair.cache_clear()
    tracemalloc.start()
    work()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(most / 1e6, 1)


def all_pairs(heard: tuple[int, ...]) -> int:
    """Each set's reach is worked out once, which is this method at its best."""
    full = (1 << len(heard)) - 1
    reach = [max((0, *((h & ~s).bit_count() for v, h in enumerate(heard) if s >> v & 1))) for s in range(full + 1)]
    best = len(heard)
    for first in range(1, full):
        second = rest = full ^ first
        while second:
            best, second = min(best, max(reach[first], reach[second])), second - 1 & rest
    return best


def subset_table(heard: tuple[int, ...]) -> int:
    sets = np.arange(1 << len(heard), dtype=np.uint32)
    reach = np.zeros(len(sets), np.uint8)
    for v, senders in enumerate(heard):
        holding = reach.reshape(-1, 2, 1 << v)[:, 1]
        np.maximum(holding, np.bitwise_count(~sets.reshape(-1, 2, 1 << v)[:, 1] & np.uint32(senders)), out=holding)
    reach[0] = 255
    least = reach.copy()
    for v in range(len(heard)):
        halves = least.reshape(-1, 2, 1 << v)
        np.minimum(halves[:, 1], halves[:, 0], out=halves[:, 1])
    return int(np.maximum(reach, least[::-1]).min())


def program(heard: tuple[int, ...]) -> int | None:
    pair, low = _robustness._solve(heard, 0, len(heard), PATIENCE)
    return low if pair and _robustness._worth(heard, pair) == low else None


def robustness() -> Iterator[dict[str, Any]]:
    peers = [(all_pairs, [13]), (program, [7, 13, 18, 24, 30]), (subset_table, [18, 20, 22, 24])]
    for peer, n, p in ((peer, n, p) for peer, sizes in peers for n in sizes for p in (0.25, 0.5, 0.8)):
        graph = mr.topology("random", n, p=p)
        ours, theirs = partial(mr.robustness, graph), partial(peer, _robustness._heard(graph))
        (fast, value), (slow, expected) = timed(ours), timed(theirs)
        if expected not in (value, None):
            raise RuntimeError(f"{peer.__name__} finds {expected}, and we find {value}, at n = {n} and p = {p}.")
        row = {"peer": peer.__name__, "n": n, "p": p, "robustness": value, "ms": round(1e3 * fast, 2)}
        row |= {"peer ms": round(1e3 * slow, 1), "peer finished": expected is not None, "ratio": round(slow / fast, 1)}
        yield row | {"MB": peak(ours), "peer MB": peak(theirs) if peer is subset_table else math.nan}


def per_agent(setting: Setting, questions: int) -> float:
    """The same work as `simulate`, with both guarantees checked in each round."""
    graph = setting._draw(0)
    world = _simulation._world(
        Simulated(), 0.8, (questions, setting.n), setting.attackers, None, np.random.default_rng(0)
    )
    neighbours, right = [list(graph.adj[v]) for v in graph], 0
    for scores, answers, attacks in zip(*(each.tolist() for each in world), strict=True):
        honest, checks = [v for v in graph if not attacks[v]], []
        for _ in range(6):
            new, kept, resilient = list(answers), nx.empty_graph(honest, nx.DiGraph), 0
            for v in honest:
                senders = mr.sac_keep(
                    scores[v][answers[v]], {u: scores[v][answers[u]] for u in neighbours[v]}, setting.f
                )
                votes = Counter([answers[v], *(answers[u] for u in senders)])
                new[v] = max(votes, key=lambda answer: votes[answer] * scores[v][answer])
                kept.add_edges_from((u, v) for u in senders if not attacks[u])
                resilient += any(answers[u] == 0 for u in senders)
            answers = new
            checks.append((resilient, sum(not heard for _, heard in nx.condensation(kept).in_degree) == 1))
        right += answers.count(0)
    return right / questions / setting.n


def simulation() -> Iterator[dict[str, Any]]:
    for n, questions in ((1000, 100), (10_000, 10)):
        setting = Setting(mr.topology("sparse", n, f=2), n, f=2, attackers=n // 10)
        ours = partial(studies.simulate, [setting], [0.8], questions=questions)
        fast, slow = timed(ours)[0], timed(partial(per_agent, setting, questions))[0]
        row = {"agents": n, "questions": questions, "edges": setting.graph.number_of_edges(), "s": round(fast, 2)}
        yield row | {"peer s": round(slow, 1), "ratio": round(slow / fast, 1), "MB": peak(ours)}


def main() -> None:
    work, table = workspace(__doc__), pd.DataFrame(robustness())
    publish(work, "speed_robustness", table)
    print(table.groupby("peer")["ratio"].agg(["min", statistics.geometric_mean]).round(1))
    publish(work, "speed_simulation", pd.DataFrame(simulation()))


if __name__ == "__main__":
    main()
