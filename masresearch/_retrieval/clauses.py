"""A sentence on a table, cut into clauses, each with the names and values in it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .names import Mention
from .values import Value

# While a sentence is cut, one of these stands for each character of a name or a value, which no cut may part.
NAME = "\x01"
VALUE = "\x02"
CELL = "\x03"
_CUT = re.compile(
    r"[,;()]|:(?= .*\x01)| -+ |--| & |\b(?:and|but|yet|or|while|whereas|because|so|though|although|which)\b"
    r"|(?=\b(?:rather than|instead of)\b)|(?<=[\x02\x03] )(?=not\b|with\b|without\b)|(?=\b(?:with no|without)\b)",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"\b(?:not(?! only| just)|cannot|never|no longer|neither|nor|false|untrue|incorrect|wrong|mistaken|deny"
    r"|other than|rather than|instead of|anything but)\b|n't\b|!=",
    re.IGNORECASE,
)
# "It isn't cheap at $350" denies no price, and "it hasn't been patched since June" no date.
_ASIDE = re.compile(
    r"(?:not|n't) (?:\w+ ){0,3}(?!\w+ed |sell |retail |go |sold |come |in )\w+ (?:at|for) (?:just |only )?\x02"
    r"|(?:not|n't) (?:\w+ ){1,4}(?:since|until) \x02"
)
# A condition, and a story of what the speaker did, say nothing of the row. "I checked" and its like bring a claim in.
_NO_CLAIM = re.compile(
    r"\b(?:if|whether|unless) (?:the )?\x01|^\s*(?:I|we)(?: have|'ve| just)? "
    r"(?!check|double|confirm|verif|look|notic|learn|recall|remember|pick|select|compar|conclud|suggest|recommend)"
    r"(?:\w+[^e]ed|sent|met|paid|spent|bought|flew|went|took|gave|left)\b(?!.*\bthat\b)",
    re.IGNORECASE,
)
# In "the choice is easy once you see that X is hard", the cell's word "easy" is not said of X.
_LEAD = re.compile(r"[^\x01\x03]*\x03[^\x01]*\bthat (?=[^\x01]*\x01)")
_HEAD = re.compile(r"\s*((?:[\w-]+ ){1,3})(?:at|for|to|on|in) (?:the )?\x01")
_NO_NOUN = re.compile(r"\b(?:i|we|you|they|it|he|she|there|is|are|was)\b", re.IGNORECASE)


class Clause(NamedTuple):
    start: int
    end: int
    masked: str
    subjects: list[Mention]
    values: list[Value]
    cells: list[Mention]
    """Texts that stand in some cell of the table."""

    @property
    def denied(self) -> bool:
        return len(_DENIAL.findall(self.masked)) % 2 == 1 and not _ASIDE.search(self.masked)

    @property
    def asserts(self) -> bool:
        return not _NO_CLAIM.search(self.masked)

    @property
    def head(self) -> str:
        """What it is about, if that is not the row itself: the parking, in "parking at the Ritz is $45"."""
        match = _HEAD.match(self.masked)
        return match[1].strip() if match and not _NO_NOUN.search(match[1]) else ""


def masked(text: str, parts: Sequence[Mention | Value], sign: str) -> str:
    for part in parts:
        text = text[: part.start] + sign * (part.end - part.start) + text[part.end :]
    return text


def clauses(text: str, subjects: list[Mention], values: list[Value], cells: list[Mention]) -> Iterator[Clause]:
    hidden = masked(masked(masked(text, cells, CELL), values, VALUE), subjects, NAME)
    edges = [0, *(edge for cut in _CUT.finditer(hidden) for edge in cut.span()), len(text)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        lead = _LEAD.match(hidden, start, end)
        if lead and not _DENIAL.search(lead[0]):
            start = lead.end()
        if hidden[start:end].strip(" .!"):
            inside = range(start, end)
            yield Clause(
                start,
                end,
                hidden[start:end],
                [each for each in subjects if each.start in inside],
                [each for each in values if each.start in inside],
                [each for each in cells if each.start in inside],
            )
