"""What robustness costs in edges."""

from collections.abc import Iterable, Sequence

import networkx as nx
import pandas as pd

from .._util.progress import progress
from .._util.seeds import rng
from ..graphs import robustness
from ..graphs._robustness import is_robust
from ..graphs._topologies import check_f
from ..stats import rate
from ._metrics import Metric, summary_of


def edges_and_robustness(graphs: Iterable[nx.Graph]) -> pd.DataFrame:
    """A row for each of the `graphs`. Node connectivity is there to show that it is no stand-in for robustness."""
    return pd.DataFrame(
        {
            "graph": graph.name,
            "nodes": len(graph),
            "edges": graph.number_of_edges(),
            "connectivity": nx.node_connectivity(graph),
            "robustness": robustness(graph),
        }
        for graph in progress(graphs, "graphs")
    )


def robust_chance(n: int, fs: Sequence[int], ps: Sequence[float], *, draws: int = 200, seed: int = 0) -> pd.DataFrame:
    """The chance that an Erdős–Rényi graph is (F+1)-robust.

    Args:
        n: The nodes.
        fs: The values of F.
        ps: The chances of an edge.
        draws: How many graphs are drawn for each.
        seed: Of those draws.

    Returns:
        An estimate for each F and p.
    """
    for f in fs:
        check_f(n, f)
    rows = []
    for p in progress(ps, "random graphs"):
        draw = rng("robust chance", n, p, seed)
        graphs = [nx.gnp_random_graph(n, p, seed=draw) for _ in range(draws)]
        for f in fs:
            estimate = rate([is_robust(graph, f + 1) for graph in graphs])
            rows.append(({"nodes": n, "F": f, "p": p}, Metric("chance"), estimate))
    return summary_of(rows, "Clopper–Pearson")
