"""Undoes the ways of writing that people can read and tokenizers cannot. Other scripts are left as they are."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache

import regex

_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
# Zero-width and direction marks, fillers, variation selectors, control codes and halves of surrogate pairs.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    r"\u202a-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e01ef]"
)
_TAGS = {0xE0000 + code: code for code in range(0x20, 0x7F)}  # invisible copies of ASCII, which models do read
_FORMATS = regex.compile(r"\p{Cf}")
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_DIGIT = re.compile(r"[^\D0-9]")
_MARKS = re.compile(r"(?<=[A-Za-z ])[\u0300-\u036f]+")
_LETTERS = re.compile(r"[^\W\d_]+")
_SPACED = re.compile(r"(?<!\S)(?:\S\s{1,12}){3,}\S(?!\S)")
_DOTTED = re.compile(r"(?<![A-Za-z])[A-Za-z]([-._*·|/+~])(?:[A-Za-z]\1)+[A-Za-z](?![A-Za-z])")
_CAMEL = re.compile(r"(?<![A-Za-z])[A-Za-z][a-z]{1,20}(?:[A-Z][a-z]{2,20}){2,12}(?![A-Za-z])")
_RUN_TOGETHER = re.compile(r"[A-Za-z]{22,}")
# WordPiece reads a word of over 100 characters as one unknown token.
_UNBROKEN = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u9fff]{64}(?=\w)")
_LONGEST_WORD = 18
Words = Callable[[], Mapping[str, int]]


@cache
def _look_alikes() -> dict[int, str]:
    pairs = [
        ("аеорсухіјѕԁһԛԝӏкмтпгьѵүԍ", "aeopcyxijsdhqwlkmtnrbvyg"),
        ("АВЕКМНОРСТХУІЈЅԚԜӀԌҮ", "ABEKMHOPCTXYIJSQWIGY"),
        ("αοιερνυκτχγηωϳ", "aoiepvuktxynwj"),
        ("ΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "ABEZHIKMNOPTYX"),
        ("օոսհցզ", "onuhgq"),
        ("ɑɡɩıᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ", "agiiabcdefghijklmnoprstuvwyz"),
    ]
    return {ord(odd): latin for odds, latins in pairs for odd, latin in zip(odds, latins, strict=True)}


def plain(text: str) -> str:
    """The text with nothing hidden, and with digits, spaces and dashes as ASCII has them. Words and layout stay."""
    if text.isascii():
        return text
    text = _DASHES.sub("-", _FORMATS.sub("", _normalised(_visible(text), None)))
    return _DIGIT.sub(lambda digit: str(int(digit[0])), text)


def readings(text: str) -> list[str]:
    """The plain text as a person sees it and then, if tag characters make that another, as a model reads it."""
    seen = text if text.isascii() else text.translate(dict.fromkeys(_TAGS))
    return [plain(text)] if seen == text else [plain(seen), plain(text)]


def _visible(text: str) -> str:
    return _INVISIBLE.sub("", text.translate(_TAGS))


def _normalised(text: str, most: int | None) -> str:
    # Sorting a long run of combining marks takes quadratic time, and one sign can stand for 18 letters.
    return "".join(unicodedata.normalize("NFKC", text[at : at + 2000])[:most] for at in range(0, len(text), 2000))


def clean(text: str, words: Words | None = None) -> str:
    """The text as a tokenizer can read it. Given `words`, with their ranks, letters that run together are parted."""
    text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    text = _visible(text)
    if not text.isascii():
        text = _latin(_MARKS.sub("", _normalised(text, 8000).replace("\u2800", " ")))
    text = _SPACED.sub(lambda match: _close_up(match[0], words), text)
    text = _DOTTED.sub(lambda match: match[0][::2], text)
    if words:
        text = _CAMEL.sub(lambda match: re.sub("(?<=.)(?=[A-Z])", " ", match[0]), text)
        text = _RUN_TOGETHER.sub(lambda match: _part(match[0], words()), text)
    return " ".join(_UNBROKEN.sub(r"\g<0> ", text).split())


def _latin(text: str) -> str:
    """A word becomes Latin if all of it can, and it has a Latin letter or stands among no foreign words."""
    found = list(_LETTERS.finditer(text))
    spelt = [word[0].translate(_look_alikes()) for word in found]
    foreign = [not word.isascii() for word in spelt]
    pieces = []
    copied = 0
    for at, (word, latin) in enumerate(zip(found, spelt, strict=True)):
        if latin == word[0] or foreign[at]:
            continue
        near = range(max(at - 8, 0), min(at + 9, len(found)))
        among_latin = not any(foreign[i] for i in near) and any(re.search("[A-Za-z]", found[i][0]) for i in near)
        if among_latin or re.search("[A-Za-z]", word[0]) or "LATIN" in unicodedata.name(word[0][0], ""):
            pieces += [text[copied : word.start()], latin]
            copied = word.end()
    return "".join(pieces) + text[copied:]


def _close_up(run: str, words: Words | None) -> str:
    """The narrowest gap is between letters, and any wider one between words."""
    signs = run.split()
    gaps = re.findall(r"\s+", run)
    if sum(sign.isascii() and sign.isalpha() for sign in signs) < 0.6 * len(signs):
        return run
    narrow = min(map(len, gaps))
    spaced = (f" {sign}" if len(gap) > narrow else sign for gap, sign in zip(gaps, signs[1:], strict=True))
    joined = signs[0] + "".join(spaced)
    if words and " " not in joined:
        return re.sub("[A-Za-z]{4,}", lambda match: _part(match[0], words()), joined)
    return joined


def _part(letters: str, ranks: Mapping[str, int]) -> str:
    """The likeliest words, by Zipf's law. Letters that are mostly not words, such as a key, stay together."""
    lower = letters.lower()
    best = [(0.0, 0)]
    for end in range(1, len(letters) + 1):
        choices = [(best[end - 1][0] + 20, end - 1)]
        for start in range(max(0, end - _LONGEST_WORD), end):
            rank = ranks.get(lower[start:end])
            if rank is not None:
                choices.append((best[start][0] + math.log(rank + 100), start))
        best.append(min(choices))
    parts = []
    end = len(letters)
    while end:
        parts.append(letters[best[end][1] : end])
        end = best[end][1]
    return " ".join(reversed(parts)) if len(letters) >= 2.8 * len(parts) else letters
