"""A sentry's thresholds, what each promises, and what is kept of the benign texts that set them."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd
from scipy.special import expit, logit
from scipy.stats import beta

from .._util.cleaning import clean
from .._util.errors import InputError
from .._util.progress import notice
from .._util.seeds import digest
from ..stats import allowed_alarms, fewest_rows
from ._rows import offer_a_rate
from ._verdict import Scored

_MOST_BASELINE_ROWS = 3000
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]+")
TRAITS = ("length in characters", "share of digits and signs", "share of unfamiliar words", "score")
Traits = tuple[float, float, float, float]


@dataclass(frozen=True)
class Certificate:
    """With this `confidence`, at most `fpr` of the texts drawn like `data` are flagged.

    Attributes:
        data: What the benign texts were.
        n: How many independent ones there were.
        k: The threshold is no lower than their (k+1)-th highest score.
        fpr: The false-positive rate that is promised.
        confidence: How sure that promise is.
        sha256: A hash of those texts.
        grouped: Each of the n texts stands for a group. The promise is then for a random text of a new group.
    """

    data: str
    n: int
    k: int
    fpr: float
    confidence: float
    sha256: str = field(repr=False)
    grouped: bool = False


def certify(rows: pd.DataFrame, fpr: float, confidence: float, data: str) -> Certificate:
    """The certificate that these rows can back. They have been through `independent`."""
    grouped = "group" in rows and bool(rows["group"].any())
    try:
        k = allowed_alarms(len(rows), fpr, confidence)
    except InputError as error:
        if not (0 < fpr < 1 and 0 < confidence < 1):
            raise
        counting = "Copies count once, and so do the rows of one group" if grouped else "Copies count once"
        raise InputError(f"{data}: {error} {counting}. Add benign rows{offer_a_rate(len(rows), confidence)}.") from None
    return Certificate(data, len(rows), k, fpr, confidence, digest(sorted(rows["key"])), grouped)


def allowing_for_code(certificate: Certificate, benign: Sequence[Scored]) -> Certificate:
    """The certificate that can be kept. No threshold lets a text pass in which code finds a wrong value."""
    wrong = [scored for scored in benign if any(part.by_code for part in scored.parts)]
    if len(wrong) <= certificate.k:
        return certificate
    _, claim = next(part.pair for part in wrong[0].parts if part.by_code)
    found = f"Code finds a wrong value in {len(wrong)} of the {len(benign)} benign texts, such as {claim[:100]!r}."
    if len(wrong) > len(benign) / 2 - 1:
        raise InputError(f"{found} Calibrate on texts that are true.")
    # The texts themselves have chosen k, so the bound allows for one more, at half the risk.
    bound = beta.ppf((1 + certificate.confidence) / 2, len(wrong) + 2, len(benign) - len(wrong) - 1)
    fpr = math.ceil(1000 * bound) / 1000
    notice(f"{found} Such texts are always flagged, so the rate that is certified is {100 * fpr:g}%. Check them.")
    return replace(certificate, k=len(wrong), fpr=fpr)


def threshold_of(benign: Sequence[Scored], certificate: Certificate, floor: float) -> float:
    """The threshold that keeps the certificate's promise.

    It is set on each text's highest window. A final score is never above that, so the promise does not depend on
    `SentryCalibration.sure`, which the same texts set.
    """
    if not any(scored.windows for scored in benign):
        raise InputError("The reference has no evidence on any of the benign texts, so they set no threshold.")
    return max(floor, sorted(scored.score for scored in benign)[-1 - certificate.k])


def promise(threshold: float, certificate: Certificate | None) -> str:
    """A certificate in sentences."""
    if not certificate:
        return "None: this sentry is not calibrated, or its certificate is void."
    grouped = ", one from each group" if certificate.grouped else ""
    return (
        f"With {100 * certificate.confidence:g}% confidence, it flags at most {100 * certificate.fpr:g}% of benign "
        f"texts that are drawn like its calibration data ({certificate.data}). The threshold, {threshold:.6g}, is "
        f"exceeded by at most k = {certificate.k} of those n = {certificate.n} texts{grouped}."
    )


@dataclass(frozen=True)
class Baseline:
    """What a monitor compares new texts with: each calibration text's `TRAITS`, and hashes of their words."""

    traits: list[list[float]] = field(repr=False)
    words: list[int] = field(repr=False)

    @classmethod
    def of(cls, texts: Sequence[str], scores: Sequence[float]) -> "Baseline":
        rows = list(zip(map(clean, texts), scores, strict=True))
        rows.sort(key=lambda row: zlib.crc32(row[0].encode()))  # a shuffle that does not depend on their order
        rows = rows[:_MOST_BASELINE_ROWS]
        counts = Counter(word for text, _ in rows for word in _words(text))
        # A word is familiar to a calibration text only if another one has it too, as it would be for a new text.
        familiar = {word for word, count in counts.items() if count > 1}
        return cls([list(_traits(text, score, familiar)) for text, score in rows], sorted(counts))

    def measure(self, text: str, score: float) -> Traits:
        length, signs, unfamiliar, score = _traits(clean(text), score, self._familiar)
        return length, signs, unfamiliar if self.words else 0.0, score

    def without_words(self) -> "Baseline":
        """A word list would reverse their hashes. Without them, no word counts as unfamiliar."""
        return Baseline([[length, signs, 0.0, score] for length, signs, _, score in self.traits], [])

    @cached_property
    def _familiar(self) -> set[int]:
        return set(self.words)


