"""Naming a user's function, in a table and in an error."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import starmap
from typing import Any

from .errors import InputError
from .masking import masked

BLAME = "Raised in "


def described(thing: Any, argument: str = "") -> str:
    """A name that is the same in every process, with the arguments that tell two variants apart: `mine(k=7)`.

    Keys are masked. One is known by its look, or by the name of the `argument` that the thing is given as.
    """
    if _is_plain(thing):
        return repr(masked(thing, argument))
    if isinstance(thing, partial):
        given = [*map(described, thing.args), *starmap(_keyword, thing.keywords.items())]
        return f"{described(thing.func)}({', '.join(given)})"
    for name in (getattr(thing, "__name__", None), getattr(thing, "name", None)):
        if isinstance(name, str) and name:
            return name
    if not callable(thing):
        return type(thing).__name__.lower()
    attributes = getattr(thing, "__dict__", {})
    given = [_keyword(key, value) for key, value in attributes.items() if key[0] != "_" and _is_plain(value) and value]
    return f"{type(thing).__name__}({', '.join(given)})"


def _keyword(key: str, value: Any) -> str:
    return f"{key}={described(value, key)}"


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float)


def check_arguments(kind: str, function: Any, *names: str) -> None:
    """Refuse what cannot be called with these arguments, before any work."""
    try:
        inspect.signature(function).bind(*names)
    except (TypeError, ValueError):
        raise InputError(f"The {kind} {described(function)} must be a function of ({', '.join(names)}).") from None


@contextmanager
def blaming(kind: str, function: Any, question: str = "") -> Iterator[None]:
    """Note on any error whose function failed, and on what. Among many coroutines, a traceback does not say so."""
    try:
        yield
    except Exception as error:
        if not blame_of(error):
            where = f", on question {question!r}" if question else ""
            error.add_note(f"{BLAME}the {kind} {described(function)}{where}.")
        raise


def blame_of(error: BaseException) -> str:
    return next((note for note in getattr(error, "__notes__", ()) if note.startswith(BLAME)), "")


async def result_of(function: Any, *arguments: Any) -> Any:
    """Call a function that may be plain or async."""
    result = function(*arguments)
    return await result if inspect.isawaitable(result) else result
