"""The one place where the bytes of a user's file become text."""

import io
import math
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from .errors import InputError
from .progress import notice

# In order of preference. With more to choose from, short Western European files are taken for other languages.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
_HEAD = 1 << 20  # bytes that decide the encoding; the rest of a file is streamed
_PIECE = 16
_MOST_CHAOS = 0.2  # charset-normalizer's own limit


def decode(file: Any) -> IO[str]:
    """A binary file as text. Opening or reading it raises UnicodeError if it is in another encoding."""
    file = io.BufferedReader(file, _HEAD)
    head = file.peek(_HEAD)
    # Pieces of plain ASCII are left out: they would hide a few garbled words among many sound ones.
    pieces = [piece for at in range(0, len(head), _PIECE) if not (piece := head[at : at + _PIECE]).isascii()]
    while len(head) == _HEAD and pieces and not pieces[-1][-1:].isascii():  # the head may end inside a character
        pieces.pop()
    matches = from_bytes(b"".join(pieces), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    # Valid Unicode is Unicode however odd it looks, as attacks do. Any bytes are valid Windows-1252.
    fitting = [match.encoding for match in matches if match.encoding != "cp1252" or match.chaos < _MOST_CHAOS]
    if not fitting or b"\0" in head[:2]:  # the latter is UTF-16 with no byte-order mark
        raise UnicodeError("unknown encoding")
    encoding = min(fitting, key=_ENCODINGS.index)
    if encoding == "cp1252":
        notice(f"{getattr(file, 'name', 'A text')} is read as Windows-1252. If it is not, save it as UTF-8.")
    return io.TextIOWrapper(file, encoding.replace("utf_8", "utf_8_sig"), newline="")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file).read()
    except (OSError, UnicodeError) as error:
        raise unreadable(path, error) from error


def unreadable(path: object, error: Exception) -> InputError:
    if isinstance(error, UnicodeError):
        return InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.")
