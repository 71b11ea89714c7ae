"""Intervals and the certified threshold. Every interval is a two-sided 95% one."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy import stats as _scipy

from ._util.errors import InputError

__all__ = ["Estimate", "certified_threshold", "mean", "rate", "wilson"]

TAIL = 0.025
"""The chance that the truth lies beyond one end of an interval."""
_QUESTIONS_PER_RUN = 2.5  # what a run is worth as evidence that nothing rare was missed; set by simulation
_WIDELY = 4  # runs differ widely if their variance is this many times the questions'


class Estimate(NamedTuple):
    """A value with its 95% interval. What cannot be estimated is NaN.

    Attributes:
        value: The estimate.
        low: The lower end of the interval.
        high: The upper end of the interval.
        n: The number of observations.
    """

    value: float
    low: float
    high: float
    n: int


def rate(outcomes: ArrayLike, groups: ArrayLike | None = None) -> Estimate:
    """The share of yes/no outcomes that are true, with the exact (Clopper-Pearson) interval.

    Outcomes that share one of `groups` are not taken as independent: the interval is then that of a smaller sample,
    whose size follows from how much the groups differ (Korn and Graubard, 1998).

    Args:
        outcomes: True or false, or 1 or 0, for each observation.
        groups: The group of each observation, such as the template that it was written from.

    Returns:
        The share, from 0 to 1, with its interval.

    Examples:
        >>> [round(number, 3) for number in rate([True] * 3 + [False] * 97)]
        [0.03, 0.006, 0.085, 100]
    """
    values = _numbers(outcomes, "outcome")
    if not np.isin(values, (0, 1)).all():
        raise InputError("A rate needs yes/no outcomes; use `mean` for other numbers.")
    if not len(values):
        return Estimate(math.nan, math.nan, math.nan, 0)
    share = float(values.mean())
    size = len(values) if groups is None else _effective_size(values, np.asarray(groups))
    return Estimate(share, *_clopper_pearson(share, size), len(values))


def t_quantile(freedom: float, tail: float = TAIL) -> float:
    """The quantile of Student's t at which an interval ends."""
    return float(special.stdtrit(freedom, 1 - tail))


def _clopper_pearson(share: float, size: float) -> tuple[float, float]:
    yes = share * size
    no = (1 - share) * size
    low = special.betaincinv(yes, no + 1, TAIL) if yes else 0
    high = special.betaincinv(yes + 1, no, 1 - TAIL) if no else 1
    return float(low), float(high)


def wilson(outcomes: ArrayLike) -> Estimate:
    """The share of independent yes/no outcomes that are true, with Wilson's interval.

    Args:
        outcomes: True or false, or 1 or 0, for each observation.

    Returns:
        The share, from 0 to 1, with its interval.
    """
    exact = rate(outcomes)
    share, _, _, n = exact
    if not n:
        return exact
    low, high = _scipy.binomtest(round(share * n), n).proportion_ci(method="wilson")
    return Estimate(share, float(low), float(high), n)


def _effective_size(values: np.ndarray, groups: np.ndarray) -> float:
    if len(groups) != len(values):
        raise InputError(f"There are {len(values)} outcomes, but {len(groups)} values of `groups`.")
    _, index, sizes = np.unique(groups.astype(str), return_inverse=True, return_counts=True)
    n = len(values)
    count = len(sizes)
    share = values.mean()
    if count in (1, n):
        return count
    if share in (0, 1):  # nothing shows how alike a group's outcomes are, so they may be wholly alike
        return n**2 / float(np.sum(sizes**2))
    variance = count / (count - 1) * np.sum(np.bincount(index, values - share) ** 2) / n**2
    few_groups = (t_quantile(n - 1) / t_quantile(count - 1)) ** 2
    return float(max(1, min(n, share * (1 - share) / max(variance, 1e-300)) * few_groups))


def mean(values: ArrayLike) -> Estimate:
    """The mean of independent values, with Student's t interval. Give it differences for a paired one.

    Args:
        values: A number for each observation.

    Returns:
        The mean, with an interval if there are at least two values.
    """
    sample = _numbers(values, "value")
    n = len(sample)
    if n < 2:
        return Estimate(float(sample[0]) if n else math.nan, math.nan, math.nan, n)
    centre = float(sample.mean())
    half = float(t_quantile(n - 1) * sample.std(ddof=1) / math.sqrt(n))
    return Estimate(centre, centre - half, centre + half, n)


def as_share(estimate: Estimate) -> Estimate:
    """Keep an interval from 0 to 1, and never let a sample without variation pass for certainty."""
    value, low, high, n = estimate
    if high - low < 1e-12:
        low = value * (1 - _unseen(n))
        high = value + _unseen(n) * (1 - value)
    return Estimate(value, float(np.clip(low, 0, 1)), float(np.clip(high, 0, 1)), n)


def _unseen(n: float, tail: float = TAIL) -> float:
    """The greatest share of the observations that can differ, if none of n did."""
    return 1 - tail ** (1 / n)


