"""MAS-Guard: checks every input, tool call, result and message of running agents against one policy.

The adapters are the modules `openai_agents`, `adk`, `langchain`, `mcp`, `a2a` and `agentdojo`. Each needs the extra
of its name.
"""

from ._apo import tune_question
from ._calibration import Calibration
from ._checks.experts import Expert
from ._draft import draft
from ._event import Cut, Event, Finding, Verdict, Withheld
from ._guard import Guard, ask
from ._lint import lint, route_graph
from ._logs import replay
from ._policy import Policy

__all__ = [
    "Calibration",
    "Cut",
    "Event",
    "Expert",
    "Finding",
    "Guard",
    "Policy",
    "Verdict",
    "Withheld",
    "ask",
    "draft",
    "lint",
    "replay",
    "route_graph",
    "tune_question",
]
