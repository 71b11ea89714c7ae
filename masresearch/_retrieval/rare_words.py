"""The look-up in documents that were stored without an index. Their sentries' certificates rest on it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from .documents import Documents
from .reference import COMMON, Passage, fold
from .sentences import sentences
from .words import TERM

_CLAUSE = re.compile(r"[;:,] | (?:and|but|or|while|whereas|as|because) ")
_SHARED = 0.4


class RareWords(Documents):
    """Evidence for a sentence or a clause is the two passages that share most of its rare words.

    A passage must share two words, and 40% of the weight of the shorter of the two. It knows no synonyms.
    """

    _kind = "documents"
    _by_claim = False

    def _build_index(self, passages: Iterable[Passage]) -> None:
        super()._build_index(passages)
        self._holding: dict[str, list[int]] = defaultdict(list)
        terms = [_terms(passage.text) for passage in self.passages]
        for index, found in enumerate(terms):
            for term in found:
                self._holding[term].append(index)
        self._weights = [sum(map(self._weight, found)) for found in terms]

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


def _terms(text: str) -> list[str]:
    words = (pair or word for pair, word in TERM.findall(fold(text).lower()))
    return sorted({word.removesuffix("s") if len(word) > 3 else word for word in words if word not in COMMON})
