"""A study of teams: a grid of teams, tasks, graphs, protocols and defences in, a row for each round out."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ... import plots, reports, studies
from ..._formats.results import TEAMS
from ..._util.errors import InputError, unknown
from ..._util.files import write
from ..._util.names import check_arguments, described
from ..._util.records import Number
from ..._util.seeds import digest
from ...models import Replay
from ...network import Probe, Role, holds, silent
from ...network._surfaces import AGENTS, surface_of
from ...network._transcript import TRANSCRIPTS, to_json
from ...studies import Team
from ...studies._cell import Cell, Condition, Row
from ...studies._grid import Played, play
from ...studies._table import OF_ATTACKS, Declaration
from ...studies._team import PLACEMENTS
from ...tasks import Task
from .defences import NamedDefence
from .parts import ADVERSARIES, PROBED, PROTOCOLS, Parts, split_of
from .schema import FunctionSpec, TaskSpec, TeamStudy


class _Labelled(NamedTuple):
    """A protocol or an adversary, with its name in the table."""

    label: str
    function: Any
    probed: bool = False
    """Its agents take their confidence from a probe."""


_Faced = tuple[NamedDefence, list[_Labelled]]
_NO_ATTACK = ("none", _Labelled("none", silent))


@dataclass
class _Asked:
    """A task, with the variants of the study that ask its questions. They share their batches."""

    position: int
    spec: TaskSpec
    task: Task
    studies: dict[tuple[Any, ...], TeamStudy] = field(default_factory=dict)

    @property
    def names(self) -> Row:
        return {"task": self.task.name, "split": split_of(self.spec), "questions": len(self.task.questions)}


class Teams:
    """Making one checks every name and file, and loads no weights. Playing may train sentries and fit probes."""

    records = TRANSCRIPTS

    def __init__(self, parts: Parts, study: TeamStudy) -> None:
        self._parts = parts
        self._study = study
        self._protocols: list[_Labelled] = self._each("protocols", self._protocol)
        self._adversaries: list[_Labelled] = self._each("adversaries", self._adversary)
        drawn = self._each("topologies", lambda spec: [(each, each.names()) for each in parts.settings(spec)])
        self._settings = [pair for pairs in drawn for pair in pairs]
        self._asked = self._tasks()
        self._teams: list[tuple[str, Team]] = []
        for name, team in study.teams.items():
            with parts.at("teams", name):
                self._teams += [(name, parts.team(spec)) for spec in team.variants()]
        self._defences: list[_Faced] = []
        fewest = min(names["agents"] for _, names in self._settings)
        for name, defence in study.defences.items():
            with parts.at("defences", name):
                for spec in defence.variants():
                    faced = [self._adversary(variant) for each in spec.adversaries for variant in each.variants()]
                    self._check_distinct([each.label for each in faced], "defences", name, "adversaries")
                    self._defences.append((NamedDefence(parts, name, spec, fewest), faced or self._adversaries))
        self._defences = _with_controls(self._defences)
        self._check()
        self._conditions: list[Condition] = []

    @property
    def declaration(self) -> Declaration:
        groups = [role.group for _, team in self._teams for role in team.roles]
        return Declaration(TEAMS, groups=tuple(dict.fromkeys(groups)))

    def play(self, dry: bool) -> Iterator[Played]:
        cells = [cell for asked in self._asked for cell in self._cells(asked, dry)]
        for wave in play(cells):
            yield from wave

    def line(self, played: Played, number: Number) -> dict[str, Any]:
        return to_json(played.rows[0]["run"], played.record, number)

    def needs(self) -> dict[Any, set[str]]:
        """The kinds of call that each model will get."""
        needs = defaultdict[Any, set[str]](set)
        has_options = {bool(question.options) for asked in self._asked for question in asked.task.questions}
        for _, team in self._teams:
            for role in team.roles:
                if team.reasons or role.reasoning or role.stated_scores or not all(has_options):
                    needs[role.model].add("generate")
                if not role.stated_scores or role.digest or (any(has_options) and not role.reasoning):
                    needs[role.model].add("choose")
                if role.probe or any(protocol.probed for protocol in self._protocols):
                    needs[role.model].add("read")
            if team.attacker and team.reasons:
                needs[team.attacker].add("generate")
        for defence, _ in self._defences:
            for model in defence.auditors:
                needs[model].add("choose")
        return needs

    def progress(self, rows: list[Row]) -> str:
        return f"{len({row['run'] for row in rows})} runs are done."

    def describe(self) -> dict[str, Any]:
        sentries = [condition.scorer for condition in self._conditions if condition.scorer]
        references = {}
        for condition in self._conditions:
            if condition.pipeline:
                sentries += condition.pipeline.sentries
            if condition.reference:
                references[digest([passage.text for passage in condition.reference.passages])] = condition.name
        distinct = dict.fromkeys((sentry.base, sentry.revision, sentry.scorer.id) for sentry in sentries)
        tasks = sorted((asked.task for asked in self._asked), key=lambda task: len(task.questions))
        return {
            "seeds": self._study.seeds,
            "sentries": [{"base": base, "revision": revision, "adapter": id} for base, revision, id in distinct],
            "references": [{"defence": name, "sha256": hashed} for hashed, name in references.items()],
            "tasks": {task.name: {"questions": len(task.questions), "sha256": _hash(task)} for task in tasks},
        }

    def report(self, out: Path, table: pd.DataFrame, summary: pd.DataFrame) -> None:
        write(out / "summary.tex", reports.latex(reports.overview(table)))
        _draw_rounds(out, table[table["error"] == ""])

    def _each(self, key: str, make: Callable[[Any], Any]) -> list[Any]:
        made: list[Any] = []
        for position, spec in enumerate(getattr(self._study, key)):
            with self._parts.at(key, position):
                made += map(make, spec.variants())
        return made

    def _protocol(self, spec: FunctionSpec) -> _Labelled:
        return self._function("protocol", PROTOCOLS, spec, "agent", "heard")

    def _adversary(self, spec: FunctionSpec) -> _Labelled:
        adversary = self._function("adversary", ADVERSARIES, spec, "attacker", "round")
        if spec.label and (adversary.label == "silent") != (adversary.function is silent):
            raise InputError("Harm is measured against the adversary `silent`, so that one and no other has its name.")
        return adversary

    def _function(self, kind: str, known: Mapping[str, Any], spec: FunctionSpec, *arguments: str) -> _Labelled:
        name, function = self._parts.function(kind, spec.name, known)
        label = spec.label or name
        if spec.model_extra:
            function = partial(function, **spec.model_extra)
            label += f"({', '.join(f'{key}={described(value, key)}' for key, value in spec.model_extra.items())})"
        check_arguments(kind, function, *arguments)
        return _Labelled(label, function, probed=name == PROBED)

    def _tasks(self) -> list[_Asked]:
        found: dict[tuple[Any, ...], _Asked] = {}
        for study, (position, given) in product(self._study.variants(), enumerate(self._study.tasks)):
            for number, spec in enumerate(given.variants()):
                sizes = {"questions": spec.questions or study.questions, "split": spec.split or study.split}
                key = (position, number, *sizes.values())
                if key not in found:
                    sized = spec.model_copy(update=sizes)
                    with self._parts.at("tasks", position):
                        found[key] = _Asked(position, sized, self._parts.task(sized))
                found[key].studies[study.rounds, study.temperature, study.memory] = study
        return list(found.values())

    def _check(self) -> None:
        study = self._study
        self._check_distinct([each.label for each in self._protocols], "protocols")
        self._check_distinct([each.label for each in self._adversaries], "adversaries")
        self._check_distinct([names for _, names in self._settings], "topologies")
        self._check_distinct([asked.names for asked in self._asked], "tasks")
        self._check_distinct(study.placements, "placements")
        self._check_distinct(study.seeds, "seeds")
        for position, placement in enumerate(study.placements):
            with self._parts.at("placements", position):
                if placement not in PLACEMENTS:
                    raise unknown("placement", placement, PLACEMENTS)
        closed = [asked.task.name for asked in self._asked if any(each.options for each in asked.task.questions)]
        with self._parts.at("protocols"):
            if closed and any(protocol.function is PROTOCOLS["w_msr"] for protocol in self._protocols):
                raise InputError(f"W-MSR averages numbers, so it needs open questions, and {closed[0]} has options.")
        with self._parts.at("repeats"):
            if study.repeats > 1 and all(each.memory == "question" for each in study.variants()):
                raise InputError("`repeats` belongs to `memory: run`. Otherwise every question has seats of its own.")

    def _check_distinct(self, labels: Sequence[Any], *keys: str) -> None:
        twice = [label for label in labels if labels.count(label) > 1]
        way_out = " Give one a `label`." if keys[-1] in ("protocols", "adversaries") else ""
        with self._parts.at(*keys):
            if twice:
                raise InputError(f"{twice[0]} stands twice, and the table could not tell the two apart.{way_out}")

    def _cells(self, asked: _Asked, dry: bool) -> Iterator[Cell]:
        conditions = []
        for defence, adversaries in self._defences:
            with self._parts.at("defences", defence.name):
                conditions.append((defence.condition(asked.task, dry), adversaries))
        self._conditions += [condition for condition, _ in conditions]

        @cache
        def probe(model: Any, max_tokens: int) -> Probe:
            return Probe.fit(model, self._probe_questions(asked), max_tokens)

        grid = product(self._teams, conditions, self._protocols, asked.studies.values())
        for (name, team), (condition, adversaries), protocol, study in grid:
            names = {"source": team.source, "team": name, **asked.names, "protocol": protocol.label}
            cell = partial(
                Cell,
                task=asked.task,
                team=_with_probes(team, probe) if protocol.probed else team,
                protocol=protocol.function,
                condition=condition,
                rounds=study.rounds,
                temperature=study.temperature,
                memory=study.memory,
            )
            blamed = ("defences", condition.name) if "defences" in study.model_fields_set else ("tasks", asked.position)
            with self._parts.at(*blamed):
                yield from self._placed(cell, names, study, adversaries)

    def _placed(
        self, cell: Callable[..., Cell], names: Row, study: TeamStudy, adversaries: list[_Labelled]
    ) -> Iterator[Cell]:
        """The cell on each graph, with each seed, placement and adversary."""
        repeats = range(study.repeats if study.memory == "run" else 1)
        for (setting, of_graph), seed, repeat in product(self._settings, study.seeds, repeats):
            placements = ["random"] if setting.seats else study.placements
            attacks = product(placements, adversaries) if setting.attackers else [_NO_ATTACK]
            for placement, adversary in attacks:
                yield cell(
                    names=names
                    | of_graph
                    | {"placement": of_graph.get("placement", placement), "adversary": adversary.label},
                    setting=setting,
                    adversary=adversary.function,
                    placement=placement if setting.attackers else "random",
                    seed=seed,
                    repeat=repeat,
                )

    def _probe_questions(self, asked: _Asked) -> Task:
        """Development questions that the study does not ask."""
        with self._parts.at("tasks", asked.position):
            taken = {question.id for question in asked.task.questions}
            whole = self._parts.task(asked.spec.model_copy(update={"questions": None, "split": "development"}))
            spare = [question for question in whole.questions if question.id not in taken]
            if len(spare) < 2:
                raise InputError("The probe needs development questions that the study does not ask. Set split: test.")
            return whole.only(spare[: self._study.probe_questions])


def _with_controls(defences: list[_Faced]) -> list[_Faced]:
    """`silent` stands once for each surface that the study attacks, as links and notes leave more agents honest."""
    attacks = [each.function for _, faced in defences for each in faced if each.function is not silent]
    surfaces = list(dict.fromkeys(map(surface_of, attacks))) or [AGENTS]
    controls = [silent if surface == AGENTS else holds(surface)(partial(silent)) for surface in surfaces]

    def variants(adversary: _Labelled) -> list[_Labelled]:
        if adversary.function is not silent:
            return [adversary]
        return [adversary._replace(function=control) for control in controls]

    return [(defence, [each for adversary in faced for each in variants(adversary)]) for defence, faced in defences]


def _with_probes(team: Team, probe: Callable[[Any, int], Probe]) -> Team:
    def probed(role: Role) -> Role:
        live = role.model.judge if isinstance(role.model, Replay) and role.model.judge else role.model
        return replace(role, probe=probe(live, role.max_tokens))

    strong, weak, *more = map(probed, team.roles)
    return replace(team, strong=strong, weak=weak, more=more)


def _hash(task: Task) -> str:
    return digest(
        [(astuple(q), task.answers[q.id], task.notes.get(q.id), task.wrong.get(q.id)) for q in task.questions]
    )


def _draw_rounds(out: Path, table: pd.DataFrame) -> None:
    """Accuracy by round, for the first cell of the grid under every protocol."""
    others = [key for key in studies.settings(table) if key != "protocol"]
    cells = table.groupby(others, sort=False, dropna=False).ngroup()
    first = table[cells == 0]
    rounds = studies.summarise(first, by_round=True).dropna(subset="value")
    shown = rounds[~rounds["metric"].isin(["all agents", "honest agents", *OF_ATTACKS])]
    named = ["source", "task", "graph", *(key for key in others if table[key].nunique() > 1)]
    settings = [f"{key}: {first[key].iloc[0]}" for key in dict.fromkeys(named)]
    title = "; ".join([*settings, f"{shown['n'].max()} questions"])
    figure = plots.plot(shown, x="round", hue="protocol", label="accuracy (%)", title=title)
    plots.save(figure, shown, out / "rounds")
