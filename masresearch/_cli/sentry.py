"""`masresearch sentry …`. Each command imports what it needs, so that `--help` is quick."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._util.errors import InputError
from .._util.settings import parse

if TYPE_CHECKING:
    from ..sentries import Sentry, Verdict
    from ..sources import Columns
    from ..studies import Evaluation

app = typer.Typer(no_args_is_help=True, help="Train, calibrate and use sentries.")

_Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The sentry's folder, or its name on the hub.")]
_Table = Annotated[Path, typer.Argument(help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx.")]
_Out = Annotated[Path, typer.Option(help="The folder to write.")]
_Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is in --out.")]
_Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_Fpr = Annotated[float | None, typer.Option(help="The false-positive rate to certify, as a share: 0.01 is 1%.")]
_Seed = Annotated[int | None, typer.Option(min=0)]


def _column(help: str) -> Any:
    return typer.Option(help=help, metavar="COLUMN", rich_help_panel="Columns")


_Text = Annotated[str | None, _column("The text, if it is not called text.")]
_Label = Annotated[str | None, _column("The label, if it is not called label.")]
_Context = Annotated[str | None, _column("What to read beside the text, such as the user's request.")]
_Group = Annotated[str | None, _column("Rows that belong together. They share a split, and count once.")]
_By = Annotated[str | None, _column("Kinds of traffic, each with its own rates and threshold.")]
_Flag = Annotated[
    list[str] | None,
    typer.Option(
        help="The label to flag, if not 1, true or yes. Repeatable.", metavar="LABEL", rich_help_panel="Columns"
    ),
]


@app.command()
def train(
    table: Annotated[Path, typer.Argument(help="A table with text and label, a Fact folder, or a recipe (YAML).")],
    out: _Out,
    fpr: _Fpr = None,
    base: Annotated[str | None, typer.Option(help="A Hugging Face model, or its folder.")] = None,
    reference: Annotated[Path | None, typer.Option(help="Your documents: a folder, a file or a table.")] = None,
    epochs: int | None = None,
    seed: _Seed = None,
    overwrite: _Overwrite = False,
    text: _Text = None,
    label: _Label = None,
    flag: _Flag = None,
    context: _Context = None,
    group: _Group = None,
    by: _By = None,
    split: Annotated[str | None, _column("Your own split: train, calibration and test.")] = None,
) -> None:
    """Train a sentry, certify it, and write its report. Run it again to resume."""
    from .._project.sentry_training import train_and_test
    from ..reports._sentry import verdict

    settings = {"fpr": fpr, "base": base, "epochs": epochs, "seed": seed}
    columns = {"text": text, "label": label, "flag": flag, "context": context, "group": group, "by": by, "split": split}
    sentry, report = train_and_test(table, out, reference, None, overwrite, {**settings, **columns})
    print(f"{verdict(report)}\n")
    _print_promises(sentry)
    if report.evaluation:
        _print_rates(report.evaluation)
    print(f"Report: {out / 'report.html'}")


@app.command()
def facts(
    source: Annotated[Path, typer.Argument(help="A table of entities and attributes, or documents.")],
    out: _Out,
    entity: Annotated[str | None, typer.Option(help="The column of names.", metavar="COLUMN")] = None,
    documents: Annotated[bool, typer.Option("--documents", help="The table's text column holds documents.")] = False,
    writer: Annotated[str | None, typer.Option(help="A local model that rewords statements.", metavar="MODEL")] = None,
    seed: _Seed = None,
    overwrite: _Overwrite = False,
) -> None:
    """Generate a Fact dataset for your own domain. `sentry train` takes its folder."""
    from .._retrieval.files import KINDS
    from ..models import Model
    from ..tasks import Fact

    options: dict[str, Any] = {"seed": seed or 0, "overwrite": overwrite, "writer": Model(writer) if writer else None}
    if documents or source.is_dir() or (source.suffix.lower() in KINDS and not entity):
        Fact.from_documents(source, out, **options)
    else:
        Fact.from_table(source, out, entity=entity, **options)
    print(out)


@app.command()
def calibrate(
    folder: _Folder,
    table: _Table,
    out: _Out,
    fpr: _Fpr = None,
    int8: Annotated[bool, typer.Option("--int8", help="Quantise it first, for speed on a CPU.")] = False,
    overwrite: _Overwrite = False,
    text: _Text = None,
    label: _Label = None,
    flag: _Flag = None,
    context: _Context = None,
    group: _Group = None,
    by: _By = None,
) -> None:
    """Certify a sentry on your benign traffic, with no training. If the table has labels, its benign rows are used."""
    from .._util.progress import notice
    from ..sentries import Sentry
    from ..sentries._folder import claim
    from ..sources import read_table

    sentry = Sentry.load(folder)
    claim(out, overwrite)
    columns = _columns(sentry, table, text=text, label=label, flag=flag, context=context, group=group, by=by)
    rows = read_table(table, columns, labelled=bool(label or flag))
    if "label" in rows and rows["label"].any():
        notice(f"{rows['label'].sum()} rows are left out, because their label is one to flag.")
        rows = rows[rows["label"] == 0]
    options: dict[str, Any] = {name: rows[name] for name in ("context", "group", "by") if name in rows}
    if sentry.certificate and sentry.training.get("borrowed") != sentry.certificate.sha256:
        options.update(fpr=sentry.certificate.fpr, confidence=sentry.certificate.confidence)
    if fpr is not None:
        options["fpr"] = fpr
    sentry = sentry.calibrate(rows["text"], data=table.name, int8=int8, **options)
    sentry.save(out, overwrite=overwrite)
    _print_promises(sentry)


@app.command()
def evaluate(
    folder: _Folder,
    table: _Table,
    as_json: _Json = False,
    text: _Text = None,
    label: _Label = None,
    flag: _Flag = None,
    context: _Context = None,
    group: _Group = None,
    by: _By = None,
) -> None:
    """Rates with intervals, and whether the certificate applies to this table. Labels are optional."""
    from .. import studies
    from .._project.corpus import with_classes
    from ..sentries import Sentry
    from ..sources import read_table

    sentry = Sentry.load(folder)
    columns = _columns(sentry, table, text=text, label=label, flag=flag, context=context, group=group, by=by)
    rows = read_table(table, columns, labelled=bool(label or flag))
    evaluation = studies.evaluate(sentry, with_classes(rows, table, columns))
    if as_json:
        print(json.dumps({"threshold": sentry.threshold, **evaluation.to_dict()}, allow_nan=False))
    else:
        _print_rates(evaluation)


@app.command()
def check(
    folder: _Folder, table: _Table, as_json: _Json = False, text: _Text = None, context: _Context = None, by: _By = None
) -> None:
    """A line for each row: its score and verdict, and if it is flagged, the spans and the evidence. It streams."""
    from ..sentries import Monitor, Sentry
    from ..sources._labelled import stream

    sentry = Sentry.load(folder)
    columns = _columns(sentry, table, text=text, context=context, by=by)
    monitor = Monitor(sentry)
    number = 0
    for rows in _chunks(stream(table, columns, strip=False)):  # spans count from the cell's start
        beside = {name: [row[name] for row in rows] for name in ("context", "by", "group") if name in rows[0]}
        texts = [row["text"] for row in rows]
        for said, verdict in zip(texts, monitor.check(texts, **beside), strict=True):
            number += 1
            print(_json_line(number, verdict) if as_json else _plain_line(number, verdict, said))
        sys.stdout.flush()


def _json_line(number: int, verdict: "Verdict") -> str:
    fields = {name: getattr(verdict, name) for name in ("score", "flagged", "abstained", "spans", "evidence")}
    return json.dumps({"row": number, **fields})


def _plain_line(number: int, verdict: "Verdict", text: str) -> str:
    from ..sentries._verdict import outcome

    fields = [str(number), f"{verdict.score:.4f}", outcome(verdict)]
    if verdict.flagged:
        # As repr, so that a text cannot add a line or a column, or steer the terminal.
        fields.append(" ".join(f"{start}-{end} {text[start:end]!r}" for start, end in verdict.spans))
        fields += map(repr, verdict.evidence)
    return "\t".join(fields)


def _chunks(rows: Iterable[dict[str, str]]) -> Iterator[list[dict[str, str]]]:
    """Enough rows to fill batches. The rows before a faulty one still get their verdicts."""
    chunk = []
    size = 0
    try:
        for row in rows:
            chunk.append(row)
            size += len(row["text"]) + len(row.get("context", ""))
            if len(chunk) >= 512 or size >= 200_000:
                yield chunk
                chunk = []
                size = 0
    except InputError:
        if chunk:
            yield chunk
        raise
    if chunk:
        yield chunk


def _columns(sentry: "Sentry", table: Path, **given: Any) -> "Columns":
    """The columns that are named, and otherwise those of the training table that this table has too."""
    from ..sources import Columns
    from ..sources._labelled import suited

    trained = parse(Columns, sentry.training.get("columns", {}), "sentry.json")
    if sentry.scorer.needs_context:
        trained = trained.replace(context=trained.context or "context")
    chosen = {name: value for name, value in given.items() if value}
    return suited(table, trained.replace(split=None, **chosen), set(chosen))


def _print_promises(sentry: "Sentry") -> None:
    from ..sentries._calibration import promise
    from ..sentries._folder import caveat

    if caveat(sentry):
        print(f"{caveat(sentry)}\n")
    for threshold, certificate in [(sentry.threshold, sentry.certificate), *sentry.thresholds.values()]:
        print(promise(threshold, certificate))


def _print_rates(evaluation: "Evaluation") -> None:
    from ..reports._sentry import by_label, rates

    print(f"\n{rates(evaluation.summary).to_string(index=False)}\n")
    if len(evaluation.by_kind):
        print(f"{rates(evaluation.by_kind, 'by').to_string(index=False)}\n")
    labels = by_label(evaluation)
    if len(labels):
        print(f"{rates(labels, 'class').to_string(index=False)}\n")
    print(evaluation.shift)
