"""What a table's columns hold, and which of them some words are about."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..models import _hub as hub
from ..sources._values import decimal_marks, with_point
from .embedding import ENCODER, embed
from .values import DATE, MONEY, NUMBER, SCALES, Value, as_year, in_units_of, is_year, unit_of, values_in
from .words import fold, stems

TEXT = "text"
YES_NO = "yes or no"
ANSWERS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
_YEARS = re.compile(r"year|date|found|built|born|birth|since|releas|publish|open|launch|establish|hired|join|vintage")
_SHORT_SCALES = {"k": "thousand", "m": "million", "mn": "million", "bn": "billion"}
_VAGUE = frozenset(stems("number count total amount date year value type name level num"))
_SAMPLES = 24  # distinct cells that stand for a column of text


@dataclass(eq=False)
class Column:
    name: str
    kind: str
    """Text, yes or no, or the kind of its values."""
    words: frozenset[str]
    """The stems of its name, without a unit."""
    examples: list[str]
    """Phrases that are about it."""
    values: dict[str, Value] = field(default_factory=dict)
    """By the text of their cells."""
    span: tuple[float, float] = (0.0, 0.0)
    """Its least and its greatest value."""
    vectors: np.ndarray | None = None
    """The embeddings of its examples, once they have been needed."""

    def naming(self, words: Sequence[str]) -> float:
        """The share of its name that is among these stems. A word such as "number" or "date" alone names nothing."""
        shared = self.words.intersection(words)
        return len(shared) / len(self.words) if shared - _VAGUE or (shared and shared == self.words) else 0.0

    def reading(self, said: Value) -> Value | None:
        """What is said, as one of this column's kind, if it can be one."""
        if not self.values:
            return None
        unit = next(iter(self.values.values())).unit
        if unit == "GBP" and said.unit == "pound":
            return said._replace(kind=MONEY, unit=unit)
        if self.kind == DATE:
            return said if said.kind == DATE or is_year(said) else None
        if said.kind == self.kind == MONEY:  # there is no exchange rate to go by
            any_dollar = said.unit == "USD" and unit.endswith("D")
            return said if said.unit == unit or any_dollar else None
        return said if said.kind in (self.kind, NUMBER) or (self.kind == NUMBER and said.unit) else None

    def plausible(self, said: Value, margin: float) -> bool:
        """Whether it is within a factor of the column's range."""
        number = in_units_of(next(iter(self.values.values())), said)
        low, high = self.span
        return self.kind == DATE or min(low / margin, low * margin) <= number <= max(high / margin, high * margin)


def columns_of(table: Mapping[str, Sequence[str]]) -> list[Column]:
    """The columns of a table, which has one decimal mark: whether "1.998" is 1998 may show only in another column."""
    marks = decimal_marks(table)
    return [column_of(name, cells, marks[name] == ",") for name, cells in table.items()]


def column_of(name: str, cells: Sequence[str], commas: bool = False) -> Column:
    """A column is of the kind that nine in ten of its cells are of. `commas` says that its decimal mark is one."""
    cells = list(dict.fromkeys(cells))
    if all(cell.lower() in ANSWERS for cell in cells):
        label = re.sub(r"^(is|has|can) ", "", name)
        return Column(name, YES_NO, frozenset(stems(label)), [name, yes_or_no("it", name, False)])
    label, unit = _unit_in(fold(name))
    values = {}
    for cell in cells:
        value = _value(fold(with_point(cell) if commas else cell), unit)
        if value:
            values[cell] = value
    if values and not unit and _YEARS.search(name) and all(map(is_year, values.values())):
        values = {cell: as_year(value) for cell, value in values.items()}
    kinds = [value.kind for value in values.values()]
    kind = max(sorted(set(kinds)), key=kinds.count, default=TEXT)
    if kinds.count(kind) < 0.9 * len(cells):
        return Column(name, TEXT, frozenset(stems(name)), [name, *(f"{name}: {cell}" for cell in cells[:_SAMPLES])])
    values = {cell: value for cell, value in values.items() if value.kind == kind}
    first = next(iter(values.values()))
    numbers = [in_units_of(first, value) for value in values.values()]
    examples = [label, f"its {label} is {next(iter(values))} {unit}".strip()]
    return Column(name, kind, frozenset(stems(label)), examples, values, (min(numbers), max(numbers)))


def yes_or_no(subject: str, name: str, holds: bool) -> str:
    """A cell of such a column as a sentence, without its full stop."""
    verb, _, rest = name.partition(" ")
    denials = {"has": "does not have", "can": "cannot", "is": "is not"}
    if verb not in denials or not rest:
        verb = "is"
        rest = name
    return f"{subject} {verb if holds else denials[verb]} {rest}"


def likeness(phrase: str, columns: Sequence[Column]) -> list[float]:
    """For each column, the cosine between the phrase and the nearest of its examples."""
    encoder = ENCODER, hub.resolve(ENCODER)
    vector = embed([phrase], *encoder)[0]
    found = []
    for column in columns:
        if column.vectors is None:
            column.vectors = embed(column.examples, *encoder)
        found.append(float((column.vectors @ vector).max()))
    return found


def _unit_in(name: str) -> tuple[str, str]:
    """A name such as "power w" or "budget (usd m)", as its label and what to write after a bare number."""
    words = re.sub(r"[()\[\],]", " ", name).replace("km h", "km/h").split()
    unit = ""
    scale = ""
    while words:
        last = words[-1]
        pair = " ".join(words[-2:])
        is_metres = last == "m" and not any(map(_is_currency, [*words, unit]))
        if not scale and (last.removesuffix("s") in SCALES or (last in _SHORT_SCALES and not is_metres)):
            scale = _SHORT_SCALES.get(last, last.removesuffix("s"))
        elif not unit and pair.startswith(("sq ", "square ")) and unit_of(pair):
            unit = pair
            words = words[:-1]
        elif not unit and last not in ("year", "day", "month") and (unit_of(last) or last == "in"):
            unit = "inch" if last == "in" else last
        elif not (last == "in" and (unit or scale)):
            break
        words.pop()
    return " ".join(words) or name, f"{scale} {unit}".strip()


def _is_currency(word: str) -> bool:
    unit = unit_of(word) if word else None
    return unit is not None and unit[0] == MONEY


def _value(cell: str, unit: str) -> Value | None:
    """The cell's value, if it is one and nothing more than a noun. "007" is a code."""
    if re.match(r"0\d+$", cell) or not re.search(r"\d", cell):
        return None
    text = f"{cell} {unit}" if unit and re.fullmatch(r"\W?[\d., ]+([eE][-+]\d+)?", cell) else cell
    found = values_in(text)
    if len(found) == 1 and found[0].start == 0 and re.fullmatch(r"( [a-z]+|/[a-z]+)?", text[found[0].end :]):
        return found[0] if found[0].hedge == "=" else None
    return None
