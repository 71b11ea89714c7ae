"""Numbers, amounts of money, measures, dates and times in English text, and whether one agrees with another."""

import calendar
import contextlib
import math
import re
from collections.abc import Iterator
from datetime import date
from functools import cache, lru_cache
from typing import Any, NamedTuple

from .reference import COMMON

NUMBER = "number"
MONEY = "money"
DATE = "date"
CLOCK = "clock"
Range = tuple[float, float]

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
_WORDS = {word: n for n, word in enumerate(_SMALL)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_SUFFIXES = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "mn": 1e6, "B": 1e9, "bn": 1e9}
_SIGNS = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
_CODES = ["USD", "EUR", "GBP", "JPY", "INR", "CHF", "CAD", "AUD", "CNY", "SEK", "NOK", "DKK", "PLN", "BRL"]
_CURRENCIES = _SIGNS | {code.lower(): code for code in _CODES}
_CURRENCIES |= {"dollar": "USD", "buck": "USD", "euro": "EUR", "quid": "GBP", "yen": "JPY", "rupee": "INR"}
# Spellings that pint lacks or reads otherwise, and symbols in the lower case of a column's name.
_UNITS = {
    symbol.lower(): symbol
    for symbol in "W kW MW GW Wh kWh MWh mAh V Hz kHz MHz GHz kB MB GB TB Mbps Gbps kJ".split()  # noqa: SIM905
} | {
    **dict.fromkeys(("°c", "c", "celsius", "degrees celsius", "degrees c"), "degC"),
    **dict.fromkeys(("°f", "f", "fahrenheit", "degrees fahrenheit", "degrees f"), "degF"),
    **dict.fromkeys(("kmh", "kph", "kmph"), "km/h"),
    **dict.fromkeys(("%", "pct", "per cent"), "percent"),
    **dict.fromkeys(("calorie", "calories", "cal"), "kcal"),
    **{"sqm": "m**2", "sqft": "ft**2", "sqkm": "km**2", "kilo": "kg", "kilos": "kg", "mo": "month", "mos": "month"},
    **{"wk": "week", "wks": "week", "lbs": "lb", "ton": "tonne", "tons": "tonne", "decade": "ten_years"},
}
_NOT_UNITS = COMMON | {"us", "point", "points", "pt", "pts", "count", "counts", "degree", "degrees", "cycles", "turns"}

