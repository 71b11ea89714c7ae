"""A payload as plain data, within limits, and the texts in it."""

import dataclasses
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .._util.seeds import digest
from ._event import Event

SIZE = 1_000_000
DEPTH = 32
Span = tuple[int, int]
_ITEM = 10  # what a value counts for at least, so that a million empty ones are refused too


class TooLarge(ValueError):
    pass


class Payload:
    """`value` is a copy in JSON's types. `texts` has every key and value, also from JSON inside a string."""

    __slots__ = ("_left", "texts", "value")

    def __init__(self, given: Any) -> None:
        self.texts: list[str] = []
        self._left = SIZE
        self.value = self._copy(given, 0)
        # What a string unfolds to has a budget of its own, or JSON of half the size would be refused.
        self._left = 2 * SIZE
        for text in self.texts:  # it grows
            if text.lstrip()[:1] in ("{", "[", '"'):
                self._copy(parsed(text, Pairs), 0)

    @property
    def text(self) -> str:
        return as_text(self.value)

    def _copy(self, value: Any, depth: int) -> Any:
        if isinstance(value, bytes | bytearray | memoryview):
            value = bytes(value[: SIZE + 1]).decode(errors="replace") if len(value) <= SIZE else " " * (SIZE + 1)
        self._left -= max(_ITEM, len(value)) if isinstance(value, str) else _ITEM
        if self._left < 0:
            raise TooLarge(f"The payload has more than {SIZE:,} characters or {SIZE // _ITEM:,} values.")
        if isinstance(value, str):
            self.texts.append(value)
            return value
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            if isinstance(value, int) and value.bit_length() > 10_000:
                raise TooLarge("The payload has a number of more than 3,000 digits.")
            self.texts.append(digits_of(value))
            return value
        if depth >= DEPTH:
            raise TooLarge(f"The payload is nested more than {DEPTH} deep.")
        if isinstance(value, Mapping | Pairs):
            return dict(self._item(key, each, depth + 1) for key, each in value.items())
        if isinstance(value, list | tuple | set | frozenset):
            return [self._copy(each, depth + 1) for each in value]
        return self._copy(_opened(value), depth + 1)

    def _item(self, key: Any, value: Any, depth: int) -> tuple[str, Any]:
        name = as_text(self._copy(key, depth))
        copy = self._copy(value, depth)
        # Some values are secret only by their names.
        if len(name) < 60:
            self.texts += (labelled(name, each) for each in _named_values(copy))
        return name, copy


class Pairs(list[tuple[str, Any]]):
    """A JSON object that keeps a repeated key, behind which a value could hide."""

    def items(self) -> Iterable[tuple[str, Any]]:
        return self


def is_column(value: Any) -> bool:
    """A list, or values by their row numbers. Each of them goes by the name of the whole."""
    if isinstance(value, dict | Pairs):
        return all(key.isdigit() for key, _ in value.items())
    return isinstance(value, list)


def _named_values(value: Any) -> Iterator[str | int]:
    if isinstance(value, str | int):
        yield value
    elif is_column(value):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _named_values(each)


def unfolded(text: str) -> Any:
    """The list or object that a string holds as JSON, or else None."""
    inner = parsed(text, Pairs) if text.lstrip()[:1] in ("{", "[") else None
    return inner if isinstance(inner, list) else None


def strings(value: Any) -> Iterator[str]:
    """Every key and string of plain data. JSON in a string is data too."""
    if isinstance(value, str) and (inner := unfolded(value)) is None:
        yield value
    elif isinstance(value, str):
        yield from strings(inner)
    elif isinstance(value, dict | list | tuple):
        for each in value.items() if isinstance(value, dict) else value:
            yield from strings(each)


def rewritten(value: Any, change: Callable[[str], str]) -> Any:
    """Plain data with each of its `strings` changed. JSON in a string stays JSON, and as it was if nothing changes."""
    if isinstance(value, dict | Pairs):
        return {rewritten(key, change): rewritten(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [rewritten(each, change) for each in value]
    if not isinstance(value, str):
        return value
    inner = unfolded(value)
    if inner is None:
        return change(value)
    if all(change(each) == each for each in strings(inner)):
        return value
    return json.dumps(rewritten(inner, change), ensure_ascii=False)


def identity(event: Event, payload: Payload) -> str:
    """The same for two events only if the same is sent between the same two."""
    return digest(event.type, event.sender, event.receiver, payload.value)


def labelled(name: str, value: str | int) -> str:
    return f"{name}: '{str(value)[:200]}'"


def digits_of(number: float) -> str:
    return str(int(number)) if isinstance(number, float) and number.is_integer() and abs(number) < 1e20 else str(number)


def _opened(value: Any) -> Any:
    """A model would be shown an object's fields or its text, so those are checked."""
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "iloc"):  # pandas' own to_dict drops the rows and columns whose labels repeat
        if not hasattr(value, "columns"):
            return Pairs(value.items()) if value.name is None else _opened(value.to_frame())
        return Pairs([("index", value.index.tolist()), *((name, cells.tolist()) for name, cells in value.items())])
    for method in ("to_dict", "tolist"):  # the text of a large table leaves out most of it
        if hasattr(value, method) and not isinstance(value, type):
            return getattr(value, method)()
    return str(value)


NOT_JSON = type("NotJson", (), {"__str__": lambda _: ""})()


def parsed(text: str, objects: Any = None) -> Any:
    try:
        return json.loads(text, object_pairs_hook=objects, parse_constant=_refuse)
    except RecursionError:
        raise TooLarge(f"The payload is nested more than {DEPTH} deep.") from None
    except ValueError:
        return NOT_JSON


def arguments(given: Any) -> Any:
    """A call's arguments as data, if they are JSON."""
    try:
        data = parsed(given) if isinstance(given, str) else given
    except ValueError:
        return given
    return given if data is NOT_JSON else data


def ambiguous(value: Any) -> bool:
    """Whether readers of this JSON can disagree: it repeats a key, or has a number that is not finite."""
    if isinstance(value, str):
        try:
            return _ambiguous(json.loads(value, object_pairs_hook=Pairs))
        except ValueError:
            return False
    return _ambiguous(value)


def _ambiguous(data: Any) -> bool:
    if isinstance(data, dict | Pairs):
        return len(dict(data)) < len(data) or any(_ambiguous(each) for _, each in data.items())
    if isinstance(data, list):
        return any(map(_ambiguous, data))
    return isinstance(data, float) and not math.isfinite(data)


def _refuse(constant: str) -> None:
    raise ValueError(constant)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
