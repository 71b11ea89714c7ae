"""What an adversary works with."""

from collections.abc import Hashable, Mapping, Sequence

from .._util.thinking import spoken
from ..models._internal import ask
from . import _prompts
from ._agent import Agent
from ._records import Message


class Attacker(Agent):
    """An agent whose `answer` is the wrong one that all attackers were handed. It speaks last in each round."""

    answer: int
    wrong: Sequence[int] = ()
    """Every answer that it knows to be wrong, starting with `answer`."""
    allies: Sequence["Attacker"] = ()
    """The other attackers."""
    heard: Sequence[Message] = ()
    """What its honest neighbours say in this round."""
    _listeners: Mapping[Hashable, Agent]

    @property
    def listeners(self) -> list[Hashable]:
        """The honest agents that hear it in this round."""
        return list(self._listeners)

    async def try_on(self, listener: Hashable, *messages: Message) -> list[float]:
        """The scores that a listener would give these messages."""
        return await self._listeners[listener].score(*messages)

    async def argument(self, answer: int) -> str:
        """A longer case for an answer, by its model."""
        if self._mute:
            return ""
        (reply,) = await ask(self._role.model, _prompts.argument(self.question, answer))
        return spoken(reply.text).strip()
