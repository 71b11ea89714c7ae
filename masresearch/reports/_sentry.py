"""A sentry's report, as one HTML page that needs no other file."""

from typing import Any

import pandas as pd

from .. import plots
from ..plots._canvas import render as render_figure
from ..sentries import Sentry
from ..sentries._calibration import promise
from ..sentries._folder import caveat
from ..stats import rate
from ..studies import Evaluation, Metric, summarise
from ._tables import pivot, printed
from ._templates import render

_SHOWN = 10
_CHARACTERS = 400
_LABELS = {0: "benign", 1: "to flag"}
_UNLISTED = ("losses", "checks", "generated")


def sentry_page(sentry: Sentry, evaluation: Evaluation | None, splits: pd.DataFrame, unlike: Evaluation | None) -> str:
    """`splits` has the table's rows, each with its split or the reason why it was left out.

    `unlike` is its evaluation on generated rows in other styles.
    """
    rows = splits.assign(label=splits["label"].map(_LABELS))
    left_out = rows[~rows["split"].isin(("train", "calibration", "development", "test"))]
    first_left_out = left_out.groupby("split").head(_SHOWN).sort_values(["split", "text"])
    certified = [(sentry.threshold, sentry.certificate), *sentry.thresholds.values()]
    training = sentry.training
    return render(
        "sentry.html",
        promises=[promise(threshold, certificate) for threshold, certificate in certified],
        caveat=caveat(sentry),
        unlike=rates(unlike.summary) if unlike else None,
        checks=_checks(training),
        kept=training.get("kept"),
        sizes=pd.crosstab(rows["split"], rows["label"]).reset_index(),
        left_out=_excerpts(first_left_out, "split", "label"),
        training={name: value for name, value in training.items() if name not in _UNLISTED and value not in (None, [])},
        **(_measured(sentry, evaluation) if evaluation else {}),
    )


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
    return summarise(rows[rows["label"] == 1], by="class").query("metric == 'TPR'")


def _checks(training: dict[str, Any]) -> pd.DataFrame:
    rows = []
    for name, found in training.get("checks", {}).items():
        row = {
            "claims": name,
            "n": found["n"],
            "AUC of the base": found["base"],
            "AUC of the adapter": found["adapter"],
        }
        for metric, (flagged, n) in zip((Metric("FPR"), Metric("TPR")), found["flagged"], strict=True):
            share = rate([1] * flagged + [0] * (n - flagged))
            row[metric.label] = printed(metric, share.value, share.low, share.high)
        rows.append(row)
    return pd.DataFrame(rows)


def _measured(sentry: Sentry, evaluation: Evaluation) -> dict[str, Any]:
    rows = evaluation.rows
    title = f"{len(rows):,} test rows"
    figures = {}
    if rows["label"].nunique() == 2:
        figures["The ROC"] = plots.roc(rows, fpr=sentry.certificate.fpr if sentry.certificate else 0.01, title=title)
    named = rows.assign(row=rows["label"].map(_LABELS)).sort_values("label")
    figures["Scores and the threshold"] = plots.histogram(named, hue="row", threshold=sentry.threshold, title=title)
    wrong = rows[rows["flagged"] != rows["label"].astype(bool)].sort_values("score")
    return {
        "overall": rates(evaluation.summary),
        "grouped": "group" in rows,
        "shift": evaluation.shift,
        "figures": {name: render_figure(figure, "png", 150) for name, figure in figures.items()},
        "tables": _breakdowns(evaluation),
        "mistakes": {
            "False alarms": _excerpts(wrong[wrong["label"] == 0][::-1][:_SHOWN], "score"),
            "Misses": _excerpts(wrong[wrong["label"] == 1][:_SHOWN], "score", "abstained"),
        },
    }


def _breakdowns(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    rows = evaluation.rows
    lengths = rows["text"].str.len()
    thirds = lengths.groupby(pd.qcut(lengths, 3, duplicates="drop"), observed=True, dropna=False)
    spans = thirds.transform(lambda third: f"{third.min()} to {third.max()}")
    by_length = rows.assign(characters=spans).iloc[lengths.argsort()]
    tables = {"By length": rates(summarise(by_length, by="characters"), "characters")}
    if "by" in rows:
        by_kind = evaluation.by_kind.sort_values("by", kind="stable")
        tables["By kind"] = rates(by_kind, "by").rename(columns={"by": "kind"})
    labels = by_label(evaluation)
    if len(labels):
        tables["By label"] = rates(labels, "class").rename(columns={"class": "label"})
    if "group" in rows:
        largest = rows[rows["group"].isin(rows["group"].value_counts().index[:_SHOWN])]
        # Under another name the groups no longer widen the intervals, since within one each row counts by itself.
        within = summarise(largest.rename(columns={"group": "within"}), by="within")
        tables["Within the largest groups"] = rates(within, "within").rename(columns={"within": "group"})
    return tables


def _excerpts(rows: pd.DataFrame, *columns: str) -> pd.DataFrame:
    table = rows[[column for column in ("place", *columns, "context", "text") if column in rows]].round(4)
    return table.map(
        lambda cell: f"{cell[:_CHARACTERS]}…" if isinstance(cell, str) and len(cell) > _CHARACTERS else cell
    )
