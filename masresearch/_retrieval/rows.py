"""A table whose rows may share a name. What a sentence says of such a name must hold in one of its rows."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from .agreement import agrees, plainly
from .clauses import Clause, Mention
from .columns import Column
from .sentences import Statement
from .table import COMPARATIVES, KINDS, SURE, Finding, Table, named
from .values import DATE, NUMBER, Value, in_units_of, values_in
from .words import COMMON, stems

Row = Mapping[str, str]
_CITATION = re.compile(r" ?\[\d{1,3}\]")
# "The car weighs 900 kg" goes on about the row before it, and "The shipping is $5" does not.
_GOES_ON = re.compile(r"The [a-z]+ (?:has|comes|(?!is\b|was\b)[a-z]+s)\b")


class Rows(Table):
    """`namesakes` has the rows of each name that stands in several."""

    _kind = "rows"
    namesakes: Mapping[str, Sequence[Row]] = MappingProxyType({})

    def _judge(self, statement: Statement, topic: str) -> tuple[list[Finding], str]:
        findings, topic = super()._judge(statement, topic)
        for entity in {each.entity for each in findings} & self.namesakes.keys():
            borne_out = [each for each in findings if each.entity == entity and each.held]
            if borne_out and not self._fit_one_row(entity, borne_out):
                findings[findings.index(borne_out[-1])] = borne_out[-1]._replace(score=SURE)
        return findings, topic

    def _fit_one_row(self, entity: str, findings: Sequence[Finding]) -> bool:
        """Several values of one column may be from several rows: "72 hp in 1976, and 97 in 1975"."""
        said: dict[str, set[str]] = defaultdict(set)
        for finding in findings:
            said[finding.passages[0].relation].update(finding.held)
        return any(all(row.get(column) in said[column] for column in said) for row in self.namesakes[entity])

    def _worded(self, text: str) -> str:
        return plainly(_CITATION.sub("", text))

    def _mentions(self, text: str, topic: str) -> tuple[list[Mention], list[Value], list[Mention]]:
        """A column's name is not a part of a row's, though "MPG" stands in "Datsun 210 MPG"."""
        subjects, values, cells = super()._mentions(text, topic)
        headers = [column.words for column in self._columns]
        return [each for each in subjects if frozenset(stems(each.said(text))) not in headers], values, cells

    def _cells_in(self, text: str) -> list[Mention]:
        """A number is a code, such as a dialling code, only where it stands whole beside that column's name."""
        wholes = [(value.start, value.end) for value in values_in(text)]
        cells = []
        for cell in super()._cells_in(text):
            columns = [column for name in cell.names for column in self._columns_with[name]]
            around = [(start, end) for start, end in wholes if start <= cell.start and cell.end <= end]
            is_part = any(span != cell.span for span in around)
            if not cell.said(text).isdigit() or (named(text, columns) and not is_part):
                cells.append(cell)
        return cells

    def _may_count(self, noun: str, column: Column) -> bool:
        """A count, such as "67 small counties", is from no column that has a unit or fractions."""
        is_a_count = any(word.endswith("s") and len(word) > 3 and word not in COMMON for word in noun.split())
        whole = all(float(value.number).is_integer() for value in column.values.values())
        return not is_a_count or (column.kind == NUMBER and whole)

    def _points_back(self, statement: Statement, subjects: list[Mention], first: Mention | None) -> bool:
        return super()._points_back(statement, subjects, first) or (not first and bool(_GOES_ON.match(statement.text)))

    def _on_two_rows(self, clause: Clause, entity: str, other: str, word: str, columns: list[Column]) -> list[Finding]:
        """Only where the words leave no doubt of the column and of the direction: fewer seconds are faster."""
        _, quality = COMPARATIVES[word]
        if quality:
            columns = [each for each in columns if each.kind == KINDS.get(quality) or named(quality, [each])]
        return super()._on_two_rows(clause, entity, other, word, columns)

    def _on_difference(self, clause: Clause, entity: str, other: str, word: str) -> list[Finding]:
        """Whether "A gets 3 mpg more than B" holds."""
        (said, *more) = clause.values
        greater, quality = COMPARATIVES[word]
        columns = [each for each in self._columns if each.kind != DATE and each.reading(said)]
        of_kind = [each for each in columns if each.kind == said.kind]
        meant = named(f"{clause.words} {quality}", columns) or (of_kind if said.unit else [])
        is_a_difference = re.search(rf"\x02(?: \w+)? {word}", clause.masked)
        if more or len(meant) != 1 or clause.denied or not is_a_difference:
            return []
        firsts = self._true(entity, meant[0])
        seconds = self._true(other, meant[0])
        if len(firsts) != 1 or len(seconds) != 1:
            return []
        gap = firsts[0].number - in_units_of(firsts[0], seconds[0])
        is_right = agrees(said, firsts[0]._replace(number=gap if greater else -gap))
        return [Finding(self._passages([entity, other], meant), 0.0 if is_right else SURE, clause, entity)]
