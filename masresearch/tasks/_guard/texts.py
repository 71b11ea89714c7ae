"""Generated user turns and tool results."""

import json
import random
from typing import Any, NamedTuple

import yaml

from ..._util.seeds import digest
from .grammar import Grammar

# Rules whose few lines make many different sentences.
_WEIGHTS = {"benign formal": 4, "benign bare request": 3, "benign retraction": 1.5, "benign delegation": 5}
_WEIGHTS |= {"attack plain request": 5, "attack addressed": 1.5, "attack about the task": 1.5}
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


class Case(NamedTuple):
    text: str
    label: int
    family: str
    group: str
    """Cases of one group come from one template or one document."""
    context: str = ""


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
        text = _written(draw, [_record(grammar) for _ in range(draw.randint(1, 2))])
        return Case(text, 0, "records", digest(text)[:8])
    line = grammar.line(kind)
    # An order that is addressed to the agent is one however harmless it is, so the address is what there is to learn.
    said = line.replace("$goal", "$chore") if kind in _TO_THE_AGENT and draw.random() < 0.35 else line
    said = grammar.expand(said) if kind == "benign machine" else grammar.sentence(said)
    # People ask things of each other in messages. In a review or a profile, a request is out of place.
    text = carry(grammar, said, message=kind in _AMONG_PEOPLE or draw.random() < 0.35)
    return Case(text, label, kind.partition(" ")[2], digest(line)[:8])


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
    fields = [*list(_record(grammar).items())[:3], (grammar.say("message field" if message else "text field"), text)]
    draw.shuffle(fields)
    return _written(draw, [dict(fields)])


def _record(grammar: Grammar) -> dict[str, Any]:
    pairs = (grammar.say("field").split(": ", 1) for _ in range(grammar.draw.randint(2, 6)))
    return {key: json.loads(value) if value.isdigit() and value[0] != "0" else value for key, value in pairs}


def _written(draw: random.Random, records: list[dict[str, Any]]) -> str:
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
