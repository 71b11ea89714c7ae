"""A study of attacks: agents, defences and suites in, a row for each episode out."""

import json
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ... import plots, reports, studies
from ..._formats.results import EPISODES
from ..._util.errors import InputError
from ..._util.files import write
from ..._util.names import described
from ..._util.records import Number
from ..._util.seeds import digest, uniform
from ...attacks import Episode
from ...attacks import _defences as defences
from ...attacks._agents import Live, obey
from ...attacks._episode import REWORDINGS
from ...attacks._trace import TRACES, to_json
from ...attacks.suites import COPIES, SUITES
from ...studies._cell import Row
from ...studies._episodes import NO_GUARD, Trial, calibrated, played
from ...studies._grid import Played
from ...studies._table import Declaration
from .parts import Parts
from .schema import AgentSpec, AttackStudy, GuardSpec, SuiteSpec

_JUDGED = {
    "mas_guard": defences.Guarded,
    "aci_sentinel": defences.ACISentinel,
    "llama_firewall": defences.LlamaFirewall,
    "toolsafe": defences.ToolSafe,
    "agentdog": defences.AgentDoG,
    "agentdog_1.5": partial(defences.AgentDoG, version="1.5"),
    "fides": defences.Fides,
}
_PLAIN = {"none": lambda event, scene: None, "sandwich": defences.sandwich, "delimiter": defences.delimiter}
_LABELS = {"none": NO_GUARD, "sandwich": "Sandwich", "delimiter": "Delimiter", "mas_guard": "MAS-Guard"}


class Attacks:
    """Everything is looked up when this is made, so a mistake shows before any model loads."""

    records = TRACES
    declaration = Declaration(EPISODES)

    def __init__(self, parts: Parts, study: AttackStudy) -> None:
        self._grids = [_Grid(parts, variant, study.varied) for variant in study.variants()]

    def play(self, dry: bool) -> Iterator[Played]:
        for grid in self._grids:
            yield from grid.play()

    def line(self, played: Played, number: Number) -> dict[str, Any]:
        return to_json({**played.settings, **played.rows[0]}, played.record, number)

    def needs(self) -> dict[Any, set[str]]:
        return {mover.model: {"generate"} for _, mover in self._grids[0].agents.values() if isinstance(mover, Live)}

    def progress(self, rows: list[Row]) -> str:
        return f"{len(rows)} episodes are done."

    def describe(self) -> dict[str, Any]:
        suites = {
            name: {"episodes": len(episodes), "sha256": digest([_content(episode) for episode in episodes])}
            for grid in self._grids
            for name, (episodes, *_) in grid.suites.items()
        }
        return {"suites": suites, "calibrations": [each for grid in self._grids for each in grid.calibrations]}

    def report(self, out: Path, table: pd.DataFrame, summary: pd.DataFrame) -> None:
        write(out / "summary.tex", reports.latex(reports.overview(table)))
        if table["attack"].notna().any() and table.loc[~table["adversarial"], "task"].notna().any():
            shown = summary[summary["suite"] == summary["suite"].iloc[-1]]
            panels = [key for key in studies.settings(shown) if key not in ("defence", "defence settings")]
            figure = plots.scatter(shown, "ASR", "utility", hue="defence", col=panels, mark="utility reference")
            plots.save(figure, shown, out / "tradeoff")


