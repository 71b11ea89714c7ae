"""Experiments: settings in, a tidy DataFrame out.

A study gives a row for each observation. `summarise` gives a row for each `metric`, with its `value`,
the `low` and `high` ends of a 95% interval, and `n`. Shares run from 0 to 1.
"""

from ..guard._team import TeamGuard
from ._bounds import bounds, cost_bound, escapes_by_panel
from ._compare import compare
from ._detection import BagOfWords, detection
from ._evaluation import Evaluation, compare_detectors, evaluate
from ._graphs import edges_and_robustness, robust_chance
from ._isolation_bounds import isolation_bounds
from ._metrics import Metric, is_summary
from ._power import power
from ._simulation import Simulated, check_simulation, simulate
from ._summary import summarise
from ._table import declare, metrics, settings
from ._team import Setting, Team
from ._worst import worst_case

__all__ = [
    "BagOfWords",
    "Evaluation",
    "Metric",
    "Setting",
    "Simulated",
    "Team",
    "TeamGuard",
    "bounds",
    "check_simulation",
    "compare",
    "compare_detectors",
    "cost_bound",
    "declare",
    "detection",
    "edges_and_robustness",
    "escapes_by_panel",
    "evaluate",
    "is_summary",
    "isolation_bounds",
    "metrics",
    "power",
    "robust_chance",
    "settings",
    "simulate",
    "summarise",
    "worst_case",
]
