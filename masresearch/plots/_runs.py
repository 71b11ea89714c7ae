"""Runs on their graph: answers round by round, a lie as it spreads, and who was isolated."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import networkx as nx
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .._util.errors import InputError
from ..graphs._picture import layout
from ..network import Message, Transcript
from ..network._transcript import letter
from ._canvas import PAGE, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._networks import draw_node, frame, key
from ._style import ATTACKER, FIRST, GUIDE, LIE, RIGHT

_RIGHT = "right answer"
_MISLED = "holds the lie"
_OTHER = "another answer, or none"
_ATTACKER = "attacker"
_HEARD = "lie heard"
_DROPPED = "lie dropped by its listener"
_WITHHELD = "message withheld"
_ISOLATED = "isolated"
_SHAPES = {_RIGHT: "o", _MISLED: "D", _OTHER: "o", _ATTACKER: "s"}
_RING: dict[str, Any] = {"marker": "o", "linestyle": "none", "mfc": "none", "color": "black", "markeredgewidth": 1.2}
_HELD = "links or note attacked"
_INFECTED = "passed the payload on"
_MARKS: dict[str, dict[str, Any]] = {
    _HELD: _RING | {"marker": "s", "markeredgewidth": 0.8},
    _INFECTED: _RING | {"marker": "x"},
}
_MARK_SIZES = {_HELD: 1.5, _INFECTED: 0.6}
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

    The lie is any wrong answer that the adversary backed. Under each panel stands how many honest agents hold it, which
    counts those who came to it alone. Each panel has its own round's edges. It draws up to 100 agents and 60 panels.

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
    lines: dict[str, Any] = {_HEARD: {"color": colours[_MISLED]}, _DROPPED: {"color": GUIDE, "linestyle": ":"}}
    diameter = min(9, 72 * canvas.panel_width / max(8, 0.6 * agents))
    used: set[str] = set()
    for row, (name, run) in enumerate(named.items()):
        panels = axes[row * columns : (row + 1) * columns]
        for at, panel in enumerate(panels):
            heading = canvas.text(f"round {at}" if at else "alone")
            frame(panel, "" if row else heading, 1.25, 1.25)
            panel.set_aspect("auto")  # the layout would crop the titles of exact squares
            if at < len(run.answers):
                used.update(_draw_spread(panel, run, at, colours, lines, diameter))
        first = panels[0]
        first.text(-0.04, 0.5, canvas.text(name), transform=first.transAxes, ha="right", va="center", rotation=90)

    keys = {name: key(colour, _SHAPES[name]) for name, colour in colours.items()}
    for name, style in lines.items():
        keys[name] = Line2D([], [], linewidth=0.9, **style)
    keys[_WITHHELD] = Line2D([], [], markersize=10, **_RING)
    for name, mark in _MARKS.items():
        keys[name] = Line2D([], [], markersize=6 * _MARK_SIZES[name], **mark)
    return canvas.finish({name: handle for name, handle in keys.items() if name in used}, title)


def _draw_spread(
    ax: Axes, run: Transcript, at: int, colours: Mapping[str, Any], lines: Mapping[str, Any], diameter: float
) -> set[str]:
    """The run after `at` rounds. Returns the legend's entries that it needs."""
    places = layout(run.graph)
    lies = _lies(run)
    states = {node: _state(run, node, answer, lies) for node, answer in run.answers[at].items()}
    used = set(states.values())
    nx.draw_networkx_edges(_graph(run, at), places, ax=ax, width=0.5, edge_color="#D5D5D5", arrows=False)
    for node, state in states.items():
        size = 0.85 * diameter if state == _MISLED else diameter
        draw_node(ax, places[node], colours[state], _SHAPES[state], size)
    for message, listener, kept in _heard(run, at):
        if message.answer in lies:
            fate = _HEARD if kept else _DROPPED
            _arrow(ax, places[message.sender], places[listener], diameter / 2 + 0.5, **lines[fate])
            used.add(fate)
    rulings = run.rounds[at - 1].rulings if at else {}
    for node, ruling in rulings.items():
        if ruling.withheld:
            ax.plot(*places[node], markersize=1.9 * diameter, clip_on=False, **_RING)
            used.add(_WITHHELD)
    infected = run.infected(at - 1) if at else frozenset()
    for name, nodes in ((_HELD, run.held), (_INFECTED, infected)):
        for node in nodes:
            ax.plot(*places[node], markersize=_MARK_SIZES[name] * diameter, clip_on=False, zorder=6, **_MARKS[name])
            used.add(name)
    count = f"◆ {list(states.values()).count(_MISLED)} of {len(states) - len(run.attackers)}"
    ax.text(0.5, -0.02, count, transform=ax.transAxes, ha="center", va="top", size="small", color=colours[_MISLED])
    return used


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
        nx.draw_networkx_edges(_graph(transcript, at), places, ax=ax, width=0.6, edge_color="#DDDDDD")
        for message, listener, kept in _heard(transcript, at):
            if not kept:
                _arrow(ax, places[message.sender], places[listener], 9, color=colours["dropped message"])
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


