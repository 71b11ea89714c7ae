"""From a study's settings to the cells of its grid."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any

from ..._util.errors import InputError, unknown
from ..._util.names import check_arguments, described
from ...models import Replay
from ...network import Probe, Role
from ...studies import Team
from ...studies._internal import PLACEMENTS, Cell, Condition, setting_names, source_of, with_roles
from ...tasks import Task
from . import defences
from .parts import ADVERSARIES, PROBED, PROTOCOLS, Parts
from .schema import DefenceSpec, FunctionSpec, Study, TaskSpec
from .varied import Varied

_NO_ATTACK = ("none", ("none", ADVERSARIES["silent"]))


class Grid:
    """Making one checks every name and file, and loads no weights. `cells` may train sentries and fit probes."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        study = parts.study
        self.protocols = self._each("protocols", partial(self._function, "protocol", PROTOCOLS, ("agent", "heard")))
        self.adversaries = self._each("adversaries", self._adversary)
        self._each("placements", _placement)
        drawn = self._each("topologies", lambda spec: [(each, setting_names(each)) for each in parts.settings(spec)])
        self.settings = [pair for pairs in drawn for pair in pairs]
        self._tasks: dict[tuple[Any, ...], tuple[int, TaskSpec, Task]] = {}
        self._asked = [(each, self._tasks_of(each)) for _, each in study.variants()]
        self.tasks = [task for *_, task in self._tasks.values()]
        self.teams: list[tuple[str, Team]] = self._each("teams", parts.team, named=True)
        fewest = min(keys["agents"] for _, keys in self.settings)
        self._each("defences", lambda spec: defences.check(parts, spec, fewest))
        self._each("defences", lambda spec: [self._adversary(each) for each in self._faced(spec)])
        for key, labels in {
            "protocols": [label for label, _ in self.protocols],
            "adversaries": [label for label, _ in self.adversaries],
            "topologies": [keys for _, keys in self.settings],
            "tasks": [(task.name, spec.split, len(task.questions)) for _, spec, task in self._tasks.values()],
            "placements": study.placements,
            "seeds": study.seeds,
        }.items():
            with parts.at(key):
                twice = [label for label in labels if labels.count(label) > 1]
                if twice:
                    name = twice[0][0] if key == "tasks" else twice[0]
                    raise InputError(f"{name} stands twice, and the table could not tell the two apart.")
        closed = [task.name for task in self.tasks if any(question.options for question in task.questions)]
        with parts.at("protocols"):
            if closed and any(protocol is PROTOCOLS["w_msr"] for _, protocol in self.protocols):
                raise InputError(f"W-MSR averages numbers, so it needs open questions, and {closed[0]} has options.")
        with parts.at("repeats"):
            if study.repeats > 1 and all(each.memory == "question" for each, _ in self._asked):
                raise InputError("`repeats` belongs to `memory: run`. Otherwise every question has seats of its own.")
        self.conditions: list[Condition] = []

    def _each(self, key: str, make: Callable[[Any], Any], named: bool = False) -> list[Any]:
        specs = getattr(self._parts.study, key)
        made = []
        for at, spec in specs.items() if isinstance(specs, dict) else enumerate(specs):
            with self._parts.at(key, at):
                for _, variant in spec.variants() if isinstance(spec, Varied) else [({}, spec)]:
                    made.append((at, make(variant)) if named else make(variant))
        return made

    def _function(self, kind: str, known: Any, arguments: tuple[str, ...], spec: FunctionSpec) -> tuple[str, Any]:
        label, function = self._parts.function(kind, spec.name, known)
        given = spec.model_extra
        if given:
            function = partial(function, **given)
            label += f"({', '.join(f'{key}={described(value)}' for key, value in given.items())})"
        check_arguments(kind, function, *arguments)
        return label, function

    def _adversary(self, spec: FunctionSpec) -> tuple[str, Any]:
        return self._function("adversary", ADVERSARIES, ("attacker", "round"), spec)

    @staticmethod
    def _faced(spec: DefenceSpec) -> list[FunctionSpec]:
        return [variant for each in spec.adversaries for _, variant in each.variants()]

    def _tasks_of(self, study: Study) -> list[tuple[Any, ...]]:
        """Variants of a study that ask the same questions share the task, and so their batches."""
        keys = []
        for at, given in enumerate(study.tasks):
            for number, (_, spec) in enumerate(given.variants()):
                own = {"questions": spec.questions or study.questions, "split": spec.split or study.split}
                keys.append(key := (at, number, *own.values()))
                if key not in self._tasks:
                    with self._parts.at("tasks", at):
                        spec = spec.model_copy(update=own)
                        self._tasks[key] = at, spec, self._parts.task(spec)
        return keys

    def cells(self, dry: bool) -> Iterator[Cell]:
        for key, (at, spec, task) in self._tasks.items():
            studies = {(s.rounds, s.temperature, s.memory): s for s, keys in self._asked if key in keys}
            probe = cache(lambda model, limit, key=key: Probe.fit(model, self._lessons(*self._tasks[key]), limit))
            names: dict[str, Any] = {
                "task": task.name,
                "split": spec.split or ("test" if spec.name == "fact" else "all"),
            }
            names |= {"questions": len(task.questions)}
            conditions = list(self._conditions(task, dry))
            for (name, team), condition, (label, protocol) in product(self.teams, conditions, self.protocols):
                armed = with_roles(team, partial(_probed, probe=probe)) if label == PROBED else team
                own = {"source": source_of(team), "team": name, **names, "protocol": label}
                with self._parts.at(*(("defences", condition[0].name) if "defences" in self._given else ("tasks", at))):
                    for study in studies.values():
                        yield from self._placed(study, own, task, armed, protocol, *condition)

    @property
    def _given(self) -> set[str]:
        return self._parts.study.model_fields_set

    def _conditions(self, task: Task, dry: bool) -> Iterator[tuple[Condition, list[tuple[str, Any]]]]:
        """Each with the adversaries that it faces."""
        for name, given in self._parts.study.defences.items():
            with self._parts.at("defences", name):
                for _, spec in given.variants():
                    faced = [self._adversary(each) for each in self._faced(spec)] or self.adversaries
                    for condition in defences.expand(self._parts, name, spec, task, dry):
                        self.conditions.append(condition)
                        yield condition, faced

    def _placed(
        self,
        study: Study,
        names: dict[str, Any],
        task: Task,
        team: Team,
        protocol: Any,
        condition: Condition,
        adversaries: list[tuple[str, Any]],
    ) -> Iterator[Cell]:
        common: dict[str, Any] = study.model_dump(include={"rounds", "temperature", "memory"})
        repeats = range(study.repeats if study.memory == "run" else 1)
        for (setting, keys), seed, repeat in product(self.settings, study.seeds, repeats):
            attacks = product(study.placements, adversaries) if setting.attackers else [_NO_ATTACK]
            for placement, (attack, adversary) in attacks:
                own = names | keys | {"placement": placement, "adversary": attack}
                common |= {"placement": placement if setting.attackers else "random", "seed": seed, "repeat": repeat}
                yield Cell(own, task, team, setting, protocol, condition=condition, adversary=adversary, **common)

    def _lessons(self, at: int, spec: TaskSpec, task: Task) -> Task:
        """Development questions that the study does not ask."""
        with self._parts.at("tasks", at):
            asked = {question.id for question in task.questions}
            whole = self._parts.task(spec.model_copy(update={"questions": None, "split": "development"}))
            spare = [question for question in whole.questions if question.id not in asked]
            if len(spare) < 2:
                raise InputError("The probe needs development questions that the study does not ask. Set split: test.")
            return whole.only(spare[: self._parts.study.probe_questions])


def _placement(name: str) -> None:
    if name not in PLACEMENTS:
        raise unknown("placement", name, PLACEMENTS)


def _probed(role: Role, probe: Any) -> dict[str, Any]:
    live = role.model.judge if isinstance(role.model, Replay) and role.model.judge else role.model
    return {"probe": probe(live, role.max_tokens)}
