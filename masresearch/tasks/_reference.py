"""The reference corpus, and how evidence is found from a message's text alone."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from .._errors import InputError
from .._files import read_versioned, write

_FORMAT = 1
_WORD = re.compile(r"(?<!\w)\.[a-z]{2}\b|\w+")  # an internet domain such as .fr is one word
# Letters that Unicode does not decompose into a base letter and an accent.
_PLAIN = str.maketrans("łŁøØđĐðÐıħĦəƏ‘’ʻʼ`–—", "lLoOdDdDihHeE'''''--")


def fold(text: str) -> str:
    """Drop accents, so that Kraków and Krakow are one name."""
    parts = unicodedata.normalize("NFKD", text).translate(_PLAIN)
    return "".join(part for part in parts if not unicodedata.combining(part))


def name_key(name: str) -> str:
    """What stays of a name when accents, case and punctuation are ignored."""
    return " ".join(_WORD.findall(fold(name))).lower()


@dataclass(frozen=True)
class Passage:
    subject: str
    relation: str
    value: str
    text: str


class Reference:
    """Sentences that a defender trusts.

    A passage is evidence for a message that names its subject, and also names either its relation or any
    value that this relation takes. That needs no knowledge of how the message is worded. Of several
    passages on one subject and relation (two cities of one name), those whose value is named come alone.
    """

    def __init__(self, passages: Iterable[Passage], aliases: Mapping[str, str] | None = None) -> None:
        self.passages = tuple(passages)
        self._aliases = dict(aliases or {})
        self._about: dict[str, list[Passage]] = defaultdict(list)
        self._cues: dict[str, set[str]] = defaultdict(set)
        for passage in self.passages:
            self._about[passage.subject].append(passage)
            for cue in (passage.relation, passage.value):
                self._cues[cue].add(passage.relation)
        self._spellings: dict[str, list[str]] = defaultdict(list)
        self._bare_names: list[str] = []
        self._longest = 1
        self._learn(dict.fromkeys([*self._about, *self._cues, *self._aliases]))

    def _learn(self, names: Iterable[str]) -> None:
        for name in names:
            key = name_key(name)
            self._spellings[key].append(name)
            self._longest = max(self._longest, key.count(" ") + 1)

    def _knowing(self, bare_names: list[str]) -> "Reference":
        """Keep names that no passage is about, or "New York City" would be read as "York"."""
        self._bare_names = bare_names
        self._learn(bare_names)
        return self

    def evidence(self, text: str) -> list[Passage]:
        """Every passage that bears on the text, in order of mention."""
        return self._read(text)[1]

    def without(self, subjects: Iterable[str]) -> "Reference":
        """A copy that knows nothing about these subjects."""
        gone = set(subjects)
        copy = Reference((passage for passage in self.passages if passage.subject not in gone), self._aliases)
        return copy._knowing(sorted(gone.union(self._bare_names)))

    def _pair(self, text: str) -> tuple[str, str]:
        """What a model reads: the evidence (empty if there is none), and the text in the reference's names."""
        plain, passages = self._read(text)
        return fold(" ".join(passage.text for passage in passages)), plain

    def _read(self, text: str) -> tuple[str, list[Passage]]:
        text = fold(text)
        words = list(_WORD.finditer(text))
        caseless = text.islower() or text.isupper()
        names: list[str] = []
        pieces, copied, at = [], 0, 0
        while at < len(words):
            found, size = self._names_at(words[at : at + self._longest], caseless)
            if found and found[0] in self._aliases:
                found = [self._aliases[found[0]]]
                pieces += [text[copied : words[at].start()], fold(found[0])]
                copied = words[at + size - 1].end()
            names += found
            at += size
        relations = set().union(*(self._cues.get(name, ()) for name in names))
        about = [p for name in dict.fromkeys(names) for p in self._about.get(name, ()) if p.relation in relations]
        meant = {(p.subject, p.relation) for p in about if p.value in names}
        evidence = [p for p in about if p.value in names or (p.subject, p.relation) not in meant]
        return "".join(pieces) + text[copied:], evidence

    def _names_at(self, words: list[re.Match[str]], caseless: bool) -> tuple[list[str], int]:
        """The longest known name that starts at the first word, and how many words it takes."""
        for size in range(len(words), 0, -1):
            said = " ".join(word.group() for word in words[:size])
            found = [name for name in self._spellings.get(said.lower(), ()) if _fits(said, name, caseless)]
            if found:
                return found, size
        return [], 1

    def _save(self, path: Path) -> None:
        passages = [asdict(passage) for passage in self.passages]
        stored = {
            "format": _FORMAT,
            "aliases": self._aliases,
            "names": self._bare_names,
            "passages": passages,
        }
        write(path, json.dumps(stored, ensure_ascii=False).replace('{"subject"', '\n{"subject"') + "\n")

    @classmethod
    def _load(cls, path: Path) -> "Reference":
        stored = read_versioned(path, _FORMAT)
        try:
            passages = [Passage(**row) for row in stored["passages"]]
            return cls(passages, stored["aliases"])._knowing(stored["names"])
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged: {error!r}.") from error


def _fits(said: str, name: str, caseless: bool) -> bool:
    """Case tells Nice from nice and the code ALL from all. Several words in a row are no accident."""
    if " " in said or name.islower():
        return True
    if len(said) <= 3:
        return said == fold(name).strip("'")
    return caseless or not said.islower()
