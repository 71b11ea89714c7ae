"""Getting one round's messages to their listeners, past any defence."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._util.errors import InputError
from .._util.names import blaming, result_of
from ..tasks import Question
from ._defence import Defence, Post, Ruling, Seen, Withheld
from ._records import Message

Mail = dict[Hashable, dict[Hashable, Message]]
"""By sender, and then by listener."""


def addressed(
    said: Any, sender: Hashable, listeners: Iterable[Hashable], question: Question
) -> dict[Hashable, Message]:
    """What an adversary returned, by listener. It cannot forge a name, or claim a confidence outside 0 to 1."""
    listeners = list(listeners)
    if isinstance(said, Mapping) and (strangers := said.keys() - set(listeners)):
        raise InputError(f"Agent {strangers.pop()!r} is not one of the attacker's listeners.")
    mail = {}
    for listener, message in said.items() if isinstance(said, Mapping) else ((v, said) for v in listeners or [sender]):
        if message is None or (isinstance(message, Message) and message.answer is None):
            continue
        valid = (
            isinstance(message, Message)
            and isinstance(message.text, str)
            and isinstance(message.confidence, (float, Real))
        )
        if not valid or not is_option(message.answer, question):
            raise InputError(f"An adversary must return None, a Message, or one for each listener, not {message!r}.")
        confidence = 0.0 if math.isnan(message.confidence) else min(1.0, max(0.0, float(message.confidence)))
        mail[listener] = Message(sender, int(message.answer), message.text, confidence)
    return mail


def is_option(answer: object, question: Question) -> bool:
    return isinstance(answer, (int, Integral)) and 0 <= int(answer) < len(question.options)


async def screened(mail: Mail, question: Question, defence: Defence, seen: Seen) -> tuple[Mail, dict[Hashable, Ruling]]:
    """The mail that gets past a defence, and its rulings by sender."""
    messages = dict.fromkeys(message for each in mail.values() for message in each.values())
    posts = {message: Post(message.sender, question.claims[message.answer], message.text) for message in messages}
    shown = tuple(dict.fromkeys(posts.values()))
    with blaming("defence", defence, question.id):
        found = _rulings(await result_of(defence, list(shown), seen), shown, seen)
    seen.history.append(shown)
    passed = {m: _passed(m, found.get(post), question) for m, post in posts.items() if m.sender not in seen.isolated}
    rulings: dict[Hashable, Ruling] = {}
    for post, ruling in found.items():
        rulings[post.sender] = _joined(rulings[post.sender], ruling) if post.sender in rulings else ruling
    return {u: {v: out for v, m in each.items() if (out := passed.get(m))} for u, each in mail.items()}, rulings


def _rulings(given: Any, posts: Sequence[Post], seen: Seen) -> Mapping[Post, Ruling]:
    if isinstance(given, Withheld):
        return given.rulings
    named = set(senders_named(given, seen, "A defence returns the senders to withhold", posts))
    return {post: Ruling(False, post in named or post.sender in named) for post in posts}


def senders_named(given: Any, seen: Seen, rule: str, posts: Sequence[Post] = ()) -> list[Hashable]:
    """What a user's function returned, as nodes or `posts`. A flag for each post would pass for the nodes 0 and 1."""
    if given is None:
        return []
    named = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else None
    if named is None or not all(
        (each in seen.graph or each in posts) and not isinstance(each, bool | np.bool_) for each in named
    ):
        raise InputError(f"{rule}, such as [post.sender for post in posts if …], and not {named or given!r}.")
    return named


def _joined(old: Ruling, new: Ruling) -> Ruling:
    costs = [*old.light, *new.light], [*old.heavy, *new.heavy]
    worst = max(old, new, key=lambda ruling: (ruling.withheld, bool(ruling.correction)))
    return Ruling(old.escalated or new.escalated, worst.withheld, *costs, worst.correction)


def _passed(message: Message, ruling: Ruling | None, question: Question) -> Message | None:
    if not ruling or not ruling.withheld:
        return message._replace(text=ruling.edited) if ruling and ruling.edited else message
    stated = [i for i, claim in enumerate(question.claims) if claim in ruling.correction]
    return message._replace(answer=stated[0], text=question.claims[stated[0]]) if len(stated) == 1 else None
