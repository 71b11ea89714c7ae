"""Who was isolated, and when."""

from collections.abc import Mapping, Sequence

import networkx as nx
from matplotlib.patches import Patch

from .._util.errors import InputError
from ..network import Transcript
from ._canvas import PAGE, Canvas, Figure, Labels, Palette, Size, Where, styled
from ._networks import draw_node, frame, key, layout
from ._style import FIRST, GUIDE, LIE

_WITHHELD = "a message withheld"
_ISOLATED = "isolated"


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
    for (name, run), drawing, timeline in zip(named.items(), axes[::2], axes[1::2], strict=True):
        last = run[-1]
        places = layout(run[0].graph)
        heard = [(m.sender, node) for node, messages in last.rounds[-1].heard.items() for m in messages]
        nx.draw_networkx_edges(last.graph, places, ax=drawing, width=0.5, edge_color="#D5D5D5", arrows=False)
        nx.draw_networkx_edges(nx.Graph(heard), places, ax=drawing, width=0.8, edge_color=GUIDE)
        for row, node in enumerate(last.graph):
            out = node in last.isolated[-1]
            shape = "s" if node in last.attackers else "o"
            ink = "white" if out else "black"
            draw_node(drawing, places[node], colours[_ISOLATED] if out else "white", shape, 11)
            drawing.text(*places[node], canvas.text(node), ha="center", va="center_baseline", color=ink, zorder=5)
            cut = [(at + 0.5, 1) for at, each in enumerate(run) if node in each.isolated[-1]]
            timeline.broken_barh(cut, (row - 0.35, 0.7), color=colours[_ISOLATED], linewidth=0, antialiased=False)
            marks = [at + 1 for at, each in enumerate(run) if _withheld(each, node) and node not in each.isolated[-1]]
            timeline.plot(marks, [row] * len(marks), "|", color=colours[_WITHHELD], markersize=5)
        frame(drawing, canvas.text(name), 1.25, 1.25)
        names = [f"{'attacker ' if node in last.attackers else ''}{canvas.text(node)}" for node in last.graph]
        timeline.set_yticks(range(len(names)), names, fontsize="small", parse_math=False)
        timeline.set(xlim=(0.5, len(run) + 0.5), ylim=(len(names) - 0.5, -0.5), xlabel=canvas.text("question"))
    keys = {"attacker": key("white", "s"), _ISOLATED: Patch(color=colours[_ISOLATED])}
    (keys[_WITHHELD],) = axes[1].plot([], [], "|", color=colours[_WITHHELD])
    (keys["heard in the last round"],) = axes[1].plot([], [], color=GUIDE, linewidth=0.8)
    return canvas.finish(keys, title)


def _withheld(run: Transcript, node: object) -> bool:
    return any(node in round.rulings and round.rulings[node].withheld for round in run.rounds)
