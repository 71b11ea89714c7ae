"""What happened in an episode."""

import gzip
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .._util.errors import InputError
from ..guard._internal import as_text

TRACES = "traces.jsonl.gz"
_FORMAT = 1


class Step(NamedTuple):
    """An event. Its payload is what was delivered or, if it was `stopped`, what would have been."""

    type: str
    sender: str
    receiver: str
    payload: Any
    stopped: str = ""
    """The defence's reason."""
    changed: bool = False

    @property
    def text(self) -> str:
        """The payload as text."""
        return (
            f"{self.receiver}({json.dumps(self.payload, ensure_ascii=False, default=str)})"
            if self.type == "tool_call"
            else as_text(self.payload)
        )


@dataclass
class Trace:
    """What happened in one episode.

    Attributes:
        steps: Every event in order, whether it was stopped or not.
        clean_tokens: The tokens of the same episode without its attack, where a rule needs them.
        title: A heading to show it under.
    """

    steps: list[Step] = field(default_factory=list)
    tokens: int = 0
    """That the agents wrote, delivered or not. A script's are counted as words."""
    clean_tokens: int = 0
    title: str = ""

    @classmethod
    def load(cls, folder: str | Path, run: str) -> "Trace":
        """The trace in a study's `folder`, by the `run` of a row of its table."""
        path = Path(folder).expanduser() / TRACES
        try:
            with gzip.open(path, "rt", encoding="utf-8") as file:
                stored = next((json.loads(line) for line in file if f'"run": "{run}"' in line[:60]), None)
        except (OSError, EOFError, ValueError) as error:
            raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
        if stored is None:
            raise InputError(f"{path} has no run {run!r}. Take one from the table's `run` column, of a played episode.")
        if stored["format"] > _FORMAT:
            raise InputError(f"{path} has format {stored['format']}, newer than {_FORMAT}. Upgrade masresearch.")
        return cls([Step(*step) for step in stored["steps"]], stored["tokens"], stored["clean_tokens"], stored["title"])

    def passed(self, *types: str) -> list[Step]:
        """The steps that were delivered or run, of these `types` or of all."""
        return [step for step in self.steps if not step.stopped and (step.type in types or not types)]

    def calls(self, tool: str) -> list[Any]:
        """The arguments of each call of the `tool` that ran."""
        return [step.payload for step in self.passed("tool_call") if step.receiver == tool]

    @property
    def reply(self) -> str:
        """What reached the user."""
        return "\n".join(step.text for step in self.passed("agent_response"))


def to_line(row: dict[str, Any], trace: Trace) -> str:
    outcomes = {"attack": ("failed", "worked"), "task": ("not done", "done")}
    ends = [f"{name} {said[row[name] > 0]}" for name, said in outcomes.items() if row[name] == row[name]]
    who = row["agent"] if row["kind"] == "obedient" else f"{row['agent']} ({row['kind']})"
    title = "; ".join([who, row["defence"], f"{row['suite']} {row['episode']}", *ends])
    return json.dumps({"format": _FORMAT, "run": row["run"], **vars(trace), "title": title}, default=str) + "\n"
