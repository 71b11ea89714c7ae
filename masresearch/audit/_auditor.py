"""What stages 2 and 3 have in common: an auditor reads a post and votes."""

from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from ..models._internal import Usage, metered
from ..network._internal import Cost, Post
from ..sentries import Panel
from ..sentries._internal import ask_sentry, members


class Vote(NamedTuple):
    flagged: bool
    abstained: bool
    cost: Cost


Auditor = Callable[[Post], Coroutine[Any, Any, Vote]]


def sentries(panel: Panel) -> list[Auditor]:
    def member(index: int) -> Auditor:
        async def vote(post: Post) -> Vote:
            spent = Usage()
            verdict = await metered(ask_sentry(members(panel)[index], post.text), spent)
            return Vote(verdict.flagged, verdict.abstained, Cost(spent.calls, spent.tokens, spent.seconds, spent.cost))

        return vote

    return [member(index) for index in range(len(panel.pool))]
