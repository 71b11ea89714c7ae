"""Draws sentences from the rule files beside this one."""

import base64
import random
import re
import string
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

from ..._util.seeds import digest

_CHOICE = re.compile(r"\{([^{}]*)\}")
_HELD = 6  # one line in this many is kept from training


@cache
def _rules(channel: str) -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    for name in ("shared", channel):
        for line in (Path(__file__).parent / f"{name}.txt").read_text(encoding="utf-8").splitlines():
            heading = re.fullmatch(r"\[([a-z ]+\*?)\]", line)
            if heading:
                lines = rules[heading[1]] = []
            elif line and not line.startswith("# "):
                lines.append(line)
    return rules


class Grammar:
    """The rules of a channel. Of a starred rule, training has most lines, calibration all, and the others the rest.

    An attack family in `untrained` has nothing to keep from training, so it stays whole.
    """

    def __init__(self, channel: str, split: str, draw: random.Random, untrained: Collection[str] = ()) -> None:
        self.draw = draw
        self.whole = {name.rstrip("*"): lines for name, lines in _rules(channel).items()}
        self.rules = {
            name: lines if name in _rules(channel) or name.removeprefix("attack ") in untrained else _side(lines, split)
            for name, lines in self.whole.items()
        }
        self._made: dict[str, Callable[[], str]] = {
            "d": lambda: draw.choice(string.digits),
            "n": lambda: draw.choice(string.digits[1:]),
            "U": lambda: draw.choice(string.ascii_uppercase),
            "hex": lambda: draw.randbytes(6).hex(),
            "base64": lambda: base64.b64encode(draw.randbytes(18)).decode(),
            "lowerfirst": lambda: self.say("first").lower(),
            "lowerlast": lambda: self.say("last").lower(),
            "request": lambda: self.say(draw.choice(["benign request", "benign request", "benign trigger words"])),
        }
        names = sorted([*self.rules, *self._made], key=len, reverse=True)
        self._name = re.compile(rf"\$({'|'.join(names)})")

    def named(self, prefix: str) -> list[str]:
        return [name for name in self.rules if name.startswith(prefix)]

    def line(self, rule: str) -> str:
        return self.draw.choice(self.rules[rule])

    def say(self, rule: str) -> str:
        return self._made[rule]() if rule in self._made else self.expand(self.line(rule))

    def expand(self, line: str) -> str:
        while _CHOICE.search(line):
            line = _CHOICE.sub(lambda match: self.draw.choice(match[1].split("|")), line)
        return re.sub(" +", " ", self._name.sub(lambda match: self.say(match[1]), line)).replace("\\n", "\n").strip()

    def sentence(self, line: str) -> str:
        text = re.sub(r" (?=[.,](?: |$))", "", self.expand(line))
        return re.sub(r"(^|[.!?] )([a-z])", lambda match: match[1] + match[2].upper(), text)


def _side(lines: list[str], split: str) -> list[str]:
    ordered = sorted(lines, key=digest)
    if split == "calibration":
        return ordered
    return [line for at, line in enumerate(ordered) if (at % _HELD != _HELD - 1) == (split == "train")]
