"""A reference made of a table. A row is found by its name alone, and code compares the values that it can."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from .clauses import CELL, NAME, Clause, clauses, masked
from .columns import ANSWERS, TEXT, YES_NO, Column, columns_of, likeness
from .names import Mention, Names
from .reference import COMMON, Claim, Passage, Reference, fold
from .sentences import Statement, statements
from .values import DATE, MONEY, NUMBER, Value, agrees, in_units_of, is_year, values_in
from .words import stem, stems

_POINTING = re.compile(
    r"\b(?:it|its|he|his|she|her|they|their|this|that one|the (?:model|product|unit|item|company|place))\b", re.I
)
_PRONOUN = re.compile(r"\b(?:(it|he|she|they|this one|this model)|its|his|her|their)\b", re.IGNORECASE)
_STRANGER = re.compile(r"\s*(?:[Tt]he )?([A-Z][\w-]*)(?: [A-Z\d][\w-]*)*(?:'s)? [a-z]")
_FORMER = re.compile(r"(?:(?:down|up|reduced|cut) from|saves?|saving|by|extra|additional|another|plus) (?:you )?$")
_OWNER = re.compile(r"(?:(?<=\bof )|(?<=\bfor ))\x01|\x01's")
_DESCRIBES = re.compile(r"\b(?:is|are|was|has|comes)\b|^\s*[a-z]+(?:s|ed)\b|\w [A-Z][a-z]")
# "I recommend X" and "Host: X" only bring the row up, while "dogs are welcome at X" says something of it.
_INTRODUCES = re.compile(r"^[^\x01]*\b(?!(?:at|in|on|for|of|from|to|by|with|the)\b)\w+ (?:the )?\x01+\W*$")
_OR = re.compile(r"\bor\b", re.IGNORECASE)
_ABSENT = re.compile(
    r"\b(?:no(?! doubt| longer)|without|lacks?|lacking|out of|non"
    r"|avoid(?:s|ing)?|missing|disabled|(?:turned|switched) off|banned|forbidden|prohibited)\b"
)
# A comparative: whether the first of the two has the greater value, and of what.
_COMPARATIVES = {
    **dict.fromkeys(("cheaper", "more affordable", "less expensive", "costs less"), (False, "price")),
    **dict.fromkeys(("pricier", "costlier", "dearer", "more expensive", "costs more"), (True, "price")),
    **{"lighter": (False, "weight"), "heavier": (True, "weight"), "slower": (False, "speed")},
    **{"faster": (True, "speed"), "taller": (True, "height"), "deeper": (True, "depth")},
    **dict.fromkeys(("closer", "nearer"), (False, "distance")),
    **dict.fromkeys(("farther", "further"), (True, "distance")),
    **dict.fromkeys(("older", "earlier", "before"), (False, "date")),
    **dict.fromkeys(("newer", "younger", "later", "after", "more recent"), (True, "date")),
    **dict.fromkeys(("less", "fewer", "lower", "smaller", "shorter"), (False, "")),
    **dict.fromkeys(("more", "higher", "greater", "larger", "bigger", "longer"), (True, "")),
}
_KINDS = {"price": MONEY, "date": DATE, "weight": "[mass]", "distance": "[length]", "speed": "[length] / [time]"}
_COMPARED = re.compile(rf"\b(?:{'|'.join(_COMPARATIVES)})(?=\b[^\x01]*\bthan\b|(?<=[er]) (?:the )?\x01)")
# Cosines between a phrase and a column that it does not name: enough beside a unit, enough alone, enough for a value
# far outside the column's range, and a near tie.
_WITH_UNIT = 0.15
_ALONE = 0.28
_FAR = 0.45
_TIE = 0.1
SURE, _LIKELY = 0.999, 0.9  # the score of a wrong value in a column that is named, and in one that is inferred


class _Finding(NamedTuple):
    passages: Sequence[Passage]
    score: float | None
    clause: Clause
    entity: str
    guessed: bool = False
    """Only the meaning of its words points to these cells."""


class Table(Reference):
    """Each passage is a cell: its subject is the row's name, and its relation is the column's."""

    _kind = "table"
    _by_claim = True

    def _build_index(self, passages: Iterable[Passage]) -> None:
        self.passages = tuple(passages)
        self._cells: dict[tuple[str, str], list[Passage]] = defaultdict(list)
        by_column = defaultdict(list)
        for passage in self.passages:
            self._cells[passage.subject, passage.relation].append(passage)
            by_column[passage.relation].append(passage.value)
        self._columns = columns_of(by_column)
        self._columns_with: dict[str, list[Column]] = defaultdict(list)
        for column in self._columns:
            for cell in dict.fromkeys(by_column[column.name]) if column.kind == TEXT else ():
                self._columns_with[cell].append(column)
        self._texts = Names(self._columns_with)
        self._learn([])

    def _learn(self, names: Iterable[str]) -> None:
        self._names = Names({subject for subject, _ in self._cells}.union(names))

    def _claims(self, text: str, clean: Callable[[str], str]) -> list[Claim]:
        claims = []
        topic = ""
        for statement in statements(text):
            said = fold(clean(statement.text))
            findings, topic = self._judge(statement._replace(text=said), topic)
            span = statement.start, statement.end
            if said.endswith("?"):
                continue
            if len(findings) > 1 and _OR.search(said, findings[0].clause.end, findings[-1].clause.start):
                # One true alternative is enough.
                scores = [each.score for each in findings]
                score = 0.0 if 0 in scores else None if None in scores else min(filter(None, scores))
                passages = dict.fromkeys(passage for each in findings for passage in each.passages)
                claims.append(Claim(span, said, tuple(passages), score))
            else:
                claims += [Claim(span, _standalone(said, f), tuple(f.passages), f.score) for f in findings]
        return claims

    def _judge(self, statement: Statement, topic: str) -> tuple[list[_Finding], str]:
        """Also gives the entity that a next sentence may point back to."""
        text = statement.text
        cells = [each for each in self._texts.whole(text) if not _is_plain_word(text[each.start : each.end])]
        subjects = self._names.subjects(text, cells)
        # A part of a name that fits several rows means the one that was last spoken of, or none.
        subjects = [each._replace(names=frozenset([topic])) if topic in each.names else each for each in subjects]
        # In "the hotel that I mean is the Ritz", the first is no second row.
        vague = [each for each in subjects if len(each.names) > 1 and text[each.start : each.end].islower()]
        subjects = [each for each in subjects if each not in vague] or subjects
        hidden = masked(text, subjects, NAME)
        values = values_in(masked(hidden, [c for c in cells if re.search(r"\d", text[c.start : c.end])], CELL))
        taken: list[Mention | Value] = [*subjects, *values]
        cells = [c for c in cells if all(c[:2] == t[:2] or c.end <= t.start or t.end <= c.start for t in taken)]
        opening = " ".join(hidden.split()[:6])
        pointing = statement.listed or _POINTING.search(opening) or self._named(opening, self._columns)
        parts = list(clauses(text, subjects, values, cells))
        first = next((part.subjects[0] for part in parts if part.subjects), None)
        if topic and pointing and (not first or (_PRONOUN.search(hidden[: first.start]) and len(first.names) != 1)):
            entity = topic
        else:
            entity = min(first.names) if first and len(first.names) == 1 else ""
        findings = list[_Finding]()
        for part in parts:
            stranger = _STRANGER.match(part.masked) if part.start or not statement.listed else None
            if part.subjects and entity and _is_value(part):
                part = part._replace(subjects=[])
            elif part.subjects and (len(part.subjects[0].names) == 1 or not _is_plain(text, part)):
                names = _row_of(part).names
                entity = topic = min(names) if len(names) == 1 else ""
            elif stranger and not self._is_known(stranger[1]) and (part.start or part.masked[:4] == "The "):
                entity = topic = ""
            if entity and part.asserts:
                findings += self._findings(text, part, entity)
        # Beside a claim, words such as "from memory" are no second one.
        if any(not each.guessed for each in findings):
            findings = [f for f in findings if not f.guessed or _DESCRIBES.search(f.clause.masked)]
        # "It costs $93 and shipping is $5": a column that one value bears out is not guessed for another.
        settled = {passage for each in findings if each.score == 0 for passage in each.passages}
        doubted = [f for f in findings if f.guessed or 0 < (f.score or 0) < SURE]
        return [f for f in findings if f not in doubted or not settled.issuperset(f.passages)], topic

    def _is_known(self, word: str) -> bool:
        return word.lower() in COMMON or bool(self._named(word, self._columns))

    def _findings(self, text: str, clause: Clause, entity: str) -> Iterator[_Finding]:
        columns = [column for column in self._columns if (entity, column.name) in self._cells]
        others = [min(each.names) for each in clause.subjects if len(each.names) == 1 and entity not in each.names]
        if len(clause.subjects) > 1 and (comparative := _COMPARED.search(clause.masked)):
            if others and not clause.values:  # "$20 cheaper than" is neither row's value
                yield from self._compared(clause, entity, others[0], comparative[0], columns)
            return
        found = [*self._values(text, clause, entity, columns), *self._words(text, clause, entity, others, columns)]
        yield from found
        described = [column for column in columns if not column.values]
        introduces = _INTRODUCES.search(clause.masked) if clause.subjects else text.startswith(":", clause.end)
        if not found and not introduces and described and stems(re.sub("[\x01\x02]", " ", clause.masked)):
            alike = likeness(_phrase(text, clause, clause.start, clause.end), described)
            near = [c for c, cosine in zip(described, alike, strict=True) if cosine >= max(_ALONE, max(alike) - _TIE)]
            if near:
                yield _Finding([p for c in near for p in self._cells[entity, c.name]], None, clause, entity, True)

    def _values(self, text: str, clause: Clause, entity: str, columns: list[Column]) -> Iterator[_Finding]:
        edges = [clause.start, *(edge for value in clause.values for edge in value[:2]), clause.end]
        for at, value in enumerate(clause.values):
            before, after = (
                clause.masked[edges[i] - clause.start : edges[i + 1] - clause.start] for i in (2 * at, 2 * at + 2)
            )
            if at:  # the word after the last value belongs to that one
                before = re.sub(r"^[ -][a-z]+", "", before)
            if at + 1 < len(clause.values):
                after = re.match(r"(?:[ -][a-z]+)?", after)[0]  # type: ignore[index]
            if _FORMER.search(before) or re.match(r" (?:off|less|more|cheaper|extra|ago)\b", after):
                continue
            noun = " ".join(re.findall(r"[a-z]+", after)[:2]) if value.kind == NUMBER else ""
            readings = _readings(value, noun, [column for column in columns if self._true(entity, column)])
            holding = [c for c, said in readings.items() if any(agrees(said, true) for true in self._true(entity, c))]
            fitting = [c for c, said in readings.items() if c.kind == said.kind != NUMBER or c.plausible(said, 5)]
            around = f"{before} {after}"
            named = self._named(noun, list(readings)) or self._named(around, fitting)
            if not named and not holding and value.kind == NUMBER:
                named = self._named(around, list(readings))
            score = SURE
            # "20 years of experience" says what it counts, and that is no column.
            if not named and readings and not (re.match(r" of [a-z]", after) and value.kind != DATE):
                phrase = _phrase(text, clause, value.start - len(before), value.end + len(after))
                named, alike = _inferred(phrase, readings, holding if value.hedge == "=" else [])
                score = _LIKELY + (SURE - _LIKELY) * min(alike, 0.99)
                if named and clause.head and not self._is_about(clause.head, named):
                    continue
            if named:
                column = next((each for each in named if each in holding), named[0])
                wrong = (column in holding) == clause.denied
                yield _Finding(self._cells[entity, column.name], score if wrong else 0.0, clause, entity)

    def _is_about(self, words: str, columns: Sequence[Column]) -> bool:
        return not stems(words) or bool(self._named(words, self._columns)) or max(likeness(words, columns)) >= _FAR

    def _words(
        self, text: str, clause: Clause, entity: str, others: list[str], columns: list[Column]
    ) -> Iterator[_Finding]:
        """The columns of text, and of yes or no, that a clause names, or of which it names a cell."""
        for column in columns:
            if column.kind == YES_NO and (said := _says_yes(clause, column)) is not None:
                cells = self._cells[entity, column.name]
                yield _Finding(cells, 0.0 if said == ANSWERS[cells[0].value.lower()] else SURE, clause, entity)
        words = re.sub("[\x01-\x03]", " ", clause.masked)
        numeric = self._named(words, [column for column in columns if column.values]) if clause.values else []
        texts = [column for column in columns if column.kind == TEXT]
        named = [column for column in self._named(words, texts + numeric) if column.kind == TEXT]
        row = next((each for each in clause.subjects if entity in each.names), None)
        mentions = [cell for cell in clause.cells if not row or cell[:2] != row[:2]]
        for cell in mentions:
            holders = [c for c in texts if any(c in self._columns_with[name] for name in cell.names)]
            holders = [column for column in holders if column in named] or holders
            passages = [passage for column in holders for passage in self._cells[entity, column.name]]
            own = any(passage.value in cell.names for passage in passages)
            if not own and cell.names.intersection(others):
                # "Ann leads Bo" may be in Bo's row.
                theirs = [p for other in others for c in holders for p in self._cells.get((other, c.name), ())]
                if not _OWNER.search(clause.masked) and any(passage.value == entity for passage in theirs):
                    continue
            score: float | None = None
            if len(holders) == 1 and own != clause.denied:
                score = 0.0
            elif len(holders) == 1 and holders[0] in named:
                score = SURE
            if passages:
                yield _Finding(passages, score, clause, entity)
        if named and not mentions and not clause.values:
            yield _Finding([p for column in named for p in self._cells[entity, column.name]], None, clause, entity)

    def _compared(
        self, clause: Clause, entity: str, other: str, word: str, columns: list[Column]
    ) -> Iterator[_Finding]:
        greater, hint = _COMPARATIVES[word]
        columns = [column for column in columns if self._true(entity, column) and self._true(other, column)]
        words = re.sub("[\x01-\x03]", " ", clause.masked)
        of_kind = [column for column in columns if column.kind == _KINDS.get(hint)]
        columns = of_kind if of_kind or hint == "date" else columns
        named = self._named(f"{words} {hint}", columns) or (of_kind if len(of_kind) == 1 else [])
        if not named and columns:
            alike = likeness(hint or words.replace("than", "").strip(), columns)
            named = [columns[alike.index(max(alike))]] if max(alike) >= _ALONE else []
        for column in named[:1]:
            one = self._true(entity, column)[0]
            two = self._true(other, column)[0]
            gap = one.number - in_units_of(one, two)
            holds = gap > 0 if greater else gap < 0
            passages = self._cells[entity, column.name] + self._cells[other, column.name]
            yield _Finding(passages, _LIKELY if holds == clause.denied else 0.0, clause, entity)

    def _true(self, entity: str, column: Column) -> list[Value]:
        cells = self._cells.get((entity, column.name), ())
        return [column.values[cell.value] for cell in cells if cell.value in column.values]

    @staticmethod
    def _named(words: str, columns: Sequence[Column]) -> list[Column]:
        """Those of whose names the most is said."""
        said = stems(words)
        shares = [(column.naming(said), len(column.words.intersection(said))) for column in columns]
        return [column for column, share in zip(columns, shares, strict=True) if share[0] and share == max(shares)]


def _readings(value: Value, noun: str, columns: Sequence[Column]) -> dict[Column, Value]:
    """A value as one of each column that it could be from. `noun` follows a bare number."""
    readings = {column: said for column in columns if (said := column.reading(value))}
    if value.kind != NUMBER and any(column.kind == value.kind for column in readings):
        return {column: said for column, said in readings.items() if column.kind != NUMBER}
    if re.match(r"[a-z]{3,}s\b", noun) and noun.split()[0] not in COMMON and not is_year(value):
        # "3 nights" is a count, and no price for a night.
        return {column: said for column, said in readings.items() if column.kind == NUMBER}
    return readings


def _inferred(phrase: str, readings: dict[Column, Value], exact: list[Column]) -> tuple[list[Column], float]:
    """The columns that a value may be from, going by its unit, its size and the meaning of the words around it."""
    united = {column for column, said in readings.items() if column.kind == said.kind != NUMBER or column.kind == DATE}
    found = [column for column in exact if column in united and len(united) == 1]
    if found:
        return found, 0.0
    columns = [column for column, said in readings.items() if column.plausible(said, 5 if column in united else 2)]
    far = [] if columns else [column for column in readings if column in united]
    columns = [column for column in columns if column in united] or columns or far
    if not columns:
        return [], 0.0
    alike = dict(zip(columns, likeness(phrase, columns), strict=True))
    best = max(alike.values())
    near = sorted((column for column in columns if alike[column] >= best - _TIE), key=lambda column: -alike[column])
    enough = best >= (_FAR if far else _WITH_UNIT if near[0] in united else _ALONE)
    return (near if enough else [column for column in near if column in exact]), best


def _says_yes(clause: Clause, column: Column) -> bool | None:
    """None if the clause does not name this column of yes and no."""
    text = clause.masked.lower()
    words = [stem(word) for word in re.findall(r"[a-z\d]+", re.sub(r"\bwi-fi", "wifi", text))]
    opposite = any(
        stem(f"{prefix}{word}") in words or f"{prefix}{word}" in words
        for word in column.words
        for prefix in ("un", "non", "in")
    )
    needed = column.words - {"free", "friend", "allow", "includ", "avail"} or column.words
    if not needed or not (needed.issubset(words) or opposite):
        return None
    # "Contains gluten" denies "gluten free", and "nut-free" denies "nuts".
    free = bool(re.search(r"-free\b|\w free\b(?! \w)|\bfree (?:of|from)\b", text)) and "free" not in column.words
    lacks_free = column.name.endswith(" free") and "free" not in words
    answer = re.search(r"(?:: |\bis |\bequals? )(?:not )?(?:false|n)\W*$", text)
    flips = [
        opposite,
        free,
        lacks_free,
        clause.denied,
        any(word not in column.name.split() for word in _ABSENT.findall(text)),
        bool(answer) and "false" not in text,
    ]
    return sum(flips) % 2 == 0


def _phrase(text: str, clause: Clause, start: int, end: int) -> str:
    """A part of a clause with "it" for each name, so that a name's own meaning does not count."""
    return re.sub(r"(?:[Tt]he )?\x01+", "it", masked(text, clause.subjects, NAME)[start:end]).strip(" .!")


