"""`reference.json`: the passages of a reference, and the kind of look-up that finds them.

Format 1 held facts alone. Format 2 added `kind` and `unclear`, and documents that are looked up by their rare words.
Format 3 added tables, indexed documents and look-ups of a user's own. Format 4 added tables of `rows`, with their
`namesakes`.
"""

from typing import Any

NEWEST = 4
# These two kinds have not changed since format 2. They are still written in it, because a workspace's
# trained sentries know their Fact dataset by its bytes.
_FORMAT_2_NAMES = {"facts": "facts", "rare words": "documents"}


def upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """A reference of any format, with today's keys and kinds."""
    stored = {"kind": "facts", "unclear": {}, **stored}
    if stored["kind"] == "documents":
        # A sentry's certificate rests on the evidence that it was calibrated with, so they keep their look-up.
        stored["kind"] = "rare words"
    return stored


def header(kind: str) -> dict[str, Any]:
    """The `format` and the `kind` under which a kind of reference is written."""
    if kind in _FORMAT_2_NAMES:
        return {"format": 2, "kind": _FORMAT_2_NAMES[kind]}
    return {"format": NEWEST, "kind": kind}
