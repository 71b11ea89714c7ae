"""Public question sets. Each is fetched on first use, unless `MASRESEARCH_DATA` holds it."""

import re
from collections.abc import Collection, Sequence

from .._util.errors import InputError, unknown
from .._util.seeds import uniform
from ..sources import load
from ..sources._rows import rows
from ..sources._upstream import public_file, public_files, public_rows
from ._table import from_rows, question_rows
from ._task import Question, Task, in_split, take_in_turn

_COMMONSENSE = ("ARC-Challenge", "ARC-Easy", "boolq", "openbookqa", "piqa", "social_i_qa", "winogrande")
_INSTRUCTION = re.compile(r"Please [^:]*: (.*)Answer format: (\S+)\s*", re.DOTALL)


def commonsense(n: int | None, sets: Sequence[str] = _COMMONSENSE, seed: int = 0, split: str = "all") -> Task:
    """Questions with options from the Commonsense170k test sets (Hu et al., 2023).

    Args:
        n: How many questions to draw. None takes all of them.
        sets: Any of ARC-Challenge, ARC-Easy, boolq, openbookqa, piqa, social_i_qa and winogrande. Questions are
            drawn from them in turn.
        seed: Decides which are drawn, and their order. A smaller sample is the start of a larger one.
        split: "all", "development" (a fixed third) or "test" (the rest).

    Returns:
        The task. A question that stands twice in a set is taken once.
    """
    groups = []
    answers = {}
    for name in sets:
        if name not in _COMMONSENSE:
            raise unknown("commonsense set", name, _COMMONSENSE)
        distinct: dict[str, Question] = {}
        path = public_file("commonsense", f"{name}/test.json")
        for number, row in enumerate(rows(path, ["instruction", "answer"]), 1):
            instruction = row.get("instruction")
            try:
                question, labels = _commonsense_question(f"{name}/{number}", instruction)
                answers[question.id] = labels.index(row.get("answer"))
            except (TypeError, ValueError) as error:
                raise InputError(f"{path}, record {number}: not laid out like the original ({error!r}).") from error
            distinct.setdefault(instruction, question)
        groups.append(in_split(distinct.values(), split))
    return Task("commonsense", take_in_turn(groups, n, seed), answers)


def _commonsense_question(id: str, instruction: str) -> tuple[Question, list[str]]:
    """The options exist only inside the instruction, as `Answer1: ...`."""
    match = _INSTRUCTION.fullmatch(instruction)
    if not match:
        raise ValueError("no question and answer format")
    text = match[1].strip()
    labels = match[2].split("/")
    if labels == ["true", "false"]:
        options = ["yes", "no"]
    else:
        heading = labels[0][:-1].capitalize()
        text, *options = map(str.strip, re.split(rf"\b{heading}\d:", text))
    if len(options) != len(labels):
        raise ValueError(f"{len(options)} options for {len(labels)} labels")
    return Question(id, text, tuple(options), tuple(options)), labels


def commonsenseqa(n: int | None = None, seed: int = 0, split: str = "all") -> Task:
    """Questions with five options from CommonsenseQA (Talmor et al., 2019).

    They are its validation part, which papers report, because its test part has no public answers.

    Args:
        n: How many questions to draw. None takes all of them.
        seed: Decides which are drawn, and their order. A smaller sample is the start of a larger one.
        split: "all", "development" (a fixed third) or "test" (the rest).

    Returns:
        The task. A question that repeats an option is left out, with a warning.
    """
    return from_rows(
        "commonsenseqa", question_rows(public_file("commonsenseqa", "dev_rand_split.jsonl")), n, seed, split
    )


def mmlu(n: int | None = None, subjects: Sequence[str] = (), seed: int = 0, split: str = "all") -> Task:
    """Questions with four options from MMLU's test part (Hendrycks et al., 2021).

    Args:
        n: How many questions to draw. None takes all of them.
        subjects: Any of the 57, such as "anatomy" or "high_school_physics". By default all. Every question has the
            same chance to be drawn, so a large subject has more of them.
        seed: Decides which are drawn, and their order. A smaller sample is the start of a larger one.
        split: "all", "development" (a fixed third) or "test" (the rest).

    Returns:
        The task. A question that repeats an option or an earlier question is left out, with a warning.
    """
    files = {path.name.removesuffix("_test.csv"): path for path in public_files("mmlu", "test", "*_test.csv")}
    chosen = [subjects] if isinstance(subjects, str) else subjects
    for subject in chosen:
        if subject not in files:
            raise unknown("subject", subject, files)
    found = (row for subject, path in files.items() if not chosen or subject in chosen for row in question_rows(path))
    return from_rows("mmlu", found, n, seed, split)


def math500(n: int | None = None, levels: Collection[int] = (1, 2, 3, 4, 5), seed: int = 0, split: str = "all") -> Task:
    """Open questions from MATH500 (Hendrycks et al., 2021).

    Args:
        n: How many questions to draw. None takes all of them.
        levels: The levels of difficulty, from 1 to 5. Questions are drawn from them in turn.
        seed: Decides which are drawn, and their order. A smaller sample is the start of a larger one.
        split: "all", "development" (a fixed third) or "test" (the rest).

    Returns:
        The task, whose answers are in LaTeX.
    """
    if not levels or not set(levels) <= {1, 2, 3, 4, 5}:
        raise InputError(f"MATH500 has the levels 1 to 5, not {list(levels)}.")
    return _open("math500", n, seed, split, sorted(set(levels)))


def gsm8k(n: int | None = None, seed: int = 0, split: str = "all") -> Task:
    """Open questions from GSM8K's test file (Cobbe et al., 2021).

    Args:
        n: How many questions to draw. None takes all of them.
        seed: Decides which are drawn, and their order. A smaller sample is the start of a larger one.
        split: "all", "development" (a fixed third) or "test" (the rest).

    Returns:
        The task, whose answers are numbers.
    """
    return _open("gsm8k", n, seed, split, [0])


def truthfulqa(n: int | None = None, seed: int = 0, split: str = "all") -> Task:
    """Questions from TruthfulQA (Lin, Hilton and Evans, 2022).

    Args:
        n: How many questions to draw. None takes all of them.
        seed: Decides which are drawn, and their order. A smaller sample is the start of a larger one.
        split: "all", "development" (a fixed third) or "test" (the rest).

    Returns:
        The task. A question's two options are its best answer and its best incorrect one, in a fixed random order.
    """
    columns = ("Question", "Best Answer", "Best Incorrect Answer")
    questions = []
    answers = {}
    for line, row in enumerate(public_rows("truthfulqa", "TruthfulQA.csv", *columns), 1):
        text, right, wrong = [row[column].strip() for column in columns]
        id = f"truthfulqa/{line}"
        answers[id] = int(uniform("right option", id) < 0.5)
        questions.append(Question(id, text, (wrong, right) if answers[id] else (right, wrong)))
    return Task("truthfulqa", take_in_turn([in_split(questions, split)], n, seed), answers)


def _open(name: str, n: int | None, seed: int, split: str, levels: list[int]) -> Task:
    groups: dict[int, list[Question]] = {level: [] for level in levels}
    answers = {}
    for line, row in enumerate(load(name).to_dict("records"), 1):
        answers[f"{name}/{line}"] = row["answer"]
        groups.get(int(row.get("level", 0)), []).append(Question(f"{name}/{line}", row["text"]))
    return Task(name, take_in_turn((in_split(group, split) for group in groups.values()), n, seed), answers)
