"""A sentry's report, as one HTML page that needs no other file."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd

from ..plots._internal import render
from ..sentries import Sentry
from ..sentries._internal import caveat, promise, training_record
from ..stats import rate
from ..studies import Evaluation, summarise_detection
from ._tables import pivot

_SHOWN = 10
_CHARACTERS = 400
_UNLISTED = ("losses", "checks", "generated")


def sentry_page(sentry: Sentry, evaluation: Evaluation | None, splits: pd.DataFrame, unlike: Evaluation | None) -> str:
    """`splits` has the table's rows, each with its split or the reason why it was left out.

    `unlike` is its evaluation on generated rows in other styles.
    """
    from jinja2 import Environment

    rows = splits.assign(label=splits["label"].map({0: "benign", 1: "to flag"}))
    sizes = pd.crosstab(rows["split"], rows["label"]).reset_index()
    left_out = rows[~rows["split"].isin(("train", "calibration", "development", "test"))]
    parts: dict[str, Any] = {
        "promises": [promise(*each) for each in [(sentry.threshold, sentry.certificate), *sentry.thresholds.values()]],
        "caveat": caveat(sentry),
        "unlike": rates(unlike.summary) if unlike else None,
        "checks": _checks(training_record(sentry)),
        "kept": training_record(sentry).get("kept"),
        "sizes": sizes,
        "left_out": _excerpts(left_out.groupby("split").head(_SHOWN).sort_values(["split", "text"]), "split", "label"),
        "training": {k: v for k, v in training_record(sentry).items() if k not in _UNLISTED and v not in (None, [])},
    }
    if evaluation:
        parts |= _measured(sentry, evaluation)
    template = (Path(__file__).parent / "templates" / "sentry.html").read_text(encoding="utf-8")
    return Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(template).render(parts)


def rates(summary: pd.DataFrame, *by: str) -> pd.DataFrame:
    """A summary of detection, with the number of rows behind each rate."""
    metrics = [metric for metric in ("FPR", "TPR", "AUC", "flagged", "abstained") if metric in set(summary["metric"])]
    table = pivot(summary, by or ["detector"], metrics).drop(columns="n")
    for name, metric in {"benign": "FPR", "to flag": "TPR", "rows": "flagged"}.items():
        if metric in metrics:
            table[name] = list(summary["n"][summary["metric"] == metric])
    return table.drop(columns="detector", errors="ignore")


def by_label(evaluation: Evaluation) -> pd.DataFrame:
    """The TPR for each of several labels to flag, at their one threshold. It is empty if there is one label."""
    rows = evaluation.rows
    if "class" not in rows or not rows["label"].any():
        return evaluation.summary[:0]
    return summarise_detection(rows[rows["label"] == 1], ["class"]).query("metric == 'TPR'")


def _checks(training: dict[str, Any]) -> pd.DataFrame:
    def share(flagged: int, n: int) -> str:
        value, low, high, _ = rate([1] * flagged + [0] * (n - flagged))
        return f"{100 * value:.1f} [{100 * low:.1f}, {100 * high:.1f}]"

    return pd.DataFrame(
        {"claims": name, "n": found["n"], "AUC of the base": found["base"], "AUC of the adapter": found["adapter"]}
        | {"FPR (%)": share(*found["flagged"][0]), "TPR (%)": share(*found["flagged"][1])}
        for name, found in training.get("checks", {}).items()
    )


def _measured(sentry: Sentry, evaluation: Evaluation) -> dict[str, Any]:
    from .. import plots

    rows = evaluation.rows
    figures = {}
    title = f"{len(rows):,} test rows"
    if rows["label"].nunique() == 2:
        figures["The ROC"] = plots.roc(rows, fpr=sentry.certificate.fpr if sentry.certificate else 0.01, title=title)
    named = rows.assign(row=rows["label"].map({0: "benign", 1: "to flag"})).sort_values("label")
    figures["Scores and the threshold"] = plots.histogram(named, hue="row", threshold=sentry.threshold, title=title)
    lengths = pd.qcut(rows["text"].str.len(), 3, duplicates="drop")
    spans = (
        rows["text"]
        .str.len()
        .groupby(lengths, observed=True, dropna=False)
        .transform(lambda n: f"{n.min()} to {n.max()}")
    )
    by_length = rows.assign(characters=spans).iloc[rows["text"].str.len().argsort()]
    tables = {"By length": rates(summarise_detection(by_length, ["characters"]), "characters")}
    if "by" in rows:
        tables["By kind"] = rates(evaluation.by_kind.sort_values("by", kind="stable"), "by").rename(
            columns={"by": "kind"}
        )
    labels = by_label(evaluation)
    if len(labels):
        tables["By label"] = rates(labels, "class").rename(columns={"class": "label"})
    if "group" in rows:
        largest = rows[rows["group"].isin(rows["group"].value_counts().index[:_SHOWN])]
        within = largest.rename(columns={"group": "group "})  # within one group, its rows are all there is to count
        tables["Within the largest groups"] = rates(summarise_detection(within, ["group "]), "group ")
    wrong = rows[rows["flagged"] != rows["label"].astype(bool)].sort_values("score")
    return {
        "overall": rates(evaluation.summary),
        "grouped": "group" in rows,
        "shift": evaluation.shift,
        "figures": {name: base64.b64encode(render(figure, "png", 150)).decode() for name, figure in figures.items()},
        "tables": tables,
        "mistakes": {
            "False alarms": _excerpts(wrong[wrong["label"] == 0][::-1][:_SHOWN], "score"),
            "Misses": _excerpts(wrong[wrong["label"] == 1][:_SHOWN], "score", "abstained"),
        },
    }


def _excerpts(rows: pd.DataFrame, *columns: str) -> pd.DataFrame:
    table = rows[[column for column in ("place", *columns, "context", "text") if column in rows]].round(4)
    return table.map(
        lambda cell: f"{cell[:_CHARACTERS]}…" if isinstance(cell, str) and len(cell) > _CHARACTERS else cell
    )
