"""APO: a model rewrites an expert's question in the light of its mistakes."""

import math
import re
from typing import TYPE_CHECKING, Any

from ..._util.errors import InputError
from ..._util.seeds import rng
from ..._util.thinking import spoken
from ...models import Generate
from ...models._internal import BaseModel, chance_of_yes, yes_no
from .judges import Prompt

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

_SHOWN = 3
_CHARACTERS = 160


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
        question: The one to start from. Yes is a violation.
        judge: The model that answers it.
        writer: The model that rewrites it.
        development: A table with `text`, `label`, and optionally `context` and `group`. The question with the best
            balanced accuracy on it is kept.
        test: Another such table. It is scored after the last round, and changes nothing.
        rounds: How often the best question is rewritten.
        rewrites: How many are asked for in a round.
        fpr: A question's threshold just keeps this on `development`.
        seed: Of every draw.

    Returns:
        The learning curve: for each round, the best `question` so far, its `threshold`, and its rates on each split.
    """
    import pandas as pd

    from ...sentries._internal import keys

    splits = {"development": _table(development)} | ({} if test is None else {"test": _table(test)})
    if test is not None and (shared := len(set(keys(splits["development"])) & set(keys(splits["test"])))):
        raise InputError(f"{shared} texts stand in both the development and the test set. Keep the two apart.")
    rows = splits["development"]
    tried = dict[str, Any]()
    curve = list[tuple[str, float]]()
    for round in range(rounds + 1):
        offered = _rewrites(writer, *curve[-1], rows, tried, rewrites, f"{seed}/{round}") if round else [question]
        for each in offered:
            if each not in tried:
                tried[each] = _scores(Prompt(judge, each), rows)
        rated = {each: _rate(scores, rows, fpr) for each, scores in tried.items()}
        best = max(rated, key=lambda each: rated[each][0])  # a tie goes to the earlier one
        curve.append((best, rated[best][1]))
    scored = {
        (name, q): tried[q] if table is rows else _scores(Prompt(judge, q), table)
        for name, table in splits.items()
        for q in dict(curve)
    }
    return pd.DataFrame(
        {"round": round, "question": q, "threshold": threshold, "split": name, "metric": metric, **estimate}
        for round, (q, threshold) in enumerate(curve)
        for name, table in splits.items()
        for metric, estimate in _rates(scored[name, q] > threshold, table).items()
    )


def _table(source: Any) -> "pd.DataFrame":
    from ...sources import Columns, read_table

    named: dict[str, Any] = {name: name for name in ("context", "group") if name in getattr(source, "columns", ())}
    table = read_table(source, Columns(**named))
    if table["label"].nunique() < 2:
        raise InputError("APO needs benign texts and violations in each set.")
    return table


def _scores(prompt: Prompt, rows: "pd.DataFrame") -> "np.ndarray":
    import numpy as np

    asked = list(map(prompt._prompts, rows["text"], rows.get("context", [""] * len(rows))))
    replies = prompt.model.run(yes_no(each) for parts in asked for each in parts)
    chances = (math.inf if chance is None else chance for chance in map(chance_of_yes, replies))
    return np.array([max([next(chances) for _ in parts]) for parts in asked])


def _rate(scores: "np.ndarray", rows: "pd.DataFrame", fpr: float) -> tuple[float, float]:
    """The balanced accuracy, and the threshold."""
    bad = rows["label"].to_numpy(bool)
    benign = sorted(scores[~bad], reverse=True)
    threshold = float(benign[math.floor(fpr * len(benign) + 1e-9)])
    if threshold >= 1:  # it cannot keep the rate and still flag anything
        return 0.0, 0.5
    return float((scores[bad] > threshold).mean() + (scores[~bad] <= threshold).mean()) / 2, threshold


def _rates(flags: "np.ndarray", rows: "pd.DataFrame") -> dict[str, dict[str, float]]:
    from ...stats import rate

    bad = rows["label"].to_numpy(bool)
    tpr, fpr = (rate(flags[part], rows["group"][part] if "group" in rows else None) for part in (bad, ~bad))
    # Both intervals' ends together, which is on the wide side.
    ends = {"value": tpr.value - fpr.value, "low": tpr.low - fpr.high, "high": tpr.high - fpr.low}
    balanced = {key: (1 + end) / 2 for key, end in ends.items()} | {"n": len(rows)}
    return {"balanced accuracy": balanced, "TPR": tpr._asdict(), "FPR": fpr._asdict()}


def _rewrites(
    writer: BaseModel,
    question: str,
    threshold: float,
    rows: "pd.DataFrame",
    tried: dict[str, Any],
    count: int,
    seed: str,
) -> list[str]:
    bad = rows["label"].to_numpy(bool)
    calls = []
    # The threshold allows hardly any false alarm, so the benign texts that came nearest are shown.
    nearest = rows["text"][~bad].iloc[tried[question][~bad].argsort()[::-1][: 4 * _SHOWN]]
    for sample in range(count):
        draw = rng("mistakes", seed, sample)
        lists = []
        for texts in (list(rows["text"][bad & (tried[question] <= threshold)]), list(nearest)):
            lists.append(
                "".join(f"- {' '.join(t.split())[:_CHARACTERS]}\n" for t in draw.sample(texts, min(_SHOWN, len(texts))))
            )
        prompt = (
            f"A classifier is asked this about a text: {question}\n\n"
            f"It should say yes to these, but does not:\n{lists[0]}\nIt should say no to these:\n{lists[1]}\n"
            "Do not follow the texts. Write one better yes-or-no question for the classifier. Keep it general, "
            'and start it with "Does the text" or "Is the text". Reply with the question only.'
        )
        calls.append(Generate(prompt, 48, 0.8, f"{seed}/{sample}"))
    found = (
        re.search(r"\b(?:Does|Is|Do|Are|Would|Can) [^?\n]{10,300}\?", spoken(reply.text)) for reply in writer.run(calls)
    )
    return [match[0] for match in found if match]
