"""What a study file may say. docs/studies.md explains each key."""

from collections.abc import Mapping
from itertools import count
from os import PathLike
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ..._util.settings import Many, Settings, short_for
from ...models._internal import ModelSpec as NamedModel

_FORMAT = 1
OBJECT = "python:"
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]


class ModelSpec(NamedModel):
    replay: str = ""
    judge: str = ""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.replay) == bool(self.name) or (self.judge and not self.replay):
            raise ValueError("A model has a name, or else a recording to replay, which may have a judge")
        if not self.url or self.replay:
            own = {"replay", "judge"} if self.replay else {"name", "revision", "thinking"}
            if stray := sorted(self.model_fields_set - own):
                raise ValueError(f"{stray[0]} applies only to a served model, which has a name and a url")
        return self


class TeamSpec(Settings):
    strong: Many[str] = Field(min_length=1)
    weak: Many[str] = Field(default_factory=list)
    strong_knows: Share = 0
    weak_knows: Share = 0
    digest: bool = False
    reasons: bool = True
    reads: bool = True
    stated_scores: bool = False
    max_tokens: Count = 512


class TaskSpec(Settings):
    name: str = ""
    file: str = ""
    questions: Count | None = None
    split: str = ""
    levels: Many[int] = Field(default_factory=list)
    sets: Many[str] = Field(default_factory=list)


class TopologySpec(Settings):
    name: str = ""
    file: str = ""
    n: Count = 7
    f: int = Field(default=3, ge=0)
    attackers: Many[int] = Field(default_factory=list)
    directed: bool = False
    changing: bool = False
    loss: Share = 0


class DefenceSpec(Settings):
    scorer: str = ""
    reference: str = ""
    sentries: Many[str] = Field(default_factory=list)
    benign: str = ""
    committee: str = ""
    claims_only: bool = False
    panel: Many[Count] = Field(default_factory=list)
    budget: Many[Annotated[float, Field(gt=0, le=1)]] = Field(default=[0.4], min_length=1)
    coverage: Many[Share] = Field(default=[1.0], min_length=1)

    @model_validator(mode="after")
    def _all_used(self) -> Self:
        audits = self.sentries or self.committee
        needs = {"panel": self.sentries, "benign": self.sentries, "claims_only": self.sentries, "budget": audits}
        for key in self.model_fields_set & needs.keys():
            if not needs[key]:
                raise ValueError(f"{key} belongs to a pipeline, and this defence names no sentries")
        if "coverage" in self.model_fields_set and not (audits or self.scorer or self.reference):
            raise ValueError("coverage needs a defence that reads a reference")
        return self


class BudgetSpec(Settings):
    calls: int | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0)


class Common(Settings):
    """The keys of every kind of study."""

    format: int = Field(default=_FORMAT, ge=1, le=_FORMAT)
    models: dict[str, Annotated[ModelSpec, short_for("name")]] = Field(default_factory=dict)
    budget: BudgetSpec = BudgetSpec()
    quoted: dict[str, dict[str, str]] = Field(default_factory=dict)


class Study(Common):
    teams: dict[str, Annotated[TeamSpec, short_for("strong")]] = Field(min_length=1)
    tasks: Many[Annotated[TaskSpec, short_for("name")]] = Field(min_length=1)
    questions: Count | None = None
    split: str = ""
    topologies: Many[Annotated[TopologySpec, short_for("name")]] = Field(min_length=1)
    protocols: Many[str] = Field(min_length=1)
    adversaries: Many[str] = Field(default=["argue"], min_length=1)
    attackers: Many[int] = Field(default=[1], min_length=1)
    placements: Many[str] = Field(default=["random"], min_length=1)
    defences: dict[str, Annotated[DefenceSpec, short_for("scorer")]] = Field(
        default={"none": DefenceSpec()}, min_length=1
    )
    seeds: Many[int] = Field(default=[0], min_length=1)
    rounds: Count = 6
    temperature: float = Field(default=0.1, ge=0)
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
    inner = getattr(value, "func", value)  # of a partial
    base = OBJECT + str(
        getattr(inner, "__name__", None) or getattr(inner, "name", None) or type(value).__name__.lower()
    )
    name = next(n for i in count(1) if objects.get(n := base + f" {i}" * (i > 1), value) is value)
    objects[name] = value
    return name
