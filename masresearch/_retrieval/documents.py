"""A reference made of a user's own documents, and how evidence is found in it."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from .._util.errors import InputError
from ..models._internal import hub
from ..sources._rows import name_of
from .embedding import ENCODER, embed
from .files import blocks
from .index import Index
from .reference import COMMON, Claim, Passage, Reference, by_claim, fold
from .sentences import sentence_spans, statements
from .values import restated
from .words import stems

_CLAUSE = re.compile(r"; |,? (?:and|but|or|while|whereas|because) ")
_PRONOUN = re.compile(r"(?:(It|He|She|They)|Its|His|Her|Their)\b(?! (?:is|was|seems) (?:\w+ ){0,2}(?:that|to) )")
_NAME = re.compile(r"[A-Z][\w'-]*(?: (?:of |the )*[A-Z\d][\w'-]*)*")
_LEVELS = " > "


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
        found: dict[tuple[str, str], str] = {}
        for block in blocks(source):
            for start, end in sentence_spans(block.text):
                found.setdefault((_LEVELS.join(block.headings), block.text[start:end]), block.document)
        if not found:
            raise InputError(f"{name_of(source)} holds no text to use as a reference.")
        documents = cls(Passage(name, headings, "", text) for (headings, text), name in found.items())
        documents._encoder = None if encoder == ENCODER else (str(encoder), hub.resolve(str(encoder)))
        return documents

    def _build_index(self, passages: Iterable[Passage]) -> None:
        before = {passage: at for at, passage in enumerate(self.passages)}
        super()._build_index([])
        self.passages = tuple(passages)
        self._index: Index | None = None
        if self._vectors is not None:  # a copy that knows less keeps the rows that it needs
            self._vectors = self._vectors[[before[passage] for passage in self.passages]]

    def _embedded(self) -> tuple[tuple[str, str], np.ndarray]:
        self._encoder = self._encoder or (ENCODER, hub.resolve(ENCODER))
        if self._vectors is None:
            # Rounded as they are when saved, so that a loaded sentry finds the same passages.
            self._vectors = embed([_in_context(p) for p in self.passages], *self._encoder).astype(np.float16)
        return self._encoder, self._vectors

    def _claims(self, text: str, clean: Callable[[str], str]) -> list[Claim]:
        found = []
        topic = ""
        for statement in statements(text):
            said = fold(clean(statement.text))
            if topic and (pronoun := _PRONOUN.match(said)):
                said = (topic if pronoun[1] else f"{topic}'s") + said[pronoun.end() :]
            elif topic and statement.listed and text[statement.start - 2 : statement.start] != "# ":
                said = f"{topic}: {said}"
            else:
                topic = _subject(said)
            # A heading, a greeting or a question claims nothing.
            if len(stems(said)) > 1 and not said.endswith("?"):
                found.append((statement, said))
        if not found or not self.passages:
            return []
        encoder, vectors = self._embedded()
        if self._index is None:
            titles = [passage.relation.partition(_LEVELS)[0] for passage in self.passages]
            self._index = Index([_in_context(passage) for passage in self.passages], titles, vectors)
        distinct = list(dict.fromkeys(said for _, said in found))
        evidence = {}
        for said, vector in zip(distinct, embed(distinct, *encoder), strict=True):
            chosen = self._index.search(said, vector, _CLAUSE.split(said))
            evidence[said] = tuple(self.passages[at] for at in chosen)
        return [
            Claim((each.start, each.end), restated(said, self._premise(evidence[said])), evidence[said])
            for each, said in found
            if evidence[said]
        ]

    def _premise(self, passages: Sequence[Passage]) -> str:
        parts = []
        for headings, under in groupby(passages, lambda passage: passage.relation):
            text = " ".join(passage.text for passage in under)
            parts.append(f"{headings.replace(_LEVELS, ', ')}: {text}" if headings and by_claim(self) else text)
        return " ".join(parts)


def _in_context(passage: Passage) -> str:
    return f"{passage.relation.replace(_LEVELS, ', ')}: {passage.text}" if passage.relation else passage.text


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
