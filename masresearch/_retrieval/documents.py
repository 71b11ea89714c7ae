"""A reference made of a user's own documents, and how evidence is found in it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from .._util.errors import InputError
from .._util.progress import notice
from ..sources._internal import as_text, name_of, read_text, rows
from .reference import COMMON, Passage, Reference, fold

KINDS = (".txt", ".md", ".markdown", ".rst")
# A full stop ends a sentence unless it follows an initial or a title.
_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:St|Mr|Ms|Dr|No|vs)\.)(?<!\bMrs\.)\s+(?=[^a-z])|(?<=[。！？])")
_CLAUSE = re.compile(r"[;:,] | (?:and|but|or|while|whereas|as|because) ")
# A word, or in Chinese and Japanese a pair of characters.
_TERM = re.compile(r"(?=([\u3040-\u9fff]{2}))|((?:(?![\u3040-\u9fff])\w)+)")
_LONGEST = 600  # characters of a passage
_SHARED = 0.4


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _END.split(text) if part.strip()]


class Documents(Reference):
    """Evidence for a sentence or a clause is the two passages that share most of its rare words.

    A passage must share two words, and 40% of the weight of the shorter of the two. It knows no synonyms.
    """

    _kind = "documents"

    def _build_index(self, passages: Iterable[Passage]) -> None:
        super()._build_index([])
        self.passages = tuple(passages)
        self._holding: dict[str, list[int]] = defaultdict(list)
        terms = [_terms(passage.text) for passage in self.passages]
        for index, found in enumerate(terms):
            for term in found:
                self._holding[term].append(index)
        self._weights = [sum(map(self._weight, found)) for found in terms]

    @classmethod
    def read(cls, source: Any) -> "Documents":
        """A folder of text files, one such file, a list of texts, or a table with a `text` column."""
        found: dict[str, str] = {}
        for name, text in _documents(source):
            for block in re.split(r"\n\s*\n|\n(?=\s*(?:[-*#>]|\d+[.)])\s)|(?<=[.!?])\n", _lines(text)):
                for sentence in sentences(" ".join(block.split()).lstrip("#>*- ")):
                    for piece in re.findall(rf".{{1,{_LONGEST}}}(?: |$)|.{{{_LONGEST}}}", sentence):
                        found.setdefault(piece.strip(), name)
        if not found:
            raise InputError(f"{name_of(source)} holds no text to use as a reference.")
        return cls(Passage(name, "", "", text) for text, name in found.items())

    def _weight(self, term: str) -> float:
        return math.log(1 + len(self.passages) / len(self._holding.get(term, [0])))

    def _read(self, text: str) -> tuple[str, list[Passage]]:
        chosen: dict[int, None] = {}
        # Each clause is looked up too, or a true one would take all the evidence from a false one beside it.
        for part in dict.fromkeys(p for whole in sentences(text) for p in (whole, *_CLAUSE.split(whole))):
            terms = _terms(part)
            weights = {term: self._weight(term) for term in terms}
            shared: dict[int, float] = defaultdict(float)
            counts = Counter[int]()
            for term in terms:
                for index in self._holding.get(term, ()):
                    shared[index] += weights[term]
                    counts[index] += 1
            total = sum(weights.values())
            near = [i for i in shared if counts[i] > 1 and shared[i] >= _SHARED * min(total, self._weights[i])]
            near.sort(key=lambda i: (-shared[i], self._weights[i], i))
            chosen.update((i, None) for i in near[:2] if shared[i] >= 0.7 * shared[near[0]])
        return fold(text), [self.passages[index] for index in chosen]


def _lines(text: str) -> str:
    return "\n".join(text.splitlines())


def _terms(text: str) -> list[str]:
    words = (pair or word for pair, word in _TERM.findall(fold(text).lower()))
    return sorted({word.removesuffix("s") if len(word) > 3 else word for word in words if word not in COMMON})


def _documents(source: Any) -> Iterator[tuple[str, str]]:
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    if not path or not (path.is_dir() or path.suffix.lower() in KINDS):
        yield from ((row.place, as_text(row.get("text"))) for row in rows(source, ["text"]))
        return
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    files = [file for file in files if not any(part.startswith(".") for part in file.relative_to(path).parts)]
    if skipped := [file.name for file in files if file.suffix.lower() not in KINDS]:
        notice(f"Only {', '.join(KINDS)} files are read. {len(skipped)} others are left out, such as {skipped[0]}.")
    yield from ((file.name, read_text(file)) for file in files if file.suffix.lower() in KINDS)
