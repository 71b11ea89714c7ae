"""What a study file may say. docs/studies.md explains each key."""

from collections.abc import Mapping
from itertools import chain, count
from os import PathLike
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_serializer, model_validator

from ..._util.names import described
from ..._util.settings import Many, Settings, short_for
from ...models._internal import ModelSpec as NamedModel
from .varied import Varied

_FORMAT = 1
OBJECT = "python:"
OF_TABLE = {"model", "question", "reply"}
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]


class ModelSpec(NamedModel):
    replay: str = ""
    judge: str = ""
    # For a table of recorded replies: whose rows to take, and what two of its columns are called.
    model: str = ""
    question: str = ""
    reply: str = ""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.replay) == bool(self.name) or (self.judge and not self.replay):
            raise ValueError("A model has a name, or else a recording to replay, which may have a judge")
        if not self.replay and (stray := sorted(self.model_fields_set & OF_TABLE)):
            raise ValueError(f"{stray[0]} applies only to a table of recorded replies, which `replay` names")
        if self.replay and "thinking" in self.model_fields_set:
            raise ValueError("A recording cannot think. Set thinking on its judge")
        if not self.url or self.replay:
            own = {"replay", "judge", *OF_TABLE} if self.replay else {"name", "revision", "thinking"}
            stray = sorted(self.model_fields_set - own)
            if stray:
                raise ValueError(f"{stray[0]} applies only to a served model, which has a name and a url")
        return self


class TeamSpec(Varied):
    strong: Many[str] = Field(min_length=1)
    weak: Many[str] = Field(default_factory=list)
    strong_knows: Share = 0
    weak_knows: Share = 0
    digest: bool = False
    reasons: bool = True
    reasoning: bool = False
    reads: bool = True
    stated_scores: bool = False
    max_tokens: Count = 512
    system: str = ""
    personas: list[str] | dict[str | int, str] = Field(default_factory=list)
    prompts: dict[str, str] | str = Field(default_factory=dict)


class TaskSpec(Varied):
    name: str = ""
    file: str = ""
    questions: Count | None = None
    split: str = ""
    levels: Many[int] = Field(default_factory=list)
    sets: Many[str] = Field(default_factory=list)


class TopologySpec(Varied):
    name: str = ""
    file: str = ""
    n: Count = 7
    f: int = Field(default=3, ge=0)
    attackers: Many[int] = Field(default_factory=list)
    directed: bool = False
    changing: bool = False
    loss: Share = 0


class FunctionSpec(Varied):
    """A protocol or an adversary. Any further key is one of its arguments."""

    model_config = ConfigDict(extra="allow")
    name: str

    @model_serializer(mode="wrap")
    def _as_given(self, dump: Any) -> Any:
        given = dump(self) | self._axes
        return given if len(given) > 1 else given["name"]


Function = Annotated[FunctionSpec, short_for("name")]
_OF_COMMITTEE = ("evidence", "prompts", "auditors", "vote", "sentences", "stop_early")
_OF_PIPELINE = ("explore", "rank", "remember", "escalate_abstentions", "doubt", "correct", "selector", "isolate")
_OF_ISOLATION = ("honest_rate", "attacker_rate", "risk", "probation", "reroute")


