"""The exception for a user's mistake, and the messages that several packages share."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the way out; the command line exits 2 on it."""


class WriteError(InputError):
    """A file could not be written. Its `__cause__` is the system's error."""


def is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def unwritable(path: object, error: OSError) -> WriteError:
    way_out = " Make room and run it again. What was stored before is whole." if is_full(error) else ""
    return WriteError(f"Cannot write {path}: {error.strerror or error}.{way_out}")


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    known = list(known)
    near = get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(known)}.")
