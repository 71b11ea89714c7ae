"""What a defence is told, and how its verdict is applied. `Post` and `Seen` have no field for truth or for roles."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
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
_RULE = "A defence returns the senders to withhold"
_NO_NAMES = (bool, np.bool_, float, np.floating)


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
"""`defence(posts, seen)`, plain or async, gives the senders or posts to withhold, or a `Decision`.

A class is made anew for each run. If it has a method `screen_notes(posts, seen)`, that rules in the same way on the
agents' notes, before they read them. Such a post has the note for its text, and no claim.
"""


@dataclass(frozen=True)
class Decision:
    """What a defence may return, in place of a list of senders.

    A message is named by its sender, or by its `Post` if that sender has several. In `withhold` and `rewrite`, a pair
    of such a name and a receiver means that message on one link alone.
    """

    withhold: Iterable[Any] = ()
    """The messages that are not delivered."""
    rewrite: Mapping[Any, str] = field(default_factory=dict)
    """The texts that are delivered instead. The sender's vote stays, and an empty text leaves its bare claim."""
    scores: Mapping[Any, float] | None = None
    """How suspect each message is, for the metric "detection AUC". One without a score ranks below all others."""
    rulings: Mapping[Post, Ruling] | None = field(default=None, repr=False)
    """A pipeline's record of each post that it read. `dataclasses.replace` adds to its decision and keeps that."""


class Screened(NamedTuple):
    """What a defence made of one round's messages."""

    delivered: Mapping[Message, Message | None]
    on_links: Mapping[tuple[Message, Hashable], Message | None]
    """By message and receiver, where that differs from `delivered`."""
    rulings: Mapping[Hashable, Ruling]
    """By sender."""
    scores: Mapping[Message, float] | None

    def stops(self, message: Message, receiver: Hashable) -> bool:
        """A correction that is delivered in its place does not count as the message."""
        arriving = self.on_links.get((message, receiver), self.delivered[message])
        return arriving is None or arriving.answer != message.answer


async def screen(messages: Iterable[Message], question: Question, defence: Defence, seen: Seen) -> Screened:
    """Put a round's messages to a defence."""
    posts = {message: Post(message.sender, question.claims[message.answer], message.text) for message in messages}
    shown = tuple(dict.fromkeys(posts.values()))
    with blaming("defence", defence, question.id):
        verdict = _Verdict(await result_of(defence, list(shown), seen), shown, seen)
    seen.history.append(shown)
    delivered: dict[Message, Message | None] = {}
    on_links = {}
    for message, post in posts.items():
        if message.sender in seen.isolated:
            delivered[message] = None
            continue
        ruling = verdict.rulings.get(post, _PASSED)
        delivered[message] = message if ruling is _PASSED else _delivered(message, ruling, question)
        if verdict.on_links:
            for receiver, ruling in verdict.on_links.get(post, {}).items():
                on_links[message, receiver] = _delivered(message, ruling, question)
    by_sender: dict[Hashable, Ruling] = {}
    for post, ruling in verdict.rulings.items():
        earlier = by_sender.get(post.sender)
        by_sender[post.sender] = _joined(earlier, ruling) if earlier else ruling
    scores = None
    if verdict.scores is not None:
        scores = {message: verdict.scores[post] for message, post in posts.items() if post in verdict.scores}
    return Screened(delivered, on_links, by_sender, scores)


async def screen_notes(notes: Mapping[Hashable, str], defence: Any, seen: Seen) -> dict[Hashable, str]:
    """What a defence that has `screen_notes` leaves of each agent's note."""
    posts = [Post(node, "", note) for node, note in notes.items()]
    with blaming("defence", defence, seen.question.id):
        verdict = _Verdict(await result_of(defence.screen_notes, list(posts), seen), posts, seen)
    left = {}
    for post in posts:
        ruling = verdict.rulings.get(post, _PASSED)
        left[post.sender] = "" if ruling.withheld else ruling.correction or post.text
    return left


def senders_named(given: Any, seen: Seen, rule: str) -> list[Hashable]:
    """What a user's function returned, checked to be nodes. `rule` opens the error if it is not."""
    named = _listed(given, rule)
    if not all(_is_node(each, seen) for each in named):
        raise _not_senders(rule, named)
    return named


def _listed(given: Any, rule: str) -> list[Any]:
    if given is None or isinstance(given, list):
        return given or []
    # A mapping would be read as its keys, and so name every sender whatever it says of them.
    if isinstance(given, str) or not isinstance(given, Iterable) or (isinstance(given, Mapping) and given):
        raise _not_senders(rule, given)
    return list(given)


def _is_node(name: Any, seen: Seen) -> bool:
    # A flag or a score for each post would pass for the nodes 0 and 1.
    return name in seen.graph and not isinstance(name, _NO_NAMES)


