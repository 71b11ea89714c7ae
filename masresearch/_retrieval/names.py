"""Finding a table's names in a sentence, whole or in part."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .reference import COMMON, fold

_TOKEN = re.compile(r"(?<!\w)\.?\w+(?:(?<=\d)\.\d+)*[+#]*|\w+")  # C, C++ and C# differ
_BETWEEN = re.compile(r"(?:'s)?[ -](?:(?:from|by) )?")


class Mention(NamedTuple):
    start: int
    end: int
    names: frozenset[str]
    """All that it may mean. A name that is only like one of the table's has none."""


def key_of(name: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(fold(name).lower()))


class Names:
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
        for run in runs:
            holders = sorted((self._holding[token[0].lower()] for token in run), key=len)
            said = text[run[0].start() : run[-1].end()]
            # One plain word, such as "kettle", can only point back to a name.
            pointing = text[: run[0].start()].lower().endswith(("the ", "this ", "that "))
            if any(map(str.isalpha, said)) and (len(run) > 1 or not said.islower() or pointing):
                found.append(Mention(run[0].start(), run[-1].end(), frozenset(holders[0].intersection(*holders[1:]))))
        return sorted(each._replace(names=frozenset()) if _goes_on(text, each, self) else each for each in found)

    def _starts_a_part(self, text: str, value: Mention) -> bool:
        """A brand is a value, and in "the Aurora kettle" also a part of a name."""
        around = _TOKEN.findall(text[: value.start])[-1:] + _TOKEN.findall(text[value.end :].removeprefix("'s"))[:1]
        holders = self._holding.get(key_of(text[value.start : value.end])[0], set())
        others = [word.lower() for word in around if word.lower() not in COMMON]
        return any(not holders.isdisjoint(self._holding.get(word, ())) for word in others)

    def has_word(self, word: str) -> bool:
        return word.lower() in self._holding


def _meant(text: str, mention: Mention) -> bool:
    """Case tells the language Go from the verb, unless the whole text is in one case."""
    said = text[mention.start : mention.end]
    if not said.islower() or " " in said or any(map(str.isdigit, said)) or said in mention.names:
        return True
    return text.islower() and len(said) > 3 and said not in COMMON


def _goes_on(text: str, mention: Mention, names: Names) -> bool:
    """Whether it is a part of some other name: "Aurora Kettle K9" or "Kettle K2 Pro" is not the table's."""
    after = re.match(r" ([A-Z][\w-]*)", text[mention.end :])
    if after and after[1].lower() not in COMMON and not text.isupper() and not text.istitle():
        return not _in_full(text, mention) or len(after[1]) <= 4 or names.has_word(after[1])
    before = re.search(r"(?<=[\w,] )([A-Z][a-z]+) $", text[: mention.start])
    return before is not None and before[1].lower() not in COMMON and not _in_full(text, mention)


def _in_full(text: str, mention: Mention) -> bool:
    return len(mention.names) == 1 and key_of(text[mention.start : mention.end]) == key_of(min(mention.names))
