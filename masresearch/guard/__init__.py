"""MAS-Guard: checks every input, tool call, result and message of running agents against one policy.

The adapters are the modules `openai_agents`, `adk`, `langchain`, `mcp`, `a2a` and `agentdojo`. Each needs the extra
of its name.
"""

from ._ask import ask
from ._checks.apo import tune_question
from ._checks.experts import Expert
from ._event import Cut, Event, Finding, Verdict, Withheld
from ._guard import Guard
from ._logs.calibration import Calibration
from ._logs.draft import draft
from ._logs.replay import replay
from ._policy.lint import lint, route_graph
from ._policy.schema import Policy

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
