"""The options in a table of questions, and which of them an answer means."""

import json
import re
from ast import literal_eval
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from string import ascii_uppercase
from typing import Any, NamedTuple

import pandas as pd

from .._util.errors import InputError
from .._util.progress import notice
from ..sources._grid import Row, key
from ..sources._labelled import as_name, as_text

# Each pattern is one way to name the columns of the options, and its group is an option's label.
_OPTION_COLUMNS = (r"(?:option|choice)s? ?([a-z]|\d+)", r"([a-z])", r"answers? ?([a-z]|\d+)", r"opt? ?([a-z]|\d+)")
_TRUTHS = {"true": "yes", "false": "no"}


class Options(NamedTuple):
    labels: tuple[str, ...] = ()
    """Those that the table gives them, if it does."""
    texts: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    """Where they stand."""


def options_of(row: Row) -> Options:
    """The options in the columns that are named for them."""
    question = parsed_cell(row.get("question"))
    inside = question.get("choices") if isinstance(question, Mapping) else None
    for column, cell in (("options", row.get("options")), ("choices", row.get("choices")), ("question", inside)):
        pairs = _labelled(cell, row.place)
        if pairs:
            return _options(pairs, [column])
    return next((found for pattern in _OPTION_COLUMNS for found in _in_columns(row, pattern)), Options())


def other_options(row: Row, columns: list[str]) -> list[Options]:
    """What could be options in these columns: a list, or the cells of names such as ending0 and ending1."""
    found = []
    stems = defaultdict(list)
    for column in columns:
        cell = parsed_cell(row.get(column))
        if pd.api.types.is_list_like(cell) or "|" in as_text(cell):
            with suppress(InputError):
                found.append(_options(_labelled(cell, row.place), [column]))
        stems[re.sub(r" ?\d+$| [a-z]$", "", column)].append(column)
    for stem, names in stems.items():
        found += _in_columns(row, rf"{re.escape(stem)} ?([a-z]|\d+)") if len(names) > 1 else []
    return [each for each in found if len(each.texts) > 1]


def _options(pairs: list[tuple[str, str]], columns: list[str]) -> Options:
    while pairs and not pairs[-1][1]:
        pairs.pop()
    return Options(tuple(label for label, _ in pairs if label), tuple(text for _, text in pairs), tuple(columns))


def _labelled(cell: Any, place: str) -> list[tuple[str, str]]:
    parsed = parsed_cell(cell)
    if isinstance(parsed, Mapping) and "text" in parsed:
        texts = listed(parsed["text"])
        labels = listed(parsed.get("label")) or [""] * len(texts)
        if len(labels) != len(texts):
            raise InputError(f"{place}: there are {len(labels)} labels for {len(texts)} options.")
        return list(zip(labels, texts, strict=True))
    if isinstance(parsed, Mapping):
        return sorted(((as_name(label), as_text(text)) for label, text in parsed.items()), key=_by_label)
    if is_list(parsed) and all(isinstance(each, Mapping) and "text" in each for each in parsed):
        return [(as_name(each.get("label")), as_text(each["text"])) for each in parsed]
    if isinstance(parsed, str) and re.match(r"""\s*(?:\[['"].*['"]\]|\{['"].*\})\s*$""", parsed, re.DOTALL):
        raise InputError(f"{place}: the options are not a valid list. Write them as JSON, or part them with |.")
    return [("", option) for option in listed(parsed)]


def _in_columns(row: Row, pattern: str) -> list[Options]:
    """The options, if several columns have names of this pattern."""
    matches = [re.fullmatch(pattern, key(name)) for name in row.cells if key(name) != "answers"]
    columns = {match[1]: match[0] for match in matches if match}
    # A column called x is no option, unless there are columns from a to x.
    labels = [label for label in columns if label.isdigit() or {"b", *_letters_before(label)} <= columns.keys()]
    if len(labels) < 2:
        return []
    pairs = sorted(((label, as_text(row.get(columns[label]))) for label in labels), key=_by_label)
    return [_options(pairs, [columns[label] for label in labels])]


def _letters_before(letter: str) -> str:
    return ascii_uppercase.lower().partition(letter)[0]


def _by_label(pair: tuple[str, str]) -> tuple[int, str]:
    return len(pair[0]), pair[0].upper()


def parsed_cell(cell: Any) -> Any:
    """A list or dictionary that a CSV holds as text: as JSON, or in Python's notation, which pandas writes."""
    if isinstance(cell, str) and cell.strip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        # Python would join NumPy's ['a' 'b'] into one text.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            parsed = literal_eval(re.sub(r"""(?<=[^\s,:[{]['"])\s+(?=['"])""", ", ", cell.strip()))
            if isinstance(parsed, list | dict):
                return parsed
    return cell