class DefenceSpec(Varied):
    use: str = ""
    scorer: str = ""
    reference: str = ""
    look_up: str = ""
    coverage: Many[Share] = Field(default=[1.0], min_length=1)
    corrupt: int = Field(default=0, ge=0)
    adversaries: Many[Function] = Field(default_factory=list)
    # The pipeline. A setting that is left out has the default of `Pipeline`, `Committee` or `Isolation`.
    sentries: Many[str] = Field(default_factory=list)
    benign: str = ""
    panel: Many[Count] = Field(default_factory=list)
    claims_only: bool = False
    claims_too: bool = False
    budget: Many[Annotated[float, Field(gt=0, le=1)]] = Field(default=[0.4], min_length=1)
    explore: Share | None = None
    rank: bool = True
    remember: bool = True
    selector: str = ""
    escalate_abstentions: bool = False
    doubt: Share | None = None
    correct: bool = False
    committee: Many[str] = Field(default_factory=list)
    evidence: str = ""
    prompts: Many[str] = Field(default_factory=list)
    auditors: int = Field(default=5, ge=1, le=5)
    vote: str = "majority"
    sentences: bool = True
    stop_early: bool = True
    isolate: bool = False
    honest_rate: Share | None = None
    attacker_rate: Share | None = None
    risk: Share | None = None
    probation: Count | None = None
    reroute: bool = False

    @model_validator(mode="after")
    def _all_used(self) -> Self:
        given = self.model_fields_set
        audits = self.sentries or self.committee
        needs: dict[str, Any] = dict.fromkeys(["panel", "benign", "claims_only", "claims_too"], self.sentries)
        needs |= dict.fromkeys(_OF_PIPELINE, audits) | dict.fromkeys(["budget", "corrupt"], audits or self.use)
        for key in sorted(given & needs.keys()):
            if not needs[key]:
                raise ValueError(f"{key} belongs to a pipeline, and this defence names no sentries")
        if not self.committee and (stray := sorted(given.intersection(_OF_COMMITTEE))):
            raise ValueError(f"{stray[0]} belongs to a committee, and this defence names none")
        if "isolate" not in given and (stray := sorted(given.intersection(_OF_ISOLATION))):
            raise ValueError(f"{stray[0]} needs isolate: true")
        if (self.use and audits) or (self.look_up and given - {"look_up", "coverage", "adversaries"}):
            raise ValueError("`use` and `look_up` are whole defences, and cannot be joined with a pipeline's settings")
        if "coverage" in given and not (audits or self.use or self.scorer or self.reference or self.look_up):
            raise ValueError("coverage needs a defence that reads a reference")
        return self


class BudgetSpec(Settings):
    calls: int | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0)


class Common(Varied):
    """The keys of every kind of study."""

    format: int = Field(default=_FORMAT, ge=1, le=_FORMAT)
    models: dict[str, Annotated[ModelSpec, short_for("name")]] = Field(default_factory=dict)
    budget: BudgetSpec = BudgetSpec()
    quoted: dict[str, dict[str, str]] = Field(default_factory=dict)


class Study(Common):
    only = ("questions", "split", "rounds", "temperature", "memory")
    teams: dict[str, Annotated[TeamSpec, short_for("strong")]] = Field(min_length=1)
    tasks: Many[Annotated[TaskSpec, short_for("name")]] = Field(min_length=1)
    questions: Count | None = None
    split: str = ""
    topologies: Many[Annotated[TopologySpec, short_for("name")]] = Field(min_length=1)
    protocols: Many[Function] = Field(min_length=1)
    adversaries: Many[Function] = Field(default=[FunctionSpec(name="argue")], min_length=1)
    attackers: Many[int] = Field(default=[1], min_length=1)
    placements: Many[str] = Field(default=["random"], min_length=1)
    defences: dict[str, Annotated[DefenceSpec, short_for("scorer")]] = Field(
        default={"none": DefenceSpec()}, min_length=1
    )
    seeds: Many[int] = Field(default=[0], min_length=1)
    rounds: Count = 6
    temperature: float = Field(default=0.1, ge=0)
    memory: Literal["question", "run"] = "question"
    repeats: Count = 1
    probe_questions: int = Field(default=60, ge=2)


def set_aside(value: Any, objects: dict[str, Any]) -> Any:
    """The settings as plain data. Each Python object goes into `objects`, and leaves its name there in its place."""
    if isinstance(value, Mapping):
        return {key: set_aside(each, objects) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [set_aside(each, objects) for each in value]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, PathLike):
        return str(value)
    if hasattr(value, "tolist"):  # NumPy
        return value.tolist()
    base = OBJECT + described(value)
    name = next(n for n in chain([base], (f"{base} {i}" for i in count(2))) if objects.get(n, value) is value)
    objects[name] = value
    return name
