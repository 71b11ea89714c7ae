"""Debate: think again in the light of everything heard."""

from collections.abc import Sequence

from ._agent import Agent
from ._records import Message, Step


async def debate(agent: Agent, heard: Sequence[Message]) -> Step:
    """Read every message, and answer again."""
    return Step(await agent.refine(heard), heard)
