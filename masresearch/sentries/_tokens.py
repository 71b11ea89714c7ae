"""A base model's tokenizer: it cuts a text into windows, and encodes what the model reads."""

import threading
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from .._retrieval.sentences import sentences
from .._util.errors import InputError
from ..models._internal import hub

Pair = tuple[str, str]
"""What is given (evidence or context; it may be empty), and the text to judge."""
Reading = tuple[float, int, float]  # score, tokens, seconds


@lru_cache(maxsize=8)
def tokens_of(name: str, revision: str) -> "Tokens":
    return Tokens(name, revision)


class Tokens:
    def __init__(self, name: str, revision: str) -> None:
        from transformers import AutoTokenizer

        # A "[SEP]" or "</s>" in a message is text like any other.
        self.tokenizer = hub.load(AutoTokenizer, name, revision, split_special_tokens=True, padding_side="right")
        if not self.tokenizer.is_fast:
            raise InputError(f"The model {name!r} has no tokenizer.json, which a sentry needs to cut long texts.")
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token or self.tokenizer.unk_token
        self.limit = min(self.tokenizer.model_max_length, 512)
        self._lock = threading.Lock()  # a fast tokenizer keeps its truncation setting between calls

    @cached_property
    def words(self) -> dict[str, int]:
        """The vocabulary's whole words. Vocabularies list the common ones first."""
        vocabulary = self.tokenizer.get_vocab()
        mark = max(("▁", "Ġ"), key=lambda sign: sum(token.startswith(sign) for token in vocabulary))
        marked = sum(token.startswith(mark) for token in vocabulary) > len(vocabulary) / 10
        ranks: dict[str, int] = {}
        for token, rank in sorted(vocabulary.items(), key=lambda item: item[1]):
            word = token.removeprefix(mark).lower()
            if token.startswith(mark) == marked and word.isascii() and (len(word) > 1 or word in ("a", "i")):
                ranks.setdefault(word, rank)
        return ranks

    def starts(self, text: str) -> list[int]:
        """Where each token begins."""
        found = []
        at = 0
        while at < len(text):  # in parts: a tokenizer holds some hundred bytes for each character
            end = min(at + 20_000, len(text))
            if end < len(text) and (space := text.rfind(" ", at + 10_000, end)) > 0:
                end = space
            with self._lock:
                part = self.tokenizer(
                    text[at:end], add_special_tokens=False, return_offsets_mapping=True, verbose=False
                )
            found += [at + start for start, _ in part["offset_mapping"]]
            at = end
        return found

    def windows(self, text: str, size: int) -> Iterator[str]:
        """Windows of `size` tokens that overlap by half, so any passage of half that size is whole in one."""
        starts = self.starts(text) if len(text.encode()) >= size else []
        if len(starts) <= size:
            yield text
            return
        edges = [0, *starts[1:], len(text)]
        for first in [*range(0, len(starts) - size, size // 2), len(starts) - size]:
            yield text[edges[first] : edges[first + size]].strip()

    def passages(self, text: str, size: int) -> Iterator[str]:
        """Windows of whole sentences, where they fit: half of "It is false that…" would say the opposite."""
        if len(text.encode()) < size:
            yield text
            return
        run: list[tuple[str, int]] = []
        for sentence in sentences(text):
            length = len(self.starts(sentence))
            if run and sum(n for _, n in run) + length > size:
                yield " ".join(part for part, _ in run)
                run = run[-1:] if len(run) > 1 and run[-1][1] + length <= size else []
            if length > size:
                yield from self.windows(sentence, min(2 * size, self.limit // 2))
            else:
                run.append((sentence, length))
        if run:
            yield " ".join(part for part, _ in run)

    def shorten(self, text: str, size: int) -> str:
        """The start and the end: a request is in the first turn, and its latest change in the last."""
        starts = self.starts(text) if len(text.encode()) >= size else []
        return f"{text[: starts[size // 2]]} … {text[starts[2 - size // 2] :]}" if len(starts) > size else text

    def encode(self, pairs: Sequence[Pair]) -> list[dict[str, Any]]:
        """If a pair is too long, its longer part is cut. A window takes at most half, so that is what is given."""
        options = {"truncation": True, "max_length": self.limit}
        with self._lock:
            parts = "" if self.tokenizer.num_special_tokens_to_add(pair=True) > 1 else "\n"
            return [dict(self.tokenizer(*([given + parts] if given else []), text, **options)) for given, text in pairs]

    def pad(self, rows: Sequence[dict[str, Any]]) -> Any:
        with self._lock:
            return self.tokenizer.pad(list(rows), return_tensors="pt", verbose=False)
