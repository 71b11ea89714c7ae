"""`masresearch run`, `masresearch view` and `masresearch transcript`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from .._util.errors import InputError

_UNFINISHED = 3


def run(
    study: Annotated[str, typer.Argument(help="A YAML file, or the name of a shipped study.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder for the results and the manifest.", show_default="runs/STUDY")
    ] = None,
    workspace: Annotated[
        Path | None, typer.Option(help="A folder whose call cache, Fact and sentries to share.", show_default="OUT")
    ] = None,
    questions: Annotated[int | None, typer.Option(help="In place of the study's `questions`.")] = None,
    split: Annotated[str | None, typer.Option(help="In place of the study's `split`.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Estimate the calls, and make none.")] = False,
    ray: Annotated[str | None, typer.Option(help="Run local models on Ray: local, or a cluster's address.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Ray actors.", show_default="one a GPU, or a CPU")] = None,
    check: Annotated[bool, typer.Option("--check", help="Only try the models, and estimate time and tokens.")] = False,
) -> None:
    """Run a grid of teams, tasks, topologies, protocols, adversaries and defences, or of suites, agents and defences.

    Run it again to resume. It exits 3 if the budget ran out or a call failed.
    """
    from .._project.study_file import run_study
    from ..reports import overview

    changes: dict[str, Any] = {k: v for k, v in {"questions": questions, "split": split}.items() if v is not None}
    changes |= {"workspace": workspace, "dry_run": dry_run, "check": check, "ray": ray, "workers": workers}
    try:
        table = run_study(study, out or Path("runs", Path(study).stem), **changes)
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None
    if dry_run or check:
        print(table.round(2).to_string(index=False) if len(table) else "No live model is called.")
        print("New calls and tokens are estimates: later prompts depend on replies not yet made.", file=sys.stderr)
        return
    if len(table):
        print(overview(table).to_string(index=False))
    if not table.attrs["complete"]:
        raise typer.Exit(_UNFINISHED)


def view(
    folder: Annotated[Path, typer.Argument(help="A study's folder.")],
    out: Annotated[Path | None, typer.Option(help="The HTML file to write.", show_default="FOLDER/runs.html")] = None,
) -> None:
    """Write a study's summary and all its runs as one page to click through, which needs no server or network."""
    from ..reports._browser import browse

    out = out or folder / "runs.html"
    _check_page(out)
    browse(folder).save(out)
    print(out)


def transcript(
    folder: Annotated[Path, typer.Argument(help="A study's folder.")],
    run: Annotated[str, typer.Argument(help="From the `run` column of its table.")],
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
) -> None:
    """Write one run of a study as a page."""
    from ..network import Transcript

    _check_page(out)
    Transcript.load(folder, run).save(out)
    print(out)


def _check_page(out: Path) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The name of the page must end in .html, and {out} does not.")
