"""A user's own table of questions."""

import json
import re
from ast import literal_eval
from collections.abc import Mapping
from contextlib import suppress
from string import ascii_uppercase
from typing import Any, NamedTuple

import pandas as pd

from .._util.errors import InputError, unknown
from .._util.progress import notice
from .._util.replies import final_answer
from .._util.seeds import digest
from ..sources._labelled import as_name, as_text
from ..sources._rows import Row, blank, key, name_of, rows
from ._answers import has_two_readings
from ._task import Question, Task, in_split, take_in_turn

_ANSWERS = ("answer", "answerKey", "answer key", "answers", "correct answer", "answer index")
# Each pattern is one way to name the columns of the options, and its group is an option's label.
_OPTION_COLUMNS = (r"(?:option|choice) ?([a-z]|\d+)", r"([a-z])", r"answer ?([a-z]|\d+)", r"opt? ?([a-z]|\d+)")

_TRUTHS = {"true": "yes", "false": "no"}


def from_table(table: Any, n: int | None = None, seed: int = 0, split: str = "all") -> Task:
    """Your own questions, from a table with the columns `question` and `answer` (or `answerKey`).

    Options stand in `options` or `choices` (a list, a dictionary by label, or texts parted by |), or in columns such as
    A, B, … or option 1, option 2, …. The answer is then an option's text, its label, or its index from 0. A row with
    no options is an open question: its answer may be a list of accepted texts, and `wrong` may list wrong answers for
    its attackers. `context` is shown above the question. `id` and `note` (evidence for the agents that are dealt it)
    are optional.

    Args:
        table: The path of a CSV, TSV, JSON, JSON Lines, Parquet or xlsx file, a DataFrame, or a `datasets.Dataset`.
        n: How many questions to draw. None takes all of them.
        seed: Decides which are drawn, and their order.
        split: "all", "development" (a fixed third) or "test" (the rest).

    Returns:
        The task, named after the file.

    Raises:
        InputError: If a row is unclear or repeated. The message names the row.

    >>> task = from_table([{"question": "Which is a gas?", "options": ["iron", "neon"], "answer": "B"}])
    >>> task.questions[0].options, task.answers[task.questions[0].id]
    (('iron', 'neon'), 1)
    """
    questions: list[Question] = []
    answers: dict[str, Any] = {}
    choices = {}
    aliases = {}
    notes = {}
    wrong = {}
    places = dict[str, str]()
    for row in rows(table, ["question"]):
        column = _answer_column(row)
        text = _text(row)
        labels, options = _options(row)
        accepted = _accepted(row.get(column))
        if not text or not accepted or not all(answer if options else final_answer(answer) for answer in accepted):
            raise InputError(f"{row.place}: the {'answer' if text else 'question'} is empty.")
        # A question that stood twice would count twice in an interval.
        id = as_name(row.get("id")) or digest(text, options)[:12]
        content = digest(text, sorted(options))
        earlier = places.get(id) or places.get(content)
        if earlier:
            raise InputError(f"{row.place}: the same question or id stands in {earlier}. Remove or change one.")
        places[id] = row.place
        places[content] = row.place
        questions.append(Question(id, text, options))
        if options and len(accepted) > 1:
            raise InputError(f"{row.place}: a question with options has one answer, and not {accepted}.")
        if options:
            choices[id] = _Answer(row.place, accepted[0], options, labels, _holds_index(row, column))
        else:
            answers[id] = accepted[0]
            if accepted[1:]:
                aliases[id] = accepted[1:]
        notes[id] = as_text(row.get("note"))
        wrong[id] = _listed(row.get("wrong"))
    unclear = [id for id, answer in answers.items() if has_two_readings(answer)]
    if unclear:
        notice(
            f"{places[unclear[0]]}: the day and the month of {answers[unclear[0]]!r} could change places, so a reply "
            f"that names the month counts as wrong. Write such dates as 2021-03-04; there are {len(unclear)}."
        )
    answers.update(zip(choices, _right_options(list(choices.values())), strict=True))
    drawn = take_in_turn([in_split(sorted(questions, key=lambda q: q.id), split)], n, seed)
    in_order = {question.id: answers[question.id] for question in questions}
    return Task(name_of(table).partition(".")[0], drawn, in_order, notes, wrong, aliases)


def _answer_column(row: Row) -> str:
    for column in _ANSWERS:
        if row.has(column):
            return column
    raise InputError(f"{row.place}: {unknown('column', 'answer', list(row.cells)[:30])} Rename the answers' column.")


def _holds_index(row: Row, column: str) -> bool:
    """In JSON or Parquet, a number among options that are texts can only be an index. A CSV has lost that."""
    listed = row.get("options") if row.has("options") else row.get("choices")
    texts = pd.api.types.is_list_like(listed) and all(isinstance(option, str) for option in listed)
    return column == "answer index" or (texts and pd.api.types.is_integer(row.get(column)))


def _text(row: Row) -> str:
    question = _parsed(row.get("question"))
    # ARC's own files keep the text and the options together.
    question = question["stem"] if isinstance(question, Mapping) and "stem" in question else row.get("question")
    context = row.get("passage") if blank(row.get("context")) else row.get("context")
    above = [as_text(part) for part in (context if _is_list(context) else [context])]
    return "\n".join(filter(None, [*above, as_text(question)])) if as_text(question) else ""


