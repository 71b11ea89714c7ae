"""Finding the one value that a final answer states, and writing it as LaTeX."""

import unicodedata
from typing import NamedTuple

import regex as re

from .._util.replies import BOUND, DENIAL, DOUBT, plain

_SYMBOLS = {"π": r"\pi ", "×": r"\times ", "·": r"\cdot ", "÷": "/", "∞": r"\infty ", "±": r"\pm ", "∪": r"\cup "}
_SYMBOLS |= {"≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "≈": "=", r"\approx": "=", "⁄": "/", r"\dfrac": r"\frac"}
_CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds", "¥": "yen", "₹": "rupees"}
_MULTIPLES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_NUMBER_WORDS = {word: n for n, word in enumerate(f"{_SMALL} seventeen eighteen nineteen twenty".split())}
_BOLD = "\x02"

_FUNCTION = r"(?:(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|log|ln|exp|sqrt|pi)"
_SHORT_WORD = r"(?i:is|of|in|to|at|on|by|so|it|we|he|be|as|an|if|my|do|no|up)"
_SHORT_UNIT = (
    r"(?:[kcmµ]m|[km]g|[KC]M|KG|m[lLsi]|ft|lbs?|oz|hrs?|min|sq|yd|mph"
    r"|[kKMGT]B|[kMG]?Hz|[kMm]Wh?|kJ|k?Pa|sec(?! ?[\d(a-z]\b))"
)
_WORD = re.compile(
    rf"(?:(?<=[\d}}] ?){_SHORT_UNIT}\b|(?<=[\d}}] )[mgshlLKNJVW](?=$|/\w| \pL\pL)"
    rf"|(?<![\\\w{{^])(?!(?:and|or|{_FUNCTION})\b)"
    rf"(?:\p{{Latin}}{{3,}}|{_SHORT_WORD}\b|[aAI](?= (?!and|or)\pL\pL|['’]\pL))"
    r"|(?:[^\PL\p{Latin}\p{Greek}]\pM*)+)"
    r"(?:['’-]\pL+|/\pL+|\^\{?-?\d\}?)*"
)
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


class Value(NamedTuple):
    expression: str
    """In LaTeX."""
    unit: str = ""
    """The words after it, up to the next part of the sentence."""
    more: tuple["Value", ...] = ()
    """The smaller units of a measure such as "2 hours 30 minutes"."""


class _Mention(NamedTuple):
    before: str
    expression: str
    after: str


def is_mathematics(reference: str) -> bool:
    """Whether it is an expression, perhaps with a unit. "Apollo 11", "C++" and "3 Musketeers" are not."""
    text = _latex(reference).replace(_BOLD, "")
    mentions = _mentions(text)
    if not mentions or mentions[0].before or re.match(r"\p{Lu}\p{Ll}{2,}", mentions[0].after):
        return False
    if _WORD.search(text):
        return len(mentions) == 1 or bool((value := stated_value(reference)) and value.more)
    return bool(re.search(r"[\d\\]|^[a-z]$|[a-z] ?[-+*/^=<>,] ?\w", text))


def stated_value(answer: str) -> Value | None:
    """The one value in a final answer, which may be a sentence. None for a hedge, a denial or a bound."""
    text = _latex(answer)
    if re.search(rf"(?i)\b{DOUBT}\b|\bor (?:more|less|fewer|so|higher|lower|above|below|not)\b|\?$", text):
        return None
    text = re.sub(r"\((or [^()]*)\)", r"\1", re.sub(r"(?i)\beither ", "", text))
    text = re.sub(r"(?<=[\w%\x02]) \(([^()]*)\)", lambda aside: "" if _is_aside(aside[1]) else aside[0], text)
    clause = re.split(r",? (?:which|when|where|if|given|assuming|as) ", text)[0]
    mentions = _mentions(clause) or _mentions(text)
    if len(mentions) > 1 and re.search(r"\bor\b", text):
        return None
    parts = [Value(each.expression.replace(_BOLD, "").strip(), _unit(each.after)) for each in mentions]
    if len(parts) > 1 and all(len(each.after.split()) == 1 for each in mentions) and _is_measure(parts):
        return None if _CHANGES_NEXT.search(mentions[0].before) else parts[0]._replace(more=tuple(parts[1:]))
    at = _meant(mentions)
    if at is None or _CHANGES_NEXT.search(mentions[at].before) or _CHANGES_LAST.match(mentions[at].after):
        return None
    return parts[at]


def _is_aside(text: str) -> bool:
    return bool(_WORD.search(text) or re.fullmatch(r"[\d. ]+(?:(?:[-+*/=]|\\times)[\d. ]+)+|=? ?\d*\.\d+", text))


def _is_measure(parts: list[Value]) -> bool:
    units = [part.unit.lower() for part in parts]
    times = "year|month|week|day|hour|hr|h|min|minute|sec|second|s"
    measures = rf"(?:{times}|feet|foot|ft|inch|inches|in|pound|lb|ounce|oz|dollar|cent)s?"
    return len(set(units)) == len(units) and all(re.fullmatch(measures, unit) for unit in units)


def _meant(mentions: list[_Mention]) -> int | None:
    """Which of a sentence's numbers is its answer: the bold one, the one after "is", or the one that is no detail."""
    if len(mentions) < 2:
        return 0 if mentions else None
    bold = [at for at, each in enumerate(mentions) if _BOLD in each.expression]
    after_is = [at for at, each in enumerate(mentions) if re.search(r"\b(?:is|equals|be|get)$", each.before)]
    central = [at for at, each in enumerate(mentions) if not _CIRCUMSTANCE.search(each.before)]
    if bold:
        return bold[0] if len(bold) == 1 else None
    if mentions[-1].expression.startswith("="):  # "20 legs + 28 legs = 48 legs"
        return len(mentions) - 1
    if after_is == [len(mentions) - 1] and mentions[0].before:
        return after_is[0]
    return central[0] if len(central) == 1 else None


def _mentions(text: str) -> list[_Mention]:
    """Each stretch of mathematics, with the words around it."""
    words = list(_WORD.finditer(text))
    if not words:
        return [_Mention("", text, "")]
    edges = [0, *(edge for word in words for edge in word.span()), len(text)]
    spans = []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        inner = re.fullmatch(r"(?:[\s,;:!]|\.(?!\d)|and\b)*+(.*?)(?:[\s,;:.]|\band\b|(?<=\s)\x02)*", text[start:end])
        if re.search(r"[\d\\]", inner[1]):
            spans.append((start + inner.start(1), start + inner.end(1)))
    bounds = [0, *(edge for span in spans for edge in span), len(text)]
    between = [text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
    between = [re.sub(r"^(?:[ ,]|and\b)+|(?:[ ,.:]|\band)+$", "", each.replace(_BOLD, "")) for each in between]
    return [_Mention(between[at], text[start:end], between[at + 1]) for at, (start, end) in enumerate(spans)]


def _unit(after: str) -> str:
    linking = "of|after|for|to|on|at|by|from|with|each|every|a|an|is|are|was|were|and|left|total|altogether"
    unit = re.split(rf"[,.;:!(]|\b(?:{linking})\b|\bin ", after)[0].strip()
    return unit.split()[0] if unit.startswith(tuple(_CURRENCIES.values())) else unit


def _latex(answer: str) -> str:
    """With one spelling for each thing. Bold numbers are marked, and a currency's sign becomes a word after its sum."""
    text = re.sub(r"(?<=[\w)])\*\*(?=[\d(])", "^", answer)
    text = re.sub(r"(\*\*|__)([^*_\d]*)(\d.*?)\1", rf"\2\3{_BOLD}", text) if len(text) > len(plain(text)) + 3 else text
    text = re.sub(r"\\(?:text\w*|mbox|mathrm)\s*\{([^{}]*)\}", r" \1", text)
    if len(re.findall(r"(?<!\\)\$", text)) % 2 == 0 and not re.search(r"\$\d[^$]*\s\$\d", text):
        text = re.sub(r"(?<!\\)\$", "", text)
    text = re.sub(r"(?<=\d)(?:\{,\}|,\\! ?|\\,| )(?=\d{3}\b(?!/))", ",", text)
    text = re.sub(r"(?<![\d,.(\[])\d{1,3}(?:,\d{3})+(?!,?\d|[)\]])", lambda found: found[0].replace(",", ""), text)
    text = re.sub(rf"(\d*\.?\d+)(\x02?) ({'|'.join(_MULTIPLES)})\b", lambda m: f"{m[1]}e{_MULTIPLES[m[3]]}{m[2]}", text)
    money = re.findall(r"\\?([$€£¥₹]) ?-?\.?\d", text)
    if len(money) == 1:
        text = re.sub(
            r"\\?[$€£¥₹] ?(-?\d*\.?\d+(?:e\d+)?\x02?)(?![\d/^]|\.\d| ?[-+*=\\])", rf"\1 {_CURRENCIES[money[0]]}", text
        )
    text = re.sub(r"(?<=\d) ?([€£¥₹])", lambda sign: f" {_CURRENCIES[sign[1]]}", text)
    text = plain(re.sub(r"\\?[$€£¥₹]|(?<!\\)\\[,;! ]|\\(?:left|right|displaystyle)\b|~", " ", text))
    text = re.sub(r"(?i)\b(?:negative|(?<=^|is )minus) (?=\d)", "-", re.sub(r" ?(?:\\?%|per ?cent\b)", r"\\%", text))
    if not re.search(r"\d", text):
        spelt = rf"(?i)(?<=^|\b(?:is|are|has|have) )({'|'.join(_NUMBER_WORDS)})(?=$| \pL+s$)"
        text = re.sub(spelt, lambda word: str(_NUMBER_WORDS[word[0].lower()]), text)
    return _symbols(text).strip()


def _symbols(text: str) -> str:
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
    for symbol, latex in (_SYMBOLS | {"°": r"^\circ"}).items():
        text = text.replace(symbol, latex)
    return text
