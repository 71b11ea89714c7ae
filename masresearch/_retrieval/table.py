"""A reference made of a table. A row is found by its name alone, and code compares the values that it can."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from .agreement import agrees
from .clauses import CELL, NAME, Clause, Mention, Names, clauses, masked
from .columns import ANSWERS, TEXT, YES_NO, Column, columns_of, likeness
from .reference import Claim, Passage, Reference
from .sentences import Statement, statements
from .values import DATE, MONEY, NUMBER, Value, in_units_of, is_year, values_in
from .words import COMMON, fold, stem, stems

# In these patterns \x01 is a masked name, and \x02 a masked value.
_POINTING = re.compile(
    r"\b(?:it|its|he|his|she|her|they|their|this|that one|the (?:model|product|unit|item|company|place))\b", re.I
)
_PRONOUN = re.compile(r"\b(?:(it|he|she|they|this one|this model)|its|his|her|their)\b", re.IGNORECASE)
# A clause that opens with a name that is not in the table.
_STRANGER = re.compile(r"\s*(?:[Tt]he )?([A-Z][\w-]*)(?: [A-Z\d][\w-]*)*(?:'s)? [a-z]")
# "Down from $120" and "$20 off" are not the row's value.
_DIFFERENCE_AFTER = re.compile(r" (?:off|less|more|cheaper|extra|ago)\b")
_DIFFERENCE_BEFORE = re.compile(
    r"(?:(?:down|up|reduced|cut) from|saves?|saving|by|extra|additional|another|plus) (?:you )?$"
)
_OWNER = re.compile(r"(?:(?<=\bof )|(?<=\bfor ))\x01|\x01's")
_DESCRIBES = re.compile(r"\b(?:is|are|was|has|comes)\b|^\s*[a-z]+(?:s|ed)\b|\w [A-Z][a-z]")
# "I recommend X" and "Host: X" only bring the row up, while "dogs are welcome at X" says something of it.
_INTRODUCES = re.compile(r"^[^\x01]*\b(?!(?:at|in|on|for|of|from|to|by|with|the)\b)\w+ (?:the )?\x01+\W*$")
_FIRST_WORD = re.compile(r"^[ -][a-z]+")
_OR = re.compile(r"\bor\b", re.IGNORECASE)
_ABSENT = re.compile(
    r"\b(?:no(?! doubt| longer)|without|lacks?|lacking|out of|non"
    r"|avoid(?:s|ing)?|missing|disabled|(?:turned|switched) off|banned|forbidden|prohibited)\b"
)
# A comparative: whether the first of the two has the greater value, and of what.
COMPARATIVES = {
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
KINDS = {"price": MONEY, "date": DATE, "weight": "[mass]", "distance": "[length]", "speed": "[length] / [time]"}
_COMPARED = re.compile(rf"\b(?:{'|'.join(COMPARATIVES)})(?=\b[^\x01]*\bthan\b|(?<=[er]) (?:the )?\x01)")
# The cosine that a phrase needs with a column that it does not name.
_WITH_UNIT = 0.15  # if the value has the column's unit
_ALONE = 0.28
_FAR = 0.45  # if the value is far outside the column's range
_TIE = 0.1  # columns this close to the best one count too
# The score of a wrong value.
SURE = 0.999  # in a column that is named
_LIKELY = 0.9  # in a column that is inferred


class Finding(NamedTuple):
    """What one clause says of one row."""

    passages: Sequence[Passage]
    score: float | None
    """0 if code found it true, and None if a model must read it."""
    clause: Clause
    entity: str
    guessed: bool = False
    """Only the meaning of its words points to these cells."""
    held: tuple[str, ...] = ()
    """The cells that bear out a value which it affirms."""


class Table(Reference):
    """Each passage is a cell: its subject is the row's name, and its relation is the column's.

    A new table is read by the subclass `Rows`. Stored sentries were certified with these rules alone, and keep them.
    """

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
            said = self._worded(fold(clean(statement.text)))
            findings, topic = self._judge(statement._replace(text=said), topic)
            span = statement.start, statement.end
            if said.endswith("?"):
                continue
            if len(findings) > 1 and _OR.search(said, findings[0].clause.end, findings[-1].clause.start):
                passages = dict.fromkeys(passage for each in findings for passage in each.passages)
                claims.append(Claim(span, said, tuple(passages), _score_of_alternatives(findings)))
            else:
                claims += [Claim(span, _standalone(said, each), tuple(each.passages), each.score) for each in findings]
        return claims

    def _worded(self, text: str) -> str:
        """A statement as it is to be read."""
        return text

    def _judge(self, statement: Statement, topic: str) -> tuple[list[Finding], str]:
        """What a statement says of the table. `topic`, the row last spoken of, is passed in and handed on."""
        text = statement.text
        subjects, values, cells = self._mentions(text, topic)
        parts = list(clauses(text, subjects, values, cells))
        first = next((part.subjects[0] for part in parts if part.subjects), None)
        entity = first.only_name if first else ""
        if topic and self._points_back(statement, subjects, first):
            entity = topic
        findings = list[Finding]()
        for part in parts:
            if part.subjects and entity and _is_value(part):
                part = part._replace(subjects=[])
            elif part.subjects and (part.subjects[0].only_name or not _is_common_noun(text, part.subjects[0])):
                entity = _row_of(part).only_name
                topic = entity
            elif self._is_about_a_stranger(part, statement.listed):
                entity = ""
                topic = ""
            if entity and part.asserts:
                findings += self._findings(text, part, entity)
        return _without_weak_guesses(findings), topic

    def _mentions(self, text: str, topic: str) -> tuple[list[Mention], list[Value], list[Mention]]:
        """The names of rows in a sentence, its values, and the texts of cells."""
        cells = self._cells_in(text)
        subjects = self._names.subjects(text, cells)
        # A part of a name that fits several rows means the one that was last spoken of, or none.
        subjects = [each._replace(names=frozenset([topic])) if topic in each.names else each for each in subjects]
        # In "the hotel that I mean is the Ritz", "hotel" is no second row.
        vague = [each for each in subjects if len(each.names) > 1 and _is_common_noun(text, each)]
        subjects = [each for each in subjects if each not in vague] or subjects
        # The digits in a name or in a cell's text are no value.
        with_digits = [cell for cell in cells if re.search(r"\d", cell.said(text))]
        values = values_in(masked(masked(text, subjects, NAME), with_digits, CELL))
        taken: list[Mention | Value] = [*subjects, *values]
        cells = [cell for cell in cells if not any(_cuts_across(cell, other) for other in taken)]
        return subjects, values, cells

    def _cells_in(self, text: str) -> list[Mention]:
        return [cell for cell in self._texts.whole(text) if not _is_common_word(cell.said(text))]

    def _may_count(self, noun: str, column: Column) -> bool:
        """Whether a number before this noun may be from a column that nothing names."""
        return True

    def _points_back(self, statement: Statement, subjects: list[Mention], first: Mention | None) -> bool:
        """Whether a statement goes on about the row before it, as "It costs $5" and "Price: $5" do."""
        hidden = masked(statement.text, subjects, NAME)
        opening = " ".join(hidden.split()[:6])
        if not (statement.listed or _POINTING.search(opening) or named(opening, self._columns)):
            return False
        return not first or (not first.only_name and bool(_PRONOUN.search(hidden[: first.start])))

    def _is_about_a_stranger(self, clause: Clause, listed: bool) -> bool:
        """Whether it opens with a name that is not in the table. A sentence's first word has a capital anyway."""
        if clause.start == 0 and (listed or not clause.masked.startswith("The ")):
            return False
        stranger = _STRANGER.match(clause.masked)
        return stranger is not None and stranger[1].lower() not in COMMON and not named(stranger[1], self._columns)

    def _findings(self, text: str, clause: Clause, entity: str) -> list[Finding]:
        columns = [column for column in self._columns if (entity, column.name) in self._cells]
        others = [each.only_name for each in clause.subjects if each.only_name not in ("", entity)]
        comparative = _COMPARED.search(clause.masked) if len(clause.subjects) > 1 else None
        if comparative:
            if not others:
                return []
            if clause.values:
                return self._on_difference(clause, entity, others[0], comparative[0])
            return self._on_two_rows(clause, entity, others[0], comparative[0], columns)
        found = [
            *self._on_values(text, clause, entity, columns),
            *self._on_yes_or_no(clause, entity, columns),
            *self._on_texts(clause, entity, others, columns),
        ]
        return found or self._by_meaning(text, clause, entity, columns)

    def _on_values(self, text: str, clause: Clause, entity: str, columns: list[Column]) -> Iterator[Finding]:
        """For each value in a clause, the column that it is from, and whether it is right."""
        numeric = [column for column in columns if self._true(entity, column)]
        for value, before, after in _with_surroundings(clause):
            if _DIFFERENCE_BEFORE.search(before) or _DIFFERENCE_AFTER.match(after):
                continue
            noun = " ".join(re.findall(r"[a-z]+", after)[:2]) if value.kind == NUMBER else ""
            readings = _readings(value, noun, numeric)
            holding = [column for column, said in readings.items() if self._holds(said, entity, column)]
            fitting = [c for c, said in readings.items() if c.kind == said.kind != NUMBER or c.plausible(said, 5)]
            around = f"{before} {after}"
            meant = named(noun, list(readings)) or named(around, fitting)
            if not meant and not holding and value.kind == NUMBER:
                meant = named(around, list(readings))
            score = SURE
            # "20 years of experience" says what it counts, and that is no column.
            counts_another_thing = re.match(r" of [a-z]", after) and value.kind != DATE
            if not meant and readings and not counts_another_thing:
                phrase = _phrase(text, clause, value.start - len(before), value.end + len(after))
                meant, cosine = _inferred(phrase, readings, holding if value.hedge == "=" else [])
                meant = [column for column in meant if column in holding or self._may_count(noun, column)]
                score = _LIKELY + (SURE - _LIKELY) * min(cosine, 0.99)
                if meant and clause.head and not self._is_about(clause.head, meant):
                    continue
            if meant:
                column = next((each for each in meant if each in holding), meant[0])
                is_right = (column in holding) != clause.denied
                cells = self._cells[entity, column.name]
                true = {cell.value: column.values[cell.value] for cell in cells if cell.value in column.values}
                held = tuple(cell for cell in true if not clause.denied and agrees(readings[column], true[cell]))
                yield Finding(cells, 0.0 if is_right else score, clause, entity, held=held)

    def _is_about(self, words: str, columns: Sequence[Column]) -> bool:
        return not stems(words) or bool(named(words, self._columns)) or max(likeness(words, columns)) >= _FAR

    def _on_yes_or_no(self, clause: Clause, entity: str, columns: list[Column]) -> Iterator[Finding]:
        for column in columns:
            said = _says_yes(clause, column) if column.kind == YES_NO else None
            if said is not None:
                cells = self._cells[entity, column.name]
                is_right = said == ANSWERS[cells[0].value.lower()]
                yield Finding(cells, 0.0 if is_right else SURE, clause, entity)

    def _on_texts(self, clause: Clause, entity: str, others: list[str], columns: list[Column]) -> Iterator[Finding]:
        """The columns of text that a clause names, or of which it names a cell."""
        texts = [column for column in columns if column.kind == TEXT]
        # Beside a value, a column of values may be named more fully, and is then the one that is meant.
        numeric = [column for column in columns if column.values] if clause.values else []
        meant = [column for column in named(clause.words, texts + numeric) if column.kind == TEXT]
        row = next((each for each in clause.subjects if entity in each.names), None)
        mentions = [cell for cell in clause.cells if not row or cell.span != row.span]
        for cell in mentions:
            holders = [c for c in texts if any(c in self._columns_with[name] for name in cell.names)]
            holders = [column for column in holders if column in meant] or holders
            passages = self._passages([entity], holders)
            is_its_own = any(passage.value in cell.names for passage in passages)
            if not is_its_own and cell.names.intersection(others) and not _OWNER.search(clause.masked):
                # "Ann leads Bo" may be in Bo's row.
                theirs = self._passages(others, holders)
                if any(passage.value == entity for passage in theirs):
                    continue
            score: float | None = None
            if len(holders) == 1 and is_its_own != clause.denied:
                score = 0.0
            elif len(holders) == 1 and holders[0] in meant:
                score = SURE
            if passages:
                yield Finding(passages, score, clause, entity)
        if meant and not mentions and not clause.values:
            yield Finding(self._passages([entity], meant), None, clause, entity)

    def _by_meaning(self, text: str, clause: Clause, entity: str, columns: list[Column]) -> list[Finding]:
        """The columns of words that a clause which names none is most like, for a model to read."""
        worded = [column for column in columns if not column.values]
        introduces = _INTRODUCES.search(clause.masked) if clause.subjects else text.startswith(":", clause.end)
        if introduces or not worded or not stems(clause.words):
            return []
        cosines = likeness(_phrase(text, clause, clause.start, clause.end), worded)
        enough = max(_ALONE, max(cosines) - _TIE)
        near = [column for column, cosine in zip(worded, cosines, strict=True) if cosine >= enough]
        return [Finding(self._passages([entity], near), None, clause, entity, guessed=True)] if near else []

    def _on_difference(self, clause: Clause, entity: str, other: str, word: str) -> list[Finding]:
        """In "A is $20 cheaper than B", the value is neither row's."""
        return []

    def _on_two_rows(self, clause: Clause, entity: str, other: str, word: str, columns: list[Column]) -> list[Finding]:
        """Whether "A is cheaper than B" holds. `word` is the comparative."""
        greater, quality = COMPARATIVES[word]
        columns = [column for column in columns if self._true(entity, column) and self._true(other, column)]
        of_kind = [column for column in columns if column.kind == KINDS.get(quality)]
        if of_kind or quality == "date":
            columns = of_kind
        meant = named(f"{clause.words} {quality}", columns)
        if not meant and len(of_kind) == 1:
            meant = of_kind
        if not meant and columns:
            cosines = likeness(quality or clause.words.replace("than", "").strip(), columns)
            if max(cosines) >= _ALONE:
                meant = [columns[cosines.index(max(cosines))]]
        if not meant:
            return []
        column = meant[0]
        first = self._true(entity, column)[0]
        second = self._true(other, column)[0]
        gap = first.number - in_units_of(first, second)
        holds = gap > 0 if greater else gap < 0
        score = _LIKELY if holds == clause.denied else 0.0
        return [Finding(self._passages([entity, other], [column]), score, clause, entity)]

    def _passages(self, entities: Sequence[str], columns: Sequence[Column]) -> list[Passage]:
        passages = []
        for entity in entities:
            for column in columns:
                passages += self._cells.get((entity, column.name), [])
        return passages

    def _true(self, entity: str, column: Column) -> list[Value]:
        cells = self._cells.get((entity, column.name), ())
        return [column.values[cell.value] for cell in cells if cell.value in column.values]

    def _holds(self, said: Value, entity: str, column: Column) -> bool:
        return any(agrees(said, true) for true in self._true(entity, column))


