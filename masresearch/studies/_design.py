"""Which observations of a study are independent, and so which interval fits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..stats import Clustered


def indexed(rows: pd.DataFrame, over: Sequence[str] = ()) -> pd.DataFrame:
    """With an index that pairs one cell's rows with another's: what is averaged `over`, the run, and the question."""

    def numbered(*columns: str) -> np.ndarray:
        there = [column for column in columns if column in rows]
        return rows.groupby(there, dropna=False).ngroup().to_numpy() if there else np.zeros(len(rows), dtype=int)

    return rows.set_index(
        pd.MultiIndex.from_arrays([numbered(*over), numbered("seed", "repeat"), numbered("question")])
    )


def sample(values: pd.Series, lasting: bool, per: pd.Series | None = None) -> Clustered:
    """Of an `indexed` column. Questions are always a sample. Where seats and memory are `lasting`, so are the runs."""
    if per is not None:
        values, per = values.align(per)
    strata, runs, questions = (np.asarray(codes) for codes in values.index.codes)
    if lasting:
        return Clustered(values, questions, runs, per=per, strata=strata)
    if per is not None:
        return Clustered(values, questions, per=per)
    # Each question counts once, however many seeds it has.
    numbers = values.to_numpy(float)
    there = ~np.isnan(numbers)
    counts = np.bincount(questions[there])
    sums = np.bincount(questions[there], numbers[there])
    return Clustered(sums[counts > 0] / counts[counts > 0])
