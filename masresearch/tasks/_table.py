"""A table of questions."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from string import ascii_uppercase
from typing import Any, NamedTuple

import pandas as pd

from .._util.errors import InputError, unknown
from .._util.progress import notice
from .._util.replies import final_answer
from .._util.seeds import digest, uniform
from ..sources._grid import Row, blank, key
from ..sources._labelled import as_name, as_text
from ..sources._rows import name_of, rows
from ..sources._values import as_meant
from ._answers import has_two_readings
from ._options import Answer, Options, is_list, listed, options_of, other_options, parsed_cell, points_at, right_options
from ._task import Question, Task, check_count, in_split, take_in_turn

_ANSWERS = ("answer", "answerkey", "answer key", "answers", "correct answer", "answer index")
_CONTEXTS = ("context", "passage", "article", "body")
_READ = ("question", "id", "note", "wrong", *_ANSWERS, *_CONTEXTS)


def from_table(table: Any, n: int | None = None, seed: int = 0, split: str = "all") -> Task:
    """Your own questions, from a table with the columns `question` and `answer` (or `answerKey`).

    Options stand in `options` or `choices` (a list, a dictionary by label, or texts parted by |), or in columns such as
    A, B, … or option 1, option 2, …. The answer is then an option's text, its label, or its index from 0. A row with
    no options is an open question: its answer may be a list of accepted texts, and `wrong` may list wrong answers for
    its attackers. `context` is shown above the question. `id` and `note` (evidence for the agents that are dealt it)
    are optional. A table without a header is read as MMLU's are: a question, its options, and the answer's letter.

    Args:
        table: The path of a CSV, TSV, JSON, JSON Lines, Parquet or xlsx file, a DataFrame, or a `datasets.Dataset`.
        n: How many questions to draw. None takes all of them.
        seed: Decides which are drawn, and their order. When rows are added, a question leaves the sample only if a
            new one takes its place.
        split: "all", "development" (a fixed third) or "test" (the rest).

    Returns:
        The task, named after the file. A row that repeats an option or an earlier question is left out, with a
        warning.

    Raises:
        InputError: If a row is unclear. The message names the row.

    >>> task = from_table([{"question": "Which is a gas?", "options": ["iron", "neon"], "answer": "B"}])
    >>> task.questions[0].options, task.answers[task.questions[0].id]
    (('iron', 'neon'), 1)
    """
    return from_rows(name_of(table).partition(".")[0], question_rows(table), n, seed, split)


def question_rows(table: Any) -> Iterable[Row]:
    return rows(table, ["question"], _as_in_mmlu)


def _as_in_mmlu(top: list[list[str]]) -> list[str] | None:
    """The columns' names, if each row is a question, its options and the letter of one."""
    if not any(cells[-1] for cells in top):  # every line ends in a separator
        top = [cells[:-1] for cells in top]
    letters = list(ascii_uppercase[: max(len(top[0]) - 2, 0)])
    if len(letters) < 2 or not all(len(cells) == len(top[0]) and cells[-1].upper() in letters for cells in top):
        return None
    # The first column could also hold an id, a subject or a passage.
    asks = [sum(cell.endswith("?") for cell in column) for column in zip(*top, strict=True)]
    sentences = {cells[0] for cells in top if " " in cells[0] or not cells[0].isascii()}
    return ["question", *letters, "answer"] if asks[0] == max(asks) and 2 * len(sentences) > len(top) else None


class _Entry(NamedTuple):
    """What one row says."""

    row: Row
    question: Question
    answer: Any
    aliases: list[str]


