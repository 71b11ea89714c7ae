"""Drawn graphs: topologies, the witness of their robustness, and a policy's routes."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import networkx as nx
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._util.errors import InputError
from ..graphs import Bounds, robustness, robustness_bounds
from ..graphs import witness as find_witness
from ..graphs._picture import in_words, layout
from ..guard import Policy, route_graph
from ._canvas import COLUMN, PAGE, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._style import FIRST, GUIDE, LIE, SECOND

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
        named: The graphs, by their titles. One whose nodes all have a `pos` attribute is drawn at those places.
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
    first, second = bounds.witness
    (axes,) = canvas.grid(1, 1, COLUMN, 2.8) if len(graph) <= 12 else canvas.grid(1, 1, PAGE, 5.5)
    colours = canvas.colours({_FIRST: FIRST, _SECOND: SECOND, _ADDED: LIE})
    others = [node for node in graph if node not in first | second]
    diameter = 8 if named else 3
    left = [node for node in graph if node in first]
    right = [node for node in graph if node in second]
    places = nx.circular_layout([*left, *others[::2], *right, *others[1::2]])
    # An arrow is a patch of its own, and thousands of them take minutes.
    arrows = graph.is_directed() and graph.number_of_edges() <= 500
    options = {"ax": axes, "arrows": arrows, "node_size": diameter**2}
    nx.draw_networkx_edges(graph, places, width=0.6 if named else 0.2, edge_color="#888888", **options)
    nx.draw_networkx_edges(graph, places, list(added), width=0.9, edge_color=[colours[_ADDED]], style="--", **options)
    for node, place in places.items():
        draw_node(axes, place, *_side(node, bounds.witness, colours), diameter)
        if named:
            _name_node(axes, 1.14 * place, canvas.text(node)[:16])
    frame(axes, "", 1.5, 1.3)
    keys = {_FIRST: key(colours[_FIRST], "o"), _SECOND: key(colours[_SECOND], "s")}
    if added:
        keys[_ADDED] = Line2D([], [], color=colours[_ADDED], linestyle="--")
    return canvas.finish(keys, f"{len(graph)} nodes, {graph.number_of_edges()} edges, robustness {in_words(bounds)}")


@styled
def routes(
    policy: Policy, *, ax: Where = None, size: Size = None, palette: Palette = None, labels: Labels = None
) -> Figure:
    """The routes that need no approval, with the robustness of those among the agents.

    Args:
        policy: A guard's policy.
    """
    canvas = Canvas(ax, size, palette, labels)
    graph = route_graph(policy)
    places = nx.circular_layout(graph)
    (axes,) = canvas.grid(1, 1, COLUMN, 2.6) if len(graph) <= 8 else canvas.grid(1, 1, PAGE, 5.5)
    options = {"width": 0.8, "edge_color": GUIDE, "node_size": 200, "connectionstyle": "arc3,rad=0.1"}
    nx.draw_networkx_edges(graph, places, ax=axes, **options)
    colours = canvas.colours({"user": "white", "agent": FIRST, "opaque agent": SECOND})
    shapes = {"user": "o", "agent": "o", "opaque agent": "s"}
    for name, place in places.items():
        kind = "user"
        if name in policy.agents:
            kind = "opaque agent" if policy.agents[name].opaque else "agent"
        draw_node(axes, place, colours[kind], shapes[kind], 11)
        _name_node(axes, 1.2 * place, canvas.text(name)[:20])
    frame(axes, "", 1.6, 1.35)
    title = ""
    if policy.agents:
        bounds = robustness_bounds(graph.subgraph(policy.agents))
        title = f"Robustness among the {len(policy.agents)} agents: {in_words(bounds)}"
    keys = {kind: key(colours[kind], shape) for kind, shape in shapes.items()}
    return canvas.finish(keys | {"open route": Line2D([], [], color=GUIDE)}, title)


def draw_node(ax: Axes, place: Any, fill: Any, shape: str, size: float) -> None:
    ax.plot(*place, marker=shape, markersize=size, color=fill, markeredgecolor="black", markeredgewidth=0.6, zorder=4)


def _name_node(ax: Axes, place: Any, name: str) -> None:
    side = "center"
    if abs(place[0]) > 0.35:
        side = "left" if place[0] > 0 else "right"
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