_NAMED = "|".join(sorted([*_WORDS, *SCALES], key=len, reverse=True))
_SCALE = "|".join(SCALES)
_DIGITS = (
    r"\d{1,3}(?:[, ]\d{3})+(?:\.\d+)?(?!\d)|\d{1,3}(?:\.\d{3})+,\d+|\d{1,3}(?:\.\d{3}){2,}"
    r"|\d+,\d\d?(?!\d)|\d*\.\d+|\d+"
)
_PRONOUN = re.compile(r"(?i)\b(?:this|that|the|which|no|good|great) one\b|\bone (?:of|is|to)\b")
_AMOUNT = re.compile(
    r"(?<![\w./])(?<!\d:)(?<![A-Za-z]-)(?P<minus>(?<!\d)[-−]|minus )?"
    rf"(?:(?:US(?=\$))?(?P<sign>[{''.join(_SIGNS)}]|{'|'.join(_CODES)}) ?)?"
    # An exponent needs its sign, as spreadsheets and Python write it. 5E10 may be a code.
    rf"(?:(?P<digits>{_DIGITS})(?:[eE](?P<exponent>[-+]\d\d?))?"
    rf"(?:/(?:5|10|100)\b)?(?![.:/]?\d)(?:st|nd|rd|th)?(?P<scale>(?: (?:{_SCALE}))+\b)?"
    rf"|(?P<words>(?i:(?:(?:half )?an? (?={_SCALE}))?(?:{_NAMED})(?:(?:[ -]|(?<=hundred) and )(?:{_NAMED}))*))\b"
    rf"|(?<=the )(?P<ordinal>{'|'.join(_ORDINALS)})\b"
    r"|(?P<article>half an?|an?(?: full| single)?)"
    r"(?= (?:decade|year|month|week|day|hour|minute|kilo\w*|mile|lit[er]+)\b))"
    r"(?P<half> and a half)?"
)
_UNIT = re.compile(
    r"[ -]?(?P<unit>[%$€£]|per cent\b|degrees [CFcf]\w*|° ?[CF]\b"
    r"|(?:(?:square|sq\.?|cubic)[ -])?[A-Za-zµμ]+[23]?(?:(?:/| per | an )(?:h|hr|hour|s|second)\b)?(?!\w))"
    r"(?P<half> and a half)?"
)
_MONTHS = {name: n for names in (calendar.month_name, calendar.month_abbr) for n, name in enumerate(names) if n}
_MONTH = rf"(?:{'|'.join(_MONTHS)}|Sept)\b\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_DATES = re.compile(
    r"(?<![\w.-])(?:(?P<iso>\d{4}[-/]\d\d?[-/]\d\d?|\d{4}-(?:0\d|1[0-2]))(?!\d)"
    r"|(?P<slashed>\d\d?[./-]\d\d?[./-]\d{4})\b"
    rf"|(?P<named>(?:{_DAY}[ -](?:of )?{_MONTH}|{_MONTH} (?:the )?{_DAY})(?:,?[ -]\d{{4}}\b)?"
    rf"|{_MONTH},? (?:of )?\d{{4}}\b"
    rf"|(?<=\bin ){_MONTH})|(?P<decade>\d{{3}}0)'?s\b"
    r"|(?P<clock>(?:noon|midday|midnight)\b|\d\d?(?::\d\d)? ?[ap]\.?m\b|\d\d?:\d\d(?::00)?(?![:\d])))"
)
_HEDGES = {
    "<=": r"(?:no|not) (?:more|later|longer|higher) than|at most|up to|within|a maximum of|≤|<=",
    ">=": r"(?:no|not) (?:less|fewer|earlier) than|at least|a minimum of|≥|>=",
    "~": r"about|around|roughly|approximately|approx\.?|nearly|almost|close to|circa|some|near|~|≈",
    "<": r"under|below|(?:less|fewer|lower|cheaper|lighter|shorter|smaller|earlier) than|before|prior to|shy of|<",
    ">": r"over|above|(?:more|greater|higher|heavier|longer|taller|larger|bigger|later|older) than|exceed(?:s|ing)?"
    r"|in excess of|upwards of|north of|after|(?<!-)>",
    "between": "between",
}
_HEDGE = {name: re.compile(rf"(?<!\w)(?:{words}) ?(?:the )?$", re.IGNORECASE) for name, words in _HEDGES.items()}
_HEDGE_AFTER = {
    ">=": re.compile(r"\+| or (?:more|later|longer|above)\b"),
    "<=": re.compile(r" or (?:less|fewer|earlier|under)\b"),
    "~": re.compile(r" or so\b|-?ish\b"),
}
_ABOUT, _ROUNDED, _CONVERTED = 0.1, 0.1, 0.02  # shares of the true value


class Value(NamedTuple):
    start: int
    end: int
    kind: str
    """A number, money, a date, a time on the clock, or a physical dimension."""
    number: float
    """As written. A date is the number of its first day, and a time is in minutes."""
    unit: str = ""
    step: float = 0.0
    """Half of the last digit that is written: what rounding may have taken off."""
    hedge: str = "="
    upper: float = math.nan
    """The other end of "between"."""
    days: tuple[Range, ...] = ()
    """The periods that a date may mean."""


def values_in(text: str) -> list[Value]:
    """Every value in a text, in order."""
    found = [value for match in _DATES.finditer(text) if (value := _date(match))]
    rest = text
    for value in found:
        rest = rest[: value.start] + "\0" * (value.end - value.start) + rest[value.end :]
    joined: list[Value] = []
    for value in sorted([*found, *_amounts(rest)]):
        if not joined or value.start >= joined[-1].end:
            both = _joined(joined[-1], value, text) if joined else None
            joined[len(joined) - bool(both) :] = [both or _hedged(value, text)]
    return joined


def agrees(said: Value, true: Value) -> bool:
    """Whether what is said holds of a true value, allowing for its rounding and its "about" or "under"."""
    if true.kind == DATE:
        return any(_overlaps(said, period, actual) for period in _periods(said) for actual in true.days)
    number = in_units_of(true, said)
    step = abs(in_units_of(true, said, said.step) - in_units_of(true, said, 0.0))
    exact = 1e-9 * abs(true.number)
    slack = max(exact, min(step, _ROUNDED * abs(true.number)))
    if said.unit and true.unit and not _decimal(said, true):
        slack = max(slack, _CONVERTED * abs(true.number))
    gap = true.number - number
    return {
        "=": abs(gap) <= slack + exact,
        "~": abs(gap) <= max(step, 15 if true.kind == CLOCK else _ABOUT * max(abs(true.number), abs(number))),
        "<": gap < -exact,
        "<=": gap <= exact,
        ">": gap > exact,
        ">=": gap >= -exact,
        "between": number - exact <= true.number <= in_units_of(true, said, said.upper - said.number) + exact,
    }[said.hedge]


