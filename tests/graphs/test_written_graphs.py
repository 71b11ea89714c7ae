"""Any graph that networkx or pandas writes, with its usual options, reads back the same or is refused."""

import json
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from masresearch import InputError
from masresearch.graphs import read_graph

CASES = Path(__file__).parents[1] / "cases" / "graphs"
NAMES = {
    "numbers": list(range(7)),
    "from one": list(range(1, 8)),
    "words": ["planner", "coder", "Zoë", "NA", "critic", "x-1", "a.b"],
    "numbered": [f"Agent {number}" for number in range(7)],
    "places": ["New York", "Oslo", "Los Angeles", "Rio de Janeiro", "San José", "Lima", "San Diego"],
    "teams": ["Red Team", "Blue Team", "Green Team", "judge", "Agent 1", "Agent 2", "user"],
    "tuples": [divmod(number, 3) for number in range(7)],
    "roles": [(role, number) for role in ("coder", "critic") for number in range(4)][:7],
}


def matrix(graph, path, mark, **options):
    nx.to_pandas_adjacency(nx.relabel_nodes(graph, str)).to_csv(path, sep=mark, **options)


WRITERS = {
    "g.adjlist": lambda graph, path, mark: nx.write_adjlist(graph, path, delimiter=mark),
    "multiline.adjlist": lambda graph, path, mark: nx.write_multiline_adjlist(graph, path, delimiter=mark),
    "multiline.txt": lambda graph, path, mark: nx.write_multiline_adjlist(graph, path, delimiter=mark),
    "g.edgelist": lambda graph, path, mark: nx.write_edgelist(graph, path, delimiter=mark),
    "bare.edgelist": lambda graph, path, mark: nx.write_edgelist(graph, path, delimiter=mark, data=False),
    "weighted.edgelist": lambda graph, path, mark: nx.write_weighted_edgelist(graph, path, delimiter=mark),
    "edges.csv": lambda graph, path, mark: nx.to_pandas_edgelist(graph).to_csv(path, sep=mark, index=False),
    "indexed.edges.csv": lambda graph, path, mark: nx.to_pandas_edgelist(graph).to_csv(path, sep=mark),
    "matrix.csv": matrix,
    "headed.csv": lambda graph, path, mark: matrix(graph, path, mark, index=False),
    "g.graphml": lambda graph, path, _: nx.write_graphml(graph, path),
    "g.gexf": lambda graph, path, _: nx.write_gexf(graph, path),
    "g.gml": lambda graph, path, _: nx.write_gml(nx.relabel_nodes(graph, str), path),
    "g.json": lambda graph, path, _: path.write_text(json.dumps(nx.node_link_data(nx.relabel_nodes(graph, str)))),
    "g.net": lambda graph, path, _: nx.write_pajek(nx.relabel_nodes(graph, str), path),
}


@st.composite
def graphs(draw):
    shape = nx.gnp_random_graph(draw(st.integers(3, 7)), draw(st.sampled_from([0.3, 0.6, 1])), draw(st.integers(0, 99)))
    shape = shape.to_directed() if draw(st.booleans()) else shape
    shape.remove_edges_from(list(shape.edges)[: draw(st.integers(0, 2))])
    assume(shape.size() > 1)
    nx.set_edge_attributes(shape, draw(st.sampled_from([{}, 1, 0.5])), "weight")
    return nx.relabel_nodes(shape, dict(enumerate(draw(st.permutations(NAMES[draw(st.sampled_from(list(NAMES)))])))))


def same(found, graph):
    graph = nx.relabel_nodes(graph, str)
    return set(found) == set(graph) and found.edges == graph.edges


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=40)
@given(graph=graphs(), mark=st.sampled_from(" ,\t;"))
def test_a_written_graph_reads_back_the_same_or_is_refused(tmp_path_factory, name, graph, mark):
    path = tmp_path_factory.getbasetemp() / name
    WRITERS[name](graph, path, mark)
    if "edge" in name:  # such a list has no node without an edge
        graph.remove_nodes_from(list(nx.isolates(graph)))
    try:
        found = read_graph(path, graph.is_directed())
    except InputError:
        assert mark == " " or name == "g.net" or all(isinstance(node, int) for node in graph), path.read_text()
    else:
        assert same(found, graph), path.read_text()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("grid.adjlist", nx.grid_2d_graph(3, 3)),
        ("colons.adjlist", nx.complete_graph("abc")),
        ("multiline.adjlist", nx.complete_graph(4)),
    ],
)
def test_the_cases(name, expected):
    assert same(read_graph(CASES / name), expected)


@pytest.mark.parametrize(
    "text",
    [
        "Agent 0: Agent 1, Agent 2\nAgent 1: Agent 3\nAgent 3:\n",
        "# our team\n'Agent 0': ['Agent 1', 'Agent 2']\n'Agent 1': ['Agent 3']\n",
        "Agent 0,Agent 1,Agent 2\nAgent 1,Agent 3\n",
        "Agent 0;Agent 1;Agent 2\nAgent 1;Agent 3\nAgent 2\nAgent 3\nAgent 3\n",
        "Agent 1: Agent 3\nAgent 0: Agent 1\nAgent 2: Agent 0\nAgent 3: Agent 1\n",
    ],
)
def test_typed_names_with_spaces(tmp_path, text):
    (tmp_path / "g.adjlist").write_text(text)
    assert same(read_graph(tmp_path / "g.adjlist"), nx.path_graph([f"Agent {number}" for number in (2, 0, 1, 3)]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.adjlist", (CASES / "spaces.adjlist").read_text()),
        ("g.adjlist", "New York Oslo Lima\nOslo Lima\nLima\n"),
        ("g.adjlist", "Agent 0: Agent 1 Agent 2\nAgent 1: Agent 2\n"),
        ("g.txt", "hub Agent 1\nhub Agent 2\n"),
        ("g.txt", "hub Agent 1 {}\njudge Agent 2 {}\n"),
    ],
)
def test_names_that_spaces_cut_apart_are_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="part the names with commas"):
        read_graph(tmp_path / name)
