"""MAS-Guard: checks every input, tool call, result and message of running agents against one policy.

The adapters are the modules `openai_agents`, `adk`, `langchain`, `mcp`, `a2a` and `agentdojo`. Each needs the extra
of its name.
"""

from ._apo import tune_question
from ._ask import ask
from ._calibration import Calibration
from ._draft import draft
from ._event import Event, Finding, Verdict, Withheld
from ._experts import Expert
from ._guard import Guard
from ._lint import lint, route_graph
from ._policy import Policy
from ._replay import replay

__all__ = [
    "Calibration",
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
