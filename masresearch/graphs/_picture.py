"""Where a graph's nodes are drawn, and how a graph shows itself in a notebook."""

from collections.abc import Hashable
from functools import partial
from html import escape
from typing import Any

import networkx as nx
import numpy as np

from ._bounds import Bounds, robustness_bounds

_MOST_NODES = 100
_ARROW = """<marker id="to" refX="20" refY="3" markerWidth="8" markerHeight="6" orient="auto">
<path d="M0 0L8 3L0 6"/></marker>"""


def layout(graph: nx.Graph) -> dict[Hashable, Any]:
    """The nodes' own places, if they have them. Otherwise a tree is spread out, and any other graph is a circle."""
    own = nx.get_node_attributes(graph, "pos")
    if own and len(own) == len(graph):
        return nx.rescale_layout_dict({node: np.array(place, float) for node, place in own.items()})
    if graph.name == "wheel" and set(graph) == set(range(len(graph))) and len(graph) > 4:
        return {0: np.zeros(2), **nx.circular_layout(range(1, len(graph)))}
    plain = graph.to_undirected()
    return nx.kamada_kawai_layout(plain) if nx.is_tree(plain) else nx.circular_layout(graph)


def in_words(bounds: Bounds) -> str:
    return str(bounds.low) if bounds.exact else f"{bounds.low} to {bounds.high} (bounds)"


def showing_itself(graph: nx.Graph) -> nx.Graph:
    """The same graph, which stays one of networkx's own class."""
    graph._repr_svg_ = partial(_svg, graph)
    return graph


def _svg(graph: nx.Graph) -> str:
    bounds = robustness_bounds(graph, seconds=1)
    lines = [f"{graph.name or 'A graph'}: {len(graph)} nodes, {graph.size()} edges, robustness {in_words(bounds)}"]
    lines.append(f"It tolerates F = {bounds.low - 1}." if bounds.low else "It falls apart.")
    shapes = []
    if len(graph) <= _MOST_NODES:
        lines.append("The dark and the pale nodes are two sets that show why it is no more robust.")
        shapes = _shapes(graph, bounds)
    texts = [f'<text x="8" y="{16 + 16 * at}">{escape(line)}</text>' for at, line in enumerate(lines)]
    size = f'width="520" height="{310 if shapes else 44}" font-family="sans-serif" font-size="12"'
    ground = '<rect width="100%" height="100%" fill="white"/>'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{_ARROW}{ground}{"".join(texts + shapes)}</svg>'


def _shapes(graph: nx.Graph, bounds: Bounds) -> list[str]:
    places = {node: (round(170 + 140 * x), round(182 - 110 * y)) for node, (x, y) in layout(graph).items()}
    head = ' marker-end="url(#to)"' if graph.is_directed() else ""
    shapes = ['<path d="M{} {}L{} {}" stroke="#888"{}/>'.format(*places[u], *places[v], head) for u, v in graph.edges()]
    first, second = bounds.witness
    is_named = len(graph) <= 30
    for node, (x, y) in places.items():
        fill = "#3D5A80" if node in first else "#F2CC8F" if node in second else "white"
        shapes.append(f'<circle cx="{x}" cy="{y}" r="{11 if is_named else 4}" fill="{fill}" stroke="black"/>')
        name = str(node)
        if is_named and len(name) <= 2:
            ink = "white" if node in first else "black"
            shapes.append(f'<text x="{x}" y="{y + 4}" text-anchor="middle" fill="{ink}">{escape(name)}</text>')
        elif is_named:
            shapes.append(f'<text x="{x + 14}" y="{y + 4}">{escape(name[:20])}</text>')
    return shapes
