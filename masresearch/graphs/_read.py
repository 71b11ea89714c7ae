"""A user's own graph, from a file."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx

from .._util.errors import InputError
from .._util.progress import notice
from ..sources._internal import as_name, delimited, key, read_text

_HEADERS = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("sender", "receiver"),
    ("node1", "node2"),
    ("node 1", "node 2"),
    ("node a", "node b"),
    ("u", "v"),
)
_WEIGHT = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|", re.IGNORECASE)
Line = tuple[int, list[str]]


def read_graph(path: str | Path, directed: bool = False) -> nx.Graph:
    """An edge list as text or CSV, GraphML, or node-link JSON. u→v means that v hears u.

    A list is undirected unless `directed`; the other two formats say which they are. Weights, loops and parallel edges
    count for nothing, and are dropped. Every node's name is a string.
    """
    path = Path(path).expanduser()
    text = unicodedata.normalize("NFC", read_text(path))
    if "\0" in text:
        raise InputError(f"{path.name} is not text. Save it as CSV, GraphML or node-link JSON.")
    start, suffix = text.lstrip()[:1], path.suffix.lower()
    if start == "<" or suffix == ".graphml":
        graph = _graphml(text, path.name, directed)
    elif start in ("{", "[") or suffix == ".json":
        graph = _node_link(text, path.name, directed)
    else:
        graph = _build([], _edge_list(text, path.name), directed)
    if not len(graph):
        raise InputError(f"{path.name} has no nodes.")
    # Either is more often a slip than meant, and either changes the robustness.
    if alone := list(nx.isolates(graph)):
        notice(f"{path.name}: {len(alone)} of the nodes have no edge, such as {alone[0]!r}.")
    spellings: dict[str, str] = {}
    for node in graph:
        if (other := spellings.setdefault(unicodedata.normalize("NFKC", node).casefold().strip("."), node)) != node:
            notice(f"{path.name}: {other!r} and {node!r} are taken as two nodes.")
    return graph


def _build(nodes: list[str], edges: Any, directed: bool) -> nx.Graph:
    graph = nx.empty_graph(nodes, nx.DiGraph if directed else nx.Graph)
    for u, v in edges:
        graph.add_nodes_from(filter(None, (u, v)))
        if u and v and u != v:
            graph.add_edge(u, v)
    return graph


def _agree(stated: bool, directed: bool, name: str) -> bool:
    if directed and not stated:
        raise InputError(f"{name} says that its graph is undirected. Change that, or leave out --directed.")
    return stated


def _graphml(text: str, name: str, directed: bool) -> nx.Graph:
    try:
        found = nx.parse_graphml(text.strip())
    except (ParseError, nx.NetworkXError, ValueError, KeyError) as error:
        raise InputError(f"{name} is not valid GraphML: {error}.") from error
    return _build(list(found), found.edges(), _agree(found.is_directed(), directed, name))


def _node_link(text: str, name: str, directed: bool) -> nx.Graph:
    try:
        stored = json.loads(text)
        nodes = [as_name(node["id"] if isinstance(node, dict) else node) for node in stored.get("nodes", [])]
        links = stored["edges" if "edges" in stored else "links"]
        edges = [(as_name(link["source"]), as_name(link["target"])) for link in links]
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f'{name} is not node-link JSON ({error!r}). It needs "edges" or "links", each with a "source" and a '
            '"target", and may have "nodes", each with an "id".'
        ) from error
    known = set(nodes)
    if "" in known or not all(map(all, edges)):
        raise InputError(f"{name}: an id, a source or a target is empty.")
    if known and (strangers := [end for edge in edges for end in edge if end not in known]):
        raise InputError(f'{name}: an edge ends at {strangers[0]!r}, which is not the id of any of the "nodes".')
    if not isinstance(stated := stored.get("directed", directed), bool):
        raise InputError(f'{name}: "directed" must be true or false, not {stated!r}.')
    return _build(nodes, edges, _agree(stated, directed, name))


def _edge_list(text: str, name: str) -> Iterator[tuple[str, str]]:
    """An edge a line. A line with one name is a node on its own."""
    lines = text.replace("\x1a", "").splitlines()
    lines = ["" if line.lstrip().startswith(("#", "%", "sep=")) else re.sub(r"\{.*\}\s*$", "", line) for line in lines]
    tries = {
        each: list(enumerate(csv.reader(lines[:100], delimiter=each, skipinitialspace=True), 1)) for each in "\t;|,"
    }
    delimiter = max(tries, key=lambda each: sum(len(cells) > 1 for _, cells in tries[each]))
    spaced = [(at, line.partition(" #")[0].split()) for at, line in enumerate(lines, 1)]
    # A title may hold a comma, but then few other lines do.
    parted = 2 * sum(len(cells) > 1 for _, cells in tries[delimiter]) >= sum(len(c) > 1 for _, c in spaced[:100])
    found = delimited((f"{line}\n" for line in lines), delimiter, name) if parted else spaced
    rows = [(at, names) for at, cells in found if any(names := list(map(as_name, cells)))]
    for index, (_, cells) in enumerate(rows[:100]):
        keys = list(map(key, cells))
        # u and v may well be nodes, so they head only the first row.
        for pair in _HEADERS[: -1 if index else None]:
            if set(pair) <= set(keys):
                first, second = map(keys.index, pair)
                padded = ([*row, *[""] * len(cells)] for _, row in rows[index + 1 :] if row != cells)
                return ((row[first], row[second]) for row in padded)
    return _without_header(rows, name)


def _without_header(rows: list[Line], name: str) -> Iterator[tuple[str, str]]:
    advice = "Head the two columns source and target, and start any other line with #."
    ends = [end for _, cells in rows[1:] for end in cells[:2] if end]
    if ends and all(map(str.isdigit, ends)) and not any(map(str.isdigit, rows[0][1][:2])):
        raise InputError(
            f"{name}, line {rows[0][0]}: cannot tell if {rows[0][1][0]!r} is a node or a heading. {advice}"
        )
    for at, cells in rows:
        if any(cells[3:]) or not all(map(_WEIGHT.fullmatch, cells[2:])):
            raise InputError(f"{name}, line {at}: expected two names and at most a weight. {advice}")
        yield cells[0], cells[1] if len(cells) > 1 else ""
    if any(any(cells[2:]) for _, cells in rows):
        notice(f"{name}: the third column is taken as a weight, and ignored.")
    if rows and ends and not set(rows[0][1][:2]) & set(ends):
        notice(f"{name}, line {rows[0][0]}: no other edge meets {rows[0][1][0]!r}. If it is a heading: {advice}")
