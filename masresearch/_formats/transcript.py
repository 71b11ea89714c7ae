"""The format of a line of `transcripts.jsonl.gz`."""

from pathlib import Path
from typing import Any

from .._util.errors import InputError

FORMAT = 1


def upgraded(stored: dict[str, Any], path: Path) -> dict[str, Any]:
    """A stored transcript in today's form. Earlier releases wrote fewer keys."""
    if stored["format"] > FORMAT:
        raise InputError(f"{path} has format {stored['format']}, newer than {FORMAT}. Upgrade masresearch.")
    of_replies = {"unread": [], "asked": 0}
    of_attacks = {"held": [], "poisoned": [], "targets": [], "payload": ""}
    return {"isolated": [[] for _ in stored["rounds"]], "graphs": [], **of_replies, **of_attacks, **stored}
