"""A reference made of a user's own documents, and how evidence is found in it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np

from .._util.errors import InputError
from ..models import _hub as hub
from ..sources._rows import name_of
from .agreement import differs, restated
from .embedding import ENCODER, embed
from .files import LEVELS, passages_in
from .reference import Claim, Passage, Reference, by_claim
from .sentences import Statement, sentences, statements
from .words import COMMON, content_words, fold, stems

_CLAUSE = re.compile(r"; |,? (?:and|but|or|while|whereas|because) ")
_PRONOUN = re.compile(r"(?:(It|He|She|They)|Its|His|Her|Their)\b(?! (?:is|was|seems) (?:\w+ ){0,2}(?:that|to) )")
_NAME = re.compile(r"[A-Z][\w'-]*(?: (?:of |the )*[A-Z\d][\w'-]*)*")

# Chosen on the development pages of Fool Me Twice.
_WORDS = 0.2  # the weight of BM25, beside the cosine
_TITLE = 0.1  # added for a title that the sentence names
_MOST = 4  # passages for a sentence
_NEAR = 0.3  # how far below the best passage another may score
_BM25_K1 = 1.2
_BM25_B = 0.5

_RARE_CLAUSE = re.compile(r"[;:,] | (?:and|but|or|while|whereas|as|because) ")
_RARE_SHARE = 0.4


class Documents(Reference):
    """Your documents, sentence by sentence. `Documents.read` makes one.

    Each sentence of a message is looked up in three ways at once: by the title that it names, by its words (BM25) and
    by its meaning (an embedding). A passage is found, and read, together with the headings above it. The index is
    built at the first look-up, and is saved with a sentry or a Fact dataset.

    Attributes:
        passages: Every sentence, with the headings above it.
    """

    _kind = "indexed documents"
    _by_claim = True
    _encoder: tuple[str, str] | None = None  # a name and a revision
    _vectors: np.ndarray | None = None
    _relevant = 0.45  # below this the best passage is about something else

    @classmethod
    def read(cls, source: Any, *, encoder: str = ENCODER) -> "Documents":
        """Read documents. An empty or scanned file is named in a warning, and a damaged one in an error.

        Args:
            source: A folder of .txt, .md, .rst, .html, .pdf and .docx files, one such file, a list of texts, or a
                table with a `text` column and perhaps a `title`.
            encoder: A sentence encoder with mean pooling, as a Hugging Face name or a folder. The default is English.

        Returns:
            A reference with a passage for each sentence.

        Example:
            >>> Documents.read(["# Returns\\n\\nYou have 30 days. Keep the receipt."]).passages[0].relation
            'Returns'
        """
        found: dict[tuple[str, str], Passage] = {}
        for passage in passages_in(source):
            found.setdefault((passage.relation, passage.text), passage)
        if not found:
            raise InputError(f"{name_of(source)} holds no text to use as a reference.")
        documents = cls(found.values())
        if encoder != ENCODER:
            documents._encoder = str(encoder), hub.resolve(str(encoder))
        return documents

    def _build_index(self, passages: Iterable[Passage]) -> None:
        before = {passage: at for at, passage in enumerate(self.passages)}
        super()._build_index([])
        self.passages = tuple(passages)
        self._index: _Index | None = None
        if self._vectors is not None:  # a copy that knows less keeps the rows that it needs
            self._vectors = self._vectors[[before[passage] for passage in self.passages]]

    def _embedded(self) -> tuple[tuple[str, str], np.ndarray]:
        self._encoder = self._encoder or (ENCODER, hub.resolve(ENCODER))
        if self._vectors is None:
            # Rounded as they are when saved, so that a loaded sentry finds the same passages.
            self._vectors = embed([_in_context(p) for p in self.passages], *self._encoder).astype(np.float16)
        return self._encoder, self._vectors

    def _claims(self, text: str, clean: Callable[[str], str]) -> list[Claim]:
        found = _asserted(text, clean)
        if not found or not self.passages:
            return []
        encoder, vectors = self._embedded()
        if self._index is None:
            titles = [passage.relation.partition(LEVELS)[0] for passage in self.passages]
            self._index = _Index([_in_context(passage) for passage in self.passages], titles, vectors)
        distinct = list(dict.fromkeys(said for _, said in found))
        evidence = {}
        for said, vector in zip(distinct, embed(distinct, *encoder), strict=True):
            chosen = self._index.search(said, vector, _CLAUSE.split(said), self._relevant)
            evidence[said] = _without_rival_rows(said, [self.passages[at] for at in chosen])
        claims = []
        for statement, said in found:
            passages = evidence[said]
            if passages:
                span = statement.start, statement.end
                mismatch = differs(said, [passage.text for passage in passages], passages[0].relation)
                claims.append(Claim(span, restated(said, self._premise(passages)), passages, mismatch=mismatch))
        return claims

    def _premise(self, passages: Sequence[Passage]) -> str:
        parts = []
        for headings, under in groupby(passages, lambda passage: passage.relation):
            text = " ".join(passage.text for passage in under)
            parts.append(f"{headings.replace(LEVELS, ', ')}: {text}" if headings and by_claim(self) else text)
        return " ".join(parts)


@lru_cache(maxsize=256)
def retrieved(passages: tuple[str, ...]) -> Documents:
    """What a user's own retriever has found for one text. It has judged them relevant, so they need only be near."""
    documents = Documents(dict.fromkeys(passages_in(list(passages))) if passages else ())
    documents._relevant = 0.2
    return documents


