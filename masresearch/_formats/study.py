"""A study file, and the columns of its table, from when the pipeline had switches that are now gone."""

import warnings
from collections.abc import Mapping
from typing import Any

_RETIRED = ("claims_only", "claims_too", "doubt", "escalate_abstentions")
RETIRED_COLUMNS = [key.replace("_", " ") for key in _RETIRED]
"""In a stored table they are still settings of its defences."""


def upgrade_defence(keys: Mapping[str, Any]) -> dict[str, Any]:
    for key in _RETIRED:
        if key in keys:
            message = f"`{key}` is left out: sentries now read every vote and its text apart, and peers judge the rest."
            warnings.warn_explicit(message, UserWarning, "masresearch", 0)
    return {key: value for key, value in keys.items() if key not in _RETIRED}
