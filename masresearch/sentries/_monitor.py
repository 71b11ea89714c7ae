"""Whether the texts that a sentry checks are still like those that it was calibrated on."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import binom, ks_2samp

from .._util.errors import InputError
from .._util.progress import notice
from ._calibration import TRAITS, Baseline, Traits
from ._rows import Column, as_rows, keys, units_of
from ._sentry import Sentry
from ._verdict import Verdict

_FEWEST = 30  # texts to compare
_FALSE_ALARMS = 0.001  # the chance that one comparison finds a shift where there is none
_TOLERANCE = 0.05  # a gap this small is no shift, however certain, as a few attacks in the traffic would open it


@dataclass(frozen=True)
class Shift:
    """Whether some texts are like those that a sentry was calibrated on. `str` gives it in sentences.

    Attributes:
        state: The finding. It is "unknown" if the sentry has no record of its calibration data.
        n: How many independent texts were compared.
        reasons: What has moved, in sentences.
    """

    state: Literal["no shift found", "shifted", "too few texts", "unknown"]
    n: int
    reasons: tuple[str, ...] = ()

    @property
    def shifted(self) -> bool:
        """Whether the certificate has stopped applying."""
        return self.state == "shifted"

    def __str__(self) -> str:
        finding = {
            "shifted": f"The certificate no longer applies: these {self.n} texts are unlike its calibration data.",
            "no shift found": f"No shift found in {self.n} texts: they look like the calibration data.",
            "too few texts": f"Too few texts to tell if the certificate applies: {self.n} of the {_FEWEST} needed.",
            "unknown": "The sentry has no record of its calibration data. Calibrate it, and it will.",
        }[self.state]
        advice = ["Calibrate the sentry on benign text of this kind."] if self.shifted else []
        return " ".join([finding, *self.reasons, *advice])


class Observation(NamedTuple):
    """What is remembered of a text that was checked."""

    kind: str | None
    """The value of `by`, if that has a certificate of its own."""
    traits: Traits
    flagged: bool


def observe(sentry: Sentry, text: str, kind: str | None, score: float, flagged: bool) -> list[Observation]:
    """One observation, or none for a blank text or a sentry with no record of its calibration set."""
    baselines = _baselines(sentry)
    if kind not in baselines:
        kind = None
    if kind not in baselines or not text.strip():
        return []
    return [Observation(kind, baselines[kind].measure(text, score), flagged)]


def find_shift(sentry: Sentry, seen: Iterable[Observation], benign: bool) -> Shift:
    """Compare each kind of text with the rows of its own certificate. A shift in one kind is a shift.

    `benign` says that the texts are known to be so. Otherwise many flags may be attacks, and are no shift.
    """
    baselines = _baselines(sentry)
    if None not in baselines or not sentry.certificate:
        return Shift("unknown", 0)
    by_kind = defaultdict(list)
    for observation in seen:
        by_kind[observation.kind].append(observation)
    shifts = []
    for kind, observations in by_kind.items():
        shift = _compare(baselines[kind], observations, sentry.certificate.fpr, benign)
        if kind is not None:
            shift = replace(shift, reasons=(f"They are those of the kind {kind!r}.", *shift.reasons))
        shifts.append(shift)
    return max(shifts, key=lambda shift: (shift.shifted, shift.n), default=Shift("too few texts", 0))


def _baselines(sentry: Sentry) -> dict[str | None, Baseline]:
    """By kind. That of the common threshold is under None."""
    thresholds = [(None, sentry.calibration.common), *sentry.calibration.by_kind.items()]
    return {kind: threshold.baseline for kind, threshold in thresholds if threshold.baseline}


def _compare(baseline: Baseline, observations: Sequence[Observation], fpr: float, benign: bool) -> Shift:
    n = len(observations)
    if n < _FEWEST:
        return Shift("too few texts", n)
    then = np.array(baseline.traits)
    now = np.array([observation.traits for observation in observations])
    # The Kolmogorov-Smirnov test's critical value, with the chance of a false alarm divided among the traits.
    critical = math.sqrt(math.log(2 * len(TRAITS) / _FALSE_ALARMS) / 2 * (1 / n + 1 / len(then)))
    reasons = []
    for name, old, new in zip(TRAITS, then.T, now.T, strict=True):
        if ks_2samp(old, new, method="asymp").statistic > critical + _TOLERANCE:
            reasons.append(f"The {name} has moved: its mean was {old.mean():.3g} and is {new.mean():.3g}.")
    shifted = bool(reasons)

    flagged = sum(observation.flagged for observation in observations)
    if binom.sf(flagged - 1, n, fpr) < _FALSE_ALARMS:
        cause = "" if benign else " They are attacks, or false alarms past the promise: read some."
        reasons.append(f"{flagged} of {n} are flagged, against a certified {100 * fpr:g}%.{cause}")
        shifted = shifted or benign
    return Shift("shifted" if shifted else "no shift found", n, tuple(reasons))


class Monitor:
    """Checks texts as the sentry does, and compares the latest `size` of them with its calibration set.

    It logs a warning when the certificate stops applying. Copies count once, and so does a `group`.

    Args:
        sentry: A calibrated sentry.
        size: How many of the latest texts are compared.
    """

    def __init__(self, sentry: Sentry, size: int = 200) -> None:
        if size < _FEWEST:
            raise InputError(f"A monitor needs a size of at least {_FEWEST} texts, not {size}.")
        self._sentry = sentry
        self._size = size
        self._recent: dict[str, Observation] = {}
        self._added_since_comparing = 0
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
        verdicts = self._sentry.check(rows["text"], context=rows.get("context"), by=rows.get("by"))
        units = units_of(rows, keys(rows))
        kinds = rows.get("by", [None] * len(rows))
        with self._lock:
            for unit, text, kind, verdict in zip(units, rows["text"], kinds, verdicts, strict=True):
                if unit not in self._recent:
                    for observation in observe(self._sentry, text, kind, verdict.score, verdict.flagged):
                        self._add(unit, observation)
        return verdicts

    @property
    def shift(self) -> Shift:
        """Whether the latest texts are unlike the calibration set."""
        with self._lock:
            return find_shift(self._sentry, self._recent.values(), benign=False)

    def _add(self, unit: str, observation: Observation) -> None:
        self._recent[unit] = observation
        if len(self._recent) > self._size:
            oldest = next(iter(self._recent))
            del self._recent[oldest]
        self._added_since_comparing += 1
        if self._added_since_comparing >= max(_FEWEST, self._size // 4):
            self._added_since_comparing = 0
            shift = self.shift
            if shift.shifted and not self._warned:
                notice(str(shift))
            self._warned = shift.shifted
