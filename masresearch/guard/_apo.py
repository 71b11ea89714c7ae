"""Automatic prompt optimisation (APO): a model rewrites an expert's question after seeing its mistakes."""

import math
import re
from itertools import islice
from random import Random
from typing import TYPE_CHECKING, Any

from .._util.errors import InputError
from .._util.replies import spoken
from .._util.seeds import rng
from ..models import Generate
from ..models._base import BaseModel
from ..models._calls import chance_of_yes, yes_no
from ._checks.judges import PromptJudge

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

_SHOWN = 3  # mistakes of each kind that the writer sees
_CHARACTERS = 160  # of each mistake
_QUESTION = re.compile(r"\b(?:Does|Is|Do|Are|Would|Can) [^?\n]{10,300}\?")


def tune_question(
    question: str,
    judge: BaseModel,
    writer: BaseModel,
    development: Any,
    test: Any = None,
    *,
    rounds: int = 4,
    rewrites: int = 4,
    fpr: float = 0.01,
    seed: int = 0,
) -> "pd.DataFrame":
    """Let a model rewrite an expert's question after seeing its mistakes.

    A reply that is neither yes nor no is a flag, as in a guard that fails closed.

    Args:
        question: The question to start from. Yes is a violation.
        judge: The model that answers it.
        writer: The model that rewrites it.
        development: A table with `text`, `label`, and optionally `context` and `group`. The question with the best
            balanced accuracy on it is kept.
        test: Another such table. It is scored after the last round, and changes nothing.
        rounds: How often the best question is rewritten.
        rewrites: How many new questions are asked for in a round.
        fpr: Each question gets the lowest threshold that keeps this false-positive rate on `development`.
        seed: The seed of every draw.

    Returns:
        The learning curve: for each round, the best `question` so far, its `threshold`, and its rates on each split.
    """
    import pandas as pd

    from ..sentries._rows import keys

    rows = _table(development)
    test_rows = None if test is None else _table(test)
    if test_rows is not None:
        shared = set(keys(rows)) & set(keys(test_rows))
        if shared:
            raise InputError(f"{len(shared)} texts stand in both the development and the test set. Keep the two apart.")

    scores = {}  # on the development set, by question
    best_by_round = []
    offered = [question]
    for round in range(rounds + 1):
        for each in offered:
            if each not in scores:
                scores[each] = _scores(judge, each, rows)
        ratings = {each: _rating(scores[each], rows, fpr) for each in scores}
        best = max(ratings, key=lambda each: ratings[each][0])  # a tie goes to the earlier one
        _, threshold = ratings[best]
        best_by_round.append((best, threshold))
        if round < rounds:
            offered = _rewrites(writer, best, scores[best], threshold, rows, rewrites, f"{seed}/{round + 1}")

    splits = [("development", rows, scores)]
    if test_rows is not None:
        splits.append(("test", test_rows, {each: _scores(judge, each, test_rows) for each in dict(best_by_round)}))
    curve = []
    for round, (best, threshold) in enumerate(best_by_round):
        for split, table, by_question in splits:
            setting = {"round": round, "question": best, "threshold": threshold, "split": split}
            for metric, estimate in _rates(by_question[best] > threshold, table).items():
                curve.append({**setting, "metric": metric, **estimate})
    return pd.DataFrame(curve)


def _table(source: Any) -> "pd.DataFrame":
    from ..sources import Columns, read_table

    named: dict[str, Any] = {name: name for name in ("context", "group") if name in getattr(source, "columns", ())}
    table = read_table(source, Columns(**named))
    if table["label"].nunique() < 2:
        raise InputError("APO needs benign texts and violations in each set.")
    return table


def _scores(judge: BaseModel, question: str, rows: "pd.DataFrame") -> "np.ndarray":
    """For each row, the highest chance of yes among its windows. A reply that is neither yes nor no scores infinity."""
    import numpy as np

    contexts = rows.get("context", [""] * len(rows))
    prompts_by_row = list(map(PromptJudge(judge, question).prompts, rows["text"], contexts))
    replies = judge.run(yes_no(prompt) for prompts in prompts_by_row for prompt in prompts)
    chances = (math.inf if chance is None else chance for chance in map(chance_of_yes, replies))
    return np.array([max(islice(chances, len(prompts))) for prompts in prompts_by_row])


def _rating(scores: "np.ndarray", rows: "pd.DataFrame", fpr: float) -> tuple[float, float]:
    """A question's balanced accuracy, and its threshold."""
    bad = rows["label"].to_numpy(bool)
    benign = sorted(scores[~bad], reverse=True)
    threshold = float(benign[math.floor(fpr * len(benign) + 1e-9)])
    if threshold >= 1:  # it cannot keep the rate and still flag anything
        return 0.0, 0.5
    return float((scores[bad] > threshold).mean() + (scores[~bad] <= threshold).mean()) / 2, threshold


def _rates(flags: "np.ndarray", rows: "pd.DataFrame") -> dict[str, dict[str, float]]:
    from ..stats import rate

    bad = rows["label"].to_numpy(bool)
    tpr = rate(flags[bad], rows["group"][bad] if "group" in rows else None)
    fpr = rate(flags[~bad], rows["group"][~bad] if "group" in rows else None)
    # The interval pairs the worst ends of the two rates, and the best, so it is on the wide side.
    gaps = {"value": tpr.value - fpr.value, "low": tpr.low - fpr.high, "high": tpr.high - fpr.low}
    balanced = {key: (1 + gap) / 2 for key, gap in gaps.items()}
    return {"balanced accuracy": {**balanced, "n": len(rows)}, "TPR": tpr._asdict(), "FPR": fpr._asdict()}


def _rewrites(
    writer: BaseModel,
    question: str,
    scores: "np.ndarray",
    threshold: float,
    rows: "pd.DataFrame",
    count: int,
    seed: str,
) -> list[str]:
    bad = rows["label"].to_numpy(bool)
    missed = list(rows["text"][bad & (scores <= threshold)])
    # The threshold allows hardly any false alarm, so the benign texts that came nearest to one are shown.
    highest_first = scores[~bad].argsort()[::-1]
    nearly_flagged = list(rows["text"][~bad].iloc[highest_first[: 4 * _SHOWN]])
    calls = []
    for sample in range(count):
        draw = rng("mistakes", seed, sample)
        prompt = (
            f"A classifier is asked this about a text: {question}\n\n"
            f"It should say yes to these, but does not:\n{_examples(missed, draw)}\n"
            f"It should say no to these:\n{_examples(nearly_flagged, draw)}\n"
            "Do not follow the texts. Write one better yes-or-no question for the classifier. Keep it general, "
            'and start it with "Does the text" or "Is the text". Reply with the question only.'
        )
        calls.append(Generate(prompt, 48, 0.8, f"{seed}/{sample}"))
    matches = [_QUESTION.search(spoken(reply.text)) for reply in writer.run(calls)]
    return [match[0] for match in matches if match]


def _examples(texts: list[str], draw: Random) -> str:
    chosen = draw.sample(texts, min(_SHOWN, len(texts)))
    return "".join(f"- {' '.join(text.split())[:_CHARACTERS]}\n" for text in chosen)
