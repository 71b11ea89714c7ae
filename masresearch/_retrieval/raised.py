"""Raised text beside a number. Without its height, $40 with a footnote's mark would be $402, and 10⁴ would be 104."""

import re
import unicodedata

# A reader puts these two private characters around what a document raises.
UP = "\ue000"
DOWN = "\ue001"

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_RAISE = str.maketrans("0123456789-+", _SUPERSCRIPTS)
_RAISED = re.compile(rf"{UP}([^{UP}{DOWN}]*){DOWN}|[{_SUPERSCRIPTS}]+")
_POWER = re.compile(r"[-+]?(?:\d+(?:[./]\d+)?|[knx])")
# A price, a year or a decimal number is not raised to a power. Its currency or its other digits rule it out.
_BASE = re.compile(r"(?<![\w$€£¥₹.,])\d\d?$|(?<=\d[x×])10$")
_SYMBOL = re.compile(r"(?<![A-Za-z])[A-Za-zµμ]{1,2}$")  # of a unit, or in a formula
_MARK = re.compile(r"\[.*\]|\(?(?:\d{1,3}|[a-z]|[ivx]+|[*†‡§]+)\)?(?:[,–-] ?\w{1,3})*,?")
_MIXED_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")


def lowered(text: str) -> str:
    """The text on one level. An exponent is written 10^4, a unit keeps its power, and a footnote's mark is left out."""
    if text.isascii():
        return text
    text = _RAISED.sub(_written, text.replace(DOWN + UP, ""))
    return _MIXED_FRACTION.sub(" ", text).replace(UP, "").replace(DOWN, "")


def _written(match: re.Match[str]) -> str:
    raised = unicodedata.normalize("NFKC", match[0].strip(UP + DOWN)).strip().replace("−", "-")
    before = match.string[max(match.start() - 4, 0) : match.start()]
    if match[0] == match.string.strip():  # there is no line that it stands above
        return raised
    if match.string.startswith(("/", "⁄"), match.end()) and raised.isdigit() and not before[-1:].isalpha():
        return f" {raised}"  # the top of a fraction
    if _POWER.fullmatch(raised) and _BASE.search(before):
        return f"^{raised}"
    is_unit = raised in ("2", "3") and _SYMBOL.search(before)
    if is_unit or (re.fullmatch(r"-\d+|\d?[-+]", raised) and before[-1:].isalpha()):
        return raised.translate(_RAISE)
    if _MARK.fullmatch(raised):
        # The space keeps apart what stood on its two sides.
        return " " if match.string[match.end() : match.end() + 1].isalnum() or match[0].endswith(f" {DOWN}") else ""
    if before[-1:].isdigit() and re.search(r"\d", raised):
        return f"^({raised})"
    return match[0]  # such as the "st" of 1st