def _asserted(text: str, clean: Callable[[str], str]) -> list[tuple[Statement, str]]:
    """The statements that claim something, each with a wording that names its subject."""
    found = []
    topic = ""
    for statement in statements(text):
        said = fold(clean(statement.text))
        pronoun = _PRONOUN.match(said)
        is_heading = text[statement.start - 2 : statement.start] == "# "
        if topic and pronoun:
            subject = topic if pronoun[1] else f"{topic}'s"
            said = subject + said[pronoun.end() :]
        elif topic and statement.listed and not is_heading:
            said = f"{topic}: {said}"
        else:
            topic = _subject(said)
        # A heading, a greeting or a question claims nothing.
        if len(stems(said)) > 1 and not said.endswith("?"):
            found.append((statement, said))
    return found


def _without_rival_rows(said: str, passages: Sequence[Passage]) -> tuple[Passage, ...]:
    """A row is no evidence if the claim names another by the same words and more.

    Given the weekday's price beside the weekend's, a model takes either for true of both.
    """
    words = {word for word in stems(said) if not word.isdigit()}
    named = {passage: words.intersection(stems(_in_context(passage))) for passage in passages if passage.value}
    rivals = {passage for passage, shared in named.items() if any(shared < more for more in named.values())}
    return tuple(passage for passage in passages if passage not in rivals)


def _in_context(passage: Passage) -> str:
    return f"{passage.relation.replace(LEVELS, ', ')}: {passage.text}" if passage.relation else passage.text


def _subject(sentence: str) -> str:
    """What a later "it" most likely means: a short heading, or else the sentence's first name."""
    if len(sentence.split()) <= 5 and not sentence.endswith((".", "!", "?")):
        return sentence.rstrip(":")
    for name in _NAME.findall(sentence):
        words = name.removesuffix("'s").split()
        while words and words[0].lower() in COMMON:
            words.pop(0)
        if words:
            return " ".join(words)
    return ""


class _Index:
    """Finds passages by their title, their words and their embedding at once."""

    def __init__(self, texts: Sequence[str], titles: Sequence[str], vectors: np.ndarray) -> None:
        from sklearn.feature_extraction.text import CountVectorizer

        counter = CountVectorizer(analyzer=lambda text: stems(text) or [""], dtype=np.float32)
        counts = counter.fit_transform(texts)
        lengths = np.asarray(counts.sum(1)).ravel()
        damping = np.repeat(_BM25_K1 * (1 - _BM25_B + _BM25_B * lengths / lengths.mean()), np.diff(counts.indptr))
        counts.data = counts.data * (_BM25_K1 + 1) / (counts.data + damping)
        self._weights = counts.tocsc()
        self._columns = counter.vocabulary_
        self._vectors = vectors.astype(np.float32)
        self._titled: dict[tuple[str, ...], list[int]] = defaultdict(list)
        names = {title: tuple(stems(re.sub(r"\(.*\)", "", title))) for title in set(titles)}
        for at, title in enumerate(titles):
            self._titled[names[title]].append(at)
        self._longest = max(map(len, self._titled))

    def search(self, text: str, vector: np.ndarray, clauses: Sequence[str], relevant: float) -> list[int]:
        """The passages on a sentence, best first. There are none if even the best scores below `relevant`."""
        words = stems(text)
        scores = self._vectors @ vector + _WORDS * self._by_words(words)
        phrases = {tuple(words[at : at + size]) for at in range(len(words)) for size in range(1, self._longest + 1)}
        for title in phrases & self._titled.keys():
            scores[self._titled[title]] += _TITLE
        if scores.max() < relevant:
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


class RareWords(Reference):
    """Documents without an index. Evidence for a sentence or a clause is the two passages with most of its rare words.

    A passage must share two words with it, and 40% of the weight of the shorter of the two. Stored sentries that were
    certified with this look-up keep it.
    """

    _kind = "rare words"

    def _build_index(self, passages: Iterable[Passage]) -> None:
        super()._build_index([])
        self.passages = tuple(passages)
        self._holding: dict[str, list[int]] = defaultdict(list)
        terms = [_terms(passage.text) for passage in self.passages]
        for index, found in enumerate(terms):
            for term in found:
                self._holding[term].append(index)
        self._weights = [sum(map(self._weight, found)) for found in terms]

    def _weight(self, term: str) -> float:
        holders = len(self._holding.get(term, ())) or 1
        return math.log(1 + len(self.passages) / holders)

    def _read(self, text: str) -> tuple[str, list[Passage]]:
        parts = []
        for sentence in sentences(text):
            parts += [sentence, *_RARE_CLAUSE.split(sentence)]
        chosen = dict.fromkeys(index for part in dict.fromkeys(parts) for index in self._nearest(part))
        return fold(text), [self.passages[index] for index in chosen]

    def _nearest(self, text: str) -> list[int]:
        weights = {term: self._weight(term) for term in _terms(text)}
        shared: dict[int, float] = defaultdict(float)
        counts = Counter[int]()
        for term, weight in weights.items():
            for index in self._holding.get(term, ()):
                shared[index] += weight
                counts[index] += 1
        total = sum(weights.values())
        near = [i for i in shared if counts[i] > 1 and shared[i] >= _RARE_SHARE * min(total, self._weights[i])]
        near.sort(key=lambda i: (-shared[i], self._weights[i], i))
        return [i for i in near[:2] if shared[i] >= 0.7 * shared[near[0]]]


def _terms(text: str) -> list[str]:
    return sorted({word.removesuffix("s") if len(word) > 3 else word for word in content_words(text)})
