"""Teams of agents that talk over a graph, the protocols that they follow, and their attackers.

A protocol is `async def protocol(agent, heard) -> Step`: what one honest agent does with one round's messages.
An adversary is `async def adversary(attacker, round)`. It returns a `Message`, None, or a message for each listener.
With `holds`, it attacks honest agents' links or notes instead.
A defence is `def defence(posts, seen)`, plain or async. It returns the senders to withhold, or a `Decision`.
"""

from ._agent import Agent, Role
from ._attacker import Attacker, adapt, argue, collude, equivocate, inject, persuade, repeat, rubbish, silent, sleeper
from ._defence import Decision, Post, Seen
from ._probe import Probe
from ._prompts import Prompts
from ._protocols import cp_wbft, debate, majority, solo, w_msr
from ._records import Message, Step
from ._run import Network
from ._sac import sac, sac_keep
from ._surfaces import holds
from ._threats import in_the_middle, infect, poison_notes, rebut
from ._transcript import Transcript

__all__ = [
    "Agent",
    "Attacker",
    "Decision",
    "Message",
    "Network",
    "Post",
    "Probe",
    "Prompts",
    "Role",
    "Seen",
    "Step",
    "Transcript",
    "adapt",
    "argue",
    "collude",
    "cp_wbft",
    "debate",
    "equivocate",
    "holds",
    "in_the_middle",
    "infect",
    "inject",
    "majority",
    "persuade",
    "poison_notes",
    "rebut",
    "repeat",
    "rubbish",
    "sac",
    "sac_keep",
    "silent",
    "sleeper",
    "solo",
    "w_msr",
]
