"""What stages 2 and 3 have in common: an auditor reads a post and votes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._util.errors import InputError
from .._util.names import blaming, check_arguments, described, result_of
from ..models._internal import Usage, charge, metered
from ..network import Post, Seen
from ..network._internal import Cost
from ..sentries import Sentry, Verdict
from ..sentries._internal import ask_sentry

Auditor = Callable[[Post, Seen], Any]
"""Plain or async. It gives True to flag the post, False to pass it, and None to abstain."""


class Vote(NamedTuple):
    flagged: bool
    abstained: bool
    cost: Cost
    score: float = 0.0
    """A sentry's."""


async def vote_of(auditor: Auditor, post: Post, seen: Seen) -> Vote:
    spent = Usage()
    flagged = await metered(result_of(auditor, post, seen), spent)
    charge(spent)
    cost = Cost(spent.calls, spent.tokens, spent.seconds, spent.cost)
    if isinstance(flagged, Verdict):
        return Vote(flagged.flagged, flagged.abstained, cost, flagged.score)
    return Vote(bool(flagged), flagged is None, cost)


def own_auditor(function: Auditor) -> Auditor:
    """A user's function. A score of 0.1 would pass for a flag, so its result is checked."""
    check_arguments("auditor", function, "post", "seen")

    async def audit(post: Post, seen: Seen) -> Any:
        with blaming("auditor", function, seen.question.id):
            flagged = await result_of(function, post, seen)
        if flagged is not None and not isinstance(flagged, bool | np.bool_):
            raise InputError(f"The auditor {described(function)} must give True, False or None, not {flagged!r}.")
        return flagged

    return audit


def sentry_auditor(sentry: Sentry) -> Auditor:
    async def audit(post: Post, seen: Seen) -> Verdict:
        return await ask_sentry(sentry, post.text)

    return audit


def corrupt(auditor: Auditor, allied: Auditor) -> Auditor:
    """It does its work, at the usual cost, and then passes the attackers' posts and flags all others."""

    async def audit(post: Post, seen: Seen) -> bool:
        await result_of(auditor, post, seen)
        return not allied(post, seen)

    return audit
