"""A user's documents as blocks of text under their headings. Libraries turn each format into HTML or plain text."""

import html
import logging
import re
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from .._util.decoding import read_text
from .._util.errors import InputError
from .._util.progress import notice
from ..sources._labelled import as_text
from ..sources._rows import rows

_BLOCKS = {"p", "li", "dt", "dd", "div", "pre", "blockquote", "tr", "td", "caption", "section", "article", "body"}
_HEADINGS = {f"h{level}" for level in range(1, 7)}


class Block(NamedTuple):
    document: str
    headings: tuple[str, ...]
    text: str


def blocks(source: Any) -> Iterator[Block]:
    """The blocks of a folder, a file, a list of texts, or a table with a `text` column and perhaps a `title`."""
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    if not path or not (path.is_dir() or path.suffix.lower() in KINDS):
        for row in rows(source, ["text"]):
            title = [as_text(row.get("title"))] if as_text(row.get("title")) else []
            for headings, text in _parts(_markdown(as_text(row.get("text")))):
                yield Block(row.place, (*title, *headings), text)
        return
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    files = [file for file in files if not any(part.startswith(".") for part in file.relative_to(path).parts)]
    skipped = [file.name for file in files if file.suffix.lower() not in KINDS]
    if skipped:
        notice(f"Only {', '.join(KINDS)} files are read. Left out: {', '.join(skipped)}.")
    for file in files:
        if file.suffix.lower() in KINDS:
            yield from _of_file(file)


def _of_file(file: Path) -> Iterator[Block]:
    try:
        parts = list(_parts(_READERS[file.suffix.lower()](file)))
    except InputError:
        raise
    except Exception as error:  # each library has its own kinds, and a damaged file brings out the built-in ones
        cause = f"{type(error).__name__}: {str(error)[:100]}"
        raise InputError(f"Cannot read {file}: it is damaged or encrypted ({cause}). Mend it or move it.") from error
    if not parts:
        notice(f"{file.name} holds no text, and is left out. If it is a scan, run it through text recognition first.")
    title = re.sub(r"[-_\s]+", " ", file.stem)
    for headings, text in parts:
        yield Block(file.name, headings or (title,), text)


def _parts(page: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each block of an HTML page, with the headings above it."""
    from bs4 import BeautifulSoup, NavigableString

    soup = BeautifulSoup(f"<body>{page}</body>", "html.parser")
    above = dict[str, str]()  # the open headings, by their tags
    if soup.title and not soup.h1:
        above["h0"] = soup.title.get_text().strip()
    for hidden in soup.select("title, script, style, nav, template, noscript"):
        hidden.extract()
    for line_break in soup.find_all("br"):
        line_break.replace_with(" ")
    for table in soup.find_all("table"):
        _write_out(table)
    for term in soup.find_all("dt"):  # "178" says nothing without "Number of rows"
        meaning = term.find_next_sibling()
        first = meaning.find(string=re.compile(r"\S")) if meaning and meaning.name == "dd" else None
        if first:
            first.insert_before(f"{term.extract().get_text().strip().rstrip(':')}: ")
    runs: list[tuple[Any, list[str]]] = []
    for piece in soup.descendants:
        if type(piece) is NavigableString:  # comments are of a subclass
            block = next((each for each in piece.parents if each.name in _BLOCKS or each.name in _HEADINGS), soup)
            if not runs or runs[-1][0] is not block:
                runs.append((block, []))
            runs[-1][1].append(piece)
    for block, pieces in runs:
        text = " ".join("".join(pieces).split())
        if text and block.name in _HEADINGS:
            above = {level: name for level, name in above.items() if level < block.name}
            above[block.name] = text
        elif text:
            yield tuple(above.values()), text


def _write_out(table: Any) -> None:
    """A cell says nothing without its row and its column, so each row becomes one line that names them."""
    lines = table.find_all("tr")
    if len(lines) < 2 or table.table:
        return
    header = _cells(lines[0])
    named = bool(lines[0].th and not lines[0].td) or len(header) > 2
    for line in lines:
        cells = _cells(line)
        if named and len(cells) == len(header):
            filled = [(name, cell) for name, cell in zip(header, cells, strict=True) if cell]
            line.string = "; ".join(f"{name}: {cell}" if name else cell for name, cell in filled)
        else:
            line.string = ": ".join(filter(None, cells))
    if named:
        lines[0].extract()


def _cells(line: Any) -> list[str]:
    return [cell.get_text(" ", strip=True).rstrip(":") for cell in line.find_all(["th", "td"])]


def _markdown(text: str) -> str:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table").render(text)


def _paragraphs(text: str) -> str:
    parts = re.split(r"\n\s*\n|\n\s*(?:[-*•]|\d+[.)])\s|(?<=[.!?])\n", "\n".join(text.splitlines()))
    return "".join(f"<p>{html.escape(part)}</p>" for part in parts)


def _rst(file: Path) -> str:
    from docutils.core import publish_parts
    from docutils.parsers.rst.languages.en import directives

    # docutils would drop a directive of Sphinx's with all the text in it, and print the names of its roles.
    def known_or_as_text(directive: re.Match[str]) -> str:
        indent, name, title = directive.groups()
        return directive[0] if name in directives else f"{indent}{title}\n"

    text = re.sub(r"(?m)^( *)\.\. ([\w:-]+):: *(.*)", known_or_as_text, read_text(file))
    text = re.sub(r"(?<!\w):[\w:]{1,30}:`~?", "`", text)
    # A document must not pull in other files.
    settings = {"file_insertion_enabled": False, "raw_enabled": False, "_disable_config": True, "report_level": 5}
    return publish_parts(text, writer="html5", settings_overrides=settings)["html_body"]


def _pdf(file: Path) -> str:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    pages = [page.extract_text() for page in PdfReader(file).pages]
    empty = [str(number) for number, text in enumerate(pages, 1) if not text.strip()]
    if 0 < len(empty) < len(pages):
        notice(f"{file.name} has pages without text, which may be scans: {', '.join(empty)}.")
    return _paragraphs("\n".join(pages))


def _docx(file: Path) -> str:
    import mammoth

    with file.open("rb") as stream:
        return mammoth.convert_to_html(stream, style_map="p.Title => h1:fresh", convert_image=lambda _: []).value


_READERS: dict[str, Callable[[Path], str]] = {
    ".txt": lambda file: _paragraphs(read_text(file)),
    ".md": lambda file: _markdown(read_text(file)),
    ".markdown": lambda file: _markdown(read_text(file)),
    ".rst": _rst,
    ".html": read_text,
    ".htm": read_text,
    ".pdf": _pdf,
    ".docx": _docx,
}
KINDS = tuple(_READERS)
