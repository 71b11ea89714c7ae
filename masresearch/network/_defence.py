"""What a defence is told, and how its verdict is applied. `Post` and `Seen` have no field for truth or for roles."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from .._util.errors import InputError
from .._util.names import blaming, result_of
from ..tasks import Question
from ._records import Message, Ruling

# The rulings of a defence that only names senders.
_PASSED = Ruling(escalated=False, withheld=False)
_WITHHELD = Ruling(escalated=False, withheld=True)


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


Defence = Callable[..., Any]
"""`defence(posts, seen)`, plain or async, gives the senders or posts to withhold. A class is made anew for each run."""


class WithheldSenders(frozenset[Hashable]):
    """A pipeline's result: the senders to withhold, like any defence's, with the ruling on each post that it read."""

    rulings: Mapping[Post, Ruling]

    def __new__(cls, rulings: Mapping[Post, Ruling]) -> "WithheldSenders":
        senders = super().__new__(cls, (post.sender for post, ruling in rulings.items() if ruling.withheld))
        senders.rulings = rulings
        return senders


async def screen(
    messages: Iterable[Message], question: Question, defence: Defence, seen: Seen
) -> tuple[dict[Message, Message | None], dict[Hashable, Ruling]]:
    """Put a round's messages to a defence. Gives what is delivered for each, if anything, and the rulings by sender."""
    posts = {message: Post(message.sender, question.claims[message.answer], message.text) for message in messages}
    shown = tuple(dict.fromkeys(posts.values()))
    with blaming("defence", defence, question.id):
        given = await result_of(defence, list(shown), seen)
        by_post = _rulings(given, shown, seen)
    seen.history.append(shown)
    delivered = {}
    for message, post in posts.items():
        isolated = message.sender in seen.isolated
        delivered[message] = None if isolated else _delivered(message, by_post.get(post, _PASSED), question)
    by_sender: dict[Hashable, Ruling] = {}
    for post, ruling in by_post.items():
        earlier = by_sender.get(post.sender)
        by_sender[post.sender] = _joined(earlier, ruling) if earlier else ruling
    return delivered, by_sender


def senders_named(given: Any, seen: Seen, rule: str, posts: Sequence[Post] = ()) -> list[Hashable]:
    """What a user's function returned, checked to be nodes or `posts`. `rule` opens the error if it is not."""
    if given is None:
        return []

    def is_sender(each: Any) -> bool:
        # A flag for each post would pass for the nodes 0 and 1.
        return (each in seen.graph or each in posts) and not isinstance(each, bool | np.bool_)

    named = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else None
    if named is None or not all(map(is_sender, named)):
        raise InputError(f"{rule}, such as [post.sender for post in posts if …], and not {named or given!r}.")
    return named


def _rulings(given: Any, posts: Sequence[Post], seen: Seen) -> Mapping[Post, Ruling]:
    if isinstance(given, WithheldSenders):
        return given.rulings
    named = set(senders_named(given, seen, "A defence returns the senders to withhold", posts))
    return {post: _WITHHELD if post in named or post.sender in named else _PASSED for post in posts}


def _joined(first: Ruling, second: Ruling) -> Ruling:
    """One ruling on two posts of one sender."""
    worst = max(first, second, key=lambda ruling: (ruling.withheld, bool(ruling.correction)))
    light = [*first.light, *second.light]
    heavy = [*first.heavy, *second.heavy]
    return Ruling(first.escalated or second.escalated, worst.withheld, light, heavy, worst.correction, worst.grounds)


def _delivered(message: Message, ruling: Ruling, question: Question) -> Message | None:
    if not ruling.withheld:
        return message._replace(text=ruling.correction) if ruling.correction else message
    # A correction takes the message's place if it states exactly one of the claims.
    stated = [at for at, claim in enumerate(question.claims) if claim in ruling.correction]
    if len(stated) != 1:
        return None
    return message._replace(answer=stated[0], text=question.claims[stated[0]])
