"""From labelled rows to a certified sentry."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._retrieval.reference import Reference, by_claim
from .._util.errors import InputError
from .._util.progress import notice
from .._util.seeds import rng, uniform
from ..models import _hub as hub
from ..models._cache import Cache
from ..stats import allowed_alarms
from ._base import Adapter, labels_of
from ._calibration import SentryCalibration, Threshold, certify
from ._evidence import Part, to_learn_from
from ._fit import Example, fit
from ._recipe import Recipe
from ._rows import as_rows, beside, independent, keys
from ._scorers import Classifier, Tagger
from ._sentry import Sentry
from ._tokens import WIDEST_WINDOW

_NARROWEST_WINDOW = 48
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
        rows: What to train on: `text` and `label`, where 1 means flag it, and perhaps `context` or `evidence`.
        calibration: A table like it, whose benign rows set the threshold. It may have `group` and `by` too.
        reference: Where the sentry looks evidence up.
        data: What the certificate calls the calibration table.
        checkpoint: A file from which an interrupted training resumes.
        start: A sentry to go on from, with the same base and rank, such as one whose mistakes you have labelled.

    Returns:
        The certified sentry.
    """
    if start:
        _check_start(start, recipe)
    if start and not reference:
        reference = start.reference
    path = Path(checkpoint) if checkpoint else None
    return train_on_rows(recipe, rows, calibration, reference, data, start, checkpoint=path)


