"""CP-WBFT: believe the senders who say that they are surest. Their confidence is from a prompt, or a role's probe."""

from collections import defaultdict
from collections.abc import Sequence
from math import isnan
from statistics import fmean

from .._util.errors import InputError
from ._agent import Agent
from ._records import Answer, Message, Step


async def cp_wbft(agent: Agent, heard: Sequence[Message]) -> Step:
    """The highest mean confidence wins, then the most supporters. The agent is one of the supporters."""
    claimed: dict[Answer, list[float]] = defaultdict(list)
    for message in (await agent.say(agent.answer), *heard):
        if isnan(message.confidence):
            raise InputError("CP-WBFT needs a confidence, which a recording lacks. Give the replayed model a judge.")
        claimed[message.answer].append(message.confidence)
    claimed.pop(None, None)
    best = max(claimed, key=lambda a: (fmean(claimed[a]), len(claimed[a]), agent.draw("tie", a)), default=None)
    return Step(best, heard)
