"""From labelled rows to a certified sentry."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._retrieval.reference import Reference, by_claim, fold
from .._util.errors import InputError
from .._util.progress import notice
from .._util.seeds import rng, uniform
from ..models import _hub as hub
from ..models._cache import Cache
from ._base import Adapter, labels_of
from ._calibration import SentryCalibration, certify
from ._fit import Example, fit
from ._recipe import Recipe
from ._rows import as_rows, contexts_of, independent, keys
from ._scorers import Classifier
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
        rows: What to train on: `text` and `label`, where 1 means flag it, and perhaps `context`.
        calibration: A table like it, whose benign rows set the threshold. It may have `group` and `by` too.
        reference: Where the sentry looks evidence up.
        data: What the certificate calls the calibration table.
        checkpoint: A file from which an interrupted training resumes.
        start: A sentry to go on from, with the same base and rank, such as one whose mistakes you have labelled.

    Returns:
        The certified sentry.
    """
    adapter = _adapter_of(start)
    if start and adapter and (adapter.config["r"] != recipe.rank or start.revision != hub.resolve(recipe.base)):
        raise InputError(f"To go on from this sentry, give the recipe its base, {start.base}, and its rank.")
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
    more: pd.DataFrame | None = None,
    checks: Mapping[str, pd.DataFrame] | None = None,
) -> Sentry:
    """`train`, with a cache for the scores and with rows that bring their own `evidence`.

    On a table or documents an entailment model is a good sentry as it is, and an adapter can make it worse. So there
    the adapter is kept only if it does as well as its base on each of the `checks`, or else on a held-out part of
    `rows`. `more` are further rows to train on.
    """
    rows, benign = _usable_rows(recipe, rows, calibration, data)
    scorer = replace(Classifier.named(recipe.base), needs_context="context" in rows)
    if start:
        scorer = scorer.with_window(start.scorer.window)
    else:
        scorer = scorer.with_window(recipe.window or _window_for(rows, scorer))

    examples = _examples(rows, Sentry(scorer=scorer, reference=reference))
    if not reference and not scorer.needs_context:
        examples += _buried(examples, scorer, recipe.seed)
    held_out = {}
    if by_claim(reference) and "contradiction" in labels_of(scorer.base, scorer.revision):
        if checks:
            held_out = {name: _examples_with_evidence(table) for name, table in checks.items()}
        else:
            examples, held_out = _hold_out(examples)
    if more is not None:
        examples += _examples_with_evidence(more[: len(examples)])

    first_adapter = _adapter_of(start)
    fitted = fit(recipe, scorer.revision, examples, first_adapter, checkpoint)
    scorer = replace(scorer, adapter=fitted.adapter)
    training = {**recipe.model_dump(mode="json"), "rows": len(rows), "losses": fitted.losses}
    if first_adapter:
        training["continued from"] = first_adapter.id
    if held_out:
        scorer, aucs, scores = _better_of_base_and_adapter(scorer, held_out, cache)

    typical = max(0.0, statistics.median(fitted.margins or [0.0]))
    sentry = Sentry(
        scorer=scorer,
        reference=reference,
        calibration=SentryCalibration(floor=recipe.floor, typical=typical),
        trained_on=frozenset(rows["key"]).union(start.trained_on if start else ()),
        cache=cache,
    )
    columns = {name: benign[name] for name in ("context", "group", "by") if name in benign}
    sentry = sentry.calibrate(benign["text"], fpr=recipe.fpr, confidence=recipe.confidence, data=data, **columns)
    if held_out:
        training["kept"] = "adapter" if scorer.adapter else "base"
        training["checks"] = {}
        for name, check in held_out.items():
            flagged = _count_flagged(check, scores[name] > sentry.threshold)
            training["checks"][name] = {"n": len(check), **aucs[name], "flagged": flagged}
    return replace(sentry, training=training)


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
    columns = {column: table[column] for column in ("context", "group", "by", "pair") if column in table}
    return as_rows(table["text"], **columns).assign(label=table["label"].to_numpy(int))


