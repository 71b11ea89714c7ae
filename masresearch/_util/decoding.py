"""The one place where the bytes of a user's file become text."""

import io
from pathlib import Path
from typing import IO, Any

import chardet

from .errors import InputError
from .progress import notice

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# Other Latin code pages are left out, as Western European files are taken for them. So are the Korean one and Big5,
# in which "°C" is one letter.
_LEGACY = {
    "cp1252": "Windows-1252",
    "cp1251": "Windows-1251",
    "cp1253": "Windows-1253",
    "cp1255": "Windows-1255",
    "cp1256": "Windows-1256",
    "cp932": "Shift JIS",
    "gb18030": "GB18030",
}
_HEAD = 1 << 20  # the bytes that decide the encoding of a file that is streamed


def _encoding(content: bytes, name: object) -> str:
    encoding = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=[*_UNICODE, *_LEGACY],
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise UnicodeError("not text")
    if encoding in _LEGACY:
        notice(f"{name} is read as {_LEGACY[encoding]}. If it is not, save it as UTF-8.")
    # ASCII is a part of UTF-8, in which a streamed file may go on.
    return "utf-8" if encoding == "ascii" else encoding


def decode(file: Any) -> IO[str]:
    """A binary file as a stream of text. Opening or reading it may raise UnicodeError: see `unreadable`."""
    file = io.BufferedReader(file, _HEAD)
    encoding = _encoding(file.peek(_HEAD), getattr(file, "name", "A text"))
    return io.TextIOWrapper(file, encoding, newline="")


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
        return content.decode(_encoding(content, path))
    except (OSError, UnicodeError) as error:
        raise unreadable(path, error) from error


def unreadable(path: object, error: Exception) -> InputError:
    if isinstance(error, UnicodeError):
        return InputError(
            f"{path} is not text in a known encoding, or it has so many control characters that it seems binary. "
            "Save it as UTF-8 with a byte-order mark."
        )
    return InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.")
