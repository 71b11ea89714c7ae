"""From the log-odds of a window's tokens to its score, its marked runs and its loss."""

from collections.abc import Mapping, Sequence

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from ._tokens import Run

Places = Mapping[int, Run]
"""For the position of each of the text's tokens, where it is in the text."""
_STRETCH = 6  # tokens; fewer say too little to be an order


def highest(log_odds: torch.Tensor, places: Places) -> torch.Tensor:
    """The window's log-odds: the highest mean over a stretch of its tokens."""
    return _stretches(log_odds, places).max()


def runs(log_odds: torch.Tensor, places: Places) -> tuple[Run, ...]:
    """The stretches that are more likely than not to be flagged, or else the highest. Those that touch are one."""
    means = _stretches(log_odds, places)
    spans = list(places.values()) or [(0, 0)]
    found: list[Run] = []
    for first in (means >= min(0.0, float(means.max()))).nonzero()[:, 0].tolist():
        start, _ = spans[first]
        _, end = spans[min(first + _STRETCH, len(spans)) - 1]
        if found and start <= found[-1][1]:
            start, _ = found.pop()
        found.append((start, end))
    return tuple(found)


def loss(log_odds: torch.Tensor, places: Sequence[Places], spans: Sequence[Run]) -> torch.Tensor:
    """The mean loss of a batch's tokens. Those within a row's span are to be flagged."""
    read = []
    labels = []
    for row, its_places, (first, last) in zip(log_odds, places, spans, strict=True):
        read.append(row[list(its_places)])
        labels += [float(start < last and end > first) for start, end in its_places.values()]
    return binary_cross_entropy_with_logits(torch.cat(read), torch.tensor(labels, device=log_odds.device))


def _stretches(log_odds: torch.Tensor, places: Places) -> torch.Tensor:
    """The mean of the stretch that starts at each token."""
    read = log_odds[list(places) or [0]]
    return read.unfold(0, min(_STRETCH, len(read)), 1).mean(1)
