"""What a study leaves on disk. Each file is replaced whole, and earlier results are kept."""

import hashlib
import json
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from ..._formats.results import FORMAT
from ..._util.errors import InputError
from ..._util.files import new_folder, read_json, read_versioned, write, write_csv, write_json
from ..._util.masking import known_keys, masked, without
from ..._util.records import PROMPTS, Recorder
from ..._util.seeds import digest
from ...attacks._trace import TRACES
from ...models import Served
from ...models._base import BaseModel
from ...network._transcript import TRANSCRIPTS
from ...reports._report import files_of
from ...reports._stored import MANIFEST, SUMMARY, TABLE, hash_of, keep_summary
from ...studies import summarise
from .parts import Parts

_DRAFT = ".transcripts.tmp"
_DRAFT_OF_PROMPTS = ".prompts.tmp"
_FIGURES = [f"{name}.{kind}" for name in ("rounds", "tradeoff") for kind in ("pdf", "png", "csv")]
_OURS = (TABLE, TRANSCRIPTS, TRACES, PROMPTS, SUMMARY, "summary.csv", "summary.tex", *_FIGURES, MANIFEST)
_LIBRARIES = (
    "masresearch",
    "torch",
    "transformers",
    "peft",
    "openai",
    "math-verify",
    "networkx",
    "numpy",
    "pandas",
    "scikit-learn",
)


@contextmanager
def claimed(out: Path, parts: Parts) -> Iterator[Recorder]:
    """Holds the folder, and yields what takes the transcripts."""
    lock = FileLock(out / ".study.lock", timeout=0)
    if (out / MANIFEST).exists() and "study" in read_json(out / MANIFEST):
        read_versioned(out / MANIFEST, FORMAT)
    elif not (out / ".study").exists():
        for name in _OURS:
            if (out / name).exists():
                raise InputError(f"{out} holds a {name} that is not a study's. Choose another folder.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / ".study").touch()
    except OSError as error:
        raise InputError(f"Cannot write in {out}: {error.strerror}.") from error
    try:
        with lock, (out / _DRAFT).open("wb") as runs, (out / _DRAFT_OF_PROMPTS).open("wb") as prompts:
            yield Recorder(runs, prompts, _keys(parts))
    except Timeout:
        raise InputError(f"Another study is writing to {out}. Wait for it, or choose another folder.") from None


def _keys(parts: Parts) -> list[str]:
    return known_keys(model._secret for model in parts.models if isinstance(model, Served))


def without_keys(table: pd.DataFrame, parts: Parts) -> pd.DataFrame:
    """A user's own prompts stand in the table, and may quote a key."""
    keys = _keys(parts)
    for column in table.columns.intersection(["system", "personas"]):
        table[column] = table[column].replace({text: without(keys, text) for text in table[column].unique()})
    return table


def save(out: Path, table: pd.DataFrame, manifest: dict[str, Any], study: Any) -> None:
    stored = table.to_parquet(index=False)
    outputs = {TABLE: hashlib.sha256(stored).hexdigest(), study.records: hash_of(out / _DRAFT)}
    outputs[PROMPTS] = hash_of(out / _DRAFT_OF_PROMPTS)
    _keep_earlier(out, outputs)
    for name in _OURS[:0:-1]:  # the manifest first: until the outputs are written, nothing vouches for them
        (out / name).unlink(missing_ok=True)
    (out / _DRAFT).replace(out / study.records)
    (out / _DRAFT_OF_PROMPTS).replace(out / PROMPTS)
    write(out / TABLE, stored)
    manifest = {"format": FORMAT, **manifest, "outputs": outputs}
    write_json(out / MANIFEST, manifest)
    if len(table) and (table["error"] == "").any():
        summary = summarise(table)
        write_csv(out / "summary.csv", summary)
        keep_summary(out, manifest, summary)
        study.report(out, table, summary)


def _keep_earlier(out: Path, outputs: dict[str, str]) -> None:
    """Figures may rest on an earlier study's results, so other ones do not wipe them out. Their report goes too."""
    old = {name: hash_of(out / name) for name in (TABLE, TRANSCRIPTS, TRACES, PROMPTS) if (out / name).exists()}
    if not old or old == outputs:
        return
    report = files_of(out / "report")
    with new_folder(out / "earlier" / digest(old)[:12]) as draft:
        for name in _OURS:
            if (out / name).exists():
                shutil.copy2(out / name, draft / name)
        for path in report:
            write(draft / path.relative_to(out), path.read_bytes())
    for path in report:
        path.unlink()


def describe(parts: Parts) -> dict[str, Any]:
    """What the results of any study rest on. Of a key, it holds only the name of its variable."""
    settings = masked(parts.study.model_dump(mode="json", exclude_unset=True))
    return {
        "study": json.loads(without(_keys(parts), json.dumps(settings))),
        "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        "models": [_model(model) for model in parts.models],
        "files": parts.files,
    }


def _model(model: BaseModel) -> dict[str, Any]:
    about: dict[str, Any] = {"name": model.name, "revision": model.revision, "source": model.source}
    if isinstance(model, Served):
        about["served as"] = model.served_as
        return about | {"url": masked(model.url), "choices read from": "logprobs" if model.logprobs else "text"}
    return about | model.hardware
