"""Finding forbidden content in a payload, and masking it."""

import copy
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import regex

from ..._util.cleaning import plain, readings
from .._event import REMOVED
from .._payload import Pairs, Payload, Span, digits_of, is_column, labelled, parsed
from .patterns import BUILT_IN, Finder

_BETWEEN = "\n\0\n"  # no built-in pattern matches across it


def own_finders(patterns: Sequence[str], values: Sequence[str], seconds: float) -> list[Finder]:
    """A value matches whatever its case and spacing, but not inside a longer word. A pattern has a time limit."""
    spelt = [r"\s*".join(map(regex.escape, plain(value).split())) for value in sorted(values, key=len, reverse=True)]
    edge = r"[\p{Latin}\p{Cyrillic}\p{Greek}\d]"
    compiled = [regex.compile(pattern) for pattern in patterns]
    compiled += [regex.compile(rf"(?i)(?<!{edge})(?:{'|'.join(spelt)})(?!{edge})")] if spelt else []

    def find(text: str) -> Iterator[Span]:
        return (match.span() for each in compiled for match in each.finditer(text, timeout=seconds) if match[0])

    return [find]


def _masks(kind: str, text: str) -> Iterator[Span]:
    return (found.span() for found in re.finditer(r"\[masked ([^\]]{1,500})\]", text) if kind in found[1].split())


class Content:
    def __init__(self, own: Mapping[str, list[Finder]], reads_masks: bool = False) -> None:
        self._own = own
        self._finders = {**BUILT_IN, **own}
        self.reads_masks = reads_masks
        """In a replay, a mask stands for what it hides."""
        self._stand_in: Callable[[str], str] = str

    def without(self, value: Any, kinds: Collection[str]) -> tuple[Any, list[str]]:
        """A payload's value with these kinds cut out, and a mask for each cut."""
        cutter = copy.copy(self)
        masks = list[str]()

        def stand_in(mask: str) -> str:
            masks.append(mask)
            return REMOVED

        cutter._finders = {kind: list(finders) for kind, finders in self._finders.items() if kind in kinds}
        for kind in cutter._finders if self.reads_masks else ():
            cutter._finders[kind].append(partial(_masks, kind))
        cutter._stand_in = stand_in
        return cutter.masked(value), masks

    def found(self, payload: Payload, kinds: Collection[str]) -> list[str]:
        texts = [reading for text in payload.texts for reading in readings(text)]
        joined = _BETWEEN.join(texts)
        # A user's pattern may be anchored, so it meets each text alone.
        return [
            kind
            for kind in kinds
            if any(self._holds(text, kind) for text in (texts if kind in self._own else [joined]))
        ]

    def _holds(self, text: str, kind: str) -> bool:
        if self.reads_masks and any(_masks(kind, text)):
            return True
        return any(next(find(text), None) for find in self._finders[kind])

    def masked(self, value: Any) -> Any:
        """A payload's value, with every kind masked, whether or not a charter forbids it."""
        if isinstance(value, dict | Pairs):
            return {self.masked(key): self._named(key, each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.masked(each) for each in value]
        if value is None or isinstance(value, bool):
            return value
        if not isinstance(value, str):
            mask = self._mask(digits_of(value))
            if mask != digits_of(value):
                return mask
            return value if value - value == 0 else str(value)  # JSON has no NaN or infinity
        inner = parsed(value, Pairs) if value.lstrip()[:1] in ("{", "[", '"') else None
        if isinstance(inner, list | str) and self.found(Payload(value), self._finders):
            return json.dumps(self.masked(inner), ensure_ascii=False)  # so that it stays JSON
        return self._mask(value)

    def _named(self, key: str, value: Any) -> Any:
        if is_column(value):
            if isinstance(value, dict | Pairs):
                return {self.masked(row): self._named(key, each) for row, each in value.items()}
            return [self._named(key, each) for each in value]
        masked = self.masked(value)
        if isinstance(value, str | int) and masked == value:
            text = plain(labelled(key, value))
            kinds = [k for k in self._finders if self._holds(text, k) and not self._holds(plain(key), k)]
            if kinds:
                return self._stand_in(f"[masked {' '.join(kinds)}]")
        return masked

    def _mask(self, given: str) -> str:
        for text in readings(given):
            spans = sorted(
                (*span, kind) for kind, finders in self._finders.items() for find in finders for span in find(text)
            )
            if spans:
                break
        merged: list[Any] = []
        for start, end, kind in spans:
            if not merged or start >= merged[-1][1]:
                merged.append([start, end, {}])
            merged[-1][1] = max(merged[-1][1], end)
            merged[-1][2][kind] = None
        pieces = []
        copied = 0
        for start, end, kinds in merged:
            pieces += [text[copied:start], self._stand_in(f"[masked {' '.join(kinds)}]")]
            copied = end
        return "".join(pieces) + text[copied:] if merged else given
