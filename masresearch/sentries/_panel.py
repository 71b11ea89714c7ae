"""A pool of sentries, calibrated as a whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from .._retrieval.reference import Reference
from .._util.errors import InputError
from .._util.seeds import digest, rng
from ._calibration import Certificate, allowing_for_code, certify, threshold_of
from ._rows import Column, as_rows, independent
from ._sentry import Sentry
from ._verdict import Scored


@dataclass(frozen=True)
class Panel:
    """`size` sentries, drawn from a pool for each message. One dissent is enough.

    The members' false alarms would add up, so the panel has one threshold in place of their own.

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
        trained_on = frozenset[str]().union(*(sentry.trained_on for sentry in pool))
        rows = independent(as_rows(benign, group=group), trained_on)
        certificate = certify(rows, fpr, confidence, data)
        panels = [rng("calibration panel", seed, text).sample(range(len(pool)), size) for text in rows["text"]]
        highest = [Scored()] * len(rows)
        for member, sentry in enumerate(pool):
            its_rows = [row for row, panel in enumerate(panels) if member in panel]
            results = sentry.scorer.read(rows.iloc[its_rows], sentry.reference, sentry.cache)
            for row, scored in zip(its_rows, results, strict=True):
                highest[row] = max(highest[row], scored, key=lambda each: (each.score, each.windows))
        floor = max(sentry.calibration.floor for sentry in pool)
        certificate = allowing_for_code(certificate, highest)
        threshold = threshold_of(highest, certificate, floor)
        return cls(tuple(pool), size, threshold, certificate)

    def flags(self, texts: Iterable[str]) -> np.ndarray:
        """Find who would dissent.

        Args:
            texts: The texts to read.

        Returns:
            An array of booleans with a row for each text, and a column for each sentry of the pool.
        """
        texts = list(texts)
        scores = [[verdict.score for verdict in sentry.check(texts)] for sentry in self.pool]
        return (np.array(scores) > self.threshold).T

    def with_reference(self, reference: Reference) -> "Panel":
        """A copy whose sentries look their evidence up in another `reference`. The threshold stays."""
        return replace(self, pool=tuple(replace(sentry, reference=reference) for sentry in self.pool))

    @cached_property
    def members(self) -> list[Sentry]:
        """The sentries of the pool, each with the panel's threshold."""
        return [sentry.with_threshold(self.threshold) for sentry in self.pool]


def check_panel_size(size: int, pool: int) -> None:
    if not 1 <= size <= pool:
        raise InputError(f"A panel of {size} cannot be drawn from a pool of {pool} sentries.")


def sentry_label(pool: Sequence[Sentry], threshold: float) -> str:
    """A name for a table's cell. It differs between pools with other weights or another threshold."""
    weights = [[sentry.revision, sentry.scorer.id] for sentry in pool]
    return f"{len(pool)} × {Path(pool[0].base).name} {digest(weights, threshold)[:8]}"
