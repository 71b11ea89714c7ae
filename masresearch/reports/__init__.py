"""Tables to read and to paste."""

from ._tables import latex, pivot
from ._targets import verdict
from ._transcripts import steps

__all__ = ["latex", "pivot", "steps", "verdict"]
