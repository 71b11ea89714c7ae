"""A run on its graph, round by round."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import networkx as nx
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._util.errors import InputError
from ..network import Transcript
from ..network._internal import letter
from ._canvas import PAGE, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._networks import draw_node, frame, key, layout
from ._style import ATTACKER, GUIDE, LIE, RIGHT

_RIGHT = "right answer"
_MISLED = "holds the lie"
_OTHER = "another answer, or none"
_ATTACKER = "attacker"
_HEARD = "lie heard"
_DROPPED = "lie dropped by its listener"
_WITHHELD = "message withheld"
_SHAPES = {_RIGHT: "o", _MISLED: "D", _OTHER: "o", _ATTACKER: "s"}
_MOST_AGENTS = 100
_MOST_PANELS = 60


@styled
def spread(
    runs: Transcript | Mapping[str, Transcript],
    *,
    title: str = "",
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """A lie spreading over the graph: a row for each run, and a panel before the first round and after each.

    The lie is any wrong answer that an attacker sent. Under each panel stands how many honest agents hold it, which
    counts those who came to it alone. It draws up to 100 agents and 60 panels.

    Args:
        runs: A transcript, or several by name, such as one question's run without a defence and with one.
        title: The figure's title.
    """
    named = {"": runs} if isinstance(runs, Transcript) else runs
    if not isinstance(named, Mapping) or not named or not all(isinstance(run, Transcript) for run in named.values()):
        raise InputError('Give a Transcript, or several by name, as in {"no defence": first, "pipeline": second}.')
    canvas = Canvas(ax, size, palette, labels)
    columns = max(len(run.answers) for run in named.values())
    agents = max(len(run.graph) for run in named.values())
    if agents > _MOST_AGENTS or columns * len(named) > _MOST_PANELS:
        raise InputError(
            f"This would draw {agents} agents in {columns * len(named)} panels. The most that can be read are "
            f"{_MOST_AGENTS} and {_MOST_PANELS}."
        )
    axes = canvas.grid(columns * len(named), columns, PAGE, None)
    colours = canvas.colours({_RIGHT: RIGHT, _MISLED: LIE, _OTHER: "white", _ATTACKER: ATTACKER})
    keys = {name: key(colour, _SHAPES[name]) for name, colour in colours.items()}
    lines: dict[str, Any] = {_HEARD: {"color": colours[_MISLED]}, _DROPPED: {"color": GUIDE, "linestyle": ":"}}
    keys |= {name: Line2D([], [], linewidth=0.9, **style) for name, style in lines.items()}
    ring: dict[str, Any] = {"marker": "o", "linestyle": "none", "markerfacecolor": "none", "color": "black"}
    keys[_WITHHELD] = Line2D([], [], markersize=10, markeredgewidth=1.2, **ring)
    diameter = min(9, 72 * canvas.panel_width / max(8, 0.6 * agents))
    used = set()
    for row, (name, run) in enumerate(named.items()):
        places = layout(run.graph)
        lies = _lies(run)
        for at, ax in enumerate(axes[row * columns : (row + 1) * columns]):
            frame(ax, "" if row else canvas.text(f"round {at}" if at else "alone"), 1.25, 1.25)
            ax.set_aspect("auto")  # the panels are about square, and the layout would crop the titles of exact squares
            if at >= len(run.answers):
                continue
            nx.draw_networkx_edges(run.graph, places, ax=ax, width=0.5, edge_color="#D5D5D5", arrows=False)
            for sender, receiver, fate in _passed(run, at, lies):
                _arrow(ax, places[sender], places[receiver], diameter / 2 + 0.5, **lines[fate])
                used.add(fate)
            states = {node: _state(run, node, answer, lies) for node, answer in run.answers[at].items()}
            for node, state in states.items():
                draw_node(
                    ax, places[node], colours[state], _SHAPES[state], diameter * (0.85 if state == _MISLED else 1)
                )
                used.add(state)
            for node, ruling in run.rounds[at - 1].rulings.items() if at else ():
                if ruling.withheld:
                    ax.plot(*places[node], markersize=1.9 * diameter, markeredgewidth=1.2, clip_on=False, **ring)
                    used.add(_WITHHELD)
            count = f"◆ {list(states.values()).count(_MISLED)} of {len(states) - len(run.attackers)}"
            ax.text(
                0.5,
                -0.02,
                count,
                transform=ax.transAxes,
                ha="center",
                va="top",
                fontsize="small",
                color=colours[_MISLED],
            )
            if not at:
                ax.text(-0.04, 0.5, canvas.text(name), transform=ax.transAxes, ha="right", va="center", rotation=90)
    return canvas.finish({name: handle for name, handle in keys.items() if name in used}, title)


@styled
def rounds(
    transcript: Transcript,
    right: int,
    *,
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """Every agent's answer before the first round and after each, with the messages that were dropped.

    Args:
        transcript: One run.
        right: The index of the right answer among the question's options.
    """
    canvas = Canvas(ax, size, palette, labels)
    count = len(transcript.answers)
    axes = canvas.grid(count, min(4, count), PAGE, 1.8, least=1.3)
    colours = canvas.colours({_RIGHT: RIGHT, "wrong answer": "white", "dropped message": GUIDE})
    places: Mapping[Hashable, Any] = nx.circular_layout(transcript.graph)
    for at, (ax, answers) in enumerate(zip(axes, transcript.answers, strict=True)):
        nx.draw_networkx_edges(transcript.graph, places, ax=ax, width=0.6, edge_color="#DDDDDD")
        for receiver, heard in transcript.rounds[at - 1].heard.items() if at else ():
            kept = {message.sender for message in transcript.rounds[at - 1].steps[receiver].kept}
            for sender in (message.sender for message in heard if message.sender not in kept):
                _arrow(ax, places[sender], places[receiver], 9, color=colours["dropped message"])
        for node, answer in answers.items():
            shape = "s" if node in transcript.attackers else "o"
            draw_node(ax, places[node], colours[_RIGHT if answer == right else "wrong answer"], shape, 15)
            ax.annotate(letter(answer), places[node], ha="center", va="center_baseline", zorder=5)
            ax.annotate(canvas.text(node), 1.38 * places[node], ha="center", va="center", fontsize="small")
        frame(ax, canvas.text(f"after round {at}" if at else "alone"), 1.5, 1.5)
    keys = {
        f"{canvas.text(_RIGHT)} ({letter(right)})": key(colours[_RIGHT], "o"),
        "wrong answer": key(colours["wrong answer"], "o"),
        _ATTACKER: key("white", "s"),
        "dropped message": Line2D([], [], color=colours["dropped message"], marker=">"),
    }
    return canvas.finish(keys)


def _lies(run: Transcript) -> set[Any]:
    """An attacker may tell each listener another."""
    sent = [message for round in run.rounds for message in round.sent.values()]
    heard = [message for round in run.rounds for messages in round.heard.values() for message in messages]
    return {m.answer for m in (*sent, *heard) if m.sender in run.attackers} - run.right - run.ungraded - {None}


def _state(run: Transcript, node: Hashable, answer: Any, lies: set[Any]) -> str:
    if node in run.attackers:
        return _ATTACKER
    if answer in run.right:
        return _RIGHT
    return _MISLED if answer in lies else _OTHER


def _passed(run: Transcript, at: int, lies: set[Any]) -> Iterator[tuple[Hashable, Hashable, str]]:
    """Each lie that reached an honest agent in round `at`: its sender, its listener, and what became of it."""
    for receiver, heard in run.rounds[at - 1].heard.items() if at else ():
        kept = {message.sender for message in run.rounds[at - 1].steps[receiver].kept}
        for message in heard:
            if message.answer in lies:
                yield message.sender, receiver, _HEARD if message.sender in kept else _DROPPED


def _arrow(ax: Axes, start: Any, end: Any, gap: float, **style: Any) -> None:
    arrow = {"arrowstyle": "-|>", "linewidth": 0.7, "shrinkA": gap, "shrinkB": gap, "mutation_scale": 6}
    ax.annotate("", end, start, arrowprops=arrow | style).set_in_layout(False)