def is_list(cell: Any) -> bool:
    return pd.api.types.is_list_like(cell) and not isinstance(cell, Mapping)


def listed(cell: Any) -> list[str]:
    cell = parsed_cell(cell)
    if pd.api.types.is_list_like(cell):
        return [as_text(each) for each in (cell.values() if isinstance(cell, Mapping) else cell)]
    return [part.strip() for part in as_text(cell).split("|")] if as_text(cell) else []


class Answer(NamedTuple):
    """A row's answer to a question with options. It may be an option's text, its label or its index."""

    place: str
    text: str
    options: tuple[str, ...]
    labels: tuple[str, ...]
    """Those that the table gives its options. Without them, the options are A, B, …."""
    is_index: bool
    """Whether the table's types, or the column's name, say that a whole number is an index."""


def right_options(answers: list[Answer]) -> list[int]:
    """The index of each right option. One row seldom shows what its answer means, so all are read in one way."""
    numbers = [answer for answer in answers if re.fullmatch(r"\d{1,9}", as_name(answer.text))]
    by_number = dict(zip(numbers, _of_numbers(numbers), strict=True)) if numbers else {}
    others = [answer for answer in answers if answer not in by_number]
    # Options may be letters themselves. The other rows then show that a letter is a label.
    are_labels = all(len(_with_label(answer)) == 1 for answer in others) and not all(map(_with_text, others))
    by_word = {answer: _with_label(answer)[0] if are_labels else _of_text_or_label(answer) for answer in others}
    return list(map((by_number | by_word).__getitem__, answers))


def points_at(answer: str, options: Options) -> bool:
    """Whether an answer could be the label or the index of one of the options."""
    by_label = _with_label(Answer("", answer, options.texts, options.labels, False))
    return bool(by_label) or as_name(answer) in map(str, range(len(options.texts)))


def _of_numbers(answers: list[Answer]) -> list[int]:
    indices = [int(as_name(answer.text)) for answer in answers]
    in_range = all(index < len(answer.options) for answer, index in zip(answers, indices, strict=True))
    readings = {}  # the ways of reading that give every row one option
    for name, find in (("text", _with_text), ("label", _with_label)):
        matches = [find(answer) for answer in answers]
        if all(len(options) == 1 for options in matches):
            readings[name] = [options[0] for options in matches]
    if in_range and "label" not in readings:
        if all(answer.is_index for answer in answers):
            if 0 not in indices and len(answers) >= 10:
                notice(f"{answers[0].place}: the answers are read as indices from 0, though none of them is 0.")
            return indices
        # Without a 0, the options may be counted from 1.
        if 0 in indices or readings:
            readings["index"] = indices
    if not readings:
        odd = next((answer for answer in answers if len(_with_text(answer)) != 1), answers[0])
        raise _unclear(odd, "is not an option", ", or its index from 0 in a column called answer_index")
    for answer, *found in zip(answers, *readings.values(), strict=True):
        if len(set(found)) > 1:
            raise InputError(
                f"{answer.place}: the answer {answer.text!r} could be an option's {' or its '.join(readings)}. "
                "Give the option's letter, or its index from 0 in a column called answer_index."
            )
    return next(iter(readings.values()))


def _with_text(answer: Answer) -> list[int]:
    def loose(text: str) -> str:
        return as_name(text).lower()

    options = list(enumerate(answer.options))
    given = loose(answer.text)
    return (
        [at for at, option in options if option == answer.text]
        or [at for at, option in options if loose(option) == given]
        or [at for at, option in options if loose(option) == _TRUTHS.get(given)]
    )


def _with_label(answer: Answer) -> list[int]:
    given = as_name(answer.text).upper().removeprefix("(").rstrip(").")
    own = [at for at, label in enumerate(answer.labels) if label.upper() == given]
    lettered = any(label.isalpha() and len(label) == 1 for label in answer.labels)
    letters = ascii_uppercase[: len(answer.options)]
    return own if own or lettered else [at for at, letter in enumerate(letters) if letter == given]


def _of_text_or_label(answer: Answer) -> int:
    found = {*_with_text(answer), *_with_label(answer)}
    if len(found) != 1:
        raise _unclear(answer, "could mean two options" if found else "is not an option")
    return found.pop()


def _unclear(answer: Answer, cause: str, more: str = "") -> InputError:
    way_out = f"Give the text or the letter of one of {list(answer.options)}{more}."
    return InputError(f"{answer.place}: the answer {answer.text!r} {cause}. {way_out}")
