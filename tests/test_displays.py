"""What objects show of themselves in a notebook."""

import pickle
from dataclasses import replace
from xml.etree import ElementTree

import networkx as nx
import pandas as pd
from IPython.core.formatters import DisplayFormatter

import masresearch as mr
from masresearch import audit, graphs, reports

MARKUP = "<b>x</b>"


def shown(thing, kind="text/html"):
    return DisplayFormatter().format(thing)[0][kind]


def test_a_studys_table_shows_its_estimates_and_a_part_of_it_shows_rows(boxes, team):
    study = {"teams": {MARKUP: team, "b": team}, "tasks": boxes, "topologies": "merg", "protocols": "debate"}
    table = mr.run_study(study, rounds=1)
    page = shown(table)
    assert reports.overview(table)["honest agents (%)"][0].digits in page
    assert "24 runs in 2 settings" in page and "scripted" in page and MARKUP not in page
    assert type(table) is pd.DataFrame and "q0" in shown(table.head()[["question"]])
    assert pickle.loads(pickle.dumps(table)).equals(table)
    del table["question"]
    assert "<td>debate</td>" in shown(table) or "<td>scripted</td>" in shown(table)


def test_a_graph_is_drawn_with_its_robustness(tmp_path):
    graph = mr.topology("merg", 7)
    picture = ElementTree.fromstring(shown(graph, "image/svg+xml"))
    assert type(graph) is nx.Graph and len(picture.findall("{*}circle")) == 7 and len(picture.findall("{*}path")) == 18
    assert "robustness 4" in picture.findtext("{*}text")
    graph.remove_edges_from(list(graph.edges(6)))
    assert "robustness 0" in shown(graph, "image/svg+xml")
    (tmp_path / "own.csv").write_text(f"source,target\n{MARKUP},b\nb,c\nc,d\n")
    own = ElementTree.fromstring(shown(graphs.read_graph(tmp_path / "own.csv"), "image/svg+xml"))
    assert MARKUP in own.itertext()


def test_a_team_and_a_pipeline_list_their_parts(team, panel, model, box_reference):
    team = replace(team, strong=replace(team.strong, system=MARKUP))
    assert "50%" in shown(team) and "&lt;b&gt;" in shown(team) and "{question}" not in repr(team)
    page = shown(audit.Pipeline(panel, audit.Committee(model, box_reference), budget=0.3))
    assert all(part in page for part in ("30% of the agents", "2 of 5", "5 auditors", "12 passages"))
    assert "Selection" not in shown(audit.Pipeline(None, None))
