"""The command line. Results go to stdout and progress to stderr. A user's mistake exits 2."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from ._cli import data as _data_cli
from ._cli import graph as _graph_cli
from ._cli import guard as _guard_cli
from ._cli import report as _report_cli
from ._cli import sentry as _sentry_cli
from ._cli import study as _study_cli
from ._util.errors import InputError, is_full, unwritable

__all__ = ["main"]

_app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
_app.add_typer(_sentry_cli.app, name="sentry")
_app.add_typer(_guard_cli.app, name="guard")
_app.command()(_data_cli.data)
_app.command()(_graph_cli.graph)
_app.command()(_study_cli.run)
_app.command()(_study_cli.transcript)
_app.command()(_study_cli.view)
_app.command()(_report_cli.report)


@_app.callback()
def _about() -> None:
    """Study how teams of LLM agents fail under attack, and how to defend them."""


@_app.command("init")
def _init(folder: Annotated[Path, typer.Argument(help="The folder to fill.")] = Path()) -> None:
    """Copy the notebooks, recipes and examples, to edit. Commands that run in the folder then use the copies."""
    from ._project.init import init

    kept = init(folder.expanduser())
    print("".join(f"Kept your {path}.\n" for path in kept), end="", file=sys.stderr)
    print(folder)


@_app.command("reproduce")
def _reproduce(
    notebooks: Annotated[
        list[str] | None, typer.Argument(help="Names, numbers or paths. The main seven, if none is given.")
    ] = None,
    profile: Annotated[str, typer.Option(help="smoke, quick, paper, or a YAML file.")] = "quick",
    out: Annotated[Path | None, typer.Option(help="The folder to write.", show_default="runs/PROFILE")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Notebooks to run at once.", show_default="2 with the default models")
    ] = None,
) -> None:
    """Run the notebooks: the dataset, sentries, studies and figures. Run it again to resume."""
    from ._project.reproduce import NotebookError, reproduce

    try:
        print(reproduce(profile, out, notebooks or [], jobs))
    except NotebookError as error:
        print(error, file=sys.stderr)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None


def main() -> None:
    """Run the `masresearch` command on `sys.argv`. A user's mistake or a full disk exits 2, with one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack the letters of a user's names
    try:
        _app()
    except InputError as error:
        print(f"masresearch: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        if not is_full(error):
            raise
        print(f"masresearch: {unwritable(error.filename or 'the output', error)}", file=sys.stderr)
        sys.exit(2)
