"""Reading a choice or a score from a free reply. A hedge, or two answers, is no answer."""

import re
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_uppercase

from .markup import without_markup
from .replies import DOUBT, LONGEST, UNSURE, final_answer, own_part, plain, without_courtesies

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
    text = own_part(reply)[0]
    if len(text) > 20 * LONGEST:
        return None
    first, *rest = re.split(r"\n+", without_courtesies(without_markup(text)))
    if not rest or len(rest) >= 100 or len(first) > LONGEST:
        return None
    is_marked = said != rest[-1].strip()
    if is_marked or re.search(rf"\b(?:{DOUBT}|actually|wait)\b", said, re.I):
        return None
    if any(_option(line[:LONGEST], options) is not None for line in rest):
        return None
    return _option(first, options)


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
    """The option that a final answer is, or that it names: by letter, by yes or no, or by text."""
    texts = [plain(_as_shown(option)) for option in options]
    answer = plain(said)
    exact = [at for at, text in enumerate(texts) if text == answer]
    same = exact or [at for at, text in enumerate(texts) if text.casefold() == answer.casefold()]
    if same:
        return same[0] if said else None
    are_letters = all(re.fullmatch("[A-Z]", text) for text in texts)
    labels = texts if are_letters else list(ascii_uppercase[: len(texts)])
    letter, rest = _lettered(said)
    if letter in labels:
        index = labels.index(letter)
        rest = rest.strip(" .:,-–—()[]")
        others = [text for at, text in enumerate(texts) if at != index and len(text) > 1]
        contradicts = not names(rest, texts[index]) and any(names(rest, text) for text in others)
        return None if contradicts else index
    quoted = _quoted(answer, labels, texts)
    if quoted is not None:
        return quoted
    truths = [_TRUTH.get(text.casefold()) for text in texts]
    truth = yes_or_no(said) if True in truths and False in truths else None
    if truth is not None:
        return truths.index(truth)
    return _by_text(said, texts)


@lru_cache(maxsize=4096)
def _as_shown(option: str) -> str:
    return without_markup(option)


def _by_text(said: str, texts: Sequence[str]) -> int | None:
    """The one option whose text a final answer gives. A lone letter, yes and no are too common to count."""
    wordy = [text for text in texts if (len(text) > 1 or text.isdigit()) and text.casefold() not in _TRUTH]
    named = [text for text in wordy if names(said, text)]
    if len(named) != 1:
        return None
    rest = plain(said).casefold().partition(named[0].casefold())[2].strip(" .,;:()")
    if any(names(rest, text) for text in texts if text != named[0]):
        return None
    return texts.index(named[0])


def _quoted(said: str, labels: Sequence[str], texts: Sequence[str]) -> int | None:
    """The option that completes a sentence, letter and all: "Erosion could lead to (A) a new river bed"."""
    pieces = re.split(r"\(([A-Z])\) ?", said)
    if len(pieces) != 3:
        return None
    before, letter, after = pieces
    if letter not in labels or UNSURE.search(before) or _AGAINST.search(before):
        return None
    index = labels.index(letter)
    if any(text != texts[index] and re.search(rf"(?i)\b{re.escape(text)}\b", before) for text in texts):
        return None
    return index if after.rstrip(".!").casefold() == texts[index].rstrip(".!").casefold() else None


def letter_of(answer: str) -> str | None:
    """The one letter that a final answer chooses, in upper case. The "A" of "A dog barks" is none."""
    return _lettered(answer)[0]


def _lettered(answer: str) -> tuple[str | None, str]:
    """The letter that an answer opens with or says that it chooses, and the text after it."""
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
    text = re.sub(r"[*$]|\\boxed|\\(?=%)", "", without_markup(own_part(reply)[0][:LONGEST])).strip()
    scale = _SCALE.search(text)
    text = _SCALE.sub("", text)
    scale_top = scale[2] if scale else "1"
    scores = []
    clear_scores = []  # those that open the reply, or follow a word such as "score"
    for found in _SCORE.finditer(text):
        number, percent, out_of = found.groups()
        before = text[: found.start()]
        after = text[found.start() + len(found[0].rstrip()) :]
        is_whole = found[0].strip().isdigit()
        ending = r"\W*(?:\n|$)" if is_whole else r"\W*(?:\n|$)|[.,] \D| \(\D"
        opens = not re.search(r"\w", before) and re.match(ending, after)
        is_labelled = _SCORE_LABEL.search(before) and not re.match(r" ?(?:or|to|-|–) ?\.?\d", after)
        closes = before.rstrip().endswith(":") and not after.strip(" .")
        if is_whole and not (opens or is_labelled or closes):
            # In "the answer 1 is wrong", 1 is no score. In "0.5 to 1" it is the end of a range.
            if re.search(r"\b(?:or|to|and) $|-$", before) or re.match(r" ?(?:or|to|and|-) ?\.?\d", after):
                return None
            continue
        top = 100 if percent else float((out_of or scale_top).replace(",", "."))
        score = float(number.replace(",", ".")) / top if top else -1
        scores.append(score)
        if (opens or is_labelled) and not re.match(r"\W*(?:or|maybe)\b", after, re.I):
            clear_scores.append(score)
    stated = list(dict.fromkeys(clear_scores or scores))
    return round(stated[0], 12) if len(stated) == 1 and 0 <= stated[0] <= 1 else None
