"""How central each node is."""

from collections.abc import Hashable

import networkx as nx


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
    # Rounded, so that nodes in the same position tie exactly and a seeded draw can part them.
    return {v: round(sum(m[v] / top for m, top in zip(measures, tops, strict=True)) / 3, 9) for v in graph}
