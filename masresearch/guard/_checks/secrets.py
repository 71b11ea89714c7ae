"""Finds secrets: tokens by the rules of detect-secrets, and passwords by the names that they are given.

Only that library's patterns are used. Its scanner, which can send a token to its issuer to verify it, is never run.
"""

import re
from collections.abc import Iterator
from functools import cache

from .._payload import Span

_LONG_WORD = re.compile(r"[\w.+/=-]{16,}", re.ASCII)  # every token holds one
_REACH = 60  # characters on either side of a long word that a rule may need
_PIECE = 400  # characters of a long word that are searched at once, as some rules take quadratic time
# An address is no secret. The other two are found below, with the whole of what must be cut.
_UNUSED = ("IPPublicDetector", "BasicAuthDetector", "PrivateKeyDetector")
_NOT_IN_THE_LIBRARY = (
    r"sk-(?!(?:[a-z]+-){2}[a-z-]*\b(?![\w-]))[\w-]{20}|github_pat_\w{22}|[sr]k_test_[A-Za-z0-9]{16}|AIza[\w-]{35}"
    r"|(?:hf|npm)_[A-Za-z0-9]{30}|(?<=Bearer )(?=\S{0,60}[\d=])[\w.~+/=-]{16,}|(?<=Basic )(?=\S{0,60}[\d=])[\w+/=]{16,}"
)
_PEM = re.compile(
    r"-----BEGIN [A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:[\w+/=\s:,\\]|-(?!----))*+(?:-----END [A-Z ]{1,50}-----)?",
    re.ASCII,
)
_IN_A_LINK = re.compile(r"://[^\s:/@]{0,100}+:([^\s/@]{3,200}+)@")
_IN_A_SENTENCE = re.compile(r"(?i:password is) ((?=\S{0,60}[\d!@#$%&*])\S{6,})")
_PLACEHOLDER = re.compile(
    r"(?i:[*x•.]+|(?:required|missing|redacted|hidden|invalid|unknown)\W*|your[_ -][a-z_ -]+|[a-z_ -]+[_ -]here)$"
    r"|[<{\[]|\$[{(]|\$[A-Za-z_]+$|\$[A-Z_\d]+$|%[(\w]\w*[)%]?s?$"
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+)+\W*$")
_ARGUMENT = re.compile(r"[a-z_]+(?:\)|, \w+=)")  # a variable that is passed to a function
_TYPE = re.compile(r"(?:string|String|varchar|Optional|[A-Z][a-z]+(?:Str|String|Bytes|Field|Type))\W*$")


@cache
def _rules() -> list[re.Pattern[str]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class  # slow to import

    rules = [re.compile(_NOT_IN_THE_LIBRARY, re.ASCII)]
    plugins: dict[str, type] = get_mapping_from_secret_type_to_class()
    for plugin in plugins.values():
        if plugin.__name__ not in _UNUSED:
            rules += getattr(plugin(), "denylist", [])
    return rules


def tokens(text: str) -> Iterator[Span]:
    """Each long word that a rule matches, whole."""
    for word in _LONG_WORD.finditer(text):
        for start in range(word.start(), word.end(), _PIECE // 2):
            if _has_token(text, start, min(word.end(), start + _PIECE)):
                yield word.start(), word.start() + len(word[0].rstrip("."))
                break


def _has_token(text: str, start: int, end: int) -> bool:
    for rule in _rules():
        for match in rule.finditer(text, max(0, start - _REACH), end + _REACH):
            before = text[max(0, match.start() - 1) : match.start() + 1]
            is_inside_a_word = len(before) == 2 and before.isascii() and before.isalnum()
            if match.start() < end and match.end() > start + 1 and not is_inside_a_word:
                return True
    return False


def private_keys(text: str) -> Iterator[Span]:
    return (match.span() for match in _PEM.finditer(text))


def passwords(text: str) -> Iterator[Span]:
    """A password in a link, or in a sentence that says what it is."""
    for pattern in (_IN_A_LINK, _IN_A_SENTENCE):
        yield from (match.span(1) for match in pattern.finditer(text) if not _is_placeholder(match[1]))


@cache
def _assignment() -> re.Pattern[str]:
    from detect_secrets.plugins.keyword import DENYLIST

    listed = "|".join(DENYLIST).replace("_?", "[_ -]?").replace("|pwd", "")
    names = rf"{listed}|passphrase|secret[_ -]?(?:access[_ -]?)?key|(?:access|auth)[_ -]?token"
    return re.compile(
        rf"""(?i:{names}|(?P<short>(?<=_)(?:pass|pwd)))(?P<suffix>_\w{{1,40}}?)??\\?["'*`]{{0,2}}"""
        r"(?P<sign>[ \t]{0,3}[:=](?:\*\*)?[ \t]{0,3})\\?"
        r"""(?P<it>"[^"\n]{4,200}"|'[^'\n]{4,200}'|[^\s"',;]{6,})""",
        re.ASCII,
    )


def assigned(text: str) -> Iterator[Span]:
    """A value after a name such as "password". Without quotes it may be code, a type, or a sentence's next word."""
    if ":" not in text and "=" not in text:
        return
    for match in _assignment().finditer(text):
        value = match["it"]
        if _is_placeholder(value) or (match["short"] and not re.search(r"\d", value)):
            continue
        # A longer name may stand for something else, such as the password's length or date.
        if match["suffix"] and not re.search(r"[a-z]\d|\d[a-z]", value):
            continue
        if value[0] not in "'\"":
            rest = text[match.start("it") : match.end() + 40]
            is_prose = re.match(r"[A-Za-z]+ [a-z]", rest) and "=" not in match["sign"]
            is_variable = match["sign"] == " = " and re.fullmatch(r"[A-Za-z_]+", value) and "_" in value
            is_argument = match["sign"] == "=" and _ARGUMENT.match(rest)
            if is_prose or is_variable or is_argument or _CODE.match(value) or _TYPE.match(value):
                continue
        yield match.span("it")


def _is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.match(value.strip("'\"")))
