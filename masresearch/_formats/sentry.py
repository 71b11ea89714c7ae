"""A sentry's sentry.json and rows.json.

Format 2 added the hashes of the other files, the reader's settings, thresholds by kind, and rows.json. Format 3 stood
for a quantised sentry. Format 4 added `flag` and `detector`, which a sentry has only if it needs them. Format 5
added sentries that label tokens, `layers`, `needs evidence`, `code decides`, and the probes of a function.
"""

from typing import Any

FORMAT = 5
_READER_OF_FORMAT_1 = {"window": 64, "floor": 0.0, "context": False, "typical": 9.0, "sure": 0.99}


def upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """A sentry.json of any format, as today's."""
    # An earlier sentry was certified with code's findings as mere scores, so they stay so.
    upgraded = {"needs evidence": False, "code decides": False, **stored, "format": FORMAT}
    if stored["format"] == 1:
        upgraded.update(hashes={}, reader=dict(_READER_OF_FORMAT_1), thresholds={})
    if "int8" not in stored:
        upgraded["int8"] = stored["format"] == 3 or "model_int8.onnx" in upgraded["hashes"]
    return upgraded


def upgrade_rows(rows: dict[str, Any]) -> dict[str, Any]:
    """A rows.json with all of today's keys. A sentry of format 1 has no such file, and so gives no keys."""
    return {"trained on": [], "calibrated on": [], "baseline": None, "baselines": {}, **rows}