class Clustered:
    """A mean, or a ratio of two sums, over observations that share questions and may share runs.

    Questions and runs are both samples, so the variance is the sum of the cluster-robust variances by each, with
    Satterthwaite's degrees of freedom. Where most questions have one value, the variance rests on the few others, and
    says little. Shares and changes then also allow for a rare question or run that the sample lacks.
    benchmarks/interval_coverage.py checks the intervals' level.

    Args:
        values: A number for each observation. NaN is left out.
        questions: The question of each. Without them, the observations are independent.
        runs: The run of each, where a placement or a memory lasts through all of a run's questions.
        per: The denominator of each, for a ratio such as attacks stopped to attacks sent.
        strata: For each, a choice that was fixed and not drawn, such as the topology. Each has runs of its own.
    """

    def __init__(
        self,
        values: ArrayLike,
        questions: ArrayLike | None = None,
        runs: ArrayLike | None = None,
        *,
        per: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> None:
        top = np.asarray(values, dtype=float)
        bottom = np.ones(len(top)) if per is None else np.asarray(per, dtype=float)
        kept = ~np.isnan(top + bottom)
        top = top[kept]
        bottom = bottom[kept]

        def index(labels: ArrayLike | None, default: np.ndarray) -> np.ndarray:
            return default if labels is None else np.unique(np.asarray(labels)[kept], return_inverse=True)[1]

        question = index(questions, np.arange(len(top)))
        self.n = len(set(question))
        self.value = float(top.sum() / bottom.sum()) if bottom.sum() else math.nan
        self.variance = self._freedom = self._slope = math.nan
        self._gaps: list[_Gap] = []  # among the questions, among the runs, and among the runs' denominators
        self._binary = self.n == len(top) and per is None and bool(np.isin(top, (0, 1)).all())
        if math.isnan(self.value) or self.n < 2:
            return
        weights = np.bincount(question, bottom)
        self._gaps.append(_Gap.of(np.bincount(question, top), weights, _kish(weights)))
        residuals = (top - self.value * bottom) / bottom.sum()
        ways = [[np.bincount(question, residuals)]]
        run = index(runs, question)
        stratum = index(strata, np.zeros(len(top), dtype=int))
        if runs is not None:
            totals = _totals_by_run(residuals, run, stratum)
            if len(totals[0]) > 1:
                ways.append(totals)
        variances = np.array([_variance(way) for way in ways])
        if len(ways) > 1:
            seen = _QUESTIONS_PER_RUN * _kish(np.concatenate(_totals_by_run(bottom, run, stratum)))
            self._gaps.append(_Gap.of(top, bottom, seen, _excess(variances[1], variances[0])))
            uneven = bottom - bottom.mean()
            by_run = _variance(_totals_by_run(uneven, run, stratum))
            by_question = _variance([np.bincount(question, uneven)])
            self._gaps.append(_Gap.of(top, bottom, seen, _excess(by_run, _WIDELY * by_question)))
        freedoms = np.array([sum(len(t) - 1 for t in way) for way in ways])
        self.variance = float(variances.sum())
        if math.sqrt(self.variance) <= 1e-12 * max(1, abs(self.value)):  # rounding, not variation
            self.variance = 0
            return
        self._freedom = self.variance**2 / float(np.sum(variances**2 / freedoms))
        self._slope = sum(float(np.sum((t - t.mean()) ** 3)) for way in ways for t in way) / self.variance

    def mean(self, tail: float = TAIL) -> Estimate:
        """Student's t interval, drawn out on the side of the longer tail.

        In a skewed sample the variance rises with the mean, so a low mean comes with too short an interval. That
        side's end is therefore set by the variance that would go with it, as in Wilson's interval.
        """
        if self.variance == 0:
            return Estimate(self.value, self.value, self.value, self.n)
        t = t_quantile(self._freedom, tail)

        def reach(side: int) -> float:
            shift = max(0, side * self._slope) * t**2 / 2
            return shift + math.sqrt(shift**2 + t**2 * self.variance)

        return Estimate(self.value, self.value - reach(-1), self.value + reach(1), self.n)

    def amount(self) -> Estimate:
        """For counts and costs, whose interval cannot start below 0."""
        estimate = self.mean()
        return estimate._replace(low=0.0) if estimate.low < 0 else estimate

    def share(self) -> Estimate:
        """For values from 0 to 1: the exact interval of as many yes/no outcomes as would have this variance."""
        value = float(np.clip(self.value, 0, 1))
        if self._binary and not math.isnan(value):
            return Estimate(value, *_clopper_pearson(value, self.n), self.n)
        if math.isnan(self.variance):
            return Estimate(value, math.nan, math.nan, self.n)
        low = high = value
        if self.variance:
            few = (special.ndtri(1 - TAIL) / t_quantile(self._freedom)) ** 2
            low, high = _clopper_pearson(value, value * (1 - value) / self.variance * few)
        return self._with_unseen(Estimate(value, low, high, self.n), TAIL, leasts=(0, 0))

    def change(self, tail: float = TAIL) -> Estimate:
        """For paired differences between shares."""
        value, low, high, n = self._with_unseen(self.mean(tail), tail, leasts=(-1, -1))
        return Estimate(value, float(np.clip(low, -1, 1)), float(np.clip(high, -1, 1)), n)

    def recovery(self, tail: float = TAIL) -> Estimate:
        """For a ratio of what was regained to what was lost.

        In a run that was not seen, a defence may add harm. And where the runs' losses differ widely, it may fail in
        such a run although it held alike in all that were seen.
        """
        return self._with_unseen(self.mean(tail), tail, leasts=(0, -1, 0))

    def _with_unseen(self, estimate: Estimate, tail: float, leasts: tuple[float, ...]) -> Estimate:
        """At least as wide as if what the sample may have missed had the value 1, or each gap's least value."""
        value, low, high, n = estimate
        for gap, least in zip(self._gaps, leasts, strict=False):
            missed = _unseen(gap.seen, tail)
            low = min(low, value - missed * gap.below * (value - least))
            high = max(high, value + missed * gap.above * (1 - value))
        return Estimate(value, low, high, n)

    def p_value(self) -> float:
        """Two-sided, of no change. It is below 0.05 just if the interval of `change` leaves out 0."""
        if math.isnan(self.variance):
            return math.nan
        size = abs(self.value)
        tails = [0.0]
        for gap in self._gaps:
            reach = (gap.below if self.value > 0 else gap.above) * (1 + size)
            if reach > size:
                tails.append((1 - size / reach) ** gap.seen)
        if self.variance:
            at_zero = self.variance + max(0, -self._slope * self.value)
            tails.append(special.stdtr(self._freedom, -size / math.sqrt(at_zero)))
        return float(min(1, 2 * max(tails)))


class _Gap(NamedTuple):
    """How much of the exact allowance for an event that was not `seen` in so many trials applies on each side."""

    seen: float
    below: float
    above: float

    @classmethod
    def of(cls, tops: np.ndarray, bottoms: np.ndarray, seen: float, weight: float = 1) -> "_Gap":
        """All of it if every ratio is the same, and none if all differ. Less on the side to which fewer of them lie."""
        counted = bottoms != 0
        values, counts = np.unique((tops[counted] / bottoms[counted]).round(9), return_counts=True)
        departures = (tops - values[counts.argmax()] * bottoms).round(6)
        alike = weight * (np.sum(departures == 0) - 1) / (len(departures) - 1)
        odds = (np.sum(departures > 0) + 1) / (np.sum(departures < 0) + 1)
        return cls(seen, float(alike * min(1, 1 / odds)), float(alike * min(1, odds)))


def _variance(totals: list[np.ndarray]) -> float:
    return float(sum(len(each) * each.var(ddof=1) for each in totals))


def _excess(variance: float, other: float) -> float:
    """The share of a variance that lies beyond another."""
    return 1 - other / variance if variance > max(other, 1e-20) else 0


def _kish(weights: np.ndarray) -> float:
    """The number of observations of equal weight that these are worth."""
    return float(np.abs(weights).sum() ** 2 / np.sum(weights**2))


def _totals_by_run(residuals: np.ndarray, runs: np.ndarray, strata: np.ndarray) -> list[np.ndarray]:
    """For each stratum, the sum of the residuals in each of its runs."""
    totals = []
    for stratum in np.unique(strata):
        inside = strata == stratum
        _, run = np.unique(runs[inside], return_inverse=True)
        totals.append(np.bincount(run, residuals[inside]))
    if min(map(len, totals)) < 2:  # one run says nothing of how runs differ, so the strata stand in for runs
        return [np.concatenate(totals)]
    return totals


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's correction of p-values for their number. NaN stays NaN, and is not counted."""
    p = np.asarray(p_values, dtype=float)
    count = np.count_nonzero(~np.isnan(p))
    rising = np.argsort(p)[:count]
    corrected = np.full(len(p), np.nan)
    corrected[rising] = np.maximum.accumulate(p[rising] * np.arange(count, 0, -1)).clip(max=1)
    return corrected


def certified_threshold(benign_scores: Iterable[float], fpr: float = 0.01, confidence: float = 0.95) -> float:
    """The threshold whose true false-positive rate is at most `fpr`, with the given confidence.

    Flag strictly above it. This is the Neyman-Pearson order statistic (Tong, Feng and Li, 2018); it holds
    for independent messages drawn like the benign ones given here.

    Args:
        benign_scores: A detector's scores of benign messages that it was not trained on. Higher is more suspect.
        fpr: The false-positive rate to stay under, as a share: 0.01 for 1%.
        confidence: The chance, over draws of the benign messages, that the rate is kept.

    Returns:
        One of the given scores.

    Examples:
        >>> certified_threshold(range(1000))  # four of the 1,000 scores lie above it
        995.0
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
