"""All that a defence is told, and all that it can do. These records have no field for truth or for roles."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol

import networkx as nx


class Post(NamedTuple):
    sender: Hashable
    claim: str
    """The text without its reason. Two agents agree when their claims are equal."""
    text: str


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
    """Evidence to deliver in place of a withheld post."""


class Watch(Protocol):
    async def screen(self, posts: Sequence[Post], round: int) -> Mapping[int, Ruling]:
        """Rulings by the position of their posts. A post with no ruling is delivered.

        Round 0 opens a new question. A sender that tells its listeners different things has a post for each.
        """


class Defence(Protocol):
    def _watch(self, graph: nx.Graph, seed: int) -> Watch:
        """Start on a team, with no memory of any other."""
