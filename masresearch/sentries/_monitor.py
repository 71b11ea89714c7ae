"""A sentry at work, with an eye on whether its certificate still applies."""

import threading
from collections.abc import Iterable

from .._errors import InputError
from .._progress import notice
from ._certificate import Column, as_rows, keys
from ._sentry import Sentry, Verdict
from ._shift import FEWEST, Shift, Traits


class Monitor:
    """Checks texts as the sentry does, and compares the latest `size` of them with its calibration set.

    It logs a warning when the certificate stops applying. Copies count once, and so does a `group`.
    """

    def __init__(self, sentry: Sentry, size: int = 200) -> None:
        if size < FEWEST:
            raise InputError(f"A monitor needs a size of at least {FEWEST} texts, not {size}.")
        self._sentry, self._size = sentry, size
        self._recent: dict[str, tuple[Traits, bool]] = {}
        self._fresh, self._warned = 0, False
        self._lock = threading.RLock()

    def check(
        self, texts: Iterable[str] | str, *, context: Column = None, by: Column = None, group: Column = None
    ) -> list[Verdict]:
        rows = as_rows(texts, context=context, by=by, group=group)
        verdicts = self._sentry._check(rows)
        if baseline := self._sentry._baseline:
            units = rows["group"].where(rows["group"] != "", keys(rows)) if "group" in rows else keys(rows)
            with self._lock:
                for unit, text, verdict in zip(units, rows["text"], verdicts, strict=True):
                    if text.strip() and unit not in self._recent:
                        self._add(unit, baseline.measure(text, verdict.score), verdict.flagged)
        return verdicts

    @property
    def shift(self) -> Shift:
        baseline, certificate = self._sentry._baseline, self._sentry.certificate
        if not baseline or not certificate:
            return Shift("unknown", 0)
        with self._lock:
            recent = list(self._recent.values())
        flagged = sum(flag for _, flag in recent)
        return baseline.compare([traits for traits, _ in recent], flagged, certificate.fpr, benign=False)

    def _add(self, unit: str, traits: Traits, flagged: bool) -> None:
        self._recent[unit] = traits, flagged
        if len(self._recent) > self._size:
            del self._recent[next(iter(self._recent))]
        self._fresh += 1
        if self._fresh >= max(FEWEST, self._size // 4):
            shift, self._fresh = self.shift, 0
            if shift.shifted and not self._warned:
                notice(str(shift))
            self._warned = shift.shifted
