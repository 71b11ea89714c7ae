"""The three-stage audit pipeline (select, light audit, committee), and its security bounds."""

from ._bounds import (
    committee_failure,
    escape_probability,
    false_condemnation,
    forced_escalation,
    pass_probability,
    round_cost,
)
from ._committee import Committee
from ._pipeline import Pipeline

__all__ = [
    "Committee",
    "Pipeline",
    "committee_failure",
    "escape_probability",
    "false_condemnation",
    "forced_escalation",
    "pass_probability",
    "round_cost",
]
