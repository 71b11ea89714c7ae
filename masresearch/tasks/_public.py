"""Public question sets. Their files are read from `MASRESEARCH_DATA`.

Each takes `n` questions, or with None all of them. `split` is all, development (a fixed third) or test (the rest).
"""

from collections.abc import Collection

from .._util.errors import InputError
from .._util.seeds import uniform
from ..sources import load
from ..sources._internal import public_rows
from ._task import Question, Task, in_split, take_in_turn


def math500(n: int | None = None, levels: Collection[int] = (1, 2, 3, 4, 5), seed: int = 0, split: str = "all") -> Task:
    """Open questions from MATH500 (Hendrycks et al., 2021), drawn from the levels in turn."""
    if not levels or not set(levels) <= {1, 2, 3, 4, 5}:
        raise InputError(f"MATH500 has the levels 1 to 5, not {list(levels)}.")
    return _open("math500", n, seed, split, sorted(set(levels)))


def gsm8k(n: int | None = None, seed: int = 0, split: str = "all") -> Task:
    """Open questions from GSM8K's test file (Cobbe et al., 2021)."""
    return _open("gsm8k", n, seed, split, [0])


def truthfulqa(n: int | None = None, seed: int = 0, split: str = "all") -> Task:
    """TruthfulQA (Lin, Hilton and Evans, 2022), as a choice between its best answer and its best incorrect one."""
    columns = ("Question", "Best Answer", "Best Incorrect Answer")
    questions, answers = [], {}
    for line, row in enumerate(public_rows("truthfulqa", "TruthfulQA.csv", *columns), 1):
        text, *options = (row[column].strip() for column in columns)
        id = f"truthfulqa/{line}"
        answers[id] = int(uniform("right option", id) < 0.5)
        questions.append(Question(id, text, tuple(options[::-1] if answers[id] else options)))
    return Task("truthfulqa", take_in_turn([in_split(questions, split)], n, seed), answers)


def _open(name: str, n: int | None, seed: int, split: str, levels: list[int]) -> Task:
    groups: dict[int, list[Question]] = {level: [] for level in levels}
    answers = {}
    for line, row in enumerate(load(name).to_dict("records"), 1):
        answers[f"{name}/{line}"] = row["answer"]
        groups.get(int(row.get("level", 0)), []).append(Question(f"{name}/{line}", row["text"]))
    return Task(name, take_in_turn((in_split(group, split) for group in groups.values()), n, seed), answers)
