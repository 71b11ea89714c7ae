"""What a study file may say. docs/studies.md explains each key."""

from collections.abc import Mapping
from itertools import count
from os import PathLike
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from .._settings import Settings

_FORMAT = 1
OBJECT = "python:"
T = TypeVar("T")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else {} if value is None else value)


Many = Annotated[list[T], BeforeValidator(_listed)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]


class ModelSpec(Settings):
    name: str = ""
    revision: str | None = None
    replay: str = ""
    judge: str = ""
    url: str = ""
    key_env: str | None = None
    logprobs: bool = True
    concurrency: Count = 8
    retries: int = Field(default=5, ge=0)
    timeout: float = Field(default=120, gt=0)
    options: dict[str, Any] = Field(default_factory=dict)
    parameters: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if not self.name and not self.replay:
            raise ValueError("A model needs a name, or a recording to replay")
        own = {"replay", "judge"} if self.replay else {"name", "revision"}
        allowed = type(self).model_fields.keys() - {"replay", "judge"} if self.url and not self.replay else own
        if stray := sorted(self.model_fields_set - allowed):
            kind = "a replayed" if self.replay else "a served" if self.url else "a local"
            raise ValueError(
                f"{stray[0]} does not apply to {kind} model" + ". A served one has a url" * (kind == "a local")
            )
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
    panel: Many[Count] = Field(default_factory=list)
    budget: Many[Annotated[float, Field(gt=0, le=1)]] = Field(default=[0.4], min_length=1)
    coverage: Many[Share] = Field(default=[1.0], min_length=1)

    @model_validator(mode="after")
    def _all_used(self) -> Self:
        audits = self.sentries or self.committee
        needs = {"panel": self.sentries, "benign": self.sentries, "budget": audits}
        for key in self.model_fields_set & needs.keys():
            if not needs[key]:
                raise ValueError(f"{key} belongs to a pipeline, and this defence names no sentries")
        if "coverage" in self.model_fields_set and not (audits or self.scorer or self.reference):
            raise ValueError("coverage needs a defence that reads a reference")
        return self


class BudgetSpec(Settings):
    calls: int | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0)


class Study(Settings):
    format: int = Field(default=_FORMAT, ge=1, le=_FORMAT)
    models: dict[str, Annotated[ModelSpec, _short_for("name")]] = Field(default_factory=dict)
    teams: dict[str, Annotated[TeamSpec, _short_for("strong")]] = Field(min_length=1)
    tasks: Many[Annotated[TaskSpec, _short_for("name")]] = Field(min_length=1)
    questions: Count | None = None
    split: str = ""
    topologies: Many[Annotated[TopologySpec, _short_for("name")]] = Field(min_length=1)
    protocols: Many[str] = Field(min_length=1)
    adversaries: Many[str] = Field(default=["argue"], min_length=1)
    attackers: Many[int] = Field(default=[1], min_length=1)
    placements: Many[str] = Field(default=["random"], min_length=1)
    defences: dict[str, Annotated[DefenceSpec, _short_for("scorer")]] = Field(
        default={"none": DefenceSpec()}, min_length=1
    )
    seeds: Many[int] = Field(default=[0], min_length=1)
    rounds: Count = 6
    temperature: float = Field(default=0.1, ge=0)
    probe_questions: int = Field(default=60, ge=2)
    budget: BudgetSpec = BudgetSpec()
    quoted: dict[str, dict[str, str]] = Field(default_factory=dict)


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
