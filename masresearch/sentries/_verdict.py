"""What a sentry finds in a text, and how a notebook shows it: as a table, or as a form for labelling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple

import pandas as pd

from ..models._usage import Usage
from ._evidence import Part, Span

_AROUND = 200  # characters that are shown on each side of a span
_CELL = "text-align:left;vertical-align:top;white-space:pre-wrap;overflow-wrap:anywhere"


class Scored(NamedTuple):
    """What a scorer finds in a text, before any threshold."""

    score: float = 0.0
    """The highest score of its parts."""
    windows: int = 0
    """How many chances a false alarm had. It is 0 on an abstention."""
    tokens: int = 0
    seconds: float = 0.0
    parts: tuple[Part, ...] = ()
    spent: Usage | None = None


@dataclass(frozen=True)
class Verdict:
    """A sentry's judgement of one text. Two verdicts are equal if their first four fields are.

    Attributes:
        score: From 0 (benign) to 1. It is 0 on an abstention.
        flagged: Whether the score is above the threshold.
        abstained: The text is blank, the reference holds no evidence on it, or a judge gave no answer. Such a text is
            never flagged.
        tokens: How many tokens a model read.
        seconds: How long that took.
        spans: The parts that were flagged, each as `(start, end)` in the text as it was given, before any cleaning.
            A part is a sentence, a list item or a cell where the sentry has your table or documents. It is the words
            themselves where the sentry labels tokens, and otherwise a window of the text.
        evidence: The reference's passages that were read: for the flagged parts, or for all if none is flagged.
        spent: What a function, a judge or a cascade used. `Sentry.usage` gives that for any sentry.
    """

    score: float
    flagged: bool
    abstained: bool
    tokens: int = 0
    seconds: float = field(default=0.0, compare=False, repr=False)
    spans: tuple[Span, ...] = field(default=(), compare=False)
    evidence: tuple[str, ...] = field(default=(), compare=False, repr=False)
    spent: Usage | None = field(default=None, compare=False, repr=False)


def outcome(verdict: Verdict) -> str:
    if verdict.flagged:
        return "flagged"
    return "abstained" if verdict.abstained else "passed"


@dataclass(frozen=True)
class Explanation:
    """A table in a notebook, and plain text elsewhere."""

    texts: Sequence[str]
    verdicts: Sequence[Verdict]

    def __repr__(self) -> str:
        lines = []
        for text, verdict in zip(self.texts, self.verdicts, strict=True):
            shown = "".join(f"[[{piece}]]" if marked else piece for piece, marked in _pieces(text, verdict))
            lines.append(f"{outcome(verdict)} {verdict.score:.3f} {shown!r}")
            lines += [f"    {passage!r}" for passage in verdict.evidence]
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
        scores = [verdict.score for verdict in verdicts]
        self.rows = rows.assign(score=scores, label=pd.array([None] * len(rows), "Int64"))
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
    """The text in pieces, each with whether it is flagged. A long piece that is not flagged loses its middle."""
    edges = [0, *(edge for span in verdict.spans for edge in span), len(text)]
    for index, (start, end) in enumerate(pairwise(edges)):
        piece = text[start:end]
        flagged = index % 2 == 1
        if not flagged and len(piece) > 2 * _AROUND:
            piece = f"{piece[:_AROUND]} … {piece[-_AROUND:]}"
        yield piece, flagged


def _marked(text: str, verdict: Verdict) -> str:
    return "".join(
        f"<mark>{escape(piece)}</mark>" if marked else escape(piece) for piece, marked in _pieces(text, verdict)
    )


def _evidence(verdict: Verdict) -> str:
    return "<br>".join(map(escape, verdict.evidence))
