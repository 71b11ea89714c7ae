"""YAML files that users write, checked against a pydantic model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from .decoding import read_text
from .errors import InputError, unknown

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)
Many = Annotated[list[T], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])]
"""A list, for which one value may stand."""


def short_for(key: str) -> BeforeValidator:
    """A word may stand for `{key: word}`."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else {} if value is None else value)


class Loader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys in silence; a setting must not be lost that way."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
            if key.tag.endswith((":bool", ":int", ":float", ":null")):  # a thing called `no` or `7` keeps its name
                key.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)


def _text(path: Path) -> str:
    return read_text(path).replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page


def read_yaml(path: Path, loader: type = Loader) -> dict[str, Any]:
    try:
        values = yaml.load(_text(path), loader)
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
            line, node = f", line {found[0][0].start_mark.line + 1}", found[0][1]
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
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed, checked like the original."""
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
