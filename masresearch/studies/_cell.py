"""One cell of a grid: every setting at one value."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from .._util.errors import InputError, unknown
from .._util.names import blaming, check_arguments
from ..audit._internal import check_run, corrupted
from ..network import argue
from ..network._internal import MEMORIES, Adversary, Protocol
from ..tasks import Task
from ._columns import RESERVED
from ._condition import Condition
from ._setting import Setting
from ._team import Team

Row = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    """Making one checks it, so that a mistake shows before any call."""

    names: Mapping[str, Any]
    """Its first columns: what the team, task, graph, adversary and protocol are called."""
    task: Task
    team: Team
    setting: Setting
    protocol: Protocol
    _: KW_ONLY
    condition: Condition = field(default_factory=Condition)
    adversary: Adversary = argue
    placement: str = "random"
    rounds: int = 6
    temperature: float = 0.1
    memory: str = "question"
    seed: int = 0
    repeat: int = 0
    """With `memory="run"`, which of several placements of the team this is."""
    checks: bool = True
    """Whether to measure SAC's guarantees in every round."""

    def __post_init__(self) -> None:
        taken = RESERVED.intersection(role.group for role in self.team._roles)
        if taken:
            raise InputError(f"A group cannot be called {min(taken)!r}, which is a column of the table.")
        if self.memory not in MEMORIES:
            raise unknown("memory", self.memory, MEMORIES)
        check_arguments("protocol", self.protocol, "agent", "heard")
        check_arguments("adversary", self.adversary, "attacker", "round")
        defence = self.condition.defence
        if defence:
            with blaming("defence", defence):
                check_arguments("defence", defence() if isinstance(defence, type) else defence, "posts", "seen")
        pipeline = self.condition.pipeline
        if pipeline:
            check_run(pipeline, self.names["agents"], len(self.task.questions) if self.memory == "run" else 1)
            corrupted(pipeline, self.condition.corrupt, lambda post, seen: False)
        elif self.condition.corrupt:
            raise InputError("Only a pipeline has auditors to corrupt.")
        if self.condition.look_up and not all(question.options for question in self.task.questions):
            raise InputError(f"A look-up chooses among options, and {self.task.name} has open questions.")

    def settings(self, known: dict[int, Row]) -> Row:
        """Every setting, as columns. `known` keeps those of the teams and conditions that cells share."""
        for part in (self.team, self.condition):
            if id(part) not in known:
                known[id(part)] = part._columns() if isinstance(part, Team) else part.columns()
        own = {"rounds": self.rounds, "temperature": float(self.temperature), "memory": self.memory}
        details = known[id(self.condition)] | known[id(self.team)] | self.setting._columns() | own
        return {**self.names, **details, **self.names}
