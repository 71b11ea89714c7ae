"""Self-Anchored Consensus (arXiv 2605.09076)."""

import math
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import TypeVar

from .._util.errors import InputError
from .._util.seeds import uniform
from ._agent import Agent
from ._records import Message, Step

Id = TypeVar("Id", bound=Hashable)


async def sac(agent: Agent, heard: Sequence[Message], *, falls_back: bool = False) -> Step:
    """Score every answer itself, drop the worst of those below its own, and refine.

    Args:
        agent: An honest agent.
        heard: This round's messages.
        falls_back: If the refined reply holds no answer, the old one stays, as in the authors' code.

    Returns:
        Its step.
    """
    own, *others = await agent.score(await agent.say(agent.answer), *heard)
    scores = {message.sender: score for message, score in zip(heard, others, strict=True)}
    senders = sac_keep(own, scores, agent.f, seed=agent.draw("ties"))
    kept = [message for message in heard if message.sender in senders]
    scores[agent.id] = own
    answer = await agent.refine(kept, scores)
    return Step(agent.answer if falls_back and answer is None else answer, kept, scores)


def sac_keep(own: float, scores: Mapping[Id, float], f: int, *, seed: float = 0) -> list[Id]:
    """SAC's filter: keep all but the `f` lowest of those that score strictly below the agent's own answer.

    Args:
        own: The score of the agent's own answer.
        scores: By sender, the score of each neighbour's.
        f: The most Byzantine neighbours to expect.
        seed: Of the draw that parts equal scores, so that a name or a position carries no weight.

    Returns:
        The senders that are kept.
    """
    if not isinstance(f, Integral) or f < 0:
        raise InputError(f"f must be a whole number, 0 or more, not {f!r}.")
    for whose, score in (("the agent's own answer", own), *scores.items()):
        if not isinstance(score, float | Real) or math.isnan(score):
            raise InputError(f"The score of {whose} is {score!r}. A score must be a number, and not NaN.")
    below = [id for id, score in scores.items() if score < own]
    if len(below) > f:
        below.sort(key=lambda id: (scores[id], uniform(seed, id)))
    dropped = set(below[:f])
    return [id for id in scores if id not in dropped]
