"""From labelled rows to a certified sentry."""

import statistics
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from .._retrieval.reference import Reference, by_claim, fold
from .._util.errors import InputError
from .._util.progress import notice
from .._util.seeds import rng, uniform
from ..models._internal import Cache, hub
from ._certificate import as_rows, certify, independent, keys
from ._choice import better_of, with_rates
from ._fit import Example, fit
from ._recipe import Recipe
from ._sentry import Sentry, _Reader

_NARROWEST = 48
_WIDEST = 240
_FEWEST_TO_CHECK = 5  # rows of each label


def train(
    recipe: Recipe,
    rows: pd.DataFrame,
    calibration: pd.DataFrame,
    *,
    reference: Reference | None = None,
    data: str = "the calibration table",
    checkpoint: str | Path | None = None,
    start: Sentry | None = None,
) -> Sentry:
    """Fit an adapter on your own split, and certify it. `masresearch.train_sentry` also splits, tests and saves.

    Args:
        recipe: The base model and the settings.
        rows: What to train on: `text` and `label`, where 1 means flag it, and perhaps `context`.
        calibration: A table like it, whose benign rows set the threshold. It may have `group` and `by` too.
        reference: Where the sentry looks evidence up.
        data: What the certificate calls the calibration table.
        checkpoint: A file from which an interrupted training resumes.
        start: A sentry to go on from, with the same base and rank, such as one whose mistakes you have labelled.

    Returns:
        The certified sentry.
    """
    if (
        start
        and start._adapter
        and (start._adapter.config["r"], start.revision) != (recipe.rank, hub.resolve(recipe.base))
    ):
        raise InputError(f"To go on from this sentry, give the recipe its base, {start.base}, and its rank.")
    reference = reference or (start.reference if start else None)
    kept = Path(checkpoint) if checkpoint else None
    return train_on_rows(recipe, rows, calibration, reference, data, start, checkpoint=kept)


