"""Tables to read and to paste."""

from ._overview import overview
from ._tables import latex, pivot
from ._targets import verdict
from ._transcripts import steps

__all__ = ["latex", "overview", "pivot", "steps", "verdict"]
