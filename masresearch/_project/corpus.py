"""All that a sentry is made from: a user's table, a Fact dataset, or the public sets that a shipped recipe names."""

import math
import tempfile
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from .._retrieval.reference import by_claim
from .._util.errors import InputError
from .._util.files import project_path
from .._util.progress import notice
from .._util.seeds import digest
from .._util.settings import parse
from ..sentries import Recipe, Sentry
from ..sentries._rows import split
from ..sources import Columns, available, read_table
from ..sources._labelled import stream
from ..sources._rows import name_of
from ..sources._upstream import sources_of
from ..tasks import Documents, Fact, Reference, guard_cases
from ..tasks._claims import claim_cases
from ..tasks._guard.cases import CHANNELS, GENERATED, known_sources

GROUNDING = "grounding"
# A text alone needs a good encoder. Beside evidence or a context it needs a model that compares two texts.
_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_CROSS_ENCODER = "cross-encoder/nli-deberta-v3-xsmall"
_ENOUGH_ROWS = 2400  # to see in training; a smaller table is gone through several times
_MOST_EPOCHS = 8
_FEWEST_ROWS = 480  # to see, even if that takes more epochs
_GENERATED_TEST_ROWS = 200
_GENTLE = 2e-4  # the learning rate of a reader that is already good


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
    start: Sentry | None = None
    """The sentry to go on from. With no rows to train on, it is used as it is."""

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
        return digest(self.recipe.identity(), rows, passages)[:16]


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
        if recipe.data == GROUNDING:
            _refuse_table_options(columns, reference, path.name)
            return Corpus(", ".join(recipe.sources), claim_cases(recipe.sources), recipe, None)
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
        if by_claim(source.reference):
            return _from_own_facts(source, recipe, changes)
        recipe = recipe or Recipe.from_file(project_path("training/fact.yaml"))
        return _from_fact(source, recipe.replace(**changes))
    return _from_table(source, columns, _reference(reference), recipe, changes)


def _from_table(
    source: Any, columns: Columns, reference: Reference | None, recipe: Recipe | None, changes: dict[str, Any]
) -> Corpus:
    choose_epochs = recipe is None and "epochs" not in changes
    start = None
    if recipe is None and by_claim(reference) and not (columns.context or {"base", "rank"} & changes.keys()):
        start = Sentry.load(GROUNDING)
        recipe = _recipe_of(start).replace(learning_rate=_GENTLE)
        choose_epochs = False
    elif recipe is None:
        reads_pairs = reference is not None or columns.context
        recipe = Recipe(base=_CROSS_ENCODER if reads_pairs else _ENCODER)
    recipe = recipe.replace(**changes)
    table = with_classes(read_table(source, columns), source, columns)
    rows = split(table, recipe.fpr, recipe.confidence, name_of(source))
    if choose_epochs:
        count = (rows["split"] == "train").sum()
        enough = min(_MOST_EPOCHS, math.ceil(_ENOUGH_ROWS / count))
        recipe = recipe.replace(epochs=max(enough, math.ceil(_FEWEST_ROWS / count)))
    return Corpus(name_of(source), rows, recipe, reference, columns, start=start)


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


def _recipe_of(reader: Sentry) -> Recipe:
    return Recipe(base=reader.base, revision=reader.revision, rank=reader.training["rank"])


def _from_fact(fact: Fact, recipe: Recipe) -> Corpus:
    rows = pd.concat([fact.statements(name).assign(split=name) for name in ("train", "calibration", "test")])
    return Corpus(fact.folder.name, rows.reset_index(drop=True), recipe, fact.reference, generated=True)


def _from_own_facts(fact: Fact, given: Recipe | None, changes: dict[str, Any]) -> Corpus:
    """Generated statements teach a reader nothing, and are too easy to set its threshold. They only test it."""
    reader = Sentry.load(GROUNDING)
    assert reader.certificate
    recipe = given or _recipe_of(reader).replace(fpr=reader.certificate.fpr)
    recipe = recipe.replace(**changes)
    if recipe.base != reader.base:
        notice(
            f"A table or documents are read by `{GROUNDING}`, so {recipe.base} is not used. "
            "Sentry.untrained(base, fact.reference) reads with another model."
        )
    recipe = recipe.replace(test_rows=recipe.test_rows or _GENERATED_TEST_ROWS)
    rows = fact.statements("test").assign(split="test")
    return Corpus(fact.folder.name, rows, recipe, fact.reference, generated=True, start=reader)


def credits(recipe: Recipe) -> list[str]:
    """The authors and the licence of each public set that a recipe names."""
    public = [name for name in recipe.sources if name != GENERATED]
    return [f"{name} ({source.authors}): {source.licence}" for name in public for source in sources_of(name)]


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
    if channel == "tool_result_injection" and not recipe.tags:  # a classifier of whole texts reads them alone
        rows = rows.drop(columns=["context", "span"])
    name = f"{channel} ({', '.join(sources)})"
    return Corpus(name, rows, recipe.replace(sources=sources), None, generated=sources == (GENERATED,))
