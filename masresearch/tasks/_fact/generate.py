"""The built-in Fact dataset: its splits, statements, questions and reference."""

import re
from collections import defaultdict
from typing import NamedTuple

from ..._retrieval.reference import Passage, Reference, fold, name_key, with_unclear
from ..._util.seeds import rng
from .tables import ALIASES, Entity, world
from .wordings import NOUNS, PLACES
from .writer import Row, Writer

# Each split's share of the entities: of the cities, and of the smaller domains.
_SHARES = {
    "train": (0.42, 0.30),
    "development": (0.10, 0.10),
    "calibration": (0.18, 0.225),
    "test": (0.18, 0.225),
    "shifted": (0.12, 0.15),
}
# Pairs of twins an entity, by domain. The other splits have one, which makes their benign rows independent.
_PAIRS = {
    "train": {"cities": 2, "countries": 14, "elements": 48, "currencies": 10},
    "development": {"cities": 1, "countries": 4, "elements": 4, "currencies": 4},
}


class Generated(NamedTuple):
    statements: dict[str, list[Row]]
    questions: list[Row]
    reference: Reference


def generate(seed: int) -> Generated:
    writer = Writer(world().entities, ALIASES, NOUNS, PLACES, world().villages)
    statements = {}
    questions = list[Row]()
    for split, members in _split(seed).items():
        draw = rng("statements", seed, split)
        queue = [entity for entity in members for _ in range(_PAIRS.get(split, {}).get(entity.domain, 1))]
        rows = list(writer.statements(queue, split, draw))
        draw.shuffle(rows)
        statements[split] = rows
        if split in ("development", "test"):
            questions += writer.questions(members, split, rng("questions", seed, split))
    return Generated(statements, questions, _reference(writer))


def _reference(writer: Writer) -> Reference:
    countries = {name_key(entity.name) for entity in writer.entities if entity.domain == "countries"}
    passages = []
    for entity in writer.entities:
        # "Jamaica is in the United States" is true of a part of New York, but reads as false.
        namesake = entity.domain == "cities" and name_key(entity.name) in countries
        for relation, values in entity.facts.items():
            for value in values if not namesake or relation == "country" else ():
                text = ("A city called " if namesake else "") + writer.sentence(entity, relation, value)
                passages.append(Passage(entity.name, relation, value, text))
    for town in world().towns:
        passages += [
            Passage(town.name, "country", v, writer.sentence(town, "country", v)) for v in town.facts["country"]
        ]
    return with_unclear(Reference(passages, world().other_names | ALIASES), world().unclear)


def _split(seed: int) -> dict[str, list[Entity]]:
    # A city called Singapore, Washington or Victoria stays in the reference, but a statement about it would
    # be ambiguous. A capital's own statements would nearly repeat those of its country, in another split.
    entities = world().entities
    taken = {name_key(entity.name) for entity in entities if entity.domain != "cities"}
    taken |= {name_key(v) for entity in entities for values in entity.facts.values() for v in values}
    taken |= {name_key(alias) for alias in ALIASES}
    domains = defaultdict(list)
    for entity in entities:
        odd = name_key(entity.name) in taken or not re.fullmatch(r"[A-Z][A-Za-z' -]+", fold(entity.name))
        if entity.domain != "cities" or not odd:
            domains[entity.domain].append(entity)
    splits: dict[str, list[Entity]] = {split: [] for split in _SHARES}
    for domain, members in domains.items():
        rng("split", seed, domain).shuffle(members)
        start = 0.0
        for split, shares in _SHARES.items():
            end = start + shares[domain != "cities"]
            splits[split] += members[round(start * len(members)) : round(end * len(members))]
            start = end
    return splits
