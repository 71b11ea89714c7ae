"""From a study's settings to the cells of its grid."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from typing import Any

from ..._util.errors import InputError, unknown
from ...models import Replay
from ...network import Probe, Role
from ...studies import Team
from ...studies._internal import PLACEMENTS, Cell
from ...tasks import Task
from . import defences
from .parts import ADVERSARIES, PROBED, PROTOCOLS, Parts


class Grid:
    """Making one checks every name and file, and loads no weights. `cells` may train sentries and fit probes."""

    def __init__(self, parts: Parts) -> None:
        self._parts, study = parts, parts.study
        self.protocols = self._each("protocols", lambda name: parts.function("protocol", name, PROTOCOLS))
        self.adversaries = self._each("adversaries", lambda name: parts.function("adversary", name, ADVERSARIES))
        self._each("placements", _placement)
        drawn = self._each("topologies", lambda spec: [(each, each._checked()) for each in parts.settings(spec)])
        self.settings = [pair for pairs in drawn for pair in pairs]
        self.tasks: list[Task] = self._each("tasks", parts.task)
        self.teams: dict[str, Team] = dict(zip(study.teams, self._each("teams", parts.team), strict=True))
        self._each("defences", lambda spec: defences.check(parts, spec))
        for key, labels in {
            "protocols": [label for label, _ in self.protocols],
            "adversaries": [label for label, _ in self.adversaries],
            "topologies": [keys for _, keys in self.settings],
            "tasks": [task.name for task in self.tasks],
            "placements": study.placements,
            "seeds": study.seeds,
        }.items():
            with parts.at(key):
                if twice := [label for label in labels if labels.count(label) > 1]:
                    raise InputError(f"{twice[0]} stands twice, and the table could not tell the two apart.")
        self._check_pairs()
        self.defences: list[defences.Defence] = []

    def _each(self, key: str, make: Any) -> list[Any]:
        specs, made = getattr(self._parts.study, key), []
        for at, spec in specs.items() if isinstance(specs, dict) else enumerate(specs):
            with self._parts.at(key, at):
                made.append(make(spec))
        return made

    def _check_pairs(self) -> None:
        """What is right alone, and wrong together."""
        closed = [task.name for task in self.tasks if any(question.options for question in task.questions)]
        with self._parts.at("protocols"):
            if closed and any(protocol is PROTOCOLS["w_msr"] for _, protocol in self.protocols):
                raise InputError(f"W-MSR averages numbers, so it needs open questions, and {closed[0]} has options.")
        fewest = min(keys["agents"] for _, keys in self.settings)
        for name, spec in self._parts.study.defences.items():
            with self._parts.at("defences", name):
                if (spec.sentries or spec.committee) and min(spec.budget) * fewest < 1 - 1e-9:
                    raise InputError(f"A budget of {min(spec.budget):g} is less than one of the {fewest} agents.")
                if any(len(set(axis)) < len(axis) for axis in (spec.panel, spec.budget, spec.coverage)):
                    raise InputError("A value stands twice in one list.")

    def cells(self, rehearsing: bool) -> Iterator[Cell]:
        parts, study = self._parts, self._parts.study
        for at, task in enumerate(self.tasks):
            guards = []
            for name, spec in study.defences.items():
                with parts.at("defences", name):
                    guards += list(defences.expand(parts, name, spec, task, rehearsing))
            self.defences += guards
            probe = cache(lambda model, limit, at=at: Probe.fit(model, self._lessons(at), limit))
            for (team_name, team), guard, (label, protocol) in product(self.teams.items(), guards, self.protocols):
                armed = team._with(partial(_arm, guard=guard, probe=probe if label == PROBED else None))
                for (setting, keys), seed in product(self.settings, study.seeds):
                    attacks = product(study.placements, self.adversaries)
                    for placement, (attack, adversary) in attacks if setting.attackers else [_NO_ATTACK]:
                        labels = {"source": team._source, "team": team_name, "task": task.name, **keys}
                        labels |= {"placement": placement, "adversary": attack, **guard.keys, "protocol": label}
                        seating = placement if setting.attackers else "random"
                        rest = adversary, seating, study.temperature, guard.pipeline, guard.reference
                        yield Cell(labels, task, armed, setting, protocol, study.rounds, seed, *rest)

    def _lessons(self, at: int) -> Task:
        """Development questions that the study does not ask."""
        with self._parts.at("tasks", at):
            asked, whole = (
                {q.id for q in self.tasks[at].questions},
                self._parts.task(self._parts.study.tasks[at], "development"),
            )
            spare = [question for question in whole.questions if question.id not in asked]
            if len(spare) < 2:
                raise InputError("The probe needs development questions that the study does not ask. Set split: test.")
            return whole.only(spare[: self._parts.study.probe_questions])


_NO_ATTACK = ("none", ("none", ADVERSARIES["silent"]))


def _placement(name: str) -> None:
    if name not in PLACEMENTS:
        raise unknown("placement", name, PLACEMENTS)


def _arm(role: Role, guard: defences.Defence, probe: Any) -> dict[str, Any]:
    changes = {"sentry": guard.scorer or role.sentry, "reference": guard.control or role.reference}
    live = role.model.judge if isinstance(role.model, Replay) and role.model.judge else role.model
    return changes | ({"probe": probe(live, role.max_tokens)} if probe else {})
