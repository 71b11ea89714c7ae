"""Estimates from an audit study. Seatings and questions are both samples, so the bootstrap redraws both."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._util.errors import InputError
from ..stats import Estimate
from ._audit import ATTACKED, CLEAN, LOOKUP
from ._tidy import as_share, mean_share

_CELL = ["placement", "coverage", "corrupt"]
_RESAMPLES = 2000
_SHARES = {
    "attacks stopped": ("attacks withheld", "attacks sent"),
    "false blocks": ("true withheld", "true sent"),
    "escalation rate": ("escalated", "audited"),
}


def summarise_audit(
    table: pd.DataFrame, by: Sequence[str] = (), *, cost_relative_to: str = "committee on every message"
) -> pd.DataFrame:
    """Accuracy, recovery, blocks and costs of each condition, averaged over topologies unless `by` names them.

    `harm` is what the attack takes from the honest agents' accuracy. `recovery` is the share of it that a
    defence wins back; it is NaN if the interval of the harm reaches 0. `cost` is tokens times parameters, as a
    share of another condition's. `calls`, `tokens` and `seconds` are for one question. `n` counts questions.
    """
    if table.duplicated([*_CELL, "condition", "topology", "seating", "question"]).any():
        raise InputError("The table holds one run twice. Summarise each study alone, or name conditions apart.")
    keys, rows = list(dict.fromkeys([*_CELL, *by])), []
    for key, cell in table.groupby(keys, sort=False):
        draws = _Bootstrap(cell)
        for condition in cell["condition"].unique():
            for metric, estimate in _metrics(cell, draws, condition, cost_relative_to).items():
                labels = {**dict(zip(keys, key, strict=True)), "condition": condition, "metric": metric}
                rows.append({**labels, **estimate._asdict(), "seatings": draws.seatings})
    return pd.DataFrame(rows)


class _Bootstrap:
    """Means of a column: the observed one first, then one for each resample. All conditions share the draws."""

    def __init__(self, cell: pd.DataFrame) -> None:
        self._cell = cell.set_index(["condition", "topology", "seating", "question"]).sort_index()
        topologies, seatings, self.n = (cell[c].nunique() for c in ("topology", "seating", "question"))
        self.seatings = topologies * seatings
        if len(cell) != cell["condition"].nunique() * self.seatings * self.n:
            raise InputError("Every condition needs a row for each topology, seating and question.")
        draw = np.random.default_rng(0)

        def weights(size: int) -> np.ndarray:
            return np.vstack([np.ones(size), draw.multinomial(size, np.ones(size) / size, _RESAMPLES)]) / size

        self._questions = weights(self.n)
        self._seatings = np.hstack([weights(seatings) for _ in range(topologies)]) / topologies

    def means(self, condition: str, column: str) -> np.ndarray:
        values = self._cell[column].loc[condition].to_numpy(float).reshape(self.seatings, self.n)
        return (self._seatings @ values * self._questions).sum(1)

    def estimate(self, top: np.ndarray, bottom: np.ndarray | None = None) -> Estimate:
        if bottom is not None:
            if not bottom[0]:
                return Estimate(math.nan, math.nan, math.nan, self.n)
            top = top[bottom != 0] / bottom[bottom != 0]
        low, high = np.quantile(top[1:], [0.025, 0.975])
        return Estimate(float(top[0]), float(low), float(high), self.n)


def _metrics(cell: pd.DataFrame, draws: _Bootstrap, condition: str, yardstick: str) -> dict[str, Estimate]:
    if condition == LOOKUP:
        once = cell[cell["condition"] == LOOKUP].drop_duplicates("question")
        return {column: mean_share(once[column]) for column in ("accuracy", "team accuracy", "abstained")}
    found = {c: as_share(draws.estimate(draws.means(condition, c))) for c in ("accuracy", "team accuracy")}
    attacked = draws.means(ATTACKED, "accuracy")
    lost = draws.means(CLEAN, "accuracy") - attacked
    harm = draws.estimate(lost)
    if condition in (CLEAN, ATTACKED):
        return found | ({"harm": harm} if condition == ATTACKED else {})
    gained = draws.means(condition, "accuracy") - attacked
    found["gain"] = draws.estimate(gained)
    found["recovery"] = draws.estimate(gained, lost if harm.low > 1e-12 else 0 * lost)
    for metric, (part, whole) in _SHARES.items():
        found[metric] = as_share(draws.estimate(draws.means(condition, part), draws.means(condition, whole)))
    if (cell["condition"] == yardstick).any():
        found["cost"] = draws.estimate(draws.means(condition, "compute"), draws.means(yardstick, "compute"))
    return found | {c: draws.estimate(draws.means(condition, c)) for c in ("calls", "tokens", "seconds")}
