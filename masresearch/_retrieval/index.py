"""Finding passages by title, by words and by embedding at once."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .words import stems

# Chosen on the development pages of Fool Me Twice.
_WORDS, _TITLE = 0.2, 0.1  # their weights beside the cosine
_MOST = 4
_NEAR = 0.3  # how far below the best passage another may score
_RELEVANT = 0.45  # below this the best passage is about something else
_K1, _B = 1.2, 0.5  # BM25's


class Index:
    def __init__(self, texts: Sequence[str], titles: Sequence[str], vectors: np.ndarray) -> None:
        from sklearn.feature_extraction.text import CountVectorizer

        counter = CountVectorizer(analyzer=lambda text: stems(text) or [""], dtype=np.float32)
        counts = counter.fit_transform(texts)
        lengths = np.asarray(counts.sum(1)).ravel()
        damping = np.repeat(_K1 * (1 - _B + _B * lengths / lengths.mean()), np.diff(counts.indptr))
        counts.data = counts.data * (_K1 + 1) / (counts.data + damping)
        self._weights = counts.tocsc()
        self._columns = counter.vocabulary_
        self._vectors = vectors.astype(np.float32)
        self._titled: dict[tuple[str, ...], list[int]] = defaultdict(list)
        names = {title: tuple(stems(re.sub(r"\(.*\)", "", title))) for title in set(titles)}
        for at, title in enumerate(titles):
            self._titled[names[title]].append(at)
        self._longest = max(map(len, self._titled))

    def search(self, text: str, vector: np.ndarray, clauses: Sequence[str]) -> list[int]:
        """The passages on a sentence, best first. There are none if even the best is far from it."""
        words = stems(text)
        scores = self._vectors @ vector + _WORDS * self._by_words(words)
        runs = {tuple(words[at : at + size]) for at in range(len(words)) for size in range(1, self._longest + 1)}
        for run in runs & self._titled.keys():
            scores[self._titled[run]] += _TITLE
        if scores.max() < _RELEVANT:
            return []
        near = np.flatnonzero(scores >= scores.max() - _NEAR)
        chosen = near[np.argsort(-scores[near], kind="stable")[:_MOST]].tolist()
        # Each clause is looked up too, or a true one would take all the evidence from a false one beside it.
        for clause in map(stems, clauses if len(clauses) > 1 else ()):
            shared = self._by_words(clause)
            if len(clause) > 2 and shared.max() > 0.5 and shared[chosen].max() < 0.8 * shared.max():
                chosen.append(int(shared.argmax()))
        return chosen

    def _by_words(self, words: Sequence[str]) -> np.ndarray:
        """BM25, as a share of what a passage with every one of the words would get."""
        size = len(self._vectors)
        weights = self._weights
        scores = np.zeros(size, np.float32)
        total = 0.0
        for word in dict.fromkeys(words):
            column = self._columns.get(word)
            start, end = (0, 0) if column is None else weights.indptr[column : column + 2]
            rarity = float(np.log1p((size + 1) / (max(end - start, 1) + 0.5)))
            scores[weights.indices[start:end]] += rarity * weights.data[start:end]
            total += rarity
        return scores / (total or 1)