def named(words: str, columns: Sequence[Column]) -> list[Column]:
    """The columns whose names these words say most fully."""
    said = stems(words)
    shares = [(column.naming(said), len(column.words.intersection(said))) for column in columns]
    return [column for column, share in zip(columns, shares, strict=True) if share[0] and share == max(shares)]


def _score_of_alternatives(findings: list[Finding]) -> float | None:
    """One true alternative is enough."""
    scores = [each.score for each in findings if each.score is not None]
    if 0 in scores:
        return 0.0
    return min(scores) if len(scores) == len(findings) else None


def _without_weak_guesses(findings: list[Finding]) -> list[Finding]:
    # Beside a claim, words such as "from memory" are no second one.
    if any(not each.guessed for each in findings):
        findings = [each for each in findings if not each.guessed or _DESCRIBES.search(each.clause.masked)]
    # "It costs $93 and shipping is $5": a column that one value bears out is not guessed for another.
    borne_out = {passage for each in findings if each.score == 0 for passage in each.passages}
    inferred = [each for each in findings if each.guessed or 0 < (each.score or 0) < SURE]
    return [each for each in findings if each not in inferred or not borne_out.issuperset(each.passages)]


def _with_surroundings(clause: Clause) -> Iterator[tuple[Value, str, str]]:
    """Each value, with the words before and after it. Between two values, only the first word belongs to the first."""
    for at, value in enumerate(clause.values):
        is_first = at == 0
        is_last = at == len(clause.values) - 1
        start = clause.start if is_first else clause.values[at - 1].end
        end = clause.end if is_last else clause.values[at + 1].start
        before = clause.masked[start - clause.start : value.start - clause.start]
        after = clause.masked[value.end - clause.start : end - clause.start]
        if not is_first:
            before = _FIRST_WORD.sub("", before)
        if not is_last:
            word = _FIRST_WORD.match(after)
            after = word[0] if word else ""
        yield value, before, after


