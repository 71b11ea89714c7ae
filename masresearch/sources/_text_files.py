"""The records of CSV and JSON, one at a time."""

import csv
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import IO, Any

from .._util.errors import InputError
from .._util.limits import DEEPEST, check_nesting, too_deep

# Far above the limit on a message. Past it, the cause is a quote or a bracket that never closes.
_LONGEST_RECORD = 32_000_000
ONE_COLUMN = "\x1f"
_SPACE = re.compile(r"[\s\ufeff\x1a,]*")


def delimited(
    lines: Iterable[str], delimiter: str, name: str, skipped: int = 0, width: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its first line. `width` is the number of columns, if it is known."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_RECORD))
    lines = iter(lines)
    again = deque[str]()
    taken = list[str]()

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    number = skipped + 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=True):
                # Two stray quotes would join the rows between them, though each of those lines is a whole row.
                if delimiter == "\t" and len(taken) > 1 and all(line.count("\t") == width - 1 for line in taken):
                    break
                yield number, cells
                number += len(taken)
                taken.clear()
            else:
                return
        except csv.Error as error:
            if delimiter not in ("\t", ONE_COLUMN):
                raise InputError(
                    f"{name}, line {number}: a quoted cell is not closed properly ({error}). "
                    'Close it, and write a quote inside a cell as "".'
                ) from error
        # Tab-separated files are often written without quoting, so there a stray quote is just text.
        yield number, taken[0].rstrip("\r\n").split(delimiter)
        number += 1
        again.extendleft(reversed(taken[1:]))
        taken.clear()


def json_values(start: str, file: IO[str], name: str) -> Iterator[Any]:
    """The items of a JSON array, or the values of JSON Lines. `start` is what was already read of the file."""
    decoder = json.JSONDecoder(strict=False)
    text = start
    at = 0
    count = 0
    in_array = False
    while True:
        at = _SPACE.match(text, at).end()  # type: ignore[union-attr]
        if text.startswith("]" if in_array else "[", at):
            in_array = not in_array
            at = at + 1
            continue
        try:
            value, end = decoder.raw_decode(text, at)
        except RecursionError:
            raise too_deep(f"{name}, record {count + 1}") from None
        except ValueError as error:
            # Doubling keeps the time linear in a long record's length.
            more = file.read(max(1 << 16, len(text) - at)) if len(text) - at < _LONGEST_RECORD else ""
            if more:
                text = text[at:] + more
                at = 0
                continue
            if at == len(text) and not in_array:
                return
            cause = "the file ends inside the array" if at == len(text) else getattr(error, "msg", error)
            raise InputError(f"{name}, record {count + 1}: not valid JSON ({cause}).") from error
        count += 1
        if text.count("[", at, end) + text.count("{", at, end) > DEEPEST:
            check_nesting(value, f"{name}, record {count}")
        at = end
        yield value
