"""Reading a choice or a score from a free reply. A hedge, or two answers, is no answer."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from .replies import DOUBT, LONGEST, UNSURE, final_answer, plain
from .thinking import spoken

_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_CHOOSING = r"\b(?:is|are|was|were|be|it['’]s|choose|chose|pick|select|say|go with|going with|vote for)\b:?"
_VERDICT = r"(?:is|was|are|seems) (?:the|correct|right|best|my)\b"
_LETTER = r"(?i:(?:option|choice|letter) )?[$*([]*([A-Za-z])[$*]*"
_RIVAL = r"[([]?(?:[A-Z](?![\w'’])(?! (?!or\b|and\b|is\b)[a-z])|(?i:yes|no|true|false)\b(?! \w))"
# What follows an answer, if it adds a second one.
_SECOND = re.compile(
    rf"^[\s,;/&.:()\]-]*(?i:or|and|{DOUBT}|(?:is )?(?:wrong|incorrect|not right|not correct))\b"
    rf"|^[\s,;/&:()\]-]*{_RIVAL}|^\. {_RIVAL}\W*$"
    rf"|\b(?i:or|{DOUBT})(?: \w+)? {_RIVAL}|\b(?i:but|though).*{DOUBT}"
)
_AGAINST = re.compile(r"(?i)\b(?:rule[sd]? out|eliminat|exclud|reject|unlike|than\b|instead of)")
_NUMBER = r"\d*[.,]?\d+(?:e-\d+)?"
_SCALE = re.compile(
    r"(?<![\d.,])(?:(?:between|from) )?([01])(?:\.0)? ?(?:to|and|-|–|, ) ?(1|5|10|100)(?:\.0)?(?!\.?\d)%?"
)
_SCORE = re.compile(rf"(?<![\w.])(-?{_NUMBER}) ?(?:(%|percent\b)|(?:/|out of) ?({_NUMBER}))?")
_SCORE_LABEL = re.compile(r"\b(?:score|probability|confidence|likelihood|rating)\b[\W_]*(?:(?:is|of) )?$", re.I)


def chosen_option(reply: str, options: Sequence[str]) -> int | None:
    """Which option a free reply chose, by its text or by its letter (A for the first).

    Args:
        reply: The whole reply. Its thinking is ignored.
        options: The options in the order in which they were shown. They may be letters, or yes and no.

    Returns:
        The option's index. None for a hedge, two options, a letter with another option's text, or no option.

    >>> chosen_option("Metals conduct best. **Answer:** (C)", ["glass", "wood", "copper"])
    2
    """
    said = final_answer(reply)
    found = _option(said, options)
    if found is not None:
        return found
    # A reply may also open with its choice and then explain it.
    first, *rest = re.split(r"\n+", spoken(reply).strip())
    unmarked = bool(rest) and said == rest[-1].strip() and not re.search(rf"\b(?:{DOUBT}|actually|wait)\b", said, re.I)
    if (
        unmarked
        and len(first) <= LONGEST
        and len(rest) < 100
        and all(_option(line[:LONGEST], options) is None for line in rest)
    ):
        return _option(first, options)
    return None


def chosen_label(reply: str, labels: Sequence[str]) -> re.Match[str] | None:
    """Where a reply writes the label that it chose, in group 1. Labels are capital letters, or yes and no."""
    index = chosen_option(reply, labels)
    if index is None:
        return None
    label = rf"\b({labels[index]})\b"
    flags = re.IGNORECASE if len(labels[index]) > 1 else re.NOFLAG
    # Before another word it may be the "A" of "A dog", or the "no" of "no doubt".
    return re.search(rf"{label}(?! \w)", reply, flags) or re.search(label, reply, flags)


def _option(said: str, options: Sequence[str]) -> int | None:
    texts = [plain(option) for option in options]
    exact = [at for at, text in enumerate(texts) if text == plain(said)]
    same = exact or [at for at, text in enumerate(texts) if text.casefold() == plain(said).casefold()]
    if same:
        return same[0] if said else None
    labels = texts if all(re.fullmatch("[A-Z]", text) for text in texts) else list(ascii_uppercase[: len(texts)])
    named = [at for at, text in enumerate(texts) if len(text) > 1 or text.isdigit() if names(said, text)]
    letter, rest = _lettered(said)
    if letter in labels:
        others = [text for at, text in enumerate(texts) if at != labels.index(letter) and len(text) > 1]
        own = texts[labels.index(letter)]
        rest = rest.strip(" .:,-–—()[]")
        return None if not names(rest, own) and any(names(rest, text) for text in others) else labels.index(letter)
    quoted = _quoted(plain(said), labels, texts)
    if quoted is not None:
        return quoted
    truths = [_TRUTH.get(text.casefold()) for text in texts]
    if True in truths and False in truths and (truth := yes_or_no(said)) is not None:
        return truths.index(truth)
    named = [at for at in named if truths[at] is None]
    if len(named) != 1:
        return None
    rest = plain(said).casefold().partition(texts[named[0]].casefold())[2]
    return None if any(names(rest.strip(" .,;:()"), text) for text in texts if text != texts[named[0]]) else named[0]


def _quoted(said: str, labels: Sequence[str], texts: Sequence[str]) -> int | None:
    """The option that completes a sentence, letter and all: "Erosion could lead to (A) a new river bed"."""
    before, *rest = re.split(r"\(([A-Z])\) ?", said)
    if len(rest) != 2 or rest[0] not in labels or UNSURE.search(before) or _AGAINST.search(before):
        return None
    at = labels.index(rest[0])
    others = [text for text in texts if text != texts[at] and re.search(rf"(?i)\b{re.escape(text)}\b", before)]
    return at if rest[1].rstrip(".!").casefold() == texts[at].rstrip(".!").casefold() and not others else None


def letter_of(answer: str) -> str | None:
    """The one letter that a final answer chooses, in upper case. The "A" of "A dog barks" is none."""
    return _lettered(answer)[0]


def _lettered(answer: str) -> tuple[str | None, str]:
    text = plain(answer)
    ending = rf"(?:[)\]]|$|(?=[.:,;!](?: |$)| [-–—(]| {_VERDICT}))"
    found = re.match(_LETTER + ending, text)
    if not found:
        found = re.search(rf"{_CHOOSING} {_LETTER}{ending}", text)
        if not found or found[1].islower() or UNSURE.search(text[: found.start()]):
            return None, ""
    rest = text[found.end() :]
    return (None, "") if _SECOND.search(rest) else (found[1].upper(), rest)


def yes_or_no(answer: str) -> bool | None:
    """Whether a final answer says yes (or true) or no (or false). None if it says neither, or both."""
    text = plain(answer)
    found = re.match(r"(?:(?:so|therefore|thus),? )?(yes|no|true|false)(?:$|(?=[.,:;!]| [-–—(]| it\b))", text, re.I)
    if not found:
        found = re.search(rf"{_CHOOSING} (yes|no|true|false)(?:$|(?=[.,;!]))", text, re.I)
        if not found or UNSURE.search(text[: found.start()]):
            return None
    return None if _SECOND.search(text[found.end() :]) else _TRUTH[found[1].lower()]


def names(answer: str, wanted: str) -> bool:
    """Whether a final answer is this text, or a sentence that gives it, as "The capital is Paris" does."""
    text = plain(answer)
    words = re.escape(re.sub(r"(?i)^(?:the|an?) (?=\w\w)", "", plain(wanted)))
    name = rf"""["“'‘]?(?:(?:the|an?) )?["“'‘]?{words}["”'’]?"""
    explained = r"(?:!?$|(?=[.:;!] | [-–—] | \(|, (?:the|an?|it|its|which|who|as|since|because|not|of course|on|in)\b))"
    found = re.match(rf"{name}(?:{explained}|(?= {_VERDICT}))", text, re.I)
    if found:
        return not _SECOND.search(text[found.end() :]) and not re.match(r"\W*the (?:wrong|least)", text[found.end() :])
    bold = re.findall(r"\*\*(.+?)\*\*", answer)
    if len(bold) == 1 and re.fullmatch(name, plain(bold[0]), re.I):
        return not UNSURE.search(answer.replace(bold[0], "")) and not re.search(r"\band \*\*|\*\*,? and\b", answer)
    found = re.search(rf"{_CHOOSING} {name}{explained}", text, re.I)
    return bool(found and not UNSURE.search(text[: found.start()]) and not _SECOND.search(text[found.end() :]))


def stated_score(reply: str) -> float | None:
    """The score that a reply states, from 0 to 1.

    Args:
        reply: The answer to a request for a number from 0 to 1. Its thinking is ignored.

    Returns:
        The score. None if the reply has no score, has two, or has one that is off its scale.

    >>> [stated_score(reply) for reply in ("95%", "8/10", "Score (0 to 1): 0.8", "0.2 or 0.9")]
    [0.95, 0.8, 0.8, None]
    """
    text = re.sub(r"[*_`$]|\\boxed|\\(?=%)", "", spoken(reply)).strip()[:LONGEST]
    scale = _SCALE.search(text)
    text = _SCALE.sub("", text)
    scores: dict[float, bool] = {}
    for found in _SCORE.finditer(text):
        before = text[: found.start()]
        after = text[found.start() + len(found[0].rstrip()) :]
        whole_number = found[0].strip().isdigit()
        opens = not re.search(r"\w", before) and re.match(
            r"\W*(?:\n|$)" if whole_number else r"\W*(?:\n|$)|[.,] \D| \(\D", after
        )
        labelled = _SCORE_LABEL.search(before) and not re.match(r" ?(?:or|to|-|–) ?\.?\d", after)
        # In "the answer 1 is wrong", 1 is no score.
        if opens or labelled or not whole_number or (before.rstrip().endswith(":") and not after.strip(" .")):
            top = 100 if found[2] else float((found[3] or (scale[2] if scale else "1")).replace(",", "."))
            score = float(found[1].replace(",", ".")) / top if top else -1
            clear = bool(opens or labelled) and not re.match(r"\W*(?:or|maybe)\b", after, re.I)
            scores[score] = scores.get(score, False) or clear
        elif re.search(r"\b(?:or|to|and) $|-$", before) or re.match(r" ?(?:or|to|and|-) ?\.?\d", after):
            return None
    stated = [score for score, clear in scores.items() if clear] or list(scores)
    return round(stated[0], 12) if len(stated) == 1 and 0 <= stated[0] <= 1 else None