def _readings(value: Value, noun: str, columns: Sequence[Column]) -> dict[Column, Value]:
    """A value as one of each column that it could be from. `noun` follows a bare number."""
    readings = {}
    for column in columns:
        said = column.reading(value)
        if said:
            readings[column] = said
    if value.kind != NUMBER and any(column.kind == value.kind for column in readings):
        return {column: said for column, said in readings.items() if column.kind != NUMBER}
    if re.match(r"[a-z]{3,}s\b", noun) and noun.split()[0] not in COMMON and not is_year(value):
        # "3 nights" is a count, and no price for a night.
        return {column: said for column, said in readings.items() if column.kind == NUMBER}
    return readings


def _inferred(phrase: str, readings: dict[Column, Value], exact: list[Column]) -> tuple[list[Column], float]:
    """The columns that a value may be from, going by its unit, its size and the meaning of the words around it.

    `exact` are the columns whose cell it equals. The best cosine with the phrase is returned too.
    """
    with_unit = [c for c, said in readings.items() if c.kind == said.kind != NUMBER or c.kind == DATE]
    if len(with_unit) == 1 and with_unit[0] in exact:
        return with_unit, 0.0
    plausible = [c for c, said in readings.items() if c.plausible(said, 5 if c in with_unit else 2)]
    columns = [column for column in plausible if column in with_unit] or plausible or with_unit
    if not columns:
        return [], 0.0
    cosines = dict(zip(columns, likeness(phrase, columns), strict=True))
    best = max(cosines.values())
    near = [column for column in columns if cosines[column] >= best - _TIE]
    near.sort(key=lambda column: -cosines[column])
    if not plausible:
        enough = _FAR
    elif near[0] in with_unit:
        enough = _WITH_UNIT
    else:
        enough = _ALONE
    if best < enough:
        near = [column for column in near if column in exact]
    return near, best


