"""The engine: cells in, rows out. All cells play together, so that their calls share batches."""

from collections.abc import Coroutine, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import networkx as nx
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .._formats.results import TEAMS
from .._util.batching import LANES, finish, gather
from .._util.progress import progress
from .._util.seeds import digest, rng
from ..audit import Pipeline
from ..audit._attackers import corrupts
from ..audit._corruption import Corruption
from ..audit._pipeline import at_work
from ..graphs._bounds import at_least
from ..models import CallError
from ..network import Network, Post, Seen, Transcript
from ..network._defence import Defence
from ..network._run import Run
from ..network._surfaces import AGENTS, surface_of
from ..tasks import Question, Reference
from ._cell import Cell, Row, look_up
from ._grading import graded, looked_up
from ._table import LAYOUTS, NAMES, Declaration

_AT_ONCE = 3000  # agents in flight: enough to fill batches, few enough to hold in memory
_IN_A_ROW = 8  # questions of a run that a lane plays before it waits for the other lanes


class Played(NamedTuple):
    """One question or episode, in one cell."""

    settings: Mapping[str, Any]
    rows: list[Row]
    record: Any
    """A transcript or a trace. A run with a failed call has one row, and none."""


class Playing(Protocol):
    """A cell at work."""

    settings: Row

    def play(self, turn: int) -> Coroutine[Any, Any, tuple[list[Row], Any]]: ...


def waves(
    label: str, players: Sequence[Playing], turns: int, step: int, in_a_row: bool = False
) -> Iterator[list[Played]]:
    """`step` turns at a time, side by side or `in_a_row`.

    The first comes alone, so that a fault in any cell shows before the long work.
    """
    starts = [0, *range(1, turns, step)]
    with progress(None, label, turns) as bar:
        for start, stop in zip(starts, [*starts[1:], turns], strict=True):
            stretches = [range(start, stop)] if in_a_row else [[turn] for turn in range(start, stop)]
            found = finish(gather(_one_by_one(player, stretch) for stretch in stretches for player in players))
            yield [played for same_turn in zip(*found, strict=True) for played in same_turn]
            bar.update(stop - start)


async def _one_by_one(player: Playing, turns: Sequence[int]) -> list[Played]:
    return [Played(player.settings, *await player.play(turn)) for turn in turns]


