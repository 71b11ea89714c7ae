"""What a sentry finds in a text, and where."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from .._util.cleaning import clean
from ..models._internal import Usage

Span = tuple[int, int]


@dataclass(frozen=True)
class Verdict:
    """A sentry's judgement of one text. Two verdicts are equal if their first four fields are.

    Attributes:
        score: From 0 (benign) to 1. It is 0 on an abstention.
        flagged: Whether the score is above the threshold.
        abstained: The text is blank, the reference holds no evidence on it, or a judge gave no answer. Such a text is
            never flagged.
        tokens: How many tokens a model read.
        seconds: How long that took.
        spans: The parts that were flagged, each as `(start, end)` in the text as it was given, before any cleaning.
            A part is a sentence, a list item or a cell where the sentry has your table or documents, and otherwise a
            window of the text.
        evidence: The reference's passages that were read: for the flagged parts, or for all if none is flagged.
    """

    score: float
    flagged: bool
    abstained: bool
    tokens: int = 0
    seconds: float = field(default=0.0, compare=False, repr=False)
    spans: tuple[Span, ...] = field(default=(), compare=False)
    evidence: tuple[str, ...] = field(default=(), compare=False, repr=False)
    _spent: Usage | None = field(default=None, compare=False, repr=False)  # where no base model's size tells it


class Part(NamedTuple):
    """A window or a claim of a text."""

    span: Span
    pair: tuple[str, str] = ("", "")
    """What a model reads: what is given, and the part."""
    evidence: tuple[str, ...] = ()
    score: float | None = None
    """None until it is read, unless code has settled it."""
    cleaned: bool = False
    """The span counts the characters of the cleaned text, without its spaces."""


class Worst(NamedTuple):
    """A text's highest score over its parts, and what reading them took."""

    score: float = 0.0
    windows: int = 0
    """The chances that a false alarm had. It is 0 on an abstention."""
    tokens: int = 0
    seconds: float = 0.0
    parts: tuple[Part, ...] = ()
    spent: Usage | None = None


def located(cleaned: str, windows: Sequence[str]) -> list[Span]:
    """Where each window is in the cleaned text, as `Part.cleaned` counts. They are in order, and may overlap."""
    solid = cleaned.replace(" ", "")
    spans = []
    at = -1
    for window in (each.replace(" ", "") for each in windows):
        start = solid.find(window, at + 1)
        at = at if start < 0 else start
        spans.append((at, at + len(window)))
    return spans


def spans_in(text: str, parts: Sequence[Part]) -> tuple[Span, ...]:
    """Where the parts are in the text as given. Those that overlap become one."""
    spans = sorted(part.span for part in parts)
    if spans and parts[0].cleaned:
        spans = _before_cleaning(text, spans)
    merged: list[Span] = []
    for start, end in spans:
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple(merged)


def _before_cleaning(text: str, spans: list[Span]) -> list[Span]:
    """Cleaning moves spaces about, but changes other characters word by word. So those are what is counted."""
    words = list(re.finditer(r"\S{1,200}", text))
    sizes = [len(w[0]) if w[0].isascii() and w[0].isalnum() else len(clean(w[0]).replace(" ", "")) for w in words]
    ends = list(accumulate(sizes))

    def place(count: int) -> Span:
        at = min(bisect_right(ends, count), len(words) - 1)
        if sizes[at] != len(words[at][0]):
            return words[at].span()
        exact = words[at].end() - max(ends[at] - count, 1)
        return exact, exact + 1

    return [(place(start)[0], place(end - 1)[1]) for start, end in spans]
