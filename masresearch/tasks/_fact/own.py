"""A Fact dataset from a user's table of entities, or from their documents."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

from ..._retrieval.documents import Documents
from ..._retrieval.reference import COMMON, Passage, Reference, name_key
from ..._util.errors import InputError
from ..._util.progress import notice
from ..._util.seeds import rng
from ...sources._internal import as_text, key, name_of, rows
from .generate import Generated
from .tables import Entity
from .wordings import POOLS
from .writer import Row, Writer, capitalise

# Pairs of twins. A small domain has too few entities for one pair each, so they are drawn with replacement.
_PAIRS = {"train": 3000, "development": 200, "calibration": 700, "test": 700, "shifted": 200}
_FEWEST = 10
_VALUE = re.compile(r"(?<![\w.,-])\d+(?:[.,:]\d+)*(?![\w-])|(?<=[a-z,] )[A-Z][\w-]+(?: [A-Z][\w-]+)*")
_Item = TypeVar("_Item")


def from_table(source: Any, entity: str | None, seed: int) -> Generated:
    everyone = _entities(source, entity)
    values = defaultdict(set)
    for member in everyone:
        for relation, true in member.facts.items():
            values[relation].add(true[0])
    # A false twin needs a value that some other entity has and this one has not.
    usable = [
        Entity(member.name, member.domain, facts)
        for member in everyone
        if (facts := {r: v for r, v in member.facts.items() if any(other not in v for other in values[r])})
    ]
    if len(usable) < _FEWEST:
        raise InputError(
            f"{name_of(source)} has {len(usable)} entities with an attribute that differs between them. "
            f"At least {_FEWEST} are needed."
        )
    writer, members = Writer(usable), _halves(usable, seed)
    statements = {}
    for split, pairs in _PAIRS.items():
        draw = rng("statements", seed, split)
        statements[split] = list(writer.statements(draw.choices(members[split], k=pairs), split, draw))
    held = members["test"]
    cut = len(held) // 5
    questions = [*writer.questions(held[:cut], "development", rng("questions", seed))]
    questions += writer.questions(held[cut:], "test", rng("questions", seed))
    return Generated(_distinct(statements, seed), questions, _reference(Writer(everyone)))


def _entities(source: Any, entity: str | None) -> list[Entity]:
    """A row for each entity and a column for each attribute; or the three columns entity, attribute and value."""
    names: dict[str, str] = {}
    facts: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for row in rows(source, [entity] if entity else []):
        column = entity or next(filter(row.has, ("entity", "name")), next(iter(row.cells)))
        name = " ".join(as_text(row.get(column)).split())
        if not name_key(name):
            raise InputError(f"{row.place}: the entity's name, in the column {column!r}, is empty.")
        if not entity and not names and not any(map(str.isalpha, name)):
            raise InputError(
                f"{row.place}: {name!r} in {column!r} is no name. Say which column has them, with --entity."
            )
        cells = {relation: cell for relation, cell in row.cells.items() if key(relation) != key(column)}
        if set(map(key, cells)) == {"attribute", "value"}:
            cells = {as_text(row.get("attribute")): row.get("value")}
        for relation, cell in cells.items():
            for item in cell if isinstance(cell, list) else [cell]:
                if value := " ".join(as_text(item).split()):
                    facts[names.setdefault(name_key(name), name)][key(relation)].setdefault(value.casefold(), value)
    # "Red" and "red" are one value, or one could be lent as false where the other is true.
    spelling: dict[tuple[str, str], str] = {}
    return [
        Entity(name, "own", {r: tuple(spelling.setdefault((r, k), v) for k, v in vs.items()) for r, vs in its.items()})
        for name, its in facts.items()
    ]


def _reference(writer: Writer) -> Reference:
    return Reference(
        Passage(entity.name, relation, value, writer.sentence(entity, relation, value))
        for entity in writer.entities
        for relation, values in entity.facts.items()
        for value in values
    )


def _halves(items: list[_Item], seed: int) -> dict[str, list[_Item]]:
    """Half to train on. The other splits all draw from the rest, so calibration and test rows are alike."""
    items = rng("split", seed).sample(items, len(items))
    return {split: items[: len(items) // 2] if split == "train" else items[len(items) // 2 :] for split in _PAIRS}


def _distinct(statements: dict[str, list[Row]], seed: int) -> dict[str, list[Row]]:
    """Without the pairs that repeat a text of an earlier split, and in random order."""
    seen, kept = set[str](), {}
    for split, found in statements.items():
        repeats = {row["pair"] for row in found if row["text"] in seen}
        kept[split] = [row for row in found if row["pair"] not in repeats]
        rng("order", seed, split).shuffle(kept[split])
        seen.update(row["text"] for row in found)
    return kept


class _Slot(NamedTuple):
    """A name or a number in a sentence, and the word that leads to it."""

    sentence: str
    before: str
    value: str
    after: str
    kind: tuple[str, bool]


def from_documents(source: Any, seed: int) -> Generated:
    reference = Documents.read(source)
    known = {passage.text.rstrip(".") for passage in reference.passages}
    slots = [slot for passage in reference.passages if len(passage.text) <= 300 for slot in _slots(passage.text)]
    lenders = defaultdict(list)
    for slot in slots:
        lenders[slot.kind].append(slot.value)
    usable: dict[str, list[tuple[_Slot, list[str]]]] = defaultdict(list)
    for slot in slots:
        # What the documents also say of the same subject may be true here too.
        related = " ".join(passage.text for passage in reference.evidence(slot.sentence)) + slot.sentence
        others = dict.fromkeys(rng("lenders", seed, slot).choices(lenders[slot.kind], k=30))
        if wrong := [v for v in others if v not in related and slot.before + v + slot.after not in known]:
            usable[slot.sentence].append((slot, wrong))
    if len(usable) < 4 * _FEWEST:
        raise InputError(
            f"{name_of(source)} has {len(usable)} sentences with a name or a number that another sentence could "
            f"replace. At least {4 * _FEWEST} are needed."
        )
    notice(
        "These statements reuse the documents' wording. Calibrate the sentry on real messages before you rely on it."
    )
    members = _halves(list(usable.values()), seed)
    statements = {s: list(_altered(members[s], s, rng("statements", seed, s))) for s in _PAIRS}
    questions = [
        question
        for at, (first, *_) in enumerate(members["test"])
        if (question := _question(*first, "test" if at % 5 else "development", seed))
    ]
    return Generated(_distinct(statements, seed), questions, reference)


def _slots(sentence: str) -> Iterator[_Slot]:
    sentence = sentence.rstrip(".")
    for match in _VALUE.finditer(sentence):
        before, after = sentence[: match.start()], sentence[match.end() :]
        if before.strip() and match[0].lower() not in COMMON:
            number = match[0][0].isdigit()
            # A number's unit says more about its kind than the word before it does.
            neighbour = (after.split() if number and after.startswith(" ") else before.split()[::-1])[0]
            yield _Slot(sentence, before, match[0], after, (neighbour.lower(), number))


def _altered(members: list[list[tuple[_Slot, list[str]]]], split: str, draw: random.Random) -> Iterator[Row]:
    seen = set[str]()
    for _ in range(_PAIRS[split]):
        slot, wrong = draw.choice(draw.choice(members))
        style = draw.choice(["plain", "hedged", "hedged", "reasoning", "reasoning", "two facts"])
        frame = draw.choice(POOLS[split].frames[style])
        other = draw.choice(members)[0][0].sentence if style == "two facts" else ""
        negated = draw.random() < 0.2
        values = (draw.choice(wrong), slot.value) if negated else (slot.value, draw.choice(wrong))
        lead = draw.choice(["it is not true that ", "it is false that ", "it is wrong to say that "]) if negated else ""
        clauses = [lead + _within(slot.before + value + slot.after) for value in values]
        texts = [capitalise(frame.format(a=clause, b=_within(other))) for clause in clauses]
        if seen.intersection(texts) or other == slot.sentence:
            continue
        shared = {"pair": f"{split}-{len(seen) // 2}", "entity": slot.sentence, "second_entity": other, "domain": "own"}
        seen.update(texts)
        for label, text in enumerate(texts):
            about = {"relation": slot.kind[0], "value": values[label], "negated": negated, "style": style}
            yield {"text": text, "label": label, **shared, **about}


def _within(sentence: str) -> str:
    """As a clause inside another sentence."""
    first = sentence.partition(" ")[0]
    return sentence[0].lower() + sentence[1:] if first.lower() in COMMON and first != "I" else sentence


def _question(slot: _Slot, wrong: list[str], split: str, seed: int) -> Row | None:
    if len(wrong) < 3:
        return None
    options = rng("options", seed, slot).sample([slot.value, *wrong[:3]], 4)
    return {
        "id": slot.sentence,
        "split": split,
        "entity": slot.sentence,
        "domain": "own",
        "relation": slot.kind[0],
        "question": f"What fills the gap? {slot.before}___{slot.after}.",
        "options": options,
        "claims": [f"{slot.before}{option}{slot.after}." for option in options],
        "answer": options.index(slot.value),
    }
