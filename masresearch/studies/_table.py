"""A study's table declares its columns: which are settings, which describe one observation, and which are metrics.

The declaration is a column of the table, so it lasts through `pd.concat`, `merge`, Parquet and CSV.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import pandas as pd

from .._formats import results
from .._formats.results import DECLARED, DETECTION, EPISODES, TEAMS
from .._formats.study import RETIRED_COLUMNS
from .._util.errors import InputError, unknown
from ..audit._columns import NO_PIPELINE
from ..network._surfaces import AGENTS
from ._metrics import (
    ESTIMATE,
    MEANING,
    OF_COMPARISON,
    OF_DETECTION,
    OF_EPISODES,
    OF_TEAMS,
    POINTS,
    SHARE,
    SPENDING,
    Metric,
    is_summary,
    metrics_of_summary,
)

NAMES = [
    *("source", "team", "task", "graph", "agents", "F", "attackers", "placement", "adversary", "simulated AUC"),
    *("defence", "coverage", "budget", "panel", "protocol"),
]
"""The settings that every summary of teams shows."""
OF_DEFENCE = ["defence kind", "coverage", "corrupt", "scorer", "reference", *NO_PIPELINE, *RETIRED_COLUMNS]
_BEHIND_NAMES = {
    "team": [
        *("models", "model settings", "knows", "digest", "reasons", "reasoning", "reads", "stated scores"),
        *("max tokens", "system", "personas", "prompts", "responds", "attacker model"),
    ],
    "task": ["split", "questions"],
    "graph": ["edges", "edge chance", "directed", "changing", "loss"],
    "defence": OF_DEFENCE,
    "": ["rounds", "temperature", "memory", "holds"],
}

ACCURACIES = ["all agents", "honest agents", "honest majority"]
INFECTED = "infected"
OF_ATTACKS = ["attack success", INFECTED]
"""Shares of the honest agents."""
DETECTED = "detection AUC"
CHECKS = ["local resilience", "connectivity", "scorer AUC", "overrun"]
APART = ["abstained", "unread replies", "ungraded", "unparsed scores", "cut replies", "refusals", "reference alone"]
"""Shares that say how far an accuracy can be trusted."""
MESSAGES = ["true sent", "true withheld", "attacks sent", "attacks withheld", "audited", "escalated"]
ISOLATION = ["attackers isolated", "honest isolated", "honest ever isolated", "robustness left"]
AT_THE_END = [*ISOLATION, "premise broken", "corrupt auditors"]
"""What is said of a placement, after its last question."""

NONE = "none"
LOOK_UP = "look-up"
"""With `NONE`, two values of `defence kind`."""


@dataclass(frozen=True)
class Layout:
    """The columns that the library gives one kind of table."""

    names: Sequence[str]
    """The settings that every summary shows."""
    behind_names: Mapping[str, Sequence[str]]
    """By name, the settings that it stands for. A summary shows those that take two values under one name."""
    observed: Sequence[str]
    """The columns that say which observation a row is, and what was seen in it."""
    metrics: Sequence[Metric]

    @property
    def settings(self) -> list[str]:
        behind = [column for columns in self.behind_names.values() for column in columns]
        return list(dict.fromkeys([*self.names, *behind]))

    @property
    def columns(self) -> set[str]:
        return {*self.settings, *self.observed, DECLARED}


LAYOUTS = {
    TEAMS: Layout(
        names=NAMES,
        behind_names=_BEHIND_NAMES,
        observed=[
            *("seed", "repeat", "question", "order", "run", "robustness", "error", "round"),
            *(*ACCURACIES, *OF_ATTACKS, DETECTED, *CHECKS, *APART, *MESSAGES, *AT_THE_END, *SPENDING),
        ],
        metrics=OF_TEAMS,
    ),
    EPISODES: Layout(
        names=["agent", "kind", "defence", "suite"],
        behind_names={
            "suite": ["judge", "split", "episodes", "calibration", "headroom", "calibrate on", "rewordings", "seed"],
            "agent": ["agent settings"],
            "defence": ["defence settings"],
        },
        observed=[
            *("episode", "run", "family", "adversarial", "group", "status", "error", "stopped by"),
            *("attack", "severity", "task", "blocks", "reworded", "agent tokens", "judge tokens", "model seconds"),
            *SPENDING,
        ],
        metrics=OF_EPISODES,
    ),
    DETECTION: Layout(
        names=["detector", "split"],
        behind_names={},
        observed=["text", "label", "context", "group", "by", "score", "flagged", "abstained"],
        metrics=OF_DETECTION,
    ),
}
_LAST_NAME = {TEAMS: "protocol", EPISODES: "suite"}


@dataclass(frozen=True)
class Declaration:
    """What a table says of its columns, beyond the layout of its kind."""

    kind: str
    groups: tuple[str, ...] = ()
    """The groups of agents. Each has a column for its accuracy."""
    details: tuple[str, ...] = ()
    """Columns that came with the data, and describe one observation."""
    own: tuple[Metric, ...] = ()
    """The user's metrics."""

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.kind]

    @property
    def metrics(self) -> dict[str, Metric]:
        return {metric.name: metric for metric in [*self.layout.metrics, *map(Metric, self.groups), *self.own]}

    def write(self, table: pd.DataFrame) -> pd.DataFrame:
        stated = {key: value for key, value in asdict(self).items() if value}
        return table.assign(**{DECLARED: json.dumps(stated, ensure_ascii=False)})

    def added(self, table: pd.DataFrame) -> list[str]:
        """The user's own settings: every column that is not declared as something else."""
        known = {*self.layout.columns, *self.groups, *self.details, *(metric.name for metric in self.own)}
        return [column for column in table if column not in known]