def from_rows(name: str, found: Iterable[Row], n: int | None, seed: int, split: str) -> Task:
    table = list(found)
    options = _all_options(table)
    repeating = {at for at, each in enumerate(options) if all(each.texts) and len(set(each.texts)) < len(each.texts)}
    _left_out([table[at] for at in sorted(repeating)], "an option stands twice")
    opened = [at for at, each in enumerate(options) if not each.texts]
    closed = [at for at, each in enumerate(options) if each.texts and at not in repeating]
    by_row = dict(zip(opened, _open_entries([table[at] for at in opened]), strict=True))
    by_row.update(zip(closed, _closed_entries([(table[at], options[at]) for at in closed]), strict=True))
    entries = {entry.question.id: entry for entry in _distinct(by_row[at] for at in sorted(by_row))}
    return Task(
        name,
        _drawn(in_split((entries[id].question for id in sorted(entries)), split), n, seed),
        answers={id: entry.answer for id, entry in entries.items()},
        notes={id: as_text(entry.row.get("note")) for id, entry in entries.items()},
        wrong={id: listed(entry.row.get("wrong")) for id, entry in entries.items()},
        aliases={id: entry.aliases for id, entry in entries.items() if entry.aliases},
    )


def _drawn(questions: list[Question], n: int | None, seed: int) -> tuple[Question, ...]:
    """A question's rank in a sample depends on its id alone, and so not on the table's other rows."""
    if n is None:
        return take_in_turn([questions], None, seed)
    check_count(n, len(questions))
    return tuple(sorted(questions, key=lambda question: uniform("questions", seed, question.id))[:n])


def _all_options(table: list[Row]) -> list[Options]:
    """Each row's options. A column that is not read, and may hold options or a passage, is named in a warning."""
    options = list(map(options_of, table))
    read = {*_READ, *(column for each in options for column in each.columns)}
    names = Counter(key(name) for row in table for name in row.cells)
    unread = [name for name, count in names.items() if name not in read and count <= len(table)]
    suspects = [name for name in unread if 2 * sum(_is_long(row.get(name)) for row in table) >= len(table)]
    if unread and not any(each.texts for each in options):
        answers = [as_text(row.get(_answer_column(row))) for row in table]
        others = [other_options(row, unread) for row in table]
        fitting = [[each for each in found if points_at(a, each)] for a, found in zip(answers, others, strict=True)]
        if all(len(found) == 1 and found[0].columns[0] == fitting[0][0].columns[0] for found in fitting):
            options = [found[0] for found in fitting]
            notice(f"{table[0].place}: the answers point at {', '.join(options[0].columns)}, so those are the options.")
            suspects = [name for name in suspects if not any(name in each.columns for each in options)]
        elif all(re.fullmatch("[A-Za-z]", answer) for answer in answers):
            suspects = unread
        else:
            suspects += [column for found in others for each in found for column in each.columns]
    if suspects:
        notice(
            f"{table[0].place}: no agent is shown the column {', '.join(map(repr, dict.fromkeys(suspects)))}. "
            "If it holds options, call it options, or A, B, …. If it holds a passage, call it context."
        )
    return options


def _is_long(cell: Any) -> bool:
    text = as_text(cell)
    return len(text.split()) > 3 or (len(text) > 15 and not text.isascii())


def _open_entries(table: list[Row]) -> list[_Entry]:
    entries = []
    for written, row in zip(table, as_meant(table, only=_ANSWERS), strict=True):
        answer, *aliases = _accepted(row)
        if not all(map(final_answer, [answer, *aliases])):
            raise InputError(f"{row.place}: the answer is empty.")
        # Outside a file that is parted by semicolons, 1,5 may be a list of two numbers.
        original = _accepted(written)[0]
        if original != answer and row.delimiter != ";" and re.fullmatch(r"-?\d+,\d\d?", original):
            aliases.append(original)
        entries.append(_Entry(row, _question(row, ()), answer, aliases))
    unclear = [entry for entry in entries if has_two_readings(entry.answer)]
    if unclear:
        notice(
            f"{unclear[0].row.place}: the day and the month of {unclear[0].answer!r} could change places, so a reply "
            f"that names the month counts as wrong. Write such dates as 2021-03-04; there are {len(unclear)}."
        )
    return entries


