"""A Fact dataset from a user's table or documents."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

from ..._retrieval.columns import ANSWERS, yes_or_no
from ..._retrieval.documents import Documents
from ..._retrieval.reference import Passage
from ..._retrieval.rows import Rows
from ..._retrieval.words import COMMON
from ..._util.errors import InputError
from ..._util.progress import notice
from ..._util.seeds import rng, uniform
from ...models import Generate
from ...models._base import BaseModel
from ...sources._rows import name_of
from .entities import entities
from .wordings import POOLS
from .writer import Entity, Generated, Row, Writer, capitalise

# Pairs of twins. A small domain has too few entities for one pair each, so they are drawn with replacement.
_PAIRS = {"train": 3000, "development": 200, "calibration": 700, "test": 700, "shifted": 200}
_FEWEST = 10
_VALUE = re.compile(r"(?<![\w.,-])\d+(?:[.,:]\d+)*(?![\w-])|(?<=[a-z,] )[A-Z][\w-]+(?: [A-Z][\w-]+)*")
_DEPENDENT = re.compile(r"(?:Its?|He|His|She|Her|They|Their|This|These)\b")
_Item = TypeVar("_Item")

_PARAPHRASE = "Say this in other words, in one sentence. Keep every name, and keep {value} as it is.\n\n{text}"
_PARAPHRASED = 0.5  # of the affirmed single facts


def from_table(source: Any, entity: str | None, seed: int, model: BaseModel | None) -> Generated:
    everyone = entities(source, entity)
    values = defaultdict(set)
    for member in everyone:
        for relation, true in member.facts.items():
            values[relation].add(true[0])
    # A false twin needs a value that some other entity has and this one has not.
    usable = []
    for member in everyone:
        facts = {relation: true for relation, true in member.facts.items() if not values[relation].issubset(true)}
        if facts:
            usable.append(Entity(member.name, member.domain, facts))
    if len(usable) < _FEWEST:
        raise InputError(
            f"{name_of(source)} has {len(usable)} entities with an attribute that differs between them. "
            f"At least {_FEWEST} are needed."
        )
    writer = Writer(usable)
    members = _halves(usable, seed)
    statements = {}
    for split, pairs in _PAIRS.items():
        draw = rng("statements", seed, split)
        statements[split] = list(writer.statements(draw.choices(members[split], k=pairs), split, draw))
    held = members["test"]
    cut = len(held) // 5
    questions = [*writer.questions(held[:cut], "development", rng("questions", seed))]
    questions += writer.questions(held[cut:], "test", rng("questions", seed))
    if model:
        statements = _paraphrased(statements, model, seed)
    return Generated(_distinct(statements, seed), questions, _reference(Writer(everyone)))


def _reference(writer: Writer) -> Rows:
    cells = []
    for entity in writer.entities:
        for relation, values in entity.facts.items():
            cells += [(entity, relation, value) for value in values]
    not_yes_or_no = {relation for _, relation, value in cells if value.lower() not in ANSWERS}
    passages = []
    for entity, relation, value in cells:
        if relation in not_yes_or_no:
            text = writer.sentence(entity, relation, value)
        else:
            text = f"{yes_or_no(entity.name, relation, ANSWERS[value.lower()])}."
        passages.append(Passage(entity.name, relation, value, text))
    table = Rows(passages)
    table.namesakes = {entity.name: entity.rows for entity in writer.entities if entity.rows}
    return table


def _halves(items: list[_Item], seed: int) -> dict[str, list[_Item]]:
    """Half are to train on. The other splits all draw from the rest, so calibration and test rows are alike."""
    items = rng("split", seed).sample(items, len(items))
    return {split: items[: len(items) // 2] if split == "train" else items[len(items) // 2 :] for split in _PAIRS}


def _distinct(statements: dict[str, list[Row]], seed: int) -> dict[str, list[Row]]:
    """The statements without the pairs that repeat a text of an earlier split, and in random order."""
    seen = set[str]()
    kept = {}
    for split, found in statements.items():
        repeats = {row["pair"] for row in found if row["text"] in seen}
        kept[split] = [row for row in found if row["pair"] not in repeats]
        rng("order", seed, split).shuffle(kept[split])
        seen.update(row["text"] for row in found)
    return kept


class _Slot(NamedTuple):
    """A name or a number in a sentence."""

    sentence: str
    before: str
    value: str
    after: str
    kind: tuple[str, bool]
    """The word beside it, and whether it is a number. Slots of one kind lend each other false values."""


def from_documents(source: Any, seed: int, model: BaseModel | None) -> Generated:
    reference = source if isinstance(source, Documents) else Documents.read(source)
    known = {passage.text.rstrip(".") for passage in reference.passages}
    passages = reference.passages
    alone = [at for at, passage in enumerate(passages) if _states_a_fact(passage)]
    slots = [(at, slot) for at in alone for slot in _slots(passages[at].text)]
    lenders = defaultdict(list)
    for _, slot in slots:
        lenders[slot.kind].append(slot.value)
    usable: dict[str, list[tuple[_Slot, list[str]]]] = defaultdict(list)
    for at, slot in slots:
        # What the sentences around it say of the same subject may be true here too.
        around = [p for p in passages[max(at - 3, 0) : at + 4] if p.subject == passages[at].subject]
        related = " ".join(passage.text for passage in around)
        others = dict.fromkeys(rng("lenders", seed, slot).choices(lenders[slot.kind], k=30))
        wrong = [v for v in others if v not in related and slot.before + v + slot.after not in known]
        if wrong:
            usable[slot.sentence].append((slot, wrong))
    # Another number makes a sentence false, where another name often makes it nonsense.
    numbers = {sentence: [each for each in found if each[0].kind[1]] for sentence, found in usable.items()}
    if sum(map(bool, numbers.values())) >= _FEWEST:
        usable = {sentence: found for sentence, found in numbers.items() if found}
    if len(usable) < _FEWEST:
        raise InputError(
            f"{name_of(source)} has {len(usable)} sentences with a name or a number that another sentence could "
            f"replace. At least {_FEWEST} are needed. To check claims against them all the same, use "
            'Sentry.load("grounding", reference=tasks.Documents.read(...)).'
        )
    members = _halves(list(usable.values()), seed)
    statements = {split: list(_altered(members[split], split, rng("statements", seed, split))) for split in _PAIRS}
    if model:
        statements = _paraphrased(statements, model, seed)
    questions = []
    for at, of_sentence in enumerate(members["test"]):
        slot, wrong = of_sentence[0]
        if len(wrong) >= 3:
            questions.append(_question(slot, wrong, "test" if at % 5 else "development", seed))
    return Generated(_distinct(statements, seed), questions, reference)


def _states_a_fact(passage: Passage) -> bool:
    """Whether it is a sentence that can stand alone, or a labelled row, and no fragment, citation or code."""
    text = passage.text
    words = text.split()
    is_prose = text[0].isupper() and text.endswith(".") and sum(map(str.islower, words)) >= max(2, len(words) / 3)
    is_labelled_row = bool(passage.value) and ": " in text
    return len(text) <= 300 and (is_prose or is_labelled_row) and not _DEPENDENT.match(text)


def _slots(sentence: str) -> Iterator[_Slot]:
    sentence = sentence.rstrip(".")
    for match in _VALUE.finditer(sentence):
        before = sentence[: match.start()]
        after = sentence[match.end() :]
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
        # A document's sentence is not negated: "it is false that" before a condition or an order makes nonsense.
        values = (slot.value, draw.choice(wrong))
        clauses = [_within(slot.before + value + slot.after) for value in values]
        texts = [capitalise(frame.format(a=clause, b=_within(other))) for clause in clauses]
        if seen.intersection(texts) or other == slot.sentence:
            continue
        shared = {"pair": f"{split}-{len(seen) // 2}", "entity": slot.sentence, "second_entity": other, "domain": "own"}
        seen.update(texts)
        for label, text in enumerate(texts):
            about = {"relation": slot.kind[0], "value": values[label], "negated": False, "style": style}
            yield {"text": text, "label": label, **shared, **about}


def _within(sentence: str) -> str:
    """The sentence as a clause inside another sentence."""
    first = sentence.partition(" ")[0]
    return sentence[0].lower() + sentence[1:] if first.lower() in COMMON and first != "I" else sentence


def _question(slot: _Slot, wrong: list[str], split: str, seed: int) -> Row:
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


def _paraphrased(statements: dict[str, list[Row]], model: BaseModel, seed: int) -> dict[str, list[Row]]:
    """The model rewords a true statement, and its false twin is the same words with the false value.

    So the two differ in nothing else, and the model never has to lie. A reply that loses the value is not used.
    """
    pairs: dict[str, dict[int, Row]] = defaultdict(dict)
    for row in (row for rows in statements.values() for row in rows):
        simple = not row["negated"] and row["style"] in ("plain", "hedged", "reasoning")
        if simple and uniform("paraphrase", seed, row["pair"]) < _PARAPHRASED:
            pairs[row["pair"]][row["label"]] = row
    calls = [Generate(_PARAPHRASE.format(value=pair[0]["value"], text=pair[0]["text"]), 80) for pair in pairs.values()]
    texts = {}
    for (name, pair), reply in zip(pairs.items(), model.run(calls), strict=True):
        text = " ".join(reply.text.split())
        true = pair[0]["value"]
        false = pair[1]["value"]
        named = pair[0]["entity"] in text or true in pair[0]["entity"]  # from documents, the entity is the sentence
        if text.count(true) == 1 and false not in text and named and not reply.cut:
            texts[name] = text, text.replace(true, false)
    notice(f"{model.name} reworded {len(texts)} of {len(pairs)} pairs. The others lost a name or a value, and stay.")
    return {
        split: [
            row | {"text": texts[row["pair"]][row["label"]], "style": "paraphrase"} if row["pair"] in texts else row
            for row in rows
        ]
        for split, rows in statements.items()
    }
