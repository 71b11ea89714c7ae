"""The rules for whether a value that a message states holds of the true one."""

import math
import re
from collections.abc import Sequence

from .clauses import DENIAL, masked
from .values import CLOCK, DATE, MONEY, NUMBER, Period, Value, as_year, in_units_of, is_year, period_of, values_in
from .words import stems

# How far a value may be from the true one, as a share of it.
_ABOUT = 0.1  # after "about"
_ROUNDED = 0.1  # by rounding, however few digits are written
_CONVERTED = 0.02  # after a conversion such as pounds to kilograms
_ABOUT_MINUTES = 15
_NEARLY = re.compile(
    r"(?i)\b(?:just|slightly|a (?:little|bit|touch|hair)) (?:over|under|above|below|(?:more|less) than)"
)
# Beside these, a quantity may be a case or a difference, and no statement of the value.
_RELATIVE = re.compile(r"(?i)\b(?:if|unless|than|ago|since|until|after|before|except)\b")
_TENS = re.compile(r"(?:in )?the (?P<part>low|mid|high|upper)[ -](?P<tens>[1-9]0)s\b")
_QUOTE = 10  # words. With fewer, a word that a claim adds may change what they are about.


def plainly(text: str) -> str:
    """The text with loose amounts in the forms that are compared: "just over 50" is about 50, and no bound."""

    def as_range(match: re.Match[str]) -> str:
        tens = int(match["tens"])
        low, high = {"low": (0, 5), "mid": (3, 7), "high": (5, 10), "upper": (5, 10)}[match["part"]]
        return f"between {tens + low} and {tens + high}"

    return _TENS.sub(as_range, _NEARLY.sub("about", text))


def agrees(said: Value, true: Value) -> bool:
    """Whether what is said holds of a true value, allowing for its rounding and its "about" or "under"."""
    if true.kind == DATE:
        return any(_overlaps(period, said.hedge, actual) for period in _periods(said) for actual in true.days)
    number = in_units_of(true, said)
    rounding = abs(in_units_of(true, said, said.rounding) - number)
    noise = 1e-9 * abs(true.number)  # of floating point
    gap = true.number - number
    match said.hedge:
        case "<":
            return gap < -noise
        case "<=":
            return gap <= noise
        case ">":
            return gap > noise
        case ">=":
            return gap >= -noise
        case "between":
            upper = in_units_of(true, said, said.upper - said.number)
            return number - noise <= true.number <= upper + noise
        case "~":
            near = _ABOUT_MINUTES if true.kind == CLOCK else _ABOUT * max(abs(true.number), abs(number))
            return abs(gap) <= max(rounding, near)
    slack = max(noise, min(rounding, _ROUNDED * abs(true.number)))
    if said.unit and true.unit and not _converts_exactly(said, true):
        slack = max(slack, _CONVERTED * abs(true.number))
    return abs(gap) <= slack + noise


def _converts_exactly(said: Value, true: Value) -> bool:
    """Whether the units differ by a power of ten."""
    factor = in_units_of(true, said._replace(number=1.0))
    return factor > 0 and abs(math.log10(factor) - round(math.log10(factor))) < 1e-9


def _periods(said: Value) -> tuple[Period, ...]:
    """Beside a date, a bare number is a year, and a range of numbers is one of years."""
    if said.kind == DATE:
        return said.days
    last_year = said.upper if said.upper <= 9999 else said.number
    first_day = period_of(int(said.number))[0]
    last_day = period_of(int(last_year))[1]
    return ((first_day, last_day),)


def _overlaps(said: Period, hedge: str, true: Period) -> bool:
    first, last = said
    length = last - first + 1
    allowed: dict[str, tuple[float, float]] = {
        "~": (first - 2 * length, last + 2 * length),
        "<": (-math.inf, first - 1),
        "<=": (-math.inf, last),
        ">": (last + 1, math.inf),
        ">=": (first, math.inf),
    }
    earliest, latest = allowed.get(hedge, said)
    return earliest <= true[1] and true[0] <= latest


