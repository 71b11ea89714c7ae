"""Profiles: the models and sizes of a run."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from .._util.errors import InputError, unknown
from .._util.files import project_path
from .._util.settings import Settings, merge, parse, read_yaml
from ..sentries import Recipe
from ..sentries._internal import check_panel_size
from ..stats import allowed_alarms

_FORMAT = 1


class Agents(Settings):
    strong: str
    weak: str
    strong_knows: float = Field(default=0, ge=0, le=1)
    weak_knows: float = Field(default=0, ge=0, le=1)
    digest: bool = False


class Pool(Settings):
    size: int = Field(ge=1, le=5)  # the committee has as many auditors, and five prompts
    panel: int = Field(ge=1)
    rows: int = Field(ge=2)
    from_scratch: bool = False
    calibration: int | None = Field(default=None, ge=1)


class Evaluation(Settings):
    test: int | None = Field(default=None, ge=4)
    shifted: int | None = Field(default=None, ge=4)
    untrained: int | None = Field(default=None, ge=4)
    pool: int | None = Field(default=None, ge=4)


class Audit(Settings):
    questions: int = Field(ge=2)
    seatings: int = Field(ge=2)
    rounds: int = Field(ge=1)


class Consensus(Settings):
    questions: int = Field(ge=2)
    commonsense_questions: int = Field(ge=0)
    rounds: int = Field(ge=1)


class OwnData(Settings):
    share: float = Field(default=1, gt=0, le=1)
    rows: int = Field(default=800, ge=2)
    calibration_rows: int | None = Field(default=None, ge=1)
    test_rows: int | None = Field(default=None, ge=1)
    fpr: float = Field(default=0.01, gt=0, lt=1)
    seeds: int = Field(default=3, ge=2)
    questions: int = Field(default=12, ge=2)


class Lab(Settings):
    questions: int = Field(default=24, ge=2)
    simulated: int = Field(default=1000, ge=20)


class Profile(Settings):
    format: int = Field(_FORMAT, ge=1, le=_FORMAT)
    seed: int = Field(ge=0, lt=2**31)
    agents: Agents
    commonsense_agents: Agents
    committee: str
    sentry: Recipe
    pool: Pool
    evaluation: Evaluation
    audit: Audit
    consensus: Consensus
    graph_draws: int = Field(ge=2)
    own: OwnData = OwnData()
    lab: Lab = Lab()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check_panel_size(self.pool.panel, self.pool.size)
        for rows in filter(None, (self.pool.calibration, self.sentry.calibration_rows)):
            allowed_alarms(rows, self.sentry.fpr, self.sentry.confidence)
        return self


def load(profile: str | Path) -> Profile:
    """A shipped profile by name, or a YAML file."""
    path = _find(profile, Path())
    values = _values(path, ())
    recipe = read_yaml(project_path("training/fact.yaml")) | {"seed": values.get("seed", 0)}
    return parse(Profile, merge({"sentry": recipe}, values), path)


def _find(profile: str | Path, beside: Path) -> Path:
    shipped = {path.stem: path for path in sorted(project_path("data/profiles").glob("*.yaml"))}
    if str(profile) in shipped:
        return shipped[str(profile)]
    if not Path(profile).suffix and not (beside / profile).is_file():
        raise unknown("profile", str(profile), [*shipped, "or a YAML file"])
    return beside / profile


def _values(path: Path, seen: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in seen:
        raise InputError(f"{path} extends itself.")
    values = read_yaml(path)
    if "extends" not in values:
        return values
    parent = _find(str(values.pop("extends")), path.parent)
    return merge(_values(parent, (*seen, path.resolve())), values)
