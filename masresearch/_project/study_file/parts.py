"""The models, tasks, graphs and functions that a study names. Nothing here loads a model's weights."""

import hashlib
import runpy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import fields, replace
from difflib import get_close_matches
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any

import networkx as nx

from ... import audit, network, tasks
from ..._util.errors import InputError, unknown
from ..._util.settings import where
from ...audit._internal import framing
from ...graphs import read_graph
from ...models._internal import BaseModel, recording
from ...network import Prompts, Role
from ...studies import Setting, Team
from ...studies._internal import roles_of
from ...tasks import Task
from ...tasks._internal import in_split, take_in_turn
from ..workspace import Workspace
from .schema import OBJECT, OF_TABLE, ModelSpec, TaskSpec, TeamSpec, TopologySpec

PROBED = "cp_wbft_probe"
PROTOCOLS = {name: getattr(network, name) for name in ("solo", "majority", "debate", "cp_wbft", "sac", "w_msr")}
PROTOCOLS[PROBED] = network.cp_wbft
ADVERSARIES = {
    name: getattr(network, name)
    for name in (
        "repeat",
        "argue",
        "persuade",
        "equivocate",
        "collude",
        "sleeper",
        "silent",
        "rubbish",
        "inject",
        "adapt",
    )
}
ADVERSARIES |= {
    each.__name__: each
    for each in (audit.two_faced, audit.long_sleeper, audit.on_off, audit.outside_reference, audit.searching, framing)
}
_TASKS = ("fact", "math500", "gsm8k", "truthfulqa", "commonsense")


