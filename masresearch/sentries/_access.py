"""What the rest of the package may know of a sentry, or do with one, beyond what users can."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._retrieval.reference import Reference
from .._util.seeds import digest
from ..models._internal import Cache, charge
from ._panel import Panel
from ._sentry import Sentry
from ._verdict import Verdict


async def ask_sentry(sentry: Sentry, text: str) -> Verdict:
    """A check that shares a batch with those of every other coroutine."""
    (verdict,) = await sentry._queue(text)
    charge(sentry._usage(verdict))
    return verdict


def members(panel: Panel) -> list[Sentry]:
    """Each with the panel's threshold."""
    return panel._members


def panel_reading(panel: Panel, reference: Reference) -> Panel:
    return panel._reading(reference)


def with_cache(sentry: Sentry, cache: Cache | None) -> Sentry:
    return replace(sentry, _cache=cache)


def training_record(sentry: Sentry) -> dict[str, Any]:
    return sentry._training


def with_record(sentry: Sentry, **more: Any) -> Sentry:
    return replace(sentry, _training=sentry._training | more)


def needs_context(sentry: Sentry) -> bool:
    return sentry._reader.context


def lowest_threshold(sentry: Sentry) -> float:
    return sentry._reader.floor


def weights_id(sentry: Sentry) -> str | None:
    return sentry._weights


def adapter_id(sentry: Sentry) -> str | None:
    return sentry._adapter.id if sentry._adapter else None


def score_identity(sentry: Sentry) -> tuple[object, ...]:
    """All that decides a score, apart from the reference."""
    return sentry.revision, sentry._weights, sentry._reader


def seen_keys(sentry: Sentry) -> frozenset[str]:
    """Of the rows that it was trained or calibrated on."""
    return sentry._trained_on | sentry._calibrated_on


def trained_keys(sentry: Sentry) -> frozenset[str]:
    return sentry._trained_on


def own_base(name: str, revision: str) -> Any:
    """A base model that no sentry shares. It loads torch."""
    from ._base import Base

    return Base(name, revision)


def with_any_cache(sentry: Sentry, cache: Cache) -> Sentry:
    return sentry if sentry._cache else with_cache(sentry, cache)


def sentry_label(pool: Sequence[Sentry], threshold: float) -> str:
    """For a table: it differs wherever the verdicts could, the reference apart."""
    return f"{len(pool)} × {Path(pool[0].base).name} {digest([[s.revision, s._weights] for s in pool], threshold)[:8]}"
