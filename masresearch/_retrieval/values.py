"""The parser of values in English text: numbers, money, measures, dates and times.

Claims about a table are read with it, and so are the dates, times and units in the answers that are graded.
"""

import calendar
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache
from typing import Any, NamedTuple

from .words import COMMON

NUMBER = "number"
MONEY = "money"
DATE = "date"
CLOCK = "clock"
Period = tuple[int, int]
"""Its first day and its last, as `date.toordinal` numbers them."""


class Value(NamedTuple):
    start: int
    end: int
    kind: str
    """NUMBER, MONEY, DATE, CLOCK, or a physical dimension such as "[mass]"."""
    number: float
    """In its own unit. A date is the number of its first day, and a time is in minutes after midnight."""
    unit: str = ""
    rounding: float = 0.0
    """How far it may have been rounded: 0.05 for 2.3, and 50,000 for 2.3 million."""
    hedge: str = "="
    """One of =, ~, <, <=, >, >= and between."""
    upper: float = math.nan
    """The other end of "between"."""
    days: tuple[Period, ...] = ()
    """The periods that a date may mean."""


class Day(NamedTuple):
    """One reading of a date. A part that is not written is None."""

    year: int | None
    month: int | None = None
    day: int | None = None


_BELOW_TWENTY = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
NUMBER_WORDS = dict(zip([*_BELOW_TWENTY, *_TENS], [*range(20), *range(20, 100, 10)], strict=True))
SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_SCALE_LETTERS = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "mn": 1e6, "B": 1e9, "bn": 1e9}
_MOST_ROUNDED = 0.02  # the share of a large number that its final zeros may hide

_SIGNS = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
_CODES = ["USD", "EUR", "GBP", "JPY", "INR", "CHF", "CAD", "AUD", "CNY", "SEK", "NOK", "DKK", "PLN", "BRL"]
_CURRENCIES = {
    **_SIGNS,
    **{code.lower(): code for code in _CODES},
    **{"dollar": "USD", "buck": "USD", "euro": "EUR", "quid": "GBP", "yen": "JPY", "rupee": "INR"},
}
# A column's name is in lower case, so these symbols get their capitals back.
_SYMBOLS = ["W", "kW", "MW", "GW", "Wh", "kWh", "MWh", "mAh", "V", "Hz", "kHz", "MHz", "GHz", "kJ"]
_DATA_SYMBOLS = ["kB", "MB", "GB", "TB", "Mbps", "Gbps"]
# Everyday spellings that pint lacks, or takes for another unit.
_SPELLINGS = {
    **{symbol.lower(): symbol for symbol in (*_SYMBOLS, *_DATA_SYMBOLS)},
    **dict.fromkeys(("°c", "c", "celsius", "degrees celsius", "degrees c"), "degC"),
    **dict.fromkeys(("°f", "f", "fahrenheit", "degrees fahrenheit", "degrees f"), "degF"),
    **dict.fromkeys(("kmh", "kph", "kmph"), "km/h"),
    **dict.fromkeys(("%", "pct", "per cent"), "percent"),
    **dict.fromkeys(("calorie", "calories", "cal"), "kcal"),
    **{"sqm": "m**2", "sqft": "ft**2", "sqkm": "km**2", "kilo": "kg", "kilos": "kg", "mo": "month", "mos": "month"},
    **{"wk": "week", "wks": "week", "lbs": "lb", "ton": "tonne", "tons": "tonne", "decade": "ten_years"},
}
_NOT_UNITS = COMMON | {"us", "point", "points", "pt", "pts", "count", "counts", "degree", "degrees", "cycles", "turns"}
# pint reads many plain words as a unit with a rare prefix: "pins" as pico-inches, for example.
_RARE_PREFIX = re.compile("yocto|zepto|atto|femto|pico|deci(?!bel|lit)|deca|peta|exa|zetta|yotta|ronn|ront|que")

