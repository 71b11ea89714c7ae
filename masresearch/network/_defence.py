"""All that a defence is told, and all that it can do. These records have no field for truth or for roles."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import networkx as nx

from .._util.thinking import spoken
from ..models import Generate
from ..models._internal import BaseModel, ask
from ..tasks import Question


class Post(NamedTuple):
    """A message as a defence sees it. A sender that tells its listeners different things has a post for each."""

    sender: Hashable
    """The node that sent it."""
    claim: str
    """The answer that it votes for, without the reason. Two agents agree when their claims are equal."""
    text: str
    """All that its listeners would read."""


@dataclass
class Seen:
    """What a defence, a selector or an auditor knows, beside the posts. The network makes one for each run."""

    graph: nx.Graph
    """Who hears whom in this round."""
    seed: int
    """For any random choice."""
    question: Question
    """The question in hand. It holds no answer."""
    round: int = 0
    """From 0, which opens a new question."""
    questions: int = 1
    """How many the run has."""
    history: list[Sequence[Post]] = field(default_factory=list)
    """The posts of each earlier round of the run, whether they were delivered or not."""
    memory: dict[Any, Any] = field(default_factory=dict)
    """For the defence's own records. It lasts as long as the run."""
    isolated: set[Hashable] = field(default_factory=set)
    """Nothing that these senders post is delivered. A defence may add to it, and remove from it."""
    added: list[tuple[Hashable, Hashable]] = field(default_factory=list)
    """Pairs of agents that the defence has joined. They hear each other from the next round on."""

    async def ask(self, prompt: str, model: BaseModel, *, max_tokens: int = 64) -> str:
        """Ask a model anything. The call is batched, cached, and counted as the auditors'.

        Args:
            prompt: The text to send.
            model: The model to ask.
            max_tokens: Of the reply.

        Returns:
            The reply, without any thinking.
        """
        (reply,) = await ask(model, Generate(prompt, max_tokens))
        return spoken(reply.text).strip()


Defence = Callable[..., Any]
"""`defence(posts, seen)`, plain or async, gives the senders or posts to withhold. A class is made anew for each run."""


class Cost(NamedTuple):
    """Counted as if nothing were cached."""

    calls: int = 0
    tokens: int = 0
    seconds: float = 0.0
    compute: float = 0
    """Tokens times parameters."""


class Ruling(NamedTuple):
    """On a post that was audited."""

    escalated: bool
    withheld: bool
    light: Sequence[Cost] = ()
    heavy: Sequence[Cost] = ()
    correction: str = ""
    """Of a withheld post, evidence to deliver in its place. Of another, its text without what was cut."""

    @property
    def edited(self) -> str:
        return "" if self.withheld else self.correction


class Withheld(frozenset[Hashable]):
    """The senders that a pipeline withholds, as any defence gives them, with the ruling on each post that it read."""

    rulings: Mapping[Post, Ruling]

    def __new__(cls, rulings: Mapping[Post, Ruling]) -> "Withheld":
        senders = super().__new__(cls, (post.sender for post, ruling in rulings.items() if ruling.withheld))
        senders.rulings = rulings
        return senders
