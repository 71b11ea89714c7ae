"""A user's own graph, from a file."""

import io
import re
import unicodedata
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx

from .._util.decoding import read_text
from .._util.errors import InputError, unknown
from .._util.files import parse_json
from .._util.limits import too_deep
from .._util.progress import notice
from ..sources._labelled import as_name
from ._lists import listed_edges
from ._picture import showing_itself

_FORMATS = ("edges", "adjlist", "matrix", "graphml", "gexf", "gml", "json")
_STARTS = {
    "gexf": r"<.{0,2000}?gexf\b",
    "graphml": "<",
    "json": r"[{\[]",
    "gml": r"(?:(?:#|Creator|Version)[^\n]*\s+)*graph\s*\[",
}
# These would pass for lists of edges, and give another graph.
_FOREIGN = {
    "DOT": ((".dot", ".gv"), r"^\s*(?:strict\s+)?(?:di)?graph\b[^\n,;]*\s*\{(?!')"),
    "Pajek": ((".paj",), r"^\*vertices\b"),
    "Matrix Market": ((".mtx",), r"^%%MatrixMarket"),
    "graph6": ((".g6", ".s6"), r"^>>(?:graph|sparse)6<<"),
}


def read_graph(path: str | Path, directed: bool = False, format: str | None = None) -> nx.Graph:
    """Read your own topology from a file. An edge u→v means that v hears u.

    Args:
        path: An edge list, adjacency list or adjacency matrix as text or CSV, or GraphML, GEXF, GML or node-link JSON.
        directed: Whether a list or matrix is directed. The other formats say so themselves.
        format: "edges", "adjlist", "matrix", "graphml", "gexf", "gml" or "json". By default the file's ending and
            content decide, and a file that could be read in two ways is refused.

    Returns:
        A Graph or DiGraph whose nodes are strings. Weights, loops and parallel edges are dropped.

    Raises:
        InputError: If the file is unclear or damaged. The message names the line where it can.
    """
    if format is not None and format not in _FORMATS:
        raise unknown("format", format, _FORMATS)
    path = Path(path).expanduser()
    text = unicodedata.normalize("NFC", read_text(path))
    if "\0" in text:
        raise InputError(f"{path.name} is not text. Save it as CSV, GraphML or node-link JSON.")
    format = format or _format(path, text.lstrip()[:10_000])
    if format in ("graphml", "gexf", "gml"):
        graph = _by_networkx(text, path.name, format, directed)
    elif format == "json":
        graph = _node_link(text, path.name, directed)
    else:
        graph = _build([], listed_edges(text, path.name, format, directed), directed)
    if not len(graph):
        raise InputError(f"{path.name} has no nodes.")
    # Either is more often a slip than meant, and either changes the robustness.
    alone = list(nx.isolates(graph))
    if alone:
        notice(f"{path.name}: {len(alone)} of the nodes have no edge, such as {alone[0]!r}.")
    spellings: dict[str, str] = {}
    for node in graph:
        other = spellings.setdefault(unicodedata.normalize("NFKC", node).casefold().strip("."), node)
        if other != node:
            notice(f"{path.name}: {other!r} and {node!r} are taken as two nodes.")
    return showing_itself(graph)


def _format(path: Path, start: str) -> str | None:
    """None leaves it to the cells."""
    suffix = path.suffix.lower()
    for format, pattern in _STARTS.items():
        if re.match(pattern, start, re.DOTALL):
            return format
    for title, (suffixes, pattern) in _FOREIGN.items():
        if suffix in suffixes or re.search(pattern, start, re.IGNORECASE | re.MULTILINE):
            raise InputError(
                f"{path.name} is in the {title} format, which is not read. Save it as GraphML or a list of edges."
            )
    if suffix == ".adj":
        return "adjlist"
    return suffix[1:] if suffix[1:] in _FORMATS else None


def _build(nodes: list[str], edges: Any, directed: bool) -> nx.Graph:
    graph = nx.empty_graph(nodes, nx.DiGraph if directed else nx.Graph)
    for u, v in edges:
        graph.add_nodes_from(filter(None, (u, v)))
        if u and v and u != v:
            graph.add_edge(u, v)
    return graph


def _is_directed(stated: bool, directed: bool, name: str) -> bool:
    if directed and not stated:
        raise InputError(f"{name} says that its graph is undirected. Change that, or leave out --directed.")
    return stated


def _by_networkx(text: str, name: str, format: str, directed: bool) -> nx.Graph:
    title = "GraphML" if format == "graphml" else format.upper()
    try:
        if format == "gml":
            found = nx.parse_gml(text, label="id")
        elif format == "gexf":
            found = nx.read_gexf(io.StringIO(text.strip()))
        else:
            found = nx.parse_graphml(text.strip())
    except (ParseError, nx.NetworkXError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{name} is not valid {title}: {str(error)[:200]}.") from error
    except RecursionError:
        raise too_deep(name) from None
    # In GML and GEXF the ids are often only numbers, and the names are labels.
    names = {node: as_name(label) for node, label in found.nodes(data="label")}
    if format == "graphml" or len(set(names.values()) - {""}) < len(found):
        names = {node: str(node) for node in found}
    edges = ((names[u], names[v]) for u, v in found.edges())
    return _build(list(names.values()), edges, _is_directed(found.is_directed(), directed, name))


def _node_link(text: str, name: str, directed: bool) -> nx.Graph:
    stored = parse_json(text, name)
    try:
        nodes = [as_name(node["id"] if isinstance(node, dict) else node) for node in stored.get("nodes", [])]
        links = stored["edges" if "edges" in stored else "links"]
        edges = [(as_name(link["source"]), as_name(link["target"])) for link in links]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f'{name} is not node-link JSON ({error!r}). It needs "edges" or "links", each with a "source" and a '
            '"target", and may have "nodes", each with an "id".'
        ) from error
    known = set(nodes)
    if "" in known or not all(map(all, edges)):
        raise InputError(f"{name}: an id, a source or a target is empty.")
    strangers = [end for edge in edges for end in edge if end not in known]
    if known and strangers:
        raise InputError(f'{name}: an edge ends at {strangers[0]!r}, which is not the id of any of the "nodes".')
    stated = stored.get("directed", directed)
    if not isinstance(stated, bool):
        raise InputError(f'{name}: "directed" must be true or false, not {stated!r}.')
    return _build(nodes, edges, _is_directed(stated, directed, name))
