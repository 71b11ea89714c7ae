"""The rows of a table, from a file of any kind or from memory. Texts and Parquet files are streamed."""

import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import pandas as pd

from .._util.decoding import decode, unreadable
from .._util.errors import InputError
from .._util.limits import open_gzip
from ._grid import TOP, Line, Row, Unheaded, below, blank, by_name, find_header, key, no_column, no_header
from ._records import ONE_COLUMN, delimited, json_values, lines_of, reader

_JSON_START = re.compile(r'\s*(\{|\[\s*([{"\]]|$))')


def name_of(source: Any) -> str:
    return Path(source).name if isinstance(source, str | PathLike) else "the table"


def rows(source: Any, needed: Sequence[str], unheaded: Unheaded | None = None) -> Iterator[Row]:
    """Every row that is not empty. `needed` columns must exist; they also tell the header from a title."""
    name = name_of(source)
    count = 0
    is_file = isinstance(source, str | PathLike)
    for row in _of_file(Path(source), needed, unheaded) if is_file else _in_memory(source, needed, unheaded):
        if all(map(blank, row.cells.values())):
            continue
        for column in needed:
            if not row.has(column):
                raise no_column(row.place if count else name, column, row.cells)
        count += 1
        yield row
    if not count:
        raise InputError(f"{name} has no rows.")


def _in_memory(table: Any, needed: Sequence[str], unheaded: Unheaded | None) -> Iterator[Row]:
    if isinstance(table, pd.Series):
        table = table.to_frame(needed[0] if needed else "text")
    if isinstance(table, pd.DataFrame):
        names = list(table.columns)
        if unheaded and names == list(range(len(names))):
            names = unheaded([list(map(str, cells)) for cells in table[:TOP].to_numpy()]) or names
        for index, *values in table.itertuples(name=None):
            yield Row(f"row {index}", by_name(names, values))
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


def _of_file(path: Path, needed: Sequence[str], unheaded: Unheaded | None) -> Iterator[Row]:
    try:
        with path.expanduser().open("rb") as file:
            magic = file.peek(8)[:8]
            if magic.startswith(b"PAR1"):
                from ._parquet import records

                yield from _records(records(file, path.name), path.name, needed)
            elif magic.startswith(b"PK\x03\x04"):
                yield from _of_workbook(file, path.name, needed, unheaded)
            elif magic.startswith((b"\xd0\xcf\x11\xe0", b"%PDF")):
                raise InputError(f"{path} is a PDF, or an old or encrypted Office file. Save it as xlsx or CSV.")
            else:
                plain: Any = open_gzip(file, path.name) if magic.startswith(b"\x1f\x8b") else file
                yield from _of_text(plain, path, needed, unheaded)
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, ParseError) as error:
        raise InputError(f"{path} is damaged ({error}). Copy or save it again.") from error
    except (OSError, UnicodeError) as error:
        raise unreadable(path, error) from error


def _of_text(file: io.BufferedReader, path: Path, needed: Sequence[str], unheaded: Unheaded | None) -> Iterator[Row]:
    text = decode(file)
    name = path.name
    start = text.read(4096)
    kinds = {suffix.lower() for suffix in path.suffixes}
    if kinds & {".json", ".jsonl", ".ndjson"} or (_JSON_START.match(start) and not kinds & {".csv", ".tsv"}):
        yield from _records(json_values(start, text, name), name, needed)
        return
    lines = lines_of(start, text, name)
    top = list(islice(lines, TOP))
    if not "".join(top).strip():
        return
    tries = {each: _parsed(top, each) for each in ";\t,|"}
    if not needed:
        best = max(tries, key=lambda each: _evenness(tries[each]))
        tries = {best: tries[best]}
    found = {each: find_header(grid, needed, unheaded, f"{name}, line") for each, grid in tries.items()}
    headers = {each: header for each, header in found.items() if header}
    if headers:
        delimiter = max(headers, key=lambda each: len(headers[each].names))
        end, names = headers[delimiter]
        delimiter = delimiter if len(names) > 1 else ONE_COLUMN
        records = delimited(chain(top[end:], lines), delimiter, name, end, len(names))
        yield from below(names, records, f"{name}, line", delimiter)
    elif ".txt" in kinds and len(needed) == 1:
        yield from (Row(f"{name}, line {at}", {needed[0]: line}) for at, line in enumerate(chain(top, lines), 1))
    else:
        raise no_header(name, chain.from_iterable(tries.values()), needed)


def _parsed(top: list[str], delimiter: str) -> list[Line]:
    """Each record with the number of its last line. The last is left out if it may go on."""
    records = reader(top, delimiter)
    found: list[Line] = [(records.line_num, cells) for cells in records]
    return found[:-1] if len(top) == TOP and len(found) > 1 else found


def _evenness(top: list[Line]) -> tuple[int, int]:
    """How many lines a delimiter parts into the same number of cells, and that number."""
    widths = Counter(len(cells) for _, cells in top if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _of_workbook(file: io.BufferedReader, name: str, needed: Sequence[str], unheaded: Unheaded | None) -> Iterator[Row]:
    from ._workbook import sheets

    tables = []
    seen = list[Line]()
    for sheet in sheets(file, name):
        top: list[Line] = list(enumerate(sheet.rows[:TOP], 1))
        seen += top
        header = find_header(top, needed, unheaded, f"{name}, row")
        if header:
            tables.append((sheet, header))
    if not tables:
        raise no_header(name, seen, needed)
    tables = [(sheet, header) for sheet, header in tables if len(header.names) > 1] or tables  # not a sheet of notes
    if len(tables) > 1:
        titles = ", ".join(sheet.title for sheet, _ in tables)
        raise InputError(f"{name} has a table on several sheets ({titles}). Save the one you mean alone.")
    sheet, (end, names) = tables[0]
    if sheet.uncalculated:
        raise InputError(
            f"{name}, cell {sheet.uncalculated}: the formula has never been calculated. Open and save the workbook in "
            "a spreadsheet program. If it is a text that starts with =, save the table as CSV."
        )
    yield from below(names, enumerate(sheet.rows[end:], end + 1), f"{name}, row")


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
        return (by_name(value["columns"], cells) for cells in value["data"])
    has_columns = set(map(key, needed)) <= set(map(key, value))
    if has_columns and all(isinstance(column, list) for column in value.values()):
        if len({len(column) for column in value.values()}) > 1:
            raise InputError(f"{name}: the columns differ in length.")
        return (dict(zip(value, cells, strict=True)) for cells in zip(*value.values(), strict=True))
    if all(isinstance(part, Mapping) for part in value.values()):
        is_numbered = all(map(str.isdigit, map(str, value))) and any(len(str(name)) != 4 for name in value)  # no years
        if not has_columns or is_numbered:
            return value.values()
        indices = dict.fromkeys(chain.from_iterable(value.values()))
        return (_Keyed(index, {column: value[column].get(index) for column in value}) for index in indices)
    lists = [part for part in value.values() if isinstance(part, list) and part and isinstance(part[0], Mapping)]
    return lists[0] if len(lists) == 1 and not (needed and has_columns) else [value]
