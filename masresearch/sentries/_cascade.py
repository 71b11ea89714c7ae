"""Two sentries in a row, as one scorer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from .._retrieval.reference import Reference
from .._util.errors import InputError
from .._util.seeds import digest
from ..models._cache import Cache
from ..models._usage import Usage, charge
from ._calibration import SentryCalibration
from ._evidence import Part
from ._scorers import Classifier, Scorer, Tagger, unread
from ._tokens import Pair, Reading
from ._verdict import Scored

_EDGE = 1e-12  # how near to 0 or 1 a score may come when it is turned into log-odds


class SentryParts(Protocol):
    """A `Sentry`, for the modules that `Sentry` itself imports."""

    @property
    def scorer(self) -> Scorer: ...
    @property
    def reference(self) -> Reference | None: ...
    @property
    def calibration(self) -> SentryCalibration: ...
    @property
    def training(self) -> dict[str, Any]: ...
    @property
    def trained_on(self) -> frozenset[str]: ...
    @property
    def cache(self) -> Cache | None: ...
    @property
    def identity(self) -> tuple[object, ...]: ...


@dataclass(frozen=True, kw_only=True)
class Cascade(Scorer):
    """Two sentries in a row. The second reads the texts whose first score is within the band."""

    kind = "cascade"
    first: SentryParts
    second: SentryParts
    band: tuple[float, float]

    @property
    def id(self) -> str:
        stages = [(stage.scorer.base, *stage.identity) for stage in (self.first, self.second)]
        return digest(self.kind, stages, self.band)[:16]

    def parts(self, text: str, context: str, reference: Reference | None) -> list[Part]:
        scorer = self.first.scorer
        return scorer.parts(text, context if scorer.needs_context else "", reference)

    def warm_up(self, cache: Cache | None) -> None:
        second = self.second.scorer
        if isinstance(second, Classifier):
            second.read_pairs([("", "Ready.")], False, cache or self.second.cache)
        second.warm_up(cache)

    def settings(self) -> dict[str, Any]:
        return {"band": self.band}

    def _read(self, rows: pd.DataFrame, reference: Reference | None, cache: Cache | None) -> list[Scored]:
        low, high = self.band
        results = self._read_stage(self.first, rows, reference, cache)
        unsure = [row for row, scored in enumerate(results) if scored.windows and low <= scored.score <= high]
        seconds = self._read_stage(self.second, rows.iloc[unsure], reference, cache)
        for row, second in zip(unsure, seconds, strict=True):
            first = results[row]
            spent = Usage()
            spent.add(first.spent or Usage())
            spent.add(second.spent or Usage())
            final = self._scaled_into_band(second) if second.windows else first
            results[row] = final._replace(tokens=spent.tokens, seconds=spent.seconds, spent=spent)
        return results

    def _read_stage(
        self, stage: SentryParts, rows: pd.DataFrame, reference: Reference | None, cache: Cache | None
    ) -> list[Scored]:
        """One stage's final scores. A stage that shares the cascade's reference follows it to another one."""
        if not len(rows):
            return []
        if stage.reference is not self.first.reference:
            reference = stage.reference
        if not stage.scorer.needs_context:
            rows = rows.drop(columns="context", errors="ignore")
        results = []
        for scored in stage.scorer.read(rows, reference, cache or stage.cache):
            if isinstance(stage.scorer, Classifier):  # the other scorers charge their own calls
                spent = stage.scorer.usage(scored.tokens, scored.seconds)
                charge(spent)
                scored = scored._replace(spent=spent)
            results.append(scored._replace(score=stage.calibration.score(scored), windows=min(scored.windows, 1)))
        return results

    def _scaled_into_band(self, scored: Scored) -> Scored:
        """The second sentry orders the texts within the band, and they keep their place among all other texts."""
        low, high = self.band
        parts = tuple(part._replace(score=low + (high - low) * (part.score or 0)) for part in scored.parts)
        return scored._replace(score=low + (high - low) * scored.score, parts=parts)


@dataclass(frozen=True, kw_only=True)
class TaggerCascade(Cascade):
    """Two sentries that label tokens. The second reads only the windows whose first score is within the band.

    Such a window gets the mean of the two log-odds, as the two models seldom make the same mistake.
    """

    labels_tokens = True

    def _read(self, rows: pd.DataFrame, reference: Reference | None, cache: Cache | None) -> list[Scored]:
        low, high = self.band
        first = self.first.scorer
        second = self.second.scorer
        assert isinstance(first, Tagger) and isinstance(second, Tagger)
        texts = list(self.parts_of(rows, reference))
        firsts = first.read_pairs(unread(*texts), False, cache or self.first.cache)
        unsure = [pair for pair, reading in firsts.items() if low <= reading.score <= high]
        seconds = second.read_pairs(unsure, False, cache or self.second.cache)
        readings = firsts | {pair: _together(firsts[pair], seconds[pair]) for pair in unsure}
        results = []
        for parts in texts:
            spent = _usage(first, parts, firsts)
            spent.add(_usage(second, parts, seconds))
            charge(spent)
            results.append(first.scored(parts, readings)._replace(spent=spent))
        return results


def checked_band(band: tuple[float, float]) -> tuple[float, float]:
    low, high = band
    if not 0 <= low < high <= 1:
        raise InputError(f"The band must be two scores from 0 to 1, the lower one first, not {band}.")
    return float(low), float(high)


def cascade_of(first: SentryParts, second: SentryParts, **fields: Any) -> Cascade:
    both_tag = isinstance(first.scorer, Tagger) and isinstance(second.scorer, Tagger)
    return (TaggerCascade if both_tag else Cascade)(first=first, second=second, **fields)


def _together(first: Reading, second: Reading) -> Reading:
    """It marks what either model takes for an injection, or else what the surer of them points to."""
    both = (first, second)
    log_odds = logit(np.clip([first.score, second.score], _EDGE, 1 - _EDGE))
    least = min(0.5, max(first.score, second.score))
    runs = sorted((start, end) for reading in both if reading.score >= least for start, end in reading.runs)
    return Reading(float(expit(log_odds.mean())), first.tokens + second.tokens, first.seconds + second.seconds, runs)


def _usage(scorer: Classifier, parts: Sequence[Part], readings: Mapping[Pair, Reading]) -> Usage:
    read = [readings[pair] for pair in unread(parts) if pair in readings]
    return scorer.usage(sum(reading.tokens for reading in read), sum(reading.seconds for reading in read))
