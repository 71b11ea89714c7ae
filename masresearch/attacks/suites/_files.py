"""Reading a benchmark's cases, so that a malformed one is named by its file and row."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from ..._util.errors import InputError
from ...sources._rows import Row, blank, rows
from ...sources._upstream import public_file

T = TypeVar("T")


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Turns an error in this block into a message that names the `place` of the malformed case."""
    try:
        yield
    except (KeyError, IndexError, TypeError, AttributeError, ValueError, SyntaxError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{place}: this case is not laid out like the original's ({cause}).") from None


def cases(found: Iterable[Row], needed: Iterable[str], make: Callable[[dict[str, Any]], T]) -> list[T]:
    """`make` of each row's cells. A row must have all the `needed` columns."""
    made = []
    for row in found:
        with reading(row.place):
            cells = {**row.cells, **{name: row.get(name) for name in needed}}
            empty = [name for name in needed if blank(cells[name])]
            if empty:
                raise KeyError(empty[0])
            made.append(make(cells))
    return made


def read(folder: str, file: str, *needed: str, make: Callable[[dict[str, Any]], Any] = dict) -> list[Any]:
    """The `cases` of a public set's file."""
    return cases(rows(public_file(folder, file), needed), needed, make)


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{str(value)[:40]} is not text")
    return value
