"""A policy's routes."""

import networkx as nx
from matplotlib.lines import Line2D

from ..graphs import robustness_bounds
from ..guard import Policy, route_graph
from ._canvas import COLUMN, PAGE, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._networks import draw_node, frame, in_words, key, name_node
from ._style import FIRST, GUIDE, SECOND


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
    small = len(graph) <= 8
    places = nx.circular_layout(graph)
    (axes,) = canvas.grid(1, 1, COLUMN if small else PAGE, 2.6 if small else 5.5)
    options = {"width": 0.8, "edge_color": GUIDE, "node_size": 200, "connectionstyle": "arc3,rad=0.1"}
    nx.draw_networkx_edges(graph, places, ax=axes, **options)
    colours = canvas.colours({"user": "white", "agent": FIRST, "opaque agent": SECOND})
    shapes = {"user": "o", "agent": "o", "opaque agent": "s"}
    for name, place in places.items():
        kind = "user" if name not in policy.agents else "opaque agent" if policy.agents[name].opaque else "agent"
        draw_node(axes, place, colours[kind], shapes[kind], 11)
        name_node(axes, 1.2 * place, canvas.text(name)[:20])
    frame(axes, "", 1.6, 1.35)
    title = ""
    if policy.agents:
        bounds = robustness_bounds(graph.subgraph(policy.agents))
        title = f"Robustness among the {len(policy.agents)} agents: {in_words(bounds)}"
    keys = {kind: key(colours[kind], shape) for kind, shape in shapes.items()}
    return canvas.finish(keys | {"open route": Line2D([], [], color=GUIDE)}, title)
