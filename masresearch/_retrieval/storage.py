"""A reference as `reference.json`, with the index of documents beside it.

Code is never stored: a look-up of the user's own is only named.
"""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load, save

from .._formats import reference as formats
from .._util.errors import InputError
from .._util.files import read_versioned, write
from .documents import Documents, RareWords
from .reference import Passage, Reference, own_look_up, with_names
from .rows import Rows
from .table import Table

INDEX = "index.safetensors"
_KINDS = {kind._kind: kind for kind in (Reference, RareWords, Documents, Table, Rows)}


def save_reference(reference: Reference, path: Path) -> None:
    own_class = own_look_up(reference)
    stored = formats.header("own" if own_class else reference._kind)
    stored["aliases"] = dict(reference._aliases)
    stored["unclear"] = dict(reference._unclear)
    stored["names"] = reference._bare_names
    if own_class:
        stored["class"] = own_class
    elif isinstance(reference, Documents):
        encoder, vectors = reference._embedded()
        stored["encoder"] = encoder
        write(path.with_name(INDEX), save({"vectors": vectors}))
    elif isinstance(reference, Rows):
        stored["namesakes"] = dict(reference.namesakes)
    stored["passages"] = _rows(reference)
    a_passage_a_line = json.dumps(stored, ensure_ascii=False).replace('{"subject"', '\n{"subject"')
    write(path, a_passage_a_line + "\n")


def load_reference(path: Path, own: Reference | None = None) -> Reference:
    """`own` stands for a reference that was saved with a look-up of the user's own."""
    stored = formats.upgrade(read_versioned(path, formats.NEWEST))
    try:
        if stored["kind"] == "own":
            return _checked(own, stored["class"], stored["passages"], path)
        if own is not None:
            raise InputError(f"{path} holds the whole reference, so it takes no other. Leave `reference` out.")
        passages = [Passage(**row) for row in stored["passages"]]
        reference = _KINDS[stored["kind"]](passages, stored["aliases"])
        if isinstance(reference, Documents):
            reference._encoder = tuple(stored["encoder"])
            reference._vectors = _vectors(path.with_name(INDEX), len(passages))
        elif isinstance(reference, Rows):
            reference.namesakes = stored["namesakes"]
        return with_names(reference, stored["names"], stored["unclear"])
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from error


def _vectors(path: Path, size: int) -> Any:
    try:
        vectors = load(path.read_bytes())["vectors"]
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is missing or damaged. Restore it, or read the documents again.") from error
    if len(vectors) != size:
        raise InputError(f"{path} is the index of other documents. Restore it, or read the documents again.")
    return vectors


def _rows(reference: Reference) -> list[dict[str, str]]:
    return [{key: getattr(p, key) for key in ("subject", "relation", "value", "text")} for p in reference.passages]


def _checked(own: Reference | None, name: str, rows: list[dict[str, str]], path: Path) -> Reference:
    """The user's reference, if it has the class and the passages of the one that was saved."""
    if own is None or own_look_up(own) != name:
        raise InputError(
            f"{path} was made with a look-up of your own, {name}, and code is not saved. "
            f"Give it again: Sentry.load(folder, reference={name}(...))."
        )
    if _rows(own) != rows:
        raise InputError(f"This {name} has other passages than the one that was certified, which are in {path}.")
    return own
