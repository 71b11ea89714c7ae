"""What shows only in a whole table: its decimal mark, and its dates that were saved as numbers."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from .._util.errors import InputError
from .._util.progress import notice
from ._grid import Row, blank, key

_NUMBER = re.compile(
    r"(?P<before>[-+−]?(?:[^\w\s]|[A-Z]{3})? ?[-+−]?)(?P<digits>\d(?:[\d.,'’\s]{0,40}\d)?)"
    r"(?P<after>[eE][-+]?\d+|\D{0,15}|\D{2,15}[23])"
)
_WITH_POINT = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:[,'’\s]\d{3})+)(?:\.\d+)?")
_WITH_COMMA = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:[.'’\s]\d{3})+)(?:,\d+)?")
_LIST = re.compile(r"\d+(?:,\d+){2,}")
_EITHER = "?"
_ENOUGH = 3  # numbers with a decimal comma. Fewer may be lists, such as 1,2
_ERROR = re.compile(r"#[A-ZÄÖÜ/0_]+[!?]|#N/A|#{4,}|Err:\d{3}")
_DATE_COLUMN = re.compile(
    r".*(?<!to )\bdate\b.*|.*ed on|(?:cre|upd)ated at|born|(?:found|releas|publish|open|launch|establish|hir|join)ed"
)


def _mark(cell: Any) -> str:
    """The decimal mark that a cell shows, _EITHER if its value depends on that mark, and else nothing."""
    number = _NUMBER.fullmatch(cell.strip()) if type(cell) is str else None  # a sheet's `Shown` numbers have no say
    if not number or not set(number["digits"]) & set(".,"):
        return ""
    if _WITH_COMMA.fullmatch(number["digits"]):
        return _EITHER if _WITH_POINT.fullmatch(number["digits"]) else ","
    return "." if _WITH_POINT.fullmatch(number["digits"]) or _LIST.fullmatch(number["digits"]) else ""


def decimal_marks(table: Mapping[str, Iterable[Any]]) -> dict[str, str]:
    """Each column's mark: its own, or else the one that all the other columns have, or else none."""
    own = {}
    for name, cells in table.items():
        marks = set(map(_mark, cells))
        own[name] = next((mark for mark in ".," if mark in marks), "")
    shown = set(own.values()) - {""}
    return {name: mark or ("".join(shown) if len(shown) == 1 else "") for name, mark in own.items()}


def with_point(cell: Any) -> Any:
    """A cell from a column of decimal commas, as English writes it: "1.234,5 kg" is "1234.5 kg"."""
    number = _NUMBER.fullmatch(cell.strip()) if _mark(cell) in (",", _EITHER) else None
    if not number:
        return cell
    return number["before"] + re.sub(r"[^\d,]", "", number["digits"]).replace(",", ".") + number["after"]


def as_meant(found: Iterable[Row], only: Collection[str] = ()) -> list[Row]:
    """The rows with decimal points, with dates for serial numbers, and without a spreadsheet's errors.

    All columns have a say in the decimal mark, but if some are named in `only`, no others are changed.
    """
    rows = list(found)
    table = defaultdict(list)
    for row in rows:
        for name, cell in row.cells.items():
            table[name].append(cell)
    marks = decimal_marks(table)
    commas = {cell for cells in table.values() for cell in cells if _mark(cell) == ","}
    changed = {name for name in table if not only or key(name) in map(key, only)}
    dated = {name for name in changed if _holds_dates(name, table[name])}
    notices = dict[tuple[str, str], str]()

    def meant(row: Row, name: str, cell: Any) -> Any:
        if isinstance(cell, str) and _ERROR.fullmatch(cell.strip()):
            notices.setdefault((name, "error"), f"{row.place}: an error such as {cell} in {name!r} counts as empty.")
            return None
        if name in dated and not blank(cell):
            notices.setdefault((name, "date"), f"{row.place}: {cell} in {name!r} is read as the date {_date(cell)}.")
            return _date(cell)
        _check_clear(row, cell, marks[name], len(commas))
        if marks[name] != "," or not _mark(cell):
            return cell
        notices.setdefault(("", "comma"), f"{row.place}: with decimal commas, {cell} is read as {with_point(cell)}.")
        return with_point(cell)

    read = []
    for row in rows:
        cells = {name: meant(row, name, cell) if name in changed else cell for name, cell in row.cells.items()}
        read.append(row._replace(cells=cells))
    for message in notices.values():
        notice(message)
    return read


def _check_clear(row: Row, cell: Any, mark: str, commas: int) -> None:
    """Where commas are decimal, a spreadsheet parts its cells by semicolons. So there, no mark can be assumed."""
    is_unclear = not mark if row.delimiter == ";" else mark == "," and commas < _ENOUGH
    if is_unclear and _mark(cell) == _EITHER:
        whole = re.sub("[.,]", "", cell).strip()
        raise InputError(
            f"{row.place}: cannot tell if {cell.strip()} is {whole} or has three decimals. Write the numbers without "
            "a mark for thousands and with one more decimal, or save the table as xlsx."
        )


def _holds_dates(name: str, cells: list[Any]) -> bool:
    filled = [cell for cell in cells if not blank(cell)]
    words = key(re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)))
    return bool(_DATE_COLUMN.fullmatch(words) and filled) and all(map(_date, filled))


def _date(cell: Any) -> str:
    """From a spreadsheet's days since 1900, or from the milliseconds since 1970 that pandas writes in JSON."""
    text = re.sub(r"[.,]0+$", "", str(cell).strip())
    if re.fullmatch(r"[1-6]\d{4}", text):
        return f"{datetime(1899, 12, 30) + timedelta(days=int(text)):%Y-%m-%d}"
    if re.fullmatch(r"-?\d{8,10}000", text):
        return str(datetime(1970, 1, 1) + timedelta(milliseconds=int(text))).removesuffix(" 00:00:00")
    return ""
