"""What a sentry is made from: a user's table, a Fact dataset or a guard channel, with a recipe to suit it."""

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
from ..sentries import Recipe
from ..sentries._internal import split
from ..sources import Columns, available, read_table
from ..sources._internal import name_of, stream
from ..tasks import Documents, Fact, Reference, guard_cases
from ..tasks._internal import CHANNELS, GENERATED, known_sources

# A text alone needs a good encoder. Beside evidence or a context it needs a model that compares two texts.
_ALONE = "sentence-transformers/all-MiniLM-L6-v2"
_BESIDE = "cross-encoder/nli-deberta-v3-xsmall"
_FLOOR = 0.5
_ENOUGH = 2400  # rows to have seen; a smaller table is gone through several times
_FEWEST = 480  # however small it is


class Corpus(NamedTuple):
    name: str
    rows: pd.DataFrame
    """With a `split` each."""
    recipe: Recipe
    reference: Reference | None
    columns: Columns | None = None
    """Those of a user's table."""
    generated: bool = False
    unlike: pd.DataFrame | None = None
    """Generated rows in other styles than the certificate's."""

    def part(self, name: str) -> pd.DataFrame:
        return self.rows[self.rows["split"] == name]


def gather(source: Any, columns: Columns, reference: Any, recipe: Recipe | None, changes: dict[str, Any]) -> Corpus:
    """`changes` are settings that the user gave beside the recipe."""
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    if path and path.suffix.lower() in (".yaml", ".yml"):
        recipe = Recipe.from_file(path).replace(**changes)
        if (path.parent / recipe.base / "config.json").is_file():
            recipe = recipe.replace(base=str(path.parent / recipe.base))
        if recipe.data in (None, "fact", *CHANNELS):
            _refuse_table_options(columns, reference, path.name)
        if recipe.data in CHANNELS:
            return _channel(recipe)
        if recipe.data in (None, "fact"):
            with tempfile.TemporaryDirectory() as folder:
                return _fact(Fact.build(Path(folder, "Fact"), recipe.seed), recipe)
        source = path = path.parent / Path(recipe.data or "").expanduser()
    if path and path.is_dir():
        source = Fact(path)
    if isinstance(source, Fact):
        _refuse_table_options(columns, reference, source.folder.name)
        return _fact(source, (recipe or _recipe_for(source)).replace(**changes))
    chosen = (recipe or Recipe(base=_BESIDE if reference is not None or columns.context else _ALONE)).replace(**changes)
    rows = split(with_classes(read_table(source, columns), source, columns), chosen, name_of(source))
    if not recipe and "epochs" not in changes:
        count = (rows["split"] == "train").sum()
        chosen = chosen.replace(epochs=max(min(8, math.ceil(_ENOUGH / count)), math.ceil(_FEWEST / count)))
    return Corpus(name_of(source), rows, chosen, _reference(reference), columns)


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


def _fact(fact: Fact, recipe: Recipe) -> Corpus:
    rows = pd.concat([fact.statements(name).assign(split=name) for name in ("train", "calibration", "test")])
    corpus = Corpus(fact.folder.name, rows.reset_index(drop=True), recipe, fact.reference, generated=True)
    if not by_claim(fact.reference):
        return corpus
    # True generated statements are so easy that they alone would set a threshold near 0.
    floor = recipe.floor or _FLOOR
    return corpus._replace(recipe=recipe.replace(floor=floor), unlike=fact.statements("shifted"))


def _channel(recipe: Recipe) -> Corpus:
    wanted = recipe.sources or (GENERATED,)
    known = known_sources(str(recipe.data), wanted)
    sources = tuple(name for name in wanted if name == GENERATED or available(name))
    missing = [name for name in wanted if name not in sources]
    if missing:
        if not sources:
            raise InputError(f"MASRESEARCH_DATA holds none of the recipe's sources ({', '.join(missing)}).")
        notice(
            f"Training without {', '.join(missing)}, which MASRESEARCH_DATA does not hold. The sentry will be weaker."
        )
    apart = [name for name in recipe.hold_out if name in known and name not in wanted and available(name)]
    rows = guard_cases(str(recipe.data), [*sources, *apart], recipe.hold_out)
    held = "held out: " + rows["family"].where(rows["source"] == GENERATED, rows["source"])
    tested = rows["split"] == "test"
    # Generated calibration rows are independent draws from the generator, whichever template they share.
    groups = rows["group"].where(tested | (rows["source"] != GENERATED), "")
    rows = rows.assign(group=groups, kind=held.where(rows["held_out"], rows["source"]))
    if recipe.data == "user_injection":  # messages between agents get a threshold of their own
        between = rows["family"].isin(("delegation", "agent message"))
        rows = rows.assign(by=between.map({True: "agent message", False: "user turn"}))
    name = f"{recipe.data} ({', '.join(sources)})"
    return Corpus(name, rows, recipe.replace(sources=sources), None, generated=sources == (GENERATED,))
