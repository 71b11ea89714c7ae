"""Experiments: settings in, a tidy DataFrame out.

A study gives a row for each observation. `summarise` gives a row for each `metric`, with its `value`,
 the `low` and `high` ends of a 95% interval, and `n`. Shares run from 0 to 1.
"""

from ._audit import audit
from ._bounds import bounds, cost_bound, escapes_by_panel
from ._compare import compare
from ._consensus import consensus
from ._detection import BagOfWords, detection, summarise_detection
from ._detectors import compare_detectors
from ._episode_summary import summarise_episodes
from ._evaluation import Evaluation, evaluate
from ._graphs import edges_and_robustness, robust_chance
from ._isolation_bounds import isolation_bounds
from ._power import power
from ._setting import Setting
from ._simulation import Simulated, simulate
from ._simulation_check import check_simulation
from ._summary import summarise, summarise_audit, summarise_consensus, summarise_guarantees
from ._team import Team
from ._worst import worst_case

__all__ = [
    "BagOfWords",
    "Evaluation",
    "Setting",
    "Simulated",
    "Team",
    "audit",
    "bounds",
    "check_simulation",
    "compare",
    "compare_detectors",
    "consensus",
    "cost_bound",
    "detection",
    "edges_and_robustness",
    "escapes_by_panel",
    "evaluate",
    "isolation_bounds",
    "power",
    "robust_chance",
    "simulate",
    "summarise",
    "summarise_audit",
    "summarise_consensus",
    "summarise_detection",
    "summarise_episodes",
    "summarise_guarantees",
    "worst_case",
]
