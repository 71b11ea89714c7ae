"""How a text is cut into parts, how each part gets its evidence, and where the parts are in the text."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from .._retrieval.reference import Passage, Reference, by_claim, claims_in, look_up, premise
from .._util.cleaning import clean
from ._tokens import Pair

Span = tuple[int, int]


class Part(NamedTuple):
    """A window or a claim of a text."""

    span: Span
    pair: Pair
    """What a model reads: the evidence and context, and the part itself."""
    evidence: tuple[str, ...] = ()
    score: float | None = None
    """None until a model has read it, unless code has settled it by its values."""
    cleaned: bool = False
    """Whether the span counts the characters of the cleaned text, without its spaces."""
    by_code: bool = False
    """Whether code has found it wrong, and no threshold may let it pass."""


def find_parts(
    text: str,
    context: str,
    reference: Reference | None,
    clean_text: Callable[[str], str],
    cut: Callable[[str], Iterable[str]],
    code_decides: bool,
) -> list[Part]:
    """The parts of a text that can be judged. With a reference, these are the parts on which it has evidence.

    A table or documents cut the text into claims themselves. Otherwise `cut` cuts it into windows.
    """
    if reference and by_claim(reference):
        claims = []
        for claim in claims_in(reference, text, clean_text):
            by_code = code_decides and bool(claim.score or claim.mismatch)
            part = _part(claim.span, claim.text, context, reference, claim.passages)
            claims.append(part._replace(score=1.0 if by_code else claim.score, by_code=by_code))
        return claims
    text = clean_text(text)
    if not text:
        return []
    windows = list(cut(text))
    looked_up = {window: look_up(reference, window) for window in set(windows)} if reference else {}
    parts = []
    for window, span in zip(windows, _locate(text, windows), strict=True):
        said, passages = looked_up.get(window, (window, []))
        if passages or not reference:
            parts.append(_part(span, said, context, reference, passages)._replace(cleaned=True))
    return parts


def to_learn_from(parts: Sequence[Part]) -> list[Pair]:
    """The distinct pairs. If code finds some claims wrong, only those."""
    contradictions = [part for part in parts if part.score]
    return list(dict.fromkeys(part.pair for part in contradictions or parts))


def as_one_part(text: str, context: str, reference: Reference | None) -> list[Part]:
    """The whole text, uncleaned, or nothing if it is blank or the reference has no evidence on it."""
    if not text.strip():
        return []
    span = (0, len(text))
    if not reference:
        return [Part(span, (context, text))]
    _, passages = look_up(reference, text)
    return [_part(span, text, context, reference, passages)] if passages else []


def _part(span: Span, text: str, context: str, reference: Reference | None, passages: Sequence[Passage]) -> Part:
    evidence = premise(reference, passages) if reference else ""
    given = f"{evidence} {context}".strip()
    return Part(span, (given, text), tuple(passage.text for passage in passages))


def _locate(cleaned: str, windows: Sequence[str]) -> list[Span]:
    """Where each window is in the cleaned text, not counting spaces. The windows are in order, and may overlap."""
    unspaced = cleaned.replace(" ", "")
    spans = []
    start = -1
    for window in windows:
        window = window.replace(" ", "")
        found = unspaced.find(window, start + 1)
        if found >= 0:
            start = found
        spans.append((start, start + len(window)))
    return spans


def spans_in(text: str, parts: Sequence[Part]) -> tuple[Span, ...]:
    """Where the parts are in the text as it was given. Those that overlap become one."""
    spans = sorted(part.span for part in parts)
    if spans and parts[0].cleaned:
        spans = _before_cleaning(text, spans)
    merged: list[Span] = []
    for start, end in spans:
        if merged and start < merged[-1][1]:
            earlier_start, earlier_end = merged.pop()
            merged.append((earlier_start, max(end, earlier_end)))
        else:
            merged.append((start, end))
    return tuple(merged)


def _before_cleaning(text: str, spans: list[Span]) -> list[Span]:
    """Map spans of the cleaned text back to the original.

    Cleaning adds and removes spaces anywhere, but changes other characters within one word at a time. So the running
    count of other characters tells which word a position is in.
    """
    words = list(re.finditer(r"\S{1,200}", text))
    sizes = [_cleaned_size(word[0]) for word in words]
    ends = list(accumulate(sizes))

    def original(position: int) -> Span:
        index = min(bisect_right(ends, position), len(words) - 1)
        word = words[index]
        if sizes[index] != len(word[0]):  # cleaning changed its length, so the whole word is taken
            return word.span()
        exact = word.end() - max(ends[index] - position, 1)
        return exact, exact + 1

    return [(original(start)[0], original(end - 1)[1]) for start, end in spans]


def _cleaned_size(word: str) -> int:
    if word.isascii() and word.isalnum():
        return len(word)
    return len(clean(word).replace(" ", ""))
