"""The shape that every summary has."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._util.errors import unknown
from ..stats import Clustered, Estimate


def estimates(
    table: pd.DataFrame, by: Sequence[str], metrics: Callable[[pd.DataFrame], Mapping[str, Estimate]]
) -> pd.DataFrame:
    for column in by:
        if column not in table:
            raise unknown("column", column, table.columns)
    return pd.DataFrame(
        {**dict(zip(by, key, strict=True)), "metric": metric, **estimate._asdict()}
        for key, rows in table.groupby(list(by), sort=False, dropna=False)
        for metric, estimate in metrics(rows).items()
    )


def mean_share(values: ArrayLike) -> Estimate:
    """The mean of independent shares, leaving out those that are undefined."""
    return Clustered(values).share()


def as_share(estimate: Estimate) -> Estimate:
    """Keep an interval from 0 to 1, and never let a sample without variation pass for certainty."""
    value, low, high, n = estimate
    if high - low < 1e-12:
        unseen = 1 - 0.025 ** (1 / n)  # the most that can differ, if none of n did
        low = value * (1 - unseen)
        high = value + unseen * (1 - value)
    return Estimate(value, float(np.clip(low, 0, 1)), float(np.clip(high, 0, 1)), n)
