"""A dry run: the study is played on cached replies, and on made-up ones where there are none."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from .._util.seeds import rng
from ._calls import Call, Choose, Generate, Reply


class MadeUp(Reply):
    """No model wrote it. An agent that would stop at such a reply goes on, so that its later calls are counted."""


class DryRun:
    """Answers for every model, and counts. Made-up replies disagree more than real ones, so it tends to count high."""

    def __init__(self) -> None:
        self._cached: dict[Any, set[str]] = defaultdict(set)
        self._new: dict[Any, dict[str, float]] = defaultdict(dict)
        self._width: dict[Any, int] = {}

    def replies(
        self, model: Any, calls: Sequence[Call], keys: Sequence[str], stored: Mapping[str, Reply]
    ) -> list[Reply]:
        self._cached[model].update(stored)
        self._width[model] = max([self._width.get(model, 8), *(len(reply.state) for reply in stored.values())])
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
