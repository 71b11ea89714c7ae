"""A report's parts, and the LaTeX folder and the page that are made of them."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from .._util.files import write, write_csv
from .._util.progress import notice
from ._latex import latex
from ._sheet import read
from ._tex import escape

_HERE = Path(__file__).parent
_PRINTABLE = re.compile(
    r"[\x00-\x7f\xa1-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e–—‘’“”…]"
)
_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage{mathptmx,booktabs,graphicx}
\usepackage[textwidth=%(width)gin,textheight=9in]{geometry}
\renewcommand{\floatpagefraction}{0.8}
\renewcommand{\topfraction}{0.95}
\renewcommand{\textfraction}{0.05}
\emergencystretch=3em
"""


@dataclass(frozen=True)
class Cite:
    """A key in references.bib."""

    key: str


Text = list[str | Cite]


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    numbers: pd.DataFrame
    pdf: bytes
    png: bytes


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    cells: pd.DataFrame
    interval: str


@dataclass(frozen=True)
class Document:
    title: str
    methods: Text
    sections: dict[str, Sequence[Picture | Table]]

    def references(self) -> dict[str, str]:
        """The BibTeX of what the methods cite, in their order."""
        entries = (_HERE / "templates" / "references.bib").read_text("utf-8").strip().split("\n\n")
        known = {re.split("[{,]", entry)[1]: entry for entry in entries}
        return {part.key: known[part.key] for part in self.methods if isinstance(part, Cite)}


def write_latex(document: Document, folder: Path, width: float) -> None:
    """Each part has a file of its own, for a paper to `\\input`."""
    parts = (rf"~\cite{{{part.key}}}" if isinstance(part, Cite) else escape(part) for part in document.methods)
    files = {"methods.tex": "".join(parts) + "\n"}
    body = [rf"\title{{{escape(document.title)}}}\author{{}}\date{{}}", r"\begin{document}", r"\maketitle"]
    body += [r"\section{Methods}", r"\input{methods}"]
    for title, items in document.sections.items():
        body.append(rf"\section{{{escape(title)}}}")
        for item in items:
            if isinstance(item, Table):
                stem = f"tables/{item.name}"
                numbers = item.cells
                about = {"caption": item.caption, "label": f"tab:{item.name}", "interval": item.interval}
                files[f"{stem}.tex"] = latex(item.cells, best=None, width=width, **about)
            else:
                stem = f"figures/{item.name}"
                numbers = item.numbers
                files[f"{stem}.tex"] = _figure(item, width)
                write(folder / f"{stem}.pdf", item.pdf)
            write_csv(folder / f"{stem}.csv", numbers)
            body.append(rf"\input{{{stem}}}")
        body.append(r"\clearpage")
    body += [r"\bibliographystyle{unsrt}", r"\bibliography{references}", r"\end{document}", ""]
    files["report.tex"] = _PREAMBLE % {"width": width} + _stand_ins([*files.values(), *body]) + "\n".join(body)
    files["references.bib"] = "\n\n".join(document.references().values()) + "\n"
    for name, text in files.items():
        write(folder / name, text)


def _figure(picture: Picture, width: float) -> str:
    box = re.search(rb"/MediaBox \[ *0 0 ([\d.]+)", picture.pdf)
    shrink = r"[width=\linewidth]" if not box or float(box[1]) > 72 * width - 1 else ""
    lines = [r"\begin{figure}[htbp]", r"\centering", rf"\includegraphics{shrink}{{figures/{picture.name}.pdf}}"]
    return "\n".join([*lines, rf"\caption{{{escape(picture.caption)}}}\label{{fig:{picture.name}}}", "\\end{figure}\n"])


def _stand_ins(texts: Sequence[str]) -> str:
    """pdflatex stops at a letter that its fonts lack."""
    lacking = sorted({*_PRINTABLE.sub("", "".join(texts))})
    if not lacking:
        return ""
    notice(
        f"pdflatex has no font for {' '.join(lacking[:5])}, and prints ? in tables and captions. The files keep the "
        "letters, so they show in a document with a font for them, such as one with ctex under xelatex."
    )
    lines = [rf"\DeclareUnicodeCharacter{{{ord(letter):04X}}}{{?}}" for letter in lacking]
    return "\n".join([r"\ifdefined\DeclareUnicodeCharacter", *lines, "\\fi\n"])


def page(document: Document) -> str:
    """HTML that needs no other file."""
    from jinja2 import Environment

    references = document.references()
    numbers = {key: at + 1 for at, key in enumerate(references)}
    pages = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return pages.from_string((_HERE / "templates" / "report.html").read_text("utf-8")).render(
        document=document,
        methods="".join(f" [{numbers[p.key]}]" if isinstance(p, Cite) else p for p in document.methods),
        references=references.values(),
        sheet=lambda table: read(table.cells, table.interval, None),
        encoded=lambda png: base64.b64encode(png).decode(),
    )


def bars(summary: pd.DataFrame, interval: str) -> str:
    """The end of a figure's caption."""
    kind = f" ({interval})" if interval else ""
    sizes = pd.to_numeric(summary["n"], errors="coerce").dropna() if "n" in summary else pd.Series([])
    sizes = sizes[sizes > 0]
    ends = dict.fromkeys(f"{int(n):,}" for n in (sizes.min(), sizes.max())) if len(sizes) else {}
    return f" Intervals are at 95%{kind}." + (f" n = {'–'.join(ends)}." if ends else "")
