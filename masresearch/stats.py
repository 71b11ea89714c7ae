"""Intervals and the certified threshold. Every interval is a two-sided 95% one."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats as _scipy

from ._util.errors import InputError

__all__ = ["Estimate", "certified_threshold", "mean", "rate", "wilson"]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    n: int


def rate(outcomes: ArrayLike, groups: ArrayLike | None = None) -> Estimate:
    """The share of yes/no outcomes that are true, with the exact (Clopper-Pearson) interval.

    Outcomes that share one of `groups` are not taken as independent: the interval is then that of a smaller sample,
    whose size follows from how much the groups differ (Korn and Graubard, 1998).
    """
    values = _numbers(outcomes, "outcome")
    if not np.isin(values, (0, 1)).all():
        raise InputError("A rate needs yes/no outcomes; use `mean` for other numbers.")
    if not len(values):
        return Estimate(math.nan, math.nan, math.nan, 0)
    share, size = float(values.mean()), len(values) if groups is None else _effective_size(values, np.asarray(groups))
    yes, no = share * size, (1 - share) * size
    low = _scipy.beta.ppf(0.025, yes, no + 1) if yes else 0
    high = _scipy.beta.ppf(0.975, yes + 1, no) if no else 1
    return Estimate(share, float(low), float(high), len(values))


def wilson(outcomes: ArrayLike) -> Estimate:
    """The share of independent yes/no outcomes that are true, with Wilson's interval."""
    share, _, _, n = exact = rate(outcomes)
    if not n:
        return exact
    low, high = _scipy.binomtest(round(share * n), n).proportion_ci(method="wilson")
    return Estimate(share, float(low), float(high), n)


def _effective_size(values: np.ndarray, groups: np.ndarray) -> float:
    if len(groups) != len(values):
        raise InputError(f"There are {len(values)} outcomes, but {len(groups)} values of `groups`.")
    _, index, sizes = np.unique(groups.astype(str), return_inverse=True, return_counts=True)
    n, count, share = len(values), len(sizes), values.mean()
    if count in (1, n):
        return count
    if share in (0, 1):  # nothing shows how alike a group's outcomes are, so they may be wholly alike
        return n**2 / float(np.sum(sizes**2))
    variance = count / (count - 1) * np.sum(np.bincount(index, values - share) ** 2) / n**2
    few_groups = (_scipy.t.ppf(0.975, n - 1) / _scipy.t.ppf(0.975, count - 1)) ** 2
    return float(max(1, min(n, share * (1 - share) / max(variance, 1e-300)) * few_groups))


def mean(values: ArrayLike) -> Estimate:
    """The mean of independent values, with Student's t interval. Give it differences for a paired one."""
    sample = _numbers(values, "value")
    n = len(sample)
    if n < 2:
        return Estimate(float(sample[0]) if n else math.nan, math.nan, math.nan, n)
    centre = float(sample.mean())
    half = float(_scipy.t.ppf(0.975, n - 1) * sample.std(ddof=1) / math.sqrt(n))
    return Estimate(centre, centre - half, centre + half, n)


def certified_threshold(benign_scores: Iterable[float], fpr: float = 0.01, confidence: float = 0.95) -> float:
    """The threshold whose true false-positive rate is at most `fpr`, with the given confidence.

    Flag strictly above it. This is the Neyman-Pearson order statistic (Tong, Feng and Li, 2018); it holds
    for independent messages drawn like the benign ones given here.
    """
    scores = _numbers(list(benign_scores), "benign score")
    return float(np.sort(scores)[-1 - allowed_alarms(len(scores), fpr, confidence)])


def allowed_alarms(n: int, fpr: float, confidence: float) -> int:
    """The largest k with P[Binomial(n, fpr) <= k] <= 1 - confidence."""
    for name, value in (("fpr", fpr), ("confidence", confidence)):
        if not 0 < value < 1:
            raise InputError(f"{name} must lie strictly between 0 and 1, not {value}. Write 1% as 0.01.")
    k = int(np.count_nonzero(_scipy.binom.cdf(np.arange(n), n, fpr) <= 1 - confidence)) - 1
    if k < 0:
        raise InputError(
            f"Too few benign rows to certify a false-positive rate of {100 * fpr:g}% at "
            f"{100 * confidence:g}% confidence: there are {n}, and at least {fewest_rows(fpr, confidence)} are needed."
        )
    return k


def fewest_rows(fpr: float, confidence: float) -> int:
    return math.ceil(math.log1p(-confidence) / math.log1p(-fpr))


def _numbers(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if array.ndim != 1:
        raise InputError(f"Expected one {name} a row, not an array of shape {array.shape}.")
    if np.isnan(array).any():
        raise InputError(f"The {name} at position {int(np.isnan(array).argmax())} is NaN.")
    return array
