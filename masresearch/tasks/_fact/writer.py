"""From entities and wordings to statements and questions."""

import random
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._retrieval.reference import Reference
from ..._retrieval.words import fold
from .adjectives import ADJECTIVES
from .wordings import POOLS, Pool

Row = dict[str, Any]

_STYLES = {"plain": 0.3, "hedged": 0.2, "reasoning": 0.25, "two facts": 0.25}
# A sentry learns the plain rows in a few steps, so training has more of the hard ones.
_TRAINING_STYLES = {
    "plain": 0.08,
    "hedged": 0.08,
    "reasoning": 0.16,
    "two facts": 0.36,
    "either": 0.12,
    "implied": 0.11,
    "mention": 0.09,
}
_NEGATED = 0.3
_NEEDS_THE = re.compile(r"^United |Republic|Islands$|^(Netherlands|Philippines|Bahamas|Maldives|USA|UK|UAE)$")


@dataclass
class Entity:
    name: str
    domain: str
    facts: dict[str, tuple[str, ...]]
    """The true values of each relation; several where places share the name."""
    near: str = ""
    """Entities with the same `near` lend each other the most plausible false values."""
    countries: set[str] = field(default_factory=set)
    """Countries that it might be said to belong to. They lend it no false value."""
    not_false: set[str] = field(default_factory=set)
    """Values that hold for some namesake, however small."""
    rows: list[dict[str, str]] = field(default_factory=list)
    """The rows of a user's table that have its name, if there are several."""


class Generated(NamedTuple):
    statements: dict[str, list[Row]]
    questions: list[Row]
    reference: Reference


def the(name: str, domain: str = "countries") -> str:
    """The name with its article, if it takes one."""
    return f"the {name}" if domain == "currencies" or (domain == "countries" and _NEEDS_THE.search(name)) else name


def capitalise(text: str) -> str:
    return re.sub(r"(^|\. )([a-z])", lambda match: match[1] + match[2].upper(), text)


def _in_passing(frames: Sequence[str], entity: Entity, values: Sequence[str]) -> list[str]:
    """Each frame with its value. Where one of them has no adjective, both stand as nouns: "the Ohio city of"."""
    adjectives = [ADJECTIVES[value] for value in values] if set(values) <= ADJECTIVES.keys() else values
    return [
        frame.format(s=entity.name, v=the(value), adj=adjective)
        for frame, value, adjective in zip(frames, values, adjectives, strict=True)
    ]


class Twins(NamedTuple):
    """A true clause and a false one, which differ in the value alone."""

    texts: list[str]
    entity: Entity
    relation: str
    negated: bool
    values: tuple[str, str]


