"""Grading. The kind of the reference decides how an answer is compared with it."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache

from .._util.choices import letter_of, names, yes_or_no
from .._util.errors import InputError
from .._util.replies import final_answer, plain
from ._dates import DATE, TIME, same_date, same_time
from ._mathematics import rational, same_mathematics
from ._notation import is_mathematics, stated_value
from ._quantities import same_quantity

# Scores such as 3-1, telephone and version numbers. They only look like arithmetic.
_CODE = re.compile(r"(?<![\w.^{/-])(?:\d+(?:-\d+)+|\d+(?:\.\d+){2,})(?![\w^/-]|\.\d)")
_FORMULA = re.compile(r"[A-Z][A-Za-z]*\d[A-Za-z\d]*")  # CO2, B12


def same_answer(reply: str, reference: str | float) -> bool:
    r"""Whether a reply's final answer is the same as the reference answer.

    The final answer is a JSON reply's `answer`, or what the last `<answer>`, `\boxed{}`, `####`, `A:` or "answer is"
    marks, or else the last line. It is never taken from a `<think>` block. The reference decides how the two are
    compared: as an option's letter, yes or no, a date, a time, a quantity with a unit, mathematics or text. A hedge,
    two answers and an empty reply are never right. Any thread may call this.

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
    wanted = "" if reference is None or reference != reference else final_answer(str(reference))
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
    for kind, pattern in (("date", DATE), ("time", TIME), ("code", _CODE)):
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


def _closed_up(answer: str) -> str:
    return re.sub(r"(?<=\d) (?=[^\d.,])", "", plain(answer))


def _same_letter(given: str, wanted: str) -> bool:
    return letter_of(given) == letter_of(wanted)


def _same_truth(given: str, wanted: str) -> bool:
    return yes_or_no(given) == yes_or_no(wanted)


def _same_code(given: str, wanted: str) -> bool:
    return names(re.sub(r"(?<=\d) ?[-–] ?(?=\d)", "-", given), wanted) and len(set(_CODE.findall(plain(given)))) < 2


def _same_text(given: str, wanted: str) -> bool:
    """A place with its country is one answer, and "Paris, Lyon" is two."""
    place, _, last = plain(given).rpartition(", ")
    if last.casefold() in _countries() and plain(wanted).casefold() not in _countries():
        return names(place, wanted)
    return names(given, wanted)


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


_COMPARISONS: dict[str, Callable[[str, str], bool | None]] = {
    "letter": _same_letter,
    "yes/no": _same_truth,
    "date": same_date,
    "time": same_time,
    "code": _same_code,
    "quantity": same_quantity,
    "mathematics": _same_value,
    "text": _same_text,
}