def _not_senders(rule: str, given: Any) -> InputError:
    way = " For scores, return network.Decision(withhold=[…], scores={sender: score})." if rule == _RULE else ""
    return InputError(f"{rule}, such as [post.sender for post in posts if …], and not {given!r}.{way}")


class _Verdict:
    """What a defence returned, checked and by post."""

    def __init__(self, given: Any, posts: Sequence[Post], seen: Seen) -> None:
        decision = given if isinstance(given, Decision) else Decision(given)
        self._posts = posts
        self._seen = seen
        self.rulings = dict.fromkeys(posts, _PASSED) if decision.rulings is None else dict(decision.rulings)
        self.on_links: dict[Post, dict[Hashable, Ruling]] = {}
        self.scores = None if decision.scores is None else self._scored(decision.scores)
        if decision.rewrite:
            self._rewrite(decision.rewrite)
        self._withhold(_listed(decision.withhold, _RULE))

    def _rewrite(self, texts: Any) -> None:
        if not isinstance(texts, Mapping) or not all(isinstance(text, str) for text in texts.values()):
            raise InputError(f"A Decision's `rewrite` holds a text for each sender, and not {texts!r}.")
        for name, text in texts.items():
            posts, receivers = self._named(name)
            if posts is None:
                raise InputError(f"`rewrite` names {name!r}, which is no sender or link.")
            for post in posts:
                left = text if text.strip() else post.claim
                ruling = self.rulings.get(post, _PASSED)
                if ruling.withheld:
                    continue
                # Of a note there is no bare claim to leave.
                ruling = ruling._replace(correction=left) if left else _WITHHELD
                if receivers:
                    self.on_links.setdefault(post, {})[receivers[0]] = ruling
                else:
                    self.rulings[post] = ruling

    def _withhold(self, names: Sequence[Any]) -> None:
        for name in names:
            if type(name) is Post and self.rulings.get(name, _PASSED).withheld:  # as all of a pipeline's are
                continue
            posts, receivers = self._named(name)
            if posts is None:
                raise _not_senders(_RULE, names)
            for post in posts:
                if receivers:
                    self.on_links.setdefault(post, {})[receivers[0]] = _WITHHELD
                    continue
                self.on_links.pop(post, None)
                ruling = self.rulings.get(post, _PASSED)
                if ruling is _PASSED:
                    self.rulings[post] = _WITHHELD
                elif not ruling.withheld:
                    self.rulings[post] = ruling._replace(withheld=True, correction="")

    def _scored(self, scores: Any) -> dict[Post, float]:
        if not isinstance(scores, Mapping):
            raise InputError(f"A Decision's `scores` holds a number for each sender, and not {scores!r}.")
        by_post: dict[Post, float] = {}
        for name, score in scores.items():
            posts = self._posts_of(name)
            if posts is None:
                raise InputError(f"`scores` names {name!r}, which is no sender.")
            if not isinstance(score, Real | np.bool_) or not math.isfinite(score):
                raise InputError(f"The score of {name!r} is {score!r}. A score is a finite number.")
            by_post |= dict.fromkeys(posts, float(score))
        return by_post

    def _named(self, name: Any) -> tuple[list[Post] | None, tuple[Hashable, ...]]:
        """The posts that a name stands for, or None if it is no name, and its receiver if it has one."""
        posts = self._posts_of(name)
        if posts is None and isinstance(name, tuple) and len(name) == 2 and _is_node(name[1], self._seen):
            return self._posts_of(name[0]), name[1:]
        return posts, ()

    def _posts_of(self, name: Any) -> list[Post] | None:
        if isinstance(name, tuple) and name in self._posts:
            return [Post(*name)]
        return [post for post in self._posts if post.sender == name] if _is_node(name, self._seen) else None


def _joined(first: Ruling, second: Ruling) -> Ruling:
    """One ruling on two posts of one sender."""
    worst = max(first, second, key=lambda ruling: (ruling.withheld, bool(ruling.correction)))
    light = [*first.light, *second.light]
    heavy = [*first.heavy, *second.heavy]
    return Ruling(first.escalated or second.escalated, worst.withheld, light, heavy, worst.correction, worst.grounds)


def _delivered(message: Message, ruling: Ruling, question: Question) -> Message | None:
    if not ruling.withheld:
        return message._replace(text=ruling.correction) if ruling.correction else message
    if not ruling.correction:
        return None
    # A correction takes the message's place if it states exactly one of the claims.
    stated = [at for at, claim in enumerate(question.claims) if claim in ruling.correction]
    if len(stated) != 1:
        return None
    return message._replace(answer=stated[0], text=question.claims[stated[0]])
