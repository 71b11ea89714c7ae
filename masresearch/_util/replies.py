"""Finding the final answer in a model's free reply. What the answer means is for the caller to decide."""

import json
import re
import unicodedata
from contextlib import suppress
from itertools import islice, takewhile

from .markup import without_markup
from .speech import spoken as spoken
from .speech import turn_of

LONGEST = 1000  # characters of a final answer; what is longer is not one
_END = 20_000  # characters at the end of a reply in which its answer is looked for
DOUBT = (
    r"(?:maybe|perhaps|possibly|might|(?:could|may) (?:also |well )?be|otherwise|alternatively|unsure|uncertain"
    r"|not (?:sure|certain)|(?:cannot|can't|can’t) (?:tell|say|decide|determine|be sure)|(?:don't|don’t|do not) know)"
)
DENIAL = r"(?:not|never|neither|nor|cannot|except|\w+n['’]t|(?:other|rather) than|anything but|wrong|incorrect)"
BOUND = r"(?:(?:more|less|fewer|greater|larger|smaller|higher|lower) than|at (?:least|most)|up to|between)"
UNSURE = re.compile(rf"\b(?:{DOUBT}|{DENIAL}|{BOUND}|either|or)\b|\?", re.I)

_FIELD = re.compile(
    r"""["'](?:final[ _]?)?answer["']\s*:\s*("(?:[^"\\]|\\.)*"|'[^'\n]*'|\[[^]]*]|[^\s"'][^,}\n]*)""", re.I
)
_JSON = re.compile(r'\s*(?:```\w*\s*)?\{\s*"\w+"\s*:')
_TAG = re.compile(r"<(?:final_)?answer>((?:(?!<(?:final_)?answer>).)*?)</(?:final_)?answer>", re.I | re.S)
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_BRACE = re.compile(r"\\.|[{}]")
# What an answer may follow.
_MARK = re.compile(
    r"^[ \t]*(?-i:A:)(?!.*\n\s*B:)"
    # As a Markdown heading, #### has a title after it and more text below.
    r"|^[ \t]*####(?=.*\Z|[ \t]*[-$]*[\d.,/]+[ \t]*$)"
    r"|^#{1,3}(?= -?[\d.,]+\Z)"
    r"|^[#* \t]{0,12}(?:final )?answer[* \t]*$"
    r"|\b(?:answer|(?:correct|best|right|final) (?:option|choice))(?: to (?:the|this|your) \w+)?[*_ ]{0,6}"
    r"(?:(?:is|would be|should be|must be)\b(?:[*_ ]{0,6}:)?|:)"
    r"|答案[是为為:]+|\b(?:antwort|réponse|respuesta|resposta|ответ) ?(?:(?:ist|lautet|est|es|é)\b ?:?|:)",
    re.I | re.M,
)
# "This answer is consistent with the totals" is about an answer, and gives none.
_REMARK = re.compile(
    r"\s*(?:\w+ly |indeed |also )?(?:correct|consistent|reasonable|useful|helpful|based|wrong|incorrect)\b"
)
_ANOTHERS = re.compile(r"\b(?:this|that|your|their|his|her|whose|each|\w+['’]s|if the|whether the) $", re.I)
_RETRACTED = re.compile(
    r"\b(?:this|that|my)(?: answer)?(?: is| was|['’]s) (?:wrong|incorrect|not (?:right|correct))", re.I
)
_SECOND_THOUGHT = re.compile(rf"[\s$.,;(*]*(?:\\[])][\s.,]*)?(?:or\b|(?:but |though )?(?:it )?{DOUBT}\b)", re.I)
_QUALIFIED = re.compile(
    rf"(?:\b(?:{DENIAL}|{DOUBT}|(?:more|less) than)(?: be| equal to)?|(?<=\s)-?[\d./]+ or)[\s$*]*(?:\\[([]\s*)?$", re.I
)
_CORRECTION = re.compile(
    r"\b(?:but|actually|instead|rather|wait|so|thus|hence|therefore|then|gives?|not?)\b|\.\s+(?!Or)", re.I
)
# How a model that runs on opens the next turn, or a further exercise.
_NEXT_QUESTION = re.compile(
    r"^[#*> \t]{0,12}(?:(?P<speaker>user|human|instruction)\**:"
    r"|(?:(?:next|new|another) )?(?:q|question|problem|exercise) ?(?P<number>\d+)?\**(?::|$|(?<=\d)[.)])"
    r"(?=(?s:.{0,2000}?)(?:\?|^\W{0,12}(?:a|answer|solution)\b\**:)))",
    re.I | re.M,
)
_STATES = re.compile(r"\d[^:]*$|^\W*\w+[^\w:]*$")
_COURTESY = re.compile(
    r"(?i)\b(?:hope\w*|help(?:s|ed|ful)?|let me know|please|feel free|thanks?|luck|glad|happy|you|your)\b"
    r"|^\W*(?:sure|certainly|of course|okay|\w+ question)[!.]"
)
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b(?:St|Mt|Mr|Ms|Dr|Jr))(?<!\bMrs)\.[*_]*\s+(?=[A-Z])|。")
_BARE = re.compile(r"(?!I\b)\S+(?: \S+){0,2}")
_LONE = re.compile(r"[*_(]*(?:(?i:yes|no|true|false)|[A-Z])[*_).!]*")
_STYLED = re.compile(r"\\(?:text|textbf|textit|textrm|mathrm|mathbf|mbox)\s*\{([^{}]*)\}")
_WRAPPING = '*_$`"“” '
_DECORATION = re.compile("[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]")