_NUMBER_WORD = "|".join(sorted([*NUMBER_WORDS, *SCALES], key=len, reverse=True))
_SCALE = "|".join(SCALES)
_DIGITS = (
    r"\d{1,3}(?:[, ]\d{3})+(?:\.\d+)?(?!\d)"  # 1,234.5 or 1 234
    r"|\d{1,3}(?:\.\d{3})+,\d+"  # 1.234,5
    r"|\d{1,3}(?:\.\d{3}){2,}"  # 1.234.567
    r"|\d+,\d\d?(?!\d)"  # 7,5
    r"|\d*\.\d+|\d+"
)
_IN_DIGITS = (
    rf"(?P<digits>{_DIGITS})"
    r"(?:[eE](?P<exponent>[-+]\d\d?))?"  # An exponent needs its sign, because 5E10 may be a code.
    r"(?:/(?:5|10|100)\b)?"  # a rating, such as 8/10
    r"(?![.:/]?\d)(?:st|nd|rd|th)?"
    rf"(?P<scale>(?: (?:{_SCALE}))+\b)?"
)
_IN_WORDS = (
    rf"(?P<words>(?i:(?:(?:half )?an? (?={_SCALE}))?"  # "half a" before "million"
    rf"(?:{_NUMBER_WORD})(?:(?:[ -]|(?<=hundred) and )(?:{_NUMBER_WORD}))*))\b"
)
_ORDINAL = rf"(?<=the )(?P<ordinal>{'|'.join(_ORDINALS)})\b"
_ARTICLE = (  # "half an hour", "a full year"
    r"(?P<article>half an?|an?(?: full| single)?)"
    r"(?= (?:decade|year|month|week|day|hour|minute|kilo\w*|mile|lit[er]+)\b)"
)
_AMOUNT = re.compile(
    r"(?<![\w./])(?<!\d:)(?<![A-Za-z]-)"  # not inside a word, a time, or a code such as COVID-19
    r"(?P<minus>(?<!\d)[-−]|minus )?"
    rf"(?:(?:US(?=\$))?(?P<currency>[{''.join(_SIGNS)}]|{'|'.join(_CODES)}) ?)?"
    rf"(?:{_IN_DIGITS}|{_IN_WORDS}|{_ORDINAL}|{_ARTICLE})"
    r"(?P<half> and a half)?"
)
_UNIT = re.compile(
    r"[ -]?(?P<unit>[%$€£]|per cent\b|degrees [CFcf]\w*|° ?[CF]\b"
    r"|(?:(?:square|sq\.?|cubic)[ -])?[A-Za-zµμ]+[23]?(?:(?:/| per | an )(?:h|hr|hour|s|second)\b)?(?!\w))"
    r"(?P<half> and a half)?"
)
_ONE_AS_PRONOUN = re.compile(r"(?i)\b(?:this|that|the|which|no|good|great) one\b|\bone (?:of|is|to)\b")

_MONTH_NAMES = """January February March April May June July August September October November
    December""".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(_MONTH_NAMES, 1)}
