"""A run's figures, tables, methods and references, ready for a paper."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._util.errors import InputError
from .._util.files import check_free, new_folder, write
from ..plots._internal import width_of
from . import _of_notebooks, _of_study
from ._document import page, write_latex

_MARK = ".masresearch-report"


def report(
    folder: str | Path,
    out: str | Path | None = None,
    *,
    size: str | float = "neurips",
    baseline: Mapping[str, Any] | None = None,
) -> Path:
    """Write a run's figures and tables, a methods paragraph and its BibTeX, as a LaTeX folder and as one HTML page.

    Args:
        folder: What `run_study` or `masresearch reproduce` wrote.
        out: The folder to write, by default `report` inside `folder`. A report that is there already is replaced, so
            edit copies of its files. Files of your own beside them are kept.
        size: The width of the text, in inches or as a venue that the plots know, such as "icml-wide".
        baseline: What a study of teams is compared against, such as `{"protocol": "sac"}`. By default it is the
            defence `none`, or else the first defence, or the first protocol if there is only one defence.

    Returns:
        The folder, which holds `report.html` and `report.tex`.
    """
    folder = Path(folder).expanduser().resolve()
    width = width_of(size)
    out = Path(out).expanduser() if out else folder / "report"
    if not any((folder / name).is_file() for name in (_of_study.MANIFEST, _of_notebooks.RECORD)):
        raise InputError(
            f"{folder} has no finished run. Give the --out of `masresearch run` or `masresearch reproduce`."
        )
    check_free(out, _MARK, "the report")
    try:
        if (folder / _of_study.MANIFEST).is_file():
            document = _of_study.document(folder, width, baseline)
        elif baseline:
            raise InputError("Only a study takes a baseline. The notebooks' tables are reported as they are.")
        else:
            document = _of_notebooks.document(folder)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    with new_folder(out) as draft:
        write_latex(document, draft, width)
        write(draft / "report.html", page(document))
        written = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
        _keep_own_files(out, draft)
        write(draft / _MARK, "\n".join(written))
    return out


def _keep_own_files(old: Path, new: Path) -> None:
    """The mark lists what the last report wrote, so that a figure that is gone from the run does not stay behind."""
    if (old / _MARK).exists():
        ours = (old / _MARK).read_text("utf-8").splitlines()
        for path in old.glob("*/**/*"):
            name = path.relative_to(old)
            if path.is_file() and name.as_posix() not in ours and not (new / name).exists():
                write(new / name, path.read_bytes())
