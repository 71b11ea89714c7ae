"""A study's folder, read back and held against its manifest."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from .. import studies
from .._formats import results
from .._util.errors import InputError
from .._util.files import read_versioned, write
from .._util.records import reading

MANIFEST = "manifest.json"
TABLE = "table.parquet"
SUMMARY = "summary.parquet"


def read_study(folder: Path) -> tuple[dict[str, Any], pd.DataFrame]:
    """The manifest and the table."""
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} holds no study. Give the folder that `run_study` or `masresearch run` wrote.")
    manifest = read_versioned(folder / MANIFEST, results.FORMAT)
    for key in ("outputs", "versions", "runs", "errors", "complete"):
        if manifest.get(key) is None:
            raise InputError(f"{folder / MANIFEST} lacks {key}, so it is not a study's. Run the study again.")
    vouch_for(folder / TABLE, manifest)
    return manifest, pd.read_parquet(folder / TABLE)


def hash_of(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def vouch_for(path: Path, manifest: Mapping[str, Any]) -> None:
    outputs = manifest["outputs"]
    if not isinstance(outputs, dict) or hash_of(path) != outputs.get(path.name):
        kind = "table" if path.name == TABLE else "file"
        raise InputError(f"{path} is not the {kind} that the manifest describes. Run the study again.")


def keep_summary(folder: Path, manifest: Mapping[str, Any], summary: pd.DataFrame) -> None:
    """Hundreds of cells take seconds to summarise, and the browser should open at once."""
    kept = summary.copy()
    kept.attrs["of"] = [manifest["outputs"][TABLE], version("masresearch")]
    write(folder / SUMMARY, kept.to_parquet(index=False))


def summary_in(folder: Path, manifest: Mapping[str, Any], table: pd.DataFrame) -> pd.DataFrame:
    """The one that was kept, if this release made it from this table."""
    with suppress(OSError, ValueError):
        kept = pd.read_parquet(folder / SUMMARY)
        if kept.attrs.get("of") == [manifest["outputs"][TABLE], version("masresearch")]:
            return kept
    return studies.summarise(table)
