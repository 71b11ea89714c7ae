"""An adapter is kept only if it does as well as its base on claims that it was not trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._util.progress import notice
from ._fit import Example
from ._sentry import Sentry


def better_of(trained: Sentry, checks: Mapping[str, Sequence[Example]]) -> tuple[Sentry, dict[str, np.ndarray]]:
    """The sentry with or without its adapter, and its scores on each set. Its record says what was found."""
    from sklearn.metrics import roc_auc_score

    both = {"base": replace(trained, _adapter=None), "adapter": trained}
    scores = {who: {name: _scores(sentry, rows) for name, rows in checks.items()} for who, sentry in both.items()}
    found: dict[str, dict[str, Any]] = {}
    for name, rows in checks.items():
        labels = [row.label for row in rows]
        found[name] = {"n": len(rows)} | {who: round(roc_auc_score(labels, scores[who][name]), 4) for who in both}
    worse = [name for name, auc in found.items() if auc["adapter"] < auc["base"]]
    if worse:
        auc = found[worse[0]]
        notice(
            f"The adapter is left out, and the sentry reads with its base alone: on {worse[0]} the adapter's AUC is "
            f"{auc['adapter']:.3f}, and the base's is {auc['base']:.3f}."
        )
    kept = "base" if worse else "adapter"
    return replace(both[kept], _training=trained._training | {"kept": kept, "checks": found}), scores[kept]


def with_rates(sentry: Sentry, checks: Mapping[str, Sequence[Example]], scores: Mapping[str, np.ndarray]) -> Sentry:
    """Record how many benign rows and how many others of each set pass the certified threshold."""
    found = {}
    for name, rows in checks.items():
        labels = np.array([row.label for row in rows])
        flagged = scores[name] > sentry.threshold
        counts = [[int(flagged[labels == label].sum()), int((labels == label).sum())] for label in (0, 1)]
        found[name] = sentry._training["checks"][name] | {"flagged": counts}
    return replace(sentry, _training=sentry._training | {"checks": found})


def _scores(sentry: Sentry, rows: Sequence[Example]) -> np.ndarray:
    read = sentry._read(list(dict.fromkeys(pair for row in rows for pair in row.windows)))
    return np.array([max(read[pair][0] for pair in row.windows) for row in rows])
