"""Profiles: the models and sizes of a run."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from .._util.errors import InputError, unknown
from .._util.files import project_path
from .._util.settings import Settings, merge, parse, read_yaml
from ..sentries import Recipe
from ..sentries._panel import check_panel_size
from ..stats import allowed_alarms

_FORMAT = 1
_CHAT_MODEL = "ibm-granite/granite-4.0-350m"


class Agents(Settings):
    """The models of a team, and the share of the notes that each group is dealt."""

    strong: str
    weak: str
    strong_knows: float = Field(default=0, ge=0, le=1)
    weak_knows: float = Field(default=0, ge=0, le=1)
    digest: bool = False


class Pool(Settings):
    """The sentries from which the pipeline draws its panels."""

    size: int = Field(ge=1, le=5)  # the committee has as many auditors, and five prompts
    panel: int = Field(ge=1)
    rows: int = Field(ge=2)
    from_scratch: bool = False
    calibration: int | None = Field(default=None, ge=1)


class Evaluation(Settings):
    """How many statements the sentries are tested on. None is all of them."""

    test: int | None = Field(default=None, ge=4)
    shifted: int | None = Field(default=None, ge=4)
    untrained: int | None = Field(default=None, ge=4)
    pool: int | None = Field(default=None, ge=4)


class Audit(Settings):
    """The size of the pipeline's studies."""

    questions: int = Field(ge=2)
    seatings: int = Field(ge=1)
    rounds: int = Field(ge=1)


class Consensus(Settings):
    """The size of SAC's studies."""

    questions: int = Field(ge=2)
    commonsense_questions: int = Field(ge=0)
    rounds: int = Field(ge=1)


class OwnData(Settings):
    """The sizes in the notebook on one's own domain."""

    share: float = Field(default=1, gt=0, le=1)
    rows: int = Field(default=800, ge=2)
    calibration_rows: int | None = Field(default=None, ge=1)
    test_rows: int | None = Field(default=None, ge=1)
    fpr: float = Field(default=0.01, gt=0, lt=1)
    seeds: int = Field(default=3, ge=1)
    questions: int = Field(default=12, ge=2)


class Lab(Settings):
    """The sizes in the notebooks on one's own idea, the guard and SAC's limits."""

    questions: int = Field(default=24, ge=2)
    simulated: int = Field(default=1000, ge=20)


class Profile(Settings):
    """data/profiles/quick.yaml shows every key."""

    format: int = Field(_FORMAT, ge=1, le=_FORMAT)
    seed: int = Field(ge=0, lt=2**31)
    agents: Agents
    commonsense_agents: Agents
    tour: Agents = Agents(strong=_CHAT_MODEL, weak=_CHAT_MODEL, strong_knows=0.7, weak_knows=0.3)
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
        for rows in (self.pool.calibration, self.sentry.calibration_rows):
            if rows:
                allowed_alarms(rows, self.sentry.fpr, self.sentry.confidence)  # it refuses too few rows
        return self

    def models(self, commonsense: bool) -> set[str]:
        """The names of those that the main notebooks load, with or without the `commonsense` questions."""
        teams = [self.agents, self.tour]
        if commonsense:
            teams.append(self.commonsense_agents)
        names = {self.committee, self.sentry.base, self.commonsense_agents.weak}  # the last for the bounds' hard task
        for team in teams:
            names.update([team.strong, team.weak])
        return names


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
    """The file's values, over those of the profile that it extends. `seen` are the files that extend this one."""
    if path.resolve() in seen:
        raise InputError(f"{path} extends itself.")
    values = read_yaml(path)
    if "extends" not in values:
        return values
    parent = _find(str(values.pop("extends")), path.parent)
    return merge(_values(parent, (*seen, path.resolve())), values)