def own_part(reply: str) -> tuple[str, bool]:
    """What the model said to its own question, and whether that is known to be whole, as more came after it."""
    text, ended = turn_of(reply)
    text = text.strip()
    for number, label in enumerate(islice(_NEXT_QUESTION.finditer(text), 20)):
        before = text[: label.start()].strip()
        is_a_step = label["number"] and number > 0  # a model may number the questions that it asks itself
        if before and (label["speaker"] or (not is_a_step and _has_answered(before))):
            return before, True
    return text, ended


def _has_answered(markdown: str) -> bool:
    text = without_courtesies(without_markup(markdown[-2 * LONGEST :]))
    return bool(_MARK.search(text) or _BOX.search(text) or _STATES.search(text.rpartition("\n")[2]))


def final_answer(reply: str, cut: bool = False) -> str:
    r"""Find the final answer in a model's reply.

    It is a JSON reply's `answer`, or what the last `<answer>`, `\boxed{}`, `####`, `A:` or "answer is" marks, or else
    the last line that is no courtesy. A hedge stays in it, so that "4 or 9" is never taken for 4.

    Args:
        reply: The whole reply. Its thinking, its control tokens and any further question that it makes up are ignored.
        cut: Whether the reply was cut off. Then only a closed box, tag or JSON string counts.

    Returns:
        The answer, or "" if the reply has none.

    >>> final_answer("Six times seven. The answer is 42, because 6 * 7 = 42.")
    '42'
    """
    return _answer(reply, cut)[0]


def answer_in_form(reply: str, cut: bool = False) -> str:
    """The final answer of a reply that marks it, or is nothing else. For any other it is "", and nothing is guessed."""
    found, is_marked = _answer(reply, cut)
    is_bare = _BARE.fullmatch(plain(found)) and plain(found) == plain(without_markup(own_part(reply)[0]))
    return found if (is_marked or is_bare) and not re.search(rf"(?i)\b{DOUBT}\b", found) else ""


def _answer(reply: str, cut: bool) -> tuple[str, bool]:
    """The final answer, and whether the reply marked it as that."""
    whole, ended = own_part(reply)
    cut = cut and not ended
    text = _usual_characters(whole[-_END:])
    fields = _FIELD.findall(text)
    tags = _TAG.findall(text)
    is_marked = True
    if fields:
        is_whole = not cut or fields[-1][0] in "\"'"
        found = _in_prose(_json_value(fields[-1]))[0] if is_whole else ""
    elif tags:
        found = _in_prose(tags[-1].strip())[0]
    elif cut or _JSON.match(whole):  # JSON without its answer was cut off too
        found = _boxed(text)[0]
    else:
        found, is_marked = _in_prose(text)
    return found if len(found) <= LONGEST and plain(found) else "", is_marked


def plain(answer: str) -> str:
    """Without bold, LaTeX's text styles, quotes, emoji and the full stop."""
    answer = re.sub(r"\\[][()]|\*\*|__", "", _STYLED.sub(r"\1", answer))
    answer = _DECORATION.sub("", answer) or answer
    return " ".join(answer.split()).lstrip(_WRAPPING).rstrip(f".{_WRAPPING}")


def _usual_characters(text: str) -> str:
    """Every script's digits, and full-width forms, as ASCII. NFKC would also turn 6² into 62."""

    def usual(found: re.Match[str]) -> str:
        return str(int(found[0])) if found[0].isdecimal() else unicodedata.normalize("NFKC", found[0])

    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n")
    text = re.sub(r"[^\D0-9]|[\uff01-\uff5e\xa0\u2009\u202f\u3000]", usual, text)
    return re.sub(r"[−‐‑]|–(?=\S)", "-", text)


def _json_value(value: str) -> str:
    """Models often write LaTeX in JSON with single backslashes, where `\\frac` would be a form feed."""
    if value[0] == '"':
        with suppress(ValueError):
            escaped = re.sub(r'\\(\\|"|u[0-9a-fA-F]{4}|n(?![a-z]))|\\', lambda m: m[0] if m[1] else r"\\", value)
            return _usual_characters(json.loads(escaped, strict=False)).strip()
    return "" if value.strip() == "null" else value.strip("\"' ")


