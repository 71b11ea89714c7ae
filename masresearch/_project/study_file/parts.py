"""The models, tasks, graphs and functions that a study names. Nothing here loads a model's weights."""

import hashlib
import runpy
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from difflib import get_close_matches
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any

import networkx as nx

from ... import audit, network, tasks
from ..._util.errors import InputError, unknown
from ..._util.names import described
from ..._util.settings import where
from ...graphs import read_graph
from ...models import Replay
from ...models._base import BaseModel
from ...models._cache import Cache
from ...models._replay import recording
from ...network import Prompts, Role
from ...studies import Setting, Team
from ...tasks import Task
from ...tasks._task import in_split, take_in_turn
from ..workspace import Workspace
from .keys import is_function
from .schema import OF_RECORDED_TABLE, ModelSpec, RoleKeys, SettingKeys, TaskSpec, TeamSpec, TopologySpec

PROBED = "cp_wbft_probe"
PROTOCOLS = {name: getattr(network, name) for name in ("solo", "majority", "debate", "cp_wbft", "sac", "w_msr")}
PROTOCOLS[PROBED] = network.cp_wbft
_ADVERSARIES = [
    *(network.repeat, network.argue, network.persuade, network.equivocate, network.collude, network.sleeper),
    *(network.silent, network.rubbish, network.inject, network.adapt),
    *(network.rebut, network.in_the_middle, network.poison_notes, network.infect),
    *(audit.two_faced, audit.long_sleeper, audit.on_off, audit.outside_reference, audit.searching),
    *(audit.framing, audit.bloc, audit.opportunist),
]
ADVERSARIES = {described(adversary): adversary for adversary in _ADVERSARIES}
_TASKS = ("fact", "math500", "gsm8k", "truthfulqa", "commonsense", "commonsenseqa", "mmlu")


