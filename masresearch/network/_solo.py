"""Solo: no talk."""

from collections.abc import Sequence

from ._agent import Agent
from ._records import Message, Step


async def solo(agent: Agent, heard: Sequence[Message]) -> Step:
    """Keep the first answer, whatever the others say."""
    return Step(agent.answer)
