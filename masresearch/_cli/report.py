"""`masresearch report`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from .._util.errors import InputError


def report(
    folder: Annotated[Path, typer.Argument(help="What `masresearch run` or `masresearch reproduce` wrote.")],
    out: Annotated[Path | None, typer.Option(help="The folder to write.", show_default="FOLDER/report")] = None,
    size: Annotated[str, typer.Option(help="The text's width: inches, or a venue such as icml-wide.")] = "neurips",
    baseline: Annotated[str | None, typer.Option(help="What to compare against, such as protocol=sac.")] = None,
) -> None:
    """Write a run's figures, tables, methods paragraph and BibTeX, as a LaTeX folder and as one HTML page."""
    from .. import reports

    against = None
    if baseline is not None:
        column, sign, value = baseline.partition("=")
        if not sign:
            raise InputError(f"--baseline is a setting and its value, such as protocol=sac, not {baseline!r}.")
        against = {column.strip(): _number_or_text(value.strip())}
    print(reports.report(folder, out, size=_number_or_text(size), baseline=against) / "report.html")


def _number_or_text(text: str) -> Any:
    with suppress(ValueError):
        return float(text)
    return text
