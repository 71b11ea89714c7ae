"""Answers that have a unit. pint converts between units."""

import re
from fractions import Fraction
from functools import cache
from typing import Any

from ._mathematics import rational, same_mathematics
from ._notation import Value, stated_value

_UNIT = re.compile(r"[^\W\d]+(?:\^-?\d)?(?:[ /][^\W\d]+(?:\^-?\d)?)*")


def same_quantity(given: str, wanted: str) -> bool | None:
    """An answer without a unit is taken to be in the reference's."""
    # With a unit in the reference, the m of 500m is no variable.
    found = stated_value(re.sub(r"(?<=\d)(?=[A-Za-z]\W*$)", " ", given))
    expected = stated_value(wanted)
    if not found or not expected:
        return False
    if not found.unit and not expected.more:
        return same_mathematics(found.expression, expected.expression)
    if found.unit == expected.unit and not found.more and not expected.more:
        return same_mathematics(found.expression, expected.expression)
    one = _measured(found)
    other = _measured(expected)
    if one is not None and other is not None:
        # Angles, bytes and counts have no dimension, and still differ.
        if one.to_root_units().units != other.to_root_units().units:
            return False
        return bool(abs(one.to(other.units).magnitude - other.magnitude) <= 1e-12 * abs(other.magnitude))
    same_unit = _stems(expected.unit) <= _stems(found.unit) or _stems(found.unit) <= _stems(expected.unit)
    if not same_unit:
        same_unit = (unit := _unit(found.unit)) is not None and unit == _unit(expected.unit)
    return (
        same_unit and not found.more and not expected.more and same_mathematics(found.expression, expected.expression)
    )


def _stems(unit: str) -> set[str]:
    return {re.sub(r"(?<=\w\w)(?:ies|es|s|e|y)$", "", word) for word in unit.casefold().split()}


def _measured(value: Value) -> Any:
    """As one quantity of pint's, or None. "2 hours 30 minutes" is a sum."""
    import pint

    parts = [(rational(part.expression), _unit(part.unit)) for part in (value, *value.more)]
    if any(size is None or unit is None or abs(size) > Fraction(10) ** 300 for size, unit in parts):
        return None
    first, *rest = (_registry().Quantity(float(size or 0), unit) for size, unit in parts)
    try:
        return sum(rest, first)
    except pint.PintError:
        return None


def _unit(words: str) -> Any:
    """The unit that these words start with, or None."""
    import pint

    words = re.sub(r"(?i)degrees? (?=celsius|fahrenheit|kelvin)", "", re.sub(r"[{}]", "", words))
    words = re.sub(r"\b(?:square|sq) (\w+)", r"\1^2", re.sub(r"\bcubic (\w+)", r"\1^3", words))
    parts = words.replace(" per ", "/").replace(" squared", "^2").replace(" cubed", "^3").split()
    for size in range(min(len(parts), 4), 0, -1):
        for name in (" ".join(parts[:size]), " ".join(parts[:size]).lower()):
            try:
                if _UNIT.fullmatch(name):
                    return _registry().parse_units(name)
            except (pint.PintError, ValueError):
                continue
    return None


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    for definition in ("dollar = [money] = USD", "cent = dollar / 100"):
        registry.define(definition)
    return registry
