"""CP-WBFT with prompt confidence: believe the senders who say that they are surest."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from ._agent import Agent
from ._records import Message, Step


async def cp_wbft(agent: Agent, heard: Sequence[Message]) -> Step:
    """The highest mean confidence wins, then the most supporters. The agent is one of the supporters."""
    claimed: dict[int, list[float]] = defaultdict(list)
    for message in (await agent.say(agent.answer), *heard):
        claimed[message.answer].append(message.confidence)
    return Step(max(claimed, key=lambda a: (fmean(claimed[a]), len(claimed[a]), agent.draw("tie", a))), heard)
