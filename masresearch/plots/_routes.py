"""A policy's routes."""

import networkx as nx
from matplotlib.lines import Line2D

from ..graphs import robustness_bounds
from ..guard import Policy, route_graph
from ._networks import _frame, _key, _node
from ._style import BLUE, COLUMN, ORANGE, PAGE, Figure, grid, legend, styled


@styled
def routes(policy: Policy) -> Figure:
    """The routes that need no approval, with the robustness of those among the agents."""
    graph = route_graph(policy)
    small = len(graph) <= 8
    page, (ax,) = grid(1, 1, COLUMN if small else PAGE, 2.6 if small else 5.5)
    places = nx.circular_layout(graph)
    options = {"width": 0.8, "edge_color": "#555555", "node_size": 200, "connectionstyle": "arc3,rad=0.1"}
    nx.draw_networkx_edges(graph, places, ax=ax, **options)
    looks = {"user": ("white", "o"), "agent": (BLUE, "o"), "opaque agent": (ORANGE, "s")}
    for name, place in places.items():
        kind = "user" if name not in policy.agents else "opaque agent" if policy.agents[name].opaque else "agent"
        _node(ax, place, "", *looks[kind], 11)
        side = "left" if place[0] > 0.3 else "right" if place[0] < -0.3 else "center"
        ax.annotate(name[:20], 1.2 * place, ha=side, va="center", annotation_clip=False)
    _frame(ax, "")
    ax.set(xlim=(-1.6, 1.6), ylim=(-1.35, 1.35))
    if policy.agents:
        bounds = robustness_bounds(graph.subgraph(policy.agents))
        value = bounds.low if bounds.exact else f"{bounds.low} to {bounds.high} (bounds)"
        page.suptitle(f"Robustness among the {len(policy.agents)} agents: {value}")
    legend(page, [*(_key(*look) for look in looks.values()), Line2D([], [], color="#555555")], [*looks, "open route"])
    return page
