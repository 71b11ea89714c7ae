import json
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import masresearch as mr
from masresearch import graphs
from masresearch.graphs import _robustness, _strengthen

CASES = Path(__file__).parents[1] / "cases" / "graphs"
EDGES = [("Zoë", "NA"), ("NA", "7"), ("7", "Zoë"), ("7", "007")]
KITE = nx.Graph(EDGES)
medium = st.builds(nx.gnp_random_graph, st.integers(17, 18), st.floats(0.15, 0.9), st.integers(0, 999), st.booleans())


def listed(pattern, top=""):
    return top + "".join(pattern.format(*edge) for edge in EDGES)


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (listed("{} {}\n", "# agents\n\n"), "utf-8"),
        (listed("{} {} {{'weight': 1, 'kind': 2}}\n"), "utf-8"),
        (listed("{}\t{}\t0.5\r\n"), "utf-16"),
        (listed("{0}, {1}\n{1}, {0}\n{0}, {0}\n"), "utf-8-sig"),
        (listed("{};{};0,5\r\n;;\r\n", "Our team, March\n Source ;TARGET;weight\r\n"), "cp1252"),
        (listed('x,"{1}","{0}"\n', "note,to,from\n"), "utf-8"),
        ("\n".join(nx.generate_graphml(KITE)), "utf-8"),
        (json.dumps(nx.node_link_data(KITE, edges="links")), "utf-16"),
        (json.dumps(nx.node_link_data(KITE, edges="edges")), "utf-8"),
        ("\n".join(nx.generate_gml(KITE)), "utf-8"),
        ("\n".join(nx.generate_gexf(KITE)), "utf-16"),
        (nx.to_pandas_adjacency(KITE).to_csv(), "utf-8"),
        (nx.to_pandas_adjacency(KITE, dtype=bool).iloc[::-1].to_csv(sep=";", index_label="agent"), "utf-8"),
        (nx.to_pandas_adjacency(KITE, dtype=int).to_csv(index=False), "utf-8"),
        (nx.to_pandas_edgelist(KITE).to_csv(), "utf-8"),
        (nx.to_pandas_adjacency(KITE).to_csv(lineterminator=",\n"), "utf-8"),
        (f"```csv\n{nx.to_pandas_edgelist(KITE).to_csv(index=False)}```\n", "utf-8"),
        (pd.DataFrame(EDGES).to_csv(), "utf-8"),
    ],
)
def test_a_graph_reads_the_same_however_it_was_saved(tmp_path, content, encoding):
    (tmp_path / "g").write_bytes(content.encode(encoding))
    assert nx.utils.graphs_equal(graphs.read_graph(tmp_path / "g"), KITE)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cycle4.gml", nx.cycle_graph("abcd")),
        ("cycle6.adjlist", nx.cycle_graph("012345")),
        ("hash_name.csv", nx.cycle_graph(["ops", "dev", "#help"])),
        ("k4_pandas_index.csv", nx.complete_graph("0123")),
        ("triangle_matrix.csv", nx.cycle_graph("012")),
    ],
)
def test_the_cases(name, expected):
    assert nx.utils.graphs_equal(graphs.read_graph(CASES / name), expected)