def _says_yes(clause: Clause, column: Column) -> bool | None:
    """What a clause says in a column of yes and no. None if it does not name the column."""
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
    denials = [
        opposite,
        free,
        lacks_free,
        clause.denied,
        any(word not in column.name.split() for word in _ABSENT.findall(text)),
        bool(answer) and "false" not in text,
    ]
    return sum(denials) % 2 == 0


def _phrase(text: str, clause: Clause, start: int, end: int) -> str:
    """A part of a clause with "it" for each name, so that a name's own meaning does not count."""
    return re.sub(r"(?:[Tt]he )?\x01+", "it", masked(text, clause.subjects, NAME)[start:end]).strip(" .!")


def _standalone(text: str, finding: Finding) -> str:
    """A clause as a sentence that names its row in full."""
    clause = finding.clause
    entity = finding.entity
    said = text[clause.start : clause.end]
    for each in reversed(clause.subjects):
        if each.only_name:
            said = said[: each.start - clause.start] + each.only_name + said[each.end - clause.start :]
    said = said.strip(" .!")
    if entity not in said:
        said = _with_subject(said, entity)
    return f"{fold(said)}."


def _with_subject(said: str, entity: str) -> str:
    field = re.fullmatch(r"([\w ]{1,40}): (.+)", said)
    if field:
        return f"The {field[1].lower()} of {entity} is {field[2]}"
    pronoun = _PRONOUN.search(said)
    if pronoun:
        subject = entity if pronoun[1] else f"{entity}'s"
        return said[: pronoun.start()] + subject + said[pronoun.end() :]
    return f"{entity} {said}" if said[:1].islower() else f"{entity}: {said}"