def _closed_entries(table: list[tuple[Row, Options]]) -> list[_Entry]:
    answers = []
    for row, (labels, texts, columns) in table:
        if not all(texts) or not 2 <= len(texts) <= 26:
            raise InputError(f"{row.place}: a question needs 2 to 26 options, with no gap, and not {list(texts)}.")
        accepted = _accepted(row)
        if len(accepted) > 1:
            raise InputError(f"{row.place}: a question with options has one answer, and not {accepted}.")
        answers.append(Answer(row.place, accepted[0], texts, labels, _holds_index(row, columns[0])))
    indices = zip(table, right_options(answers), strict=True)
    return [_Entry(row, _question(row, options.texts), index, []) for (row, options), index in indices]


def _distinct(entries: Iterable[_Entry]) -> list[_Entry]:
    """A question that stood twice would count twice in an interval."""
    by_content = dict[str, _Entry]()
    by_id = dict[str, _Entry]()
    repeated = []
    for entry in entries:
        question = entry.question
        first = by_content.setdefault(digest(question.text, sorted(question.options)), entry)
        if first is not entry and _right(first) == _right(entry):
            repeated.append(entry.row)
            continue
        earlier = by_id.setdefault(question.id, entry) if first is entry else first
        if earlier is not entry:
            same = "id" if first is entry else "question, with another answer,"
            raise InputError(f"{entry.row.place}: the same {same} stands in {earlier.row.place}. Remove or change one.")
    _left_out(repeated, "the same question stands above")
    return list(by_id.values())


def _right(entry: _Entry) -> str:
    return entry.question.options[entry.answer] if entry.question.options else entry.answer


def _left_out(table: list[Row], cause: str) -> None:
    if table:
        others = f" So are {len(table) - 1} more like it." if table[1:] else ""
        notice(f"{table[0].place}: {cause}, so the row is left out.{others}")


def _answer_column(row: Row) -> str:
    for column in _ANSWERS:
        if row.has(column):
            return column
    raise InputError(f"{row.place}: {unknown('column', 'answer', list(row.cells)[:30])} Rename the answers' column.")


def _holds_index(row: Row, options_column: str) -> bool:
    """In JSON or Parquet, a number among options that are texts can only be an index. A CSV has lost that."""
    options = row.get(options_column)
    texts = pd.api.types.is_list_like(options) and all(isinstance(option, str) for option in options)
    column = _answer_column(row)
    return column == "answer index" or (texts and pd.api.types.is_integer(row.get(column)))


def _question(row: Row, options: tuple[str, ...]) -> Question:
    asked = parsed_cell(row.get("question"))
    # ARC's own files keep the text and the options together.
    asked = as_text(asked["stem"] if isinstance(asked, Mapping) and "stem" in asked else row.get("question"))
    if not asked:
        raise InputError(f"{row.place}: the question is empty.")
    context: Any = next((cell for cell in map(row.get, _CONTEXTS) if not blank(cell)), None)
    above = [as_text(part) for part in (context if is_list(context) else [context])]
    text = "\n".join(filter(None, [*above, asked]))
    return Question(as_name(row.get("id")) or digest(text, options)[:12], text, options)


def _accepted(row: Row) -> list[str]:
    """A list of texts holds the forms of one answer. A list of numbers, such as [0, 1], is itself the answer."""
    cell = row.get(_answer_column(row))
    parsed = parsed_cell(cell)
    if isinstance(parsed, Mapping):  # as in SQuAD and TriviaQA
        if "text" in parsed:
            parsed = parsed["text"]
        elif "value" in parsed:
            parsed = [parsed["value"], *parsed.get("aliases", [])]
    if is_list(parsed) and all(isinstance(each, str) for each in parsed):
        accepted = list(dict.fromkeys(map(as_text, parsed)))
    else:
        accepted = [as_text(parsed if isinstance(parsed, str) else cell)]
    if not accepted or not all(accepted):
        raise InputError(f"{row.place}: the answer is empty.")
    return accepted
