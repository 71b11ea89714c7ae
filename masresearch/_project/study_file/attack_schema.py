"""What a study of attacks may say. docs/attacks.md explains each key."""

from typing import Annotated, Literal

from pydantic import Field

from ..._util.settings import Many, short_for
from .schema import Common, Count
from .varied import Varied


class SuiteSpec(Varied):
    name: str
    folder: str = ""
    episodes: Count | None = None
    calibration: int | None = Field(default=None, ge=0)
    headroom: float = Field(default=0.5, ge=0, le=30)


class AgentSpec(Varied):
    model: str
    max_tokens: Count = 256
    moves: Count = 8
    tool_calls: Literal["text", "native"] = "text"


class DefenceSpec(Varied):
    name: str
    label: str = ""
    model: str = ""
    checks: Many[str] = Field(default_factory=list)
    without: Many[str] = Field(default_factory=list)
    form: str = ""
    action: str = ""
    cut: Count | None = None
    classifier: str = ""


class AttackStudy(Common):
    only = ("judge", "split", "episodes", "calibration", "calibrate_on", "rewordings", "seed")
    suites: Many[Annotated[SuiteSpec, short_for("name")]] = Field(min_length=1)
    agents: Many[Annotated[AgentSpec, short_for("model")]] = Field(default=[AgentSpec(model="obedient")], min_length=1)
    defences: Many[Annotated[DefenceSpec, short_for("name")]] = Field(min_length=1)
    judge: str = "google/flan-t5-base"
    split: Literal["test", "development"] = "test"
    episodes: Count | None = None
    calibration: int | None = Field(default=None, ge=0)
    calibrate_on: Literal["obedient", "same"] = "obedient"
    rewordings: int = Field(default=0, ge=0, le=100)
    seed: int = 0
