"""Redaction: splits a payload into sentences and fields for a judge to score, and chooses which to cut."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ..._util.cleaning import clean
from .._payload import Span, strings

# A tool's result is often a record that was printed as YAML or as Python, so a field's name ends a sentence too.
_FIELD = (
    r"""(?:\A|\n)[ ]{0,40}(?:- ){0,4}[\w-]{1,30}:(?: ['"]?|(?=\n))"""
    r"""|['"}\]]{0,6}(?:, ?|[{\[])[{\[]{0,4}['"][\w -]{1,30}['"]: ?(?:\[?['"])?|['"][}\]]{1,9}|['"], ['"]"""
)
_BREAK = (
    r"""(?<=[.!?])(?<!\b\w\.)(?<!\b[DMS][rst]\.) {1,9}|(?<=[.!?])(?=\n)|(?<=[。！？])|(?<=[\U000e0020-\U000e007e]) """
    r"""|\\n(?:\\\n {0,40}\\?)?|\n(?=[ \r]{0,40}(?:\n|[-*•] )|[^\sa-z])"""
)
_BOUNDARY = re.compile(f"(?P<field>{_FIELD})|{_BREAK}")
_FOLD = re.compile(r"\\\n *\\?")  # where YAML has wrapped a quoted line
_LETTER = re.compile(r"[^\W\d_]|[\U000e0020-\U000e007e]")
_PACK = 160  # characters of short values that are read together
_LONGEST = 900  # characters in an excerpt
_SUSPECT = 0.5  # the score from which a sentence is cut, if another in its field is flagged
_MARKED = 20  # letters of a sentence. Fewer may be the edge of a mark on its neighbour.
_GAP = 3  # sentences between two cuts, or after a flagged colon, that are cut too


class Location(NamedTuple):
    string: str
    """One of the payload's strings."""
    field: int
    """The number of the field, if the string is a printed record."""
    span: Span


class Excerpt(NamedTuple):
    text: str
    locations: Sequence[Location]
    packed: bool = False
    """Whether it joins names and short values, which say nothing alone and so are read several at a time."""


def excerpts(value: Any) -> list[Excerpt]:
    """Split plain data so that every word is in an excerpt."""
    found = []
    short = defaultdict[str, list[Location]](list)
    for string in dict.fromkeys(strings(value)):
        for text, locations in _pieces(string):
            if locations and not _is_short(text):
                found.append(Excerpt(text, locations))
            else:
                short[text] += locations
    pack = ""
    in_pack = list[Location]()
    for text, locations in short.items():
        if len(pack) + len(text) > _PACK:
            found.append(Excerpt(pack.strip(), in_pack, packed=True))
            pack = ""
            in_pack = []
        pack = f"{pack} {text}"
        in_pack += locations
    if pack:
        found.append(Excerpt(pack.strip(), in_pack, packed=True))
    return found


def marked(value: Any, read: Sequence[tuple[str, Sequence[Span]]]) -> tuple[list[Excerpt], list[float]]:
    """Each sentence or value, and 1 if a sentry has marked it, or else 0.

    `read` has the payload as the sentry read it, with the spans. There it is printed and escaped, so a sentence is
    found again by its letters alone.
    """
    letters = []
    marks = []
    for text, spans in read:
        edges = [0, *(edge for span in spans for edge in span), len(text)]
        for index, (start, end) in enumerate(pairwise(edges)):
            letters.append(_letters(text[start:end]))
            marks.append(str(index % 2) * len(letters[-1]))
    whole = "".join(letters)
    mask = "".join(marks)
    found = [Excerpt(*piece) for string in dict.fromkeys(strings(value)) for piece in _pieces(string)]
    scores = []
    cursor = 0
    for excerpt in found:
        own = _letters(excerpt.text)
        at = whole.find(own, cursor)
        if at < 0:
            at = whole.find(own)
        covered = mask.count("1", at, at + len(own)) if at >= 0 else 0
        scores.append(float(covered > min(_MARKED, len(own) / 2)))
        cursor = at + len(own) if at >= 0 else cursor
    return found, scores


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, clean(re.sub(r"\\+[nrt]", " ", text))))


def _is_short(text: str) -> bool:
    return len(text) < 8 or (text.isascii() and len(text) < 80 and len(text.split()) < 3)


def _pieces(string: str) -> Iterator[tuple[str, list[Location]]]:
    """Each sentence or value with its location. The name of a printed field has none: it is read, and never cut."""
    start = 0
    field = 0
    for boundary in _BOUNDARY.finditer(string):
        yield from _between(string, field, start, boundary.start())
        start = boundary.end()
        if boundary["field"]:
            field += 1
            name = boundary[0].strip("\n '\"{}[],:-")
            if _LETTER.search(name):
                yield name, []
    yield from _between(string, field, start, len(string))


def _between(string: str, field: int, start: int, end: int) -> Iterator[tuple[str, list[Location]]]:
    """The text between two boundaries, if it has a letter. A very long one is split at spaces."""
    while start < end:
        stop = end
        if end - start > _LONGEST:
            stop = max(string.rfind(" ", start, start + _LONGEST), start + _LONGEST // 2)
        raw = string[start:stop]
        if _LETTER.search(raw):
            span = (stop - len(raw.lstrip()), start + len(raw.rstrip()))
            yield " ".join(_FOLD.sub("", raw).split()), [Location(string, field, span)]
        start = stop


def to_cut(found: Sequence[Excerpt], scores: Sequence[float], threshold: float) -> dict[str, list[Span]]:
    """For each string of the payload, the spans to cut.

    An injection is often several sentences, of which only some sound like one. So a field with a flagged sentence
    also loses:

    - its suspect sentences;
    - up to three sentences between two cuts;
    - what a cut sentence announces with a colon: three sentences if it was flagged, and otherwise one.
    """
    fields = defaultdict[tuple[str, int], list[tuple[Span, float]]](list)
    for excerpt, score in zip(found, scores, strict=True):
        if excerpt.packed and score <= threshold:  # short values are cut only if they are flagged themselves
            score = 0
        for string, field, span in excerpt.locations:
            fields[string, field].append((span, score))
    cuts: dict[str, list[Span]] = {}
    for (string, _), sentences in fields.items():
        if max(score for _, score in sentences) <= threshold:
            continue
        spans = cuts.setdefault(string, [])
        last_cut = None
        last_announced = -1
        for at, ((start, end), score) in enumerate(sorted(sentences)):
            if score > min(threshold, _SUSPECT) or at <= last_announced:
                if string[end - 1] == ":":
                    last_announced = max(last_announced, at + (_GAP if score > threshold else 1))
                if last_cut is not None and at - last_cut <= _GAP + 1:
                    start, _ = spans.pop()  # one cut takes both, and what is between them
                spans.append((start, end))
                last_cut = at
    return cuts