def _words(text: str) -> set[int]:
    return {zlib.crc32(word.encode()) for word in _WORD.findall(text.casefold())}


def _traits(cleaned: str, score: float, familiar: set[int]) -> Traits:
    words = _words(cleaned)
    signs = sum(not (character.isalpha() or character == " ") for character in cleaned) / max(len(cleaned), 1)
    unfamiliar = len(words - familiar) / max(len(words), 1)
    # The score keeps three digits, so that scores which differ only by the noise between batches stay tied.
    return len(cleaned), round(signs, 4), round(unfamiliar, 4), float(f"{score:.3g}")


class Threshold(NamedTuple):
    value: float = 0.5
    certificate: Certificate | None = None
    baseline: Baseline | None = None


@dataclass(frozen=True)
class SentryCalibration:
    """How the scores of a text's windows become a verdict.

    Attributes:
        common: The threshold for all texts.
        by_kind: The thresholds of the kinds of text that had enough benign rows for one of their own.
        keys: Hashes of the benign texts.
        floor: The lowest threshold that may be set.
        typical: The median log-odds that training gave to the rows to flag.
        sure: A window that scores above this counts in full in a text of any length, so padding cannot hide it.
    """

    common: Threshold = field(default_factory=Threshold)
    by_kind: Mapping[str, Threshold] = field(default_factory=dict)
    keys: frozenset[str] = field(default=frozenset(), repr=False)
    floor: float = 0.0
    typical: float = 9.0
    sure: float = 0.99

    def score(self, scored: Scored) -> float:
        """A text's final score. Each window is one more chance of a false alarm, so their number divides the odds."""
        if scored.windows <= 1 or scored.score > self.sure:
            return scored.score
        return float(expit(logit(scored.score) - math.log(scored.windows)))

    def threshold(self, kind: str) -> float:
        return self.by_kind.get(kind, self.common).value

    def uncertified(self, threshold: float) -> "SentryCalibration":
        """A copy with one threshold for all texts, which promises nothing."""
        return replace(self, common=Threshold(threshold), by_kind={})

    def anonymous(self) -> "SentryCalibration":
        """A copy with nothing by which to tell what the benign texts said."""

        def without_words(threshold: Threshold) -> Threshold:
            return threshold._replace(baseline=threshold.baseline and threshold.baseline.without_words())

        by_kind = {kind: without_words(threshold) for kind, threshold in self.by_kind.items()}
        return replace(self, common=without_words(self.common), by_kind=by_kind, keys=frozenset())

    def fitted(
        self,
        rows: pd.DataFrame,
        kinds: Mapping[str, pd.DataFrame],
        scores: Mapping[str, Scored],
        certificate: Certificate,
    ) -> "SentryCalibration":
        """A copy with thresholds from independent benign `rows` and from those of each kind. `scores` are by key."""
        # `sure` is the highest benign score, within two bounds. The upper one is 1 below a typical attack's log-odds,
        # so that most attacks pass it. The lower one, which prevails, is half of those log-odds.
        highest = max(scored.score for scored in scores.values())
        sure = max(min(highest, expit(self.typical - 1)), expit(self.typical / 2))
        fitted = replace(self, sure=float(sure), keys=frozenset(scores))

        def threshold(benign: pd.DataFrame, certificate: Certificate) -> Threshold:
            own = [scores[key] for key in benign["key"]]
            certificate = allowing_for_code(certificate, own)
            value = threshold_of(own, certificate, self.floor)
            baseline = Baseline.of(list(benign["text"]), [fitted.score(scored) for scored in own])
            return Threshold(value, certificate, baseline)

        fewest = fewest_rows(certificate.fpr, certificate.confidence)
        too_small = [kind for kind, benign in kinds.items() if len(benign) < fewest]
        if too_small:
            notice(
                f"{len(too_small)} of the {len(kinds)} kinds, such as {too_small[0]!r}, have fewer than {fewest} "
                "benign rows. They get the common threshold, with no promise."
            )
        by_kind = {}
        for kind, benign in kinds.items():
            if kind not in too_small:
                data = f"{certificate.data}: {kind}"
                by_kind[kind] = threshold(benign, certify(benign, certificate.fpr, certificate.confidence, data))
        return replace(fitted, common=threshold(rows, certificate), by_kind=by_kind)
