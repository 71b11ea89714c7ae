"""A study's transcripts or traces, and the prompts that they share, as JSON Lines.

Each file is a row of gzip members with a fixed number of lines. Any gzip reader takes it as one, and the run browser
unpacks only the block that it shows.
"""

import gzip
import json
import re
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

from .errors import InputError
from .masking import without

PROMPTS = "prompts.jsonl.gz"
RUNS_IN_A_BLOCK = 128
PROMPTS_IN_A_BLOCK = 2048
_MEMBER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00"  # how each block starts
_HEAD = re.compile(rb'\{"format": ?(\d+), ?"run": ?"(\w+)"')

Number = Callable[[Hashable], int]
"""Stores a tuple in the file of prompts unless it is there, and gives its line's number."""
Numbered = Callable[[Sequence[int]], list[Any]]
"""Gives what is stored under some numbers."""

encode = json.JSONEncoder(separators=(",", ":"), default=str).encode


def packed(text: str) -> bytes:
    """Without the time in its header, so that equal records make an equal file."""
    return gzip.compress(text.encode(), 6, mtime=0)


class _Blocks:
    def __init__(self, file: IO[bytes], size: int, keys: Sequence[str]) -> None:
        self.file = file
        self._size = size
        self._keys = keys
        self._lines: list[str] = []

    def add(self, value: object) -> None:
        self._lines.append(encode(value) + "\n")
        if len(self._lines) == self._size:
            self.flush()

    def flush(self) -> None:
        if self._lines or not self.file.tell():
            self.file.write(packed(without(self._keys, "".join(self._lines))))
        self._lines.clear()


class Recorder:
    """Writes the two files. None of the `keys` reaches either."""

    def __init__(self, runs: IO[bytes], prompts: IO[bytes], keys: Sequence[str]) -> None:
        self._runs = _Blocks(runs, RUNS_IN_A_BLOCK, keys)
        self._prompts = _Blocks(prompts, PROMPTS_IN_A_BLOCK, keys)
        self._numbers: dict[Hashable, int] = {}

    def add(self, run: dict[str, Any]) -> None:
        self._runs.add(run)

    def number(self, item: Hashable) -> int:
        """A prompt is found again by its hash. Runs name it by its number, which packs far smaller than a hash."""
        if item not in self._numbers:
            self._numbers[item] = len(self._numbers)
            self._prompts.add(item)
        return self._numbers[item]

    def close(self) -> None:
        for blocks in (self._runs, self._prompts):
            blocks.flush()
            blocks.file.close()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, ValueError, IndexError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Run the study again to restore it.") from error


def runs_in(path: Path) -> Iterator[tuple[int, str, bytes]]:
    """The format, the run and the text of each line. A line opens with the first two, so none has to be parsed."""
    with reading(path), gzip.open(path) as lines:
        for line in lines:
            head = _HEAD.match(line)
            if not head:
                raise ValueError("a line is not the record of a run")
            yield int(head[1]), head[2].decode(), line


def find_run(path: Path, run: str) -> dict[str, Any]:
    for _, name, line in runs_in(path):
        if name == run:
            with reading(path):
                return json.loads(line)
    raise InputError(f"{path} has no run {run!r}. See the table's `run` column; a failed run has no record.")


def blocks_of(path: Path) -> list[bytes]:
    with reading(path):
        return [_MEMBER + rest for rest in path.read_bytes().split(_MEMBER)[1:]]


def prompts_in(folder: Path) -> Numbered:
    """Without the file, as for an older study or one that was passed on without it, nothing is found."""
    path = folder / PROMPTS
    if not path.exists():
        return lambda numbers: []
    blocks = blocks_of(path)

    @cache
    def lines(block: int) -> list[bytes]:
        return gzip.decompress(blocks[block]).splitlines()

    def stored(number: int) -> Any:
        block, line = divmod(number, PROMPTS_IN_A_BLOCK)
        with reading(path):
            return json.loads(lines(block)[line])

    return lambda numbers: [stored(number) for number in numbers]
