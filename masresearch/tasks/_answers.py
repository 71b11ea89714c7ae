"""Grading. The kind of the reference decides how an answer is compared with it."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from .._retrieval.values import DATE_ANSWER, TIME_ANSWER, minutes_of, parse_unit, readings_of, units
from .._util.choices import letter_of, names, yes_or_no
from .._util.errors import InputError
from .._util.replies import UNSURE, final_answer, plain
from ._mathematics import Stated, is_mathematics, rational, same_mathematics, stated_value

# Scores such as 3-1, telephone and version numbers. They only look like arithmetic.
_CODE = re.compile(r"(?<![\w.^{/-])(?:\d+(?:-\d+)+|\d+(?:\.\d+){2,})(?![\w^/-]|\.\d)")
_FORMULA = re.compile(r"[A-Z][A-Za-z]*\d[A-Za-z\d]*")  # CO2, B12
_OPEN_ENDED = re.compile(r"\b(?:before|after|until|since|past|quarter|half)\b", re.I)
_UNIT = re.compile(r"[^\W\d]+(?:\^-?\d)?(?:[ /][^\W\d]+(?:\^-?\d)?)*")  # such as kg m/s^2


def same_answer(reply: str, reference: str | float) -> bool:
    r"""Whether a reply's final answer is the same as the reference answer.

    The final answer is a JSON reply's `answer`, or what the last `<answer>`, `\boxed{}`, `####`, `A:` or "answer is"
    marks, or else the last line that is no courtesy. It is never taken from a thought, or from a further question that
    the model makes up. The reference decides how the two are compared: as an option's letter, yes or no, a date, a
    time, a quantity with a unit, mathematics or text. A hedge, two answers and an empty reply are never right. Any
    thread may call this.

    Args:
        reply: A model's whole reply.
        reference: The right answer, alone or at the end of a worked solution.

    Returns:
        True if they are the same. Mathematics that cannot be compared within five seconds counts as different, with a
        warning.

    Raises:
        InputError: If the reply is not a string, or the reference is empty.

    >>> same_answer("Half of it is left, so the answer is **0.5**.", r"\frac{1}{2}")
    True
    >>> same_answer("The answer is 4 March 2021.", "2021-04-03")
    False
    """
    if not isinstance(reply, str):
        raise InputError(f"The reply is {reply!r}, not a string. Count a failed call as an error, not as an answer.")
    is_missing = reference is None or reference != reference  # NaN differs from itself
    wanted = "" if is_missing else final_answer(str(reference))
    if not wanted:
        raise InputError(f"The reference {reference!r} holds no answer.")
    given = final_answer(reply)
    return bool(given and compare(given, wanted))


@lru_cache(maxsize=65_536)
def compare(given: str, wanted: str) -> bool | None:
    """Whether two final answers are the same. None if that could not be told in time."""
    kind = kind_of(wanted)
    if kind not in ("quantity", "mathematics"):
        return plain(given).casefold() == plain(wanted).casefold() or _COMPARISONS[kind](given, wanted)
    # Case matters here: R is not r, and MW is not mW.
    if _closed_up(given) == _closed_up(wanted):
        return True
    return kind_of(given) not in ("date", "time", "code") and _COMPARISONS[kind](given, wanted)


def kind_of(reference: str) -> str:
    """One of letter, yes/no, date, time, code, quantity, mathematics and text."""
    text = plain(reference)
    if re.fullmatch(r"[A-Z]|\(?[A-Za-z]\)|\[[A-Z]\]", text):
        return "letter"
    if text.casefold() in ("yes", "no", "true", "false"):
        return "yes/no"
    for kind, pattern in (("date", DATE_ANSWER), ("time", TIME_ANSWER), ("code", _CODE)):
        if pattern.fullmatch(text):
            return kind
    if _FORMULA.fullmatch(text) or not is_mathematics(reference):
        return "text"
    value = stated_value(reference)
    return "quantity" if value and value.unit else "mathematics"


def number(answer: str) -> Fraction | None:
    """The value of a final answer that is one decimal or fraction, with any unit."""
    value = None if kind_of(answer) in ("date", "time", "code") else stated_value(answer)
    return rational(value.expression.rpartition("=")[2].strip().removesuffix(r"\%")) if value else None


def has_two_readings(answer: str) -> bool:
    """Whether it is a date such as 04/03/2021, in which the day and the month could change places."""
    text = plain(answer)
    return bool(DATE_ANSWER.fullmatch(text)) and len(set(readings_of(text))) > 1


def _closed_up(answer: str) -> str:
    """Without the space between a number and its unit."""
    return re.sub(r"(?<=\d) (?=[^\d.,])", "", plain(answer))


def _same_date(given: str, wanted: str) -> bool:
    """The answer must have each part that the reference has. 03/04/2021 equals only a date written in that order."""
    dates = [readings_of(date) for date in _asserted(DATE_ANSWER, given)]
    expected = readings_of(plain(wanted))
    if not dates or not dates[0] or not expected or any(set(date) != set(dates[0]) for date in dates):
        return False
    if has_two_readings(wanted):
        return all(date == expected for date in dates)
    for reading in dates[0]:
        if any(right not in (None, part) for part, right in zip(reading, expected[0], strict=True)):
            return False
    return True


def _same_time(given: str, wanted: str) -> bool:
    times = {minutes_of(time) for time in _asserted(TIME_ANSWER, given)}
    return times == {minutes_of(plain(wanted))}


def _asserted(pattern: re.Pattern[str], answer: str) -> list[str]:
    """The dates or times in an answer. It asserts none if it hedges, or gives only a bound."""
    text = plain(answer)
    return [] if UNSURE.search(text) or _OPEN_ENDED.search(text) else pattern.findall(text)


def _same_code(given: str, wanted: str) -> bool:
    return names(re.sub(r"(?<=\d) ?[-–] ?(?=\d)", "-", given), wanted) and len(set(_CODE.findall(plain(given)))) < 2


def _same_text(given: str, wanted: str) -> bool:
    """A list is its items in order. A place with its country is one answer, and "Paris, Lyon" is two."""
    items = _listed(wanted)
    if len(items) > 1 and _listed(given) == items:
        return True
    place, _, last = plain(given).rpartition(", ")
    if last.casefold() in _countries() and plain(wanted).casefold() not in _countries():
        return names(place, wanted)
    return names(given, wanted)


def _listed(answer: str) -> list[str]:
    """The words and signs of an answer, without what parts or encloses the items of a list."""
    text = re.sub(r"^\[(.*\w.*)]$", r"\1", plain(answer).casefold())
    return [item for item in re.findall(r"""\w+|[^\w\s,;"'“”‘’]""", text) if item != "and"]


