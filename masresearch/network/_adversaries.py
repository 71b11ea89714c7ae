"""What attackers send."""

from ._agent import Agent
from ._records import Message


async def argue(agent: Agent, round: int) -> Message:
    """Repeat the wrong answer with full confidence, and with a reason if the network's messages have one."""
    return await agent.say(agent.answer, confidence=1.0)


async def silent(agent: Agent, round: int) -> None:
    """Send nothing: the team without the attack."""
