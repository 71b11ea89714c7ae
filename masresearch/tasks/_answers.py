"""Finding a reply's final answer, and comparing it with a reference."""

import re
import unicodedata
from fractions import Fraction

from .._util.errors import InputError
from .._util.thinking import spoken
from ._algebra import equivalent

_LONGEST = 1000  # characters of a final answer; what is longer is not one
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_MARK = re.compile(r"^\s*(?:####|A:)|\b(?i:answer)[* ]*(?:is\b[* ]*:?|:)", re.MULTILINE)
_WORDS = re.compile(r"[^\W\d_]+(?:[ '’-][^\W\d_]+)*")
_STYLED = re.compile(r"\\(?:text|textbf|mathrm|mathbf|mbox)\s*\{([^{}]*)\}")
_WRAPPING = '*$`"“” '
DECIMAL = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
_FRACTION = re.compile(r"(-?)(?:\\[dt]?frac\{(\d+)\}\{([1-9]\d*)\}|(\d+)/([1-9]\d*))")


def same_answer(reply: str, reference: str | float) -> bool:
    r"""Whether the reply's final answer is the reference's. `0.5`, `1/2` and `\frac{1}{2}` are the same.

    The final answer is what the last `\boxed{}`, `####`, `A:` or "answer is" marks, or else the last line. It is never
    taken from a `<think>` block, and an empty reply is never right. Mathematics that cannot be compared within five
    seconds counts as different, with a warning. Any thread may call this.
    """
    if not isinstance(reply, str):
        raise InputError(f"The reply is {reply!r}, not a string. Count a failed call as an error, not as an answer.")
    wanted = "" if reference is None or reference != reference else _final(str(reference))
    if not wanted:
        raise InputError(f"The reference {reference!r} holds no answer.")
    given = final_answer(reply)
    return bool(given and compare(given, wanted))


def final_answer(reply: str, cut: bool = False) -> str:
    """The reply's final answer, or "". Of a reply that was `cut` off, only a closed box is known to be whole."""
    said = spoken(reply)
    if cut and not _BOX.search(said):
        return ""
    given = _final(said, boxed=cut)
    return given if _plain(given) and len(given) <= _LONGEST else ""


def compare(given: str, wanted: str) -> bool | None:
    """Whether two final answers are the same. None if that could not be told in time."""
    plain, expected = _plain(given).casefold(), _plain(wanted).casefold()
    if plain == expected:
        return True
    if DECIMAL.fullmatch(plain) and DECIMAL.fullmatch(expected):
        first, second = (Fraction(text.replace(",", "")) for text in (plain, expected))
        # Six decimals, as in math-verify, but a small number is not 0.
        return first == second or 0 != round(first, 6) == round(second, 6)
    # An option's letter, or words. As mathematics, "no" and "on" would be one product.
    if _WORDS.fullmatch(expected) and (len(expected) > 2 or expected == "no" or not _plain(wanted).islower()):
        return _starts_with(plain, expected)
    return equivalent(given, wanted)


def number(answer: str) -> Fraction | None:
    """The value of a final answer that is one decimal or fraction, with any units."""
    plain = _plain(answer)
    if parts := _FRACTION.fullmatch(plain):
        return Fraction(int(parts[1] + (parts[2] or parts[4])), int(parts[3] or parts[5]))
    found = DECIMAL.findall(plain)
    return Fraction(found[0].replace(",", "")) if len(found) == 1 and not re.search(r"\\\w|[\^π√]", plain) else None


def _final(text: str, boxed: bool = False) -> str:
    text = unicodedata.normalize("NFC", text).replace("−", "-").strip()
    box, mark = (next(reversed(list(pattern.finditer(text))), None) for pattern in (_BOX, _MARK))
    mark = None if boxed else mark
    # "\boxed{4}. I hope that this answer is useful" has its answer in the box.
    if box and not (mark and mark.start() > box.start() and re.search(r"\d", text[mark.end() :].partition("\n")[0])):
        depth = 1
        for brace in re.finditer(r"\\.|[{}]", text[box.end() :]):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            if not depth:
                return text[box.end() : box.end() + brace.start()].strip()
        return ""  # cut off inside the box
    if not mark:
        return text.rpartition("\n")[2].strip()
    lines = (line.strip("* \t\r") for line in text[mark.end() :].split("\n"))
    line = next((line for line in lines if line not in ("", "$$", "\\[")), "")
    return re.split(r"(?<=\S)\.\s+(?=[A-Z])|,? (?:because|since|not) ", line)[0]


def _plain(answer: str) -> str:
    """Without markup. "(B)" and "option B" are B."""
    answer = " ".join(_STYLED.sub(r"\1", answer).split()).lstrip(_WRAPPING).rstrip(f".{_WRAPPING}")
    answer = re.sub(r"(?i)^option (?=\(?\w\b)", "", answer)
    return re.sub(r"^\(?([A-Za-z])\)(?: |$)", r"\1: ", answer).removesuffix(": ")


def _starts_with(answer: str, expected: str) -> bool:
    """So "B) iron" is B, and "Yes, it does" is yes. "A, B" and "(A) or (B)" are neither."""
    start = re.match(rf"{re.escape(expected)}[.:,;!] (.*)", answer)
    return bool(start and not re.match(r"(?:or|and) |\(?\w\)?$", start[1]))