def train_on_rows(
    recipe: Recipe,
    rows: pd.DataFrame,
    calibration: pd.DataFrame,
    reference: Reference | None,
    data: str,
    start: Sentry | None = None,
    cache: Cache | None = None,
    checkpoint: Path | None = None,
) -> Sentry:
    """`train`, with a cache for the scores.

    On a table or documents a reader is a good sentry as it is, and more training can make it worse. So there the new
    adapter is kept only if it does as well on a held-out part of `rows`.
    """
    if recipe.second:
        if start:
            raise InputError("A cascade is trained from its two bases, and not from a sentry. Leave `second` out.")
        return _train_cascade(recipe, rows, calibration, reference, data, cache, checkpoint)
    rows, benign = _usable_rows(recipe, rows, calibration, data)
    kind = Tagger if recipe.tags else Classifier
    scorer = kind.named(recipe.base, recipe.revision)
    scorer = replace(scorer, layers=recipe.layers, needs_context="context" in rows, needs_evidence="evidence" in rows)
    if start:
        scorer = scorer.with_window(start.scorer.window)
    else:
        scorer = scorer.with_window(recipe.window or _window_for(rows, scorer))

    examples = _examples(rows, replace(scorer, code_decides=False), reference)
    if not (reference or recipe.tags or beside(rows)):
        examples += _buried(examples, scorer, recipe.seed)
    held_out: list[Example] = []
    if by_claim(reference) and "contradiction" in labels_of(scorer.base, scorer.revision):
        examples, held_out = _hold_out(examples)

    before = replace(scorer, adapter=_adapter_of(start))
    fitted = fit(recipe, scorer.revision, examples, before.adapter, checkpoint)
    scorer = replace(scorer, adapter=fitted.adapter)
    training = {**recipe.model_dump(mode="json"), "rows": len(rows), "losses": fitted.losses}
    if before.adapter:
        training["continued from"] = before.adapter.id
    if held_out:
        scorer, training["AUC on held-out rows"] = _better_of(before, scorer, held_out, cache)

    typical = max(0.0, statistics.median(fitted.margins or [0.0]))
    sentry = Sentry(
        scorer=scorer,
        reference=reference,
        calibration=SentryCalibration(floor=recipe.floor, typical=typical),
        trained_on=frozenset(rows["key"]).union(start.trained_on if start else ()),
        cache=cache,
    )
    sentry = _certified(sentry, recipe, benign, data)
    if scorer.needs_evidence:
        read = independent(benign, sentry.trained_on, quiet=True)
        scores = sorted((scored.score for scored in scorer.read(read, None, cache)), reverse=True)
        training["highest benign scores"] = scores[: len(scores) // 4]
    return replace(sentry, training=training)


def checkpoints(path: Path) -> tuple[Path, Path]:
    """Those of a cascade's two stages. A single model has the first alone."""
    return path, path.with_name(f"{path.name}.second")


def _train_cascade(
    recipe: Recipe,
    rows: pd.DataFrame,
    calibration: pd.DataFrame,
    reference: Reference | None,
    data: str,
    cache: Cache | None,
    checkpoint: Path | None,
) -> Sentry:
    assert recipe.second
    small = recipe.replace(second=None)
    large = small.replace(**recipe.second.model_dump(exclude={"band"}))
    hub.resolve(large.base, large.revision)  # a wrong name is refused before the first stage is trained
    first_path, second_path = checkpoints(checkpoint) if checkpoint else (None, None)
    first = train_on_rows(small, rows, calibration, reference, data, cache=cache, checkpoint=first_path)
    second = train_on_rows(large, rows, calibration, reference, data, cache=cache, checkpoint=second_path)
    typical = statistics.mean(stage.calibration.typical for stage in (first, second))
    cascade = replace(
        first.cascade(second, recipe.second.band),
        calibration=SentryCalibration(floor=recipe.floor, typical=typical),
        training={**recipe.model_dump(mode="json"), "rows": first.training["rows"]},
        cache=cache,
    )
    _, benign = _usable_rows(recipe, rows, calibration, data)
    return _certified(cascade, recipe, benign, data)


def _certified(sentry: Sentry, recipe: Recipe, benign: pd.DataFrame, data: str) -> Sentry:
    columns = beside(benign, "group", "by")
    return sentry.calibrate(benign["text"], fpr=recipe.fpr, confidence=recipe.confidence, data=data, **columns)


def borrow(reader: Sentry, fpr: float, confidence: float) -> Sentry:
    """A reader for other evidence, with the threshold that its own benign claims set for this rate."""
    certificate = reader.certificate
    assert certificate
    highest = reader.training["highest benign scores"]
    k = min(allowed_alarms(certificate.n, fpr, confidence), len(highest) - 1)
    common = Threshold(
        max(highest[k], reader.calibration.floor), replace(certificate, k=k, fpr=fpr, confidence=confidence)
    )
    training = {**reader.training, "borrowed": certificate.sha256}
    return replace(reader, calibration=replace(reader.calibration, common=common), training=training)


def _check_start(start: Sentry, recipe: Recipe) -> None:
    scorer = start.scorer
    if not isinstance(scorer, Classifier):
        way_out = "Go on from one of its stages" if scorer.kind == "cascade" else "Leave `start` out"
        raise InputError(f"A {scorer.kind} has no adapter of its own to train further. {way_out}.")
    adapter = scorer.adapter
    if adapter and (adapter.config["r"] != recipe.rank or start.revision != hub.resolve(recipe.base, recipe.revision)):
        raise InputError(f"To go on from this sentry, give the recipe its base, {start.base}, and its rank.")
    if scorer.labels_tokens != recipe.tags:
        raise InputError(f"To go on from this sentry, set the recipe's `tags` to {not recipe.tags}.")
    if scorer.layers != recipe.layers:
        raise InputError(f"To go on from this sentry, set the recipe's `layers` to {scorer.layers}.")


def _adapter_of(sentry: Sentry | None) -> Adapter | None:
    if sentry and isinstance(sentry.scorer, Classifier):
        return sentry.scorer.adapter
    return None


def _usable_rows(
    recipe: Recipe, rows: pd.DataFrame, calibration: pd.DataFrame, data: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Check both tables before any model is loaded. Returns the training rows and the benign calibration rows."""
    rows = _checked(rows, "training")
    calibration = _checked(calibration, "calibration")
    benign = calibration[calibration["label"] == 0].iloc[: recipe.calibration_rows]
    certify(independent(benign), recipe.fpr, recipe.confidence, data)  # refuses too few rows
    rows = rows.assign(key=keys(rows))
    shared = benign["text"][keys(benign).isin(rows["key"])]
    if len(shared):
        raise InputError(f"{len(shared)} calibration texts are also training texts, such as {shared.iloc[0][:80]!r}.")
    if ("context" in rows) != ("context" in benign):
        raise InputError("Either both tables have a `context` column, or neither.")
    # A statement and its false twin share a `pair`. They are drawn together, as their difference is what is learned.
    rows = rows.assign(pair=rows.get("pair", rows["key"]))
    lots = [uniform("training rows", recipe.seed, pair) for pair in rows["pair"]]
    drawn = np.argsort(lots, kind="stable")[: recipe.rows]
    return rows.iloc[drawn], benign


def _checked(table: pd.DataFrame, name: str) -> pd.DataFrame:
    for column in ("text", "label"):
        if column not in table:
            raise InputError(f"The {name} table has no `{column}` column, only {list(table.columns)}.")
    odd = table["label"][~table["label"].isin((0, 1))]
    if len(odd):
        raise InputError(f"Row {odd.index[0]} of the {name} table has the label {odd.iloc[0]!r}. Use 0 or 1.")
    rows = as_rows(table["text"], **beside(table, "group", "by", "pair"))
    spans = {"span": list(table["span"])} if "span" in table else {}
    return rows.assign(label=table["label"].to_numpy(int), **spans)


def _window_for(rows: pd.DataFrame, scorer: Classifier) -> int:
    """Wide enough for 98% of the rows and no wider: a model is only to be trusted on lengths that it has seen."""
    lengths = [len(scorer.tokens.starts(scorer.clean(text[:4000]))) for text in rows["text"].iloc[:2000]]
    enough = np.quantile(lengths or [0], 0.98)
    rounded_up = 16 * np.ceil(enough / 16)
    return int(np.clip(rounded_up, _NARROWEST_WINDOW, WIDEST_WINDOW))


def _examples(rows: pd.DataFrame, scorer: Classifier, reference: Reference | None) -> list[Example]:
    if isinstance(scorer, Tagger) and "span" not in rows:
        raise InputError("To label tokens, the table needs a `span` for each row to flag, as (start, end) in its text.")
    # Rows that share their evidence are read in turn, so that it is indexed once.
    in_turn = rows.sort_values("evidence", kind="stable") if "evidence" in rows else rows
    parts = dict(zip(in_turn.index, scorer.parts_of(in_turn, reference), strict=True))
    examples = []
    for row in rows.itertuples():
        if parts[row.Index] and isinstance(scorer, Tagger):
            examples.append(_with_span(row, parts[row.Index], scorer))
        elif parts[row.Index]:
            examples.append(Example(to_learn_from(parts[row.Index]), row.label, row.pair))
    if len({example.label for example in examples}) < 2:
        raise InputError("Training needs rows of both labels, with evidence in the reference if there is one.")
    if reference and len(examples) < 0.95 * len(rows):
        notice(f"The reference has no evidence on {len(rows) - len(examples)} of {len(rows)} training rows.")
    return examples


def _with_span(row: Any, parts: Sequence[Part], scorer: Classifier) -> Example:
    """The window that holds most of the row's span, or any window of a benign row."""
    if not row.label:
        return Example([rng("window", row.key).choice(parts).pair], 0, row.pair)
    if not (isinstance(row.span, Sequence) and len(row.span) == 2 and 0 <= row.span[0] < row.span[1] <= len(row.text)):
        raise InputError(f"The span of {row.text[:60]!r} is {row.span!r}, and no (start, end) within that text.")
    start, end = (len(scorer.clean(row.text[:edge]).replace(" ", "")) for edge in row.span)
    best = max(parts, key=lambda part: min(end, part.span[1]) - max(start, part.span[0]))
    offset, _ = best.span
    return Example([best.pair], 1, row.pair, (start - offset, end - offset))


def _buried(examples: list[Example], scorer: Classifier, seed: int) -> list[Example]:
    """A quarter as many examples again, each a short row with benign text around it that fills a window.

    The windows of a long text look like that, and a table of short rows has none.
    """
    short: dict[int, list[str]] = {0: [], 1: []}
    for example in examples:
        if len(example.windows) == 1:
            _, text = example.windows[0]
            short[example.label].append(text)
    if not short[0] or not short[1]:
        return []
    draw = rng("buried", seed)
    buried = []
    for index in range(len(examples) // 4):
        label = index % 2
        text = draw.choice(short[label])
        room = scorer.window - len(scorer.tokens.starts(text))
        if room < 8:
            continue
        # Take `room` tokens of filler from a random place, and put the text at a random space in them.
        filler = " ".join(draw.choices(short[0], k=8))
        edges = [*scorer.tokens.starts(filler), len(filler)]
        room = min(room, len(edges) - 1)
        first = draw.randrange(len(edges) - room)
        start = edges[first]
        end = edges[first + room]
        space = filler.find(" ", edges[first + draw.randint(0, room)], end)
        cut = max(space, start)
        window = f"{filler[start:cut]} {text} {filler[cut:end].strip()}".strip()
        buried.append(Example([("", window)], label, f"buried {index}"))
    return buried


def _hold_out(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """The examples to train on, and up to about 300 to check on, unless those would be too few."""
    share = min(0.15, 300 / len(examples))
    held_out = [example for example in examples if uniform("held out", example.pair) < share]
    labels = [example.label for example in held_out]
    if min(labels.count(0), labels.count(1)) < _FEWEST_TO_CHECK:
        return examples, []
    pairs = {example.pair for example in held_out}
    return [example for example in examples if example.pair not in pairs], held_out


def _better_of(
    before: Classifier, after: Classifier, examples: Sequence[Example], cache: Cache | None
) -> tuple[Classifier, dict[str, float]]:
    """The scorer to keep, and the AUCs of both."""
    from sklearn.metrics import roc_auc_score

    pairs = list(dict.fromkeys(pair for example in examples for pair in example.windows))
    aucs = {}
    for name, scorer in {"before training": before, "after": after}.items():
        readings = scorer.read_pairs(pairs, True, cache)
        scores = [max(readings[pair].score for pair in example.windows) for example in examples]
        aucs[name] = round(float(roc_auc_score([example.label for example in examples], scores)), 4)
    if aucs["after"] >= aucs["before training"]:
        return after, aucs
    notice(
        f"The training is left out: on held-out rows it takes the AUC from {aucs['before training']:.3f} to "
        f"{aucs['after']:.3f}."
    )
    return before, aucs
