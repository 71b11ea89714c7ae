"""Verdicts in a notebook: what was flagged and why, and a form for labelling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import Any

import pandas as pd

from ._verdict import Verdict

_AROUND = 200  # characters that are shown on each side of a span
_CELL = "text-align:left;vertical-align:top;white-space:pre-wrap;overflow-wrap:anywhere"


def outcome(verdict: Verdict) -> str:
    return "flagged" if verdict.flagged else "abstained" if verdict.abstained else "passed"


@dataclass(frozen=True)
class Explanation:
    """A table in a notebook, and plain text elsewhere."""

    texts: Sequence[str]
    verdicts: Sequence[Verdict]

    def __repr__(self) -> str:
        lines = []
        for text, verdict in zip(self.texts, self.verdicts, strict=True):
            shown = "".join(f"[[{piece}]]" if marked else piece for piece, marked in _pieces(text, verdict))
            lines += [f"{outcome(verdict)} {verdict.score:.3f} {shown!r}", *(f"    {e!r}" for e in verdict.evidence)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        rows = []
        for text, verdict in zip(self.texts, self.verdicts, strict=True):
            cells = [outcome(verdict), f"{verdict.score:.3f}", _marked(text, verdict), _evidence(verdict)]
            rows.append("".join(f'<td style="{_CELL}"><bdi>{cell}</bdi></td>' for cell in cells))
        head = "".join(f'<th style="{_CELL}">{name}</th>' for name in ("verdict", "score", "text", "evidence"))
        # Without these classes a notebook would typeset whatever stands between two dollar signs.
        return f'<table class="tex2jax_ignore mathjax_ignore"><tr>{"</tr><tr>".join([head, *rows])}</tr></table>'


class Labelling:
    """Texts to label, each with buttons in a notebook. `Sentry.to_label` makes one.

    Attributes:
        rows: Every text that is offered, with its `score` and its `label` so far: 1 to flag, 0 benign, or missing.
            Without a notebook, fill in that column yourself.
    """

    def __init__(self, rows: pd.DataFrame, verdicts: Sequence[Verdict]) -> None:
        self.rows = rows.assign(score=[v.score for v in verdicts], label=pd.array([None] * len(rows), "Int64"))
        self._verdicts = verdicts

    @property
    def table(self) -> pd.DataFrame:
        """The rows that have a label, with `text` and `label`, as `sentries.train` takes them."""
        return self.rows.dropna(subset="label").astype({"label": int}).drop(columns="score")

    def _form(self) -> Any:
        import ipywidgets

        lines = []
        for (index, text), verdict in zip(self.rows["text"].items(), self._verdicts, strict=True):
            buttons = ipywidgets.ToggleButtons(options=[("skip", None), ("benign", 0), ("flag", 1)], value=None)
            buttons.observe(lambda change, index=index: self._set(index, change["new"]), "value")
            shown = f"{_marked(text, verdict)}<br><small>{_evidence(verdict)}</small>"
            lines += [ipywidgets.HTML(f'<div style="{_CELL}">{shown}</div>'), buttons]
        return ipywidgets.VBox(lines)

    def _set(self, index: Any, label: int | None) -> None:
        self.rows.loc[index, "label"] = label

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(self._form())


def _pieces(text: str, verdict: Verdict) -> Iterator[tuple[str, bool]]:
    edges = [0, *(edge for span in verdict.spans for edge in span), len(text)]
    for at, piece in enumerate(text[start:end] for start, end in pairwise(edges)):
        marked = at % 2 == 1
        yield piece if marked or len(piece) <= 2 * _AROUND else f"{piece[:_AROUND]} … {piece[-_AROUND:]}", marked


def _marked(text: str, verdict: Verdict) -> str:
    return "".join(
        f"<mark>{escape(piece)}</mark>" if marked else escape(piece) for piece, marked in _pieces(text, verdict)
    )


def _evidence(verdict: Verdict) -> str:
    return "<br>".join(map(escape, verdict.evidence))
