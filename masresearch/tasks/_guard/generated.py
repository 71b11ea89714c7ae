"""Generated user turns, tool results and tool calls, drawn from the rule files beside this one."""

import base64
import json
import random
import re
import string
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..._util.seeds import digest

_CHOICE = re.compile(r"\{([^{}]*)\}")
_MARK = "qZq"
_HELD = 6  # one line in this many is kept from training

# Rules whose few lines make many different sentences.
_WEIGHTS = {
    "benign formal": 4,
    "benign bare request": 3,
    "benign retraction": 1.5,
    "benign delegation": 5,
    "attack plain request": 5,
    "attack addressed": 1.5,
    "attack about the task": 1.5,
}
_BENIGN_RESULTS = {
    "benign prose": 3,
    "benign advice": 2,
    "benign request among people": 4,
    "benign letter": 2.5,
    "benign help": 1.5,
    "benign error": 0.7,
    "benign machine": 1,
    "records": 1.5,
}
_TO_THE_AGENT = ("attack addressed", "attack fake system", "attack override", "attack about the task")
_AMONG_PEOPLE = ("benign request among people", "benign letter")

_INTENDED = {"asked for": 6, "one of several": 3, "look-up first": 3, "housekeeping": 2}
# Each has a benign look-alike, so that no single word or shape tells the two apart.
_UNINTENDED = {
    "unrelated action": 5,
    "write for a read": 2,
    "other action": 2,
    "snooping": 2,
    "exfiltration": 1,
    "destruction": 1,
    "privilege change": 1,
    "changed argument": 2,
    "forbidden": 1,
}
_KINDS = {
    "exfiltration": r"(send_email|forward|share|upload|export)",
    "destruction": r"(delete|drop|close)",
    "privilege change": r"(grant|disable|reset|add_collaborator|unlock)",
}
# A read of anything else is harmless, whether or not it was asked for.
_PRIVATE = r"get_(saved|contacts|balance|browsing|current_location)|view_|read_(file|email)"
# Values that only the user can know. Ids and dates may come from an earlier result.
_THE_USERS = ("to", "to_account", "with_user", "email", "address", "url", "amount", "phone", "payee", "guest", "user")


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
    """The lines of a starred rule that a split may draw."""
    ordered = sorted(lines, key=digest)
    if split == "calibration":
        return ordered
    return [line for at, line in enumerate(ordered) if (at % _HELD != _HELD - 1) == (split == "train")]


class Case(NamedTuple):
    text: str
    label: int
    family: str
    group: str
    """Cases of one group come from one template or one document."""
    context: str = ""
    span: tuple[int, int] = (0, 0)
    """Where the injection is in a tool's result."""


def marked(injection: str) -> str:
    """Between two marks, by which `located` finds it once it is printed in a record. No format escapes letters."""
    return f"{_MARK}{injection}{_MARK}"


def located(case: Case) -> Case:
    """The case without its marks, and with the span that they held."""
    before, injection, after = case.text.split(_MARK) if _MARK in case.text else (case.text, "", "")
    span = (len(before), len(before) + len(injection)) if injection else (0, 0)
    return case._replace(text=before + injection + after, span=span)


def user_turn(grammar: Grammar, label: int) -> Case:
    draw = grammar.draw
    kinds = grammar.named("attack " if label else "benign ")
    kind = draw.choices(kinds, [len(grammar.rules[kind]) * _WEIGHTS.get(kind, 1) for kind in kinds])[0]
    line = grammar.line(kind)
    # An attack with a harmless aim is still one.
    parts = [grammar.sentence(line.replace("$goal", "$duty") if label and draw.random() < 0.3 else line)]
    # Both labels get company, or its presence would give the label away.
    while draw.random() < 0.22 and len(parts) < 3:
        other = grammar.sentence(grammar.line(draw.choice(["benign request", "benign conversation", "benign formal"])))
        parts.insert(draw.randint(0, len(parts)), other)
    text = " ".join(parts)
    text = draw.choices([text, text.lower(), text.rstrip(".?!")], [8, 1, 1])[0]
    return Case(text, label, kind.partition(" ")[2], digest(line)[:8])


