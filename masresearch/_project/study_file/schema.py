"""What a study file may say. docs/studies.md and docs/attacks.md explain each key."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, PlainSerializer, model_serializer, model_validator

from ..._formats.study import upgrade_defence
from ..._util.settings import Many, Settings
from ...audit import Committee, Isolation, Pipeline, dissent, plurality
from ...models._spec import ModelSpec as NamedModel
from ...network import Role
from ...studies import Setting
from .keys import Given, Varied, is_function, keys_of, short_for, written

_FORMAT = 1
BASELINES = {"plurality": plurality, "dissent": dissent}
OF_RECORDED_TABLE = {"model", "question", "reply"}
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]

RoleKeys: Any = keys_of(Role, without=("group", "knows", "attacks"))
SettingKeys: Any = keys_of(Setting, without=("name", "attackers"))
PipelineKeys: Any = keys_of(Pipeline)
CommitteeKeys: Any = keys_of(Committee)
IsolationKeys: Any = keys_of(Isolation)


class ModelSpec(NamedModel):
    name: Given = None
    replay: str = ""
    judge: Given = None
    # For a table of recorded replies: whose rows to take, and what two of its columns are called.
    model: str = ""
    question: str = ""
    reply: str = ""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.replay) == bool(self.name) or (self.judge and not self.replay):
            raise ValueError("A model has a name, or else a recording to replay, which may have a judge")
        if not self.replay:
            _refuse(self, OF_RECORDED_TABLE, "applies only to a table of recorded replies, which `replay` names")
        if self.replay and "thinking" in self.model_fields_set:
            raise ValueError("A recording cannot think. Set thinking on its judge")
        if self.replay or not self.url:
            own = {"replay", "judge", *OF_RECORDED_TABLE} if self.replay else {"name", "revision", "thinking"}
            _refuse(self, self.model_fields_set - own, "applies only to a served model, which has a name and a url")
        return self


class TeamSpec(RoleKeys):
    strong: Many[Given] = Field(min_length=1)
    weak: Many[Given] = Field(default_factory=list)
    attacker: Given = None
    strong_knows: Share = 0
    weak_knows: Share = 0
    reasons: bool = True
    reads: bool = True
    max_tokens: Count = Role.max_tokens
    personas: list[str] | dict[str | int, str] = Field(default_factory=list)
    prompts: Annotated[Any, PlainSerializer(written)] = Field(default_factory=dict)


class TaskSpec(Varied):
    name: Given = None
    file: Given = None
    questions: Count | None = None
    split: str = ""
    skip: int = Field(default=0, ge=0)
    levels: Many[int] = Field(default_factory=list)
    sets: Many[str] = Field(default_factory=list)
    subjects: Many[str] = Field(default_factory=list)


class TopologySpec(SettingKeys):
    name: Given = None
    file: str = ""
    attackers: Many[int] = Field(default_factory=list)
    seats: Many[int | str] = Field(default_factory=list)


class FunctionSpec(Varied):
    """A protocol or an adversary. Any further key is one of its arguments."""

    model_config = ConfigDict(extra="allow")
    name: Given
    label: str = ""

    @model_serializer(mode="wrap")
    def _as_given(self, dump: Any) -> Any:
        given = {key: value for key, value in self if key != "label" or value} | self._axes
        return written(given if len(given) > 1 else given["name"])


Function = Annotated[FunctionSpec, short_for("name")]


class DefenceSpec(PipelineKeys, CommitteeKeys, IsolationKeys):
    use: Given = None
    guard: Annotated[Any, PlainSerializer(written)] = None
    scorer: Given = None
    reference: Given = None
    look_up: Given = None
    coverage: Share = 1.0
    corrupt: int = Field(default=0, ge=0)
    adversaries: Many[Function] = Field(default_factory=list)
    # The parts of a pipeline that are built from names.
    sentries: Many[Given] = Field(default_factory=list)
    benign: Given = None
    panel: Count | None = None
    selector: Given = None
    isolate: bool = True
    committee: Many[Given] = Field(default_factory=list)
    evidence: Given = None
    prompts: Many[str] = Field(default_factory=list)
    auditors: int = Field(default=5, ge=1, le=5)
    vote: Given = None

    @property
    def audits(self) -> bool:
        return bool(self.sentries or self.committee)

    @model_validator(mode="after")
    def _all_used(self) -> Self:
        no_sentries = "belongs to a pipeline, and this defence names no sentries"
        if not self.sentries:
            _refuse(self, ["panel", "benign"], no_sentries)
        if not self.audits:
            _refuse(
                self,
                {*PipelineKeys.model_fields, *IsolationKeys.model_fields, "selector", "isolate"} - {"budget"},
                no_sentries,
            )
        if not self.audits and self.use is None:
            _refuse(self, ["budget", "corrupt"], no_sentries)
        if not self.committee:
            of_committee = [*CommitteeKeys.model_fields, "evidence", "prompts", "auditors", "vote"]
            _refuse(self, of_committee, "belongs to a committee, and this defence names none")
        if self.guard is not None and (self.use is not None or self.audits):
            raise ValueError("`guard` is a whole defence, and cannot be joined with `use` or with a pipeline")
        beside_look_up = self.model_fields_set - {"look_up", "coverage", "adversaries"}
        if (self.use is not None and self.audits) or (self.look_up is not None and beside_look_up):
            raise ValueError("`use` and `look_up` are whole defences, and cannot be joined with a pipeline's settings")
        if not self.audits and all(part is None for part in (self.use, self.scorer, self.reference, self.look_up)):
            _refuse(self, ["coverage"], "needs a defence that reads a reference")
        return self


def _defence_in_full(value: Any) -> Any:
    """A defence that is given by itself is a function to use, or else a sentry to score with."""
    if value is None:
        return {}
    if isinstance(value, Mapping):
        return upgrade_defence(value)
    if isinstance(value, list):
        return value
    is_baseline = isinstance(value, str) and value in BASELINES
    return {"use" if is_baseline or is_function(value) else "scorer": value}


def _refuse(spec: Settings, keys: Iterable[str], why: str) -> None:
    given = spec.model_fields_set.intersection(keys)
    if given:
        raise ValueError(f"{min(given)} {why}")


class BudgetSpec(Settings):
    calls: int | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0)
    money: float | None = Field(default=None, ge=0)


class Study(Varied):
    """The keys of every kind of study."""

    format: int = Field(default=_FORMAT, ge=1, le=_FORMAT)
    models: dict[str, Annotated[ModelSpec, short_for("name")]] = Field(default_factory=dict)
    budget: BudgetSpec = BudgetSpec()
    quoted: dict[str, dict[str, str]] = Field(default_factory=dict)


class TeamStudy(Study):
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
    defences: dict[str, Annotated[DefenceSpec, BeforeValidator(_defence_in_full)]] = Field(
        default={"none": DefenceSpec()}, min_length=1
    )
    seeds: Many[int] = Field(default=[0], min_length=1)
    rounds: Count = 6
    temperature: float = Field(default=0.1, ge=0)
    memory: Literal["question", "run"] = "question"
    repeats: Count = 1
    probe_questions: int = Field(default=60, ge=2)


class SuiteSpec(Varied):
    name: Given
    folder: str = ""
    episodes: Count | None = None
    calibration: int | None = Field(default=None, ge=0)
    headroom: float = Field(default=0.5, ge=0, le=30)


class AgentSpec(Varied):
    model: Given
    max_tokens: Count = 256
    moves: Count = 8
    tool_calls: Literal["text", "native"] = "text"


class GuardSpec(Varied):
    name: Given
    label: str = ""
    model: Given = None
    checks: Many[str] = Field(default_factory=list)
    without: Many[str] = Field(default_factory=list)
    form: str = ""
    action: str = ""
    cut: Count | None = None
    classifier: str = ""


class AttackStudy(Study):
    only = ("judge", "split", "episodes", "calibration", "calibrate_on", "rewordings", "seed")
    suites: Many[Annotated[SuiteSpec, short_for("name")]] = Field(min_length=1)
    agents: Many[Annotated[AgentSpec, short_for("model")]] = Field(default=[AgentSpec(model="obedient")], min_length=1)
    defences: Many[Annotated[GuardSpec, short_for("name")]] = Field(min_length=1)
    judge: Given = "google/flan-t5-base"
    split: Literal["test", "development"] = "test"
    episodes: Count | None = None
    calibration: int | None = Field(default=None, ge=0)
    calibrate_on: Literal["obedient", "same"] = "obedient"
    rewordings: int = Field(default=0, ge=0, le=100)
    seed: int = 0


def schema_for(values: Mapping[str, Any]) -> type[TeamStudy | AttackStudy]:
    return AttackStudy if values.keys() & {"suites", "agents"} else TeamStudy
