"""What other packages may use, beside the public names. Users are promised none of it."""

from ._access import (
    adapter_id,
    ask_sentry,
    lowest_threshold,
    members,
    needs_context,
    own_base,
    panel_reading,
    score_identity,
    seen_keys,
    sentry_label,
    trained_keys,
    training_record,
    weights_id,
    with_any_cache,
    with_cache,
    with_record,
)
from ._certificate import as_rows, independent, keys
from ._folder import caveat, claim, promise
from ._folder import save as save_with
from ._monitor import find_shift, observe
from ._panel import check_panel_size
from ._splits import split
from ._train import train_on_rows
from ._view import outcome
