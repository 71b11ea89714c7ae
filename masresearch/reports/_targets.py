"""An estimate held against a target."""

import pandas as pd

from .._util.errors import InputError


def verdict(summary: pd.DataFrame, *, above: float | None = None, below: float | None = None) -> pd.Series:
    """Whether each estimate of a summary lies above, or below, a value.

    Args:
        summary: A table with `value`, `low` and `high`.
        above: The value that an estimate should exceed. Give this or `below`.
        below: The value that it should stay under.

    Returns:
        For each row "yes" or "no" if its whole interval is on one side, else "inconclusive", or "undefined".
    """
    if (above is None) == (below is None):
        raise InputError("Give either `above` or `below`.")
    target = below if above is None else above
    over = summary["low"] > target
    under = summary["high"] < target
    yes, no = (under, over) if above is None else (over, under)
    words = pd.Series("inconclusive", index=summary.index, name="verdict")
    return words.mask(yes, "yes").mask(no, "no").mask(summary["value"].isna(), "undefined")
