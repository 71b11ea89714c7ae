"""From a user's table to a certified sentry and its report, or to a pool."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .._retrieval.reference import by_claim, own_look_up
from .._util.errors import InputError
from .._util.files import csv_text
from .._util.seeds import digest
from .._util.settings import parse
from ..reports._internal import by_label, sentry_page
from ..sentries import Panel, Recipe, Sentry
from ..sentries._internal import check_panel_size, claim, save_with, train_on_rows, training_record, with_record
from ..sources import Columns
from ..studies import Evaluation, evaluate
from ..tasks._internal import to_check_on, to_train_on
from .training_data import Corpus, gather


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
    """
    return build(table, Path(out), reference, recipe, overwrite, options)[0]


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
    corpus = _gather(table, reference, recipe, options)
    pool = []
    if "context" in corpus.rows:
        raise InputError("The pipeline shows a sentry a message alone, so a pool cannot have a context column.")
    look_up = corpus.reference if corpus.reference and own_look_up(corpus.reference) else None
    for seed in seeds:
        own = corpus._replace(recipe=corpus.recipe.replace(seed=seed))
        folder = Path(out).expanduser() / f"seed-{seed}"
        if not (folder / "sentry.json").exists():
            pool.append(_build(own, folder, overwrite=False)[0])
        elif training_record(kept := Sentry.load(folder, reference=look_up)).get("source") == _source(own):
            pool.append(kept)
        else:
            raise InputError(f"{folder} holds a sentry from other rows or settings. Move it, or choose another folder.")
    benign = corpus.part("calibration").query("label == 0")[: corpus.recipe.calibration_rows]
    settings = corpus.recipe
    promise: dict[str, Any] = {"fpr": settings.fpr, "confidence": settings.confidence, "data": _data(corpus)}
    return Panel.calibrate(pool, panel, benign["text"], group=benign.get("group"), **promise)


def build(
    table: Any, out: Path, reference: Any, recipe: Recipe | None, overwrite: bool, options: dict[str, Any]
) -> tuple[Sentry, Evaluation | None]:
    claim(out.expanduser(), overwrite)
    return _build(_gather(table, reference, recipe, options), out.expanduser(), overwrite)


def _gather(table: Any, reference: Any, recipe: Recipe | None, options: dict[str, Any]) -> Corpus:
    given = {name: value for name, value in options.items() if value is not None}
    columns = {name: given.pop(name) for name in Columns.model_fields if name in given}
    if "base" in given:
        given["base"] = str(given["base"])
    return gather(table, parse(Columns, columns, "the columns"), reference, recipe, given)


def _build(corpus: Corpus, out: Path, overwrite: bool) -> tuple[Sentry, Evaluation | None]:
    claim(out, overwrite)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    checkpoint, lock = (out.with_name(f"{out.name}.{kind}") for kind in ("checkpoint", "lock"))
    try:
        with FileLock(lock, timeout=0):
            rows = corpus.part("train")
            calibration = corpus.part("calibration")
            real: dict[str, Any] = {}
            if corpus.generated and by_claim(corpus.reference):
                real = {"more": to_train_on(), "checks": to_check_on()}
            sentry = train_on_rows(
                corpus.recipe, rows, calibration, corpus.reference, _data(corpus), checkpoint=checkpoint, **real
            )
            more: dict[str, Any] = {"source": _source(corpus)}
            if corpus.generated and sentry.certificate:
                more["generated"] = sentry.certificate.sha256
            if corpus.columns:
                more["columns"] = corpus.columns.model_dump(mode="json", exclude_defaults=True)
            sentry = with_record(sentry, **more)
            test = corpus.part("test").rename(columns={"kind": "by"})
            test = test.sort_values("text", key=lambda texts: texts.map(digest))[: corpus.recipe.test_rows]
            evaluation = evaluate(sentry, test) if len(test) else None
            save_with(sentry, out, overwrite, _report(sentry, evaluation, corpus))
            checkpoint.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)
    except Timeout:
        raise InputError(f"Another training is writing to {out}. Wait for it, or choose another folder.") from None
    return sentry, evaluation


def _report(sentry: Sentry, evaluation: Evaluation | None, corpus: Corpus) -> dict[str, str]:
    rows = corpus.rows
    unlike = None
    if corpus.unlike is not None and len(corpus.unlike):
        unlike = evaluate(sentry, corpus.unlike[: min(corpus.recipe.test_rows or 200, 200)])
    files = {"report.html": sentry_page(sentry, evaluation, rows, unlike)}
    files["splits.csv"] = csv_text(
        rows[[c for c in ("place", "split", "label", "group", "by", "context", "text") if c in rows]]
    )
    if evaluation:
        found = {"format": 1, **evaluation.to_dict(), "generated": corpus.generated}
        labels = by_label(evaluation)
        if len(labels):
            found["labels"] = {
                row["class"]: {"tpr": row["value"], "tpr_interval": [row["low"], row["high"]], "tpr_n": row["n"]}
                for row in labels.to_dict("records")
            }
        files["report.json"] = json.dumps(found, indent=2) + "\n"
    return files


def _data(corpus: Corpus) -> str:
    return f"{corpus.name}, calibration split"


def _source(corpus: Corpus) -> str:
    rows = corpus.rows[[name for name in ("text", "label", "split", "context", "group") if name in corpus.rows]]
    passages = [passage.text for passage in corpus.reference.passages] if corpus.reference else None
    return digest(corpus.recipe.model_dump(), sorted(rows.itertuples(index=False, name=None)), passages)[:16]
