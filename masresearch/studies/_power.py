"""How large a study must be, from a pilot."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from scipy.stats import nct, t

from .._util.errors import InputError
from .._util.progress import notice
from ._compare import is_lasting, paired
from ._metrics import UNITS

_MOST = 1_000_000  # questions


def power(
    pilot: pd.DataFrame,
    difference: float,
    metric: str = "honest agents",
    *,
    seeds: Sequence[int] = (1, 2, 3, 5, 10),
    chance: float = 0.8,
    alpha: float = 0.05,
    **baseline: object,
) -> pd.DataFrame:
    """How many questions and seeds `compare` needs to find a difference, and what they would cost.

    The answer rests on how much the pilot's paired differences vary, so from a pilot of under 30 questions it is rough.
    A pilot with one seed cannot say what more seeds would bring, and gives the row for one seed only.

    Args:
        pilot: The table of a small study, which holds the baseline and the cells to compare with it.
        difference: The least gain or loss that matters, as a share: 0.05 for five points.
        metric: The column to compare.
        seeds: The numbers of seeds to plan for. With `memory: run` they count runs, which are seeds times repeats.
        chance: The wanted power, which is the chance of finding the difference if it is there.
        alpha: The level of the two-sided test. To allow for Holm's correction, divide it by the number of comparisons.
        **baseline: The setting to compare against, as in `compare`.

    Returns:
        A row for each cell and number of `seeds`, with the `questions` needed. That is NaN if a million would not do,
        or if the pilot's differences never varied. `calls`, `tokens`, `seconds`, `cost` and `money` are totals for the
        cell and its baseline at that size, where the pilot has them. They leave out what the cache would save.

    Examples:
        >>> runs = [("a", q, 0.5, 7) for q in range(40)] + [("b", q, q % 2, 7) for q in range(40)]
        >>> pilot = pd.DataFrame(runs, columns=["protocol", "question", "honest agents", "calls"]).assign(round=0)
        >>> power(pilot, 0.1, protocol="a")[["seeds", "questions", "calls"]].values.tolist()
        [[1.0, 204.0, 2856.0]]
    """
    for name, value in (("difference", abs(difference)), ("chance", chance), ("alpha", alpha)):
        if not 0 < value < 1:
            raise InputError(f"{name} must lie strictly between 0 and 1, not {value}. Write 5% or five points as 0.05.")
    if not isinstance(seeds, Sequence) or not seeds or not all(isinstance(n, int) and n > 0 for n in seeds):
        raise InputError(f"seeds is a list of how many seeds to plan for, such as [1, 3], not {seeds!r}.")
    rows = []
    for keys, _, pairs in paired(pilot, metric, baseline):
        spread = _Spread.of(pairs)
        if not spread.of_questions + spread.of_runs + spread.left:
            notice("In one comparison the pilot's differences never varied, so it gives no size. Run a larger pilot.")
        spent = {unit: (pairs[unit] + pairs[f"{unit} before"]).mean() for unit in UNITS if unit in pairs}
        for count in seeds if spread.runs > 1 else [1]:
            questions = spread.questions_for(abs(difference), count, chance, alpha)
            totals = {unit: questions * count * each for unit, each in spent.items()}
            rows.append({**keys, "seeds": count, "questions": questions, **totals})
    return pd.DataFrame(rows)


class _Spread(NamedTuple):
    """The variance of a paired difference, in three parts."""

    of_questions: float
    of_runs: float
    left: float
    runs: int
    lasting: bool

    @classmethod
    def of(cls, pairs: pd.DataFrame) -> "_Spread":
        run = [column for column in ("seed", "repeat") if column in pairs]
        numbered = pairs.assign(run=pairs.groupby(run).ngroup() if run else 0)
        gains = numbered.pivot(index="question", columns="run", values="gain").dropna().to_numpy().round(12)
        questions, runs = gains.shape
        lasting = is_lasting(pairs)
        if questions < 2:
            raise InputError("A pilot needs at least two questions that every run of a comparison has answered.")
        if runs == 1:
            return cls(round(gains.var(ddof=1), 15), 0, 0, 1, False)
        residuals = gains - gains.mean(axis=1, keepdims=True)
        if lasting:
            residuals = residuals - residuals.mean(axis=0)
        left = (residuals**2).sum() / ((questions - 1 if lasting else questions) * (runs - 1))
        of_questions = max(0, gains.mean(axis=1).var(ddof=1) - left / runs)
        of_runs = max(0, gains.mean(axis=0).var(ddof=1) - left / questions) if lasting else 0
        return cls(round(of_questions, 15), round(of_runs, 15), round(left, 15), runs, lasting)

    def questions_for(self, difference: float, runs: int, chance: float, alpha: float) -> float:
        if not self.of_questions + self.of_runs + self.left or (self.lasting and runs < 2):
            return math.nan

        def enough(questions: int) -> bool:
            """By the variance and degrees of freedom that `compare` would find."""
            parts = [((self.of_questions + self.left / runs) / questions, questions - 1)]
            if self.lasting:
                parts.append(((self.of_runs + self.left / questions) / runs, runs - 1))
            variance = sum(part for part, _ in parts)
            freedom = variance**2 / sum(part**2 / count for part, count in parts)
            return nct.sf(t.isf(alpha / 2, freedom), freedom, difference / math.sqrt(variance)) >= chance

        # With few runs, more questions can cost degrees of freedom, so the search does not start from the top.
        bound = next((2**step for step in range(1, _MOST.bit_length() + 1) if enough(2**step)), None)
        return math.nan if bound is None else bisect_left(range(bound), True, max(2, bound // 2), key=enough)
