"""A cell at work: it places a team, plays a question, and grades it."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import networkx as nx

from .._util.seeds import digest, rng
from ..audit._internal import corrupted, framing
from ..graphs._internal import at_least
from ..models import CallError
from ..network import Network, Post, Seen, Transcript
from ..network._internal import Defence, Run
from ..tasks import Question, Reference
from ._cell import Cell, Row
from ._coverage import look_up
from ._grading import graded, looked_up


def placement_seed(seed: int, graph: str, repeat: int) -> int:
    return int(digest(seed, graph, repeat)[:8], 16)


class _Placed(NamedTuple):
    run: Run
    robustness: int


class Player:
    """With `memory="question"`, placements are drawn afresh and all is forgotten after each question, so questions are
    independent. With `memory="run"`, one placement meets all questions, in an order of its own. Either way, cells that
    share a seed and a graph start from the same places and the same first answers.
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
            seed = placement_seed(cell.seed, graph if isinstance(graph, str) else settings["graph"], cell.repeat)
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
        rows = [keys | row for row in graded(transcript, cell.setting.f if cell.checks else None)]
        if not self._lasting:
            self._left.clear()
            self._ever.clear()
        if self._ever or any(transcript.isolated) or (cell.condition.pipeline and cell.condition.pipeline.isolate):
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
            graphs = setting._graphs(seed, cell.rounds)
            # Moving the agents leaves a graph's robustness as it is. Only a new draw can change it.
            self._drawn[key] = graphs, min(map(at_least, graphs if isinstance(setting.graph, str) else graphs[:1]))
        (graph, *later), robustness = self._drawn[key]
        roles = cell.team.seat(graph, setting.attackers, cell.placement, seed)
        if cell.condition.scorer or cell.condition.control:
            given: Row = {"sentry": cell.condition.scorer, "reference": cell.condition.control}
            roles = [role if role.attacks else replace(role, **{k: v for k, v in given.items() if v}) for role in roles]
        options: Row = {"rounds": cell.rounds, "adversary": cell.adversary, "temperature": cell.temperature}
        options |= {"f": setting.f, "reasons": cell.team.reasons, "later": later, "loss": setting.loss}
        network = Network(graph, roles, cell.protocol, seed=agents_seed, **options)
        attackers = {node for node, role in zip(graph, roles, strict=True) if role.attacks}
        return _Placed(Run(network, self._defence(attackers), seed, questions), robustness)

    def _defence(self, attackers: set[Hashable]) -> Defence | None:
        task = self.cell.task
        condition = self.cell.condition
        frames = self.cell.adversary is framing
        if not condition.pipeline or not (condition.corrupt or frames):
            return condition.defence

        def pushed(question: Question) -> str | None:
            return question.claims[task.wrong_answer(question)] if question.options else None

        def allied(post: Post, seen: Seen) -> bool:
            return post.sender in attackers or post.claim == pushed(seen.question)

        return corrupted(condition.pipeline, condition.corrupt or None, allied)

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
