"""A user's documents as sentences under their headings. Each format is turned into HTML first."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from .._util.decoding import read_text
from .._util.errors import InputError
from .._util.progress import notice
from ..sources._labelled import as_text
from ..sources._rows import rows
from .reading.markup import Part, parts_of
from .reading.wrapping import paragraphs
from .reference import Passage
from .sentences import LONGEST, sentence_spans

LEVELS = " > "  # between a passage's headings
_FOOTNOTE = re.compile(r"(?m)^\[\^[\w-]+\]:|(?<=[\w.,;:!?)%])\[\^[\w-]+\]")
_MOVED_UP = re.compile(rb'<w:position w:val="(?:[5-9]|1\d)"/>')  # in half points
_STYLE = re.compile(rb'<w:style [^>]*w:styleId="([\w-]+)".*?</w:style>', re.DOTALL)


def passages_in(source: Any) -> Iterator[Passage]:
    """The sentences of a folder, a file, a list of texts, or a table with a `text` column and perhaps a `title`."""
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    if not path or not (path.is_dir() or path.suffix.lower() in KINDS):
        for row in rows(source, ["text"]):
            title = as_text(row.get("title"))
            yield from _passages(row.place, (title,) if title else (), parts_of(_markdown(as_text(row.get("text")))))
        return
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    files = [file for file in files if not any(part.startswith(".") for part in file.relative_to(path).parts)]
    skipped = [file.name for file in files if file.suffix.lower() not in KINDS]
    if skipped:
        notice(f"Only {', '.join(KINDS)} files are read. Left out: {', '.join(skipped)}.")
    for file in files:
        if file.suffix.lower() in KINDS:
            yield from _of_file(file)


def _of_file(file: Path) -> Iterator[Passage]:
    try:
        parts = list(parts_of(_READERS[file.suffix.lower()](file)))
    except InputError:
        raise
    except Exception as error:  # each library has its own kinds, and a damaged file brings out the built-in ones
        cause = f"{type(error).__name__}: {str(error)[:100]}"
        raise InputError(f"Cannot read {file}: it is damaged or encrypted ({cause}). Mend it or move it.") from error
    if not parts:
        notice(f"{file.name} holds no text, and is left out. If it is a scan, run it through text recognition first.")
    title = re.sub(r"[-_\s]+", " ", file.stem)
    return _passages(file.name, (), (part._replace(headings=part.headings or (title,)) for part in parts))


def _passages(document: str, title: tuple[str, ...], parts: Iterable[Part]) -> Iterator[Passage]:
    for headings, text, is_row in parts:
        # A row is not cut, or its later cells would lose their labels.
        is_whole_row = is_row and len(text) <= LONGEST
        for start, end in [(0, len(text))] if is_whole_row else sentence_spans(text):
            yield Passage(document, LEVELS.join((*title, *headings)), "row" if is_whole_row else "", text[start:end])


def _markdown(text: str) -> str:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(_FOOTNOTE.sub("", text))


def _rst(file: Path) -> str:
    from docutils.core import publish_parts
    from docutils.parsers.rst.languages.en import directives

    # docutils would drop a directive of Sphinx's with all the text in it, and print the names of its roles.
    def known_or_as_text(directive: re.Match[str]) -> str:
        indent, name, title = directive.groups()
        return directive[0] if name in directives else f"{indent}{title}\n"

    text = re.sub(r"(?m)^( *)\.\. ([\w:-]+):: *(.*)", known_or_as_text, read_text(file))
    text = re.sub(r"(?<!\w):(?!sup:|superscript:)[\w:]{1,30}:`~?", "`", text)
    # A document must not pull in other files.
    settings = {"file_insertion_enabled": False, "raw_enabled": False, "_disable_config": True, "report_level": 5}
    return publish_parts(text, writer="html5", settings_overrides=settings)["html_body"]


def _pdf(file: Path) -> str:
    from .reading.pdf import html_of

    return html_of(file)


def _docx(file: Path) -> str:
    import mammoth

    # mammoth knows one way to raise text and one to strike it out. Word has more, and a style can hold them too.
    copy = io.BytesIO()
    styles = ["p.Title => h1:fresh"]
    with zipfile.ZipFile(file) as given, zipfile.ZipFile(copy, "w") as same:
        for name in (name for name in given.namelist() if name.endswith((".xml", ".rels"))):
            content = _MOVED_UP.sub(b'<w:vertAlign w:val="superscript"/>', given.read(name))
            same.writestr(name, content.replace(b"<w:dstrike/>", b"<w:strike/>"))
        for style in _STYLE.finditer(same.read("word/styles.xml") if "word/styles.xml" in same.namelist() else b""):
            for tag, sign in (("sup", b'w:val="superscript"'), ("s", b"<w:strike/>")):
                styles += [f"r.{style[1].decode()} => {tag}"] if sign in style[0] else []
    return mammoth.convert_to_html(copy, style_map="\n".join(styles), convert_image=lambda _: []).value


_READERS: dict[str, Callable[[Path], str]] = {
    ".txt": lambda file: paragraphs(read_text(file).splitlines()),
    ".md": lambda file: _markdown(read_text(file)),
    ".markdown": lambda file: _markdown(read_text(file)),
    ".rst": _rst,
    ".html": read_text,
    ".htm": read_text,
    ".pdf": _pdf,
    ".docx": _docx,
}
KINDS = tuple(_READERS)
