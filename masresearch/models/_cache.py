"""The call cache: one SQLite file of JSON values, safe against interrupts and between processes."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from .._util.errors import InputError

_FORMAT = 1


class Cache:
    def __init__(self, path: Path) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._open() as database:
            (stored,) = database.execute("PRAGMA user_version").fetchone()
            if stored > _FORMAT:
                raise InputError(f"{path} has format {stored}, newer than {_FORMAT}. Upgrade masresearch.")
            if not stored:
                database.execute("CREATE TABLE IF NOT EXISTS calls (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
                database.execute(f"PRAGMA user_version = {_FORMAT}")

    def get(self, keys: Iterable[str], read: Callable[[Any], Any] = lambda value: value) -> dict[str, Any]:
        """A value that is not JSON, or for which `read` raises ValueError, is dropped, so that it is made again."""
        found = {}
        with self._open() as database:
            for key in keys:
                row = database.execute("SELECT CAST(value AS BLOB) FROM calls WHERE key = ?", (key,)).fetchone()
                if not row:
                    continue
                try:
                    found[key] = read(json.loads(row[0]))
                except ValueError:
                    database.execute("DELETE FROM calls WHERE key = ? AND CAST(value AS BLOB) = ?", (key, row[0]))
        return found

    def put(self, values: Mapping[str, Any]) -> None:
        with self._open() as database:
            rows = [(key, json.dumps(value, allow_nan=False)) for key, value in values.items()]
            database.executemany("INSERT OR IGNORE INTO calls VALUES (?, ?)", rows)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                yield database
        except sqlite3.DatabaseError as error:
            full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            way = "Make room and run it again. What it holds is whole." if full else "If it is damaged, move it away."
            raise InputError(f"Cannot use the call cache {self._path}: {error}. {way}") from error
