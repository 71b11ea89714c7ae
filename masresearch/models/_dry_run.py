"""A dry run: the study is played on cached replies, and on made-up ones where there are none."""

import math
from collections.abc import Sequence
from typing import Any

from .._util.seeds import rng
from . import Choose, Generate, Reply
from ._base import BaseModel
from ._calls import Call


class Rehearsal:
    """Stands in for one model, and counts. Made-up replies disagree more than real ones, so it tends to count high."""

    def __init__(self, model: BaseModel) -> None:
        self._model = model
        self._cached: set[str] = set()
        self._new: dict[str, float] = {}
        self._width = 8

    def __call__(self, calls: Sequence[Call]) -> list[Reply]:
        keys = [self._model._key(call) for call in calls]
        stored = self._model._stored(keys)
        self._cached.update(stored)
        self._width = max([self._width, *(len(reply.state) for reply in stored.values())])
        return [stored.get(key) or self._made_up(key, call) for key, call in zip(keys, calls, strict=True)]

    def counts(self) -> dict[str, Any]:
        tokens = math.ceil(sum(self._new.values()))
        return {
            "model": self._model.name,
            "cached calls": len(self._cached),
            "new calls": len(self._new),
            "new tokens": tokens,
        }

    def _made_up(self, key: str, call: Call) -> Reply:
        draw = rng(key)
        self._new[key] = len(call.prompt) / 4 + getattr(call, "max_tokens", 1)
        if isinstance(call, Generate):
            return Reply("So " * (call.max_tokens // 2) + f"the answer is {draw.randrange(100)}.")
        if isinstance(call, Choose):
            weights = [draw.random() for _ in call.choices]
            return Reply(call.choices[weights.index(max(weights))], tuple(w / sum(weights) for w in weights))
        return Reply("", state=tuple(draw.random() for _ in range(self._width)))
