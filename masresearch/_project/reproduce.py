"""Runs the notebooks, independent ones side by side, and skips those that are finished."""

import json
import os
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Lock
from typing import Any

import nbformat
import yaml
from filelock import FileLock, Timeout
from tqdm import tqdm

from .._util.errors import InputError, unknown
from .._util.files import project_path, read_versioned, write, write_json
from .._util.progress import TO_TERMINAL
from .._util.seeds import digest
from ..models._internal import hub
from ..reports._internal import GALLERY, write_gallery
from ..sources._internal import present
from .kernel import Kernels
from .workspace import OUT, PROFILE, Workspace

# In the order in which they start. Notebook 7 needs no sentry, so it runs while notebook 4 trains one.
MAIN = ("01_tour", "03_fact", "04_sentries", "07_sac", "05_pipeline", "08_robustness", "09_bounds")
# A notebook waits for those whose cached calls it would otherwise make a second time. A sentry has a lock of its own.
_AFTER = {"05_pipeline": ["07_sac"], "08_robustness": ["07_sac"], "09_bounds": ["04_sentries", "07_sac"]}
_FORMAT = 1


def reproduce(profile: str, out: Path | None, names: Sequence[str], jobs: int | None = None) -> Path:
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
        _run_all(work, sources, revisions, jobs or _default_jobs(models))
    finally:
        lock.release()
    return work.folder


def _default_jobs(models: set[str]) -> int:
    """Each notebook loads its own copy of a model, and only the default ones are known to fit twice."""
    quick = Workspace("quick").profile
    small = {quick.agents.strong, quick.commonsense_agents.weak, quick.committee, quick.sentry.base}
    return 2 if models <= small and (os.cpu_count() or 1) > 1 else 1


def _run_all(work: Workspace, sources: Sequence[Path], revisions: dict[str, str], jobs: int) -> None:
    path = work.folder / "results" / "run.json"
    steps = read_versioned(path, _FORMAT).get("steps", {}) if path.exists() else {}
    library = [p.read_text("utf-8") for p in sorted(Path(__file__).parent.parent.rglob("*.py"))]
    context = digest(work.profile.model_dump(), revisions, hub.precision(), present("commonsense"), library)
    notebooks = {source: _read(source) for source in sources}
    env = os.environ | {PROFILE: str(work.folder / "results" / "profile.yaml"), OUT: str(work.folder), TO_TERMINAL: "1"}
    if jobs > 1:  # torch's idle threads would otherwise spin, on the core that the other notebook needs
        env.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    kernels = Kernels(env)
    saving = Lock()

    def run(source: Path) -> None:
        notebook = notebooks[source]
        target = work.folder / "notebooks" / source.name
        stamp = digest(context, _cells(notebook))
        step = steps.get(source.stem, {})
        if step.get("stamp") == stamp and all((work.folder / file).exists() for file in step["files"]):
            tqdm.write(f"{source.stem}: kept", sys.stderr)
            return
        tqdm.write(f"{source.stem}: running", sys.stderr)
        before = _outputs(work.folder)
        began = time.perf_counter()
        kernels.execute(notebook, source)
        _keep_edits(target, notebook, step)
        write(target, nbformat.writes(notebook) + "\n")
        changed = [file for file, when in _outputs(work.folder).items() if before.get(file) != when and file != GALLERY]
        files = [file for file in changed if not _of_another(file, source, notebooks)]
        seconds = round(time.perf_counter() - began)
        with saving:
            steps[source.stem] = {"stamp": stamp, "cells": _cells(notebook), "files": files, "seconds": seconds}
            record = {"format": _FORMAT, "models": revisions, "dtype": hub.precision()}
            write_json(path, record | {"steps": dict(sorted(steps.items()))})
            write_gallery(work.folder)
        pictures = sorted(file for file in files if file.endswith(".png"))
        see = f". See {work.folder / pictures[0]}" if pictures else ""
        tqdm.write(f"{source.stem}: done in {seconds} s{see}", sys.stderr)

    waiting = list(notebooks)
    running = dict[Future[None], Path]()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            while waiting or running:
                for source in _ready(list(notebooks), waiting, [*running.values()])[: jobs - len(running)]:
                    waiting.remove(source)
                    running[pool.submit(run, source)] = source
                for finished in wait(running, return_when=FIRST_COMPLETED).done:
                    finished.result()
                    del running[finished]
        finally:
            kernels.stop()


def _ready(order: Sequence[Path], waiting: Sequence[Path], running: Sequence[Path]) -> list[Path]:
    """The notebooks that wait for no earlier one. Any but the main ones may read what earlier ones wrote."""

    def waits(source: Path, earlier: Path) -> bool:
        return not {source.stem, earlier.stem} <= {*MAIN} or earlier.stem in _AFTER.get(source.stem, ())

    unfinished = [source for source in order if source in waiting or source in running]
    return [s for s in waiting if not any(waits(s, earlier) for earlier in unfinished[: unfinished.index(s)])]


def _of_another(file: str, source: Path, notebooks: Mapping[Path, Any]) -> bool:
    """Two notebooks write at once, so a changed file belongs to the one that names it."""
    name = Path(file)
    if name.suffix == ".ipynb":
        return name.name != source.name
    naming = [each for each, book in notebooks.items() if any(f'"{name.stem}"' in cell.source for cell in book.cells)]
    return bool(naming) and source not in naming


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