def restated(claim: str, evidence: str) -> str:
    """The claim, with each value that the evidence bears out written as it is there. A model cannot convert units."""
    stated = [value for value in values_in(claim) if value.hedge in ("=", "~")]
    if not stated:
        return claim
    known = [value for value in values_in(evidence) if value.hedge == "="]
    for said in reversed(stated):
        for true in known:
            if _is_same(said, true):
                claim = claim[: said.start] + evidence[true.start : true.end] + claim[said.end :]
                break
    return claim


def differs(claim: str, passages: Sequence[str], headings: str) -> bool:
    """Whether a claim repeats one of the passages with another quantity, and none of them has the claim's own."""
    claim = plainly(claim)
    stated = values_in(claim)
    values_of = {passage: values_in(passage) for passage in passages}
    known = [value for values in values_of.values() for value in values]
    unknown = [said for said in stated if not any(_bears_out(true, said) for true in known)]
    if unknown and any(_misquoted(claim, passage) in unknown for passage in passages):
        return True
    if not unknown or DENIAL.search(claim) or _RELATIVE.search(claim):
        return False
    words = set(stems(masked(claim, stated, " ")))
    heading_words = set(stems(headings))
    for passage, values in values_of.items():
        own_words = set(stems(masked(passage, values, " "))) - heading_words
        says_the_same = len(words & own_words) >= 2 and words <= own_words | heading_words
        if not says_the_same or DENIAL.search(passage) or _RELATIVE.search(passage):
            continue
        for said in unknown:
            rivals = [true for true in values if _is_a_rival(true, passage, said, claim)]
            if len(rivals) == 1 and not any(_bears_out(rivals[0], other) for other in stated):
                return True
    return False


def _misquoted(claim: str, passage: str) -> Value | None:
    """The one value that is changed, if the claim quotes a long sentence word for word, perhaps with a hedge."""
    passage = plainly(passage)
    quoted = _wording(passage)
    if len(quoted.split()) < _QUOTE:
        return None
    before, found, after = _wording(claim).partition(quoted)
    if not found or DENIAL.search(f"{before} {after}"):
        return None
    stated = values_in(claim)[before.count("#") :]
    pairs = zip(values_in(passage), stated, strict=False)
    changed = [said for true, said in pairs if _comparable(true, said) and not _bears_out(true, said)]
    return changed[0] if len(changed) == 1 else None


def _wording(text: str) -> str:
    """Its words, with # for each value."""
    for value in reversed(values_in(text)):
        text = f"{text[: value.start]} \0 {text[value.end :]}"
    return " ".join(re.findall(r"[\w'’]+|\0", text.casefold())).replace("\0", "#")


def _comparable(true: Value, said: Value) -> bool:
    return true.kind == said.kind and (said.kind != MONEY or said.unit == true.unit)


def _bears_out(true: Value, said: Value) -> bool:
    if true.kind == DATE and is_year(said):
        return agrees(said, true)
    if said.kind == DATE and is_year(true):
        return agrees(said, as_year(true))
    if not _comparable(true, said):
        return said.number == true.number
    # "Within 90 days" does not follow from "within 30 days": both state the limit.
    if said.hedge == true.hedge != "between":
        return agrees(said._replace(hedge="~" if said.hedge == "~" else "="), true)
    return agrees(said, true) or (true.hedge != "=" and agrees(true, said))


def _is_a_rival(true: Value, passage: str, said: Value, claim: str) -> bool:
    """Whether the two are of one kind. A bare number must count the same thing, or be a year too."""
    if not _comparable(true, said) or true.hedge not in ("=", said.hedge) or said.hedge in ("<", ">"):
        return False
    counted = stems(claim[said.end :])[:1]
    counts_the_same = bool(counted) and counted == stems(passage[true.end :])[:1]
    return said.kind != NUMBER or counts_the_same or (is_year(said) and is_year(true))


def _is_same(said: Value, true: Value) -> bool:
    if said.kind != true.kind or (said.kind == MONEY and said.unit != true.unit):
        return False
    if said.kind == NUMBER:
        return said.hedge == "=" and said.number == true.number
    if said.kind == DATE:
        return said.days == true.days
    return agrees(said, true)
