"""The mathematics in a final answer: finding the one value that it states, and comparing two values.

Plain numbers are compared exactly, and only the rest goes to math-verify.
"""

import math
import unicodedata
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import regex as re
from text_to_num import text2num

from .._retrieval.values import NUMBER_WORDS, SCALES
from .._util.replies import BOUND, DENIAL, DOUBT, plain
from ._algebra import equivalent

_SYMBOLS = {
    **{"π": r"\pi ", "×": r"\times ", "·": r"\cdot ", "÷": "/", "∞": r"\infty ", "±": r"\pm ", "∪": r"\cup "},
    **{"≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "≈": "=", r"\approx": "=", "⁄": "/", r"\dfrac": r"\frac"},
    "°": r"^\circ",
}
_CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds", "¥": "yen", "₹": "rupees"}
_SHORT_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_NUMBER_WORD = "|".join([*NUMBER_WORDS, *(word for word in SCALES if word != "dozen")])
_IN_WORDS = re.compile(
    rf"(?i)(?<=^|\b(?:is|are|has|have|minus|negative) )(?:an? (?=hundred|thousand|\w+illion))?"
    rf"((?:{_NUMBER_WORD})(?:(?:-| | and )(?:{_NUMBER_WORD})\b)*)(?=$| \pL+s$| dozen\b)"
)
_BOLD = "\x02"  # stands after a number that was in bold

_FUNCTION = r"(?:(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|log|ln|exp|sqrt|pi)"
_SHORT_WORD = r"(?i:is|of|in|to|at|on|by|so|it|we|he|be|as|an|if|my|do|no|up)"
_SHORT_UNIT = (
    r"(?:[kcmµ]m|[km]g|[KC]M|KG|m[lLsi]|ft|lbs?|oz|hrs?|min|sq|yd|mph"
    r"|[kKMGT]B|[kMG]?Hz|[kMm]Wh?|kJ|k?Pa|sec(?! ?[\d(a-z]\b))"
)
# A word of the sentence around the mathematics, as against a variable or a function.
_WORD = re.compile(
    rf"(?:(?<=[\d}}] ?){_SHORT_UNIT}\b|(?<=[\d}}] )[mgshlLKNJVW](?=$|/\w| \pL\pL)"
    rf"|(?<![\\\w{{^])(?!(?:and|or|{_FUNCTION})\b)"
    rf"(?:\p{{Latin}}{{3,}}|{_SHORT_WORD}\b|[aAI](?= (?!and|or)\pL\pL|['’]\pL))"
    r"|(?:[^\PL\p{Latin}\p{Greek}]\pM*)+)"
    r"(?:['’-]\pL+|/\pL+|\^\{?-?\d\}?)*"
)
# Words before a number that is only a detail, as in "for 5 days".
_CIRCUMSTANCE = re.compile(
    r"(?:\b(?:after|in|for|out of|per|over|on|at|from|by|with|during|within|among|across|all|each|every)|^of)"
    r"(?: the| an?| her| his| their| these| those)?$",
    re.I,
)
# Words that make another number of the one beside them.
_CHANGES_NEXT = re.compile(
    rf"(?:\b(?:{DENIAL}|{BOUND})(?: \w+)?|(?:^|\b(?:is|are) )(?:over|under|above|below|almost|nearly)"
    r"|\b(?:root|square|cube|half|third|quarter|reciprocal|inverse|factorial|log\w*|multiple|factor|power)s? of"
    r"|\b(?:twice|double|triple|half|root|times|plus|minus))$",
    re.I,
)
_CHANGES_LAST = re.compile(
    r"(?:(?:is |was )?(?:wrong|incorrect|not\b)|(?:squared|cubed|factorial|halves|thirds|fourths|fifths|tenths)\b"
    r"|a (?:half|third|quarter)\b|at (?:least|most)\b|to the\b.*\bpower)",
    re.I,
)

_DECIMAL = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?")
_FRACTION = re.compile(
    r"(-?) ?(?:(\d+)(?: |(?=\\)))?(?:(\d+) ?/ ?(\d+)|\\frac ?(?:\{(\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d)))"
)
_IN_BASE = re.compile(r"(-?[\dA-F]+)_\{?(\d+)\}?")
_NAME = re.compile(r"\s*(\\?[A-Za-z]+(?:_\{?\w+\}?)?)\s*=")


class Stated(NamedTuple):
    """The value that an answer states."""

    expression: str
    """In LaTeX."""
    unit: str = ""
    """The words after it, up to the next part of the sentence."""
    more: tuple["Stated", ...] = ()
    """The smaller units of a measure such as "2 hours 30 minutes"."""


class _Stretch(NamedTuple):
    """A stretch of mathematics in a sentence, with the words around it."""

    before: str
    expression: str
    after: str


def is_mathematics(reference: str) -> bool:
    """Whether it is an expression, perhaps with a unit. "Apollo 11", "C++" and "3 Musketeers" are not."""
    text = _latex(reference).replace(_BOLD, "")
    stretches = _stretches(text)
    if not stretches or stretches[0].before or re.match(r"\p{Lu}\p{Ll}{2,}", stretches[0].after):
        return False
    if _WORD.search(text):
        if len(stretches) == 1:
            return True
        value = stated_value(reference)
        return bool(value and value.more)
    return bool(re.search(r"[\d\\]|^[a-z]$|[a-z] ?[-+*/^=<>,] ?\w", text))


def stated_value(answer: str) -> Stated | None:
    """The one value in a final answer, which may be a sentence. None for a hedge, a denial or a bound."""
    text = _latex(answer)
    if re.search(rf"(?i)\b{DOUBT}\b|\bor (?:more|less|fewer|so|higher|lower|above|below|not)\b|\?$", text):
        return None
    text = re.sub(r"(?i)\beither ", "", text)
    text = re.sub(r"\((or [^()]*)\)", r"\1", text)
    text = re.sub(r"(?<=[\w%\x02]) \(([^()]*)\)", lambda aside: "" if _is_aside(aside[1]) else aside[0], text)
    clause = re.split(r",? (?:which|when|where|if|given|assuming|as) ", text)[0]
    stretches = _stretches(clause) or _stretches(text)
    if len(stretches) > 1 and re.search(r"\bor\b", text):
        return None
    parts = [Stated(each.expression.replace(_BOLD, "").strip(), _unit(each.after)) for each in stretches]
    if len(parts) > 1 and all(len(each.after.split()) == 1 for each in stretches) and _is_measure(parts):
        return None if _CHANGES_NEXT.search(stretches[0].before) else parts[0]._replace(more=tuple(parts[1:]))
    at = _meant(stretches)
    if at is None or _CHANGES_NEXT.search(stretches[at].before) or _CHANGES_LAST.match(stretches[at].after):
        return None
    return parts[at]


def _is_aside(text: str) -> bool:
    """Whether a bracket only explains the value before it, as in "18 (9 × 2)"."""
    return bool(_WORD.search(text) or re.fullmatch(r"[\d. ]+(?:(?:[-+*/=]|\\times)[\d. ]+)+|=? ?\d*\.\d+", text))


def _is_measure(parts: list[Stated]) -> bool:
    """Whether they add up to one value, as "5 ft 3 in" do."""
    units = [part.unit.lower() for part in parts]
    times = "year|month|week|day|hour|hr|h|min|minute|sec|second|s"
    measures = rf"(?:{times}|feet|foot|ft|inch|inches|in|pound|lb|ounce|oz|dollar|cent)s?"
    return len(set(units)) == len(units) and all(re.fullmatch(measures, unit) for unit in units)


def _meant(stretches: list[_Stretch]) -> int | None:
    """Which of a sentence's numbers is its answer: the bold one, the one after "is", or the one that is no detail."""
    if len(stretches) < 2:
        return 0 if stretches else None
    bold = [at for at, each in enumerate(stretches) if _BOLD in each.expression]
    after_is = [at for at, each in enumerate(stretches) if re.search(r"\b(?:is|equals|be|get)$", each.before)]
    central = [at for at, each in enumerate(stretches) if not _CIRCUMSTANCE.search(each.before)]
    if bold:
        return bold[0] if len(bold) == 1 else None
    if stretches[-1].expression.startswith("="):  # "20 legs + 28 legs = 48 legs"
        return len(stretches) - 1
    if after_is == [len(stretches) - 1] and stretches[0].before:
        return after_is[0]
    return central[0] if len(central) == 1 else None


def _stretches(text: str) -> list[_Stretch]:
    words = list(_WORD.finditer(text))
    if not words:
        return [_Stretch("", text, "")]
    edges = [0, *(edge for word in words for edge in word.span()), len(text)]
    spans = []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        inner = re.fullmatch(r"(?:[\s,;:!]|\.(?!\d)|and\b)*+(.*?)(?:[\s,;:.]|\band\b|(?<=\s)\x02)*", text[start:end])
        if re.search(r"[\d\\]", inner[1]):
            spans.append((start + inner.start(1), start + inner.end(1)))
    bounds = [0, *(edge for span in spans for edge in span), len(text)]
    between = [text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
    between = [re.sub(r"^(?:[ ,]|and\b)+|(?:[ ,.:]|\band)+$", "", each.replace(_BOLD, "")) for each in between]
    return [_Stretch(between[at], text[start:end], between[at + 1]) for at, (start, end) in enumerate(spans)]


def _unit(after: str) -> str:
    linking = "of|after|for|to|on|at|by|from|with|each|every|a|an|is|are|was|were|and|left|total|altogether"
    unit = re.split(rf"[,.;:!(]|\b(?:{linking})\b|\bin ", after)[0].strip()
    return unit.split()[0] if unit.startswith(tuple(_CURRENCIES.values())) else unit


def _latex(answer: str) -> str:
    """The answer with one spelling for each thing."""
    text = re.sub(r"(?<=[\w)])\*\*(?=[\d(])", "^", answer)  # Python's power
    if len(text) > len(plain(text)) + 3:
        text = re.sub(r"(\*\*|__)([^*_\d]*)(\d.*?)\1", rf"\2\3{_BOLD}", text)
    text = re.sub(r"\\(?:text\w*|mbox|mathrm)\s*\{([^{}]*)\}", r" \1", text)
    has_paired_dollars = len(re.findall(r"(?<!\\)\$", text)) % 2 == 0
    has_two_prices = re.search(r"\$\d[^$]*\s\$\d", text)
    if has_paired_dollars and not has_two_prices:
        text = re.sub(r"(?<!\\)\$", "", text)
    text = _currencies_as_words(_plain_digits(text))
    text = plain(re.sub(r"\\?[$€£¥₹]|(?<!\\)\\[,;! ]|\\(?:left|right|displaystyle)\b|~", " ", text))
    text = re.sub(r" ?(?:\\?%|per ?cent\b)", r"\\%", text)
    if not re.search(r"\d", text):
        text = _plain_digits(_IN_WORDS.sub(_in_digits, re.sub(r"(?i)(?<!half )\ba dozen\b", "12", text)))
    text = re.sub(r"(?i)\b(?:negative|(?<=^|is )minus) (?=\d)", "-", text)
    return _symbols(text).strip()


def _in_digits(words: re.Match[str]) -> str:
    try:
        return str(text2num(words[1].lower(), "en"))
    except ValueError:  # "one two" is no number
        return words[0]


def _plain_digits(text: str) -> str:
    """1{,}234 becomes 1234, and 3 dozen becomes 36. The comma of (1,234) stays, as that may be a pair."""
    text = re.sub(r"(?<=\d)(?:\{,\}|,\\! ?|\\,| )(?=\d{3}\b(?!/))", ",", text)
    text = re.sub(r"(?<![\d,.(\[])\d{1,3}(?:,\d{3})+(?!,?\d|[)\]])", lambda found: found[0].replace(",", ""), text)
    # In a formula, k is a variable. Without a currency, M and B may be units.
    letters = r"(?<=[$€£¥₹][\d.]+)(?i:k|m|bn?)\b|(?<=^[^+/^=\\(]*\d)k\b(?![^-+/^=\\]*[-+/^=\\])"
    text = re.sub(letters, lambda letter: f" {_SHORT_SCALES[letter[0].lower()]}", text)
    return re.sub(rf"(\d*\.?\d+)(\x02?)(?: ({'|'.join(SCALES)})\b)+", _scaled, text)


def _scaled(found: re.Match[str]) -> str:
    scale = math.prod(int(SCALES[word]) for word in found.captures(3))
    return f"{Decimal(found[1]) * scale:f}{found[2]}"


def _currencies_as_words(text: str) -> str:
    """$5 becomes 5 dollars, unless it is a part of a calculation."""
    signs = re.findall(r"\\?([$€£¥₹]) ?-?\.?\d", text)
    if len(signs) == 1:
        price = r"\\?[$€£¥₹] ?(-?\d*\.?\d+(?:e\d+)?\x02?)(?![\d/^]|\.\d| ?[-+*=\\])"
        text = re.sub(price, rf"\1 {_CURRENCIES[signs[0]]}", text)
    return re.sub(r"(?<=\d) ?([€£¥₹])", lambda sign: f" {_CURRENCIES[sign[1]]}", text)


def _symbols(text: str) -> str:
    """Unicode's fractions, powers, roots and signs as LaTeX."""

    def usual(found: re.Match[str]) -> str:
        return unicodedata.normalize("NFKC", found[0]).replace("−", "-")

    text = re.sub("[¼-¾⅐-⅞]", lambda found: r"\frac{{{}}}{{{}}}".format(*usual(found).split("⁄")), text)
    text = re.sub("[⁰¹²³⁴-⁹⁻]+", lambda found: f"^{{{usual(found)}}}", text)
    text = re.sub("[₀-₉]+", lambda found: f"_{{{usual(found)}}}", text)
    text = re.sub(r"(?:√|(?<![\\a-z])sqrt) ?(?:(\((?:[^()]|(?1))*\))|([\d.]+|[a-z]))", r"\\sqrt{\1\2}", text)
    text = re.sub(rf"(?<![\\A-Za-z])({_FUNCTION})\b", r"\\\1", text)
    text = re.sub(r" ?(?:°|\^ ?\{?\\circ\}?) ?([CF])\b", r" deg\1", text)
    # Within a longer expression, or in a list, degrees are part of the mathematics.
    text = re.sub(r"^([^°^,]*?) ?(?:°|\^ ?\{?\\circ\}?)(\x02?)(?=$| \pL{2})", r"\1\2 degrees", text)
    for symbol, latex in _SYMBOLS.items():
        text = text.replace(symbol, latex)
    return text


def same_mathematics(given: str, wanted: str) -> bool | None:
    """Whether two expressions in LaTeX are the same. None if that could not be told in time."""
    if re.fullmatch(r"-?\d+,\d\d?", given) and _DECIMAL.fullmatch(wanted):
        given = given.replace(",", ".")
    found = _items(given)
    expected = _items(wanted)
    names = _unknowns(found)
    expected_names = _unknowns(expected)
    if "=" not in wanted or (len(expected_names) == 1 and (names == expected_names or "=" not in given)):
        found = [_right_side(item) for item in found]
        expected = [_right_side(item) for item in expected]
    elif names and expected_names and names != expected_names:
        return False
    if not all(found):
        return False
    if len(expected) == 1 and len(found) > 1 and rational(expected[0].removesuffix(r"\%")) is not None:
        return all(_same(item, expected[0]) for item in found)  # "1/2 or 0.5" is one answer
    return _same(", ".join(found), ", ".join(expected))


def _unknowns(items: list[str]) -> set[str]:
    """The x of each "x = 4"."""
    return {name[1] for name in map(_NAME.match, items) if name}


def _right_side(equation: str) -> str:
    return equation.rpartition("=")[2].strip()


def rational(expression: str) -> Fraction | None:
    """The value of a decimal, a fraction or a mixed number."""
    if _DECIMAL.fullmatch(expression):
        return Fraction(expression)
    parts = _FRACTION.fullmatch(expression)
    if not parts:
        return None
    above, below = map(int, filter(None, parts.groups()[2:]))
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
    # Where only one has a base, the question has said which is meant.
    if base:
        return base[1] == wanted
    if expected_base:
        return given == expected_base[1]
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
