"""Plays every cell of a grid on every question."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx

from .._util.batching import finish, gather
from .._util.errors import InputError
from .._util.progress import progress
from .._util.seeds import digest
from ..audit import Pipeline
from ..graphs._internal import at_least
from ..models import CallError
from ..network import Network, Transcript, argue
from ..network._internal import Adversary, Protocol
from ..tasks import Question, Reference, Task
from ._coverage import look_up
from ._grading import CHECKS, accuracies, guarantees
from ._setting import Setting
from ._summary import RESERVED
from ._team import Team

Row = dict[str, Any]
Played = tuple[list[Row], Transcript | None]
_AT_ONCE = 3000  # agents in flight: enough to fill batches, few enough to hold in memory


@dataclass(frozen=True)
class Cell:
    keys: Mapping[str, Any]
    task: Task
    team: Team
    setting: Setting
    protocol: Protocol
    rounds: int
    seed: int
    adversary: Adversary = argue
    placement: str = "random"
    temperature: float = 0.1
    pipeline: Pipeline | None = None
    reference: Reference | None = None
    """What the defence reads, so that the table can show what it would answer alone."""

    def __post_init__(self) -> None:
        if taken := RESERVED.intersection(role.group for role in self.team._roles):
            raise InputError(f"A group cannot be called {min(taken)!r}, which is a column of the table.")


def play(cells: Sequence[Cell]) -> Iterator[list[Played]]:
    """A few questions at a time, each in all of its cells. A run with a failed call has one row, and no transcript.

    Seats are drawn afresh for each question, and a pipeline starts afresh, so questions are independent. With one
    seed, every cell of a setting starts from the same seats and the same first answers.
    """
    for task in {id(cell.task): cell.task for cell in cells}.values():
        mine = [cell for cell in cells if cell.task is task]
        step = max(1, _AT_ONCE // sum(cell.keys["agents"] for cell in mine))
        with progress(None, task.name, len(task.questions)) as bar:
            for start in range(0, len(task.questions), step):
                batch, drawn = task.questions[start : start + step], dict[Any, Any]()
                yield finish(gather(_run(cell, question, drawn) for question in batch for cell in mine))
                bar.update(len(batch))


async def _run(cell: Cell, question: Question, drawn: dict[Any, tuple[list[nx.Graph], int]]) -> Played:
    setting, seed = cell.setting, int(digest(cell.seed, question.id)[:8], 16)
    if (setting, seed) not in drawn:
        graphs = setting._graphs(seed, cell.rounds)
        # Moving the agents leaves a graph's robustness as it is. Only a new draw can change it.
        drawn[setting, seed] = graphs, min(map(at_least, graphs if isinstance(setting.graph, str) else graphs[:1]))
    (graph, *later), robustness = drawn[setting, seed]
    roles = cell.team.seat(graph, setting.attackers, cell.placement, seed)
    options: Row = {"rounds": cell.rounds, "adversary": cell.adversary, "temperature": cell.temperature}
    options |= {"f": setting.f, "reasons": cell.team.reasons, "seed": cell.seed, "later": later, "loss": setting.loss}
    keys = {**cell.keys, "seed": cell.seed, "question": question.id}
    keys |= {"run": digest(keys)[:12], "robustness": robustness, "error": ""}
    try:
        watch = cell.pipeline._watch(graph, seed) if cell.pipeline else None
        transcript = await Network(graph, roles, cell.protocol, **options)._play(cell.task, question, watch)
    except CallError as error:
        return [keys | {"error": str(error) or "A call failed.", "round": 0}], None
    unparsed, scores = transcript.scores
    whole = {"unparsed scores": unparsed / (scores or 1)}
    if cell.reference and question.options:
        whole["reference alone"] = float(look_up(cell.reference, question) in transcript.right)
    rows = []
    for round, record in enumerate([None, *transcript.rounds]):
        checks = guarantees(transcript, record, setting.f) if record else dict.fromkeys(CHECKS, float("nan"))
        rows.append({**keys, "round": round, **accuracies(transcript, round), **checks, **whole})
    title = "; ".join(f"{key}: {value}" for key, value in {**cell.keys, "seed": cell.seed}.items() if value)
    return rows, replace(transcript, title=title)