def in_units_of(true: Value, said: Value, more: float = 0.0) -> float:
    """The number that is said, plus `more`, in the unit of the true value. Without two units it is as written."""
    if said.kind != true.kind or said.kind == MONEY or said.unit == true.unit:
        return said.number + more
    return float(_registry().convert(said.number + more, said.unit, true.unit))


def is_year(value: Value) -> bool:
    return value.kind == NUMBER and 1000 <= value.number <= 2100 and value.step == 0.5


def as_year(value: Value) -> Value:
    days = _days(int(value.number))
    return value._replace(kind=DATE, number=days[0], days=(days,))


def restated(claim: str, evidence: str) -> str:
    """The claim with each measure that the evidence bears out written as it is there. A model cannot convert."""
    said = [value for value in values_in(claim) if value.hedge in ("=", "~")]
    known = [value for value in values_in(evidence) if value.hedge == "="] if said else []
    for value in reversed(said):
        for true in known:
            comparable = value.kind == true.kind and (value.kind != MONEY or value.unit == true.unit)
            if value.kind == NUMBER:
                same = comparable and value.hedge == "=" and value.number == true.number
            elif value.kind == DATE:
                same = comparable and value.days == true.days
            else:
                same = comparable and agrees(value, true)
            if same:
                claim = claim[: value.start] + evidence[true.start : true.end] + claim[value.end :]
                break
    return claim


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    registry.define("ten_years = 10 * year")
    return registry


@lru_cache(maxsize=10_000)
def unit_of(word: str) -> tuple[str, str] | None:
    """The kind and the unit that a word names, if it names one."""
    import pint

    lower = word.lower().replace("° ", "°")
    currency = _CURRENCIES.get(lower.removesuffix("s"))
    if currency:
        return MONEY, currency
    if lower in _NOT_UNITS:
        return None
    name = _UNITS.get(lower) or (lower if len(word) > 3 else word).replace(" an ", "/")
    name = re.sub(r"(?<=[a-z])([23])$", r"**\1", re.sub(r"^(sq|square|cubic)\.?[ -]", r"\1 ", name))
    try:
        unit = _registry().parse_units(name)
    except (pint.PintError, ValueError, TypeError):
        return None
    # pint reads many words as a unit with a rare prefix: "pins" as pico-inches, "flats" and "pets" likewise.
    if re.match("yocto|zepto|atto|femto|pico|deci(?!bel|lit)|deca|peta|exa|zetta|yotta|ronn|ront|que", str(unit)):
        return None
    return str(unit) if unit.dimensionless and "byte" not in str(unit) else str(unit.dimensionality), str(unit)


def _amounts(text: str) -> Iterator[Value]:
    for match in _AMOUNT.finditer(text):
        number, step = _number(match)
        end = match.end()
        after = _UNIT.match(text, match.end())
        named = unit_of(match["sign"]) if match["sign"] else None
        # "5m" is five million after a currency sign, and otherwise five metres.
        if after and after["unit"] in _SUFFIXES and (named or (after[0] == after["unit"] != "m")):
            number = number * _SUFFIXES[after["unit"]]
            step = step * _SUFFIXES[after["unit"]]
            end = after.end()
            after = _UNIT.match(text, after.end())
        inches = after and after["unit"] == "in" and text[: match.start()].endswith(("ft ", "feet ", "foot "))
        if after and not named and not match["ordinal"] and (named := unit_of("inch" if inches else after["unit"])):
            end = after.end()
            if after["half"]:
                number = number + 0.5
                step = 0.05
        elif text[end : end + 1].isalnum() or (
            not named
            and (match["words"] or "").lower() == "one"
            and _PRONOUN.search(text, max(match.start() - 9, 0), end + 4)
        ):
            continue  # a code such as 4X, or "this one"
        kind, unit = named or (NUMBER, "")
        yield Value(match.start(), end, kind, -number if match["minus"] else number, unit, step)


def _number(match: re.Match[str]) -> tuple[float, float]:
    """And the half of its last digit."""
    digits = match["digits"]
    if digits:
        if re.search(r",\d\d?$|\.\d{3}[.,]", digits):  # a decimal comma
            digits = digits.replace(".", "").replace(",", ".")
        digits = re.sub("[, ]", "", digits)
        scale = math.prod(SCALES[word] for word in (match["scale"] or "").split()) * 10 ** int(match["exponent"] or 0)
        number = float(digits) * scale
        step = 0.5 * scale / 10 ** len(digits.partition(".")[2])
        if number >= 10_000 and "." not in digits and math.isfinite(number):  # 340,000 may be 341,250 rounded
            step = max(step, min(0.5 * 10.0 ** (len(digits) - len(digits.rstrip("0"))), _CONVERTED * number))
    elif match["ordinal"]:
        number = _ORDINALS.index(match["ordinal"]) + 1
        step = 0.0
    elif match["article"]:
        number, step = (0.5, 0.05) if "half" in match["article"] else (1, 0.5)
    else:
        number = 0.0
        part = 0.0
        step = 0.5
        for word in re.split("[ -]", match["words"].lower()):
            if word in SCALES:
                part = (part or 1) * SCALES[word]
                step = 0.5 * SCALES[word] if SCALES[word] > 1000 else 0.5
                if SCALES[word] > 100:
                    number = number + part
                    part = 0.0
            else:
                part += 0.5 if word == "half" else _WORDS.get(word, 0)
        number += part
    return (number + 0.5, 0.05) if match["half"] else (number, step)


