"""A user's own table of questions."""

import json
import re
from ast import literal_eval
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

import pandas as pd

from .._util.errors import InputError
from .._util.replies import final_answer
from .._util.seeds import digest
from ..sources._internal import Row, as_name, as_text, key, name_of, rows
from ._task import Question, Task, in_split, take_in_turn

_OPTION = re.compile(r"(?:(?:option|choice) ?)?[a-z]|(?:option|choice) ?\d+")


def from_table(table: Any, n: int | None = None, seed: int = 0, split: str = "all") -> Task:
    """Questions from a file or a DataFrame with the columns `question` and `answer`.

    Options stand in `options` (a list, or parted by |) or in the columns A, B, … or option 1, option 2, …. The answer
    is then an option's text or letter. A row with no options is an open question, and `wrong` may list wrong answers
    for its attackers. `id` and `note` (evidence for the agents that are dealt it) are optional.
    """
    questions: dict[str, Question] = {}
    answers, notes, wrong, places = {}, {}, {}, dict[str, str]()
    for row in rows(table, ["question", "answer"]):
        text, answer, options = as_text(row.get("question")), as_text(row.get("answer")), _options(row)
        if not text or not (answer if options else final_answer(answer)):
            raise InputError(f"{row.place}: the {'answer' if text else 'question'} is empty.")
        # A question that stood twice would count twice in an interval.
        id, content = as_name(row.get("id")) or digest(text, options)[:12], digest(text, sorted(options))
        if earlier := places.get(id) or places.get(content):
            raise InputError(f"{row.place}: the same question or id stands in {earlier}. Remove or change one.")
        places[id] = places[content] = row.place
        questions[id] = Question(id, text, options)
        answers[id] = _index(answer, options, row.place) if options else answer
        notes[id], wrong[id] = as_text(row.get("note")), _listed(row.get("wrong"))
    drawn = take_in_turn([in_split(sorted(questions.values(), key=lambda q: q.id), split)], n, seed)
    return Task(name_of(table).partition(".")[0], drawn, answers, notes, wrong)


def _options(row: Row) -> tuple[str, ...]:
    names = {key(name) for name in row.cells}
    columns = [name for name in names if _OPTION.fullmatch(name) and (len(name) > 1 or _follows(name, names))]
    columns.sort(key=lambda name: (len(name), name))
    options = _listed(row.get("options")) or _listed(row.get("choices")) or [as_text(row.get(c)) for c in columns]
    while options and not options[-1]:
        options.pop()
    if options and not (all(options) and 2 <= len(set(options)) == len(options) <= 26):
        raise InputError(f"{row.place}: a question needs 2 to 26 different options, with no gap, and not {options}.")
    return tuple(options)


def _follows(letter: str, names: set[str]) -> bool:
    """A column called x is no option, unless there are columns from a to x."""
    return {"b", *ascii_uppercase.lower().partition(letter)[0]} <= names


def _listed(cell: Any) -> list[str]:
    if isinstance(cell, str) and cell.strip().startswith("["):
        # Python's own notation too, which is what pandas writes to a CSV.
        for parse in (json.loads, literal_eval):
            with suppress(ValueError, SyntaxError):
                if isinstance(parsed := parse(cell.strip()), list):
                    return _listed(parsed)
    if pd.api.types.is_list_like(cell):
        return [as_text(each) for each in (cell.values() if isinstance(cell, dict) else cell)]
    return [part.strip() for part in as_text(cell).split("|")] if as_text(cell) else []


def _index(answer: str, options: tuple[str, ...], place: str) -> int:
    letter = re.fullmatch(r"\(?([A-Za-z])[).]?", answer)
    by_letter = [at for at in range(len(options)) if letter and ascii_uppercase[at] == letter[1].upper()]
    exact = [at for at, option in enumerate(options) if option == answer]
    by_text = exact or [at for at, option in enumerate(options) if as_name(option).lower() == as_name(answer).lower()]
    if len(found := {*by_text, *by_letter}) != 1:
        cause = "could mean two options" if found else "is not an option"
        raise InputError(
            f"{place}: the answer {answer!r} {cause}. Give the text or the letter of one of {list(options)}."
        )
    return found.pop()
