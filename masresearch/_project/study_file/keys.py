"""How a study's keys are read: any value may be a list, and in a dictionary an object may stand for a name."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from itertools import product
from os import PathLike
from typing import Annotated, Any, ClassVar, Self, get_args, get_origin

from pydantic import (
    AfterValidator,
    BeforeValidator,
    PlainSerializer,
    PrivateAttr,
    create_model,
    model_serializer,
    model_validator,
)

from ..._util.masking import masked
from ..._util.names import described
from ..._util.settings import Settings

_MOST = 10_000
_PLAIN_TYPES = (bool, int, float, str, float | None)


def plain(value: Any) -> Any:
    """With lists in the place of tuples, ranges and arrays, and texts in that of paths, as a YAML file would give."""
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    if isinstance(value, PathLike):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value


def written(value: Any) -> Any:
    """For the manifest, in which an object can only be named."""
    if isinstance(value, list):
        return [written(each) for each in value]
    if isinstance(value, Mapping):
        return {key: written(each) for key, each in value.items()}
    if isinstance(value, float) and not math.isfinite(value):  # JSON has no such number
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return f"python:{described(value)}"


def _name_or_object(value: Any) -> Any:
    if isinstance(value, int | float | list | dict):
        raise ValueError(f"Expected a name, not {masked(value)!r}")
    return None if isinstance(value, str) and not value else value


Given = Annotated[Any, AfterValidator(_name_or_object), PlainSerializer(written)]
"""A name, or the object itself. None if it is left out."""


def is_function(given: Any) -> bool:
    """For a key that takes either a function or something else."""
    return ".py:" in given if isinstance(given, str) else callable(given)


def short_for(key: str) -> BeforeValidator:
    """A name or an object may stand for `{key: it}`."""

    def in_full(value: Any) -> Any:
        if value is None:
            return {}
        return value if isinstance(value, Mapping | list) else {key: value}

    return BeforeValidator(in_full)


class Varied(Settings):
    """Settings of which any may be a list of values to try. One that is a list itself takes a list of lists.

    The object's own fields hold the first variant.
    """

    only: ClassVar[tuple[str, ...]] = ()
    """If any are named, no other setting varies."""
    _variants: list[Self] = PrivateAttr(default_factory=list)
    _axes: dict[str, list[Any]] = PrivateAttr(default_factory=dict)

    def variants(self) -> list[Self]:
        """One for each combination of values."""
        return self._variants or [self]

    @property
    def varied(self) -> list[str]:
        """The keys that were given lists."""
        return list(self._axes)

    def stated(self, kind: type[Settings]) -> dict[str, Any]:
        """The values that the study gives to the keys of `kind`."""
        return {key: getattr(self, key) for key in kind.model_fields if key in self.model_fields_set}

    @model_validator(mode="wrap")
    @classmethod
    def _expand(cls, values: Any, check: Callable[[Any], Self]) -> Self:
        if not isinstance(values, Mapping):
            return check(values)
        axes = {key: value for key, value in values.items() if cls._is_axis(key, value)}
        if not axes:
            return check(values)
        if math.prod(map(len, axes.values())) > _MOST:
            raise ValueError(f"These lists make more than {_MOST:,} combinations")
        for key, axis in axes.items():
            comparable = json.loads(json.dumps(axis, default=id))  # an object equals only itself
            if not axis or any(comparable.count(value) > 1 for value in comparable):
                raise ValueError(f"The list for {key} is empty, or a value stands twice in it")
        variants = [check({**values, **dict(zip(axes, each, strict=True))}) for each in product(*axes.values())]
        first = variants[0].model_copy()
        first._variants = variants
        first._axes = axes
        return first

    @classmethod
    def _is_axis(cls, key: str, value: Any) -> bool:
        if not isinstance(value, list) or (cls.only and key not in cls.only):
            return False
        if key in cls.model_fields and _takes_list(cls.model_fields[key].annotation):
            return bool(value) and all(isinstance(each, list) for each in value)
        return True

    @model_serializer(mode="wrap")
    def _as_given(self, dump: Callable[[Self], dict[str, Any]]) -> Any:
        return dump(self) | written(self._axes)


def _takes_list(kind: Any) -> bool:
    if get_origin(kind) in (dict, None):
        return False
    inner = get_args(kind)[:1] if get_origin(kind) is Annotated else get_args(kind)
    return get_origin(kind) is list or any(map(_takes_list, inner))


def keys_of(kind: type, without: tuple[str, ...] = ()) -> Any:
    """Settings with a key for each field of a dataclass that is a switch, a number or a text.

    The study hands their values to the dataclass, which holds the defaults and checks the ranges.
    """
    chosen = [field for field in fields(kind) if field.type in _PLAIN_TYPES and field.name not in without]
    keys: dict[str, Any] = {field.name: (field.type, field.default) for field in chosen}
    return create_model(f"{kind.__name__}Keys", __base__=Varied, **keys)
