"""Reading and writing our own files. After a crash a path holds the old content or the new, never a part."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .decoding import read_text
from .errors import InputError, WriteError, unwritable
from .limits import check_nesting, too_deep

PROJECT = ".masresearch"
_FORMULA = re.compile(r"\s*[=+@-]")


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal, such as a full disk, into a message that names the path."""
    try:
        yield
    except OSError as error:
        raise unwritable(path, error) from error
    except WriteError as error:
        # It names a file in a draft folder, which the user never sees.
        if isinstance(error.__cause__, OSError):
            raise unwritable(path, error.__cause__) from error.__cause__
        raise


def write(path: Path, content: str | bytes) -> None:
    with writing(path):
        draft = _beside(path)
        try:
            with draft.open("wb") as file:
                file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path, keep: Callable[[Path], bool] = lambda _: True) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` once the block has succeeded.

    What a user has added to the old folder is carried over, if `keep` says so.
    """
    path = path.resolve()
    with writing(path):
        draft = _beside(path)
        old = _beside(path)
        draft.mkdir()
        try:
            yield draft
            if path.exists():
                for entry in filter(keep, path.iterdir()):
                    if not (draft / entry.name).exists():
                        copy: Any = shutil.copytree if entry.is_dir() else shutil.copy2
                        copy(entry, draft / entry.name)
                path.rename(old)
            draft.rename(path)
            shutil.rmtree(old, ignore_errors=True)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)
            shutil.rmtree(draft, ignore_errors=True)


def check_free(folder: Path, marker: str, what: str, overwrite: bool = True) -> None:
    """Refuse a folder that holds other files. One that holds `marker` is ours, and needs `overwrite`."""
    if (folder / marker).exists():
        if not overwrite:
            raise InputError(
                f"{folder} is taken. To replace {what} in it, pass --overwrite (overwrite=True in Python)."
            )
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} holds other files. Give {what} a folder of its own.")
    nearest = next(parent for parent in folder.resolve().parents if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {folder}: {nearest} is not a folder that you may write in.")


def write_json(path: Path, value: object) -> None:
    write(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, place: object) -> Any:
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep(place) from None
    except ValueError as error:
        raise InputError(f"{place} is not valid JSON: {error}.") from error
    check_nesting(value, place)
    return value


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Read a JSON object of ours, refusing a format that this release does not know."""
    stored = read_json(path)
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise InputError(f"{path} has no format version, so it is damaged or not a masresearch file.")
    if stored["format"] > newest:
        raise InputError(f"{path} has format {stored['format']}, newer than {newest}. Upgrade masresearch.")
    return stored


def project_path(relative: str) -> Path:
    """A notebook, recipe or profile: a user's copy, inside a folder from `masresearch init`, or else ours."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / PROJECT).is_file() and (folder / relative).exists():
            return folder / relative
    return shipped_path(relative)


def shipped_path(relative: str) -> Path:
    """A file that ships with the package, which may be installed from a wheel or run from a checkout."""
    package = Path(__file__).parent.parent
    bundled = package / "_bundled"
    return (bundled if bundled.exists() else package.parent) / relative


def write_csv(path: Path, table: Any) -> None:
    write(path, csv_text(table))


def csv_text(table: Any) -> str:
    """A spreadsheet would run a text that starts like a formula, so such a text gets an apostrophe."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    safe = table.map(as_text).rename(columns=as_text)
    return safe.to_csv(index=False, lineterminator="\n", float_format="%.10g")
