"""The rules for whether a value that a message states holds of the true one."""

import math

from .values import CLOCK, DATE, MONEY, NUMBER, Period, Value, in_units_of, period_of, values_in

# How far a value may be from the true one, as a share of it.
_ABOUT = 0.1  # after "about"
_ROUNDED = 0.1  # by rounding, however few digits are written
_CONVERTED = 0.02  # after a conversion such as pounds to kilograms
_ABOUT_MINUTES = 15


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


def _is_same(said: Value, true: Value) -> bool:
    if said.kind != true.kind or (said.kind == MONEY and said.unit != true.unit):
        return False
    if said.kind == NUMBER:
        return said.hedge == "=" and said.number == true.number
    if said.kind == DATE:
        return said.days == true.days
    return agrees(said, true)