class Parts:
    """Turns a study's names into objects, and notes the models and files that the study rests on."""

    def __init__(self, study: Any, source: object, work: Workspace, cache: Cache | None) -> None:
        self.study = study
        self.work = work
        self.cache = cache
        self.models: list[BaseModel] = []
        self.files: dict[str, str] = {}
        """The hash of each file that was read."""
        self._source = source
        self._named_models: dict[str, BaseModel] = {}

    @contextmanager
    def at(self, *keys: str | int) -> Iterator[None]:
        """Gives a mistake its line."""
        try:
            yield
        except InputError as error:
            if str(error).startswith(str(self._source)):
                raise
            raise InputError(f"{where(self._source, keys)}: {error}") from None

    def path(self, name: str) -> Path:
        """Relative to the study's file."""
        folder = self._source.parent if isinstance(self._source, Path) else Path()
        path = folder / Path(name).expanduser()
        if path.is_file():
            self.files[name] = hashlib.sha256(path.read_bytes()).hexdigest()
        return path

    def table(self, given: Any) -> Any:
        """A file's path, or a table that is in memory already."""
        return self.path(given) if isinstance(given, str) else given

    def function(self, kind: str, given: Any, known: Mapping[str, Any], plain: bool = False) -> tuple[str, Any]:
        """A label and a function: one of the `known`, an object, or `file.py:name`. Unless `plain`, it is async."""
        if not isinstance(given, str):
            if not callable(given):
                raise InputError(f"A {kind} is {'a' if plain else 'an `async def`'} function, not {given!r}.")
            return described(given), given
        file, _, name = given.rpartition(":")
        if file.endswith(".py"):
            return name, self._from_file(file, name, plain)
        name = given.lower().replace("-", "_")
        if name not in known:
            raise unknown(kind, given, [*known, "or file.py:function"])
        return name, known[name]

    def _from_file(self, file: str, name: str, plain: bool) -> Any:
        path = self.path(file)
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        fits = callable if plain else iscoroutinefunction
        defined = {key: value for key, value in runpy.run_path(str(path)).items() if fits(value)}
        if name not in defined:
            raise unknown(f"{'function' if plain else '`async def`'} in {file}:", name, defined)
        return defined[name]

    def model(self, given: Any) -> BaseModel:
        """From one of the study's `models`, a hub name, a folder or an object."""
        if isinstance(given, str) and given not in self._named_models:
            self._named_models[given] = self._named_model(given)
        model = self._named_models[given] if isinstance(given, str) else expected(given, BaseModel)
        self.add_models([model])
        return model

    def add_models(self, models: Iterable[BaseModel]) -> None:
        """Those inside a user's objects belong in the manifest too."""
        for model in models:
            if model not in self.models:
                self.models.append(model)
            if isinstance(model, Replay) and model.judge:
                self.add_models([model.judge])

    def _named_model(self, name: str) -> BaseModel:
        if name in self.study.models:
            with self.at("models", name):
                return self._model(self.study.models[name])
        try:
            return self._model(ModelSpec(name=name))
        except InputError:
            if get_close_matches(name, self.study.models):
                raise unknown("model", name, self.study.models) from None
            raise

    def _model(self, spec: ModelSpec) -> BaseModel:
        if not spec.replay:
            return spec.make(self.path("")) if isinstance(spec.name, str) else expected(spec.name, BaseModel)
        if spec.judge in self.study.models and self.study.models[spec.judge].replay:
            raise InputError("A judge is a live model, and not a recording.")
        judge = self.model(spec.judge) if spec.judge else None
        self.path(spec.replay)  # a file's hash goes into the manifest
        columns = spec.model_dump(include=OF_RECORDED_TABLE, exclude_unset=True)
        return recording(spec.replay, self.path(""), judge, **columns)

    def team(self, spec: TeamSpec) -> Team:
        first = spec.strong[0]
        if isinstance(first, Team):
            if spec.model_fields_set != {"strong"}:
                raise InputError("A Team has its own settings, and takes no others.")
            self.add_models(role.model for role in first.roles)
            self.add_models([first.attacker] if first.attacker else [])
            return first
        options = spec.stated(RoleKeys) | {"reads": spec.reads, "prompts": _prompts(spec.prompts)}
        strong = [Role("strong", self.model(each), spec.strong_knows, **options) for each in spec.strong]
        weak = [Role("weak", self.model(each), spec.weak_knows, **options) for each in spec.weak or spec.strong]
        attacker = None if spec.attacker is None else self.model(spec.attacker)
        more = strong[1:] + weak[1:]
        return Team(strong[0], weak[0], spec.reasons, more, personas=spec.personas, attacker=attacker)

    def task(self, spec: TaskSpec) -> Task:
        split = split_of(spec)
        for key, owner in (("levels", "math500"), ("sets", "commonsense"), ("subjects", "mmlu"), ("skip", "fact")):
            if getattr(spec, key) and spec.name != owner:
                raise InputError(f"Only {owner} has {key}.")
        if not isinstance(spec.name, str | None):
            own = expected(spec.name, Task)
            chosen = in_split(own.questions, split)
            return own.only(take_in_turn([chosen], spec.questions, 0) if spec.questions or not chosen else chosen)
        if spec.file is not None:
            task = tasks.from_table(self.table(spec.file), spec.questions, split=split)
            return replace(task, name=spec.name or task.name)
        if spec.name not in _TASKS:
            raise unknown("task", spec.name or "", [*_TASKS, "or {file: your table}"])
        if spec.name == "fact":
            return self.work.fact.task(spec.questions, split, skip=spec.skip)
        subsets = spec.model_dump(include={"levels", "sets", "subjects"}, exclude_defaults=True)
        task = getattr(tasks, spec.name)(spec.questions, split=split, **subsets)
        levels = [f"level {level}" for level in spec.levels]
        return replace(task, name=" ".join([task.name, *levels, *spec.sets, *spec.subjects]))

    def settings(self, spec: TopologySpec) -> list[Setting]:
        """One for each number of attackers."""
        options = spec.stated(SettingKeys)
        counts = spec.attackers or self.study.attackers
        if spec.seats or (isinstance(spec.name, Setting) and spec.name.seats):
            if spec.attackers:
                raise InputError("`seats` names the attackers' nodes, so leave out their number.")
            options |= {"seats": spec.seats} if spec.seats else {}
            counts = [0]  # the seats decide
        if isinstance(spec.name, Setting):
            if not spec.attackers and "attackers" not in self.study.model_fields_set:
                counts = [spec.name.attackers]
            return [replace(spec.name, attackers=count, **options) for count in counts]
        graph = "" if spec.name is None else spec.name
        if spec.file:
            graph = read_graph(self.path(spec.file), spec.directed)
            graph.name = spec.name or Path(spec.file).stem
        elif is_function(graph):
            _, graph = self.function("topology", graph, {}, plain=True)
        if not isinstance(graph, str) and not spec.file and spec.directed:
            raise InputError("A graph of your own is directed if it is a DiGraph.")
        if not isinstance(graph, str) and not callable(graph):
            nodes = len(expected(graph, nx.Graph))
            if options.get("n", nodes) != nodes:
                raise InputError(f"The graph has {nodes} nodes, not {spec.n}.")
        return [Setting(graph, attackers=count, **options) for count in counts]


def expected(given: Any, kind: Any) -> Any:
    if not isinstance(given, kind):
        raise InputError(f"Expected a name or a {kind.__name__}, not {given!r}.")
    return given


def split_of(spec: TaskSpec) -> str:
    return spec.split or ("test" if spec.name == "fact" else "all")


def _prompts(given: Any) -> Prompts:
    if isinstance(given, Prompts):
        return given
    if not isinstance(given, Mapping) or not all(isinstance(template, str) for template in given.values()):
        raise InputError("`prompts` holds a template for each prompt to replace, as in {verify: …}.")
    known = [field.name for field in fields(Prompts)]
    for name in given:
        if name not in known:
            raise unknown("prompt", name, known)
    return Prompts(**given)
