"""`masresearch reproduce`: runs notebooks, independent ones side by side, and skips those that are finished."""

import json
import os
import re
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Lock
from typing import Any

import nbformat
import yaml
from filelock import Timeout
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbclient.output_widget import OutputWidget
from tqdm import tqdm

from .._util.errors import InputError, unknown
from .._util.files import project_path, read_versioned, write, write_json
from .._util.progress import TO_TERMINAL
from .._util.seeds import digest
from ..models import _hub as hub
from ..reports._gallery import GALLERY, write_gallery
from ..sources._upstream import present
from . import profiles
from .workspace import NOTEBOOK, OUT, PROFILE, STORED_PROFILE, Workspace

# In the order in which they start. Notebook 7 needs no sentry, so it runs while notebook 4 trains one.
MAIN = ("01_tour", "03_fact", "04_sentries", "07_sac", "05_pipeline", "08_robustness", "09_bounds")
# A notebook waits for those whose cached calls it would otherwise make a second time. A sentry has a lock of its own.
_AFTER = {"08_robustness": ["07_sac"], "09_bounds": ["04_sentries", "05_pipeline"]}
# A name that starts with a dot is a draft, which the notebook beside this one may be about to rename.
_OUTPUTS = ("figures/[!.]*.*", "results/*.csv", "notebooks/*.ipynb", "sentries/[!.]*/[!.]*")
_WIDGET = "application/vnd.jupyter.widget-view+json"
_FORMAT = 1  # of results/run.json


class NotebookError(RuntimeError):
    """A notebook failed, and not on a user's mistake."""


def reproduce(profile: str, out: Path | None, names: Sequence[str], jobs: int | None = None) -> Path:
    """Run the notebooks with these `names`, or else the main ones, and return the run's folder."""
    work = Workspace(profile, out)
    settings = work.profile
    sources = [_find(name) for name in names or MAIN]
    models = settings.models(commonsense=work.commonsense() is not None)
    revisions = {name: hub.resolve(name) for name in sorted(models)}  # a wrong name fails before the long work
    lock = work._lock("reproduce")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing to {work.folder}. Wait for it, or choose another --out.") from None
    try:
        work.fact.task(max(settings.audit.questions, settings.consensus.questions))  # and so do too many questions
        write(work.folder / STORED_PROFILE, yaml.safe_dump(settings.model_dump(mode="json")))
        _Job(work, sources, revisions, jobs or _default_jobs(models)).run()
    finally:
        lock.release()
    return work.folder


def _default_jobs(models: set[str]) -> int:
    """Each notebook loads its own copy of a model, and only the default ones are known to fit twice."""
    default_models = profiles.load("quick").models(commonsense=True)
    cores = os.cpu_count() or 1
    return 2 if models <= default_models and cores > 1 else 1


class _Job:
    """Some notebooks in one folder, with the record in results/run.json of those that are finished."""

    def __init__(self, work: Workspace, sources: Sequence[Path], revisions: dict[str, str], jobs: int) -> None:
        self.folder = work.folder
        self.notebooks = {source: _read(source) for source in sources}
        self.revisions = revisions
        self.jobs = jobs
        self.record = work.folder / "results" / "run.json"
        self.steps = read_versioned(self.record, _FORMAT).get("steps", {}) if self.record.exists() else {}
        self.saving = Lock()

        # A change in any of these makes every notebook run again.
        library = [path.read_text("utf-8") for path in sorted(Path(__file__).parent.parent.rglob("*.py"))]
        self.context = digest(work.profile.model_dump(), revisions, hub.precision(), present("commonsense"), library)

        env = {**os.environ, PROFILE: str(work.folder / STORED_PROFILE), OUT: str(work.folder), TO_TERMINAL: "1"}
        # glibc would otherwise hand each freed tensor back to the system, which slows torch on a CPU.
        env.setdefault("MALLOC_TRIM_THRESHOLD_", str(256 * 2**20))
        env.setdefault("MALLOC_MMAP_THRESHOLD_", str(32 * 2**20))
        if jobs > 1:  # torch's idle threads would otherwise spin, on the core that the other notebook needs
            env.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        self.kernels = _Kernels(env)

    def run(self) -> None:
        """The first failure stops every notebook."""
        unfinished = list(self.notebooks)
        running: dict[Future[None], Path] = {}
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                while unfinished:
                    ready = [source for source in _unblocked(unfinished) if source not in running.values()]
                    for source in ready[: self.jobs - len(running)]:
                        running[pool.submit(self._run_one, source)] = source
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        future.result()
                        unfinished.remove(running.pop(future))
            finally:
                self.kernels.stop()

    def _run_one(self, source: Path) -> None:
        notebook = self.notebooks[source]
        cells = _digest_of_cells(notebook)
        stamp = digest(self.context, cells)
        last_time = self.steps.get(source.stem, {})
        if last_time.get("stamp") == stamp and all((self.folder / file).exists() for file in last_time["files"]):
            _say(f"{source.stem}: kept")
            return

        _say(f"{source.stem}: running")
        before = self._modification_times()
        began = time.perf_counter()
        self.kernels.execute(notebook, source)
        target = self.folder / "notebooks" / source.name
        _set_aside_if_edited(target, unedited=(cells, last_time.get("cells")))
        write(target, nbformat.writes(notebook) + "\n")
        seconds = round(time.perf_counter() - began)

        changed = [file for file, when in self._modification_times().items() if when != before.get(file)]
        files = [file for file in changed if self._belongs_to(source, file)]
        self._save(source.stem, {"stamp": stamp, "cells": cells, "files": files, "seconds": seconds})
        pictures = [file for file in files if file.endswith(".png")]
        see = f". See {self.folder / min(pictures)}" if pictures else ""
        _say(f"{source.stem}: done in {seconds} s{see}")

    def _save(self, name: str, step: dict[str, Any]) -> None:
        with self.saving:
            self.steps[name] = step
            record = {"format": _FORMAT, "models": self.revisions, "dtype": hub.precision()}
            write_json(self.record, {**record, "steps": dict(sorted(self.steps.items()))})
            write_gallery(self.folder)

    def _modification_times(self) -> dict[str, int]:
        paths = [path for pattern in _OUTPUTS for path in self.folder.glob(pattern)]
        return {path.relative_to(self.folder).as_posix(): path.stat().st_mtime_ns for path in paths}

    def _belongs_to(self, source: Path, file: str) -> bool:
        """Two notebooks write at once, so a changed file belongs to the one that names it, if any does."""
        path = Path(file)
        if file == GALLERY:
            return False
        if path.suffix == ".ipynb":
            return path.name == source.name
        naming = [each for each, notebook in self.notebooks.items() if _mentions(notebook, f'"{path.stem}"')]
        return source in naming or not naming


