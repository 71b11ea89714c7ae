"""A base model's tokenizer: it cuts a text into windows, and encodes what the model reads."""

import threading
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from .._retrieval.sentences import sentences
from .._util.errors import InputError
from ..models import _hub as hub

Pair = tuple[str, str]
"""What is given (evidence or context; it may be empty), and the text to judge."""
Run = tuple[int, int]
"""Where some tokens start and end in a text, not counting its spaces."""
WIDEST_WINDOW = 240  # tokens
_LONGEST = 512  # tokens of a pair


class Reading(NamedTuple):
    """A model's score of one pair, and what it took."""

    score: float
    tokens: int
    seconds: float
    runs: Sequence[Run] = ()
    """What a model that labels tokens has marked."""


@lru_cache(maxsize=8)
def tokens_of(name: str, revision: str) -> "Tokens":
    return Tokens(name, revision)


class Tokens:
    def __init__(self, name: str, revision: str) -> None:
        from transformers import AutoConfig, AutoTokenizer

        # A "[SEP]" or "</s>" in a message is text like any other.
        self.tokenizer = hub.load(AutoTokenizer, name, revision, split_special_tokens=True, padding_side="right")
        if not self.tokenizer.is_fast:
            raise InputError(f"The model {name!r} has no tokenizer.json, which a sentry needs to cut long texts.")
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token or self.tokenizer.unk_token
        self._separator = "" if self.tokenizer.num_special_tokens_to_add(pair=True) > 1 else "\n"
        config = hub.load(AutoConfig, name, revision)
        positions = getattr(config, "max_position_embeddings", None) or _LONGEST
        if positions < _LONGEST and self.tokenizer.model_max_length > positions:
            positions -= 2  # RoBERTa and its like start counting at 2
        self.limit = min(self.tokenizer.model_max_length, positions, _LONGEST)
        self._lock = threading.Lock()  # a fast tokenizer keeps its truncation setting between calls

    @cached_property
    def words(self) -> dict[str, int]:
        """The vocabulary's whole words, each with its rank. Vocabularies list the common ones first."""
        vocabulary = self.tokenizer.get_vocab()
        # SentencePiece and byte-level vocabularies mark the start of a word with a sign. WordPiece does not.
        counts = {sign: sum(token.startswith(sign) for token in vocabulary) for sign in ("▁", "Ġ")}
        mark = max(counts, key=counts.__getitem__)
        uses_mark = counts[mark] > len(vocabulary) / 10
        ranks: dict[str, int] = {}
        for token, rank in sorted(vocabulary.items(), key=lambda item: item[1]):
            starts_a_word = token.startswith(mark) == uses_mark
            word = token.removeprefix(mark).lower()
            if starts_a_word and word.isascii() and (len(word) > 1 or word in ("a", "i")):
                ranks.setdefault(word, rank)
        return ranks

    def starts(self, text: str) -> list[int]:
        """Where each token begins."""
        found = []
        at = 0
        while at < len(text):  # in pieces, as a tokenizer needs some hundred bytes for each character
            end = min(at + 20_000, len(text))
            space = text.rfind(" ", at + 10_000, end)
            if end < len(text) and space > 0:
                end = space
            with self._lock:
                part = self.tokenizer(
                    text[at:end], add_special_tokens=False, return_offsets_mapping=True, verbose=False
                )
            found += [at + start for start, _ in part["offset_mapping"]]
            at = end
        return found

    def windows(self, text: str, size: int, step: int | None = None) -> Iterator[str]:
        """Windows of `size` tokens. By default they overlap by half, so a passage of half that size is whole in one."""
        starts = self._starts_if_long(text, size)
        if len(starts) <= size:
            yield text
            return
        edges = [0, *starts[1:], len(text)]
        for first in [*range(0, len(starts) - size, step or size // 2), len(starts) - size]:
            yield text[edges[first] : edges[first + size]].strip()

    def sentence_windows(self, text: str, size: int) -> Iterator[str]:
        """Windows of whole sentences, where they fit: half of "It is false that…" would say the opposite."""
        if len(text.encode()) < size:
            yield text
            return
        window: list[str] = []
        lengths: list[int] = []
        for sentence in sentences(text):
            length = len(self.starts(sentence))
            if window and sum(lengths) + length > size:
                yield " ".join(window)
                overlaps = len(window) > 1 and lengths[-1] + length <= size  # by one sentence, if there is room
                window = window[-1:] if overlaps else []
                lengths = lengths[-1:] if overlaps else []
            if length > size:
                yield from self.windows(sentence, min(2 * size, self.limit // 2))
            else:
                window.append(sentence)
                lengths.append(length)
        if window:
            yield " ".join(window)

    def shorten(self, text: str, size: int) -> str:
        """Keep the start and the end: a request is in the first turn, and its latest change in the last."""
        starts = self._starts_if_long(text, size)
        if len(starts) <= size:
            return text
        head = text[: starts[size // 2]]
        tail = text[starts[2 - size // 2] :]
        return f"{head} … {tail}"

    def _starts_if_long(self, text: str, size: int) -> list[int]:
        """A text of fewer than `size` bytes has at most `size` tokens, so it need not be tokenized."""
        return self.starts(text) if len(text.encode()) >= size else []

    def encode(self, pairs: Sequence[Pair]) -> list[dict[str, Any]]:
        """If a pair is too long, its longer half is cut. That is what is given, as a window takes at most half."""
        return [dict(self._encoded(pair)) for pair in pairs]

    def places(self, pair: Pair) -> dict[int, Run]:
        """For the position of each token of the pair's text, where it is in that text."""
        given, text = pair
        encoded = self._encoded(pair, return_offsets_mapping=True)
        unspaced = [0, *accumulate(character != " " for character in text)]
        sequences = encoded.sequence_ids()
        places = {}
        for position, (start, end) in enumerate(encoded["offset_mapping"]):
            if sequences[position] == int(bool(given)):
                places[position] = unspaced[start], unspaced[end]
        return places

    def _encoded(self, pair: Pair, **options: Any) -> Any:
        given, text = pair
        texts = (given + self._separator, text) if given else (text,)
        with self._lock:
            return self.tokenizer(*texts, truncation=True, max_length=self.limit, **options)

    def pad(self, rows: Sequence[dict[str, Any]]) -> Any:
        with self._lock:
            return self.tokenizer.pad(list(rows), return_tensors="pt", verbose=False)
