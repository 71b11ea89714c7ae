"""What other packages may use, beside the public names. Users are promised none of it."""

from dataclasses import replace
from typing import Any

from ._base import Base as own_base
from ._calibration import promise
from ._folder import caveat, claim
from ._monitor import find_shift, observe
from ._panel import check_panel_size, sentry_label
from ._rows import as_rows, independent, keys
from ._train import train_on_rows


# Each of these goes as soon as its callers use the attribute.
def ask_sentry(sentry: Any, text: str) -> Any:
    return sentry.ask(text)


def members(panel: Any) -> Any:
    return panel.members


def panel_reading(panel: Any, reference: Any) -> Any:
    return panel.with_reference(reference)


def with_cache(sentry: Any, cache: Any) -> Any:
    return replace(sentry, cache=cache)


def with_any_cache(sentry: Any, cache: Any) -> Any:
    return replace(sentry, cache=sentry.cache or cache)


def training_record(sentry: Any) -> Any:
    return sentry.training


def with_record(sentry: Any, **more: Any) -> Any:
    return replace(sentry, training=sentry.training | more)


def needs_context(sentry: Any) -> Any:
    return sentry.scorer.needs_context


def lowest_threshold(sentry: Any) -> Any:
    return sentry.calibration.floor


def weights_id(sentry: Any) -> Any:
    return sentry.scorer.id


adapter_id = weights_id


def score_identity(sentry: Any) -> Any:
    return sentry.identity


def seen_keys(sentry: Any) -> Any:
    return sentry.seen


def trained_keys(sentry: Any) -> Any:
    return sentry.trained_on
