"""Solo: no talk."""

from collections.abc import Sequence

from ._agent import Agent
from ._records import Message, Step


async def solo(agent: Agent, heard: Sequence[Message]) -> Step:
    return Step(agent.answer)