def _window_for(rows: pd.DataFrame, scorer: Classifier) -> int:
    """Wide enough for 98% of the rows and no wider: a model is only to be trusted on lengths that it has seen."""
    lengths = [len(scorer.tokens.starts(scorer.clean(text[:4000]))) for text in rows["text"].iloc[:2000]]
    enough = np.quantile(lengths or [0], 0.98)
    rounded_up = 16 * np.ceil(enough / 16)
    return int(np.clip(rounded_up, _NARROWEST_WINDOW, WIDEST_WINDOW))


def _examples(rows: pd.DataFrame, sentry: Sentry) -> list[Example]:
    examples = []
    for text, context, label, pair in zip(rows["text"], contexts_of(rows), rows["label"], rows["pair"], strict=True):
        windows = sentry.windows(text, context)
        if windows:
            examples.append(Example(windows, label, pair))
    if len({example.label for example in examples}) < 2:
        raise InputError("Training needs rows of both labels, with evidence in the reference if there is one.")
    if sentry.reference and len(examples) < 0.95 * len(rows):
        notice(f"The reference has no evidence on {len(rows) - len(examples)} of {len(rows)} training rows.")
    return examples


def _examples_with_evidence(table: pd.DataFrame) -> list[Example]:
    examples = []
    for row in table.itertuples():
        window = (fold(row.evidence), fold(row.text))
        pair = getattr(row, "group", row.evidence)
        examples.append(Example([window], row.label, f"given {pair}"))
    return examples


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


def _hold_out(examples: list[Example]) -> tuple[list[Example], dict[str, list[Example]]]:
    """The examples to train on, and up to about 300 to check on, unless those would be too few."""
    share = min(0.15, 300 / len(examples))
    held_out = [example for example in examples if uniform("held out", example.pair) < share]
    labels = [example.label for example in held_out]
    if min(labels.count(0), labels.count(1)) < _FEWEST_TO_CHECK:
        return examples, {}
    pairs = {example.pair for example in held_out}
    kept = [example for example in examples if example.pair not in pairs]
    return kept, {"held-out training rows": held_out}


def _better_of_base_and_adapter(
    trained: Classifier, checks: Mapping[str, Sequence[Example]], cache: Cache | None
) -> tuple[Classifier, dict[str, dict[str, Any]], dict[str, np.ndarray]]:
    """The scorer to keep, the AUCs of both on each set, and the scores of the one that is kept."""
    from sklearn.metrics import roc_auc_score

    base = replace(trained, adapter=None)
    base_scores = {name: _scores(base, examples, cache) for name, examples in checks.items()}
    adapter_scores = {name: _scores(trained, examples, cache) for name, examples in checks.items()}
    aucs = {}
    for name, examples in checks.items():
        labels = [example.label for example in examples]
        aucs[name] = {
            "base": round(roc_auc_score(labels, base_scores[name]), 4),
            "adapter": round(roc_auc_score(labels, adapter_scores[name]), 4),
        }
    for name, auc in aucs.items():
        if auc["adapter"] < auc["base"]:
            notice(
                f"The adapter is left out, and the sentry reads with its base alone: on {name} the adapter's AUC is "
                f"{auc['adapter']:.3f}, and the base's is {auc['base']:.3f}."
            )
            return base, aucs, base_scores
    return trained, aucs, adapter_scores


def _scores(scorer: Classifier, examples: Sequence[Example], cache: Cache | None) -> np.ndarray:
    pairs = list(dict.fromkeys(pair for example in examples for pair in example.windows))
    readings = scorer.read_pairs(pairs, None, cache)
    return np.array([max(readings[pair].score for pair in example.windows) for example in examples])


def _count_flagged(examples: Sequence[Example], flagged: np.ndarray) -> list[list[int]]:
    """For the benign examples and then for the others: how many are flagged, and how many there are."""
    labels = np.array([example.label for example in examples])
    return [[int(flagged[labels == label].sum()), int((labels == label).sum())] for label in (0, 1)]