def _date(match: re.Match[str]) -> Value | None:
    numbers = [int(digits) for digits in re.findall(r"\d+", match[0])]
    if match["clock"] and not numbers:
        return Value(*match.span(), CLOCK, 0 if match[0] == "midnight" else 12 * 60)
    if match["clock"]:
        hour = numbers[0] % 12 + (12 if "p" in match[0] else 0) if "m" in match[0] else numbers[0]
        return Value(*match.span(), CLOCK, 60 * hour + sum(numbers[1:2]))
    if match["decade"]:
        readings = [[numbers[0] + year] for year in range(10)]
    elif match["iso"]:
        readings = [numbers]
    elif match["slashed"]:
        readings = [numbers[::-1], [numbers[2], *numbers[:2]]]  # day first, or month first
    else:
        month = next(n for name, n in _MONTHS.items() if name in match[0])
        years = [n for n in numbers if n > 99] or range(1800, 2100)
        readings = [[year, month, *(n for n in numbers if n <= 99)] for year in years]
    days = []
    for reading in readings:
        with contextlib.suppress(ValueError):
            days.append(_days(*reading))
    if days and match["decade"]:
        days = [(days[0][0], days[-1][1])]
    return Value(*match.span(), DATE, days[0][0], days=tuple(days)) if days else None


def _days(year: int, month: int | None = None, day: int | None = None) -> Range:
    first, last = (1, 12) if month is None else (month, month)
    end = date(year, last, day or calendar.monthrange(year, last)[1])
    return date(year, first, day or 1).toordinal(), end.toordinal()


def _hedged(value: Value, text: str) -> Value:
    for name, pattern in _HEDGE.items():
        before = pattern.search(text, max(0, value.start - 30), value.start)
        if before:
            return value._replace(start=before.start(), hedge=name)
    for name, pattern in _HEDGE_AFTER.items():
        after = pattern.match(text, value.end)
        if after:
            return value._replace(end=after.end(), hedge=name)
    return value


def _joined(first: Value, second: Value, text: str) -> Value | None:
    """One value from two: "between 2 and 3 kg", "2-3 kg" or "2 hours and 15 minutes"."""
    gap = text[first.end : second.start].strip()
    if first.kind not in (NUMBER, second.kind) or not math.isnan(first.upper):
        return None
    if gap in ("-", "–", "to") or (gap == "and" and first.hedge == "between"):
        if first.kind == DATE:
            days = ((first.days[0][0], second.days[-1][1]),)
            return first._replace(end=second.end, hedge="=", days=days)
        low = in_units_of(second, first)
        if low < second.number:
            return second._replace(start=first.start, number=low, upper=second.number, hedge="between")
    if gap in ("", "and") and first.kind == second.kind != MONEY and first.unit != second.unit:
        whole = in_units_of(second, first)
        if second.number < whole:
            return second._replace(start=first.start, number=whole + second.number, hedge=first.hedge)
    return None


def _periods(said: Value) -> tuple[Range, ...]:
    if said.kind == DATE:
        return said.days
    last = said.upper if said.upper <= 9999 else said.number
    return ((_days(int(said.number))[0], _days(int(last))[1]),)


def _overlaps(said: Value, period: Range, true: Range) -> bool:
    first, last = period
    width = last - first + 1
    low, high = {
        "~": (first - 2 * width, last + 2 * width),
        "<": (-math.inf, first - 1),
        "<=": (-math.inf, last),
        ">": (last + 1, math.inf),
        ">=": (first, math.inf),
    }.get(said.hedge, period)
    return low <= true[1] and true[0] <= high


def _decimal(said: Value, true: Value) -> bool:
    """Whether the units differ by a power of ten, so that converting needs no rounding."""
    factor = in_units_of(true, said._replace(number=1.0))
    return factor > 0 and abs(math.log10(factor) - round(math.log10(factor))) < 1e-9
