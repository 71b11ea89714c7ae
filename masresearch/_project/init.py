"""`masresearch init`: a user's own copy of the notebooks, recipes and examples."""

from pathlib import Path

from .._util.errors import InputError
from .._util.files import PROJECT, shipped_path, write

_PARTS = ("notebooks", "training", "data/profiles", "data/studies", "data/policies")
_NOTE = "Commands and notebooks that run in this folder use its notebooks, recipes, profiles and studies.\n"


def init(folder: Path) -> list[Path]:
    """Adds what is missing. Returns the files that differ from ours, which are left as they are."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from error
    write(folder / PROJECT, _NOTE)
    kept = []
    for part in _PARTS:
        for source in sorted(shipped_path(part).rglob("*.*")):
            inside = source.relative_to(shipped_path(part))
            if source.is_dir() or any(name.startswith((".", "__")) for name in inside.parts):
                continue
            target = folder / part / inside
            if not target.exists():
                write(target, source.read_bytes())
            elif not target.is_file() or target.read_bytes() != source.read_bytes():
                kept.append(target)
    return kept