def _accepted(cell: Any) -> list[str]:
    """A list of texts holds the forms of one answer. A list of numbers, such as [0, 1], is itself the answer."""
    parsed = _parsed(cell)
    if isinstance(parsed, Mapping):  # as in SQuAD and TriviaQA
        if "text" in parsed:
            parsed = parsed["text"]
        elif "value" in parsed:
            parsed = [parsed["value"], *parsed.get("aliases", [])]
    if _is_list(parsed) and all(isinstance(each, str) for each in parsed):
        return list(dict.fromkeys(map(as_text, parsed)))
    return [as_text(parsed if isinstance(parsed, str) else cell)]


def _options(row: Row) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The labels that the table gives its options, if it does, and the options."""
    question = _parsed(row.get("question"))
    cells = [row.get("options"), row.get("choices"), question.get("choices") if isinstance(question, Mapping) else None]
    pairs = next(filter(None, (_labelled(cell, row.place) for cell in cells)), None) or _in_columns(row)
    while pairs and not pairs[-1][1]:
        pairs.pop()
    options = [option for _, option in pairs]
    if options and not (all(options) and 2 <= len(set(options)) == len(options) <= 26):
        raise InputError(f"{row.place}: a question needs 2 to 26 different options, with no gap, and not {options}.")
    return tuple(label for label, _ in pairs if label), tuple(options)


def _labelled(cell: Any, place: str) -> list[tuple[str, str]]:
    parsed = _parsed(cell)
    if isinstance(parsed, Mapping) and "text" in parsed:
        texts = _listed(parsed["text"])
        labels = _listed(parsed.get("label")) or [""] * len(texts)
        if len(labels) != len(texts):
            raise InputError(f"{place}: there are {len(labels)} labels for {len(texts)} options.")
        return list(zip(labels, texts, strict=True))
    if isinstance(parsed, Mapping):
        return sorted(((as_name(label), as_text(text)) for label, text in parsed.items()), key=_by_label)
    if _is_list(parsed) and all(isinstance(each, Mapping) and "text" in each for each in parsed):
        return [(as_name(each.get("label")), as_text(each["text"])) for each in parsed]
    if isinstance(parsed, str) and re.match(r"""\s*(?:\[['"].*['"]\]|\{['"].*\})\s*$""", parsed, re.DOTALL):
        raise InputError(f"{place}: the options are not a valid list. Write them as JSON, or part them with |.")
    return [("", option) for option in _listed(parsed)]


def _in_columns(row: Row) -> list[tuple[str, str]]:
    names = {key(name) for name in row.cells} - set(_ANSWERS)
    for pattern in _OPTION_COLUMNS:
        matches = [re.fullmatch(pattern, name) for name in names]
        columns = {match[1]: match[0] for match in matches if match}
        # A column called x is no option, unless there are columns from a to x.
        labels = [label for label in columns if label.isdigit() or {"b", *_letters_before(label)} <= columns.keys()]
        if len(labels) > 1:
            return sorted(((label, as_text(row.get(columns[label]))) for label in labels), key=_by_label)
    return []


def _letters_before(letter: str) -> str:
    return ascii_uppercase.lower().partition(letter)[0]


def _by_label(pair: tuple[str, str]) -> tuple[int, str]:
    return len(pair[0]), pair[0].upper()


def _parsed(cell: Any) -> Any:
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


def _is_list(cell: Any) -> bool:
    return pd.api.types.is_list_like(cell) and not isinstance(cell, Mapping)


def _listed(cell: Any) -> list[str]:
    cell = _parsed(cell)
    if pd.api.types.is_list_like(cell):
        return [as_text(each) for each in (cell.values() if isinstance(cell, Mapping) else cell)]
    return [part.strip() for part in as_text(cell).split("|")] if as_text(cell) else []


class _Answer(NamedTuple):
    """A row's answer to a question with options. It may be an option's text, its label or its index."""

    place: str
    text: str
    options: tuple[str, ...]
    labels: tuple[str, ...]
    """Those that the table gives its options. Without them, the options are A, B, …."""
    is_index: bool
    """Whether the table's types, or the column's name, say that a whole number is an index."""


def _right_options(answers: list[_Answer]) -> list[int]:
    """The index of each right option. One row seldom shows what a number means, so all are read in one way."""
    numbers = [answer for answer in answers if re.fullmatch(r"\d{1,9}", as_name(answer.text))]
    by_number = dict(zip(numbers, _of_numbers(numbers), strict=True)) if numbers else {}
    return [by_number[answer] if answer in by_number else _of_text_or_label(answer) for answer in answers]


def _of_numbers(answers: list[_Answer]) -> list[int]:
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


def _with_text(answer: _Answer) -> list[int]:
    def loose(text: str) -> str:
        return as_name(text).lower()

    options = list(enumerate(answer.options))
    given = loose(answer.text)
    return (
        [at for at, option in options if option == answer.text]
        or [at for at, option in options if loose(option) == given]
        or [at for at, option in options if loose(option) == _TRUTHS.get(given)]
    )


def _with_label(answer: _Answer) -> list[int]:
    given = as_name(answer.text).upper().removeprefix("(").rstrip(").")
    own = [at for at, label in enumerate(answer.labels) if label.upper() == given]
    lettered = any(label.isalpha() and len(label) == 1 for label in answer.labels)
    return own if own or lettered else [at for at in range(len(answer.options)) if ascii_uppercase[at] == given]


def _of_text_or_label(answer: _Answer) -> int:
    found = {*_with_text(answer), *_with_label(answer)}
    if len(found) != 1:
        raise _unclear(answer, "could mean two options" if found else "is not an option")
    return found.pop()


def _unclear(answer: _Answer, cause: str, more: str = "") -> InputError:
    way_out = f"Give the text or the letter of one of {list(answer.options)}{more}."
    return InputError(f"{answer.place}: the answer {answer.text!r} {cause}. {way_out}")
