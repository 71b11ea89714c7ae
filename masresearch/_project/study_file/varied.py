"""Settings in which any value may be a list."""

import math
from collections.abc import Callable, Mapping
from itertools import product
from typing import Annotated, Any, ClassVar, Self, get_args, get_origin

from pydantic import PrivateAttr, model_serializer, model_validator

from ..._util.settings import Settings

_MOST = 10_000


class Varied(Settings):
    """Where a setting is a list itself, a list of lists varies it. The object's own fields hold the first variant."""

    only: ClassVar[tuple[str, ...]] = ()
    """If any are named, no other setting varies."""
    _variants: list[Self] = PrivateAttr(default_factory=list)
    _axes: dict[str, list[Any]] = PrivateAttr(default_factory=dict)

    def variants(self) -> list[tuple[dict[str, Any], Self]]:
        """Each combination of values, with those that make it differ from the others."""
        values = [dict(zip(self._axes, each, strict=True)) for each in product(*self._axes.values())]
        return list(zip(values, self._variants or [self], strict=True))

    @model_validator(mode="wrap")
    @classmethod
    def _expand(cls, values: Any, check: Callable[[Any], Self]) -> Self:
        if not isinstance(values, Mapping):
            return check(values)
        axes = {key: value for key, value in values.items() if cls._is_axis(key, value)}
        for key, axis in axes.items():
            if not axis or any(axis.count(value) > 1 for value in axis):
                raise ValueError(f"The list for {key} is empty, or a value stands twice in it")
        if not axes:
            return check(values)
        if math.prod(map(len, axes.values())) > _MOST:
            raise ValueError(f"These lists make more than {_MOST:,} combinations")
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
        return dump(self) | self._axes


def _takes_list(kind: Any) -> bool:
    if get_origin(kind) in (dict, None):
        return False
    inner = get_args(kind)[:1] if get_origin(kind) is Annotated else get_args(kind)
    return get_origin(kind) is list or any(map(_takes_list, inner))
