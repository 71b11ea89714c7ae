"""The records of a delimited text or of JSON, one at a time."""

import csv
import io
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

from .._util.errors import InputError
from .._util.limits import DEEPEST, LONGEST_RECORD, check_nesting, too_deep, too_long
from .._util.progress import notice

ONE_COLUMN = "\x1f"  # a delimiter that no text holds
_SPACE = re.compile(r"[\s\ufeff\x1a,]*")
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")
_REMEMBERED = 1000  # lines, whose short cells may be labels
_QUOTE = 'Close it, and write a quote inside a cell as "".'


def lines_of(start: str, file: IO[str], name: str) -> Iterator[str]:
    """`start` is what was already read of the file."""
    rest = iter(lambda: file.readline(LONGEST_RECORD + 1), "")
    for number, line in enumerate(chain(io.StringIO(start + next(rest, ""), newline=""), rest), 1):
        if len(line) > LONGEST_RECORD:
            raise too_long(f"{name}, line {number}")
        yield line


def reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_RECORD))
    return csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)


def delimited(
    lines: Iterable[str], delimiter: str, name: str, skipped: int = 0, width: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its first line. `width` is the number of columns, if it is known."""
    lines = iter(lines)
    taken = list[str]()  # the lines of the record that is being read
    again = deque[str]()  # lines to read once more, after a stray quote
    seen = set[tuple[int, str]]()
    number = skipped + 1
    size = 0

    def feed() -> Iterator[str]:
        nonlocal size
        while True:
            line = again.popleft() if again else next(lines, "")
            if not line:
                return
            size = size + len(line) if taken else len(line)
            taken.append(line)
            if size > LONGEST_RECORD:
                raise too_long(f"{name}, line {number}", "Split it, or close the quote that opens there.")
            yield line

    while True:
        try:
            for cells in reader(feed(), delimiter, strict=True):
                if len(taken) > 1 and _has_stray_quotes(taken, cells, delimiter, width, seen, f"{name}, line {number}"):
                    break
                if number < _REMEMBERED:
                    seen.update((at, cell) for at, cell in enumerate(cells) if 0 < len(cell) < 30)
                yield number, cells
                number += len(taken)
                taken.clear()
            else:
                return
        except csv.Error as error:
            if delimiter not in ("\t", ONE_COLUMN):
                raise InputError(
                    f"{name}, line {number}: a quoted cell is not closed properly ({error}). {_QUOTE}"
                ) from error
        # Tab-separated files are often written without quoting, so there a stray quote is just text.
        yield number, taken[0].rstrip("\r\n").split(delimiter)
        number += 1
        again.extendleft(reversed(taken[1:]))
        taken.clear()


def _has_stray_quotes(
    lines: list[str], cells: list[str], delimiter: str, width: int, seen: set[tuple[int, str]], place: str
) -> bool:
    """Whether a record of several lines is several rows, which two stray quotes have joined.

    They are rows if they agree in a column of numbers, or of values that were `seen` in it. That decides only between
    tabs. With another delimiter a quote has to quote, so there it gives a warning.
    """
    rows = [line.rstrip("\r\n").split(delimiter) for line in lines if line.strip()]
    spans = any(delimiter in cell and ("\n" in cell or "\r" in cell) for cell in cells)
    if not spans or len(rows) < 2 or not all(2 <= len(row) <= width for row in rows):
        return False
    columns = [[cell.strip() for cell in column] for column in zip(*rows, strict=False)]
    numeric = [[bool(_NUMBER.fullmatch(cell)) for cell in column] for column in columns]
    familiar = [all((at, cell) in seen for cell in column) for at, column in enumerate(columns)]
    are_rows = any(map(all, numeric)) or any(familiar)
    are_whole = all(len(row) == width and all(cell[:1].strip() for cell in row) for row in rows)
    if not are_rows and (not are_whole or any(map(any, numeric))):
        return False
    found = f"{place}: a quoted cell runs over {len(lines)} lines, each of which looks like a row."
    if delimiter != "\t":
        notice(f"{found} They are read as one. If the quote is stray: {_QUOTE}")
        return False
    if not are_rows:
        raise InputError(f"{found} Cannot tell if the quotes are stray. Save the table as JSON Lines or xlsx.")
    notice(f"{found} The quotes are taken as stray, and each line as a row.")
    return True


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
            at += 1
            continue
        place = f"{name}, record {count + 1}"
        try:
            value, end = decoder.raw_decode(text, at)
        except RecursionError:
            raise too_deep(place) from None
        except ValueError as error:
            # Doubling keeps the time linear in a long record's length.
            held = len(text) - at
            more = file.read(min(max(1 << 16, held), max(0, LONGEST_RECORD - held)))
            if more:
                text = text[at:] + more
                at = 0
                continue
            if at == len(text) and not in_array:
                return
            cause = "the file ends inside the array" if at == len(text) else str(getattr(error, "msg", error))
            is_cut = cause.startswith("Unterminated") or getattr(error, "pos", 0) > len(text) - 10
            if held >= LONGEST_RECORD and is_cut:
                raise too_long(place, "Split it, or save the table as JSON Lines.") from None
            raise InputError(f"{place}: not valid JSON ({cause}).") from error
        count += 1
        if text.count("[", at, end) + text.count("{", at, end) > DEEPEST:
            check_nesting(value, place)
        at = end
        yield value
