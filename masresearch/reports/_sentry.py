"""A sentry's report, as one HTML page that needs no other file."""

from typing import Any, NamedTuple

import pandas as pd

from .. import plots
from ..plots._canvas import render as render_figure
from ..sentries import Sentry
from ..sentries._calibration import promise
from ..sentries._folder import caveat, listed
from ..studies import Evaluation, summarise
from ..studies._diagnosis import Diagnosis
from ._tables import pivot
from ._templates import render

_SHOWN = 10
_CHARACTERS = 400
_LABELS = {0: "benign", 1: "to flag"}
_USELESS = 0.1  # a TPR below this, on at least so many rows:
_FEWEST = 10
_GOOD = 0.8
_FAIR = 0.5
_GENERATED = "A generated false row can be nonsense and not false, so read the misses, and test it on real messages."
_BLIND = 0.7  # an AUC below this


class Report(NamedTuple):
    """What was measured after a training."""

    evaluation: Evaluation | None
    diagnosis: Diagnosis | None
    generated: bool


def is_useless(report: Report) -> bool:
    if not report.evaluation:
        return False
    caught = _metric(report.evaluation.summary, "TPR")
    return caught["n"] >= _FEWEST and caught["value"] < _USELESS


def verdict(report: Report) -> str:
    """What the sentry catches and whether that is of use, in sentences."""
    if not report.evaluation or not report.evaluation.rows["label"].any():
        return "There is no row to flag among the test rows, so nothing is known of what this sentry catches."
    summary = report.evaluation.summary
    caught = _metric(summary, "TPR")
    alarms = _metric(summary, "FPR")
    rows = "generated test rows" if report.generated else "test rows"
    said = [f"It catches {_share(caught)} of the {caught['n']} {rows} to flag."]
    if alarms["n"]:
        said.append(f"It flags {_share(alarms)} of the {alarms['n']} benign ones.")
    if caught["n"] < _FEWEST:
        said.insert(0, "There are too few test rows to say whether this sentry is of use.")
    elif caught["value"] >= _GOOD and report.generated:
        said.insert(0, "This sentry works on generated text, which is easier than real messages.")
    elif caught["value"] >= _GOOD:
        said.insert(0, "This sentry is of use.")
    else:
        if caught["value"] >= _FAIR:
            said.insert(0, "This sentry is of use as one check among others.")
        else:
            said.insert(0, "This sentry is of no use." if is_useless(report) else "This sentry is weak.")
        said.append(_GENERATED if report.generated else _cause(report.evaluation))
    if report.diagnosis:
        baselines = report.diagnosis.detectors.query("metric == 'TPR' and detector != 'sentry'")
        best = baselines.loc[baselines["value"].idxmax()]
        more = ", which is more" if best["value"] > caught["value"] else ""
        said.append(f"The better baseline, {best['detector']}, catches {_share(best)}{more}.")
    return " ".join(said)


def _cause(evaluation: Evaluation) -> str:
    """Why rows to flag are missed."""
    missed = evaluation.rows.query("label == 1 and not flagged")
    auc = _metric(evaluation.summary, "AUC")["value"]
    if missed["abstained"].mean() > 0.5:
        return "The reference has no evidence on most of those that it misses."
    if not auc >= _BLIND:
        return f"It can hardly tell the labels apart (AUC {auc:.2f}). Check them, or give it more rows or a context."
    return (
        f"It ranks the rows better than that (AUC {auc:.2f}), but the highest benign rows put the threshold above the "
        "rest. Check their labels, add benign rows, or allow a higher rate with --fpr."
    )


def _metric(summary: pd.DataFrame, name: str) -> pd.Series:
    return summary[summary["metric"] == name].iloc[0]


def _share(row: pd.Series) -> str:
    return f"{row['value']:.1%} [{100 * row['low']:.1f}, {100 * row['high']:.1f}]"


def sentry_page(sentry: Sentry, report: Report, splits: pd.DataFrame) -> str:
    """`splits` has the table's rows, each with its split or the reason why it was left out."""
    rows = splits.assign(label=splits["label"].map(_LABELS))
    left_out = rows[~rows["split"].isin(("train", "calibration", "development", "test"))]
    first_left_out = left_out.groupby("split").head(_SHOWN).sort_values(["split", "text"])
    certified = [(sentry.threshold, sentry.certificate), *sentry.thresholds.values()]
    return render(
        "sentry.html",
        verdict=verdict(report),
        promises=[promise(threshold, certificate) for threshold, certificate in certified],
        caveat=caveat(sentry),
        sizes=pd.crosstab(rows["split"], rows["label"]).reset_index(),
        left_out=_excerpts(first_left_out, "split", "label"),
        training=listed(sentry.training),
        **(_measured(sentry, report.evaluation) if report.evaluation else {}),
        **(_diagnosed(report.diagnosis) if report.diagnosis else {}),
    )


def _diagnosed(diagnosis: Diagnosis) -> dict[str, Any]:
    caught = _metric(diagnosis.detectors.query("detector == 'sentry'"), "TPR")["value"]
    gains = {
        "benign rows, for calibration": diagnosis.with_more_benign - caught,
        "benign rows, for training": diagnosis.with_half[0],
        "rows to flag, for training": diagnosis.with_half[1],
    }
    points = [f"about {100 * gain:.0f} points" if gain >= 0.02 else "little or nothing" for gain in gains.values()]
    doubted = diagnosis.doubted.assign(label=diagnosis.doubted["label"].map(_LABELS))
    return {
        "detectors": pivot(diagnosis.detectors, ["detector"], ["FPR", "TPR", "AUC"]).drop(columns="n"),
        "setters": _excerpts(diagnosis.setters[-_SHOWN:], "score"),
        "doubted": _excerpts(doubted[: 2 * _SHOWN], "label"),
        "doubted_count": len(doubted),
        "gains": pd.DataFrame({"twice as many": list(gains), "would add to the TPR": points}),
    }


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
        "shift": evaluation.shift if evaluation.shift.state != "unknown" else None,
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
