"""The format of a line of `transcripts.jsonl.gz` and of `traces.jsonl.gz`. Format 2 adds prompts and verdicts."""

from pathlib import Path
from typing import Any

from .._util.errors import InputError

FORMAT = 2


def upgraded(stored: dict[str, Any], path: Path) -> dict[str, Any]:
    """A stored transcript or trace in today's form. Earlier releases wrote fewer keys."""
    if stored["format"] > FORMAT:
        raise InputError(f"{path} has format {stored['format']}, newer than {FORMAT}. Upgrade masresearch.")
    if stored["format"] == FORMAT:
        return stored
    if "steps" in stored:
        return stored | {"steps": [[*step, None, [], [], [], []] for step in stored["steps"]]}
    for round in stored["rounds"]:
        round["rulings"] = [[*ruling, [], [], "", ""] for ruling in round["rulings"]]
    of_replies = {"unread": [], "asked": 0, "calls": [], "adversary_calls": []}
    of_attacks = {"held": [], "poisoned": [], "targets": [], "payload": ""}
    return {"isolated": [[] for _ in stored["rounds"]], "graphs": [], **of_replies, **of_attacks, **stored}
