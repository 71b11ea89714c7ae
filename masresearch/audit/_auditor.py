"""What stages 2 and 3 have in common: an auditor reads a post and votes."""

from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from ..network._defence import Cost, Post
from ..sentries import Panel


class Vote(NamedTuple):
    flagged: bool
    abstained: bool
    cost: Cost


Auditor = Callable[[Post], Coroutine[Any, Any, Vote]]


def sentries(panel: Panel) -> list[Auditor]:
    def member(index: int) -> Auditor:
        async def vote(post: Post) -> Vote:
            (verdict,) = await panel._members[index](post.text)
            if verdict.abstained:
                return Vote(False, True, Cost())
            compute = verdict.tokens * panel.pool[index]._model.parameters
            return Vote(verdict.flagged, False, Cost(1, verdict.tokens, verdict.seconds, compute))

        return vote

    return [member(index) for index in range(len(panel.pool))]
