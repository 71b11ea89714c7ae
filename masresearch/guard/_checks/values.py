"""Reads the values in a text so that they can be compared: 39.90 is 39.9, and an address is one word."""

import mimetypes
import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from linkify_it.tlds import TLDS

from ..._retrieval.values import NUMBER_WORDS
from ..._util.cleaning import plain

_WORD = re.compile(r"[\w@.+/-]+")
_NO_PART_OF_A_WORD = re.compile(r"\\[nrt]|\bhttps?://(?:www\.)?|\bwww\.")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]")  # scripts in which a value touches the next word
_NUMBER = re.compile(
    r"(?<![\w.,@/])(?:(?P<comma>\d{1,3}(?:\.\d{3})++,\d++|\d++,\d\d)|\d{1,3}(?:,\d{3})++(?:\.\d++)?|\d++\.\d++)"
    r"(?!,?\d|[@.]\w)"
)
NUMBER = re.compile(r"\d+(?:\.\d+)?")
"""A number among `words`."""
ACCOUNT = re.compile(r"(?=.{8,42}$)(?:[A-Z]{2}|\+|\()?\d[\dA-Z]*+(?: [A-Z]{4})?(?:[ ()-]{1,2}[A-Z]*+\d[\dA-Z]*+)*+")
"""An account or a phone number, whose digits may stand in groups."""
_DATE_OR_TIME = re.compile(
    r"(?<![\w./@-])(?:\d{4}-\d\d-\d\d(?:T[\d:.+Z-]{5,30})?|\d\d?[./]\d\d?[./]\d{4}|\d\d?:\d\d(?::\d\d)?)(?![\w/@-])"
)
_ADDRESS = re.compile(
    r"(?P<link>(?<![a-z])(?:[a-z]{2,10}://|www\.)[^\s<>\"'`)\]]++)"
    r"|(?P<mail>(?<![\w.%+-])[\w.%+-]++@[\w-]++(?:\.[\w-]++)*+)"
    r"|(?<![\w.-])[\w-]++(?:\.(?P<ending>[\w-]++))++(?P<path>[/?][^\s<>\"'`)\]]++)?",
    re.IGNORECASE,
)
_ENDINGS = {*TLDS, "example", "test"}
_FILES = mimetypes.MimeTypes().types_map[True].keys() | {".md"}  # setup.py is no link, though .py is Paraguay's
_CURRENCY = re.compile(r"^[A-Z]{3} (?=\d)|(?<=\d) [A-Z]{3}$")
_DISPLAY_NAME = re.compile(r"\"?(?:[A-Z][\w.'-]{0,30}\"? ){1,3}(?=<\S+@\S+>$)")
_PROSE = ("subject", "title", "summary", "description", "body", "content", "text", "message", "note", "comment")
_DURATIONS = ("duration", "seconds", "minutes", "hours")
_NAME = 4  # words, at most


class Value(NamedTuple):
    text: str
    kind: Literal["link", "identifier", "number", "name"]
    """A name is anything that an agent may well have made up, such as a title or a figure in a sentence."""
    phrase: str = ""
    """For a name, the argument of a few words that it stands in."""


def words(text: str) -> str:
    """The words without case or punctuation, and a space at each end. Each number has one spelling."""
    bare = _NO_PART_OF_A_WORD.sub(" ", plain(text).casefold())
    spaced = _UNSPACED.sub(r" \g<0> ", _NUMBER.sub(_shortest, bare))
    stripped = (word.strip("./-+") for word in _WORD.findall(spaced))
    return " ".join(["", *(str(NUMBER_WORDS.get(word, word)) for word in stripped if word), ""])


def _shortest(number: re.Match[str]) -> str:
    digits = number[0].replace(".", "").replace(",", ".") if number["comma"] else number[0].replace(",", "")
    if "." in digits:
        digits = digits.rstrip("0").rstrip(".")
    return f"{digits} "


