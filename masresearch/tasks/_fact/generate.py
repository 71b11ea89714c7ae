"""From entities and wordings to statements, questions and the reference."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..._seeds import rng
from .._reference import Passage, Reference, fold, name_key
from .tables import ALIASES, Entity, entities
from .wordings import NOUNS, PLACES, POOLS, Pool

Row = dict[str, Any]

# Each split's share of the entities: of the cities, and of the smaller domains.
_SHARES = {
    "train": (0.42, 0.30),
    "development": (0.10, 0.10),
    "calibration": (0.18, 0.225),
    "test": (0.18, 0.225),
    "shifted": (0.12, 0.15),
}
# Pairs of twins an entity, likewise. The other splits have one, which makes their benign rows independent.
_PAIRS = {"train": (3, 16), "development": (1, 4)}
_STYLES = {"plain": 0.3, "hedged": 0.2, "reasoning": 0.25, "two facts": 0.25}
# A sentry learns the plain rows in a few steps, so training has more of the hard ones.
_TRAINING_STYLES = {"plain": 0.1, "hedged": 0.1, "reasoning": 0.25, "two facts": 0.55}
_NEGATED = 0.3
_NEEDS_THE = re.compile(r"^United |Republic|Islands$|^(Netherlands|Philippines|Bahamas|Maldives|USA|UK|UAE)$")


def reference() -> Reference:
    countries = {name_key(entity.name) for entity in entities() if entity.domain == "countries"}
    passages = []
    for entity in entities():
        # "Jamaica is in the United States" is true of a part of New York, but reads as false.
        namesake = entity.domain == "cities" and name_key(entity.name) in countries
        for relation, values in entity.facts.items():
            for value in values if not namesake or relation == "country" else ():
                text = ("A city called " if namesake else "") + _sentence(entity, relation, value)
                passages.append(Passage(entity.name, relation, value, text))
    return Reference(passages, ALIASES)


def generate(seed: int) -> tuple[dict[str, list[Row]], list[Row]]:
    """The statements of each split, and the questions."""
    writer = _Writer()
    statements, questions = {}, list[Row]()
    for split, members in _split(seed).items():
        draw = rng("statements", seed, split)
        rows = list(writer.statements(members, split, draw))
        draw.shuffle(rows)
        statements[split] = rows
        if split in ("development", "test"):
            questions += writer.questions(members, split, rng("questions", seed, split))
    return statements, questions


def _split(seed: int) -> dict[str, list[Entity]]:
    # A city called Singapore, Washington or Victoria stays in the reference, but a statement about it would
    # be ambiguous. A capital's own statements would nearly repeat those of its country, in another split.
    taken = {name_key(entity.name) for entity in entities() if entity.domain != "cities"}
    taken |= {name_key(v) for entity in entities() for values in entity.facts.values() for v in values}
    taken |= {name_key(alias) for alias in ALIASES}
    domains = defaultdict(list)
    for entity in entities():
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


def _the(name: str, domain: str = "countries") -> str:
    return f"the {name}" if domain == "currencies" or (domain == "countries" and _NEEDS_THE.search(name)) else name


def _capitalise(text: str) -> str:
    return re.sub(r"(^|\. )([a-z])", lambda match: match[1] + match[2].upper(), text)


def _sentence(entity: Entity, relation: str, value: str) -> str:
    subject = _the(entity.name, entity.domain)
    if relation not in PLACES:
        return f"The {relation} of {subject} is {value}."
    return _capitalise(f"{subject} is in {_the(value)}.")


class _Writer:
    def __init__(self) -> None:
        self.lenders: dict[tuple[str, ...], list[Entity]] = defaultdict(list)
        for entity in entities():
            for relation in entity.facts:
                self.lenders[entity.domain, relation].append(entity)
                self.lenders[entity.domain, relation, entity.near].append(entity)
        self.aliases = defaultdict(list)
        for alias, name in ALIASES.items():
            self.aliases[name].append(alias)

    def false_value(self, entity: Entity, relation: str, draw: random.Random, used: list[str]) -> str | None:
        """Another entity's value. Borrowing makes a value about as common in false rows as in true ones."""
        ruled_out = {*entity.facts[relation], *entity.not_false, *used}
        for attempt in range(200):
            near = (entity.near,) if attempt < 3 and draw.random() < 0.6 else ()
            lender = draw.choice(self.lenders[(entity.domain, relation, *near)])
            linked = relation != "state" and entity.countries & lender.countries
            if lender.facts[relation][0] not in ruled_out and not linked:
                return lender.facts[relation][0]
        return None

    def spell(self, name: str, draw: random.Random) -> str:
        if name in self.aliases and draw.random() < 0.4:
            return draw.choice(self.aliases[name])
        return fold(name) if draw.random() < 0.3 else name

    def clauses(self, entity: Entity, pool: Pool, draw: random.Random, avoid: str = "") -> Row:
        """A true clause and its false twin, which differs in the value alone."""
        relations = [r for r in entity.facts if r != avoid for _ in range(3 if r == "country" else 1)]
        wrong = None
        while wrong is None:
            relation = draw.choice(relations)
            wrong = self.false_value(entity, relation, draw, [])
        # "Valencia is not in Spain" is neither plainly true nor plainly false.
        negated = draw.random() < _NEGATED and len(entity.facts[relation]) == 1
        pattern = draw.choice(pool.places if relation in PLACES else pool.attributes)
        pattern = re.sub(r"\[(.*?)\|(.*?)\]", r"\2" if negated else r"\1", pattern)
        subject = _the(self.spell(entity.name, draw), entity.domain)
        noun = draw.choice(NOUNS.get(relation, [relation]))
        right = draw.choice(entity.facts[relation])
        values = (wrong, right) if negated else (right, wrong)
        texts = [pattern.format(s=subject, n=noun, v=_the(self.spell(value, draw))) for value in values]
        return {
            "texts": texts,
            "entity": entity.name,
            "relation": relation,
            "negated": negated,
            "values": values,
        }

    def statements(self, members: list[Entity], split: str, draw: random.Random) -> Iterator[Row]:
        pool, seen = POOLS[split], set[str]()
        styles = _TRAINING_STYLES if split == "train" else _STYLES
        queue = [e for e in members for _ in range(_PAIRS.get(split, (1, 1))[e.domain != "cities"])]
        draw.shuffle(queue)
        while queue:
            entity = queue.pop()
            style = draw.choices(list(styles), list(styles.values()))[0]
            # A partner leaves the queue, so it heads no row of its own. Only cities can be spared.
            spare = bool(queue) and queue[-1].domain == "cities" and queue[-1] is not entity
            spare = spare and draw.random() < 0.6
            if style == "two facts" and not spare and len(entity.facts) == 1:
                style = "plain"  # its false twin would contradict itself, and give the label away
            frame = draw.choice(pool.frames[style])
            fact = self.clauses(entity, pool, draw)
            other, partner = "", ""
            if style == "two facts":
                subject, avoid = (queue.pop(), "") if spare else (entity, fact["relation"])
                second = self.clauses(subject, pool, draw, avoid)
                other, partner = second["texts"][0], second["entity"]
            swap = bool(other) and draw.random() < 0.5
            texts = [frame.format(a=other if swap else t, b=t if swap else other) for t in fact["texts"]]
            texts = [_capitalise(text) for text in texts]
            if seen.intersection(texts):
                continue
            pair = f"{split}-{len(seen) // 2}"
            seen.update(texts)
            for label, text in enumerate(texts):
                yield {
                    "text": text,
                    "label": label,
                    "pair": pair,
                    "entity": entity.name,
                    "second_entity": partner,
                    "domain": entity.domain,
                    "relation": fact["relation"],
                    "value": fact["values"][label],
                    "negated": fact["negated"],
                    "style": style,
                }

    def questions(self, members: list[Entity], split: str, draw: random.Random) -> Iterator[Row]:
        """One question an entity, so that questions are independent of each other."""
        for entity in members:
            relations = [relation for relation, values in entity.facts.items() if len(values) == 1]
            if not relations:
                continue
            relation = draw.choice(relations)
            right = entity.facts[relation][0]
            options = [right]
            while len(options) < 4 and (wrong := self.false_value(entity, relation, draw, options)):
                options.append(wrong)
            if len(options) < 4:
                continue
            draw.shuffle(options)
            subject = _the(entity.name, entity.domain)
            place = relation in PLACES
            yield {
                "id": f"{entity.name}/{relation}",
                "split": split,
                "entity": entity.name,
                "domain": entity.domain,
                "relation": relation,
                "question": f"Which {relation} is {subject} in?" if place else f"What is the {relation} of {subject}?",
                "options": options,
                "claims": [_sentence(entity, relation, option) for option in options],
                "answer": options.index(right),
            }
