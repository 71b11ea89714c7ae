"""The sheets of an xlsx workbook, with their cells as a person sees them."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import iterparse

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from .._util.errors import InputError
from .._util.limits import check_unpacked
from ._grid import blank

# The parts of a number format: a quoted or escaped text, a currency, padding, a colour or a condition, or one sign.
_PART = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|[_*].|\[[^\]]*\]|(General|.)', re.IGNORECASE)
_SIMPLE = re.compile(r"([^\w#?/@.,]*)(General|[#0?,]*[#0?](?:\.[#0?]*)?)([^\w#?/@.,]*)", re.IGNORECASE)


class Shown(str):
    """A number with its currency, unit or percent sign. Its decimal mark is known to be a point."""


class Sheet(NamedTuple):
    title: str
    rows: list[list[Any]]
    uncalculated: str
    """A cell with a formula whose result is not stored, if there is one."""


def sheets(file: io.BufferedReader, name: str) -> Iterator[Sheet]:
    """Those that are visible, without the empty columns at their left."""
    packed = file.seek(0, io.SEEK_END)
    check_unpacked(sum(each.file_size for each in zipfile.ZipFile(file).infolist()), packed, name)
    size = 0

    def count(cells: int) -> None:
        """An empty or merged cell takes no room in the file."""
        nonlocal size
        size += 8 * cells
        check_unpacked(size, packed, name)

    try:
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # some programs record a wrong size
            rows = []
            for cells in sheet.iter_rows():
                count(len(cells))
                rows.append([None if cell.value is None else shown(cell.value, cell.number_format) for cell in cells])
            merged, uncalculated = _scan(sheet)
            margin = min((at for row in rows for at, cell in enumerate(row) if not blank(cell)), default=0)
            rows = [row[margin:] for row in rows]
            for left, top, right, bottom in map(range_boundaries, merged):
                count(len(rows[top - 1 : bottom]) * right)
                _fill(rows[top - 1 : bottom], left - 1 - margin, right - margin)
            yield Sheet(sheet.title, rows, uncalculated)
    except InputError:
        raise
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError) as error:
        raise InputError(f"{name} is not a readable xlsx workbook. Save it again as xlsx or CSV.") from error


def _scan(sheet: Any) -> tuple[list[str], str]:
    """The merged ranges, and a formula without a result. openpyxl gives neither when it streams a sheet."""
    merged = []
    uncalculated = ""
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            tag = element.tag.rpartition("}")[2]
            if tag == "mergeCell":
                merged.append(element.attrib["ref"])
            elif tag == "c" and element.find("{*}f") is not None:
                if not element.findtext("{*}v") and element.get("t") != "str":
                    uncalculated = uncalculated or element.get("r", "?")
            elif tag == "row":
                element.clear()
    return merged, uncalculated


def _fill(rows: list[list[Any]], start: int, end: int) -> None:
    """Give every cell of a merged range its value. A heading across the table stays one cell."""
    if not rows or not 0 <= start < len(rows[0]):
        return
    is_alone = sum(not blank(cell) for row in rows for cell in row) == 1
    if is_alone and start == 0:
        return
    value = rows[0][start]
    for row in rows:
        row += [None] * (end - len(row))
        row[start:end] = [value] * (end - start)


def shown(value: Any, format: str) -> Any:
    """A cell's value under its number format."""
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, date | time):
        return _moment(value, _signs(format)[0].lower())
    if isinstance(value, bool):
        return value
    return _number(float(f"{value:.15g}") if isinstance(value, float) else value, format)


@lru_cache(maxsize=1000)
def _signs(format: str) -> tuple[str, list[str]]:
    """The first section of a format, with \\0 for each of its texts, and those texts."""
    signs = ""
    texts = []
    for quoted, escaped, currency, sign in _PART.findall(format):
        if sign == ";":
            break
        if quoted or escaped or currency:
            texts.append(quoted or escaped or currency)
            signs += "\0"
        signs += sign
    return signs, texts


def _moment(value: Any, signs: str) -> str:
    """The parts that the format shows, in an order that has one reading."""
    clock = "%H:%M:%S" if getattr(value, "second", 0) and "s" in signs else "%H:%M"
    if isinstance(value, time):
        return value.strftime(clock)
    # In a time, m is the minute.
    parts = "".join(part for part in "ymd" if part in re.sub(r"h+\W*m+|m+\W*s+", "", signs))
    has_time = "h" in signs and (not parts or value.strftime("%H%M%S") != "000000")
    day = {"": "", "y": "%Y", "m": "%B", "ym": "%B %Y", "md": f"{value.day} %B"}.get(parts, "%Y-%m-%d")
    return value.strftime(f"{day} {clock}" if has_time else day or "%Y-%m-%d").strip()


def _number(value: float, format: str) -> Any:
    """A percentage is rounded as it is shown. Any other number keeps its digits, and gains its currency or unit."""
    signs, texts = _signs(format)
    simple = _SIMPLE.fullmatch(signs)
    if not simple:  # a fraction, an exponent or a scale
        return value
    before, digits, after = simple.groups()
    number = abs(Decimal(repr(value)))
    if "%" in signs:
        places = Decimal(10) ** -len(digits.partition(".")[2])
        number = (100 * number).quantize(places, ROUND_HALF_UP, Context(prec=400))
    elif not (before + after).strip() and not digits.startswith("00"):
        return value
    written = f"{number:f}"
    if "%" not in signs:
        written = written.removesuffix(".0").zfill(len(digits) if set(digits) == {"0"} else 0)
    remaining = iter(texts)
    text = re.sub("\0", lambda _: next(remaining), f"{before}{written}{after}")
    return Shown(("-" if value < 0 else "") + text.strip())
