"""A sentry at work, with an eye on whether its certificate still applies."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .._util.errors import InputError
from .._util.progress import notice
from ._certificate import Column, as_rows, keys
from ._sentry import Sentry
from ._shift import FEWEST, Shift, Traits
from ._verdict import Verdict


class Seen(NamedTuple):
    kind: str | None
    """The value of `by`, if that has a certificate of its own."""
    traits: Traits
    flagged: bool


def observe(sentry: Sentry, text: str, kind: str | None, score: float, flagged: bool) -> list[Seen]:
    """Nothing, for a blank text or a sentry with no record of its calibration set."""
    kind = kind if kind in sentry._baselines else None
    baseline = sentry._baseline if kind is None else sentry._baselines[kind]
    return [Seen(kind, baseline.measure(text, score), flagged)] if baseline and text.strip() else []


def find_shift(sentry: Sentry, seen: Iterable[Seen], benign: bool) -> Shift:
    """Each kind is compared with the rows of its own certificate. One that has shifted decides."""
    if not sentry._baseline or not sentry.certificate:
        return Shift("unknown", 0)
    kinds = defaultdict(list)
    found = []
    for each in seen:
        kinds[each.kind].append(each)
    for kind, rows in kinds.items():
        baseline = sentry._baseline if kind is None else sentry._baselines[kind]
        flagged = sum(row.flagged for row in rows)
        shift = baseline.compare([row.traits for row in rows], flagged, sentry.certificate.fpr, benign)
        named = () if kind is None else (f"They are those of the kind {kind!r}.",)
        found.append(Shift(shift.state, shift.n, (*named, *shift.reasons)))
    return max(found, key=lambda shift: (shift.shifted, shift.n), default=Shift("too few texts", 0))


class Monitor:
    """Checks texts as the sentry does, and compares the latest `size` of them with its calibration set.

    It logs a warning when the certificate stops applying. Copies count once, and so does a `group`.

    Args:
        sentry: A calibrated sentry.
        size: How many of the latest texts are compared.
    """

    def __init__(self, sentry: Sentry, size: int = 200) -> None:
        if size < FEWEST:
            raise InputError(f"A monitor needs a size of at least {FEWEST} texts, not {size}.")
        self._sentry = sentry
        self._size = size
        self._recent: dict[str, Seen] = {}
        self._fresh = 0
        self._warned = False
        self._lock = threading.RLock()

    def check(
        self, texts: Iterable[str] | str, *, context: Column = None, by: Column = None, group: Column = None
    ) -> list[Verdict]:
        """Judge texts, and remember what they were like.

        Args:
            texts: As in `Sentry.check`.
            context: As in `Sentry.check`.
            by: As in `Sentry.check`.
            group: What each text belongs to, such as a conversation.

        Returns:
            A verdict for each text.
        """
        rows = as_rows(texts, context=context, by=by, group=group)
        verdicts = self._sentry._check(rows)
        units = rows["group"].where(rows["group"] != "", keys(rows)) if "group" in rows else keys(rows)
        kinds = rows.get("by", [None] * len(rows))
        with self._lock:
            for unit, text, kind, verdict in zip(units, rows["text"], kinds, verdicts, strict=True):
                if unit not in self._recent:
                    for seen in observe(self._sentry, text, kind, verdict.score, verdict.flagged):
                        self._add(unit, seen)
        return verdicts

    @property
    def shift(self) -> Shift:
        """Whether the latest texts are unlike the calibration set."""
        with self._lock:
            return find_shift(self._sentry, self._recent.values(), benign=False)

    def _add(self, unit: str, seen: Seen) -> None:
        self._recent[unit] = seen
        if len(self._recent) > self._size:
            del self._recent[next(iter(self._recent))]
        self._fresh += 1
        if self._fresh >= max(FEWEST, self._size // 4):
            shift = self.shift
            self._fresh = 0
            if shift.shifted and not self._warned:
                notice(str(shift))
            self._warned = shift.shifted
