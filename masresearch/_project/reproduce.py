"""Runs the notebooks in order, and skips those that are finished."""

import json
import os
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat
import yaml
from filelock import FileLock, Timeout
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from tqdm import tqdm

from .._util.errors import InputError, unknown
from .._util.files import project_path, read_versioned, write, write_json
from .._util.progress import TO_TERMINAL
from .._util.seeds import digest
from ..models._internal import hub
from ..sources._internal import present
from .workspace import OUT, PROFILE, Workspace

MAIN = ("01_tour", "02_fact", "03_sentries", "04_pipeline", "05_sac", "06_robustness", "07_bounds")
_FORMAT = 1
_WIDGET = "application/vnd.jupyter.widget-view+json"


class NotebookError(RuntimeError):
    """A notebook failed, and not on a user's mistake."""


def reproduce(profile: str, out: Path | None, names: Sequence[str]) -> Path:
    work = Workspace(profile, out)
    sources = [_find(name) for name in names or MAIN]
    settings = work.profile
    models = {settings.agents.strong, settings.agents.weak, settings.committee, settings.sentry.base}
    if work.commonsense():
        models |= {settings.commonsense_agents.strong, settings.commonsense_agents.weak}
    revisions = {name: hub.resolve(name) for name in sorted(models)}  # a wrong name fails before the long work
    lock: FileLock = work._lock("reproduce")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing to {work.folder}. Wait for it, or choose another --out.") from None
    try:
        work.fact.task(max(settings.audit.questions, settings.consensus.questions))
        write(work.folder / "results" / "profile.yaml", yaml.safe_dump(settings.model_dump(mode="json")))
        _run_all(work, sources, revisions)
    finally:
        lock.release()
    return work.folder


def _run_all(work: Workspace, sources: Sequence[Path], revisions: dict[str, str]) -> None:
    path = work.folder / "results" / "run.json"
    steps = read_versioned(path, _FORMAT).get("steps", {}) if path.exists() else {}
    library = [p.read_text("utf-8") for p in sorted(Path(__file__).parent.parent.rglob("*.py"))]
    context = digest(work.profile.model_dump(), revisions, hub.precision(), present("commonsense"), library)
    for source in sources:
        notebook, target = _read(source), work.folder / "notebooks" / source.name
        stamp = digest(context, _cells(notebook))
        step = steps.get(source.stem, {})
        if step.get("stamp") == stamp and all((work.folder / file).exists() for file in step["files"]):
            print(f"{source.stem}: kept", file=sys.stderr)
            continue
        print(f"{source.stem}: running", file=sys.stderr)
        before, began = _outputs(work.folder), time.perf_counter()
        _execute(notebook, source, work)
        _keep_edits(target, notebook, step)
        write(target, nbformat.writes(notebook) + "\n")
        files = [file for file, changed in _outputs(work.folder).items() if before.get(file) != changed]
        seconds = round(time.perf_counter() - began)
        steps[source.stem] = {"stamp": stamp, "cells": _cells(notebook), "files": files, "seconds": seconds}
        write_json(path, {"format": _FORMAT, "models": revisions, "dtype": hub.precision(), "steps": steps})
        print(f"{source.stem}: done in {seconds} s", file=sys.stderr)


def _find(name: str) -> Path:
    """A notebook of one's own by its path, or a shipped one by its name, its number, or the name after that."""
    if name.endswith(".ipynb") and Path(name).is_file():
        return Path(name)
    shipped = {path.stem: path for path in sorted(project_path("notebooks").glob("*.ipynb"))}
    for stem, path in shipped.items():
        if name.removesuffix(".ipynb").zfill(2) in (stem, *stem.split("_", 1)):
            return path
    raise unknown("notebook", name, shipped)


def _read(path: Path) -> Any:
    try:
        stored = json.loads(path.read_bytes())
        notebook = nbformat.reads(json.dumps(stored), as_version=4)
        nbformat.validate(notebook)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a readable notebook: {str(error).splitlines()[0]}") from error
    return notebook


def _cells(notebook: Any) -> str:
    return digest([cell.source for cell in notebook.cells])


def _keep_edits(target: Path, notebook: Any, step: dict[str, Any]) -> None:
    """People explore in the executed copies. One that they have changed is set aside, not overwritten."""
    if target.exists() and (cells := _cells(_read(target))) not in (_cells(notebook), step.get("cells")):
        aside = target.rename(target.with_name(f"{target.stem}.edited-{cells[:8]}.ipynb"))
        print(f"Your edited copy is now {aside}.", file=sys.stderr)


def _outputs(folder: Path) -> dict[str, int]:
    patterns = ("figures/*", "results/*.csv", "notebooks/*.ipynb", "sentries/*/*")
    return {p.relative_to(folder).as_posix(): p.stat().st_mtime_ns for g in patterns for p in folder.glob(g)}


def _execute(notebook: Any, source: Path, work: Workspace) -> None:
    profile = str(work.folder / "results" / "profile.yaml")
    env = os.environ | {PROFILE: profile, OUT: str(work.folder), TO_TERMINAL: "1"}
    # With no kernel folders to search, the kernel is this interpreter, whatever else the user has installed.
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(
        notebook,
        km=manager,
        timeout=None,
        record_timing=False,
        store_widget_state=False,
        shutdown_kernel="immediate",
        extra_arguments=["--IPKernelApp.capture_fd_output=False", "--log-level=ERROR"],
    )
    try:
        # Cell by cell, because `client.execute` takes Ctrl-C for itself and reports a dead kernel.
        with client.setup_kernel(env=env, cleanup_kc=True):
            for index, cell in enumerate(tqdm(notebook.cells, source.stem, leave=False, unit="cell", disable=None)):
                client.execute_cell(cell, index, execution_count=client.code_cells_executed + 1)
                if "outputs" in cell:  # with no state stored, a download's bar would stand at 0% for ever
                    cell.outputs = [output for output in cell.outputs if _WIDGET not in output.get("data", {})]
    except CellExecutionError as error:
        if error.ename == "InputError":
            raise InputError(f"{source.name}: {error.evalue}") from None
        plain = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        raise NotebookError(f"{source.name} failed. {plain}") from None
    except DeadKernelError:
        raise NotebookError(f"The kernel of {source.name} died. It may have run out of memory.") from None
