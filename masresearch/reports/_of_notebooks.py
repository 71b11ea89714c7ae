"""The report of a folder that `masresearch reproduce` wrote."""

import re
from pathlib import Path

import pandas as pd

from .._util.errors import InputError
from .._util.files import read_versioned
from .._util.settings import read_yaml
from ._document import Document, Picture, Table, bars
from ._gallery import entries
from ._methods import of_notebooks

RECORD = "results/run.json"


def document(folder: Path) -> Document:
    methods = of_notebooks(read_versioned(folder / RECORD, 1), read_yaml(folder / "results" / "profile.yaml"))
    sections = {}
    taken = set[str]()
    for maker, listed in entries(folder).items():
        # What lies deeper belongs to a benchmark or to another profile, which the methods do not describe.
        items = [_item(folder / "figures" / f"{e.name}.csv", e.caption, taken) for e in listed if "/" not in e.name]
        if items:
            sections[f"Notebook {Path(maker).stem}" if maker else "Other results"] = items
    return Document("Results", methods, dict(sections))


def _item(path: Path, caption: str, taken: set[str]) -> Picture | Table:
    interval = ""
    name = re.sub(r"[^A-Za-z0-9]+", "-", path.stem)
    while name.lower() in taken:
        name += "-x"
    taken.add(name.lower())
    try:
        cells = pd.read_csv(path, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"Cannot read {path}: {error}. Run `masresearch reproduce` again to restore it.") from error
    cells = cells.replace(r"^'(?=\s*[=+@-])", "", regex=True)  # the guard against a spreadsheet's formulas
    pdf = path.with_suffix(".pdf")
    png = path.with_suffix(".png")
    if not (pdf.exists() and png.exists()):
        return Table(name, caption, cells, interval)
    if {"low", "high"} <= {*cells.columns}:
        caption += bars(cells, interval)
    return Picture(name, caption, cells, pdf.read_bytes(), png.read_bytes())
