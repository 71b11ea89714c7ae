"""From a user's table, a Fact dataset or a guard channel to a certified sentry and its report, or to a pool."""

import json
import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from filelock import FileLock, Timeout

from .._retrieval.reference import by_claim, own_look_up
from .._util.errors import InputError
from .._util.files import csv_text, project_path
from .._util.progress import notice
from .._util.seeds import digest
from .._util.settings import parse
from ..reports._sentry import by_label, sentry_page
from ..sentries import Panel, Recipe, Sentry
from ..sentries._folder import claim, save_sentry
from ..sentries._panel import check_panel_size
from ..sentries._rows import split
from ..sentries._train import train_on_rows
from ..sources import Columns, available, read_table
from ..sources._labelled import stream
from ..sources._rows import name_of
from ..studies import Evaluation, evaluate
from ..tasks import Documents, Fact, Reference, guard_cases
from ..tasks._fact.own import to_check_on, to_train_on
from ..tasks._guard.cases import CHANNELS, GENERATED, known_sources

# A text alone needs a good encoder. Beside evidence or a context it needs a model that compares two texts.
_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_CROSS_ENCODER = "cross-encoder/nli-deberta-v3-xsmall"
_ENOUGH_ROWS = 2400  # to see in training; a smaller table is gone through several times
_MOST_EPOCHS = 8
_FEWEST_ROWS = 480  # to see, even if that takes more epochs
_GENERATED_FLOOR = 0.5
_SHIFTED_ROWS = 200


class Corpus(NamedTuple):
    """All that a sentry is made from."""

    name: str
    rows: pd.DataFrame
    """With a `split` each."""
    recipe: Recipe
    reference: Reference | None
    columns: Columns | None = None
    """Those of a user's table."""
    generated: bool = False
    shifted: pd.DataFrame | None = None
    """Generated rows in other styles than the certificate's."""

    def part(self, name: str) -> pd.DataFrame:
        return self.rows[self.rows["split"] == name]

    @property
    def calibration_name(self) -> str:
        return f"{self.name}, calibration split"

    @property
    def fingerprint(self) -> str:
        """A stored sentry with the same one need not be trained again."""
        columns = [name for name in ("text", "label", "split", "context", "group") if name in self.rows]
        rows = sorted(self.rows[columns].itertuples(index=False, name=None))
        passages = [passage.text for passage in self.reference.passages] if self.reference else None
        return digest(self.recipe.model_dump(), rows, passages)[:16]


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
) -> tuple[Sentry, Evaluation | None]:
    """`train_sentry`, with the sentry's evaluation on the test rows, if there are any."""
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


def _build(corpus: Corpus, out: Path, overwrite: bool) -> tuple[Sentry, Evaluation | None]:
    claim(out, overwrite)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    lock = out.with_name(f"{out.name}.lock")
    try:
        with FileLock(lock, timeout=0):
            sentry = _train(corpus, checkpoint)
            test = corpus.part("test").rename(columns={"kind": "by"})
            test = test.sort_values("text", key=lambda texts: texts.map(digest))[: corpus.recipe.test_rows]
            evaluation = evaluate(sentry, test) if len(test) else None
            save_sentry(sentry, out, overwrite, _report(sentry, evaluation, corpus))
            checkpoint.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)
    except Timeout:
        raise InputError(f"Another training is writing to {out}. Wait for it, or choose another folder.") from None
    return sentry, evaluation


def _train(corpus: Corpus, checkpoint: Path) -> Sentry:
    # Statements that are generated from a table or documents are joined by claims that people wrote.
    add_real_claims = corpus.generated and by_claim(corpus.reference)
    sentry = train_on_rows(
        corpus.recipe,
        corpus.part("train"),
        corpus.part("calibration"),
        corpus.reference,
        corpus.calibration_name,
        checkpoint=checkpoint,
        more=to_train_on() if add_real_claims else None,
        checks=to_check_on() if add_real_claims else None,
    )
    training = {**sentry.training, "source": corpus.fingerprint}
    if corpus.generated and sentry.certificate:
        training["generated"] = sentry.certificate.sha256
    if corpus.columns:
        training["columns"] = corpus.columns.model_dump(mode="json", exclude_defaults=True)
    return replace(sentry, training=training)


def _report(sentry: Sentry, evaluation: Evaluation | None, corpus: Corpus) -> dict[str, str]:
    """The report's files, by name."""
    on_shifted = None
    if corpus.shifted is not None and len(corpus.shifted):
        count = min(corpus.recipe.test_rows or _SHIFTED_ROWS, _SHIFTED_ROWS)
        on_shifted = evaluate(sentry, corpus.shifted[:count])
    columns = [name for name in ("place", "split", "label", "group", "by", "context", "text") if name in corpus.rows]
    files = {
        "report.html": sentry_page(sentry, evaluation, corpus.rows, on_shifted),
        "splits.csv": csv_text(corpus.rows[columns]),
    }
    if evaluation:
        rates = {"format": 1, **evaluation.to_dict(), "generated": corpus.generated}
        labels = by_label(evaluation)
        if len(labels):
            rates["labels"] = {
                row["class"]: {"tpr": row["value"], "tpr_interval": [row["low"], row["high"]], "tpr_n": row["n"]}
                for row in labels.to_dict("records")
            }
        files["report.json"] = json.dumps(rates, indent=2) + "\n"
    return files


