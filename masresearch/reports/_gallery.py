"""An index of the figures and tables in a run's folder."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import quote

import yaml

from .._util.files import write
from ._intervals import KINDS

GALLERY = "figures/README.md"
_MARK = "<!-- Written by masresearch. Changes made here are lost. -->"
_HEAD = """# Figures and tables

Each figure is there as PNG and PDF, with its numbers as CSV. Each table is there as CSV and LaTeX.
Bars and brackets are 95% intervals."""


@cache
def captions() -> dict[str, tuple[str, str]]:
    """For each figure and table of the shipped notebooks, in their order, a sentence and the kind of interval."""
    kinds = yaml.safe_load((Path(__file__).parent / "captions.yaml").read_text("utf-8"))
    return {name: (text, KINDS.get(kind, "")) for kind, texts in kinds.items() for name, text in texts.items()}


def by_maker(folder: Path) -> dict[Path | None, list[Path]]:
    """The CSV of each figure and table, under the notebook or benchmark that writes it, in the order of writing."""
    sources = sorted([*folder.glob("notebooks/*.ipynb"), *folder.glob("benchmarks/[a-z]*.py")], key=_order)
    texts = {source: source.read_text("utf-8", "replace") for source in sources}
    found: dict[Path | None, list[tuple[int, Path]]] = {source: [] for source in [*sources, None]}
    for path in sorted(folder.glob("figures/**/*.csv")):
        kind = ".py" if path.parent.name == "benchmarks" else ".ipynb"
        places = ((s, at) for pattern in _patterns(path.stem) for s in sources for at in pattern.finditer(texts[s]))
        maker, place = next(((source, at.start()) for source, at in places if source.suffix == kind), (None, 0))
        found[maker].append((place, path))
    return {source: [path for _, path in sorted(paths)] for source, paths in found.items() if paths}


def write_gallery(folder: Path) -> None:
    """A page that someone else wrote there is left as it is."""
    page = folder / GALLERY
    if page.exists() and not page.read_bytes().startswith(_MARK.encode()):
        return
    lines = [_MARK, _HEAD]
    for maker, paths in by_maker(folder).items():
        if maker:
            name = maker.relative_to(folder).as_posix()
            lines += [f"## [{_plain(name)}](../{quote(name)})", _about(maker)]
        else:
            lines.append("## Others")
        items = {path: _item(path, page.parent) for path in paths}
        lines += [item for path, item in items.items() if path.with_suffix(".png").exists()]
        lines.append("\n".join(item for path, item in items.items() if not path.with_suffix(".png").exists()))
    write(page, "\n\n".join(filter(None, lines)) + "\n")


def _order(source: Path) -> tuple[bool, str]:
    return source.suffix == ".py", source.name


def _patterns(stem: str) -> Iterator[re.Pattern[str]]:
    """The call that writes it, or else its name anywhere, or else a name that is put together from a part of it."""
    yield re.compile(rf'(?:figure|table|publish)\([^"]{{0,30}}"(?:benchmarks/)?{re.escape(stem)}\\?"')
    yield re.compile(rf'["/]{re.escape(stem)}(?:\.csv)?\\?"')
    yield re.compile(rf'["/]{re.escape(stem.split("_")[0])}_{{|}}_{re.escape(stem.split("_")[-1])}\\?"')


def _about(maker: Path) -> str:
    """The first line of a benchmark's docstring."""
    found = re.match(r'"""(.*?)(?:"""|\n)', maker.read_text("utf-8", "replace"))
    return found[1] if found else ""


def _item(path: Path, figures: Path) -> str:
    name = path.relative_to(figures).with_suffix("").as_posix()
    sentence = captions().get(name, captions().get(path.stem, ("", "")))[0]
    kinds = [kind for kind in ("pdf", "csv", "tex") if path.with_suffix(f".{kind}").exists()]
    links = ", ".join(f"[{kind}]({quote(name)}.{kind})" for kind in kinds)
    line = f"**{_plain(name)}** ({links}). {sentence}".strip()
    if path.with_suffix(".png").exists():
        return f'{line}\n\n<img src="{quote(name)}.png" height="260" alt="{quote(path.stem)}">'
    return f"- {line}"


def _plain(name: str) -> str:
    return re.sub(r"[^\w ./-]", lambda sign: f"&#{ord(sign[0])};", name)
