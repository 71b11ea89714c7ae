"""The rows of a table, from a file of any kind or from memory. Files are streamed."""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import ParseError

import pandas as pd

from .._util.decoding import decode, unreadable
from .._util.errors import InputError, unknown
from .._util.limits import DEEPEST, check_nesting, check_unpacked, open_gzip, too_deep

_TOP = 100  # lines in which to look for the header
_JSON_START = re.compile(r'\s*(\{|\[\s*([{"\]]|$))')
Grid = Iterable[tuple[int, Sequence[Any]]]

# Far above the limit on a message. Past it, the cause is a quote or a bracket that never closes.
_LONGEST_RECORD = 32_000_000
_ONE_COLUMN = "\x1f"  # a delimiter that no text holds
_SPACE = re.compile(r"[\s\ufeff\x1a,]*")


@lru_cache(maxsize=4096)
def key(name: object) -> str:
    """What stays of a column's name when case and spacing are ignored."""
    return " ".join(re.sub("[\ufeff\u200b_-]", " ", str(name)).casefold().split())


class Row(NamedTuple):
    place: str
    """Where a user finds it, such as "my.csv, line 7"."""
    cells: Mapping[str, Any]
    key: str = ""
    """What the row is filed under: its cell in a first column without a name, as pandas writes, or its JSON key."""

    def has(self, column: str) -> bool:
        return any(key(name) == key(column) for name in self.cells)

    def get(self, column: str) -> Any:
        found = [value for name, value in self.cells.items() if key(name) == key(column)]
        if len(found) > 1:
            raise InputError(f"{self.place}: two columns are called {column!r}. Rename one.")
        return found[0] if found else None


def blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip(" \t\r\n\xa0\x1a")
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def name_of(source: Any) -> str:
    return Path(source).name if isinstance(source, str | PathLike) else "the table"


def rows(source: Any, needed: Sequence[str]) -> Iterator[Row]:
    """Every row that is not empty. `needed` columns must exist; they also tell the header from a title."""
    name = name_of(source)
    count = 0
    found = _of_file(Path(source), needed) if isinstance(source, str | PathLike) else _in_memory(source, needed)
    for row in found:
        if all(map(blank, row.cells.values())):
            continue
        for column in needed:
            if not row.has(column):
                raise _no_column(row.place if count else name, column, row.cells)
        count += 1
        yield row
    if not count:
        raise InputError(f"{name} has no rows.")


def _no_column(place: str, column: str, known: Iterable[object]) -> InputError:
    names = [str(name).strip()[:40] for name in known if not blank(name)][:30]
    return InputError(f"{place}: {unknown('column', column, names)} Rename it, or give its name as an option.")


def _in_memory(table: Any, needed: Sequence[str]) -> Iterator[Row]:
    if isinstance(table, pd.Series):
        table = table.to_frame(needed[0] if needed else "text")
    if isinstance(table, pd.DataFrame):
        for index, *values in table.itertuples(name=None):
            yield Row(f"row {index}", _cells(table.columns, values))
    elif hasattr(table, "features"):  # a datasets.Dataset; a class's number means nothing without its name
        classes = {name: kind.names for name, kind in (table.features or {}).items() if hasattr(kind, "int2str")}
        for index, record in enumerate(table.with_format(None)):
            named = {c: names[record[c]] if record[c] not in (None, -1) else None for c, names in classes.items()}
            yield Row(f"row {index}", record | named)
    elif isinstance(table, Mapping) and any(hasattr(part, "features") for part in table.values()):
        raise InputError(f"This holds several splits ({', '.join(table)}). Pass one of them.")
    elif isinstance(table, Iterable):
        yield from _records([table] if isinstance(table, Mapping) else table, "the table", needed)
    else:
        raise InputError(f"Expected a path, a DataFrame or a datasets.Dataset, not {type(table).__name__}.")


def _of_file(path: Path, needed: Sequence[str]) -> Iterator[Row]:
    try:
        with path.expanduser().open("rb") as file:
            magic = file.peek(8)[:8]
            if magic.startswith(b"PAR1"):
                yield from _records(_parquet(file, path.name), path.name, needed)
            elif magic.startswith(b"PK\x03\x04"):
                yield from _workbook(file, path.name, needed)
            elif magic.startswith((b"\xd0\xcf\x11\xe0", b"%PDF")):
                raise InputError(f"{path} is a PDF, or an old or encrypted Office file. Save it as xlsx or CSV.")
            else:
                plain: Any = open_gzip(file, path.name) if magic.startswith(b"\x1f\x8b") else file
                yield from _of_text(plain, path, needed)
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, ParseError) as error:
        raise InputError(f"{path} is damaged ({error}). Copy or save it again.") from error
    except (OSError, UnicodeError) as error:
        raise unreadable(path, error) from error