class _UnseenOutput(OutputWidget):
    """Takes what a slider draws, and does not send it back to the kernel.

    To send while a cell's reply is awaited can lose the signal that the reply has come, and the run then never ends.
    """

    def sync_state(self) -> None:
        pass


class _Kernels:
    """A kernel for each notebook. Any thread may execute one, and any other may stop them all."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._stopped = False
        self._managers: list[Any] = []

    def stop(self) -> None:
        self._stopped = True
        for manager in self._managers:
            process = manager.provisioner and manager.provisioner.process
            if process:
                process.kill()

    def execute(self, notebook: Any, source: Path) -> None:
        """Fill in the notebook's outputs."""
        # With no kernel folders to search, the kernel is this interpreter, whatever else the user has installed.
        manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        self._managers.append(manager)
        client = NotebookClient(
            notebook,
            km=manager,
            timeout=None,
            record_timing=False,
            shutdown_kernel="immediate",
            extra_arguments=["--IPKernelApp.capture_fd_output=False", "--log-level=ERROR"],
        )
        client.widget_registry["@jupyter-widgets/output"]["OutputModel"] = _UnseenOutput
        client.log = client.log.getChild("masresearch")
        client.log.disabled = True  # it would report a killed kernel, and every failure that is raised here
        try:
            # Cell by cell, because `client.execute` takes Ctrl-C for itself and reports a dead kernel.
            with client.setup_kernel(env={**self._env, NOTEBOOK: source.name}, cleanup_kc=True):
                cells = tqdm(notebook.cells, source.stem, leave=False, unit="cell", disable=None)
                for index, cell in enumerate(cells):
                    if self._stopped:
                        raise NotebookError(f"{source.name} was stopped.")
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


def _unblocked(unfinished: Sequence[Path]) -> list[Path]:
    """The notebooks that wait for no earlier one."""
    unblocked = []
    for place, source in enumerate(unfinished):
        if not any(_waits_for(source, earlier) for earlier in unfinished[:place]):
            unblocked.append(source)
    return unblocked


def _waits_for(source: Path, earlier: Path) -> bool:
    if source.stem in MAIN and earlier.stem in MAIN:
        return earlier.stem in _AFTER.get(source.stem, ())
    return True  # any other notebook may read what earlier ones wrote


def _find(name: str) -> Path:
    """A notebook of one's own by its path, or one of the project's by its name, its number, or the name after that."""
    if name.endswith(".ipynb") and Path(name).is_file():
        return Path(name)
    wanted = name.removesuffix(".ipynb").zfill(2)
    notebooks = sorted(project_path("notebooks").glob("*.ipynb"))
    found = [path for path in notebooks if wanted in (path.stem, *path.stem.split("_", 1))]
    if not found:
        raise unknown("notebook", name, [path.stem for path in notebooks])
    if len(found) > 1:
        raise InputError(f"{name!r} could mean {' or '.join(path.stem for path in found)}. Give the whole name.")
    return found[0]


def _read(path: Path) -> Any:
    try:
        stored = json.loads(path.read_bytes())  # nbformat alone would refuse a byte-order mark
        notebook = nbformat.reads(json.dumps(stored), as_version=4)
        nbformat.validate(notebook)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a readable notebook: {str(error).splitlines()[0]}") from error
    return notebook


def _digest_of_cells(notebook: Any) -> str:
    return digest([cell.source for cell in notebook.cells])


def _mentions(notebook: Any, text: str) -> bool:
    return any(text in cell.source for cell in notebook.cells)


def _set_aside_if_edited(copy: Path, unedited: Sequence[str | None]) -> None:
    """People explore in the executed copies, so one whose cells have none of the `unedited` digests is kept."""
    if not copy.exists():
        return
    cells = _digest_of_cells(_read(copy))
    if cells not in unedited:
        aside = copy.rename(copy.with_name(f"{copy.stem}.edited-{cells[:8]}.ipynb"))
        _say(f"Your edited copy is now {aside}.")


def _say(line: str) -> None:
    tqdm.write(line, sys.stderr)
