"""Tool-using episodes under attack: suites, agents, and defences to compare. `masresearch.run_study` plays them."""

from ._episode import SLOT, Attack, Call, Deployment, Episode, Member, Script, Tool
from ._scene import Scene, Stop
from ._trace import Trace, TraceStep
from .suites import suite

__all__ = [
    "SLOT",
    "Attack",
    "Call",
    "Deployment",
    "Episode",
    "Member",
    "Scene",
    "Script",
    "Stop",
    "Tool",
    "Trace",
    "TraceStep",
    "suite",
]
