"""Limits on users' files, so that a small file cannot take all of the time or the memory."""

import gzip
import io
from collections.abc import Mapping
from typing import IO, Any

from .errors import InputError

DEEPEST = 100  # levels of nesting in JSON or YAML
MOST_ALIASED = 1_000_000  # characters that a YAML file's aliases may stand for
LONGEST_RECORD = 32_000_000  # characters in one record of a table
_ALWAYS_UNPACKED = 16_000_000  # bytes
_MOST_PACKED = 100  # times; ordinary text packs about four times


def too_deep(place: object) -> InputError:
    return InputError(f"{place} is nested more than {DEEPEST} levels deep, which is the limit. Flatten it.")


def too_long(place: object, way_out: str = "Split it.") -> InputError:
    return InputError(f"{place} has more than {LONGEST_RECORD:,} characters, the limit for one record. {way_out}")


def check_nesting(value: Any, place: object) -> None:
    level = [value]
    for _ in range(DEEPEST + 1):
        holders = [each for each in level if isinstance(each, dict | list)]
        if not holders:
            return
        level = [inner for each in holders for inner in (each.values() if isinstance(each, Mapping) else each)]
    raise too_deep(place)


def most_unpacked(packed: int) -> int:
    return max(_ALWAYS_UNPACKED, _MOST_PACKED * packed)


def check_unpacked(size: int, packed: int, name: object) -> None:
    if size > most_unpacked(packed):
        raise InputError(
            f"{name} unpacks to more than {_ALWAYS_UNPACKED // 10**6} MB and more than {_MOST_PACKED} times its size, "
            "which is the limit. If you trust it, unpack it or save it as CSV."
        )


def open_gzip(file: IO[bytes], name: object) -> gzip.GzipFile:
    """The unpacked bytes. They are counted first, which takes far less time than parsing them would."""
    file = file if file.seekable() else io.BytesIO(file.read())
    packed = file.seek(0, io.SEEK_END)
    size = 0
    file.seek(0)
    unpacked = gzip.GzipFile(fileobj=file, mode="rb")
    for piece in iter(lambda: unpacked.read(1 << 20), b""):
        size += len(piece)
        check_unpacked(size, packed, name)
    unpacked.seek(0)
    return unpacked