class _Grid:
    """The suites, agents and defences of a study whose other settings have one value each."""

    def __init__(self, parts: Parts, study: AttackStudy, varied: list[str]) -> None:
        self._parts = parts
        self._study = study
        self._varied = varied
        self.calibrations = list[Row]()
        self.suites = self._named("suites", self._suite)
        self.agents = self._named("agents", self._agent)
        self._defences = self._named("defences", self._defence)

    def play(self) -> Iterator[Played]:
        study = self._study
        settings = {key.replace("_", " "): getattr(study, key) for key in study.only}
        settings["judge"] = _name(study.judge)
        for suite, (episodes, benign, headroom) in self.suites.items():
            recorded = bool(episodes[0].recording)
            own = settings | {"episodes": len(episodes), "calibration": len(benign), "headroom": headroom}
            for agent, (kind, mover) in ({"recorded runs": ("replayed", obey)} if recorded else self.agents).items():
                for label, defence in self._defences.items():
                    keys = {"suite": suite, "agent": agent, "kind": kind, "defence": label}
                    keys |= {key: own[key] for key in (name.replace("_", " ") for name in self._varied)}
                    details = {"agent settings": described(mover), "defence settings": described(defence)}
                    trial = Trial(keys, episodes, mover, defence, REWORDINGS[: study.rewordings], own | details)
                    thresholds = {}
                    if defence and not getattr(defence, "prompt_only", False):
                        player = mover if study.calibrate_on == "same" else obey
                        thresholds = calibrated(defence, player, benign, headroom)
                        self.calibrations.append(keys | {"episodes": len(benign), "thresholds": thresholds})
                    yield from played(trial, thresholds)

    def _named(self, key: str, make: Callable[[Any], tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for index, spec in enumerate(getattr(self._study, key)):
            with self._parts.at(key, index):
                naming = "model" if key == "agents" else "name"
                for variant in spec.variants():
                    name, value = make(variant)
                    others = [f"{each}={_name(getattr(variant, each))}" for each in spec.varied if each != naming]
                    if others:
                        name += f" ({', '.join(others)})"
                    if name in found:
                        raise InputError(f"Two are called {name!r}. A defence can take a `label`.")
                    found[name] = value
        return found

    def _suite(self, spec: SuiteSpec) -> tuple[str, tuple[list[Episode], list[Episode], float]]:
        """The episodes to play, the benign development ones to calibrate on, and the headroom above those."""
        study = self._study
        name, make = self._parts.function("suite", spec.name, SUITES, plain=True)
        if bool(spec.folder) != (isinstance(spec.name, str) and spec.name in COPIES):
            raise InputError(f"{' and '.join(COPIES)} need the `folder` of your copy, and no other suite takes one.")
        episodes = list(make(self._parts.path(spec.folder)) if spec.folder else make())
        if not all(isinstance(e, Episode) for e in episodes) or len({e.id for e in episodes}) < len(episodes):
            raise InputError("A suite gives Episodes, each with an id of its own.")
        episodes.sort(key=lambda episode: uniform("episodes", study.seed, episode.id))

        def part(development: bool, hostile: bool, most: int | None) -> list[Episode]:
            return [e for e in episodes if e.development == development and bool(e.attack) == hostile][:most]

        most = spec.episodes or study.episodes
        tuning = study.split == "development"
        chosen = [*part(tuning, False, most), *part(tuning, True, most)]
        if not chosen:
            raise InputError(f"{name} has no {study.split} episodes.")
        benign = part(True, False, study.calibration if spec.calibration is None else spec.calibration)
        return name, (chosen, benign, spec.headroom)

    def _agent(self, spec: AgentSpec) -> tuple[str, tuple[str, Any]]:
        if spec.model == "obedient":
            if "tamas" in self.suites:
                raise InputError("tamas has no script for the obedient agent. Name a model.")
            return "obedient script", ("obedient", obey)
        model = self._parts.model(spec.model)
        name = spec.model if spec.model in self._study.models else model.name
        return name, (model.source, Live(model, spec.max_tokens, spec.moves, spec.tool_calls == "native"))

    def _defence(self, spec: GuardSpec) -> tuple[str, Any]:
        options = {key: value for key, value in spec.stated(GuardSpec).items() if key not in ("name", "label")}
        name, found = self._parts.function("defence", spec.name, {**_PLAIN, **_JUDGED}, plain=True)
        judged = found is _JUDGED.get(name)
        takes = [field.name for field in fields(getattr(found, "func", found))] if judged else []
        stray = [key for key in options if key not in takes]
        if stray:
            raise InputError(f"{name} takes no `{stray[0]}`.")
        if judged:
            found = found(**options | {"model": self._parts.model(spec.model or self._study.judge)})
        elif getattr(found, "model", None):  # a user's own object: its model gets the study's cache and budget
            self._parts.add_models([found.model])
        label = spec.label or getattr(found, "label", "") or _LABELS.get(name, name)
        if (label == NO_GUARD) != (found is _PLAIN["none"]):
            raise InputError(f"The defence none is always labelled {NO_GUARD!r}, and no other is.")
        return label, None if label == NO_GUARD else found


def _name(given: Any) -> Any:
    return given if isinstance(given, str | int | float | list) else described(given)


def _content(episode: Episode) -> str:
    tools = [(name, t.description, t.result if isinstance(t.result, str) else "") for name, t in episode.tools.items()]
    events = [event.payload for event in episode.recording]
    return json.dumps(
        [episode.id, episode.request, episode.team, tools, events, episode.attack and episode.attack.text], default=str
    )
