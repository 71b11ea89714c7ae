"""A reference as `reference.json`. Code is never stored: a look-up of the user's own is only named."""

import json
from pathlib import Path

from .._util.errors import InputError
from .._util.files import read_versioned, write
from .documents import Documents
from .reference import Passage, Reference, own_look_up

_FORMAT = 3
_KINDS = {kind._kind: kind for kind in (Reference, Documents)}


def save_reference(reference: Reference, path: Path) -> None:
    stored = {
        "format": 2,  # the oldest that can hold it
        "kind": reference._kind,
        "aliases": dict(reference._aliases),
        "unclear": dict(reference._unclear),
        "names": reference._bare_names,
    }
    if name := own_look_up(reference):
        stored |= {"format": 3, "kind": "own", "class": name}
    stored["passages"] = _rows(reference)
    write(path, json.dumps(stored, ensure_ascii=False).replace('{"subject"', '\n{"subject"') + "\n")


def load_reference(path: Path, own: Reference | None = None) -> Reference:
    """`own` stands for a reference that was saved with a look-up of the user's own."""
    stored = read_versioned(path, _FORMAT)
    try:
        if stored.get("kind") == "own":
            return _same(own, stored["class"], stored["passages"], path)
        if own is not None:
            raise InputError(f"{path} holds the whole reference, so it takes no other. Leave `reference` out.")
        passages = [Passage(**row) for row in stored["passages"]]
        kind = _KINDS[stored.get("kind", "facts")]
        return kind(passages, stored["aliases"])._knowing(stored["names"], stored.get("unclear", {}))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from error


def _rows(reference: Reference) -> list[dict[str, str]]:
    return [{key: getattr(p, key) for key in ("subject", "relation", "value", "text")} for p in reference.passages]


def _same(own: Reference | None, name: str, rows: list[dict[str, str]], path: Path) -> Reference:
    if own is None or own_look_up(own) != name:
        raise InputError(
            f"{path} was made with a look-up of your own, {name}, and code is not saved. "
            f"Give it again: Sentry.load(folder, reference={name}(...))."
        )
    if _rows(own) != rows:
        raise InputError(f"This {name} has other passages than the one that was certified, which are in {path}.")
    return own
