"""What a study leaves on disk. Each file is replaced whole, and the manifest last."""

import gzip
import hashlib
import platform
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import pandas as pd
from filelock import FileLock, Timeout

from .. import plots, reports, studies
from .._errors import InputError
from .._files import new_folder, read_json, read_versioned, write, write_csv, write_json
from .._seeds import digest
from ..models import Model, Served, _hub
from ..models._base import BaseModel
from ..network._transcript import TRANSCRIPTS
from ..studies._summary import KEYS
from .cells import Grid
from .parts import Parts

FORMAT = 1
_TABLE, _MANIFEST, _DRAFT = "table.parquet", "manifest.json", ".transcripts.tmp"
_OURS = (_TABLE, TRANSCRIPTS, "summary.csv", "summary.tex", "rounds.pdf", "rounds.png", "rounds.csv", _MANIFEST)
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
def claimed(out: Path) -> Iterator[IO[str]]:
    """Holds the folder, and yields the file that takes the transcripts."""
    lock = out / ".study.lock"
    if (out / _MANIFEST).exists() and "study" in read_json(out / _MANIFEST):
        read_versioned(out / _MANIFEST, FORMAT)
    elif taken := [name for name in _OURS if (out / name).exists() and not (out / ".study").exists()]:
        raise InputError(f"{out} holds a {taken[0]} that is not a study's. Choose another folder.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / ".study").touch()
    except OSError as error:
        raise InputError(f"Cannot write in {out}: {error.strerror}.") from error
    try:
        with FileLock(lock, timeout=0), gzip.open(out / _DRAFT, "wt", 3, encoding="utf-8") as file:
            yield file
    except Timeout:
        raise InputError(f"Another study is writing to {out}. Wait for it, or choose another folder.") from None


def save(out: Path, table: pd.DataFrame, manifest: dict[str, Any]) -> None:
    _keep_earlier(out, table)
    (out / _MANIFEST).unlink(missing_ok=True)  # until all is written, nothing vouches for the files
    (out / _DRAFT).replace(out / TRANSCRIPTS)
    write(out / _TABLE, table.to_parquet(index=False))
    for name in _OURS[2:-1]:
        (out / name).unlink(missing_ok=True)
    if len(table) and (table["error"] == "").any():
        write_csv(out / "summary.csv", studies.summarise_consensus(table))
        write(out / "summary.tex", reports.latex(reports.overview(table)))
        _draw_rounds(out, table[table["error"] == ""])
    files = {name: hashlib.sha256((out / name).read_bytes()).hexdigest() for name in _OURS[:2]}
    write_json(out / _MANIFEST, {"format": FORMAT, **manifest, "outputs": files})


def _keep_earlier(out: Path, table: pd.DataFrame) -> None:
    """Figures may rest on a finished study's table, so another one does not wipe it out."""
    if not (out / _MANIFEST).exists() or not (old := read_json(out / _MANIFEST)).get("complete"):
        return
    if not (out / _TABLE).exists() or (out / _TABLE).read_bytes() == table.to_parquet(index=False):
        return
    with new_folder(out / "earlier" / old["outputs"][_TABLE][:12]) as draft:
        for name in _OURS:
            if (out / name).exists():
                shutil.copy2(out / name, draft / name)


def _draw_rounds(out: Path, table: pd.DataFrame) -> None:
    """The paper's figure, for the first cell of the grid under every protocol."""
    others = [key for key in KEYS if key in table and key != "protocol"]
    first = table[(table[others] == table[others].iloc[0]).all(axis=1)]
    rounds = studies.summarise_consensus(first, by_round=True)
    shown = rounds[~rounds["metric"].isin(["all agents", "honest agents"])]
    named = ["source", "task", "graph", *(key for key in others if table[key].nunique() > 1)]
    title = (
        "; ".join(f"{key}: {first[key].iloc[0]}" for key in dict.fromkeys(named)) + f"; {shown['n'].max()} questions"
    )
    figure = plots.curves(shown, "round", hue="protocol", panel="metric", label="accuracy (%)", title=title)
    plots.save(figure, shown, out / "rounds")


def describe(parts: Parts, grid: Grid, models: Iterable[BaseModel]) -> dict[str, Any]:
    """All that the results rest on. Of a key, it holds only the name of its variable."""
    sentries = [
        s
        for d in grid.defences
        for s in (d.scorer, *(d.pipeline.panel.pool if d.pipeline and d.pipeline.panel else ()))
        if s
    ]
    references = {
        digest([p.text for p in d.reference.passages]): d.keys["defence"] for d in grid.defences if d.reference
    }
    return {
        "study": parts.study.model_dump(mode="json", exclude_unset=True),
        "seeds": parts.study.seeds,
        "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        "models": [_model(model) for model in models],
        "sentries": _distinct(
            [{"base": s.base, "revision": s.revision, "adapter": s._adapter and s._adapter.id} for s in sentries]
        ),
        "references": [{"defence": name, "sha256": hashed} for hashed, name in references.items()],
        "tasks": {task.name: {"questions": len(task.questions), "sha256": _hash(task)} for task in grid.tasks},
        "files": parts.files,
    }


def _model(model: BaseModel) -> dict[str, Any]:
    about = {"name": model.name, "revision": model.revision, "source": model.source}
    if isinstance(model, Served):
        return about | {"url": model.url, "choices read from": "logprobs" if model.logprobs else "text"}
    return about | ({"dtype": model._dtype, "device": _hub.device()} if isinstance(model, Model) else {})


def _hash(task: Any) -> str:
    return digest(
        [(astuple(q), task.answers[q.id], task.notes.get(q.id), task.wrong.get(q.id)) for q in task.questions]
    )


def _distinct(items: Sequence[Any]) -> list[Any]:
    return [item for at, item in enumerate(items) if item not in items[:at]]
