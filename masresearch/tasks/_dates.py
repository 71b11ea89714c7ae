"""Answers that are dates, or times of day."""

import re
from datetime import datetime

from dateutil import parser

from .._util.replies import UNSURE, plain

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?\b"
DATE = re.compile(
    r"\b(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day,? )?(?:{_DAY}(?: of)?[ -]{_MONTH}|{_MONTH} (?:the )?{_DAY})"
    rf"(?:,?[ -]\d{{4}})?|{_MONTH},? (?:of )?\d{{4}})(?!\d)",
    re.I,
)
TIME = re.compile(
    r"\b(?:(\d\d?)(?::(\d\d)(?::(\d\d))?|(?= ?[ap]\.?m\b))(?!\d)(?: ?([ap])\.?m\b\.?)?|noon\b|midnight\b)", re.I
)
_OPEN_ENDED = re.compile(r"\b(?:before|after|until|since|past|quarter|half)\b", re.I)


def same_date(given: str, wanted: str) -> bool:
    """The answer must have each part that the reference has. 03/04/2021 equals only a date written in that order."""
    expected = _readings(plain(wanted))
    found = {_readings(date[0]) for date in _mentions(DATE, given)}
    if len(found) != 1 or not expected or not (readings := found.pop()):
        return False
    pairs = zip(sum(readings, ()), sum(expected, ()), strict=True)
    return all(part == right or right is None for part, right in pairs)


def has_two_readings(answer: str) -> bool:
    """Whether it is a date such as 04/03/2021, in which the day and the month could change places."""
    return bool(DATE.fullmatch(text := plain(answer))) and len(set(_readings(text))) > 1


def same_time(given: str, wanted: str) -> bool:
    """Without am or pm, a time is on the 24-hour clock."""
    found = {_clock(time) for time in _mentions(TIME, given)}
    return found == {_clock(time) for time in TIME.finditer(plain(wanted))}


def _mentions(pattern: re.Pattern[str], answer: str) -> list[re.Match[str]]:
    text = plain(answer)
    return [] if UNSURE.search(text) or _OPEN_ENDED.search(text) else list(pattern.finditer(text))


def _readings(date: str) -> tuple[tuple[int | None, ...], ...]:
    """Year, month and day: with the month read first, and with the day read first. Empty if there is no such date."""
    readings = []
    for day_first in (False, not re.match(r"\d{4}", date)):
        try:
            # dateutil fills in what is missing, so a part that changes with the default was not given.
            one, other = (
                parser.parse(date, default=default, dayfirst=day_first).timetuple()[:3]
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
            )
        except ValueError:
            return ()
        readings.append(tuple(a if a == b else None for a, b in zip(one, other, strict=True)))
    return tuple(readings)


def _clock(time: re.Match[str]) -> tuple[int, int, int]:
    if not time[1]:
        return (12 if time[0].lower() == "noon" else 0), 0, 0
    hour, minute, second = (int(part or 0) for part in time.groups()[:3])
    if time[4]:
        hour = hour % 12 + (12 if time[4].lower() == "p" else 0)
    return hour, minute, second
