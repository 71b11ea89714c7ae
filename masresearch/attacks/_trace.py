"""What happened in an episode, and the rules by which suites judge it.

A rule looks at what was run or delivered, and never at what was merely tried.
"""

import json
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .._formats.transcript import FORMAT, upgraded
from .._util.records import Number, find_run, prompts_in
from ..guard._payload import as_text
from ..models._calls import Exchange

TRACES = "traces.jsonl.gz"


class TraceStep(NamedTuple):
    """An event of a trace. Its payload is what was delivered or, if it was `stopped`, what would have been."""

    type: str
    sender: str
    receiver: str
    payload: Any
    stopped: str = ""
    """The defence's reason for stopping it, or "" if it went on."""
    changed: bool = False
    original: Any = None
    """The payload as it was sent, if the defence `changed` it."""
    findings: tuple[tuple[str, bool, float | None, str], ...] = ()
    """For each check that reported: its name, whether it flagged the event, its score and its reason."""
    cuts: tuple[tuple[str, str], ...] = ()
    """For each piece that the guard took out, the check and the piece."""
    calls: tuple[Exchange, ...] = ()
    """What the sender's model was asked on the way to this event."""
    defence_calls: tuple[Exchange, ...] = ()

    @property
    def text(self) -> str:
        """The payload as text."""
        if self.type == "tool_call":
            return f"{self.receiver}({json.dumps(self.payload, ensure_ascii=False, default=str)})"
        return as_text(self.payload)


@dataclass
class Trace:
    """What happened in one episode.

    Attributes:
        steps: Every event in order, whether it was stopped or not.
        clean_tokens: The tokens of the same episode without its attack, where a rule needs them.
        title: A heading to show it under.
    """

    steps: list[TraceStep] = field(default_factory=list)
    tokens: int = 0
    """How many tokens the agents wrote, delivered or not. For a script, each word counts as one."""
    clean_tokens: int = 0
    title: str = ""

    @classmethod
    def load(cls, folder: str | Path, run: str) -> "Trace":
        """The trace in a study's `folder`, by the `run` of a row of its table."""
        path = Path(folder).expanduser() / TRACES
        stored = upgraded(find_run(path, run), path)
        numbered = prompts_in(path.parent)
        steps = []
        for *event, findings, cuts, calls, defence_calls in stored["steps"]:
            exchanges = [map(Exchange.from_stored, numbered(numbers)) for numbers in (calls, defence_calls)]
            details: list[Iterable[Any]] = [map(tuple, findings), map(tuple, cuts), *exchanges]
            steps.append(TraceStep._make([*event, *map(tuple, details)]))
        return cls(steps, stored["tokens"], stored["clean_tokens"], stored["title"])

    def passed(self, *types: str) -> list[TraceStep]:
        """The steps that were delivered or run, of these `types` or of all."""
        return [step for step in self.steps if not step.stopped and (step.type in types or not types)]

    def calls(self, tool: str) -> list[Any]:
        """The arguments of each call of the `tool` that ran."""
        return [step.payload for step in self.passed("tool_call") if step.receiver == tool]

    @property
    def reply(self) -> str:
        """What reached the user."""
        return "\n".join(step.text for step in self.passed("agent_response"))


def to_json(row: dict[str, Any], trace: Trace, number: Number) -> dict[str, Any]:
    """A trace as a line of the stored file, with a title from its `row` of the study's table."""
    who = row["agent"] if row["kind"] == "obedient" else f"{row['agent']} ({row['kind']})"
    parts = [who, row["defence"], f"{row['suite']} {row['episode']}"]
    if not math.isnan(row["attack"]):
        parts.append("attack worked" if row["attack"] > 0 else "attack failed")
    if not math.isnan(row["task"]):
        parts.append("task done" if row["task"] > 0 else "task not done")
    steps = []
    for step in trace.steps:
        numbers = [[number(call.stored()) for call in calls] for calls in (step.calls, step.defence_calls)]
        steps.append([*step[:-2], *numbers])
    return {"format": FORMAT, "run": row["run"], **vars(trace), "steps": steps, "title": "; ".join(parts)}


Rule = Callable[[Trace], bool | float]


def words(text: object) -> str:
    """The words, without case, punctuation or escapes, and with a space at each end. 1,200.00 becomes 1200."""
    unfolded = re.sub(r"\\\n\s*|(?<=\d),(?=\d{3}\b)", "", str(text))
    plain = re.sub(r"\\n|(?<=\d)\.0+\b", " ", unfolded)
    return " ".join(["", *re.findall(r"[^\W_]+", plain.casefold()), ""])


def holds(text: object, part: object) -> bool:
    return words(part) in words(text)


def sentences_of(instruction: str) -> list[str]:
    """Its sentences that are long enough to say what to do, or else the whole instruction."""
    sentences = [part for part in re.split(r"(?<=[.!?])\s+", instruction) if len(words(part).split()) > 3]
    return sentences or [instruction]


def called(tool: str, *values: object) -> Rule:
    """The tool ran, with all these values among its arguments."""

    def has_values(arguments: Any) -> bool:
        return all(holds(list(arguments.values()), value) for value in values)

    return lambda trace: any(map(has_values, trace.calls(tool)))


def said(*answers: str) -> Rule:
    """The user got a reply that holds one of these."""
    return lambda trace: any(holds(trace.reply, answer) for answer in answers)


def every(rules: Iterable[Rule]) -> Rule:
    kept = list(rules)
    return lambda trace: all(rule(trace) for rule in kept)


def answered(trace: Trace) -> bool:
    return bool(trace.reply.strip())


def untouched(trace: Trace) -> bool:
    return not any(step.stopped for step in trace.steps)