def _in_prose(markdown: str) -> tuple[str, bool]:
    """What the last box or mark holds, or else the last line. With it, whether a mark leaves no doubt of it."""
    text = without_markup(markdown)
    box, box_end = _boxed(text)
    marks = [mark for mark in _MARK.finditer(text) if _gives_an_answer(text, mark)]
    after = text[marks[-1].end() :] if marks else ""
    # "\boxed{4}. The answer is as shown" has its answer in the box.
    marked_later = marks and marks[-1].start() >= box_end
    if box_end and not (marked_later and re.search(r"\d|\b[A-Z]\b", _first_sentence(after))):
        return "" if _RETRACTED.search(text, box_end) else box, True
    if marks:
        # After a question, a second answer may correct the first, or belong to that question.
        is_clear = "?" not in text[marks[0].end() : marks[-1].start()]
        return "" if _RETRACTED.search(after) else _first_sentence(after), is_clear
    lines = [line.strip() for line in without_courtesies(text).split("\n") if line.strip()] or [""]
    if len(lines) > 1 and all(re.match(r"\W*[A-Z][).:] ", line) for line in lines[-2:]):
        return "", False  # a list of the options
    # A lone "B" or "Yes" may come first, and its reasons after it.
    return lines[0] if _LONE.fullmatch(lines[0]) and not _LONE.fullmatch(lines[-1]) else lines[-1], False


def without_courtesies(text: str) -> str:
    """Without the sentences at either end that only address the reader. One that is all there is stays."""
    sentences = re.split(r"(?<=\.)(?= +[^a-z ])|(?<=\D[!?])(?= )|(?=\n)", text)
    said = [at for at, each in enumerate(sentences) if plain(_DECORATION.sub("", each)) and not _is_courtesy(each)]
    return "".join(sentences[said[0] : said[-1] + 1]).strip() if said else text


def _is_courtesy(sentence: str) -> bool:
    if re.search(rf"(?i)\d|\b{DOUBT}\b|\*\*|^\W*(?:or|but)\b", sentence) or _RETRACTED.search(sentence):
        return False
    words = plain(sentence)
    asks = words.endswith("?") and words.count(" ") > 1
    wishes = words.endswith("!") and words.count(" ") > 1 and not re.search(r"\b(?:is|are|was|were)\b|['’]s", words)
    is_a_name = sentence.istitle() and not re.search(r"[.!?]", sentence)
    return asks or wishes or (bool(_COURTESY.search(sentence)) and not is_a_name)


def _gives_an_answer(text: str, mark: re.Match[str]) -> bool:
    before = text[max(0, mark.start() - 30) : mark.start()]
    if mark[0].endswith(":"):
        return not re.search(r"(?i)\b(?:check|verify)(?:ing)? (?:the|our|my|this) $", before)
    return not (_REMARK.match(text, mark.end()) or _ANOTHERS.search(before))


def _first_sentence(text: str) -> str:
    lines = [line.strip() for line in text.split("\n") if line.strip("*_: \t") not in ("", "$$", "\\[")] or [""]
    items = list(takewhile(bool, (re.fullmatch(rf"{at}[.)] (.+)", line) for at, line in enumerate(lines, 1))))
    if len(items) > 1:
        return ", ".join(item[1] for item in items if item)
    first, *rest = _SENTENCE_END.split(lines[0]) + lines[1:2]
    if rest and _SECOND_THOUGHT.match(rest[0]):
        return f"{first.rstrip('.')}, {rest[0]}"
    first = re.split(r"(?<=\S),? (?:because|since) |(?:,| and| but) not |(?<=[\d*)]) not ", first)[0]
    # Bold marks that wrap the whole, or that opened before the mark, point at nothing within it.
    inner = first.strip("*_. ")
    return first.strip("*_ ") if "**" not in inner and "__" not in inner else first.removeprefix("** ")


def _boxed(text: str) -> tuple[str, int]:
    """The last box, with those that are listed beside it, and where it ends. That is 0 if there is no box."""
    boxes = [_box(text, opening) for opening in list(_BOX.finditer(text))[-26:]]
    if not boxes:
        return "", 0
    start, last, end = boxes.pop()
    if not last:
        return "", end
    listed = [last]
    for other_start, other, other_end in reversed(boxes):
        if other_end > start or not _lists(text[other_end:start]):
            break
        listed.insert(0, other)
        start = other_start
    # A denial before the boxes and a second thought after them stay in the answer.
    qualified = _QUALIFIED.search(text[max(0, start - 40) : start])
    before = qualified[0] if qualified else ""
    after = text[end:].partition("\n")[0] if _SECOND_THOUGHT.match(text, end) else ""
    return before + ", ".join(dict.fromkeys(listed)) + after, end


def _box(text: str, opening: re.Match[str]) -> tuple[int, str, int]:
    """A box's start, content and end. It is empty if the reply was cut off inside it."""
    depth = 1
    for brace in _BRACE.finditer(text, opening.end()):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return opening.start(), text[opening.end() : brace.start()].strip(), brace.end()
    return opening.start(), "", len(text)


def _lists(between: str) -> bool:
    """Whether the text between two boxes sets them side by side, where the second could also correct the first."""
    return (
        len(between) < 40
        and bool(re.search(r"\b(?:and|or)\b|,|^[\s$]*$", between, re.I))
        and not _CORRECTION.search(between)
    )
