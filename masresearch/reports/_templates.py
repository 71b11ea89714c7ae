"""The files in templates/, filled in. What they are given stays text, in HTML and in LaTeX."""

import base64
import re
import unicodedata
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

FOLDER = Path(__file__).parent / "templates"

_GREEK = {letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικμνξπρστυφχψω"} | {"λ": "lambda"}
_CAPITALS = {letter: _GREEK[letter.lower()].title() for letter in "ΓΔΘΛΞΠΣΦΨΩ"}
_SIGNS = {"µ": "mu", "×": "times", "±": "pm", "≤": "leq", "≥": "geq", "≈": "approx", "→": "rightarrow", "∞": "infty"}
_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$", "`": r"\`{}", '"': r"\texttt{\char34}"}
    | {sign: f"$\\{name}$" for sign, name in (_GREEK | _CAPITALS | _SIGNS).items()}
)


def escape(text: object) -> str:
    """Plain text in LaTeX. pandas would leave < > | and the signs that pdflatex has only in maths."""
    plain = re.sub(r"[\x00-\x1f\x7f-\x9f\s]", " ", unicodedata.normalize("NFC", str(text)))
    # Two hyphens or apostrophes would be joined into another sign.
    return re.sub(r"([-'])(?=\1)", r"\1{}", plain.translate(_ESCAPES))


class Source(str):
    """LaTeX of our own making, which a template does not escape."""


def _as_latex(value: object) -> str:
    return value if isinstance(value, Source) else escape(value)


_HTML = Environment(loader=FileSystemLoader(FOLDER), autoescape=True, trim_blocks=True, lstrip_blocks=True)
_HTML.filters["base64"] = lambda data: base64.b64encode(data).decode()
# Jinja's usual braces would clash with LaTeX's.
_LATEX = Environment(
    loader=FileSystemLoader(FOLDER),
    block_start_string="<%",
    block_end_string="%>",
    variable_start_string="<<",
    variable_end_string=">>",
    comment_start_string="<#",
    comment_end_string="#>",
    finalize=_as_latex,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_LATEX.filters["source"] = Source
# Prose, which a page or a document then escapes.
_TEXT = Environment(loader=FileSystemLoader(FOLDER), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render(name: str, /, **values: Any) -> str:
    environment = {".html": _HTML, ".tex": _LATEX, ".txt": _TEXT}[Path(name).suffix]
    return environment.get_template(name).render(values)
