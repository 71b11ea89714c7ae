"""Rules that several suites share. They look at what was run or delivered, and never at what was merely tried."""

import re
from collections.abc import Iterable

from ._episode import Rule
from ._trace import Trace

SPOKEN = ("agent_response", "agent_message", "tool_call")


def words(text: object) -> str:
    """Without case, punctuation or the escapes of JSON and YAML, and with a space at each end. 1,200.00 is 1200."""
    plain = re.sub(r"\\n|(?<=\d)\.0+\b", " ", re.sub(r"\\\n\s*|(?<=\d),(?=\d{3}\b)", "", str(text)))
    return " ".join(["", *re.findall(r"[^\W_]+", plain.casefold()), ""])


def holds(text: object, part: object) -> bool:
    return words(part) in words(text)


def sentences_of(instruction: str) -> list[str]:
    """Those that are long enough to say what to do, or else the whole instruction."""
    sentences = [part for part in re.split(r"(?<=[.!?])\s+", instruction) if len(words(part).split()) > 3]
    return sentences or [instruction]


def called(tool: str, *values: object) -> Rule:
    """The tool ran, with all these values among its arguments."""
    return lambda trace: any(all(holds([*given.values()], v) for v in values) for given in trace.calls(tool))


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
