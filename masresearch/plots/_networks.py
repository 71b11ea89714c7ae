"""Drawn graphs."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import networkx as nx
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..graphs import Bounds, robustness
from ..graphs import witness as find_witness
from ..network import Transcript
from ..network._internal import letter
from ._style import BLUE, COLUMN, ORANGE, PAGE, RED, Figure, grid, legend, styled


@styled
def graphs(named: Mapping[str, nx.Graph], *, witnesses: bool = False) -> Figure:
    """Each graph with its edge count and robustness, and on request the two sets of its witness."""
    columns = len(named) if len(named) <= 4 else 3
    page, axes = grid(len(named), columns, min(PAGE, COLUMN * columns), 1.6)
    for ax, (name, graph) in zip(axes, named.items(), strict=True):
        first, second = find_witness(graph) if witnesses else (set(), set())
        flat = graph.number_of_edges() == len(graph) - 1 and nx.is_connected(graph.to_undirected())
        places = nx.kamada_kawai_layout(graph) if flat else nx.circular_layout(graph)
        nx.draw_networkx_edges(graph, places, ax=ax, width=0.6, edge_color="#888888")
        for node, place in places.items():
            fill, shape = (BLUE, "o") if node in first else (ORANGE, "s") if node in second else ("white", "o")
            _node(ax, place, "", fill, shape, 8)
        _frame(ax, f"{name}\n{graph.number_of_edges()} edges, robustness {robustness(graph)}")
    if witnesses:
        legend(page, [_key(BLUE, "o"), _key(ORANGE, "s")], ["first set of the witness", "second set"])
    return page


@styled
def witness(graph: nx.Graph, bounds: Bounds, added: Sequence[tuple[Hashable, Hashable]] = ()) -> Figure:
    """One graph with the two sets of its witness on opposite sides, and any edges to add."""
    named, (first, second) = len(graph) <= 40, bounds.witness
    page, (ax,) = grid(1, 1, COLUMN if len(graph) <= 12 else PAGE, 2.8 if len(graph) <= 12 else 5.5)
    others, size = [node for node in graph if node not in first | second], 8 if named else 3
    left, right = ([node for node in graph if node in side] for side in (first, second))
    places = nx.circular_layout([*left, *others[::2], *right, *others[1::2]])
    # An arrow is a patch of its own, and thousands of them take minutes.
    arrows = graph.is_directed() and graph.number_of_edges() <= 500
    options = {"ax": ax, "arrows": arrows, "node_size": size**2}
    nx.draw_networkx_edges(graph, places, width=0.6 if named else 0.2, edge_color="#888888", **options)
    nx.draw_networkx_edges(graph, places, list(added), width=0.9, edge_color=RED, style="--", **options)
    for node, place in places.items():
        fill, shape = (BLUE, "o") if node in first else (ORANGE, "s") if node in second else ("white", "o")
        _node(ax, place, "", fill, shape, size)
        if named:
            side = "left" if place[0] > 0.3 else "right" if place[0] < -0.3 else "center"
            ax.annotate(str(node)[:16], 1.14 * place, ha=side, va="center", fontsize=7, annotation_clip=False)
    value = bounds.low if bounds.exact else f"{bounds.low} to {bounds.high} (bounds)"
    page.suptitle(f"{len(graph)} nodes, {graph.number_of_edges()} edges, robustness {value}")
    _frame(ax, "")
    ax.set(xlim=(-1.5, 1.5), ylim=(-1.3, 1.3))
    keys = {"first set of the witness": _key(BLUE, "o"), "second set": _key(ORANGE, "s")}
    keys |= {"edge to add": Line2D([], [], color=RED, linestyle="--")} if added else {}
    legend(page, keys.values(), keys)
    return page


@styled
def rounds(transcript: Transcript, right: int) -> Figure:
    """Every agent's answer before the first round and after each, with the messages that were dropped."""
    page, axes = grid(len(transcript.answers), min(4, len(transcript.answers)), PAGE, 1.8)
    places: Mapping[Hashable, Any] = nx.circular_layout(transcript.graph)
    for at, (ax, answers) in enumerate(zip(axes, transcript.answers, strict=True)):
        nx.draw_networkx_edges(transcript.graph, places, ax=ax, width=0.6, edge_color="#CCCCCC")
        record = transcript.rounds[at - 1] if at else None
        for receiver, heard in record.heard.items() if record else ():
            kept = {message.sender for message in record.steps[receiver].kept} if record else set()
            for sender in {message.sender for message in heard} - kept:
                arrow = {"arrowstyle": "-|>", "color": RED, "linewidth": 0.8, "shrinkA": 9, "shrinkB": 9}
                ax.annotate("", places[receiver], places[sender], arrowprops=arrow | {"mutation_scale": 7})
        for node, answer in answers.items():
            shape = "s" if node in transcript.attackers else "o"
            _node(ax, places[node], letter(answer), BLUE if answer == right else "white", shape, 15)
            ax.annotate(str(node), 1.36 * places[node], ha="center", va="center", fontsize=7)
        _frame(ax, f"after round {at}" if at else "alone")
        ax.set(xlim=(-1.5, 1.5), ylim=(-1.5, 1.5))
    keys = [_key(BLUE, "o"), _key("white", "o"), _key("white", "s"), Line2D([], [], color=RED, marker=">")]
    legend(
        page,
        keys,
        [f"right answer ({letter(right)})", "wrong answer", "attacker", "dropped message"],
    )
    return page


def _node(ax: Axes, place: Any, text: str, fill: str, shape: str, size: float) -> None:
    ax.plot(*place, marker=shape, markersize=size, color=fill, markeredgecolor="black", markeredgewidth=0.7)
    ax.annotate(text, place, ha="center", va="center_baseline", color="white" if fill == BLUE else "black")


def _key(fill: str, shape: str) -> Line2D:
    return Line2D([], [], marker=shape, markersize=7, linestyle="none", color=fill, markeredgecolor="black")


def _frame(ax: Axes, title: str) -> None:
    ax.set(title=title, xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect="equal")
    ax.set_axis_off()
