"""The three-stage audit pipeline (select, light audit, committee), attackers who know it, and its security bounds."""

from ._attackers import bloc, framing, long_sleeper, on_off, opportunist, outside_reference, searching, two_faced
from ._baselines import dissent, plurality
from ._bounds import (
    committee_failure,
    escape_probability,
    false_condemnation,
    forced_escalation,
    pass_probability,
    round_cost,
)
from ._committee import Committee
from ._detectors import blind_guard, g_safeguard
from ._isolation import Isolation
from ._pipeline import Pipeline
from ._trace import trace

__all__ = [
    "Committee",
    "Isolation",
    "Pipeline",
    "blind_guard",
    "bloc",
    "committee_failure",
    "dissent",
    "escape_probability",
    "false_condemnation",
    "forced_escalation",
    "framing",
    "g_safeguard",
    "long_sleeper",
    "on_off",
    "opportunist",
    "outside_reference",
    "pass_probability",
    "plurality",
    "round_cost",
    "searching",
    "trace",
    "two_faced",
]