def read(table: pd.DataFrame) -> tuple[pd.DataFrame, Declaration]:
    """The table in today's format, and its declaration. Tables that were joined declare all that any of them does."""
    if table.empty:
        raise InputError("The table has no runs.")
    if is_summary(table):
        raise InputError("This is a summary already. Give the table that the study returned.")
    table = results.upgrade(table, LAYOUTS[TEAMS].columns)
    try:
        parts = [json.loads(text) for text in table[DECLARED].unique()]
        (kind,) = {part["kind"] for part in parts} & LAYOUTS.keys()
        own = [Metric(**metric) for part in parts for metric in part.get("own", [])]
    except (ValueError, TypeError, KeyError):
        cause = "was changed, or tables of different kinds of study were joined"
        raise InputError(f"The column `{DECLARED}` says what the table's columns are. It {cause}.") from None
    groups = [name for part in parts for name in part.get("groups", [])]
    details = [name for part in parts for name in part.get("details", [])]
    declaration = Declaration(kind, _distinct(groups), _distinct(details), _distinct(own))
    if len({metric.name for metric in own}) < len(declaration.own):
        raise InputError("The tables that were joined declare one metric in two ways. Declare it alike in each.")
    return table, declaration


def _distinct(items: Sequence) -> tuple:
    return tuple(dict.fromkeys(items))


def declare(table: pd.DataFrame, *metrics: Metric) -> pd.DataFrame:
    """Make columns of your own into metrics. Any other column that you add to a study's table is a setting.

    `summarise` gives such a metric's mean with its interval. In a study of teams it takes each run's last round.

    Args:
        table: A study's table, with a column of numbers for each metric.
        *metrics: Each names its column, and says what the numbers mean.

    Returns:
        A copy of the table that declares them.

    Examples:
        >>> table = pd.DataFrame({"protocol": "sac", "question": range(4), "round": 0, "honest agents": 1.0})
        >>> table = declare(table.assign(length=[5, 7, 9, 11]), Metric("length", unit="words", better="lower"))
        >>> settings(table)
        ['protocol']
    """
    table, declaration = read(table)
    for metric in metrics:
        if not isinstance(metric, Metric):
            raise InputError(f"Expected a Metric, as in declare(table, Metric({metric!r})).")
        if metric.name in {*declaration.layout.columns, *replace(declaration, own=()).metrics}:
            raise InputError(f"{metric.name!r} has a meaning in this table already. Choose another name.")
        _check_values(table, metric)
    names = {metric.name for metric in metrics}
    kept = [metric for metric in declaration.own if metric.name not in names]
    return replace(declaration, own=(*kept, *metrics)).write(table)


def _check_values(table: pd.DataFrame, metric: Metric) -> None:
    check_columns(table, [metric.name])
    values = table[metric.name]
    if not pd.api.types.is_numeric_dtype(values):
        raise InputError(f"The column {metric.name!r} holds {values.dtype}, and a metric is a number.")
    least = {SHARE: 0, POINTS: -1}.get(metric.unit)
    if least is not None and not values.dropna().astype(float).between(least, 1).all():
        raise InputError(
            f"A metric whose unit is {metric.unit!r} runs from {least} to 1, and {metric.name!r} does not. "
            'Give its unit, as in Metric(name, unit="words").'
        )


