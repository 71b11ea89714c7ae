"""An event's payload as plain data, and the texts in it.

Plain data has only JSON's types. A string that holds JSON is opened too, since forbidden content could hide in it.
"""

import dataclasses
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .._util.seeds import digest
from ._event import Event

SIZE = 1_000_000  # characters
DEPTH = 32
_LEAST_COST = 10  # characters that any value counts for, so that a million empty values are refused too
NOT_JSON = object()
"""What `parsed` gives for a text that is not JSON."""
Span = tuple[int, int]


class TooLarge(ValueError):
    """A payload is over the limit on size or on nesting."""


class Payload:
    """A payload that is within the limits.

    Attributes:
        value: A copy of it as plain data.
        texts: Every key and value as text, including those of JSON inside a string.
    """

    __slots__ = ("_room", "texts", "value")

    def __init__(self, given: Any) -> None:
        self.texts: list[str] = []
        self._room = SIZE
        self.value = self._copy(given, 0)
        # JSON inside strings gets room of its own. Otherwise it would count twice, and half the limit would be refused.
        self._room = 2 * SIZE
        for text in self.texts:  # copying appends to this list, so JSON inside that JSON is opened too
            if text.lstrip()[:1] in ("{", "[", '"'):
                inner = parsed(text, Pairs)
                self._copy("" if inner is NOT_JSON else inner, 0)

    @property
    def text(self) -> str:
        return as_text(self.value)

    def _copy(self, value: Any, depth: int) -> Any:
        if isinstance(value, bytes | bytearray | memoryview):
            too_long = len(value) > SIZE  # then it is not decoded, and spaces of that length stand for it
            value = " " * (SIZE + 1) if too_long else bytes(value).decode(errors="replace")
        self._room -= max(_LEAST_COST, len(value)) if isinstance(value, str) else _LEAST_COST
        if self._room < 0:
            raise TooLarge(f"The payload has more than {SIZE:,} characters or {SIZE // _LEAST_COST:,} values.")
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
        return self._copy(_fields_of(value), depth + 1)

    def _item(self, key: Any, value: Any, depth: int) -> tuple[str, Any]:
        name = as_text(self._copy(key, depth))
        copy = self._copy(value, depth)
        # Some values are known to be secret only by their names, such as a password.
        if len(name) < 60:
            self.texts += (labelled(name, each) for each in _named_values(copy))
        return name, copy


class Pairs(list[tuple[str, Any]]):
    """A JSON object as a list of its items. A dictionary would drop the first value of a repeated key unchecked."""

    def items(self) -> Iterable[tuple[str, Any]]:
        return self


def is_column(value: Any) -> bool:
    """Whether it is a list, or a mapping from row numbers. Each of its values takes the name of the whole."""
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
    if isinstance(value, str):
        inner = unfolded(value)
        yield from [value] if inner is None else strings(inner)
    elif isinstance(value, dict | list | tuple):
        for each in value.items() if isinstance(value, dict) else value:
            yield from strings(each)


def rewritten(value: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to each of the value's `strings`. JSON in a string is written again only if it has changed."""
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
    """A hash of an event's type, sender, receiver and payload."""
    return digest(event.type, event.sender, event.receiver, payload.value)


def labelled(name: str, value: str | int) -> str:
    return f"{name}: '{str(value)[:200]}'"


def digits_of(number: float) -> str:
    """A number as text. A whole number has no decimal point, so that a card's number is found in a float too."""
    if isinstance(number, float) and number.is_integer() and abs(number) < 1e20:
        return str(int(number))
    return str(number)


def is_media(mime_type: object) -> bool:
    """Whether it is the type of a picture, a sound or a film. The guard does not read those."""
    return str(mime_type).startswith(("image/", "audio/", "video/"))


def _fields_of(value: Any) -> Any:
    """What a model would be shown of an object: its fields, or else its text."""
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "iloc"):  # pandas' own to_dict drops the rows and columns whose labels repeat
        if not hasattr(value, "columns"):
            return Pairs(value.items()) if value.name is None else _fields_of(value.to_frame())
        return Pairs([("index", value.index.tolist()), *((name, cells.tolist()) for name, cells in value.items())])
    for method in ("to_dict", "tolist"):  # the text of a large table leaves out most of it
        if hasattr(value, method) and not isinstance(value, type):
            return getattr(value, method)()
    return str(value)


def parsed(text: str, objects: Any = None) -> Any:
    """The JSON in a text, or `NOT_JSON`. `objects` is the class of its objects."""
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
