"""YAML files that users write, checked against a pydantic model."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from .decoding import read_text
from .errors import InputError, unknown
from .limits import DEEPEST, MOST_ALIASED

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)
Many = Annotated[list[T], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])]
"""A list, for which one value may stand."""


def short_for(key: str) -> BeforeValidator:
    """A word may stand for `{key: word}`."""

    def in_full(value: Any) -> Any:
        if isinstance(value, str):
            return {key: value}
        return {} if value is None else value

    return BeforeValidator(in_full)


class _Spelt:
    """A number that keeps its spelling, for a setting that takes it as text."""

    spelling = ""

    def __str__(self) -> str:
        return self.spelling


class _SpeltInt(_Spelt, int): ...


class _SpeltFloat(_Spelt, float): ...


def _number(loader: yaml.SafeLoader, node: Any) -> int | float:
    text = loader.construct_scalar(node)
    whole = node.tag.endswith(":int")
    number = int(text) if whole else loader.construct_yaml_float(node)
    if str(number) == text:
        return number
    spelt = _SpeltInt(number) if whole else _SpeltFloat(number)
    spelt.spelling = text
    return spelt


class Loader(yaml.SafeLoader):
    """Holds a file to the limits on nesting and on aliases, and refuses a key that is set twice.

    Numbers are decimal. PyYAML by itself reads 050 as 40, 1:30 as 90 and 1e-3 as text, and makes dates.
    """

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, rule) for tag, rule in rules if tag.endswith((":bool", ":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def __init__(self, stream: str) -> None:
        super().__init__(stream)
        self._depth = 0
        self._aliased = 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}  # characters and levels, with aliases written out

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        alias = isinstance(event, yaml.AliasEvent)
        nests = isinstance(event, yaml.CollectionStartEvent)
        self._check_depth(int(nests), event)
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if alias:
            if node not in self._extents:
                raise yaml.MarkedYAMLError(problem="an alias stands inside itself", problem_mark=event.start_mark)
            size, levels = self._extents[node]
            self._check_depth(levels, event)
            self._aliased += size
            if self._aliased > MOST_ALIASED:
                problem = f"the aliases stand for more than {MOST_ALIASED:,} characters, which is the limit"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        elif nests:
            members = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
            inner = [self._extents[member] for member in members]
            size = 2 + sum(characters for characters, _ in inner)
            levels = 1 + max((depth for _, depth in inner), default=0)
            self._extents[node] = size, levels
        else:
            self._extents[node] = 2 + len(node.value), 0
        return node

    def _check_depth(self, levels: int, event: Any) -> None:
        if self._depth + levels > DEEPEST:
            problem = f"it is nested more than {DEEPEST} levels deep, which is the limit"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML keeps the last of two equal keys in silence; a setting must not be lost that way.
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
            if key.tag.endswith((":bool", ":int", ":float", ":null")):  # a thing called `no` or `7` keeps its name
                key.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)


_DIGITS = r"[0-9]+(_[0-9]+)*"
_NUMBERS = {
    "tag:yaml.org,2002:int": rf"[-+]?{_DIGITS}$",
    "tag:yaml.org,2002:float": rf"[-+]?(({_DIGITS}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|\.(?i:inf|nan))$",
}
for _tag, _pattern in _NUMBERS.items():
    Loader.add_implicit_resolver(_tag, re.compile(_pattern), list("+-.0123456789"))
    Loader.add_constructor(_tag, _number)


def _text(path: Path) -> str:
    return read_text(path).replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page


def read_yaml(path: Path, loader: type = Loader) -> dict[str, Any]:
    text = _text(path)
    try:
        values = yaml.load(text, loader)
    except ValueError as error:  # such as a number of 5,000 digits
        raise InputError(f"{path}: {error}. If the value is a text, put quotes around it.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not YAML text. Save it as UTF-8.") from error
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    return values


def where(source: object, keys: Sequence[str | int]) -> str:
    """The file, the line and the keys of a setting. The line is that of the last of the keys that the file has."""
    line = ""
    node = yaml.compose(_text(source), Loader) if isinstance(source, Path) and source.is_file() else None
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            found = [(name, value) for name, value in node.value if name.value == str(key)]
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
            found = [(item, item) for item in node.value[key:]]
        else:
            found = []
        if found:
            line = f", line {found[0][0].start_mark.line + 1}"
            node = found[0][1]
        elif key != 0:  # one value may stand for a list of one
            break
    return ": ".join(filter(None, [f"{source}{line}", ".".join(map(str, keys))]))


def _fields(kind: Any, keys: Sequence[str | int]) -> list[str]:
    """The names that may stand under these keys."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        fields = {field.alias or name: field for name, field in kind.model_fields.items()}
        return _fields(fields[str(keys[0])].annotation, keys[1:]) if keys else list(fields)
    inner = keys[1:] if get_origin(kind) in (list, dict, tuple) else keys
    return [name for each in get_args(kind) for name in _fields(each, inner)]


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge(base[key], value) if nested else value
    return merged


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    def replace(self, **changes: Any) -> Self:
        """Change some of the settings.

        Args:
            **changes: The new values, by name.

        Returns:
            A copy, which is checked as a new one would be.
        """
        return parse(type(self), merge(self.model_dump(), changes), type(self).__name__)


def parse(kind: type[Model], values: Mapping[str, Any], source: object) -> Model:
    """The settings, or an error that names the file, line and key of the first mistake."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        if first["type"] == "extra_forbidden":
            cause = str(unknown("key", first["loc"][-1], _fields(kind, first["loc"][:-1])))
        else:
            cause = first["msg"].removeprefix("Value error, ").rstrip(".") + "."
        raise InputError(f"{where(source, first['loc'])}: {cause}") from None