_MONTH = rf"(?:{'|'.join([*_MONTH_NAMES, *(name[:3] for name in _MONTH_NAMES)])}|Sept)\b\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_DAY_AND_MONTH = rf"(?:{_DAY}[ -](?:of )?{_MONTH}|{_MONTH} (?:the )?{_DAY})"
_MONTH_AND_YEAR = rf"{_MONTH},? (?:of )?\d{{4}}"
_YEAR_LAST = r"\d\d?[./-]\d\d?[./-]\d{4}"
_ANY_YEAR = range(1800, 2100)
# In running text, only the forms that can be nothing else: "may 5" may hold a verb, and 1:30:15 may be a duration.
_DATE_OR_TIME = re.compile(
    r"(?<![\w.-])(?:"
    r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d{4}-(?:0\d|1[0-2]))(?!\d)"  # 2024-02-11 or 2024-02
    rf"|{_YEAR_LAST}\b"
    rf"|{_DAY_AND_MONTH}(?:,?[ -]\d{{4}}\b)?|{_MONTH_AND_YEAR}\b|(?<=\bin ){_MONTH}"
    r"|(?P<decade>\d{3}0)'?s\b"
    r"|(?P<time>(?:noon|midday|midnight)\b|\d\d?(?::\d\d)? ?[ap]\.?m\b|\d\d?:\d\d(?::00)?(?![:\d])))"
)
# An answer is known to be a date or a time, so it may be in any case, and have a short year or seconds.
DATE_ANSWER = re.compile(
    rf"\b(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_YEAR_LAST}|\d\d?/\d\d?/\d\d"
    rf"|(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day,? )?{_DAY_AND_MONTH}(?:,?[ -]\d{{4}})?|{_MONTH_AND_YEAR})(?!\d)",
    re.IGNORECASE,
)
TIME_ANSWER = re.compile(
    r"\b(?:\d\d?(?::\d\d(?::\d\d)?|(?= ?[ap]\.?m\b))(?!\d)(?: ?[ap]\.?m\b\.?)?|noon\b|midnight\b)", re.IGNORECASE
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
_HEDGE_BEFORE = {name: re.compile(rf"(?i)(?<!\w)(?:{words}) ?(?:the )?$") for name, words in _HEDGES.items()}
_HEDGE_AFTER = {
    ">=": re.compile(r"\+| or (?:more|later|longer|above)\b"),
    "<=": re.compile(r" or (?:less|fewer|earlier|under)\b"),
    "~": re.compile(r" or so\b|-?ish\b"),
}


def values_in(text: str) -> list[Value]:
    """Every value in a text, in order."""
    dates = list(_dates_and_times(text))
    without_dates = text
    for value in dates:
        without_dates = without_dates[: value.start] + "\0" * (value.end - value.start) + without_dates[value.end :]
    values: list[Value] = []
    for value in sorted([*dates, *_amounts(without_dates)]):
        if values and value.start < values[-1].end:
            continue
        joined = _joined(values[-1], value, text) if values else None
        if joined:
            values[-1] = joined
        else:
            values.append(_with_hedge(value, text))
    return values


def _with_hedge(value: Value, text: str) -> Value:
    for hedge, pattern in _HEDGE_BEFORE.items():
        before = pattern.search(text, max(0, value.start - 30), value.start)
        if before:
            return value._replace(start=before.start(), hedge=hedge)
    for hedge, pattern in _HEDGE_AFTER.items():
        after = pattern.match(text, value.end)
        if after:
            return value._replace(end=after.end(), hedge=hedge)
    return value


def _joined(first: Value, second: Value, text: str) -> Value | None:
    """One value from two, if they are a range ("2-3 kg") or a sum ("2 hours and 15 minutes")."""
    if first.kind not in (NUMBER, second.kind) or not math.isnan(first.upper):
        return None
    link = text[first.end : second.start].strip()
    is_range = link in ("-", "–", "to") or (link == "and" and first.hedge == "between")
    if is_range and first.kind == DATE:
        period = (first.days[0][0], second.days[-1][1])
        return first._replace(end=second.end, hedge="=", days=(period,))
    if is_range:
        lower = in_units_of(second, first)
        if lower < second.number:
            return second._replace(start=first.start, number=lower, upper=second.number, hedge="between")
    if link in ("", "and") and first.kind == second.kind != MONEY and first.unit != second.unit:
        larger = in_units_of(second, first)
        if second.number < larger:
            return second._replace(start=first.start, number=larger + second.number, hedge=first.hedge)
    return None


# Numbers


def _amounts(text: str) -> Iterator[Value]:
    """Numbers, each with its currency or unit."""
    for match in _AMOUNT.finditer(text):
        number, rounding = _number(match)
        currency = unit_of(match["currency"]) if match["currency"] else None
        end = match.end()
        suffix = _UNIT.match(text, end)
        if suffix and _is_scale(suffix, is_money=bool(currency)):
            number *= _SCALE_LETTERS[suffix["unit"]]
            rounding *= _SCALE_LETTERS[suffix["unit"]]
            end = suffix.end()
            suffix = _UNIT.match(text, end)
        unit = currency
        if suffix and not currency and not match["ordinal"]:
            after_feet = text[: match.start()].endswith(("ft ", "feet ", "foot "))
            unit = unit_of("inch" if after_feet and suffix["unit"] == "in" else suffix["unit"])
        if suffix and unit and not currency:
            end = suffix.end()
            if suffix["half"]:
                number += 0.5
                rounding = 0.05
        elif text[end : end + 1].isalnum():
            continue  # a code, such as 4X
        is_one = (match["words"] or "").lower() == "one"
        if is_one and not unit and _ONE_AS_PRONOUN.search(text, max(match.start() - 9, 0), end + 4):
            continue
        kind, name = unit or (NUMBER, "")
        yield Value(match.start(), end, kind, -number if match["minus"] else number, name, rounding)


def _is_scale(suffix: re.Match[str], is_money: bool) -> bool:
    """Whether the letter after a number scales it, as in 5k and $5 m. A bare 5m is five metres."""
    letters = suffix["unit"]
    attached = suffix[0] == letters
    return letters in _SCALE_LETTERS and (is_money or (attached and letters != "m"))


def _number(match: re.Match[str]) -> tuple[float, float]:
    """The number of an amount, and its rounding."""
    if match["digits"]:
        number, rounding = _from_digits(match["digits"], match["scale"] or "", int(match["exponent"] or 0))
    elif match["words"]:
        number, rounding = _from_words(match["words"])
    elif match["ordinal"]:
        number = _ORDINALS.index(match["ordinal"]) + 1
        rounding = 0.0
    elif "half" in match["article"]:
        number = 0.5
        rounding = 0.05
    else:
        number = 1
        rounding = 0.5
    if match["half"]:
        return number + 0.5, 0.05
    return number, rounding


def _from_digits(digits: str, scale_words: str, exponent: int) -> tuple[float, float]:
    has_decimal_comma = re.search(r",\d\d?$|\.\d{3}[.,]", digits)
    if has_decimal_comma:
        digits = digits.replace(".", "").replace(",", ".")
    digits = re.sub("[, ]", "", digits)
    scale = math.prod(SCALES[word] for word in scale_words.split()) * 10**exponent
    number = float(digits) * scale
    decimals = len(digits.partition(".")[2])
    rounding = 0.5 * scale / 10**decimals
    if number >= 10_000 and not decimals and math.isfinite(number):
        # 340,000 may be 341,250 rounded.
        zeros = len(digits) - len(digits.rstrip("0"))
        rounding = max(rounding, min(0.5 * 10.0**zeros, _MOST_ROUNDED * number))
    return number, rounding


def _from_words(words: str) -> tuple[float, float]:
    total = 0.0
    group = 0.0  # what has been said since the last "thousand", "million" or larger scale
    rounding = 0.5
    for word in re.split("[ -]", words.lower()):
        if word not in SCALES:
            group += 0.5 if word == "half" else NUMBER_WORDS.get(word, 0)
            continue
        scale = SCALES[word]
        group = (group or 1) * scale
        rounding = 0.5 * scale if scale > 1000 else 0.5
        if scale >= 1000:
            total += group
            group = 0.0
    return total + group, rounding


# Units


@cache
def units() -> Any:
    """pint's registry of units."""
    import pint

    registry: Any = pint.UnitRegistry()
    for definition in ("ten_years = 10 * year", "dollar = [money] = USD", "cent = dollar / 100"):
        registry.define(definition)
    return registry


def parse_unit(name: str) -> Any:
    """The unit of pint's that has exactly this name or symbol, or None."""
    registry = units()
    try:
        return registry.parse_units(name)
    except Exception:  # pint evaluates the name as an expression, and "*" or "1/0" raise built-in errors
        return None


@lru_cache(maxsize=10_000)
def unit_of(word: str) -> tuple[str, str] | None:
    """The kind and the unit that a word of running text names, if it names one."""
    lower = word.lower().replace("° ", "°")
    currency = _CURRENCIES.get(lower.removesuffix("s"))
    if currency:
        return MONEY, currency
    if lower in _NOT_UNITS:
        return None
    name = lower if len(word) > 3 else word  # a symbol keeps its case
    name = _SPELLINGS.get(lower) or name.replace(" an ", "/")
    name = re.sub(r"^(sq|square|cubic)\.?[ -]", r"\1 ", name)
    name = re.sub(r"(?<=[a-z])([23])$", r"**\1", name)
    unit = parse_unit(name)
    # A cent is left out, because it does not say of which currency it is.
    if unit is None or _RARE_PREFIX.match(str(unit)) or "[money]" in unit.dimensionality:
        return None
    # Percentages and angles have no dimension, so each is a kind of its own.
    if unit.dimensionless and "byte" not in str(unit):
        return str(unit), str(unit)
    return str(unit.dimensionality), str(unit)


def in_units_of(true: Value, said: Value, more: float = 0.0) -> float:
    """The number that is said, plus `more`, in the unit of the true value. Without two units it is as written."""
    if said.kind != true.kind or said.kind == MONEY or said.unit == true.unit:
        return said.number + more
    return float(units().convert(said.number + more, said.unit, true.unit))


# Dates and times


def _dates_and_times(text: str) -> Iterator[Value]:
    for match in _DATE_OR_TIME.finditer(text):
        if match["time"]:
            yield Value(*match.span(), CLOCK, minutes_of(match[0]))
            continue
        periods = _decade(int(match["decade"])) if match["decade"] else _periods(readings_of(match[0]))
        if periods:
            yield Value(*match.span(), DATE, periods[0][0], days=tuple(periods))


def minutes_of(time: str) -> float:
    """The minutes after midnight. Without am or pm, a time is on the 24-hour clock."""
    time = time.lower()
    numbers = [int(digits) for digits in re.findall(r"\d+", time)]
    if not numbers:
        return 0 if time == "midnight" else 12 * 60
    hour, minute, second = [*numbers, 0, 0][:3]
    if "m" in time:
        hour = hour % 12 + (12 if "p" in time else 0)
    return 60 * hour + minute + second / 60


def readings_of(written: str) -> list[Day]:
    """The days or months that a date may mean. 03/04/2021 has two readings, day first, and 31/02/2021 has none."""
    parts = re.findall(r"\d+", written)
    numbers = [int(part) for part in parts]
    month = re.search(_MONTH, written, re.IGNORECASE)
    if month:
        year = next((number for number in numbers if number > 99), None)
        day = next((number for number in numbers if number <= 99), None)
        readings = [Day(year, _MONTH_NUMBERS[month[0][:3].casefold()], day)]
    elif len(parts[0]) == 4:
        readings = [Day(*numbers)]
    else:
        first, second, year = numbers
        if len(parts[2]) == 2:
            year += 2000 if year < 69 else 1900  # as POSIX reads a short year
        readings = [Day(year, second, first), Day(year, first, second)]
    return [reading for reading in readings if _exists(reading)]


def _periods(readings: list[Day]) -> list[Period]:
    """A date without a year may be in any."""
    periods = []
    for reading in readings:
        for year in _ANY_YEAR if reading.year is None else [reading.year]:
            with suppress(ValueError):  # 29 February
                periods.append(period_of(year, reading.month, reading.day))
    return periods


def _decade(start: int) -> list[Period]:
    return [(period_of(max(start, 1))[0], period_of(start + 9)[1])]


def _exists(reading: Day) -> bool:
    year = 2000 if reading.year is None else reading.year  # a leap year has every day
    try:
        period_of(year, reading.month, reading.day)
    except ValueError:
        return False
    return True


def period_of(year: int, month: int | None = None, day: int | None = None) -> Period:
    """The days of a year, of a month, or of one day."""
    first_month = 1 if month is None else month
    last_month = 12 if month is None else month
    first = date(year, first_month, day or 1)
    last = date(year, last_month, day or calendar.monthrange(year, last_month)[1])
    return first.toordinal(), last.toordinal()


def is_year(value: Value) -> bool:
    return value.kind == NUMBER and 1000 <= value.number <= 2100 and value.rounding == 0.5


def as_year(value: Value) -> Value:
    period = period_of(int(value.number))
    return value._replace(kind=DATE, number=period[0], days=(period,))
