"""A sentence about a table, cut into clauses, each with the names and values in it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .values import Value
from .words import COMMON, fold

_TOKEN = re.compile(r"(?<!\w)\.?\w+(?:(?<=\d)\.\d+)*[+#]*|\w+")  # C, C++ and C# differ
_BETWEEN = re.compile(r"(?:'s)?[ -](?:(?:from|by) )?")

# A row's name, a value and the text of a cell are masked with these, one for each character. No cut then parts them,
# and a pattern can ask for "any name".
NAME = "\x01"
VALUE = "\x02"
CELL = "\x03"
_CUT = re.compile(
    r"[,;()]|:(?= .*\x01)| -+ |--| & |\b(?:and|but|yet|or|while|whereas|because|so|though|although|which)\b"
    r"|(?=\b(?:rather than|instead of)\b)|(?<=[\x02\x03] )(?=not\b|with\b|without\b)|(?=\b(?:with no|without)\b)",
    re.IGNORECASE,
)
DENIAL = re.compile(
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


class Mention(NamedTuple):
    start: int
    end: int
    names: frozenset[str]
    """All that it may mean. A name that is only like one of the table's has none."""

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.end

    @property
    def only_name(self) -> str:
        """What it means, or "" if that is unclear."""
        return min(self.names) if len(self.names) == 1 else ""

    def said(self, text: str) -> str:
        return text[self.start : self.end]


def key_of(name: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(fold(name).lower()))


class Names:
    """Finds a table's names in a sentence, whole or in part."""

    def __init__(self, names: Iterable[str]) -> None:
        self._whole: dict[tuple[str, ...], set[str]] = defaultdict(set)
        self._holding: dict[str, set[str]] = defaultdict(set)
        for name in names:
            key = key_of(name)
            self._whole[key].add(name)
            if key[0:1] == ("the",) and len(key) > 2:
                self._whole[key[1:]].add(name)
            for token in key:
                self._holding[token].add(name)
        self._longest = max(map(len, self._whole), default=0)

    def whole(self, text: str) -> Iterator[Mention]:
        """The longest names that stand in the text in full."""
        tokens = list(_TOKEN.finditer(text))
        at = 0
        words = [token[0].lower() for token in tokens]
        while at < len(tokens):
            sizes = range(min(self._longest, len(tokens) - at), 0, -1)
            size = next((n for n in sizes if tuple(words[at : at + n]) in self._whole), 0)
            if size:
                start = tokens[at].start()
                end = tokens[at + size - 1].end()
                yield Mention(start, end, frozenset(self._whole[tuple(words[at : at + size])]))
            at += size or 1

    def subjects(self, text: str, values: Sequence[Mention]) -> list[Mention]:
        """Whole names, and parts such as "Aurora's K2 kettle". No part is sought inside one of `values`."""
        found = [each for each in self.whole(text) if _meant(text, each)]
        taken = [*found, *(each for each in values if not self._starts_a_part(text, each))]
        for run in self._runs(text, taken):
            start = run[0].start()
            end = run[-1].end()
            said = text[start:end]
            # One plain word, such as "kettle", can only point back to a name.
            points_back = text[:start].lower().endswith(("the ", "this ", "that "))
            if any(map(str.isalpha, said)) and (len(run) > 1 or not said.islower() or points_back):
                holders = sorted((self._holding[token[0].lower()] for token in run), key=len)
                found.append(Mention(start, end, frozenset(holders[0].intersection(*holders[1:]))))
        return sorted(each._replace(names=frozenset()) if self._goes_on(text, each) else each for each in found)

    def _runs(self, text: str, taken: Sequence[Mention]) -> list[list[re.Match[str]]]:
        """The stretches of words that each stand in some name, outside the mentions that are `taken`."""
        runs: list[list[re.Match[str]]] = []
        for token in _TOKEN.finditer(text):
            word = token[0].lower()
            if word not in self._holding or word in COMMON or word == "s":
                continue
            if any(each.start <= token.start() < each.end for each in taken):
                continue
            if runs and _BETWEEN.fullmatch(text, runs[-1][-1].end(), token.start()):
                runs[-1].append(token)
            else:
                runs.append([token])
        return runs

    def _starts_a_part(self, text: str, value: Mention) -> bool:
        """A brand is a value, and in "the Aurora kettle" also a part of a name."""
        around = _TOKEN.findall(text[: value.start])[-1:] + _TOKEN.findall(text[value.end :].removeprefix("'s"))[:1]
        holders = self._holding.get(key_of(value.said(text))[0], set())
        others = [word.lower() for word in around if word.lower() not in COMMON]
        return any(not holders.isdisjoint(self._holding.get(word, ())) for word in others)

    def _goes_on(self, text: str, mention: Mention) -> bool:
        """Whether it is a part of some other name: "Aurora Kettle K9" or "Kettle K2 Pro" is not the table's."""
        after = re.match(r" ([A-Z][\w-]*)", text[mention.end :])
        if after and after[1].lower() not in COMMON and not text.isupper() and not text.istitle():
            return not _in_full(text, mention) or len(after[1]) <= 4 or after[1].lower() in self._holding
        before = re.search(r"(?<=[\w,] )([A-Z][a-z]+) $", text[: mention.start])
        return before is not None and before[1].lower() not in COMMON and not _in_full(text, mention)


def _meant(text: str, mention: Mention) -> bool:
    """Case tells the language Go from the verb, unless the whole text is in one case."""
    said = mention.said(text)
    if not said.islower() or " " in said or any(map(str.isdigit, said)) or said in mention.names:
        return True
    return text.islower() and len(said) > 3 and said not in COMMON


def _in_full(text: str, mention: Mention) -> bool:
    return len(mention.names) == 1 and key_of(mention.said(text)) == key_of(mention.only_name)


class Clause(NamedTuple):
    start: int
    end: int
    masked: str
    """Its text, with NAME, VALUE and CELL in the place of those."""
    subjects: list[Mention]
    values: list[Value]
    cells: list[Mention]
    """Texts that stand in some cell of the table."""

    @property
    def words(self) -> str:
        """Its text without the names, values and cells."""
        return re.sub("[\x01-\x03]", " ", self.masked)

    @property
    def denied(self) -> bool:
        return len(DENIAL.findall(self.masked)) % 2 == 1 and not _ASIDE.search(self.masked)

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
    hidden = masked(text, cells, CELL)
    hidden = masked(hidden, values, VALUE)
    hidden = masked(hidden, subjects, NAME)
    edges = [0, *(edge for cut in _CUT.finditer(hidden) for edge in cut.span()), len(text)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        lead = _LEAD.match(hidden, start, end)
        if lead and not DENIAL.search(lead[0]):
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
