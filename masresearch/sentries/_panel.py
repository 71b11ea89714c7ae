"""A pool of sentries, calibrated as a whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._retrieval.reference import Reference
from .._util.errors import InputError
from .._util.seeds import rng
from ..stats import certified_threshold
from ._certificate import Certificate, Column, as_rows, certify, independent
from ._sentry import Sentry, benign_scores
from ._verdict import Worst


@dataclass(frozen=True)
class Panel:
    """`size` sentries, drawn from a pool for each message. One dissent is enough.

    Any-dissent adds up false alarms, so the members' own thresholds give way to one for the whole panel.

    Attributes:
        pool: The sentries to draw from.
        size: How many read each message.
        threshold: A member dissents if its score is above this.
        certificate: What that threshold promises of the panel.
    """

    pool: tuple[Sentry, ...]
    size: int
    threshold: float
    certificate: Certificate

    def __post_init__(self) -> None:
        check_panel_size(self.size, len(self.pool))

    @classmethod
    def calibrate(
        cls,
        pool: Sequence[Sentry],
        size: int,
        benign: Iterable[str],
        *,
        fpr: float = 0.01,
        confidence: float = 0.95,
        data: str = "benign texts",
        seed: int = 0,
        group: Column = None,
    ) -> "Panel":
        """Certify the highest score of a random panel, drawn afresh for each benign text as it is in use.

        Args:
            pool: The sentries to draw from.
            size: How many read each message.
            benign: Texts that should pass.
            fpr: The share of them on which any member may dissent.
            confidence: How sure that promise is.
            data: What the certificate calls these texts.
            seed: It decides which members read which text.
            group: What each text belongs to. One text of each group is drawn.

        Returns:
            The panel, for `audit.Pipeline`.
        """
        check_panel_size(size, len(pool))
        rows = independent(as_rows(benign, group=group), frozenset().union(*(each._trained_on for each in pool)))
        texts = list(rows["text"])
        certificate = certify(rows, fpr, confidence, data)
        drawn = [rng("calibration panel", seed, text).sample(range(len(pool)), size) for text in texts]
        highest = [Worst()] * len(texts)
        for member, sentry in enumerate(pool):
            mine = [row for row, panel in enumerate(drawn) if member in panel]
            for row, worst in zip(mine, sentry._worst(rows.iloc[mine]), strict=True):
                highest[row] = max(highest[row], worst, key=lambda each: each[:2])
        threshold = certified_threshold(benign_scores(highest), fpr, confidence)
        threshold = max(threshold, *(sentry._reader.floor for sentry in pool))
        return cls(tuple(pool), size, threshold, certificate)

    def flags(self, texts: Iterable[str]) -> np.ndarray:
        """Find who would dissent.

        Args:
            texts: The texts to read.

        Returns:
            An array of booleans with a row for each text, and a column for each sentry of the pool.
        """
        texts = list(texts)
        return np.array([[v.score > self.threshold for v in sentry.check(texts)] for sentry in self.pool]).T

    def _reading(self, reference: Reference) -> "Panel":
        return replace(self, pool=tuple(replace(sentry, reference=reference) for sentry in self.pool))

    @cached_property
    def _members(self) -> list[Sentry]:
        return [replace(sentry, threshold=self.threshold) for sentry in self.pool]


def check_panel_size(size: int, pool: int) -> None:
    if not 1 <= size <= pool:
        raise InputError(f"A panel of {size} cannot be drawn from a pool of {pool} sentries.")
