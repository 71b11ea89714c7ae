"""A run's figures, tables, methods and references, ready for a paper."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._util.errors import InputError
from .._util.files import check_free, new_folder, write, write_csv
from .._util.progress import notice
from ..plots._canvas import width_of
from ._contents import RECORD, Contents, ReportTable, of_notebooks, of_study
from ._latex import latex
from ._methods import references
from ._stored import MANIFEST
from ._tables import for_print
from ._templates import render

_MARK = ".masresearch-report"
_IN_PDFLATEX = re.compile(
    r"[\x00-\x7f\xa1-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e–—‘’“”…]"
)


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
    is_study = (folder / MANIFEST).is_file()
    if not is_study and not (folder / RECORD).is_file():
        raise InputError(
            f"{folder} has no finished run. Give the --out of `masresearch run` or `masresearch reproduce`."
        )
    if baseline and not is_study:
        raise InputError("Only a study takes a baseline. The notebooks' tables are reported as they are.")
    check_free(out, _MARK, "the report")
    try:
        contents = of_study(folder, width, baseline) if is_study else of_notebooks(folder, width)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error

    with new_folder(out) as draft:
        cited = references(contents.methods)
        _write_latex(contents, cited, draft, width)
        write(draft / "report.html", render("report.html", contents=contents, references=cited, for_print=for_print))
        written = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
        _keep_own_files(out, draft)
        write(draft / _MARK, "\n".join(written))
    return out


def _write_latex(contents: Contents, cited: Mapping[str, str], folder: Path, width: float) -> None:
    """Each part has a file of its own, for a paper to `\\input`."""
    files = {"methods.tex": render("methods.tex", methods=contents.methods)}
    for items in contents.sections.values():
        for item in items:
            write_csv(folder / f"{item.path}.csv", item.numbers)
            if isinstance(item, ReportTable):
                source = item.source or latex(item.numbers, caption=item.caption, label=f"tab:{item.name}", width=width)
            else:
                source = render("figure.tex", figure=item)
                write(folder / f"{item.path}.pdf", item.pdf)
            files[f"{item.path}.tex"] = source
    lacking = _lacking_letters("".join([*files.values(), contents.title, *contents.sections]))
    files["report.tex"] = render("report.tex", contents=contents, width=width, lacking=map(ord, lacking))
    files["references.bib"] = "\n\n".join(cited.values()) + "\n"
    for name, text in files.items():
        write(folder / name, text)


def _lacking_letters(text: str) -> list[str]:
    """pdflatex stops at a letter that its fonts lack, so the document declares a stand-in for each."""
    lacking = sorted(set(_IN_PDFLATEX.sub("", text)))
    if lacking:
        notice(
            f"pdflatex has no font for {' '.join(lacking[:5])}, and prints ? in tables and captions. The files keep "
            "the letters, so they show in a document with a font for them, such as one with ctex under xelatex."
        )
    return lacking


def files_of(report: Path) -> list[Path]:
    """The files that the last report wrote in this folder, as its mark lists them. Any others are the user's."""
    names = (report / _MARK).read_text("utf-8").splitlines() if (report / _MARK).exists() else []
    return [path for path in report.rglob("*") if path.relative_to(report).as_posix() in names]


def _keep_own_files(old: Path, new: Path) -> None:
    """A figure that is gone from the run does not stay behind."""
    ours = files_of(old)
    for path in old.glob("*/**/*"):
        name = path.relative_to(old)
        if path.is_file() and path not in ours and not (new / name).exists():
            write(new / name, path.read_bytes())
