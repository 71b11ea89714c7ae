"""What an object shows of itself in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape

_CELL = "text-align:left;vertical-align:top;white-space:pre-line"


def html_table(title: str, heads: Sequence[object], rows: Iterable[Sequence[object]], note: str = "") -> str:
    """A table under a title. Every text stays text."""

    def row(tag: str, cells: Sequence[object]) -> str:
        return "".join(f'<{tag} style="{_CELL}"><bdi>{escape(str(cell))}</bdi></{tag}>' for cell in cells)

    body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in rows)
    table = f"<table><thead><tr>{row('th', heads)}</tr></thead><tbody>{body}</tbody></table>"
    # Without these classes a notebook would typeset whatever stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(title)}</b>{table}{escape(note)}</div>'
