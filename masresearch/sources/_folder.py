"""Where public data sets are found."""

import os
from pathlib import Path

from .._util.errors import InputError

DATA = "MASRESEARCH_DATA"


def present(relative: str) -> bool:
    root = os.environ.get(DATA)
    if root and not Path(root).is_dir():
        raise InputError(f"{DATA} is set to {root}, which is not a folder.")
    return bool(root) and Path(root or "", relative).exists()


def locate(relative: str, upstream: str) -> Path:
    if not present(relative):
        raise InputError(f"Set {DATA} to a folder, and save {upstream} in it as {relative}.")
    return Path(os.environ[DATA], relative)