def _of_text(file: io.BufferedReader, path: Path, needed: Sequence[str]) -> Iterator[Row]:
    text = decode(file)
    name = path.name
    start = text.read(4096)
    kinds = {suffix.lower() for suffix in path.suffixes}
    if kinds & {".json", ".jsonl", ".ndjson"} or (_JSON_START.match(start) and not kinds & {".csv", ".tsv"}):
        yield from _records(json_values(start, text, name), name, needed)
        return
    lines = chain(io.StringIO(start + text.readline(), newline=""), text)
    top = list(islice(lines, _TOP))
    if not "".join(top).strip():
        return
    tries = {each: [(at, _split(line, each)) for at, line in enumerate(top)] for each in ",;\t|"}
    headers = {}
    for each, grid in tries.items():
        header = _header(grid, needed)
        if header:
            headers[each] = header
    if headers:
        # Without names to look for, the delimiter is the one that gives most lines the header's width.
        def merit(each: str) -> tuple[int, int]:
            width = len(headers[each][1])
            fitting = 0 if needed else sum(len(cells) == width > 1 for _, cells in tries[each])
            return fitting, width

        delimiter = max(headers, key=merit)
        at, names = headers[delimiter]
        delimiter = delimiter if len(names) > 1 else _ONE_COLUMN
        records = delimited(chain(top[at + 1 :], lines), delimiter, name, at + 1, len(names))
        yield from _below(names, records, f"{name}, line")
    elif ".txt" in kinds and len(needed) == 1:
        yield from (Row(f"{name}, line {at}", {needed[0]: line}) for at, line in enumerate(chain(top, lines), 1))
    else:
        raise _no_header(name, chain.from_iterable(tries.values()), needed)


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000].rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])


def _header(top: Grid, needed: Sequence[str]) -> tuple[int, Sequence[Any]] | None:
    """The first row that has the `needed` names. If none are needed, the first that is as full as most rows are."""
    top = [(at, cells) for at, cells in top if not all(map(blank, cells))]
    if needed:
        wanted = set(map(key, needed))
        return next(((at, cells) for at, cells in top if wanted <= {key(str(c)[:200]) for c in cells}), None)
    filled = [sum(not blank(cell) for cell in cells) for _, cells in top]
    if len(top) > 1 and blank(top[0][1][0]) and filled[0] == len(top[0][1]) - 1 and not blank(top[1][1][0]):
        filled[0] += 1  # pandas leaves its index without a name
    usual = Counter(filled).most_common(1)[0][0] if filled else 0
    return next((row for row, width in zip(top, filled, strict=True) if width >= usual), None)


def _no_header(name: str, top: Grid, needed: Sequence[str]) -> InputError:
    """The error names what is missing from the row that is most like a header."""

    def likeness(row: tuple[int, Sequence[Any]]) -> tuple[int, bool, int]:
        cells = [key(str(cell)[:200]) for cell in row[1] if not blank(cell)]
        return sum(key(column) in cells for column in needed), len(cells) > 1, -row[0]

    cells = max(top, key=likeness, default=(0, []))[1]
    missing = [column for column in needed if key(column) not in {key(str(cell)[:200]) for cell in cells}]
    return _no_column(name, missing[0], cells) if missing else InputError(f"{name} has no rows.")


def _below(header: Sequence[Any], grid: Grid, place: str) -> Iterator[Row]:
    names = ["" if blank(name) else str(name).strip() for name in header]
    width = max(at for at, name in enumerate(names, 1) if name)
    for number, cells in grid:
        if not all(map(blank, cells[width:])):
            raise InputError(
                f"{place} {number}: there are more cells than the header's {width}. "
                "Put quotes around a text that holds the delimiter."
            )
        if width > 1 and [str(cell).strip() for cell in cells] == names:
            continue  # the header again, where two files were pasted together
        index = str(cells[0]) if cells and not names[0] and not blank(cells[0]) else ""
        missing = [None] * (len(names) - len(cells))
        yield Row(f"{place} {number}", _cells(names, [*cells, *missing]), index)


