"""What is said in a network, and what is recorded of a round."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from ..models._calls import Exchange
from ..models._usage import Usage

Answer = int | None
"""An index into a question's options. None is an abstention: the agent's reply held no answer."""
Link = tuple[Hashable, Hashable]
"""A sender and a listener."""


class Message(NamedTuple):
    """What one agent tells its listeners in one round."""

    sender: Hashable
    """Its node in the graph."""
    answer: Any
    """An `Answer`. In a message that was heard it is never None."""
    text: str
    """All that its listeners read: the claim, and any reason."""
    confidence: float
    """What the sender says of itself. An attacker may say anything from 0 to 1."""


class Step(NamedTuple):
    """What a protocol did for one agent in one round."""

    answer: Answer
    """The agent's answer after the round."""
    kept: Sequence[Message] = ()
    """The messages that it took into account."""
    scores: Mapping[Hashable, float] | None = None
    """By sender, with the agent's own answer under its own id."""


class Vote(NamedTuple):
    """What one auditor found."""

    text: str
    """What it ruled on."""
    flagged: bool
    abstained: bool
    score: float
    """A sentry's, and NaN for any other auditor."""
    compute: float
    """Tokens times parameters, as if nothing were cached. A study stores it in its table, and not here."""
    evidence: tuple[str, ...] = ()
    """The passages that a sentry read. A model's evidence stands in its prompt."""
    calls: tuple[Exchange, ...] = ()
    corrupt: bool = False
    """The auditor sides with the attackers, by script, whatever it read."""


class Ruling(NamedTuple):
    """What a defence decided about a post."""

    escalated: bool
    withheld: bool
    light: Sequence[Vote] = ()
    """The sentries' votes."""
    heavy: Sequence[Vote] = ()
    """The committee's votes."""
    correction: str = ""
    """For a withheld post, the evidence to deliver in its place. For another, its text without what was cut."""
    grounds: str = ""
    """Why it was withheld or cut, if that was not its own audit."""

    @property
    def audited(self) -> bool:
        """Whether the defence read it."""
        return bool(self.light or self.heavy or not self.grounds)

    @property
    def edited(self) -> str:
        """The text that was delivered, if some of it was cut."""
        return "" if self.withheld else self.correction


class Round(NamedTuple):
    """The record of one round."""

    sent: Mapping[Hashable, Message]
    """By sender. If a sender tells its listeners different things, this is its first message."""
    heard: Mapping[Hashable, Sequence[Message]]
    """By honest receiver, after any defence and any loss."""
    steps: Mapping[Hashable, Step]
    rulings: Mapping[Hashable, Ruling]
    """By sender. It counts as withheld if any of its messages was."""
    forged: Mapping[Link, Message | None] = {}
    """What an adversary put on each link that it changed, before any defence. None if it dropped the message."""
    stopped: frozenset[Link] | None = None
    """The links on which a defence stopped the message. None unless single links were forged or ruled on."""
    suspicion: Mapping[Message, float] | None = None
    """The defence's scores, if it gives any."""


class Poisoned(NamedTuple):
    """A note that an adversary changed."""

    planted: str
    read: str
    """What the defence left of it."""


class Spent(NamedTuple):
    """What one round asked of models."""

    agents: Usage
    """Attackers too."""
    auditors: Usage
