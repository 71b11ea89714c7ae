"""What a threshold promises, and the benign rows that may back it."""

import hashlib
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from .._util.cleaning import clean
from .._util.errors import InputError
from .._util.progress import notice
from .._util.seeds import digest, uniform
from ..sources._internal import as_name, check_size
from ..stats import allowed_alarms

Column = Iterable[Any] | str | None
"""A value for each text, or one for all of them."""


@dataclass(frozen=True)
class Certificate:
    """With this `confidence`, at most `fpr` of the texts drawn like `data` are flagged.

    Attributes:
        data: What the benign texts were.
        n: How many independent ones there were.
        k: The threshold is no lower than their (k+1)-th highest score.
        fpr: The false-positive rate that is promised.
        confidence: How sure that promise is.
        sha256: A hash of those texts.
        grouped: Each of the n texts stands for a group. The promise is then for a random text of a new group.
    """

    data: str
    n: int
    k: int
    fpr: float
    confidence: float
    sha256: str = field(repr=False)
    grouped: bool = False


def as_rows(texts: Iterable[str] | str, **columns: Column) -> pd.DataFrame:
    """Texts, checked, beside their `context`, `group` or `by`."""
    if hasattr(texts, "columns"):
        raise InputError('Expected texts, not a table. Pass its column, such as table["text"].')
    table = {"text": [texts] if isinstance(texts, str) else list(texts)}
    for name, column in columns.items():
        if column is not None:
            values = [column] * len(table["text"]) if isinstance(column, str) else list(column)
            if len(values) != len(table["text"]):
                raise InputError(f"There are {len(table['text'])} texts, but {len(values)} values of `{name}`.")
            table[name] = values if name == "context" else list(map(as_name, values))
    for name in ("text", "context"):
        for row, text in enumerate(table.get(name, ())):
            if not isinstance(text, str):
                raise InputError(f"The {name} at position {row} is {text!r}, not a string.")
            check_size(text, f"The {name} at position {row}")
    return pd.DataFrame(table, dtype=object)


def keys(rows: pd.DataFrame) -> pd.Series:
    """A short hash that copies of a row share, whatever their case, spacing or hidden characters."""
    contexts = rows["context"] if "context" in rows else [""] * len(rows)
    plain = (
        f"{clean(context)}\n{clean(text)}".casefold() for context, text in zip(contexts, rows["text"], strict=True)
    )
    return pd.Series([hashlib.sha256(text.encode()).hexdigest()[:12] for text in plain], rows.index, dtype=object)


def independent(rows: pd.DataFrame, trained_on: Collection[str] = (), quiet: bool = False) -> pd.DataFrame:
    """The rows that are new evidence: not blank, not a copy, not trained on, and one of each group, by lot."""
    rows = rows[[bool(clean(text)) for text in rows["text"]]] if len(rows) else rows
    rows = rows.assign(key=keys(rows)).drop_duplicates("key")
    known = rows["key"].map(trained_on.__contains__).astype(bool)
    if known.any() and not quiet:
        notice(f"{known.sum()} of the benign texts are left out, because the sentry was trained on them.")
    rows = rows[~known]
    if "group" not in rows:
        return rows
    lots = [uniform("one of a group", key) for key in rows["key"]]
    drawn = rows.assign(lot=lots, place=range(len(rows))).sort_values("lot")
    return drawn[~drawn["group"].duplicated() | (drawn["group"] == "")].sort_values("place")


def offer(n: int, confidence: float) -> str:
    """The end of a sentence that names the lowest rate which this many benign rows can certify."""
    rate = math.ceil(1000 * (1 - (1 - confidence) ** (1 / n))) / 1000 if n > 0 else 1
    return f", or allow the rate that these can certify: --fpr {rate:g} (fpr={rate:g} in Python)" if rate < 1 else ""


def certify(rows: pd.DataFrame, fpr: float, confidence: float, data: str) -> Certificate:
    """For rows that `independent` has passed."""
    try:
        k = allowed_alarms(len(rows), fpr, confidence)
    except InputError as error:
        if not (0 < fpr < 1 and 0 < confidence < 1):
            raise
        unit = "Copies count once" + (", and so do the rows of one group" if "group" in rows else "")
        raise InputError(f"{data}: {error} {unit}. Add benign rows{offer(len(rows), confidence)}.") from None
    return Certificate(data, len(rows), k, fpr, confidence, digest(sorted(rows["key"])), "group" in rows)
