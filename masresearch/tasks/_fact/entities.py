"""A user's table of facts, in any of the usual layouts, as entities with attributes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..._retrieval.clauses import key_of
from ..._util.errors import InputError
from ..._util.progress import notice
from ...sources._labelled import as_text
from ...sources._rows import Row, key, rows
from ...sources._values import as_meant
from .writer import Entity

_SUBJECTS = ("entity", "name", "subject")
_LONG = [
    ("attribute", "value"),
    ("property", "value"),
    ("relation", "value"),
    ("predicate", "object"),
    ("relation", "object"),
]
# "None" and "NA" are left alone: they may be an allergen list, or Namibia.
_MISSING = re.compile(r"#?n/a|n\.a\.|null|nan|tb[acd]|unknown|\?+|[-–—]+", re.IGNORECASE)
_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?", re.IGNORECASE)


def entities(source: Any, entity: str | None) -> list[Entity]:
    """A row for each entity and a column for each attribute; or columns for an entity, an attribute and a value."""
    names: dict[tuple[str, ...], str] = {}
    facts: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    rows_of: dict[str, list[dict[str, str]]] = defaultdict(list)
    table = _with_full_years(as_meant(_rows(source, entity)))
    default = entity or _column_of_names(table)
    for row in table:
        column = entity or next(filter(row.has, _SUBJECTS), default)
        name = " ".join(as_text(row.get(column)).split())
        if not key_of(name):
            raise InputError(f"{row.place}: the entity's name, in the column {column!r}, is empty.")
        if _TOTAL.fullmatch(name):
            notice(f"{row.place}: the row {name!r} is a sum and no entity, so it is left out.")
            continue
        if not entity and not names and not any(map(str.isalpha, name)):
            raise InputError(
                f"{row.place}: {name!r} in {column!r} is no name. Say which column has them, with --entity."
            )
        cells = {relation: cell for relation, cell in row.cells.items() if key(relation) != key(column)}
        long = next((pair for pair in _LONG if all(map(row.has, pair))), None)
        if long:
            cells = {as_text(row.get(long[0])): row.get(long[1])}
        name = names.setdefault(key_of(name), name)
        whole_row = {}
        for relation, cell in cells.items():
            relation = key(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})", " ", str(relation)))
            for item in cell if isinstance(cell, list) else [cell]:
                value = " ".join(as_text(item).split())
                if value and not _MISSING.fullmatch(value):
                    whole_row[relation] = facts[name][relation].setdefault(value.casefold(), value)
        if not long and not any(isinstance(cell, list) for cell in cells.values()):
            rows_of[name].append(whole_row)
    # "Red" and "red" are one value, or one could be lent as false where the other is true.
    spellings: dict[tuple[str, str], str] = {}
    found = []
    for name, relations in facts.items():
        true = {}
        for relation, values in relations.items():
            true[relation] = tuple(spellings.setdefault((relation, folded), value) for folded, value in values.items())
        found.append(Entity(name, "own", true, rows=rows_of[name] if len(rows_of[name]) > 1 else []))
    return found


def _with_full_years(table: list[Row]) -> list[Row]:
    """A column such as `model year`, all of whose cells are from 50 to 99, holds years of the last century."""
    short = []
    for column in table[0].cells:
        cells = {as_text(row.get(column)) for row in table} - {""}
        if "year" in key(column).split()[-1:] and "per" not in key(column).split():
            short += [column] if cells and all(re.fullmatch(r"[5-9]\d(\.0+)?", cell) for cell in cells) else []
    if short:
        notice(f"{table[0].place}: the years in {short[0]!r} have two digits, and are read as 1950 to 1999.")
    in_full = []
    for row in table:
        years = {column: f"19{as_text(row.get(column))[:2]}" for column in short if row.get(column)}
        in_full.append(row._replace(cells={**row.cells, **years}))
    return in_full


def _column_of_names(table: list[Row]) -> str:
    """Where no column is called so, the first holds the names, provided that it tells the rows apart."""
    first = table[0]
    named = next(filter(first.has, _SUBJECTS), None)
    if named:
        return named
    column = next(iter(first.cells))
    names = [as_text(row.get(column)) for row in table]
    is_long = any(all(map(first.has, pair)) for pair in _LONG)
    if len(set(names)) < len(names) and not is_long:
        raise InputError(
            f"{first.place}: no column is called entity or name, and the first, {column!r}, is the same in several "
            "rows. Say which column has the names, with --entity (entity= in Python)."
        )
    if any(map(str.isalpha, names[0])):
        notice(f"{first.place}: the names are taken from the first column, {column!r}. --entity names another.")
    return column


def _rows(source: Any, entity: str | None) -> Iterator[Row]:
    """The rows. Where the names are an index or the keys of an object, they get a column."""
    if isinstance(source, pd.DataFrame) and pd.api.types.is_string_dtype(source.index):
        source = source.reset_index()
    found = list(rows(source, [entity] if entity else []))
    indexed = not entity and not any(map(found[0].has, _SUBJECTS))
    if not indexed or not all(any(map(str.isalpha, row.key)) for row in found):
        return iter(found)
    keyed = isinstance(source, Mapping) or (isinstance(source, str | PathLike) and ".json" in Path(source).suffixes)
    if keyed and len(found[0].cells) >= len(found):
        # An object of objects can be read either way round. There are more entities than attributes.
        names = found[0].cells
        return (
            Row(f"the key {name!r}", {"entity": name} | {row.key: row.cells[name] for row in found}) for name in names
        )
    return (Row(row.place, {"entity": row.key, **row.cells}) for row in found)
