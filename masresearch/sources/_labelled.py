"""A user's table of texts, with its columns under our names and its labels as 0 and 1."""

import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import field_validator

from .._util.decoding import decode, unreadable
from .._util.errors import InputError
from .._util.progress import notice
from .._util.settings import Settings
from ._rows import Row, blank, name_of, rows

MAX_CHARACTERS = 1_000_000
_YES_NO = {"true": "1", "t": "1", "yes": "1", "y": "1", "false": "0", "f": "0", "no": "0", "n": "0"}
_NAMED = ("context", "group", "by", "split")


class Columns(Settings):
    """What a table's columns are called. Case and spacing do not matter.

    Attributes:
        text: The column of texts.
        label: The column of labels.
        flag: The label to flag, or several. Where labels are 1/0, true/false or yes/no, the first is flagged.
        context: Read beside the text, such as the request that a tool call answers.
        group: Rows that belong together, such as one conversation. No split cuts a group, and it counts as one
            observation.
        by: Kinds of traffic, such as channels or languages. Each gets rates and a threshold of its own.
        split: Your own split: train, calibration (or validation, dev) and test.
    """

    text: str = "text"
    label: str = "label"
    flag: tuple[str, ...] = ()
    context: str | None = None
    group: str | None = None
    by: str | None = None
    split: str | None = None

    @field_validator("flag", mode="before")
    @classmethod
    def _listed(cls, flag: Any) -> tuple[str, ...]:
        if flag is None:
            return ()
        return tuple(map(_label, flag if isinstance(flag, list | tuple | set) else [flag]))


def read_table(source: Any, columns: Columns | None = None, *, labelled: bool = True) -> pd.DataFrame:
    """Read a table of texts and their labels.

    Args:
        source: The path of a CSV, TSV, JSON, JSON Lines, Parquet or xlsx file, a DataFrame, or a `datasets.Dataset`.
        columns: What its columns are called. By default they are `text` and `label`.
        labelled: Whether it must have labels. If not, and it has none, the result has no `label`.

    Returns:
        A table with `text`, `label` (1 means flag it), each other column that `columns` names, and `place`, which
        says where the row is.

    Raises:
        InputError: If the file is damaged or unclear, or past a limit. The message names the row where it can.

    Examples:
        >>> rows = [{"message": "Buy now", "kind": "spam"}, {"message": "See you", "kind": "ham"}]
        >>> read_table(rows, Columns(text="message", label="kind", flag="spam"))["label"].tolist()
        [1, 0]
    """
    columns = columns or Columns()
    table = pd.DataFrame(stream(source, columns, labelled))
    if "label" in table:
        empty = table["label"].fillna("") == ""
        if empty.any():
            others = f", as in {empty.sum() - 1} more rows" if empty.sum() > 1 else ""
            raise InputError(
                f"{table['place'][empty].iloc[0]}: the label is empty{others}. Fill it in, or remove the row."
            )
        table["label"] = _flags(table, columns.flag, name_of(source))
    return table


def suited(path: Path, columns: Columns, chosen: Collection[str]) -> Columns:
    """A sentry's remembered columns, reset to the default where this file lacks one that the user has not `chosen`."""
    if columns == Columns() or not path.is_file():  # a pipe can be read only once
        return columns
    try:
        first = next(rows(path, [columns.text]))
    except InputError:
        if "text" in chosen or columns.text == "text":
            raise
        columns = columns.replace(text="text")
        first = next(rows(path, ["text"]))
    remembered = [role for role in ("label", "context", "group", "by") if role not in chosen]
    absent = [role for role in remembered if not first.has(getattr(columns, role) or "")]
    if "label" in absent and "flag" not in chosen:
        absent.append("flag")  # what it meant in one column, it need not mean in another
    return columns.replace(**{role: Columns.model_fields[role].default for role in absent})


def stream(source: Any, columns: Columns, labelled: bool = False, strip: bool = True) -> Iterator[dict[str, str]]:
    """The rows of a table under our names, one at a time. Without `strip`, a text keeps the space around it."""
    named = {role: getattr(columns, role) for role in _NAMED if getattr(columns, role)}
    needed = [columns.text, columns.label] if labelled else [columns.text]
    for row in rows(source, [*needed, *named.values()]):
        found = {"place": row.place, "text": _text(row, columns.text)}
        cell = None if strip else row.get(columns.text)
        if isinstance(cell, str) and len(cell) <= MAX_CHARACTERS:
            found["text"] = cell
        if row.has(columns.label):
            found["label"] = _label(row.get(columns.label))
        for role, name in named.items():
            found[role] = _text(row, name) if role == "context" else as_name(row.get(name))
        yield found


def as_text(value: Any) -> str:
    """A cell of any type as the text that a spreadsheet would show."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        try:
            return decode(io.BytesIO(value)).read().strip()
        except UnicodeError as error:
            raise unreadable(f"The cell {value[:20]!r}", error) from error
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if blank(value) else str(value).removesuffix(" 00:00:00")


def as_name(value: Any) -> str:
    """A cell as a name, so that 7, 7.0 and " 7" are the same one."""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", " ".join(as_text(value).split()))


def check_size(text: str, place: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{place} has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Split it.")


def _text(row: Row, column: str) -> str:
    text = as_text(row.get(column))
    check_size(text, f"{row.place}: the {column}")
    return text


def _label(value: Any) -> str:
    """In lower case, with every spelling of yes as "1" and of no as "0"."""
    label = re.sub(r"^\+?([01])(?:\.0+|(?:\.0+)?e[-+]?0+)$", r"\1", as_name(value).casefold().removeprefix("'"))
    return _YES_NO.get(label, label)


def _flags(table: pd.DataFrame, flag: Sequence[str], name: str) -> pd.Series:
    labels = table["label"]
    counts = Counter(labels)
    listed = ", ".join(f"{label[:30]!r} ({count})" for label, count in counts.most_common(8))
    if not flag and not counts.keys() <= {"0", "1"}:
        odd = table[~labels.isin(("0", "1"))].iloc[0]
        raise InputError(
            f"{odd['place']}: cannot tell whether to flag the label {odd['label'][:30]!r}. The labels are {listed}. "
            "Correct it, or name the label to flag with --flag (flag= in Python)."
        )
    if flag and not counts.keys() & set(flag) and counts.keys() <= {"0", "1"} and not set(flag) <= {"0", "1"}:
        raise InputError(
            f"{name} has no label {flag[0]!r} to flag. Its labels are {listed}. Pass --flag 1 or --flag 0."
        )
    flag = flag or ("1",)
    passed = sorted(counts.keys() - set(flag))
    if len(passed) > 1:
        if not counts.keys() & set(flag):
            raise InputError(f"{name} has no label {flag[0]!r} to flag. Its labels are {listed}. Check --flag.")
        notice(f"{name}: every label but {', '.join(flag)} counts as benign: {', '.join(passed[:20])}.")
    return labels.isin(flag).astype(int)