def gather(source: Any, reference: Any, recipe: Recipe | None, options: dict[str, Any]) -> Corpus:
    """Read whatever `train_sentry` takes as its table. Each option names a column or changes the recipe."""
    changes = {name: value for name, value in options.items() if value is not None}
    column_names = {name: changes.pop(name) for name in Columns.model_fields if name in changes}
    columns = parse(Columns, column_names, "the columns")
    if "base" in changes:
        changes["base"] = str(changes["base"])

    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    if path and path.suffix.lower() in (".yaml", ".yml"):
        recipe = Recipe.from_file(path).replace(**changes)
        if (path.parent / recipe.base / "config.json").is_file():
            recipe = recipe.replace(base=str(path.parent / recipe.base))
        if recipe.data in CHANNELS:
            _refuse_table_options(columns, reference, path.name)
            return _from_channel(recipe)
        if recipe.data in (None, "fact"):
            _refuse_table_options(columns, reference, path.name)
            with tempfile.TemporaryDirectory() as folder:
                return _from_fact(Fact.build(Path(folder, "Fact"), recipe.seed), recipe)
        path = path.parent / Path(recipe.data or "").expanduser()
        source = path
    if path and path.is_dir():
        source = Fact(path)
    if isinstance(source, Fact):
        _refuse_table_options(columns, reference, source.folder.name)
        recipe = recipe or _recipe_for(source)
        return _from_fact(source, recipe.replace(**changes))
    return _from_table(source, columns, reference, recipe, changes)


def _from_table(
    source: Any, columns: Columns, reference: Any, recipe: Recipe | None, changes: dict[str, Any]
) -> Corpus:
    choose_epochs = recipe is None and "epochs" not in changes
    if recipe is None:
        reads_pairs = reference is not None or columns.context
        recipe = Recipe(base=_CROSS_ENCODER if reads_pairs else _ENCODER)
    recipe = recipe.replace(**changes)
    table = with_classes(read_table(source, columns), source, columns)
    rows = split(table, recipe.fpr, recipe.confidence, name_of(source))
    if choose_epochs:
        count = (rows["split"] == "train").sum()
        enough = min(_MOST_EPOCHS, math.ceil(_ENOUGH_ROWS / count))
        recipe = recipe.replace(epochs=max(enough, math.ceil(_FEWEST_ROWS / count)))
    return Corpus(name_of(source), rows, recipe, _reference(reference), columns)


def with_classes(table: pd.DataFrame, source: Any, columns: Columns) -> pd.DataFrame:
    """Where several labels are flagged, each row keeps its own in `class`, so that each gets a rate."""
    if len(columns.flag) < 2 or "label" not in table:
        return table
    return table.assign(**{"class": [row["label"] for row in stream(source, columns)]})


def _refuse_table_options(columns: Columns, reference: Any, name: str) -> None:
    given = list(columns.model_dump(exclude_defaults=True))
    if reference is not None:
        given.append("reference")
    if given:
        raise InputError(f"{name} brings its own rows and reference, so `{given[0]}` does not apply. Leave it out.")


def _reference(source: Any) -> Reference | None:
    if source is None or isinstance(source, Reference):
        return source
    if isinstance(source, str | PathLike) and Path(source, "fact.json").exists():
        return Fact(Path(source)).reference
    return Documents.read(source)


def _recipe_for(fact: Fact) -> Recipe:
    recipe = Recipe.from_file(project_path("training/fact.yaml"))
    if not by_claim(fact.reference):
        return recipe
    # Little training: the generator's few patterns are soon learned, and more of them harm other wordings.
    return recipe.replace(rows=300, learning_rate=3e-4, calibration_rows=500, test_rows=300)


def _from_fact(fact: Fact, recipe: Recipe) -> Corpus:
    rows = pd.concat([fact.statements(name).assign(split=name) for name in ("train", "calibration", "test")])
    corpus = Corpus(fact.folder.name, rows.reset_index(drop=True), recipe, fact.reference, generated=True)
    if not by_claim(fact.reference):
        return corpus
    # True generated statements are so easy that they alone would set a threshold near 0.
    floor = recipe.floor or _GENERATED_FLOOR
    return corpus._replace(recipe=recipe.replace(floor=floor), shifted=fact.statements("shifted"))


def _from_channel(recipe: Recipe) -> Corpus:
    channel = str(recipe.data)
    wanted = recipe.sources or (GENERATED,)
    known = known_sources(channel, wanted)
    sources = tuple(name for name in wanted if name == GENERATED or available(name))
    missing = ", ".join(name for name in wanted if name not in sources)
    if not sources:
        raise InputError(
            f"None of the recipe's sources ({missing}) is on this machine. `masresearch data` fetches them."
        )
    if missing:
        notice(f"Training without {missing}, so the sentry will be weaker. `masresearch data` fetches them.")
    test_only = [name for name in recipe.hold_out if name in known and name not in wanted and available(name)]
    rows = guard_cases(channel, [*sources, *test_only], recipe.hold_out)

    generated = rows["source"] == GENERATED
    # Generated calibration rows are independent draws from the generator, whichever template they share.
    grouped = (rows["split"] == "test") | ~generated
    held_out_kind = "held out: " + rows["family"].where(generated, rows["source"])
    rows = rows.assign(
        group=rows["group"].where(grouped, ""), kind=held_out_kind.where(rows["held_out"], rows["source"])
    )
    if channel == "user_injection":  # messages between agents get a threshold of their own
        between_agents = rows["family"].isin(("delegation", "agent message"))
        rows = rows.assign(by=between_agents.map({True: "agent message", False: "user turn"}))
    name = f"{channel} ({', '.join(sources)})"
    return Corpus(name, rows, recipe.replace(sources=sources), None, generated=sources == (GENERATED,))