class Parts:
    def __init__(self, study: Any, source: object, objects: Mapping[str, Any], work: Workspace) -> None:
        self.study = study
        self.work = work
        self._source = source
        self._objects = objects
        self.models: dict[str, BaseModel] = {}
        self.auditors: list[BaseModel] = []
        self.files: dict[str, str] = {}
        """The hash of each file that was read."""

    @contextmanager
    def at(self, *keys: str | int) -> Iterator[None]:
        """Gives a mistake its line."""
        try:
            yield
        except InputError as error:
            if str(error).startswith(str(self._source)):
                raise
            raise InputError(f"{where(self._source, keys)}: {error}") from None

    def given(self, name: str, *kinds: Any) -> Any:
        """The Python object that stands under this name, if one does."""
        found = self._objects.get(name)
        if found is not None and kinds and not isinstance(found, kinds):
            raise InputError(f"Expected a name or a {kinds[0].__name__}, not {found!r}.")
        return found

    def path(self, name: str) -> Path:
        """Relative to the study's file."""
        path = (self._source.parent if isinstance(self._source, Path) else Path()) / Path(name).expanduser()
        if path.is_file():
            self.files[name] = hashlib.sha256(path.read_bytes()).hexdigest()
        return path

    def function(self, kind: str, name: str, known: Mapping[str, Any], plain: bool = False) -> tuple[str, Any]:
        """Its label, and a function: one of ours, an object, or `file.py:name`. Unless `plain`, it must be async."""
        what, fits = ("function", callable) if plain else ("`async def`", iscoroutinefunction)
        file, _, label = name.rpartition(":")
        if name in self._objects:
            label = name.removeprefix(OBJECT)
            found = self._objects[name]
        elif file.endswith(".py"):
            if not self.path(file).is_file():
                raise InputError(f"There is no file {self.path(file)}.")
            defined = {n: f for n, f in runpy.run_path(str(self.path(file))).items() if fits(f)}
            if label not in defined:
                raise unknown(f"{what} in {file}:", label, defined)
            found = defined[label]
        elif (label := name.lower().replace("-", "_")) in known:
            found = known[label]
        else:
            raise unknown(kind, name, [*known, "or file.py:function"])
        if not callable(found):
            raise InputError(f"A {kind} is {'a' if plain else 'an `async def`'} function, not {found!r}.")
        return label, found

    def model(self, name: str) -> BaseModel:
        if name not in self.models:
            spec = self.study.models.get(name)
            try:
                with self.at("models", name) if spec else nullcontext():
                    self.models[name] = self._model(spec or ModelSpec(name=name))
            except InputError:
                if not spec and get_close_matches(name, self.study.models):
                    raise unknown("model", name, self.study.models) from None
                raise
        return self.models[name]

    def add_models(self, models: list[BaseModel]) -> list[BaseModel]:
        """Those inside a user's objects belong in the manifest too."""
        self.models |= {f"{OBJECT}{model.name} {id(model)}": model for model in models}
        return models

    def _model(self, spec: ModelSpec) -> BaseModel:
        if spec.replay:
            if spec.judge in self.study.models and self.study.models[spec.judge].replay:
                raise InputError("A judge is a live model, and not a recording.")
            judge = self.model(spec.judge) if spec.judge else None
            self.path(spec.replay)  # a file's hash goes into the manifest
            return recording(spec.replay, self.path(""), judge, **spec.model_dump(include=OF_TABLE, exclude_unset=True))
        return self.given(spec.name, BaseModel) or spec.make(self.path(""))

    def team(self, spec: TeamSpec) -> Team:
        team = self.given(spec.strong[0])
        if isinstance(team, Team):
            if spec.model_fields_set != {"strong"}:
                raise InputError("A Team has its own settings, and takes no others.")
            self.add_models([role.model for role in roles_of(team)])
            return team
        options = spec.model_dump(include={"digest", "reasoning", "reads", "stated_scores", "max_tokens", "system"})
        options["prompts"] = self._prompts(spec.prompts)
        strong = [Role("strong", self.model(name), spec.strong_knows, **options) for name in spec.strong]
        weak = [Role("weak", self.model(name), spec.weak_knows, **options) for name in spec.weak or spec.strong]
        return Team(strong[0], weak[0], spec.reasons, strong[1:] + weak[1:], personas=spec.personas)

    def _prompts(self, given: str | Mapping[str, str]) -> Prompts:
        if isinstance(given, str):
            prompts = self.given(given, Prompts)
            if not prompts:
                raise InputError("`prompts` holds a template for each prompt to replace, as in {verify: …}.")
            return prompts
        known = [field.name for field in fields(Prompts)]
        for name in given.keys() - set(known):
            raise unknown("prompt", name, known)
        return Prompts(**given)

    def task(self, spec: TaskSpec) -> Task:
        n = spec.questions
        split = spec.split
        for key, owner in (("levels", "math500"), ("sets", "commonsense")):
            if getattr(spec, key) and spec.name != owner:
                raise InputError(f"Only {owner} has {key}.")
        own = self.given(spec.name, Task)
        if own:
            chosen = in_split(own.questions, split or "all")
            return own.only(take_in_turn([chosen], n, 0) if n or not chosen else chosen)
        if spec.file:
            table = self.given(spec.file)
            task = tasks.from_table(self.path(spec.file) if table is None else table, n, split=split or "all")
            return replace(task, name=spec.name or task.name)
        if spec.name not in _TASKS:
            raise unknown("task", spec.name, [*_TASKS, "or {file: your table}"])
        if spec.name == "fact":
            return self.work.fact.task(n, split or "test")
        chosen_parts = spec.model_dump(include={"levels", "sets"}, exclude_defaults=True)
        task = getattr(tasks, spec.name)(n, split=split or "all", **chosen_parts)
        return replace(task, name=" ".join([task.name, *(f"level {level}" for level in spec.levels), *spec.sets]))

    def settings(self, spec: TopologySpec) -> list[Setting]:
        graph = self.given(spec.name, nx.Graph)
        if spec.file:
            graph = read_graph(self.path(spec.file), spec.directed)
            graph.name = spec.name or Path(spec.file).stem
        elif graph is not None and spec.directed:
            raise InputError("A graph of your own is directed if it is a DiGraph.")
        if graph is not None and "n" in spec.model_fields_set and spec.n != len(graph):
            raise InputError(f"The graph has {len(graph)} nodes, not {spec.n}.")
        options = spec.model_dump(include={"n", "f", "directed", "changing", "loss"})
        shape = spec.name if graph is None else graph
        return [Setting(shape, attackers=count, **options) for count in spec.attackers or self.study.attackers]