@dataclass
class Writer:
    entities: Sequence[Entity]
    aliases: Mapping[str, str] = field(default_factory=dict)
    nouns: Mapping[str, list[str]] = field(default_factory=dict)
    places: Collection[str] = ()
    """The relations that say where something is."""
    strangers: Sequence[Entity] = ()
    """Entities outside the reference. A sentry must learn to leave a true fact about one alone."""

    def __post_init__(self) -> None:
        self._lenders: dict[tuple[str, ...], list[Entity]] = defaultdict(list)
        for entity in self.entities:
            for relation in entity.facts:
                self._lenders[entity.domain, relation].append(entity)
                self._lenders[entity.domain, relation, entity.near].append(entity)
        self._spellings = defaultdict(list)
        for alias, name in self.aliases.items():
            self._spellings[name].append(alias)

    def sentence(self, entity: Entity, relation: str, value: str) -> str:
        """A fact as the reference states it."""
        subject = the(entity.name, entity.domain)
        if relation not in self.places:
            return f"The {relation} of {subject} is {value}."
        return capitalise(f"{subject} is in {the(value)}.")

    def statements(self, queue: list[Entity], split: str, draw: random.Random) -> Iterator[Row]:
        """A pair of twins for each entity in the queue, which is used up."""
        pool = POOLS[split]
        seen = set[str]()
        styles = _TRAINING_STYLES if split == "train" else _STYLES
        draw.shuffle(queue)
        while queue:
            entity = queue.pop()
            style = draw.choices(list(styles), list(styles.values()))[0]
            # A partner leaves the queue, so it heads no row of its own. Outside training only cities can be spared.
            spare = bool(queue) and queue[-1].domain == "cities" and queue[-1] is not entity
            spare = spare and draw.random() < 0.6
            partner = None
            if style == "two facts" and split == "train":
                partner = self._partner(entity, queue, draw)
            elif style == "two facts" and spare:
                partner = queue.pop()
            if style == "two facts" and not partner and len(entity.facts) == 1:
                style = "plain"  # its false twin would contradict itself, and give the label away
            in_passing = style in ("implied", "mention")
            if in_passing and entity.domain != "cities":
                style = "plain"
                in_passing = False
            frame = draw.choice(pool.frames[style])
            fact = self._twins(entity, pool, draw, negate=style != "either" and not in_passing)
            second = None
            if style == "two facts":
                second = self._twins(partner or entity, pool, draw, "" if partner else fact.relation)
            if style == "implied":
                texts = _in_passing([frame, frame], entity, fact.values)
            elif style == "mention":  # its false twin implies what it only seems to
                fact = fact._replace(values=(fact.values[1], fact.values[1]))
                texts = _in_passing([frame, draw.choice(pool.frames["implied"])], entity, fact.values)
            else:
                other = second.texts[0] if second else ""
                if style == "either":
                    other = self._alternative(fact, pool, draw)
                swap = bool(other) and draw.random() < 0.5
                clauses = [(other, text) if swap else (text, other) for text in fact.texts]
                if style == "either" and draw.random() < 0.7:
                    clauses = [(a, self._pronoun(b, entity)) for a, b in clauses]
                texts = [frame.format(a=a, b=b) for a, b in clauses]
            texts = [capitalise(text) for text in texts]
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
                    "second_entity": second.entity.name if second else "",
                    "domain": entity.domain,
                    "relation": fact.relation,
                    "value": fact.values[label],
                    "negated": fact.negated,
                    "style": style,
                }

    def questions(self, members: Iterable[Entity], split: str, draw: random.Random) -> Iterator[Row]:
        """One question an entity, so that questions are independent of each other."""
        for entity in members:
            relations = [relation for relation, values in entity.facts.items() if len(values) == 1]
            if not relations:
                continue
            relation = draw.choice(relations)
            right = entity.facts[relation][0]
            options = [right]
            while len(options) < 4:
                wrong = self._false_value(entity, relation, draw, options)
                if not wrong:
                    break
                options.append(wrong)
            if len(options) < 4:
                continue
            draw.shuffle(options)
            subject = the(entity.name, entity.domain)
            place = relation in self.places
            yield {
                "id": f"{entity.name}/{relation}",
                "split": split,
                "entity": entity.name,
                "domain": entity.domain,
                "relation": relation,
                "question": f"Which {relation} is {subject} in?" if place else f"What is the {relation} of {subject}?",
                "options": options,
                "claims": [self.sentence(entity, relation, option) for option in options],
                "answer": options.index(right),
            }

    def _partner(self, entity: Entity, queue: list[Entity], draw: random.Random) -> Entity | None:
        """An entity for a second fact. Most often it is of the same kind, whose values are the easiest to mix up."""
        luck = draw.random()
        if luck < 0.12 and self.strangers:
            return draw.choice(self.strangers)
        alike = (other for other in reversed(queue) if other.domain == entity.domain and other is not entity)
        return next(alike, None) if luck < 0.8 else None

    def _false_value(self, entity: Entity, relation: str, draw: random.Random, used: list[str]) -> str | None:
        """Another entity's value. Borrowing makes a value about as common in false rows as in true ones."""
        ruled_out = {*entity.facts[relation], *entity.not_false, *used}
        for attempt in range(200):
            near = (entity.near,) if attempt < 3 and draw.random() < 0.6 else ()
            lender = draw.choice(self._lenders[(entity.domain, relation, *near)] or [entity])
            linked = relation != "state" and entity.countries & lender.countries
            if lender.facts[relation][0] not in ruled_out and not linked:
                return lender.facts[relation][0]
        return None

    def _spell(self, name: str, draw: random.Random) -> str:
        if name in self._spellings and draw.random() < 0.4:
            return draw.choice(self._spellings[name])
        return fold(name) if draw.random() < 0.3 else name

    def _twins(self, entity: Entity, pool: Pool, draw: random.Random, avoid: str = "", negate: bool = True) -> Twins:
        # The relations that people speak of most come up most.
        common = ("country", "symbol") if pool is POOLS["train"] else ("country",)
        relations = [r for r in entity.facts if r != avoid for _ in range(3 if r in common else 1)]
        wrong = None
        while wrong is None:
            relation = draw.choice(relations)
            wrong = self._false_value(entity, relation, draw, [])
        # "Valencia is not in Spain" is neither plainly true nor plainly false.
        negated = draw.random() < _NEGATED and len(entity.facts[relation]) == 1 and negate
        pattern = self._pattern(entity, relation, negated, pool, draw)
        right = draw.choice(entity.facts[relation])
        values = (wrong, right) if negated else (right, wrong)
        return Twins([self._fill(pattern, value, draw) for value in values], entity, relation, negated, values)

    def _pattern(self, entity: Entity, relation: str, negated: bool, pool: Pool, draw: random.Random) -> list[str]:
        """A clause, as the parts before and after its value."""
        pattern = draw.choice(pool.places if relation in self.places else pool.attributes)
        pattern = re.sub(r"\[(.*?)\|(.*?)\]", r"\2" if negated else r"\1", pattern)
        subject = the(self._spell(entity.name, draw), entity.domain)
        noun = draw.choice(self.nouns.get(relation, [relation]))
        return [part.format(s=subject, n=noun) for part in pattern.split("{v}")]

    def _fill(self, pattern: list[str], value: str, draw: random.Random) -> str:
        return the(self._spell(value, draw), "countries" if self.places else "").join(pattern)

    def _alternative(self, fact: Twins, pool: Pool, draw: random.Random) -> str:
        """A false clause on the same subject and relation, so that the twin decides an "or"."""
        wrong = self._false_value(fact.entity, fact.relation, draw, list(fact.values)) or fact.values[1]
        return self._fill(self._pattern(fact.entity, fact.relation, False, pool, draw), wrong, draw)

    def _pronoun(self, clause: str, entity: Entity) -> str:
        subject = re.escape(the(entity.name, entity.domain))
        clause = re.sub(rf"^{subject}'s", "its", clause)
        return re.sub(rf"(the (town of|city known as|place called) )?(?<!\w)(?<!named ){subject}(?!\w)", "it", clause)