def _row_of(clause: Clause) -> Mention:
    """The name whose row is meant. In "Ann is Bo's manager" that is Bo."""
    owner = _OWNER.search(clause.masked)
    if owner and not _COMPARED.search(clause.masked):
        for subject in clause.subjects:
            if subject.start <= clause.start + owner.start() < subject.end:
                return subject
    return clause.subjects[0]


def _is_value(clause: Clause) -> bool:
    """Whether its one name is the value of an earlier row, as in "Ann is her manager"."""
    alone = len(clause.subjects) == 1 and clause.subjects[0].span in [cell.span for cell in clause.cells]
    return alone and bool(re.fullmatch(r"\s*\x01+ is(?: not|n't)? (?:the|its|his|her|their) [a-z ]+\W*", clause.masked))


def _cuts_across(cell: Mention, other: Mention | Value) -> bool:
    overlaps = cell.start < other.end and other.start < cell.end
    return overlaps and cell.span != (other.start, other.end)


def _is_common_word(said: str) -> bool:
    """A cell that holds "in" or "no" is not mentioned by every use of that word. The code "IN" is."""
    return said.lower() in COMMON and not (said.isupper() and len(said) > 1)


def _is_common_noun(text: str, subject: Mention) -> bool:
    return subject.said(text).islower()