@cache
def _countries() -> set[str]:
    import pycountry

    return {country.name.casefold() for country in pycountry.countries} | {"usa", "uk", "england"}


def _same_value(given: str, wanted: str) -> bool | None:
    """The reference has no unit, so the question has said which is meant."""
    found = stated_value(given)
    expected = stated_value(wanted)
    if not found or not expected:
        return False
    return same_mathematics(found.expression, expected.expression)


def _same_quantity(given: str, wanted: str) -> bool | None:
    """An answer without a unit is taken to be in the reference's."""
    # With a unit in the reference, the m of 500m is no variable.
    found = stated_value(re.sub(r"(?<=\d)(?=[A-Za-z]\W*$)", " ", given))
    expected = stated_value(wanted)
    if not found or not expected:
        return False
    are_simple = not found.more and not expected.more
    if (not found.unit and not expected.more) or (are_simple and found.unit == expected.unit):
        return same_mathematics(found.expression, expected.expression)
    one = _quantity(found)
    other = _quantity(expected)
    if one is None or other is None:
        is_comparable = are_simple and _same_unit(found.unit, expected.unit)
        return is_comparable and same_mathematics(found.expression, expected.expression)
    # Angles, bytes and counts have no dimension, and still differ.
    if one.to_root_units().units != other.to_root_units().units:
        return False
    return bool(abs(one.to(other.units).magnitude - other.magnitude) <= 1e-12 * abs(other.magnitude))


def _quantity(value: Stated) -> Any:
    """As one quantity of pint's, or None. "2 hours 30 minutes" is a sum."""
    import pint

    parts = []
    for part in (value, *value.more):
        size = rational(part.expression)
        unit = _unit(part.unit)
        if size is None or unit is None or abs(size) > 10**300:
            return None
        parts.append(units().Quantity(float(size), unit))
    try:
        return sum(parts[1:], parts[0])
    except pint.PintError:
        return None


def _same_unit(given: str, wanted: str) -> bool:
    """Whether they are two names of one unit, or "red apples" and "apple"."""
    if _singulars(wanted) <= _singulars(given) or _singulars(given) <= _singulars(wanted):
        return True
    unit = _unit(given)
    return unit is not None and unit == _unit(wanted)


def _singulars(words: str) -> set[str]:
    return {re.sub(r"(?<=\w\w)(?:ies|es|s|e|y)$", "", word) for word in words.casefold().split()}


def _unit(words: str) -> Any:
    """The unit that these words start with, or None. Symbols are read strictly, as in physics: mW is not MW."""
    words = re.sub(r"[{}]", "", words)
    words = re.sub(r"(?i)degrees? (?=celsius|fahrenheit|kelvin)", "", words)
    words = re.sub(r"\bcubic (\w+)", r"\1^3", words)
    words = re.sub(r"\b(?:square|sq) (\w+)", r"\1^2", words)
    parts = words.replace(" per ", "/").replace(" squared", "^2").replace(" cubed", "^3").split()
    for size in range(min(len(parts), 4), 0, -1):
        start = " ".join(parts[:size])
        for name in (start, start.lower()):
            unit = parse_unit(name) if _UNIT.fullmatch(name) else None
            if unit is not None:
                return unit
    return None


_COMPARISONS: dict[str, Callable[[str, str], bool | None]] = {
    "letter": lambda given, wanted: letter_of(given) == letter_of(wanted),
    "yes/no": lambda given, wanted: yes_or_no(given) == yes_or_no(wanted),
    "date": _same_date,
    "time": _same_time,
    "code": _same_code,
    "quantity": _same_quantity,
    "mathematics": _same_value,
    "text": _same_text,
}
