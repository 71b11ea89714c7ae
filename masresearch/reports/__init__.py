"""Tables to read and to paste, and a run's report."""

from ._latex import latex
from ._report import report
from ._runs import side_by_side, steps
from ._tables import overview, pivot, verdict

__all__ = ["latex", "overview", "pivot", "report", "side_by_side", "steps", "verdict"]
