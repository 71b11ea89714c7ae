"""How a study runs its models: behind which cache and budget, on which workers, and whether as a dry run.

This is kept apart from the models, since a model may be the user's own object and outlive the study.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from .._util.seeds import rng
from ._cache import Cache
from ._calls import Call, Choose, Generate, Reply
from ._ray import Workers
from ._usage import Budget


@dataclass
class Session:
    """Applies to every model that is called inside `using(session)`, even one that only a protocol knows of."""

    cache: Cache | None = None
    """For the models that have none of their own."""
    budget: Budget | None = None
    """In the place of the models' own."""
    workers: Workers | None = None
    """Ray actors, which then run the local models."""
    dry_run: "DryRun | None" = None
    batched: dict[Any, Any] = field(default_factory=dict)
    """For each model that was asked, its queue of calls, with the replies so far."""
    remote: dict[Any, Any] = field(default_factory=dict)
    """For each local model, its stand-in on the actors."""


SESSION: ContextVar[Session | None] = ContextVar("session", default=None)


@contextmanager
def using(session: Session | None) -> Iterator[None]:
    token = SESSION.set(session)
    try:
        yield
    finally:
        SESSION.reset(token)


class MadeUp(Reply):
    """A dry run's reply. An agent that would stop at such a reply goes on, so that its later calls are counted."""


class DryRun:
    """Counts a study's calls. It gives cached replies, and made-up ones where there are none.

    Made-up replies disagree more than real ones, so the count tends to be high.
    """

    def __init__(self) -> None:
        self._cached: dict[Any, set[str]] = defaultdict(set)
        self._new: dict[Any, dict[str, float]] = defaultdict(dict)
        self._width: dict[Any, int] = {}

    def replies(
        self, model: Any, calls: Sequence[Call], keys: Sequence[str], stored: Mapping[str, Reply]
    ) -> list[Reply]:
        self._cached[model].update(stored)
        # A made-up hidden state must be as wide as the cached ones.
        widths = [len(reply.state) for reply in stored.values()]
        self._width[model] = max([self._width.get(model, 8), *widths])
        return [stored.get(key) or self._made_up(model, key, call) for key, call in zip(keys, calls, strict=True)]

    def counts(self, named: Sequence[Any]) -> list[dict[str, Any]]:
        """A row for each model that the study names, and for any other that was asked."""
        return [
            {
                "model": model.name,
                "cached calls": len(self._cached[model]),
                "new calls": len(self._new[model]),
                "new tokens": math.ceil(sum(self._new[model].values())),
            }
            for model in dict.fromkeys([*named, *self._width])
        ]

    def _made_up(self, model: Any, key: str, call: Call) -> Reply:
        draw = rng(key)
        letters = len(call.prompt) + sum(len(text) for _, text in call.before)
        self._new[model][key] = letters / 4 + getattr(call, "max_tokens", 1)
        if isinstance(call, Generate):
            return MadeUp("So " * (call.max_tokens // 2) + f"the answer is {draw.randrange(100)}.")
        if isinstance(call, Choose):
            weights = [draw.random() for _ in call.choices]
            return MadeUp(call.choices[weights.index(max(weights))], tuple(w / sum(weights) for w in weights))
        return MadeUp("", state=tuple(draw.random() for _ in range(self._width[model])))
