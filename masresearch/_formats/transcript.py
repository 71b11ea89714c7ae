"""The format of a line of `transcripts.jsonl.gz`."""

from pathlib import Path
from typing import Any

from .._util.errors import InputError

FORMAT = 1


def upgraded(stored: dict[str, Any], path: Path) -> dict[str, Any]:
    """A stored transcript in today's form. Earlier releases wrote no `unread`, and 0.1.0 no `isolated`."""
    if stored["format"] > FORMAT:
        raise InputError(f"{path} has format {stored['format']}, newer than {FORMAT}. Upgrade masresearch.")
    return {"isolated": [[] for _ in stored["rounds"]], "unread": [], "asked": 0, **stored}
