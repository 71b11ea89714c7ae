"""Tables to read and to paste."""

from ._latex import latex
from ._overview import overview
from ._report import report
from ._tables import pivot
from ._targets import verdict
from ._traces import side_by_side
from ._transcripts import steps

__all__ = ["latex", "overview", "pivot", "report", "side_by_side", "steps", "verdict"]
