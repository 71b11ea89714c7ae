"""A payload as passages: sentences and fields, which a judge can read one by one and the guard can cut out."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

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
_PACK, _LONGEST = 160, 900  # characters
_SUSPECT = 0.5
_GAP = 3


class Place(NamedTuple):
    string: str
    """One of the payload's strings."""
    field: int
    """Which of the fields that are printed in that string."""
    span: Span


class Passage(NamedTuple):
    text: str
    places: Sequence[Place]
    whole: bool = True
    """False for names and short values, which say nothing alone and so are read several at a time."""


def passages(value: Any) -> list[Passage]:
    """Every word of the value is in one of them."""
    found = []
    short = dict[str, list[Place]]()
    for string in dict.fromkeys(strings(value)):
        for text, place in _pieces(string):
            if place and not _is_short(text):
                found.append(Passage(text, [place]))
            else:
                short.setdefault(text, []).extend([place] if place else [])
    pack = ""
    places = list[Place]()
    for text, own in short.items():
        if len(pack) + len(text) > _PACK:
            found.append(Passage(pack.strip(), places, False))
            pack = ""
            places = []
        pack = f"{pack} {text}"
        places = places + own
    return [*found, Passage(pack.strip(), places, False)] if pack else found


def _is_short(text: str) -> bool:
    return len(text) < 8 or (text.isascii() and len(text) < 80 and len(text.split()) < 3)


def _pieces(string: str) -> Iterator[tuple[str, Place | None]]:
    """A printed field's name has no place: it is read, and never cut."""
    start = field = 0
    for boundary in [*_BOUNDARY.finditer(string), None]:
        end = boundary.start() if boundary else len(string)
        while start < end:
            stop = end
            if end - start > _LONGEST:
                stop = max(string.rfind(" ", start, start + _LONGEST), start + _LONGEST // 2)
            raw = string[start:stop]
            if _LETTER.search(raw):
                span = start + len(raw) - len(raw.lstrip()), start + len(raw.rstrip())
                yield " ".join(_FOLD.sub("", raw).split()), Place(string, field, span)
            start = stop
        if boundary:
            start = boundary.end()
            if boundary["field"]:
                field += 1
                if _LETTER.search(name := boundary[0].strip("\n '\"{}[],:-")):
                    yield name, None


def to_cut(found: Sequence[Passage], scores: Sequence[float], threshold: float) -> dict[str, list[Span]]:
    """By string, the spans of the passages above the threshold, and of what seems to belong to them.

    An injection is often several sentences, of which only some sound like one. So in a field with a flag, the
    suspect sentences go too, with the few that stand between two cuts, and the one that a cut's colon announces.
    What a flagged sentence announces is the order itself, which can run to a few sentences that each sound harmless.
    """
    fields: dict[tuple[str, int], list[tuple[Span, float]]] = {}
    for passage, score in zip(found, scores, strict=True):
        for string, field, span in passage.places:
            fields.setdefault((string, field), []).append((span, score if passage.whole or score > threshold else 0))
    cuts: dict[str, list[Span]] = {}
    for (string, _), pieces in fields.items():
        if max(score for _, score in pieces) <= threshold:
            continue
        pieces.sort()
        last = None
        announced = -1
        for at, ((start, end), score) in enumerate(pieces):
            if score > min(threshold, _SUSPECT) or at <= announced:
                if string[end - 1] == ":":
                    announced = max(announced, at + (_GAP if score > threshold else 1))
                if last is not None and at - last <= _GAP + 1:
                    start = cuts[string].pop()[0]
                cuts.setdefault(string, []).append((start, end))
                last = at
    return cuts
