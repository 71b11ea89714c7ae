"""Which option a table's answer means: it may be the option's text, its label or its index."""

import re
from string import ascii_uppercase
from typing import NamedTuple

from .._util.errors import InputError
from .._util.progress import notice
from ..sources._internal import as_name

_TRUTHS = {"true": "yes", "false": "no"}


class Key(NamedTuple):
    place: str
    answer: str
    options: tuple[str, ...]
    labels: tuple[str, ...]
    """Those that the table gives its options. Without them, the options are A, B, …."""
    is_index: bool
    """Whether the table's types, or the column's name, say that a whole number is an index."""


def right_options(keys: list[Key]) -> list[int]:
    """The index of each right option. One row seldom shows what a number means, so all are read in one way."""
    numbers = [key for key in keys if re.fullmatch(r"\d{1,9}", as_name(key.answer))]
    by_number = dict(zip(numbers, _of_numbers(numbers), strict=True)) if numbers else {}
    return [by_number[key] if key in by_number else _one(key, {*_by_text(key), *_by_label(key)}) for key in keys]


def _of_numbers(keys: list[Key]) -> list[int]:
    indices = [int(as_name(key.answer)) for key in keys]
    in_range = all(index < len(key.options) for key, index in zip(keys, indices, strict=True))
    readings = {
        "text": [found[0] for key in keys if len(found := _by_text(key)) == 1],
        "label": [found[0] for key in keys if len(found := _by_label(key)) == 1],
    }
    readings = {name: found for name, found in readings.items() if len(found) == len(keys)}
    if in_range and "label" not in readings:
        if all(key.is_index for key in keys):
            if 0 not in indices and len(keys) >= 10:
                notice(f"{keys[0].place}: the answers are read as indices from 0, though none of them is 0.")
            return indices
        # Without a 0, the options may be counted from 1.
        if 0 in indices or readings:
            readings["index"] = indices
    if not readings:
        odd = next((key for key in keys if len(_by_text(key)) != 1), keys[0])
        raise _unclear(odd, "is not an option", ", or its index from 0 in a column called answer_index")
    for key, *found in zip(keys, *readings.values(), strict=True):
        if len(set(found)) > 1:
            raise InputError(
                f"{key.place}: the answer {key.answer!r} could be an option's {' or its '.join(readings)}. "
                "Give the option's letter, or its index from 0 in a column called answer_index."
            )
    return next(iter(readings.values()))


def _by_text(key: Key) -> list[int]:
    def loose(text: str) -> str:
        return as_name(text).lower()

    options = list(enumerate(key.options))
    answer = loose(key.answer)
    return (
        [at for at, option in options if option == key.answer]
        or [at for at, option in options if loose(option) == answer]
        or [at for at, option in options if loose(option) == _TRUTHS.get(answer)]
    )


def _by_label(key: Key) -> list[int]:
    answer = as_name(key.answer).upper().removeprefix("(").rstrip(").")
    own = [at for at, label in enumerate(key.labels) if label.upper() == answer]
    lettered = any(label.isalpha() and len(label) == 1 for label in key.labels)
    return own if own or lettered else [at for at in range(len(key.options)) if ascii_uppercase[at] == answer]


def _one(key: Key, found: set[int]) -> int:
    if len(found) != 1:
        raise _unclear(key, "could mean two options" if found else "is not an option")
    return found.pop()


def _unclear(key: Key, cause: str, more: str = "") -> InputError:
    way_out = f"Give the text or the letter of one of {list(key.options)}{more}."
    return InputError(f"{key.place}: the answer {key.answer!r} {cause}. {way_out}")