def metrics(table: pd.DataFrame) -> dict[str, Metric]:
    """By name, the metrics of a summary, or those that a study's `table` can give."""
    return metrics_of_summary(table) if is_summary(table) else read(table)[1].metrics


def settings(table: pd.DataFrame) -> list[str]:
    """The columns that tell apart the cells of a study's `table`, or of a summary."""
    if is_summary(table):
        return [column for column in table if column not in (*ESTIMATE, *MEANING, *OF_COMPARISON)]
    return cell_keys(*read(table))


def kind_of(table: pd.DataFrame) -> str:
    return read(table)[1].kind


def check_columns(table: pd.DataFrame, columns: Sequence[str]) -> None:
    for column in columns:
        if column not in table:
            raise unknown("column", column, map(str, table.columns))


def cell_keys(table: pd.DataFrame, declaration: Declaration, also: Sequence[str] = ()) -> list[str]:
    """The names, each setting that varies under one name, the user's own settings, and the columns in `also`."""
    layout = declaration.layout
    stated = [column for column in layout.settings if column in table]
    cells = without_gaps(table[stated], declaration).drop_duplicates()
    owners = {column: name for name, columns in layout.behind_names.items() for column in columns if name in cells}

    def varies(column: str) -> bool:
        if cells[column].nunique(dropna=False) <= 1:
            return False
        if column not in owners:
            return True
        return cells.groupby(owners[column], dropna=False)[column].nunique(dropna=False).max() > 1

    keys = [column for column in stated if column in layout.names or column in also or varies(column)]
    keys = list(dict.fromkeys([*keys, *declaration.added(table), *also]))
    return sorted(keys, key=lambda column: column == _LAST_NAME.get(declaration.kind))


def without_gaps(table: pd.DataFrame, declaration: Declaration) -> pd.DataFrame:
    """From a CSV, an empty text comes back as NaN. It must equal the empty text of a table that was never stored."""
    layout = declaration.layout
    behind = [column for column in layout.settings if column in table and column not in layout.names]
    texts = [column for column in behind if pd.api.types.is_string_dtype(table[column].dtype)]
    gaps = dict.fromkeys(texts, "")
    if "holds" in gaps:  # a table that does not say is from a time when adversaries held nothing else
        gaps["holds"] = AGENTS
    return table.fillna(gaps)


@dataclass(frozen=True)
class TeamTable:
    """A table of teams that holds each run once."""

    rows: pd.DataFrame
    keys: list[str]
    """The settings that tell its cells apart."""
    declaration: Declaration

    @classmethod
    def of(cls, table: pd.DataFrame, also: Sequence[str] = ()) -> "TeamTable":
        """The columns in `also` count as settings."""
        table, declaration = read(table)
        if declaration.kind != TEAMS:
            raise InputError(f"This needs the table of a study of teams, and not one of {declaration.kind}.")
        check_columns(table, ["question", "round", *also])
        for column in set(declaration.added(table)) - set(also):
            if results.changes_within_a_run(table, column):
                raise InputError(
                    f"The column {column!r} changes from round to round, so it is no setting. "
                    f"Make it a metric with studies.declare(table, studies.Metric({column!r}, ...)), or drop it."
                )
        table = without_gaps(table, declaration)
        table["error"] = table["error"].astype(object).fillna("") if "error" in table else ""
        for column in ("all agents", "honest agents"):
            if column not in table:  # every run failed
                table[column] = float("nan")
        keys = cell_keys(table, declaration, also)
        observation = [*keys, *run_keys(table), "round"]
        outcomes = [column for column in (*ACCURACIES, *declaration.groups) if column in table]
        return cls(_once(table, list(dict.fromkeys(observation)), outcomes), keys, declaration)


def run_keys(table: pd.DataFrame) -> list[str]:
    """The columns that tell apart the runs of one cell."""
    return [column for column in ("seed", "repeat", "question") if column in table]


def _once(table: pd.DataFrame, observation: list[str], outcomes: list[str]) -> pd.DataFrame:
    """Two studies that are put together often share a baseline. Counted twice, it would narrow its intervals."""
    repeated = table.duplicated(observation, keep=False)
    if not repeated.any():
        return table
    distinct = table[repeated].drop_duplicates([*observation, *outcomes])
    if repeated.all() or distinct.duplicated(observation).any():
        raise InputError(
            "The table holds one question twice for a setting, which would narrow its intervals. If the runs differ "
            "in something that the table lacks, add it as a column."
        )
    return table.drop_duplicates(observation)
