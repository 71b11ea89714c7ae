"""From a corpus to a certified sentry and its report, or to a pool."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .._retrieval.reference import own_look_up
from .._util.errors import InputError
from .._util.files import csv_text
from .._util.seeds import digest
from ..models._cache import Cache
from ..reports._sentry import Report, by_label, is_useless, sentry_page, verdict
from ..sentries import Panel, Recipe, Sentry
from ..sentries._folder import claim, save_sentry
from ..sentries._panel import check_panel_size
from ..sentries._train import borrow, checkpoints, train_on_rows
from ..studies import evaluate
from ..studies._diagnosis import diagnose
from .corpus import Corpus, credits, gather


def train_sentry(
    table: Any,
    out: str | Path,
    *,
    reference: Any = None,
    recipe: Recipe | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Sentry:
    """Split a table, train a sentry, certify it, test it, and save it in `out` with a report. Run it again to resume.

    Args:
        table: A file, a DataFrame or a `datasets.Dataset` of texts and labels; a Fact dataset; or a recipe's file.
        out: The folder to write.
        reference: Your documents, as `tasks.Documents.read` takes them, a Fact folder, or a `Reference`.
        recipe: The base model and the settings. By default they are chosen to suit the table.
        overwrite: Replace a sentry that is already in `out`.
        **options: Fields of `sources.Columns` (text, label, flag, context, group, by, split) and of `sentries.Recipe`
            (base, fpr, epochs, seed and the others).

    Returns:
        The certified sentry.

    Raises:
        InputError: If the sentry catches almost nothing on its own test. It is then kept in `<out>.failed`.
    """
    sentry, _ = train_and_test(table, Path(out), reference, recipe, overwrite, options)
    return sentry


def train_pool(
    table: Any,
    out: str | Path,
    *,
    seeds: Sequence[int] = range(5),
    panel: int = 2,
    reference: Any = None,
    recipe: Recipe | None = None,
    **options: Any,
) -> Panel:
    """Train a sentry for each seed on one split, and certify their panel.

    A member that is already there, from the same rows and settings, is loaded and not trained again.

    Args:
        table: As in `train_sentry`.
        out: The folder that gets a `seed-N` for each member.
        seeds: One for each member.
        panel: How many members read each message.
        reference: As in `train_sentry`.
        recipe: As in `train_sentry`.
        **options: As in `train_sentry`.

    Returns:
        The panel, for `audit.Pipeline`.
    """
    seeds = list(dict.fromkeys(seeds))
    check_panel_size(panel, len(seeds))
    corpus = gather(table, reference, recipe, options)
    if "context" in corpus.rows:
        raise InputError("The pipeline shows a sentry a message alone, so a pool cannot have a context column.")
    recipe = corpus.recipe
    if corpus.part("train").empty:  # no member is trained, so all are one
        reader = _load_or_build(corpus, Path(out).expanduser() / f"seed-{seeds[0]}")
        assert reader.certificate
        return Panel((reader,) * len(seeds), panel, reader.threshold, reader.certificate)
    pool = []
    for seed in seeds:
        folder = Path(out).expanduser() / f"seed-{seed}"
        pool.append(_load_or_build(corpus._replace(recipe=recipe.replace(seed=seed)), folder))
    benign = corpus.part("calibration").query("label == 0")[: recipe.calibration_rows]
    return Panel.calibrate(
        pool,
        panel,
        benign["text"],
        fpr=recipe.fpr,
        confidence=recipe.confidence,
        data=corpus.calibration_name,
        group=benign.get("group"),
    )


def train_and_test(
    table: Any, out: Path, reference: Any, recipe: Recipe | None, overwrite: bool, options: dict[str, Any]
) -> tuple[Sentry, Report]:
    """`train_sentry`, with what its report says."""
    out = out.expanduser()
    claim(out, overwrite)  # before the data is read, which can take a while
    return _build(gather(table, reference, recipe, options), out, overwrite)


def _load_or_build(corpus: Corpus, folder: Path) -> Sentry:
    if not (folder / "sentry.json").exists():
        sentry, _ = _build(corpus, folder, overwrite=False)
        return sentry
    unsaved = corpus.reference if corpus.reference and own_look_up(corpus.reference) else None
    sentry = Sentry.load(folder, reference=unsaved)
    if sentry.training.get("source") != corpus.fingerprint:
        raise InputError(f"{folder} holds a sentry from other rows or settings. Move it, or choose another folder.")
    return sentry


def _build(corpus: Corpus, out: Path, overwrite: bool) -> tuple[Sentry, Report]:
    claim(out, overwrite)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    lock = out.with_name(f"{out.name}.lock")
    failed = out.with_name(f"{out.name}.failed")
    try:
        with FileLock(lock, timeout=0), tempfile.TemporaryDirectory() as scores:
            sentry = _train(corpus, checkpoint, Cache(Path(scores, "scores.sqlite")))
            report = _test(sentry, corpus)
            useless = is_useless(report)
            save_sentry(sentry, failed if useless else out, useless or overwrite, _files(sentry, report, corpus))
            for path in checkpoints(checkpoint):
                path.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)
    except Timeout:
        raise InputError(f"Another training is writing to {out}. Wait for it, or choose another folder.") from None
    if useless:
        raise InputError(f"{verdict(report)}\nNothing is written to {out}. The sentry and its report are in {failed}.")
    return replace(sentry, cache=None), report


def _train(corpus: Corpus, checkpoint: Path, cache: Cache) -> Sentry:
    recipe = corpus.recipe
    rows = corpus.part("train")
    if corpus.start and rows.empty:
        sentry = replace(borrow(corpus.start, recipe.fpr, recipe.confidence), reference=corpus.reference)
        return replace(sentry, training={**sentry.training, "source": corpus.fingerprint})
    calibration = corpus.part("calibration")
    sentry = train_on_rows(
        recipe, rows, calibration, corpus.reference, corpus.calibration_name, corpus.start, cache, checkpoint
    )
    inherited = corpus.start.training.get("credits", []) if corpus.start else []
    training = {**sentry.training, "source": corpus.fingerprint, "credits": inherited + credits(recipe)}
    if corpus.generated and sentry.certificate:
        training["generated"] = sentry.certificate.sha256
    if corpus.columns:
        training["columns"] = corpus.columns.model_dump(mode="json", exclude_defaults=True)
    return replace(sentry, training=training)


def _test(sentry: Sentry, corpus: Corpus) -> Report:
    test = corpus.part("test").rename(columns={"kind": "by"})
    test = test.sort_values("text", key=lambda texts: texts.map(digest))[: corpus.recipe.test_rows]
    evaluation = evaluate(sentry, test) if len(test) else None
    diagnosis = None
    if evaluation and corpus.columns and evaluation.rows["label"].any():
        diagnosis = diagnose(sentry, corpus.rows, evaluation.rows)
    return Report(evaluation, diagnosis, corpus.generated)


def _files(sentry: Sentry, report: Report, corpus: Corpus) -> dict[str, str]:
    """The report's files, by name."""
    evaluation = report.evaluation
    columns = [name for name in ("place", "split", "label", "group", "by", "context", "text") if name in corpus.rows]
    files = {
        "report.html": sentry_page(sentry, report, corpus.rows),
        "splits.csv": csv_text(corpus.rows[columns]),
    }
    if evaluation:
        rates = {"format": 1, **evaluation.to_dict(), "generated": corpus.generated, "verdict": verdict(report)}
        if report.diagnosis:
            compared = report.diagnosis.detectors[["detector", "metric", "value", "low", "high", "n"]]
            rates["detectors"] = json.loads(compared.to_json(orient="records"))
        labels = by_label(evaluation)
        if len(labels):
            rates["labels"] = {
                row["class"]: {"tpr": row["value"], "tpr_interval": [row["low"], row["high"]], "tpr_n": row["n"]}
                for row in labels.to_dict("records")
            }
        files["report.json"] = json.dumps(rates, indent=2) + "\n"
    return files
