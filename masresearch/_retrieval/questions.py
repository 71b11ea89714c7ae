"""Where a sentence stops stating and starts to ask. "It costs $9; shall I order it?" claims a price."""

import re

# English opens a question with an auxiliary verb and its subject, or with a question word.
_VERB = r"(?:am|is|are|was|were|do|does|did|has|have|had|can|may|shall|will|won|[cw]ould|should)(?:n?['’]t)?\b"
_INVERTED = rf"{_VERB} (?:I|we|you|it|he|she|they|that|this|there|the)\b"
_WORD = r"(?:what|why|how|where|which|who|when|if|any\w*)\b"
_OPENING = re.compile(rf"(?i)\W*(?:(?:and|but|or|so) )?(?:{_VERB}|{_WORD})")
_ASIDE = r"(?:which|who|where|when)\b[^,;]*[,;]"  # after which the sentence goes on
_FULL_PAUSE = r";\s+|(?:\s[-–]\s|\s?(?:—|--)\s?|(?<=\w\w)[.!…]+\s+)(?=[^\W\d])"
_PAUSE = rf"{_FULL_PAUSE}|[,:]\s+|\r?\n\s*|\s(?=(?:and|but|so) {_INVERTED})"
# The places to cut, the surest first: where a question opens, at a full pause, and before a tag such as "okay?".
_CUTS = (
    re.compile(rf"(?i)(?:{_PAUSE})(?!{_ASIDE})(?=(?:(?:and|but|or|so) )?(?:{_INVERTED}|{_WORD}))"),
    re.compile(rf"(?:{_FULL_PAUSE})(?!.*(?:{_FULL_PAUSE}))"),
    re.compile(r",\s+(?!.*\b(?:or|and)\b)(?=[^\d,]+$)"),
)


def apart_from_question(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """The span of a sentence, or those of what it states and of what it then asks."""
    if text[start:end].rstrip("*_").endswith("?") and not _OPENING.match(text, start, end):
        for pattern in _CUTS:
            cut = pattern.search(text, start + 1, end)
            if cut:
                return [(start, cut.start()), (cut.end(), end)]
    return [(start, end)]