WRITERS = {
    "g.adjlist": lambda graph: "\n".join(nx.generate_adjlist(graph)),
    "g.gml": lambda graph: "\n".join(nx.generate_gml(graph)),
    "g.gexf": lambda graph: "\n".join(nx.generate_gexf(graph)),
    "labelled.csv": lambda graph: nx.to_pandas_adjacency(graph).to_csv(),
    "headed.csv": lambda graph: nx.to_pandas_adjacency(graph).to_csv(index=False),
    "bare.txt": lambda graph: nx.to_pandas_adjacency(graph).to_csv(
        sep=" ", index=False, header=False, float_format="%e"
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("directed", [False, True])
def test_random_graphs_come_back_as_they_were_written(tmp_path, name, directed):
    for seed in range(30):
        graph = nx.relabel_nodes(nx.gnp_random_graph(3 + seed % 5, 0.6, seed, directed), str)
        (tmp_path / name).write_text(WRITERS[name](graph))
        found = graphs.read_graph(tmp_path / name, directed)
        assert found.adj.keys() == graph.adj.keys() and found.edges == graph.edges


@pytest.mark.parametrize(
    ("content", "format", "edges"),
    [
        ("0 1 1\n1 2 1\n2 0 1\n", None, "01 02 12"),
        ("0 1\n1 2\n", None, "01 12"),
        ("0 1 2\n1 2 3\n2 3 1\n", "edges", "01 12 23"),
        ("0: 1 2\n1: 3\n", "adjlist", "01 02 13"),
        ("0 2 0\n2 0 5\n0 5 0\n", None, "01 12"),
        ("0,1\na,b\nb,c\n", None, "ab bc"),
        ("#source target\na b #first\n#b c\nb #c\n", None, "ab b#c"),
    ],
)
def test_lists_that_look_alike(tmp_path, content, format, edges):
    (tmp_path / "g").write_text(content)
    assert sorted(u + v for u, v in graphs.read_graph(tmp_path / "g", format=format).edges) == edges.split()


def test_direction_and_lone_nodes(tmp_path, caplog):
    (tmp_path / "g").write_text("target,source\nb,a\nc,\n")
    graph = graphs.read_graph(tmp_path / "g", directed=True)
    assert (list(graph.edges), len(graph)) == ([("a", "b")], 3) and "no edge, such as 'c'" in caplog.text
    (tmp_path / "g").write_text("\n".join(nx.generate_graphml(graph)))
    assert graphs.read_graph(tmp_path / "g").is_directed()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a b\nb c d\n", "line 2: expected two names"),
        ("left,right\n0,1\n1,2\n", "line 1: cannot tell"),
        ("# nothing\n", "no nodes"),
        ("<graphml><graph>", "not valid GraphML"),
        ('{"nodes": [{"id": "a"}], "links": [{"source": 0, "target": "a"}]}', "ends at '0'"),
        ('{"nodes": []}', "not node-link JSON"),
        ("graph [ node [", "not valid GML"),
        ("<gexf><graph>", "not valid GEXF"),
        ((CASES / "path3.dot").read_text(), "DOT format"),
        ("*Vertices 2\n1 a\n2 b\n*Edges\n1 2\n", "Pajek format"),
        ("%%MatrixMarket matrix coordinate pattern symmetric\n3 3 1\n2 1\n", "Matrix Market format"),
        ((CASES / "cycle6.adjlist").read_text(), "line 1: cannot tell if '5' is a weight or a node"),
        ("0,0,1\n1,0,2\n2,0,3\n3,1,2\n", "first column numbers the rows"),
        ("0 1 0\n0 0 1\n1 0 0\n", "links '0' to '1', but not '1' to '0'"),
        (",a,b,c\na,n/a,1,1\nb,1,0,1\nc,1,1,0\n", "A matrix holds only numbers"),
        ("1 -> 2\n2 -> 3\n", "line 1: .* no arrow"),
        ("a: b\nb: c\n", "--format adjlist"),
        ("a,b\n#help,a\n", "line 2: cannot tell if '#help' is a node"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, content, cause):
    (tmp_path / "g").write_text(content)
    with pytest.raises(mr.InputError, match=cause):
        graphs.read_graph(tmp_path / "g")


def reach(graph, nodes):
    senders = graph.pred if graph.is_directed() else graph.adj
    return max(len(set(senders[v]) - nodes) for v in nodes)


@given(medium, st.sampled_from([0, 0.06]))
def test_bounds_hold_the_exact_value(graph, seconds):
    exact = mr.robustness(graph)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_robustness, "QUICK", 16)
        bounds = graphs.robustness_bounds(graph, seconds)
    first, second = bounds.witness
    assert bounds.low <= exact <= bounds.high == max(reach(graph, first), reach(graph, second))
    assert not first & second


def test_a_large_sparse_graph_is_proven_robust():
    bounds = graphs.robustness_bounds(nx.Graph(list(mr.topology("sparse", 1000, f=2).edges)[::-1]), seconds=30)
    assert (bounds.low, bounds.high) == (3, 3)


@given(
    st.builds(nx.gnp_random_graph, st.integers(7, 11), st.floats(0, 0.7), st.integers(0, 999), st.booleans()),
    st.integers(0, 3),
    st.sampled_from([0, 6, 18]),
)
def test_the_added_edges_are_new_and_enough(graph, f, search):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_strengthen, "_SEARCH", search)
        added = graphs.edges_to_add(graph, f)
    before = graph.number_of_edges()
    graph.add_edges_from(added)
    assert mr.robustness(graph) > f and graph.number_of_edges() == before + len(added)


def test_a_heading_that_lacks_one_end_is_refused(tmp_path):
    (tmp_path / "team.csv").write_text("source,weight\nplanner,1.5\ncoder,2\n")
    with pytest.raises(mr.InputError, match="line 1: this heading names only one end"):
        graphs.read_graph(tmp_path / "team.csv")


def test_the_command(command, tmp_path):
    nx.write_edgelist(nx.wheel_graph(7), tmp_path / "g")
    found = json.loads(command("graph", tmp_path / "g", "--json", "--f", 2, "--figure", tmp_path / "g.png").stdout)
    assert [found[key] for key in ("nodes", "edges", "robustness", "tolerates")] == [7, 12, 2, 1]
    assert 1 <= len(found["add"]) <= 3 and (tmp_path / "g.png").stat().st_size
    nx.write_edgelist(nx.gnp_random_graph(200, 0.5, seed=0), tmp_path / "g")
    assert "These are bounds" in command("graph", tmp_path / "g", "--seconds", 0.2).stdout
