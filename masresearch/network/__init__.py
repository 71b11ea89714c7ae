"""Teams of agents that talk over a graph, the protocols that they follow, and their attackers.

A protocol is `async def protocol(agent, heard) -> Step`: what one honest agent does with one round's messages.
An adversary is `async def adversary(agent, round) -> Message | None`: what one attacker sends.
"""

from ._adversaries import argue, silent
from ._agent import Agent, Role
from ._cp_wbft import cp_wbft
from ._debate import debate
from ._majority import majority
from ._records import Message, Step, Transcript
from ._run import Network
from ._sac import sac, sac_keep
from ._solo import solo

__all__ = [
    "Agent",
    "Message",
    "Network",
    "Role",
    "Step",
    "Transcript",
    "argue",
    "cp_wbft",
    "debate",
    "majority",
    "sac",
    "sac_keep",
    "silent",
    "solo",
]
