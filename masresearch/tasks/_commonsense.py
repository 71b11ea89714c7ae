"""The Commonsense170k test sets, as templated by LLM-Adapters (Hu et al., 2023)."""

import re
from collections.abc import Sequence

from .._util.errors import InputError, unknown
from .._util.files import read_json
from ..sources._internal import locate
from ._task import Question, Task, in_split, take_in_turn

SETS = ("ARC-Challenge", "ARC-Easy", "boolq", "openbookqa", "piqa", "social_i_qa", "winogrande")
_LAYOUT = re.compile(r"Please [^:]*: (.*)Answer format: (\S+)\s*", re.DOTALL)


def commonsense(n: int | None, sets: Sequence[str] = SETS, seed: int = 0, split: str = "all") -> Task:
    """Questions with options from the Commonsense170k test sets (Hu et al., 2023), read from `MASRESEARCH_DATA`.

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
        if name not in SETS:
            raise unknown("commonsense set", name, SETS)
        upstream = f"dataset/{name}/test.json of github.com/AGI-Edgerunners/LLM-Adapters (commit 81665720)"
        path = locate(f"commonsense/{name}/test.json", upstream)
        distinct: dict[str, Question] = {}
        records = read_json(path)
        if not isinstance(records, list):
            raise InputError(f"{path} must hold a JSON array, like {upstream}.")
        for row, record in enumerate(records, 1):
            try:
                question, labels = _parse(f"{name}/{row}", record["instruction"])
                answers[question.id] = labels.index(record["answer"])
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(f"{path}, record {row}: not laid out like {upstream} ({error!r}).") from error
            distinct.setdefault(record["instruction"], question)
        groups.append(in_split(distinct.values(), split))
    return Task("commonsense", take_in_turn(groups, n, seed), answers)


def _parse(id: str, instruction: str) -> tuple[Question, list[str]]:
    """The options exist only inside the instruction, as `Answer1: ...`."""
    match = _LAYOUT.fullmatch(instruction)
    if not match:
        raise ValueError("no question and answer format")
    text = match[1].strip()
    labels = match[2].split("/")
    if labels == ["true", "false"]:
        options = ["yes", "no"]
    else:
        text, *options = (part.strip() for part in re.split(rf"\b{labels[0][:-1].capitalize()}\d:", text))
    if len(options) != len(labels):
        raise ValueError(f"{len(options)} options for {len(labels)} labels")
    return Question(id, text, tuple(options), tuple(options)), labels
