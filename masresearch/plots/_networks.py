"""Drawn graphs."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import networkx as nx
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._util.errors import InputError
from ..graphs import Bounds, robustness
from ..graphs import witness as find_witness
from ._canvas import COLUMN, PAGE, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._style import FIRST, LIE, SECOND

_FIRST = "first set of the witness"
_SECOND = "second set"
_ADDED = "edge to add"


@styled
def graphs(
    named: Mapping[str, nx.Graph],
    *,
    witnesses: bool = False,
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """Graphs side by side, each with its number of edges and its robustness.

    Args:
        named: The graphs, by their titles.
        witnesses: Whether to colour the two sets of nodes that show why a graph is no more robust.
    """
    if not named:
        raise InputError("There is nothing to draw: no graph was given.")
    canvas = Canvas(ax, size, palette, labels)
    columns = len(named) if len(named) <= 4 else 3
    axes = canvas.grid(len(named), columns, min(PAGE, 2 * columns + 1), None, least=1.4)
    colours = canvas.colours({_FIRST: FIRST, _SECOND: SECOND})
    for ax, (name, graph) in zip(axes, named.items(), strict=True):
        sets = find_witness(graph) if witnesses else (set(), set())
        places = layout(graph)
        nx.draw_networkx_edges(graph, places, ax=ax, width=0.6, edge_color="#888888")
        for node, place in places.items():
            draw_node(ax, place, *_side(node, sets, colours), 8)
        frame(ax, f"{canvas.text(name)}\n{graph.number_of_edges()} edges, robustness {robustness(graph)}")
        ax.set_aspect("auto")  # the panels are about square, and the layout would crop the titles of exact squares
    return canvas.finish({_FIRST: key(colours[_FIRST], "o"), _SECOND: key(colours[_SECOND], "s")} if witnesses else {})


@styled
def witness(
    graph: nx.Graph,
    bounds: Bounds,
    added: Sequence[tuple[Hashable, Hashable]] = (),
    *,
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """One graph, with the two sets of nodes that limit its robustness on opposite sides.

    Args:
        graph: The graph.
        bounds: From `graphs.robustness_bounds`.
        added: Edges to draw dashed, such as those that would make it more robust.
    """
    canvas = Canvas(ax, size, palette, labels)
    named = len(graph) <= 40
    (first, second) = bounds.witness
    (axes,) = canvas.grid(1, 1, COLUMN if len(graph) <= 12 else PAGE, 2.8 if len(graph) <= 12 else 5.5)
    colours = canvas.colours({_FIRST: FIRST, _SECOND: SECOND, _ADDED: LIE})
    others = [node for node in graph if node not in first | second]
    diameter = 8 if named else 3
    left, right = ([node for node in graph if node in side] for side in (first, second))
    places = nx.circular_layout([*left, *others[::2], *right, *others[1::2]])
    # An arrow is a patch of its own, and thousands of them take minutes.
    arrows = graph.is_directed() and graph.number_of_edges() <= 500
    options = {"ax": axes, "arrows": arrows, "node_size": diameter**2}
    nx.draw_networkx_edges(graph, places, width=0.6 if named else 0.2, edge_color="#888888", **options)
    nx.draw_networkx_edges(graph, places, list(added), width=0.9, edge_color=[colours[_ADDED]], style="--", **options)
    for node, place in places.items():
        draw_node(axes, place, *_side(node, bounds.witness, colours), diameter)
        if named:
            name_node(axes, 1.14 * place, canvas.text(node)[:16])
    frame(axes, "", 1.5, 1.3)
    keys = {_FIRST: key(colours[_FIRST], "o"), _SECOND: key(colours[_SECOND], "s")}
    if added:
        keys[_ADDED] = Line2D([], [], color=colours[_ADDED], linestyle="--")
    return canvas.finish(keys, f"{len(graph)} nodes, {graph.number_of_edges()} edges, robustness {in_words(bounds)}")


def layout(graph: nx.Graph) -> dict[Hashable, Any]:
    """A tree is spread out, and any other graph stands on a circle."""
    plain = graph.to_undirected()
    return nx.kamada_kawai_layout(plain) if nx.is_tree(plain) else nx.circular_layout(graph)


def in_words(bounds: Bounds) -> str:
    return str(bounds.low) if bounds.exact else f"{bounds.low} to {bounds.high} (bounds)"


def draw_node(ax: Axes, place: Any, fill: Any, shape: str, size: float) -> None:
    ax.plot(*place, marker=shape, markersize=size, color=fill, markeredgecolor="black", markeredgewidth=0.6, zorder=4)


def name_node(ax: Axes, place: Any, name: str) -> None:
    side = "left" if place[0] > 0.35 else "right" if place[0] < -0.35 else "center"
    ax.annotate(name, place, ha=side, va="center", fontsize="small", annotation_clip=False)


def key(fill: Any, shape: str) -> Line2D:
    return Line2D([], [], marker=shape, markersize=7, linestyle="none", color=fill, mec="black", mew=0.6)


def frame(ax: Axes, title: str, across: float = 1.2, up: float = 1.2) -> None:
    ax.set(title=title, xlim=(-across, across), ylim=(-up, up), aspect="equal")
    ax.set_axis_off()


def _side(node: Hashable, sets: Any, colours: Mapping[str, Any]) -> tuple[Any, str]:
    if node in sets[0]:
        return colours[_FIRST], "o"
    return (colours[_SECOND], "s") if node in sets[1] else ("white", "o")
