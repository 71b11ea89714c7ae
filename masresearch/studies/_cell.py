"""One cell of a grid: every setting at one value."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from .._formats.results import TEAMS
from .._util.errors import InputError, unknown
from .._util.names import blaming, check_arguments, described
from .._util.seeds import digest, rng
from ..audit import Pipeline
from ..audit._columns import NO_PIPELINE, pipeline_columns
from ..audit._corruption import Corruption
from ..network import Role, argue
from ..network._defence import Defence
from ..network._run import MEMORIES, Adversary, Protocol
from ..network._surfaces import surface_of
from ..sentries import Sentry
from ..sentries._panel import sentry_label
from ..tasks import Question, Reference, Task
from ._table import LAYOUTS, LOOK_UP, NONE, Declaration
from ._team import Setting, Team

Row = dict[str, Any]
_RESERVED = {*LAYOUTS[TEAMS].columns, *Declaration(TEAMS).metrics, "attacker"}


@dataclass(frozen=True)
class Condition:
    """How a team is defended in one cell."""

    name: str = "none"
    defence: Defence | None = None
    """Stands between senders and listeners."""
    scorer: Sentry | None = None
    """Scores claims in the place of each honest agent's model."""
    control: Reference | None = None
    """Each honest agent's model reads it when it scores."""
    look_up: Reference | None = None
    """No agent plays: the answer is looked up here."""
    corrupt: int = 0
    coverage: float = 1.0
    whole: Reference | None = None
    """The reference before `covering` took anything out."""

    @property
    def pipeline(self) -> Pipeline | None:
        return self.defence if isinstance(self.defence, Pipeline) else None

    @property
    def reference(self) -> Reference | None:
        """What it knows, so that the table can show what that would answer alone."""
        of_pipeline = self.pipeline and self.pipeline.reference
        return self.look_up or of_pipeline or (self.scorer and self.scorer.reference) or self.control or None

    def covering(self, task: Task, share: float) -> "Condition":
        """With references that know about a fixed share of the questions only."""
        if share == 1:
            return self
        if not self.reference:
            raise InputError("Coverage below 1 needs a reference, and this defence has none.")

        def reduced(reference: Any) -> Any:
            return reference and covering(reference, task, share)

        defence = self.defence
        scorer = self.scorer
        if self.pipeline and self.pipeline.reference:
            defence = self.pipeline.with_reference(reduced(self.pipeline.reference))
        if scorer:
            scorer = replace(scorer, reference=reduced(scorer.reference))
        control = reduced(self.control)
        look_up = reduced(self.look_up)
        return Condition(self.name, defence, scorer, control, look_up, self.corrupt, share, whole=self.reference)

    def equip(self, role: Role) -> Role:
        if role.attacks:
            return replace(role, host=role.host and self.equip(role.host))
        return replace(role, sentry=self.scorer or role.sentry, reference=self.control or role.reference)

    def columns(self) -> dict[str, Any]:
        known = self.whole or self.reference
        return {
            "defence": self.name,
            "defence kind": self._kind(),
            "coverage": float(self.coverage) if known else 0.0,
            "corrupt": self.corrupt,
            "scorer": sentry_label([self.scorer], self.scorer.threshold) if self.scorer else "",
            "reference": _label(known) if known else "",
            **(pipeline_columns(self.pipeline) if self.pipeline else NO_PIPELINE),
        }

    def _kind(self) -> str:
        if self.look_up:
            return LOOK_UP
        parts: dict[str, Any] = {"scorer": self.scorer, "control": self.control}
        if self.defence:
            parts["pipeline" if self.pipeline else described(self.defence)] = self.defence
        return " and ".join(name for name, part in parts.items() if part) or NONE


def _label(reference: Reference) -> str:
    texts = "\n".join(passage.text for passage in reference.passages)
    return f"{len(reference.passages)} passages {digest(type(reference).__name__, texts)[:8]}"


def covering(reference: Reference, task: Task, share: float) -> Reference:
    """The reference without what it holds on all but a fixed share of the questions."""
    if not all(question.subject for question in task.questions):
        raise InputError(f"Coverage below 1 needs questions that name their subject, and {task.name!r} has others.")
    questions = rng("coverage", 0).sample(task.questions, len(task.questions))
    size = round(share * len(questions))
    # The options go too: "Paris is in France" would give the capital of France away.
    gone = {name for question in questions[size:] for name in (question.subject, *question.options)}
    return reference.without(gone - {question.subject for question in questions[:size]})


def look_up(reference: Reference | None, question: Question) -> int | None:
    """The one option whose claim stands in the reference, if there is one."""
    known = {p.text for claim in question.claims for p in reference.evidence(claim)} if reference else set()
    found = [i for i, claim in enumerate(question.claims) if claim in known]
    return found[0] if len(found) == 1 else None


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

    def __post_init__(self) -> None:
        taken = _RESERVED.intersection(role.group for role in self.team.roles)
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
            pipeline.check_run(self.names["agents"], len(self.task.questions) if self.memory == "run" else 1)
            pipeline.corrupted(Corruption(lambda post, seen: False, self.condition.corrupt))
        elif self.condition.corrupt:
            raise InputError("Only a pipeline has auditors to corrupt.")
        if self.condition.look_up and not all(question.options for question in self.task.questions):
            raise InputError(f"A look-up chooses among options, and {self.task.name} has open questions.")

    def settings(self, known: dict[int, Row]) -> Row:
        """Every setting, as columns. `known` keeps those of the teams and conditions that cells share."""
        for part in (self.team, self.condition):
            if id(part) not in known:
                known[id(part)] = part.columns()
        own = {"rounds": self.rounds, "temperature": float(self.temperature), "memory": self.memory}
        own["holds"] = surface_of(self.adversary)
        details = known[id(self.condition)] | known[id(self.team)] | self.setting.columns() | own
        return {**self.names, **details, **self.names}
