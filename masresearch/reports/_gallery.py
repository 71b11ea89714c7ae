"""A run's figures/ folder: its figures and tables, their captions, and the page that lists them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

import pandas as pd
from matplotlib.figure import Figure

from .. import plots
from .._util.errors import InputError
from .._util.files import read_versioned, write, write_csv, write_json
from ._latex import latex
from ._tables import figure_note, flat, for_print

GALLERY = "figures/README.md"
TABLE_WIDTH = 5.5  # inches
_FORMAT = 1
_MARK = "<!-- Written by masresearch. Changes made here are lost. -->"
_HEAD = "# Figures and tables\n\nEach has its numbers as CSV. Bars and brackets are 95% intervals."


@dataclass(frozen=True)
class Entry:
    """A figure or table in the folder."""

    name: str
    """Its path under figures/, without an ending."""
    source: str = ""
    """The notebook or script that made it, if that is known."""
    caption: str = ""
    note: str = ""
    """Its n and its kind of interval."""


def save_figure(folder: Path, name: str, figure: Figure, table: pd.DataFrame | None, caption: str, source: str) -> None:
    """Write figures/`name` as PDF, PNG and CSV. Without a `table`, the numbers are the rows that the figure drew."""
    if table is None:
        table = getattr(figure, "table", None)
    if table is None:
        raise InputError(f"Give the table of numbers behind the figure {name!r}.")
    plots.save(figure, table, folder / "figures" / name)
    _record(folder, Entry(name, source, caption, figure_note(table)))


def save_table(folder: Path, name: str, table: pd.DataFrame, caption: str, source: str) -> None:
    """Write figures/`name` as CSV and LaTeX. With a caption, the LaTeX is a whole table with the label tab:`name`."""
    label = f"tab:{slug(name)}" if caption else None
    write_csv(folder / "figures" / f"{name}.csv", flat(table))
    write(folder / "figures" / f"{name}.tex", latex(table, caption=caption or None, label=label, width=TABLE_WIDTH))
    _, note = for_print(table, bold=False)
    _record(folder, Entry(name, source, caption, note))


def slug(name: str) -> str:
    """A name that is safe as a LaTeX label and file name."""
    return re.sub(r"[^A-Za-z0-9]+", "-", name)


def _record(folder: Path, entry: Entry) -> None:
    """Each source has a file of captions to itself, since notebooks run side by side."""
    path = folder / "figures" / "captions" / f"{Path(entry.source).stem or 'others'}.json"
    captions = read_versioned(path, _FORMAT)["captions"] if path.exists() else {}
    captions.pop(entry.name, None)  # the file keeps the order of writing
    captions[entry.name] = {"caption": entry.caption, "note": entry.note}
    write_json(path, {"format": _FORMAT, "source": entry.source, "captions": captions})


def entries(folder: Path) -> dict[str, list[Entry]]:
    """What figures/ holds, under its source: the notebooks, then the scripts, then "" for the rest."""
    figures = folder / "figures"
    names = sorted(path.relative_to(figures).with_suffix("").as_posix() for path in figures.rglob("*.csv"))
    records = [read_versioned(path, _FORMAT) for path in figures.glob("captions/*.json")]
    records.sort(key=lambda record: (not record["source"], record["source"].endswith(".py"), record["source"]))

    found: dict[str, Entry] = {}
    for record in records:
        for name, words in record["captions"].items():
            if name in names:
                # A figure that was drawn again by hand keeps its place, and takes the new caption.
                first = found.get(name, Entry(name, record["source"]))
                found[name] = replace(first, caption=words["caption"], note=words["note"])
    for name in names:
        found.setdefault(name, Entry(name))

    by_source: dict[str, list[Entry]] = {}
    for entry in found.values():
        by_source.setdefault(entry.source, []).append(entry)
    return by_source


def write_gallery(folder: Path, kinds: Sequence[str] = ("pdf", "csv", "tex")) -> None:
    """List the figures and tables, with links to their files of these `kinds`. Someone else's page is left as it is."""
    page = folder / GALLERY
    if page.exists() and not page.read_bytes().startswith(_MARK.encode()):
        return
    blocks = [_MARK, _HEAD]
    for source, listed in entries(folder).items():
        blocks.append(f"## [{_as_text(source)}](../{quote(source)})" if source else "## Others")
        tables = []
        for entry in listed:
            link = quote(entry.name)
            present = [kind for kind in kinds if (page.parent / f"{entry.name}.{kind}").exists()]
            links = ", ".join(f"[{kind}]({link}.{kind})" for kind in present)
            line = f"**{_as_text(entry.name)}** ({links}). {_as_text(entry.caption)}".strip()
            if (page.parent / f"{entry.name}.png").exists():
                blocks += [line, f'<img src="{link}.png" height="260" alt="{link}">']
            else:
                tables.append(f"- {line}")
        if tables:
            blocks.append("\n".join(tables))
    write(page, "\n\n".join(blocks) + "\n")


def _as_text(text: str) -> str:
    """Markdown shows a character reference as the character itself."""
    return re.sub(r"[\\`*<>\[\]&$~\n]|\b_|_\b", lambda sign: f"&#{ord(sign[0])};", text)
