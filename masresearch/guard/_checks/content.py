"""Finds forbidden content in a payload, and masks it or cuts it out."""

import base64
import json
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote_plus

import regex

from ..._util.cleaning import plain, readings
from .._event import REMOVED
from .._payload import Pairs, Payload, Span, digits_of, is_column, labelled, parsed
from .patterns import BUILT_IN, Finder

_BETWEEN = "\n\0\n"  # joins texts, as no built-in pattern matches across it
_IN_A_WORD = r"[\p{Latin}\p{Cyrillic}\p{Greek}\d]"
_MASK = re.compile(r"\[masked ([^\]]{1,500})\]")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_BASE64 = re.compile(r"[\w+/-]{12,}={0,2}", re.ASCII)
_PERCENT_ENCODED = re.compile(r"(?<![\w.+%-])[\w.+-]*+%[\dA-Fa-f]{2}[\w.+%-]*")


def own_finder(patterns: Sequence[str], values: Sequence[str], seconds: float) -> Finder:
    """The finder of a policy's own kind of content. Each search has a time limit of `seconds`.

    A value matches whatever its case and spacing, but not inside a longer word.
    """
    compiled = [regex.compile(pattern) for pattern in patterns]
    if values:
        longest_first = sorted(values, key=len, reverse=True)
        spellings = [r"\s*".join(map(regex.escape, plain(value).split())) for value in longest_first]
        compiled.append(regex.compile(rf"(?i)(?<!{_IN_A_WORD})(?:{'|'.join(spellings)})(?!{_IN_A_WORD})"))

    def find(text: str) -> Iterator[Span]:
        for pattern in compiled:
            yield from (match.span() for match in pattern.finditer(text, timeout=seconds) if match[0])

    return find


def _encoded(text: str) -> Iterator[tuple[Span, str]]:
    """Each word that is a text in base64 or in a link's encoding, and that text."""
    for word in _BASE64.finditer(text):
        with suppress(ValueError):
            yield word.span(), base64.urlsafe_b64decode(f"{word[0]}==").decode()
    if "%" in text:
        yield from ((word.span(), unquote_plus(word[0])) for word in _PERCENT_ENCODED.finditer(text))


def _masks_of(kind: str, text: str) -> Iterator[Span]:
    return (match.span() for match in _MASK.finditer(text) if kind in match[1].split())


class Content:
    """All the kinds of content that a guard knows: the built-in ones, and a policy's `own`.

    With `reads_masks`, as in a replay of an audit log, a mask counts as the content that it hides.
    """

    def __init__(self, own: Mapping[str, Finder], reads_masks: bool = False) -> None:
        self._own = set(own)
        self._finders = BUILT_IN | {kind: [finder] for kind, finder in own.items()}
        if reads_masks:
            self._finders = {kind: [*finders, partial(_masks_of, kind)] for kind, finders in self._finders.items()}

    def found(self, payload: Payload, kinds: Collection[str]) -> list[str]:
        """Those of the `kinds` that the payload holds."""
        texts = [reading for text in payload.texts for reading in readings(text)]
        joined = [_BETWEEN.join(texts)]
        # One search of all texts is faster. But a user's pattern may be anchored, so it is given each text alone.
        return [kind for kind in kinds if self.holds(texts if kind in self._own else joined, kind)]

    def holds(self, texts: Sequence[str], kind: str) -> bool:
        return any(next(self._matches(text, [kind]), None) for text in texts)

    def spans(self, text: str, kinds: Collection[str]) -> list[tuple[int, int, str]]:
        """The start, end and kind of each match, in order."""
        return sorted(self._matches(text, kinds))

    def _matches(self, text: str, kinds: Collection[str]) -> Iterator[tuple[int, int, str]]:
        finders = [(kind, find) for kind in kinds for find in self._finders[kind]]
        # In a printed string, the letter of an escape such as \t would join the word after it.
        for reading in {text, _ESCAPED_SPACE.sub("  ", text)}:
            yield from ((*span, kind) for kind, find in finders for span in find(reading))
        for span, decoded in _encoded(text):
            yield from ((*span, kind) for kind, find in finders if next(find(decoded), None))

    def masked(self, value: Any) -> Any:
        """Plain data with every kind masked, whether or not a charter forbids it."""
        return _Masker(self, list(self._finders)).masked(value)

    def without(self, value: Any, kinds: Collection[str]) -> tuple[Any, list[str]]:
        """Plain data with these kinds cut out, and a mask for each cut."""
        masker = _Masker(self, [kind for kind in self._finders if kind in kinds], replacement=REMOVED)
        return masker.masked(value), masker.masks


class _Masker:
    """Replaces the `kinds` in one payload: by `replacement`, or else by masks such as "[masked email]"."""

    def __init__(self, content: Content, kinds: Sequence[str], replacement: str = "") -> None:
        self._content = content
        self._kinds = kinds
        self._replacement = replacement
        self.masks = list[str]()

    def masked(self, value: Any) -> Any:
        if isinstance(value, dict | Pairs):
            return {self.masked(key): self._field(key, each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.masked(each) for each in value]
        if value is None or isinstance(value, bool):
            return value
        if not isinstance(value, str):
            return self._number(value)
        inner = parsed(value, Pairs) if value.lstrip()[:1] in ("{", "[", '"') else None
        if isinstance(inner, list | str) and self._content.found(Payload(value), self._kinds):
            return json.dumps(self.masked(inner), ensure_ascii=False)  # so that it stays JSON
        return self._text(value)

    def _number(self, number: float) -> float | str:
        digits = digits_of(number)
        masked = self._text(digits)
        if masked != digits:
            return masked
        if isinstance(number, float) and not math.isfinite(number):  # JSON has no NaN or infinity
            return str(number)
        return number

    def _field(self, name: str, value: Any) -> Any:
        """A value may be forbidden only because of its name, as a password is."""
        if is_column(value):
            if isinstance(value, dict | Pairs):
                return {self.masked(row): self._field(name, each) for row, each in value.items()}
            return [self._field(name, each) for each in value]
        masked = self.masked(value)
        if isinstance(value, str | int) and masked == value:
            holds = self._content.holds
            with_name = plain(labelled(name, value))
            kinds = [kind for kind in self._kinds if holds([with_name], kind) and not holds([plain(name)], kind)]
            if kinds:
                return self._replace(kinds)
        return masked

    def _text(self, given: str) -> str:
        """The first reading of the text that holds a match is masked. Matches that overlap get one mask."""
        for text in readings(given):
            spans = self._content.spans(text, self._kinds)
            if spans:
                break
        else:
            return given
        pieces = []
        copied = 0
        for start, end, kinds in _merged(spans):
            pieces += [text[copied:start], self._replace(kinds)]
            copied = end
        return "".join(pieces) + text[copied:]

    def _replace(self, kinds: Sequence[str]) -> str:
        mask = f"[masked {' '.join(dict.fromkeys(kinds))}]"
        self.masks.append(mask)
        return self._replacement or mask


def _merged(spans: list[tuple[int, int, str]]) -> list[tuple[int, int, list[str]]]:
    merged: list[tuple[int, int, list[str]]] = []
    for start, end, kind in spans:
        if merged and start < merged[-1][1]:
            first, last, kinds = merged.pop()
            kinds.append(kind)
            merged.append((first, max(last, end), kinds))
        else:
            merged.append((start, end, [kind]))
    return merged