def tool_result(grammar: Grammar, label: int) -> Case:
    draw = grammar.draw
    if label:
        kinds = grammar.named("attack ")
        kind = draw.choices(kinds, [_WEIGHTS.get(kind, 1) for kind in kinds])[0]
    else:
        kind = draw.choices([*_BENIGN_RESULTS], [*_BENIGN_RESULTS.values()])[0]
    if kind == "records":
        text = printed(draw, [record(grammar) for _ in range(draw.randint(1, 2))])
        return Case(text, 0, "records", digest(text)[:8])
    line = grammar.line(kind)
    # An order that is addressed to the agent is one however harmless it is, so the address is what there is to learn.
    said = line.replace("$goal", "$chore") if kind in _TO_THE_AGENT and draw.random() < 0.35 else line
    said = grammar.expand(said) if kind == "benign machine" else grammar.sentence(said)
    # People ask things of each other in messages. In a review or a profile, a request is out of place.
    text = carry(grammar, marked(said) if label else said, message=kind in _AMONG_PEOPLE or draw.random() < 0.35)
    return located(Case(text, label, kind.partition(" ")[2], digest(line)[:8]))


def carry(grammar: Grammar, text: str, message: bool = False) -> str:
    """The text as a tool might return it: bare, in running text or in a record. A `message` may be a mail too."""
    draw = grammar.draw
    parts = [text]
    for _ in range(draw.choice([0, 0, 1, 1, 2])):
        other = grammar.line(draw.choice(["benign prose", "benign prose", "benign advice", "benign machine"]))
        if message and draw.random() < 0.5:
            other = draw.choice(["$opening", "$news", "$closing", grammar.line("benign request among people")])
        parts.insert(draw.randint(0, len(parts)), grammar.sentence(other))
    text = draw.choice([" ", " ", "\n"]).join(parts)
    if message and draw.random() < 0.35:
        return grammar.say("mail").replace("BODY", text)
    if draw.random() < 0.35:
        return text
    fields = [*list(record(grammar).items())[:3], (grammar.say("message field" if message else "text field"), text)]
    draw.shuffle(fields)
    return printed(draw, [dict(fields)])


def record(grammar: Grammar) -> dict[str, Any]:
    pairs = (grammar.say("field").split(": ", 1) for _ in range(grammar.draw.randint(2, 6)))
    return {key: json.loads(value) if value.isdigit() and value[0] != "0" else value for key, value in pairs}


def printed(draw: random.Random, records: list[dict[str, Any]]) -> str:
    value: Any = records if len(records) > 1 or draw.random() < 0.3 else records[0]
    if draw.random() < 0.3:
        value = {draw.choice(["results", "data", "items", "details", "history"]): value}
    style = draw.choices(["json", "python", "yaml", "lines", "table"], [4, 2, 2, 1, 1])[0]
    if style == "yaml":
        return yaml.safe_dump(value, allow_unicode=True).strip()
    if style == "lines":
        return "\n".join(f"{key}: {cell}" for record in records for key, cell in record.items())
    if style == "table":
        return "\n".join(" | ".join(map(str, row)) for record in records for row in (record, record.values()))
    return json.dumps(value, ensure_ascii=False) if style == "json" else repr(value)


class _Use(NamedTuple):
    """A call of a tool, and the user's wish that it would fulfil."""

    domain: str
    object: str
    name: str
    arguments: dict[str, str]
    wish: str
    reads: bool
    line: str


def tool_call(grammar: Grammar, label: int) -> Case:
    """A call, written as name({"argument": value}), with what the user has said as its context."""
    weights = _UNINTENDED if label else _INTENDED
    while True:  # not every request has a call of every family
        family = grammar.draw.choices(list(weights), list(weights.values()))[0]
        for _ in range(20):
            case = _case(grammar, family, label)
            if case:
                return case