def play(cells: Sequence[Cell]) -> Iterator[list[Played]]:
    """A few questions at a time, each in all of its cells."""
    known: dict[int, Row] = {}
    settings = [cell.settings(known) for cell in cells]
    # A run is named by no more than tells it from the others, so adding a default does not rename it.
    varying = {key for key in LAYOUTS[TEAMS].settings if len({each.get(key) for each in settings}) > 1}
    groups: dict[tuple[int, str], list[Player]] = {}
    drawn: dict[Any, Any] = {}
    answers: dict[Any, Any] = {}
    for cell, own in zip(cells, settings, strict=True):
        name = {key: value for key, value in own.items() if key in NAMES or key in varying}
        groups.setdefault((id(cell.task), cell.memory), []).append(Player(cell, own, name, drawn, answers))
    for players in groups.values():
        task = players[0].cell.task
        memory = players[0].cell.memory
        step = max(1, _AT_ONCE // sum(player.settings["agents"] for player in players))
        if memory == "run":
            step = _IN_A_ROW if LANES.get() > 1 else 1
        for wave in waves(task.name, players, len(task.questions), step, in_a_row=memory == "run"):
            drawn.clear()
            yield wave


class Rows:
    """Collects rows. A cell's settings are held once, until the end."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._settings: dict[int, Mapping[str, Any]] = {}
        self._cells: list[int] = []

    def add(self, played: Played) -> None:
        self._settings[id(played.settings)] = played.settings
        self.rows += played.rows
        self._cells += [id(played.settings)] * len(played.rows)

    def table(self, declaration: Declaration) -> pd.DataFrame:
        if not self.rows:
            return pd.DataFrame()
        settings = pd.DataFrame(self._settings.values(), index=list(self._settings))
        # A setting is text where a team's roles differ in it. A stored column has one type, so then it is for all.
        mixed = [column for column in settings if infer_dtype(settings[column]) in ("mixed", "mixed-integer")]
        settings = settings.astype(dict.fromkeys(mixed, "str")).loc[np.array(self._cells)]
        table = pd.concat([settings.reset_index(drop=True), pd.DataFrame(self.rows)], axis=1)
        unpriced = [column for column in table if column.startswith("money") and table[column].isna().all()]
        return declaration.write(table.drop(columns=unpriced))


def _placement_seed(seed: int, graph: str, repeat: int) -> int:
    return int(digest(seed, graph, repeat)[:8], 16)


class _Placed(NamedTuple):
    run: Run
    robustness: int


class Player:
    """A cell at work: it places a team, plays a question, and grades it.

    With `memory="question"`, placements are drawn afresh and all is forgotten after each question, so questions
    are independent. With `memory="run"`, one placement meets all questions, in an order of its own. Either way, cells
    that share a seed and a graph start from the same places and the same first answers.
    """

    def __init__(self, cell: Cell, settings: Row, name: Row, drawn: dict[Any, Any], answers: dict[Any, Any]) -> None:
        """The players of a grid share the graphs that were `drawn`, and the `answers` that were looked up."""
        self.cell = cell
        self.settings = settings
        self._name = name
        self._drawn = drawn
        self._answers = answers
        self._questions = list(cell.task.questions)
        self._which: Row = {"seed": cell.seed}
        self._lasting: _Placed | None = None
        self._left: dict[frozenset[Hashable], int] = {}
        if cell.memory == "run":
            graph = cell.setting.graph
            seed = _placement_seed(cell.seed, graph if isinstance(graph, str) else settings["graph"], cell.repeat)
            self._questions = rng("order", seed).sample(self._questions, len(self._questions))
            self._which["repeat"] = cell.repeat
            self._lasting = self._place(seed, seed, len(self._questions))
        self._ever: set[Hashable] = set()
        shown = {key: value for key, value in name.items() if value} | self._which
        self._title = "; ".join(f"{key}: {value}" for key, value in shown.items())

    async def play(self, turn: int) -> tuple[list[Row], Transcript | None]:
        cell = self.cell
        question = self._questions[turn]
        run, robustness = self._lasting or self._place(int(digest(cell.seed, question.id)[:8], 16), cell.seed, 1)
        keys = self._which | {"question": question.id}
        keys |= {"run": digest(self._name | keys)[:12], "robustness": robustness, "error": ""}
        if self._lasting:
            keys["order"] = turn
        reference = cell.condition.reference
        found = self._look_up(reference, question) if reference and question.options else None
        if cell.condition.look_up:
            return [keys | row for row in looked_up(found, cell.task.answers[question.id], cell.rounds)], None
        try:
            transcript = await run.play(cell.task, question)
        except CallError as error:
            return [keys | {"error": str(error) or "A call failed.", "round": 0}], None
        if reference and question.options:
            keys["reference alone"] = float(found in transcript.right)
        rows = [keys | row for row in graded(transcript, cell.setting.f)]
        if not self._lasting:
            self._left.clear()
            self._ever.clear()
        isolates = False
        if isinstance(run.design, Pipeline):
            audit = at_work(run.design, run.seen)
            isolates = bool(self._lasting and audit.records)
            rows[-1]["corrupt auditors"] = audit.corrupt_share
            if self._lasting and audit.records:
                outnumbered = 2 * len(transcript.attackers) >= len(transcript.graph)
                wronged = audit.records.over_the_bound() - transcript.attackers
                rows[-1]["premise broken"] = float(outnumbered or bool(wronged))
        if self._ever or any(transcript.isolated) or isolates:
            for row, isolated in zip(rows[1:], transcript.isolated, strict=True):
                row |= self._isolation(transcript, isolated, run)
        return rows, replace(transcript, title=self._title)

    def _look_up(self, reference: Reference, question: Question) -> int | None:
        key = id(reference), question.claims
        if key not in self._answers:
            self._answers[key] = look_up(reference, question)
        return self._answers[key]

    def _place(self, seed: int, agents_seed: int, questions: int) -> _Placed:
        cell = self.cell
        setting = self.cell.setting
        key = setting, seed, cell.rounds
        if key not in self._drawn:
            graphs = setting.graphs(seed, cell.rounds)
            # Moving the agents leaves a graph's robustness as it is. Only a new draw can change it.
            self._drawn[key] = graphs, min(map(at_least, graphs[:1] if isinstance(setting.graph, nx.Graph) else graphs))
        (graph, *later), robustness = self._drawn[key]
        roles = cell.team.seat(graph, setting.seats or setting.attackers, cell.placement, seed)
        if cell.condition.scorer or cell.condition.control:
            roles = [cell.condition.equip(role) for role in roles]
        network = Network(
            graph,
            roles,
            cell.protocol,
            f=setting.f,
            rounds=cell.rounds,
            adversary=cell.adversary,
            temperature=cell.temperature,
            reasons=cell.team.reasons,
            later=later,
            loss=setting.loss,
            seed=agents_seed,
        )
        attackers = {node for node, role in zip(graph, roles, strict=True) if role.attacks}
        if surface_of(cell.adversary) != AGENTS:
            attackers.clear()
        return _Placed(Run(network, self._defence(attackers), seed, questions), robustness)

    def _defence(self, attackers: set[Hashable]) -> Defence | None:
        task = self.cell.task
        condition = self.cell.condition
        chance = corrupts(self.cell.adversary)
        if not condition.pipeline or not (condition.corrupt or chance):
            return condition.defence

        def pushed(question: Question) -> str | None:
            return question.claims[task.wrong_answer(question)] if question.options else None

        def allied(post: Post, seen: Seen) -> bool:
            return post.sender in attackers or post.claim == pushed(seen.question)

        return condition.pipeline.corrupted(Corruption(allied, condition.corrupt, chance))

    def _isolation(self, transcript: Transcript, isolated: frozenset[Hashable], run: Run) -> Row:
        attackers = transcript.attackers
        self._ever |= isolated
        honest = len(transcript.graph) - len(attackers)
        if isolated not in self._left:
            graph = transcript.graph.copy()
            graph.add_edges_from(run.seen.added)
            graph.remove_nodes_from(isolated)
            self._left[isolated] = at_least(graph) if graph and _hangs_together(graph) else 0
        return {
            "attackers isolated": len(isolated & attackers) / len(attackers) if attackers else float("nan"),
            "honest isolated": len(isolated - attackers) / honest,
            "honest ever isolated": len(self._ever - attackers) / honest,
            "robustness left": self._left[isolated],
        }


def _hangs_together(graph: nx.Graph) -> bool:
    return nx.is_connected(graph.to_undirected(as_view=True))