def train_on_rows(
    recipe: Recipe,
    rows: pd.DataFrame,
    calibration: pd.DataFrame,
    reference: Reference | None,
    data: str,
    start: Sentry | None = None,
    cache: Cache | None = None,
    checkpoint: Path | None = None,
    more: pd.DataFrame | None = None,
    checks: Mapping[str, pd.DataFrame] | None = None,
) -> Sentry:
    """`more` rows to train on, and the `checks` on which the adapter must match its base, bring their `evidence`.

    Without checks, an adapter that reads a table or documents is held against its base on a part of `rows`.
    """
    rows = _checked(rows, "training")
    calibration = _checked(calibration, "calibration")
    benign = calibration[calibration["label"] == 0].iloc[: recipe.calibration_rows]
    certify(independent(benign), recipe.fpr, recipe.confidence, data)  # too few rows should fail now, not later
    rows = rows.assign(key=keys(rows))
    shared = benign["text"][keys(benign).isin(rows["key"])]
    if len(shared):
        raise InputError(f"{len(shared)} calibration texts are also training texts, such as {shared.iloc[0][:80]!r}.")
    if ("context" in rows) != ("context" in benign):
        raise InputError("Either both tables have a `context` column, or neither.")
    # Twins, which share a `pair`, stay together: what differs between them is what there is to learn.
    rows = rows.assign(pair=rows.get("pair", rows["key"]))
    places = [uniform("training rows", recipe.seed, pair) for pair in rows["pair"]]
    rows = rows.iloc[np.argsort(places, kind="stable")[: recipe.rows]]
    sentry = Sentry.untrained(recipe.base, reference)
    window = start._reader.window if start else recipe.window or _window(sentry, rows)
    reader = _Reader(min(window, sentry._tokens.limit // 2 - 8), floor=recipe.floor, context="context" in rows)
    sentry = replace(sentry, _reader=reader)
    examples = _examples(sentry, rows, recipe.seed)
    rival = by_claim(reference) and _has_entailment_head(sentry)
    held = {name: _given(table) for name, table in (checks or {}).items()} if rival else {}
    if rival and not held:
        apart = [e for e in examples if uniform("held out", e.pair) < min(0.15, 300 / len(examples))]
        if min(sum(e.label == label for e in apart) for label in (0, 1)) >= _FEWEST_TO_CHECK:
            held = {"held-out training rows": apart}
            pairs = {e.pair for e in apart}
            examples = [example for example in examples if example.pair not in pairs]
    examples += _given(more[: len(examples)]) if more is not None else []
    fitted = fit(recipe, sentry.revision, examples, start._adapter if start else None, checkpoint)
    training = {**recipe.model_dump(mode="json"), "rows": len(rows), "losses": fitted.losses}
    if start and start._adapter:
        training["continued from"] = start._adapter.id
    sentry = replace(
        sentry,
        _reader=reader._replace(typical=max(0.0, statistics.median(fitted.margins or [0.0]))),
        _adapter=fitted.adapter,
        _training=training,
        _trained_on=frozenset(rows["key"]).union(start._trained_on if start else ()),
        _cache=cache,
    )
    if held:
        sentry, scores = better_of(sentry, held)
    beside = {name: benign[name] for name in ("context", "group", "by") if name in benign}
    sentry = sentry.calibrate(benign["text"], fpr=recipe.fpr, confidence=recipe.confidence, data=data, **beside)
    return with_rates(sentry, held, scores) if held else sentry


def _given(table: pd.DataFrame) -> list[Example]:
    return [
        Example([(fold(row.evidence), fold(row.text))], row.label, f"given {getattr(row, 'group', row.evidence)}")
        for row in table.itertuples()
    ]


def _has_entailment_head(sentry: Sentry) -> bool:
    """Any other base scores at random, and is no rival."""
    from ._base import labels_of

    return "contradiction" in labels_of(sentry.base, sentry.revision)


def _checked(table: pd.DataFrame, name: str) -> pd.DataFrame:
    for column in ("text", "label"):
        if column not in table:
            raise InputError(f"The {name} table has no `{column}` column, only {list(table.columns)}.")
    odd = table["label"][~table["label"].isin((0, 1))]
    if len(odd):
        raise InputError(f"Row {odd.index[0]} of the {name} table has the label {odd.iloc[0]!r}. Use 0 or 1.")
    rows = as_rows(table["text"], **{each: table[each] for each in ("context", "group", "by", "pair") if each in table})
    return rows.assign(label=table["label"].to_numpy(int))


def _window(sentry: Sentry, rows: pd.DataFrame) -> int:
    """Wide enough for nearly every row and no wider: a model is only to be trusted on lengths that it has seen."""
    lengths = [len(sentry._tokens.starts(sentry._clean(text[:4000]))) for text in rows["text"].iloc[:2000]]
    return int(np.clip(16 * np.ceil(np.quantile(lengths or [0], 0.98) / 16), _NARROWEST, _WIDEST))


def _examples(sentry: Sentry, rows: pd.DataFrame, seed: int) -> list[Example]:
    contexts = rows["context"] if "context" in rows else [""] * len(rows)
    found = map(sentry._windows, rows["text"], contexts)
    examples = [Example(*row) for row in zip(found, rows["label"], rows["pair"], strict=True) if row[0]]
    if len({example.label for example in examples}) < 2:
        raise InputError("Training needs rows of both labels, with evidence in the reference if there is one.")
    if sentry.reference and len(examples) < 0.95 * len(rows):
        notice(f"The reference has no evidence on {len(rows) - len(examples)} of {len(rows)} training rows.")
    return examples if sentry.reference or "context" in rows else examples + _buried(sentry, examples, seed)


def _buried(sentry: Sentry, examples: list[Example], seed: int) -> list[Example]:
    """Rows among benign ones, cut to a window: a long text looks like that, and no table of short rows shows it."""
    draw = rng("buried", seed)
    size = sentry._reader.window
    buried = []
    texts = [[e.windows[0][1] for e in examples if e.label == label and len(e.windows) == 1] for label in (0, 1)]
    for index in range(len(examples) // 4 if all(texts) else 0):
        text = draw.choice(texts[index % 2])
        room = size - len(sentry._tokens.starts(text))
        if room >= 8:
            filler = " ".join(draw.choices(texts[0], k=8))
            edges = [*sentry._tokens.starts(filler), len(filler)]
            room = min(room, len(edges) - 1)
            first = draw.randrange(len(edges) - room)
            cut = filler.find(" ", edges[first + draw.randint(0, room)], edges[first + room])
            before = filler[edges[first] : max(cut, 0)]
            after = filler[max(cut, edges[first]) : edges[first + room]]
            buried.append(Example([("", f"{before} {text} {after.strip()}".strip())], index % 2, f"buried {index}"))
    return buried