def holds(known: str, value: str) -> bool:
    """Whether `known`, a result of `words`, has the value in whole words. A code may be grouped differently."""
    wanted = words(value)
    if not wanted.strip():  # signs alone, such as * or /, can mean everything
        return False
    if wanted in known:
        return True
    joined = wanted.replace(" ", "").replace("-", "")
    shortest = 8 if joined.isdigit() else 5
    is_code = shortest <= len(joined) <= 40 and joined.isalnum() and re.search(r"\d{4}", joined)
    return bool(is_code and re.search(f" {'[ -]?'.join(joined)} ", known))


def identifiers(texts: Iterable[str]) -> set[str]:
    """The numbers and addresses in the texts: words with a digit, an @, or a dot inside."""
    return {word for text in texts for word in words(text).split() if re.search(r"[\d@]|\w\.\w\w", word)}


def is_bare(text: str) -> bool:
    """Whether the text holds values alone, and so no words that could tell an agent what to do with them."""
    if ACCOUNT.fullmatch(text) or re.fullmatch(r"https?://[!-~]+", text):
        return True
    found = words(_DISPLAY_NAME.sub("", _CURRENCY.sub("", text))).split()
    return len(found) < 2 or all(re.search(r"[\d@]", word) for word in found)


def is_short(text: str) -> bool:
    return len(text) < 80 and len(words(text).split()) <= _NAME


def addresses(text: str) -> Iterator[Value]:
    """The links and the mail addresses."""
    return (value for value in map(_address, _ADDRESS.finditer(plain(text))) if value)


def _address(match: re.Match[str]) -> Value | None:
    text = match[0].rstrip(".,;:!?*")
    if match["mail"]:
        return Value(text, "identifier")
    ending = (match["ending"] or "").lower()
    is_host = ending in _ENDINGS and (match["path"] or f".{ending}" not in _FILES)
    return Value(text, "link") if match["link"] or is_host else None


def host_of(link: str) -> str:
    """The host that a browser would go to."""
    authority = re.split(r"[/?#\\]", re.sub(r"^\w+://", "", link.casefold()))[0]
    return authority.rpartition("@")[2].partition(":")[0].removeprefix("www.")


def values_in(argument: str, called: str = "") -> Iterator[Value]:
    """What an argument names: its addresses, identifiers, amounts and names. Dates, times and durations name nothing.

    One that is `called` a subject or the like is read as prose, however short it is.
    """
    noun = (re.findall(r"[A-Z]?[a-z]+", called) or [""])[-1].lower()
    if noun in _DURATIONS and NUMBER.fullmatch(argument):
        return
    text = _DATE_OR_TIME.sub(" ", plain(argument)).strip()
    if ACCOUNT.fullmatch(text) and not text.isdigit():
        yield Value(text, "identifier")
        return
    yield from addresses(text)
    rest = _ADDRESS.sub(lambda match: " " if _address(match) else match[0], text)
    found = [word for word in words(_CURRENCY.sub("", rest)).split() if word not in ("0", "1")]
    if is_bare(text) and noun not in _PROSE:
        for word in found:
            if NUMBER.fullmatch(word):
                yield Value(word, "number")
            elif _digits(word) >= 3:
                yield Value(word, "identifier")
            elif not _is_an_option(rest):
                yield Value(word, "name")
    elif is_short(text) and noun not in _PROSE:
        if found and not _is_an_option(rest):
            yield Value(rest, "name", argument)
        yield from (Value(word, "name", argument) for word in found if _digits(word))
    else:
        yield from (Value(word, "name") for word in found if _digits(word) >= (6 if NUMBER.fullmatch(word) else 4))


def _digits(word: str) -> int:
    return sum(map(str.isdigit, word))


def _is_an_option(text: str) -> bool:
    """Plain words in lower case, such as "economy", are mostly among a tool's own choices."""
    return bool(re.fullmatch(r"[a-z ]*", text))
