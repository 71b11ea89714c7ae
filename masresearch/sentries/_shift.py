"""Whether incoming text still looks like the calibration set."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.stats import binom, ks_2samp

from .._util.cleaning import clean

FEWEST = 30
_ALARMS = 0.001  # for one look at text that has not changed
# A gap this small is let pass, however certain: a few attacks among the traffic would open it.
_TOLERANCE = 0.05
_MOST = 3000  # calibration rows that are kept
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]+")
_TRAITS = ("length in characters", "share of digits and signs", "share of unfamiliar words", "score")
Traits = tuple[float, float, float, float]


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
        verdict = {
            "shifted": f"The certificate no longer applies: these {self.n} texts are unlike its calibration data.",
            "no shift found": f"No shift found in {self.n} texts: they look like the calibration data.",
            "too few texts": f"Too few texts to tell if the certificate applies: {self.n} of the {FEWEST} needed.",
            "unknown": "The sentry has no record of its calibration data. Calibrate it, and it will.",
        }[self.state]
        advice = ["Calibrate the sentry on benign text of this kind."] if self.shifted else []
        return " ".join([verdict, *self.reasons, *advice])


@dataclass(frozen=True)
class Baseline:
    """What is kept of the calibration set: four numbers a row, and hashes of its words. No text."""

    traits: list[list[float]] = field(repr=False)
    words: list[int] = field(repr=False)

    @classmethod
    def of(cls, texts: Sequence[str], scores: Sequence[float]) -> "Baseline":
        chosen = sorted(zip(map(clean, texts), scores, strict=True), key=lambda row: zlib.crc32(row[0].encode()))[
            :_MOST
        ]
        counts = Counter(word for text, _ in chosen for word in _words(text))
        # A row's own words must not count as familiar, or every new text would look strange beside it.
        elsewhere = {word for word, count in counts.items() if count > 1}
        return cls([list(_traits(text, score, elsewhere)) for text, score in chosen], sorted(counts))

    def measure(self, text: str, score: float) -> Traits:
        return _traits(clean(text), score, self._familiar)

    def compare(self, incoming: Sequence[Traits], flagged: int, fpr: float, benign: bool) -> Shift:
        """`benign` says that the texts are known to be so. Otherwise flags may be attacks, and void nothing."""
        n = len(incoming)
        then = np.array(self.traits)
        now = np.array(incoming)
        if n < FEWEST:
            return Shift("too few texts", n)
        # Kolmogorov and Smirnov's bound, shared between the traits.
        chance = math.sqrt(math.log(2 * len(_TRAITS) / _ALARMS) / 2 * (1 / n + 1 / len(then)))
        reasons = []
        for name, old, new in zip(_TRAITS, then.T, now.T, strict=True):
            if ks_2samp(old, new, method="asymp").statistic > chance + _TOLERANCE:
                reasons.append(f"The {name} has moved: its mean was {old.mean():.3g} and is {new.mean():.3g}.")
        shifted = bool(reasons)
        if binom.sf(flagged - 1, n, fpr) < _ALARMS:
            cause = "" if benign else " They are attacks, or false alarms past the promise: read some."
            reasons.append(f"{flagged} of {n} are flagged, against a certified {100 * fpr:g}%.{cause}")
            shifted |= benign
        return Shift("shifted" if shifted else "no shift found", n, tuple(reasons))

    @cached_property
    def _familiar(self) -> set[int]:
        return set(self.words)


def _words(text: str) -> set[int]:
    return {zlib.crc32(word.encode()) for word in _WORD.findall(text.casefold())}


def _traits(text: str, score: float, familiar: set[int]) -> Traits:
    """Of a cleaned text."""
    words = _words(text)
    signs = sum(not (sign.isalpha() or sign == " ") for sign in text) / max(len(text), 1)
    # Rounded, so that noise between batches does not part scores that are tied.
    return len(text), round(signs, 4), round(len(words - familiar) / max(len(words), 1), 4), float(f"{score:.3g}")