def _cells(names: Iterable[object], values: Sequence[Any]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, value in zip(map(str, names), values, strict=False):
        while name and name in cells:
            name += " "  # kept apart, so that asking for it is an error
        if name:
            cells[name] = value
    return cells


def _records(values: Iterable[Any], name: str, needed: Sequence[str]) -> Iterator[Row]:
    number = 0
    for value in values:
        for record in _unpack(value, name, needed):
            number += 1
            if isinstance(record, str) and len(needed) == 1:
                record = {needed[0]: record}
            if not isinstance(record, Mapping):
                raise InputError(f"{name}, record {number}: expected an object with named fields.")
            yield Row(f"{name}, record {number}", record, getattr(record, "key", ""))


class _Keyed(dict[str, Any]):
    def __init__(self, key: str, cells: Mapping[str, Any]) -> None:
        super().__init__(cells)
        self.key = str(key)


def _unpack(value: Any, name: str, needed: Sequence[str]) -> Iterable[Any]:
    """A JSON object may be one row, or a whole table in one of the layouts that pandas and APIs write."""
    if not isinstance(value, Mapping) or not value:
        return [value]
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return (_cells(value["columns"], cells) for cells in value["data"])
    has_columns = set(map(key, needed)) <= set(map(key, value))
    if has_columns and all(isinstance(column, list) for column in value.values()):
        if len({len(column) for column in value.values()}) > 1:
            raise InputError(f"{name}: the columns differ in length.")
        return (dict(zip(value, cells, strict=True)) for cells in zip(*value.values(), strict=True))
    if all(isinstance(part, Mapping) for part in value.values()):
        if not has_columns:
            return value.values()
        indices = dict.fromkeys(chain.from_iterable(value.values()))
        return (_Keyed(index, {column: value[column].get(index) for column in value}) for index in indices)
    lists = [part for part in value.values() if isinstance(part, list) and part and isinstance(part[0], Mapping)]
    return lists[0] if len(lists) == 1 and not (needed and has_columns) else [value]


def _parquet(file: io.BufferedReader, name: str) -> Iterator[dict[str, Any]]:
    from pyarrow import ArrowException, parquet

    try:
        packed = file.seek(0, io.SEEK_END)
        size = 0
        table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        # A repeated value is stored once, so the size shows only in reading. That is quick without Python's objects.
        for batch in table.iter_batches(512):
            size += batch.nbytes + batch.num_rows
            check_unpacked(size, packed, name)
        for batch in table.iter_batches(512):
            yield from batch.to_pylist()
    except ArrowException as error:
        raise InputError(f"{name} is a damaged Parquet file: {error}") from error


def _workbook(file: io.BufferedReader, name: str, needed: Sequence[str]) -> Iterator[Row]:
    from openpyxl import load_workbook

    members = zipfile.ZipFile(file).infolist()
    check_unpacked(sum(each.file_size for each in members), file.seek(0, io.SEEK_END), name)
    try:
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"{name} is not a readable xlsx workbook. Save it again as xlsx or CSV.") from error
    tables = {}
    seen = list[tuple[int, Sequence[Any]]]()
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs record a wrong size
        grid = enumerate(sheet.iter_rows(values_only=True), 1)
        top = list(islice(grid, _TOP))
        seen += top
        header = _header(top, needed) if sheet.sheet_state == "visible" else None
        if header:
            at, names = header
            tables[sheet.title] = _below(names, chain(top[at:], grid), f"{name}, row")
    if not tables:
        raise _no_header(name, seen, needed)
    if len(tables) > 1:
        raise InputError(f"{name} has a table on several sheets ({', '.join(tables)}). Save the one you mean alone.")
    yield from chain.from_iterable(tables.values())


def delimited(
    lines: Iterable[str], delimiter: str, name: str, skipped: int = 0, width: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its first line. `width` is the number of columns, if it is known."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_RECORD))
    lines = iter(lines)
    taken = list[str]()  # the lines of the record that is being read
    again = deque[str]()  # lines to read once more, after a stray quote

    def feed() -> Iterator[str]:
        while True:
            line = again.popleft() if again else next(lines, "")
            if not line:
                return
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
            if delimiter not in ("\t", _ONE_COLUMN):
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
            at += 1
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