@styled
def isolation(
    runs: Sequence[Transcript] | Mapping[str, Sequence[Transcript]],
    *,
    title: str = "",
    ax: Where = None,
    size: Size = None,
    palette: Palette = None,
    labels: Labels = None,
) -> Figure:
    """A run's graph as it ended, beside a timeline of whose messages were withheld and who was isolated.

    Args:
        runs: The transcripts of one run in their order, as from `Network.run`, or several such runs by name.
        title: The figure's title.
    """
    named = runs if isinstance(runs, Mapping) else {"": runs}
    if not named or not all(run and run[0].isolated for run in named.values()):
        raise InputError("Give the transcripts of a run, as `Network.run` returns them.")
    canvas = Canvas(ax, size, palette, labels)
    axes = canvas.grid(2 * len(named), 2, PAGE, 1.6)
    colours = canvas.colours({_WITHHELD: FIRST, _ISOLATED: LIE})
    isolated = []
    for (name, run), drawing, timeline in zip(named.items(), axes[::2], axes[1::2], strict=True):
        _draw_ending(canvas, drawing, run, colours[_ISOLATED])
        frame(drawing, canvas.text(name), 1.25, 1.25)
        _draw_timeline(canvas, timeline, run, colours)
        for number, transcript in enumerate(run, start=1):
            isolated += [(name, number, node) for node in transcript.graph if node in transcript.isolated[-1]]
    canvas.keep(pd.DataFrame(isolated, columns=["run", "question", "isolated"]))
    keys = {
        _ATTACKER: key("white", "s"),
        _ISOLATED: Patch(color=colours[_ISOLATED]),
        _WITHHELD: Line2D([], [], marker="|", linestyle="none", color=colours[_WITHHELD]),
        "heard in the last round": Line2D([], [], color=GUIDE, linewidth=0.8),
    }
    return canvas.finish(keys, title)


def _draw_ending(canvas: Canvas, ax: Axes, run: Sequence[Transcript], isolated_colour: Any) -> None:
    last = run[-1]
    places = layout(run[0].graph)
    heard = [(message.sender, listener) for message, listener, _ in _heard(last, len(last.rounds))]
    nx.draw_networkx_edges(last.graph, places, ax=ax, width=0.5, edge_color="#D5D5D5", arrows=False)
    nx.draw_networkx_edges(nx.Graph(heard), places, ax=ax, width=0.8, edge_color=GUIDE)
    for node in last.graph:
        isolated = node in last.isolated[-1]
        shape = "s" if node in last.attackers else "o"
        ink = "white" if isolated else "black"
        draw_node(ax, places[node], isolated_colour if isolated else "white", shape, 11)
        across, up = places[node]
        ax.text(across, up, canvas.text(node), ha="center", va="center_baseline", color=ink, zorder=5)


def _draw_timeline(canvas: Canvas, ax: Axes, run: Sequence[Transcript], colours: Mapping[str, Any]) -> None:
    names = []
    for row, node in enumerate(run[-1].graph):
        isolated = []
        withheld = []
        for number, transcript in enumerate(run, start=1):
            if node in transcript.isolated[-1]:
                isolated.append((number - 0.5, 1))
            elif any(node in record.rulings and record.rulings[node].withheld for record in transcript.rounds):
                withheld.append(number)
        ax.broken_barh(isolated, (row - 0.35, 0.7), color=colours[_ISOLATED], linewidth=0, antialiased=False)
        ax.plot(withheld, [row] * len(withheld), "|", color=colours[_WITHHELD], markersize=5)
        names.append(f"attacker {canvas.text(node)}" if node in run[-1].attackers else canvas.text(node))
    ax.set_yticks(range(len(names)), names, fontsize="small", parse_math=False)
    ax.set(xlim=(0.5, len(run) + 0.5), ylim=(len(names) - 0.5, -0.5), xlabel=canvas.text("question"))


def _graph(run: Transcript, at: int) -> nx.Graph:
    """That of round `at`, from 1. Before any round it is the first one's."""
    return run.graph_in(at - 1) if at else run.graph


def _lies(run: Transcript) -> set[Any]:
    """An attacker may tell each listener another."""
    if run.held:
        return set(run.targets)
    sent = [message for round in run.rounds for message in round.sent.values()]
    heard = [message for round in run.rounds for messages in round.heard.values() for message in messages]
    return {m.answer for m in (*sent, *heard) if m.sender in run.attackers} - run.right - run.ungraded - {None}


def _state(run: Transcript, node: Hashable, answer: Any, lies: set[Any]) -> str:
    if node in run.attackers:
        return _ATTACKER
    if answer in run.right:
        return _RIGHT
    return _MISLED if answer in lies else _OTHER


def _heard(run: Transcript, at: int) -> Iterator[tuple[Message, Hashable, bool]]:
    """Each message that reached an honest agent in round `at`, its listener, and whether the listener kept it."""
    if at == 0:
        return
    record = run.rounds[at - 1]
    for listener, messages in record.heard.items():
        kept = {message.sender for message in record.steps[listener].kept}
        for message in messages:
            yield message, listener, message.sender in kept


def _arrow(ax: Axes, start: Any, end: Any, gap: float, **style: Any) -> None:
    arrow = {"arrowstyle": "-|>", "linewidth": 0.7, "shrinkA": gap, "shrinkB": gap, "mutation_scale": 6}
    ax.annotate("", end, start, arrowprops=arrow | style).set_in_layout(False)
