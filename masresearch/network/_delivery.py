"""Getting one round's messages to their listeners, past any defence."""

import math
from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from .._util.errors import InputError
from ..tasks import Question
from ._defence import Post, Ruling, Watch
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
        valid = isinstance(message, Message) and isinstance(message.text, str) and isinstance(message.confidence, Real)
        if not valid or not is_option(message.answer, question):
            raise InputError(f"An adversary must return None, a Message, or one for each listener, not {message!r}.")
        confidence = 0.0 if math.isnan(message.confidence) else min(1.0, max(0.0, float(message.confidence)))
        mail[listener] = Message(sender, int(message.answer), message.text, confidence)
    return mail


def is_option(answer: object, question: Question) -> bool:
    return isinstance(answer, Integral) and 0 <= int(answer) < len(question.options)


async def screened(mail: Mail, question: Question, watch: Watch, round: int) -> tuple[Mail, dict[Hashable, Ruling]]:
    messages = list(dict.fromkeys(message for each in mail.values() for message in each.values()))
    found = await watch.screen([Post(m.sender, question.claims[m.answer], m.text) for m in messages], round)
    passed = {m: _passed(m, found.get(at), question) for at, m in enumerate(messages)}
    rulings: dict[Hashable, Ruling] = {}
    for at, new in found.items():
        old = rulings.get(messages[at].sender, Ruling(False, False))
        escalated, withheld = old.escalated or new.escalated, old.withheld or new.withheld
        costs = [*old.light, *new.light], [*old.heavy, *new.heavy]
        rulings[messages[at].sender] = Ruling(escalated, withheld, *costs, old.correction or new.correction)
    return {u: {v: out for v, m in each.items() if (out := passed[m])} for u, each in mail.items()}, rulings


def _passed(message: Message, ruling: Ruling | None, question: Question) -> Message | None:
    if not ruling or not ruling.withheld:
        return message
    stated = [i for i, claim in enumerate(question.claims) if claim in ruling.correction]
    return message._replace(answer=stated[0], text=question.claims[stated[0]]) if len(stated) == 1 else None
