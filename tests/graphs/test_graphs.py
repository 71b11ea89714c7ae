import math
from itertools import product

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import masresearch as mr
from masresearch import graphs
from masresearch.graphs import _robustness


def reach(graph, nodes):
    senders = graph.pred if graph.is_directed() else graph.adj
    return max(len(set(senders[v]) - nodes) for v in nodes)


def brute_force(graph):
    labellings = (dict(zip(graph, each, strict=True)) for each in product("ab-", repeat=len(graph)))
    pairs = ([{v for v in graph if labels[v] == side} for side in "ab"] for labels in labellings)
    return min(max(reach(graph, a), reach(graph, b)) for a, b in pairs if a and b)


small = st.builds(nx.gnp_random_graph, st.integers(2, 7), st.floats(0.3, 1), st.integers(0, 999), st.booleans())


@given(small)
def test_robustness_and_its_witness_agree_with_brute_force(graph):
    first, second = graphs.witness(graph)
    assert first and second and not first & second
    assert mr.robustness(graph) == brute_force(graph) == max(reach(graph, first), reach(graph, second))


@pytest.mark.parametrize("n", [3, 6, 7, 10, 13, 15])
@pytest.mark.parametrize(("p", "directed"), [(0.3, False), (0.6, True), (0.8, False)])
def test_the_three_exact_methods_agree(n, p, directed):
    heard = _robustness._heard(nx.gnp_random_graph(n, p, seed=n, directed=directed))
    exact = _robustness._worth(heard, _robustness._solve(heard, 0, n)[0])
    for r in range(n):
        for pair in (_robustness._by_table(heard, r), _robustness._by_branching(heard, r, math.inf)):
            assert bool(pair) == (r >= exact)
            assert not pair or (all(pair) and not pair[0] & pair[1] and _robustness._worth(heard, pair) <= r)


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        *((mr.topology(name, 7), r) for name, r in [("chain", 1), ("cycle", 1), ("star", 1), ("wheel", 2)]),
        (nx.complete_bipartite_graph(3, 4), 2),
        (nx.petersen_graph(), 1),
        (nx.complete_graph(8), 4),
        (nx.complete_graph(60), 30),
        (nx.wheel_graph(26), 2),
        (nx.empty_graph(3), 0),
        (nx.MultiGraph([("a", "b"), ("a", "b"), ("a", "a"), ("b", (1, 2))]), 1),
        (nx.DiGraph([(0, 1), (0, 2)]), 1),
        (nx.DiGraph([(1, 0), (2, 0)]), 0),
    ],
)
def test_known_values(graph, expected):
    assert mr.robustness(graph) == expected


def test_a_merg_is_as_robust_as_can_be_with_the_published_edge_counts():
    assert [mr.topology("merg", n).number_of_edges() for n in range(3, 12)] == [3, 5, 9, 11, 18, 21, 30, 33, 45]
    for n in range(1, 17):
        assert mr.robustness(mr.topology("merg", n)) == math.ceil(n / 2)


@given(
    st.sampled_from(["circulant", "erdos_renyi", "sparse"]), st.integers(7, 12), st.integers(0, 3), st.integers(0, 99)
)
def test_robust_families_are_robust_and_repeatable(name, n, f, seed):
    graph = mr.topology(name, n, f=f, seed=seed)
    assert mr.robustness(graph) >= f + 1
    assert graph.edges == mr.topology(name, n, f=f, seed=seed).edges


@given(st.sampled_from(graphs.TOPOLOGIES), st.integers(1, 9))
def test_every_topology_is_connected_on_the_nodes_asked_for(name, n):
    graph = mr.topology(name, n)
    assert sorted(graph) == list(range(n)) and nx.is_connected(graph) and not nx.number_of_selfloops(graph)


def test_a_circulant_graph_joins_each_node_to_the_next_2f_plus_1():
    assert set(mr.topology("circulant", 15, f=1)[0]) == {1, 2, 3, 12, 13, 14}
    directed = mr.topology("circulant", 9, f=1, directed=True)
    assert set(directed.succ[8]) == {0, 1, 2} and mr.robustness(directed) == 2


def test_a_layered_graph_has_complete_layers_and_a_share_of_the_edges_between_them():
    graph = mr.topology("layered", 12, p=0.5)
    assert [graph.subgraph(range(start, start + 4)).size() for start in (0, 4, 8)] == [6, 6, 6]
    assert graph.size() == 3 * 6 + 3 * 8 and graph.edges != mr.topology("layered", 12, p=0.5, seed=1).edges


@pytest.mark.parametrize("p", [0.3, 0.8])
def test_a_random_graph_has_the_density_asked_for(p):
    assert nx.density(mr.topology("random", 60, p=p)) == pytest.approx(p, abs=0.04)


def test_bad_requests():
    with pytest.raises(ValueError, match="Leave it out for cycle"):
        mr.topology("cycle", 7, p=0.5)
    with pytest.raises(ValueError, match="Did you mean 'cycle'"):
        mr.topology("cylce", 7)
    with pytest.raises(ValueError, match="No graph of 7 nodes tolerates F = 4"):
        mr.topology("complete", 7, f=4)
    with pytest.warns(UserWarning, match="robustness 2, below F\\+1 = 4"):
        mr.topology("wheel", 7, f=3)


def test_the_hub_is_central_and_equal_seats_tie():
    ranks = graphs.centrality(mr.topology("star", 5))
    assert ranks[0] == 1 > ranks[1] == ranks[4]
