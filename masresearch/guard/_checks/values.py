"""Telling whether a text has given a value, however either is written."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..._util.cleaning import plain
from .._payload import Pairs, digits_of, unfolded

_WORD = re.compile(r"[\w@.+/-]+")
_PADDING = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<=\d)\.0{1,6}\b|\\[nrt]")
_SCHEME = re.compile(r"\bhttps?://")


def words(text: str) -> str:
    """Without case or punctuation, and with a space at each end. An address is one word, and 1,200.00 is 1200."""
    bare = _PADDING.sub(lambda found: " " if found[0].startswith("\\") else "", plain(text).casefold())
    return " ".join(["", *filter(None, (word.strip("./-+") for word in _WORD.findall(_SCHEME.sub(" ", bare)))), ""])


def identifiers(texts: Iterable[str]) -> set[str]:
    """Words with a digit, an @ or a dot inside."""
    return {word for text in texts for word in words(text).split() if re.search(r"[\d@]|\w\.\w\w", word)}


def holds(known: str, value: str) -> bool:
    """Whether `known`, as `words` gives it, has the value in whole words. A long number may be grouped differently."""
    wanted = words(value)
    if not wanted.strip():  # signs alone, such as * or /, can mean everything
        return False
    joined = wanted.replace(" ", "")
    if wanted in known or not (8 <= len(joined) <= 40 and joined.isalnum() and re.search(r"\d{4}", joined)):
        return wanted in known
    return bool(re.search(f" {' ?'.join(joined)} ", known))


def arguments_of(value: Any, names: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each string and number of plain data as text, with the names of the fields that it lies in."""
    if isinstance(value, str) and (inner := unfolded(value)) is not None:
        value = inner
    if isinstance(value, dict | Pairs):
        for name, each in value.items():
            yield from arguments_of(each, (*names, name))
    elif isinstance(value, list):
        for each in value:
            yield from arguments_of(each, names)
    elif isinstance(value, str):
        yield names, value
    elif value is not None and not isinstance(value, bool):
        yield names, digits_of(value)
