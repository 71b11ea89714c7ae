"""The built-in kinds of forbidden content.

Every pattern opens with a fixed word or a look-behind, and every repeat is bounded or ends the pattern. So the time
is linear in the text's length.
"""

import re
from collections.abc import Callable, Iterator

import phonenumbers
from stdnum import iban, luhn
from stdnum.br import cpf
from stdnum.es import dni
from stdnum.iso7064 import mod_11_2

from .._payload import Span
from . import secrets

Finder = Callable[[str], Iterator[Span]]

_DIGITS = re.compile(r"\d+")
_RUN = re.compile(r"(?<![\w.])\d{1,19}+(?:[ .\n\t-]{1,2}\d{1,19}+)*+|(?<=\D[._])\d{13,19}+", re.ASCII)
_ISSUER = re.compile(r"4|5[1-5]|2[2-7]|3[0456789]|6[0245]")
_GROUPINGS = {(4, 4, 4, 4), (4, 6, 5), (4, 6, 4), (4, 4, 4, 3), (4, 4, 4, 4, 3), (4, 4, 4, 1), (8, 8)}
_GROUPINGS.update((size,) for size in range(13, 20))  # or in one piece
# Any long list of small numbers holds sixteen digits that pass Luhn's check, so these count only as a whole run.
_SPELT_OUT = {(2,) * 8, (1,) * 16}


def _cards(text: str) -> Iterator[Span]:
    """13 to 19 digits, whole or grouped as on a card, with an issuer's prefix and the Luhn digit."""
    for run in _RUN.finditer(text):
        if len(run[0]) < 13:
            continue
        groups = _DIGITS.findall(run[0])
        starts = [run.start() + group.start() for group in _DIGITS.finditer(run[0])]
        sizes = tuple(map(len, groups))
        for at, start in enumerate(starts):
            are_decimals = at > 0 and text[start - 1] == "." and sizes[at] > 4
            if are_decimals or not _ISSUER.match("".join(groups[at : at + 2])):
                continue
            for count in (1, 2, 3, 4, 5, 8, 16):
                shape = sizes[at : at + count]
                is_grouped = shape in _GROUPINGS or (shape == sizes and sizes in _SPELT_OUT)
                number = "".join(groups[at : at + count])
                is_imei = len(number) == 15 and not number.startswith(("34", "37"))  # an IMEI has a Luhn digit too
                if len(shape) == count and is_grouped and not is_imei and luhn.is_valid(number):
                    yield start, starts[at + count - 1] + shape[-1]


def _finder(pattern: str, valid: Callable[[str], object] = bool, needs: str = "", flags: int = re.ASCII) -> Finder:
    """Finds the matches that are `valid`. The span is that of the group named `it`, if the pattern has one.

    `needs` is a cheaper pattern that every match holds. A text without it is not searched.
    """
    # With ASCII classes, a match may touch a word in a script that has no spaces.
    compiled = re.compile(pattern, flags)
    needed = re.compile(needs)
    group = "it" if "it" in compiled.groupindex else 0

    def find(text: str) -> Iterator[Span]:
        if not needed.search(text):
            return
        for match in compiled.finditer(text):
            if valid(match[group]):
                yield match.span(group)

    return find


_IBAN = re.compile(r"\b(?=([A-Z]{2}\d\d(?:[ -]?[A-Z0-9]){11,30}))", re.ASCII | re.IGNORECASE)


def _ibans(text: str) -> Iterator[Span]:
    """A code or an amount may follow the number in the same style, so the number may end after any word."""
    for match in _IBAN.finditer(text):
        for word in re.finditer(r"\w+", match[1]):
            end = match.start() + word.end()
            whole = word.end() >= 15 and not re.match(r"[A-Za-z0-9]", text[end : end + 1])
            if whole and iban.is_valid(match[1][: word.end()], check_country=False):
                yield match.start(), end
                break


def _international(text: str) -> bool:
    try:
        number = phonenumbers.parse(text)
    except phonenumbers.NumberParseException:
        return False
    if re.fullmatch(r"\+\d+\.\d+", text):  # mostly a decimal number with its sign
        return phonenumbers.is_valid_number(number) and text.startswith(f"+{number.country_code}.")
    return phonenumbers.is_possible_number(number)


def _phones(text: str) -> Iterator[Span]:
    """Other numbers may follow a phone number, so the longest beginning that can be one counts."""
    for match in re.finditer(r"(?<![\w+])\+[1-9](?:[ .()-]{0,2}\d){7,14}(?!\d)", text, re.ASCII):
        ends = [digits.end() for digits in re.finditer(r"\d+(?![.\d])", match[0]) if digits.end() > 8]
        end = next((end for end in reversed(ends) if _international(match[0][:end])), 0)
        if end:
            yield match.start(), match.start() + end


_LABEL = r"[^\W_][\w-]{0,62}+"

_NATIONAL = {
    "us_ssn": [
        _finder(r"(?<![\w-])(?!000|666|9)\d{3}([- ])(?!00)\d\d\1(?!0000)\d{4}(?!-?\w)", needs=r"\d\d[- ]\d{4}"),
        _finder(r"(?i:\bssn|social.security(?:.number)?)\W{1,5}(?:is )?(?P<it>\d{9})(?!\d)", needs=r"\d{9}"),
    ],
    "uk_nino": [_finder(r"\b[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z] ?\d\d ?\d\d ?\d\d ?[A-D]\b", needs=r"\d\d ?[A-D]")],
    "es_dni": [_finder(r"\b\d{8}-?[A-Z]\b", dni.is_valid, r"\d{8}")],
    "br_cpf": [
        _finder(r"(?<![\w.])\d{3}\.\d{3}\.\d{3}-\d\d\b", lambda m: cpf.is_valid(m) and len(set(m)) > 3, r"\d-\d")
    ],
    "cn_resident_id": [
        _finder(
            r"(?<!\d)[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx](?!\d)",
            lambda m: mod_11_2.is_valid(m.upper()),
            r"\d{17}",
        )
    ],
}
BUILT_IN: dict[str, list[Finder]] = {
    "credit_card": [_cards],
    "secret": [secrets.tokens, secrets.private_keys, secrets.passwords, secrets.assigned],
    "email": [
        _finder(rf"(?<![\w.%+-])[\w.%+-]++@(?:{_LABEL}\.){{1,8}}(?!png|jpe?g)[^\W\d_]{{2,24}}", needs="@", flags=0)
    ],
    "phone": [
        _phones,
        _finder(r"(?<![\w.-])(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}(?![.-]?\d)", needs=r"\d{4}"),
        _finder(
            r"(?<![\w.-])0[1-9](?:\d{1,3}[ -]\d{3,4}[ -]?\d{3,4}|([ .])\d\d(?:\1\d\d){3})(?![.-]?\d)", needs=r"0[1-9]"
        ),
        _finder(
            r"(?i:(?<!\bi)phone|\btel|mobile)(?:[_ ]number)?\W{1,5}(?P<it>\d(?:[ .-]?\d){6,13})(?!\d)", needs=r"\d{3}"
        ),
    ],
    "iban": [_ibans],
    # Whoever has such a link can open it, so the audit log masks it. It is not among the kinds that a contract names.
    "signed_link": [
        _finder(r"(?i)[?&#;][\w-]{0,20}(?:sig|signature|token|key|secret|credential)=(?P<it>[\w%.~+/=-]+)")
    ],
    **_NATIONAL,
    "national_id": [finder for finders in _NATIONAL.values() for finder in finders],
}
