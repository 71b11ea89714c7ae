"""Comparing two expressions. Plain numbers are compared exactly, and only the rest goes to math-verify."""

import re
from fractions import Fraction

from ._algebra import equivalent

_DECIMAL = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?")
_FRACTION = re.compile(
    r"(-?) ?(?:(\d+)(?: |(?=\\)))?(?:(\d+) ?/ ?(\d+)|\\frac ?(?:\{(\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d)))"
)
_IN_BASE = re.compile(r"(-?[\dA-F]+)_\{?(\d+)\}?")
_NAME = re.compile(r"\s*(\\?[A-Za-z]+(?:_\{?\w+\}?)?)\s*=")


def same_mathematics(given: str, wanted: str) -> bool | None:
    """None if that could not be told in time."""
    if re.fullmatch(r"-?\d+,\d\d?", given) and _DECIMAL.fullmatch(wanted):
        given = given.replace(",", ".")
    found = _items(given)
    expected = _items(wanted)
    names, expected_names = ({name[1] for item in items if (name := _NAME.match(item))} for items in (found, expected))
    if "=" not in wanted or (len(expected_names) == 1 and (names == expected_names or "=" not in given)):
        found, expected = ([item.rpartition("=")[2].strip() for item in items] for items in (found, expected))
    elif names and expected_names and names != expected_names:
        return False
    if not all(found):
        return False
    if len(expected) == 1 and len(found) > 1 and rational(expected[0].removesuffix(r"\%")) is not None:
        return all(_same(item, expected[0]) for item in found)  # "1/2 or 0.5" is one answer
    return _same(", ".join(found), ", ".join(expected))


def rational(expression: str) -> Fraction | None:
    """The value of a decimal, a fraction or a mixed number."""
    if _DECIMAL.fullmatch(expression):
        return Fraction(expression)
    parts = _FRACTION.fullmatch(expression)
    if not parts:
        return None
    above, below = (int(part) for part in parts.groups()[2:] if part)
    if not below:
        return None
    size = int(parts[2] or 0) + Fraction(above, below)
    return -size if parts[1] else size


def _same(given: str, wanted: str) -> bool | None:
    if given == wanted:
        return True
    base = _IN_BASE.fullmatch(given)
    expected_base = _IN_BASE.fullmatch(wanted)
    if base and expected_base:
        return base.groups() == expected_base.groups()
    if base or expected_base:  # the question has said which base is meant
        return (base[1] if base else given) == (expected_base[1] if expected_base else wanted)
    one = rational(given.removesuffix(r"\%"))
    other = rational(wanted.removesuffix(r"\%"))
    if one is None or other is None:
        return given.count("{") == given.count("}") and equivalent(given, wanted)
    # 35% may answer "what percentage?" or "what share?".
    if given.endswith("%") and not wanted.endswith("%") and _close(one / 100, other):
        return True
    if wanted.endswith("%") and not given.endswith("%") and _close(one, other / 100):
        return True
    return _close(one, other)


def _close(one: Fraction, other: Fraction) -> bool:
    """Six decimals, as in math-verify, so that 0.333333 is 1/3. Two small numbers must also be near each other."""
    return one == other or (round(one, 6) == round(other, 6) and abs(one - other) < abs(other) / 10**5)


def _items(expression: str) -> list[str]:
    """The members of a list such as "x = 4 or x = 9". A comma within brackets parts nothing."""
    items = []
    depth = 0
    start = 0
    for found in re.finditer(r"[([{]|[)\]}]|(?:[,;] ?)?\b(?:and|or)\b|[,;]", expression):
        if found[0] in "([{":
            depth += 1
        elif found[0] in ")]}":
            depth -= 1
        elif not depth:
            items.append(expression[start : found.start()].strip())
            start = found.end()
    return [*items, expression[start:].strip()]
