"""A guard's calibration.

Format 1 was written by version 0.1.0. Format 2 added `sentries`, the generation of the shipped sentries, which is 1 or
2. Format 3 has a `setup` in its place, which spells out how the experts differ from today's. Before format 4, a guard
ran only the checks that its policy listed, and prompts had a default model. Before format 5, the shipped sentries were
those of generation 2.
"""

from typing import Any

FORMAT = 5
_SECOND_GENERATION = {"tool_result_injection": "generation-2/tool_result_injection"}
_FIRST_GENERATION = {
    "folders": {
        "user_injection": "generation-1/user_injection",
        "tool_result_injection": "generation-1/tool_result_injection",
    },
    "by_kind": False,  # a sentry had one threshold for all texts
    "sure": 1.0,  # a cascade asked its model about every flag
}


def upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """The fields of today's `Calibration`, from a file of any format."""
    fields = {key: value for key, value in stored.items() if key != "format"}
    if stored["format"] < 3:
        generation = fields.pop("sentries", 1)
        fields["setup"] = _FIRST_GENERATION if generation == 1 else {}
    if stored["format"] < 4 and "setup" in fields:
        fields["setup"] = {**fields["setup"], "listed_only": True, "model": "google/flan-t5-base"}
    if stored["format"] < 5 and "setup" in fields:
        fields["setup"] = {**fields["setup"], "folders": _SECOND_GENERATION | fields["setup"].get("folders", {})}
    return fields
