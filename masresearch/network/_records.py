"""What is said in a network."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from ..models._internal import Usage
from ._defence import Ruling

Answer = int | None
"""An index into a question's options. None is an abstention: the agent's reply held no answer."""


class Message(NamedTuple):
    sender: Hashable
    answer: Any
    """An `Answer`. In a message that was heard it is never None."""
    text: str
    confidence: float
    """What the sender says of itself. An attacker may say anything from 0 to 1."""


class Step(NamedTuple):
    """What a protocol did for one agent in one round."""

    answer: Answer
    kept: Sequence[Message] = ()
    scores: Mapping[Hashable, float] | None = None
    """By sender, with the agent's own answer under its own id."""


class Round(NamedTuple):
    sent: Mapping[Hashable, Message]
    """By sender. Of one that tells its listeners different things, the first."""
    heard: Mapping[Hashable, Sequence[Message]]
    """By honest receiver, after any defence and any loss."""
    steps: Mapping[Hashable, Step]
    rulings: Mapping[Hashable, Ruling]
    """By sender. Of several messages from one sender, any that was withheld counts."""


class Spent(NamedTuple):
    """In one round."""

    agents: Usage
    """Attackers too."""
    auditors: Usage
