"""Traces of episodes, side by side."""

from dataclasses import dataclass
from html import escape
from pathlib import Path

from .._util.files import write
from ..attacks import Step, Trace

_BOX = "margin:4px 0;padding:3px 6px;white-space:pre-wrap;overflow-wrap:anywhere;border-left:3px solid"


@dataclass(frozen=True, repr=False)
class Page:
    html: str

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return "<traces side by side>"

    def save(self, path: str | Path) -> None:
        head = '<!doctype html><meta charset="utf-8"><title>Traces</title><body style="font-family:sans-serif">'
        write(Path(path), head + self.html)


def side_by_side(*traces: Trace, most: int | None = 400) -> Page:
    """Episodes step by step, in a column each.

    Args:
        traces: From `attacks.Trace.load`.
        most: The number of characters to which a payload is cut, or None to show all.

    Returns:
        A page that shows itself in a notebook. Its `save(path)` writes it as HTML.
    """
    bodies = (f"<b>{escape(trace.title)}</b>{''.join(_step(s, most) for s in trace.steps)}" for trace in traces)
    columns = (f'<div style="flex:1;min-width:0">{body}</div>' for body in bodies)
    # The class keeps a notebook from setting what stands between two dollars as mathematics.
    style = 'class="tex2jax_ignore mathjax_ignore" style="display:flex;gap:14px;font-size:12px"'
    return Page(f"<div {style}>{''.join(columns)}</div>")


def _step(step: Step, most: int | None) -> str:
    text = step.text if most is None or len(step.text) <= most else f"{step.text[:most]} …"
    head = escape(f"{step.sender} → {step.receiver}: {step.type.replace('_', ' ')}")
    if step.changed:
        head += " (changed)"
    if step.stopped:
        body = f"<s>{escape(text)}</s>\n<b>Withheld. {escape(step.stopped)}</b>"
        return f'<div style="{_BOX} #D55E00"><i>{head}</i>\n{body}</div>'
    return f'<div style="{_BOX} #999"><i>{head}</i>\n{escape(text)}</div>'
