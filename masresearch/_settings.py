"""YAML files that users write, checked against a pydantic model."""

import codecs
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from ._errors import InputError, unknown


class _Loader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys in silence; a setting must not be lost that way."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    try:
        values = yaml.load(text.replace("\N{NO-BREAK SPACE}", " "), _Loader)  # as pasted from a web page
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not YAML text. Save it as UTF-8.") from error
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    return values


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge(base[key], value) if nested else value
    return merged


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def _parse(cls, values: Mapping[str, Any], source: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # A misspelt key also shows up as a missing one; the misspelling is the cause.
            first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
            where = ".".join(map(str, first["loc"]))
            if first["type"] == "extra_forbidden":
                owner: Any = cls
                for key in first["loc"][:-1]:
                    owner = owner.model_fields[key].annotation
                cause = str(unknown("key", first["loc"][-1], owner.model_fields))
            else:
                cause = first["msg"].removeprefix("Value error, ").rstrip(".") + "."
            raise InputError(": ".join(filter(None, [str(source), where, cause]))) from None

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed, checked like the original."""
        return self._parse(merge(self.model_dump(), changes), type(self).__name__)