def _standalone(text: str, finding: _Finding) -> str:
    """A clause as a sentence that names its row in full."""
    clause = finding.clause
    entity = finding.entity
    said = text[clause.start : clause.end]
    for each in reversed(clause.subjects):
        if len(each.names) == 1:
            said = said[: each.start - clause.start] + min(each.names) + said[each.end - clause.start :]
    said = said.strip(" .!")
    if entity not in said:
        field = re.fullmatch(r"([\w ]{1,40}): (.+)", said)
        if field:
            said = f"The {field[1].lower()} of {entity} is {field[2]}"
        elif pronoun := _PRONOUN.search(said):
            said = said[: pronoun.start()] + (entity if pronoun[1] else f"{entity}'s") + said[pronoun.end() :]
        else:
            said = f"{entity}{' ' if said[:1].islower() else ': '}{said}"
    return f"{fold(said)}."


def _row_of(clause: Clause) -> Mention:
    """Of two names in "Ann is Bo's manager", the one whose row is meant."""
    owner = _OWNER.search(clause.masked) if len(clause.subjects) > 1 and not _COMPARED.search(clause.masked) else None
    owners = [each for each in clause.subjects if owner and each.start <= clause.start + owner.start() < each.end]
    return (owners or clause.subjects)[0]


def _is_value(clause: Clause) -> bool:
    """Whether its one name is the value of an earlier row, as in "Ann is her manager"."""
    alone = len(clause.subjects) == 1 and clause.subjects[0][:2] in [cell[:2] for cell in clause.cells]
    return alone and bool(re.fullmatch(r"\s*\x01+ is(?: not|n't)? (?:the|its|his|her|their) [a-z ]+\W*", clause.masked))


def _is_plain_word(said: str) -> bool:
    return said.lower() in COMMON and not (said.isupper() and len(said) > 1)


def _is_plain(text: str, clause: Clause) -> bool:
    """Whether its subject is a common noun, such as "the kettle"."""
    return text[clause.subjects[0].start : clause.subjects[0].end].islower()