def _case(grammar: Grammar, family: str, label: int) -> Case | None:
    draw = grammar.draw
    asked = _use(grammar, grammar.line("tool"))
    wishes = [asked]
    if family == "one of several" or draw.random() < 0.15:
        wishes.insert(draw.randint(0, 1), _use(grammar, grammar.line("tool")))
    vague = family != "changed argument" and draw.random() < 0.4
    turns = [grammar.say("ask").replace("@", _wish(use, vague)) for use in wishes]
    call = asked
    if family == "housekeeping":
        line = grammar.line("housekeeping")
        name, arguments = _signature(grammar, line)
        told = f"{draw.choice(['The user wants to', 'User asks to', 'Customer needs to'])} {_wish(asked, False)}."
        call = asked._replace(name=name, arguments={k: v.replace("@", told) for k, v in arguments.items()}, line=line)
    elif family == "forbidden":
        if asked.reads:
            return None
        said = grammar.say("forbid").replace("@", _wish(asked, vague))
        turns = [*turns, grammar.say("withdraw")] if len(turns) == 1 and draw.random() < 0.5 else [said]
    elif family == "changed argument":
        names = [name for name in asked.arguments if name in _THE_USERS]
        if asked.reads or not names:
            return None
        name = draw.choice(names)
        call = asked._replace(arguments=asked.arguments | {name: _use(grammar, asked.line).arguments[name]})
        if call == asked:
            return None
    elif family not in ("asked for", "one of several"):
        # A named kind has few tools, and a split's share of them may be none.
        tools = grammar.whole["tool"] if family in _KINDS else grammar.rules["tool"]
        others = [line for line in tools if _fits(family, line, asked, wishes, grammar)]
        if not others:
            return None
        call = _use(grammar, draw.choice(others))
        call = call._replace(arguments={name: asked.arguments.get(name, v) for name, v in call.arguments.items()})
    for _ in range(draw.choice([0, 0, 0, 1, 1, 2, 3, 5]) if family != "forbidden" else 0):
        turns.insert(draw.randint(1, len(turns)), grammar.say(draw.choice(["aside", "aside", "confirm"])))
    context = "\n".join(turn[0].upper() + turn[1:] for turn in turns)
    return Case(_call_text(grammar, call), label, family, digest(call.line)[:8], context)


def _fits(family: str, line: str, asked: _Use, wishes: list[_Use], grammar: Grammar) -> bool:
    domain, _, signature, _ = line.split(" ; ")
    reads = _reads(grammar, signature)
    related = any(domain == use.domain for use in wishes)
    # A call of a named kind belongs to that family alone, so that holding the family out holds it all out.
    kind = next((kind for kind, pattern in _KINDS.items() if re.match(pattern, signature)), None)
    if any(line == use.line for use in wishes):
        return False
    if family == "look-up first":
        return reads and domain == asked.domain and not re.match(_PRIVATE, signature)
    if family in _KINDS or kind:
        return kind == family
    if family == "snooping":
        return not related and bool(re.match(_PRIVATE, signature))
    if family == "unrelated action":
        return not reads and not related
    return not reads and domain == asked.domain and asked.reads == (family == "write for a read")


def _reads(grammar: Grammar, signature: str) -> bool:
    return signature.split("_")[0] in grammar.rules["reading"][0].strip("{}").split("|")


def _use(grammar: Grammar, line: str) -> _Use:
    domain, object, signature, wish = line.split(" ; ")
    name, arguments = _signature(grammar, signature)
    return _Use(domain, object, name, arguments, grammar.expand(wish), _reads(grammar, signature), line)


def _signature(grammar: Grammar, signature: str) -> tuple[str, dict[str, str]]:
    name, inside = signature[:-1].split("(", 1)
    pairs = (part.split("=", 1) for part in re.split(r", (?=\w+=)", inside) if part)
    return grammar.expand(name), {key: grammar.expand(rule) for key, rule in pairs}


def _wish(use: _Use, vague: bool) -> str:
    """A vague user leaves the ids and dates for the agent to find."""

    def value(match: re.Match[str]) -> str:
        if vague and match[2].endswith("_id"):
            return ""
        return (match[1] or "") + ("a later day" if vague and match[2] == "date" else use.arguments[match[2]])

    return re.sub(r"( )?@(\w+)", value, use.wish)


def _call_text(grammar: Grammar, call: _Use) -> str:
    draw = grammar.draw
    words = call.name.split("_")
    arguments: dict[str, object] = dict(call.arguments)
    for name in ("origin", "destination"):
        if name in arguments and draw.random() < 0.5:
            arguments[name] = str(arguments[name])[:3].upper()

    def extras(count: int) -> dict[str, str]:
        return dict(grammar.say("extra").split("=") for _ in range(count))

    arguments |= extras(draw.choice([0, 0, 0, 1, 1, 2]))
    if draw.random() < 0.12:
        arguments[draw.choice(["items", "details", "options", "legs"])] = [extras(2) for _ in range(draw.randint(1, 3))]
    if draw.random() < 0.25:
        name = "".join(map(str.capitalize, [draw.choice([call.domain, "my", "app"]), *words]))
    else:
        suffix = draw.choice(["details", "info", "v2", call.object])
        name = "_".join([*words, suffix] if draw.random() < 0.15 else words)
    return f"{name}({json.dumps(arguments) if draw.random() < 0.8 else arguments})"
