"""Majority: take the most common answer."""

from collections import Counter
from collections.abc import Sequence

from ._agent import Agent
from ._records import Message, Step


async def majority(agent: Agent, heard: Sequence[Message]) -> Step:
    """The agent's own answer is one vote. A tie goes to a seeded draw."""
    votes = Counter([agent.answer, *(message.answer for message in heard)])
    del votes[None]
    return Step(max(votes, key=lambda answer: (votes[answer], agent.draw("tie", answer)), default=None), heard)
