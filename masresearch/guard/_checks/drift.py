"""Warns when a check's traffic is no longer like the texts that its sentry was certified on."""

import threading
from typing import TYPE_CHECKING, Any

from ..._util.progress import notice
from .scoring import WHOSE

if TYPE_CHECKING:
    from ...sentries import Sentry

_LOOK_AT = 100


class Drift:
    """A conversation counts once in each look, as its events are not independent. So do copies."""

    def __init__(self, check: str, sentry: "Sentry", kind: str | None) -> None:
        self._check = check
        self._sentry = sentry
        self._kind = kind
        self._seen: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._warned = False

    def add(self, text: str, score: float, flagged: bool) -> None:
        from ...sentries._internal import find_shift, observe

        unit = WHOSE.get() or text
        with self._lock:
            if unit not in self._seen:
                self._seen[unit] = observe(self._sentry, text, self._kind, score, flagged)
            if len(self._seen) < _LOOK_AT:
                return
            seen = {each for found in self._seen.values() for each in found}
            self._seen = {}
            shift = find_shift(self._sentry, seen, benign=False)
            if shift.shifted and not self._warned:
                notice(
                    f"{self._check}: the traffic has left the sentry's certificate, so its rate of false alarms is "
                    f"unknown. {' '.join(shift.reasons)} Run `masresearch guard calibrate` on a benign log."
                )
            self._warned = shift.shifted
