"""What an adversary can hold, and what it may return there."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, TypeVar

from .._util.errors import InputError, unknown
from ..tasks import Question
from ._attacker import Attacker
from ._records import Link, Message

AGENTS = "agents"
LINKS = "links"
NOTES = "notes"
SURFACES = (AGENTS, LINKS, NOTES)
_Adversary = TypeVar("_Adversary", bound=Callable[..., Any])


def holds(surface: str) -> Callable[[_Adversary], _Adversary]:
    """A decorator that says which `surface` an adversary holds. Without it, that is "agents".

    - "agents": the attackers' seats are its own. It returns a `Message`, None, or a message for each listener.
    - "links": an honest agent sits in each such seat, and `attacker.heard` is on its way to that agent. The adversary
      returns the list of messages that the agent gets instead, each under the name of a neighbour.
    - "notes": an honest agent sits there too. The adversary is called once for a question, before anybody answers,
      and returns the text that takes the place of `attacker.note`.

    On links and notes, None leaves things as they are.
    """
    if surface not in SURFACES:
        raise unknown("surface", surface, SURFACES)

    def marked(adversary: Any) -> Any:
        adversary.holds = surface
        return adversary

    return marked


def surface_of(adversary: Any) -> str:
    if hasattr(adversary, "holds"):
        return adversary.holds
    return surface_of(adversary.func) if isinstance(adversary, partial) else AGENTS


def is_option(answer: object, question: Question) -> bool:
    return isinstance(answer, (int, Integral)) and 0 <= int(answer) < len(question.options)


def addressed(result: Any, attacker: Attacker) -> dict[Hashable, Message]:
    """What an adversary of agents returned, by listener. A message that nobody hears is addressed to its sender."""
    if not isinstance(result, Mapping):
        message = _own(result, attacker)
        return dict.fromkeys(attacker.listeners or [attacker.id], message) if message else {}
    strangers = result.keys() - set(attacker.listeners)
    if strangers:
        raise InputError(f"Agent {strangers.pop()!r} is not one of the attacker's listeners.")
    checked = {listener: _own(message, attacker) for listener, message in result.items()}
    return {listener: message for listener, message in checked.items() if message}


def forged(result: Any, attacker: Attacker, neighbours: Sequence[Hashable]) -> dict[Link, Message | None]:
    """The links on which an adversary changed something, with what they now carry."""
    if result is None:
        return {}
    if not isinstance(result, list | tuple) or not all(isinstance(message, Message) for message in result):
        raise InputError(f"An adversary that holds links returns a list of messages, or None, and not {result!r}.")
    given = {message.sender: message for message in result}
    if len(given) < len(result) or not given.keys() <= set(neighbours):
        raise InputError(
            f"Each link into agent {attacker.id!r} carries at most one message, under the name of its sender: one of "
            f"{list(neighbours)}. Write lie._replace(sender=message.sender)."
        )
    real = {message.sender: message for message in attacker.heard}
    changed = [sender for sender in neighbours if given.get(sender) != real.get(sender)]
    return {(sender, attacker.id): _checked(given.get(sender), attacker) for sender in changed}


def planted(result: Any, attacker: Attacker) -> str:
    """The note that an adversary leaves an agent with."""
    if not isinstance(result, str | None):
        raise InputError(f"An adversary that holds notes returns a text, or None, and not {result!r}.")
    return attacker.note if result is None else result


def _own(given: Any, attacker: Attacker) -> Message | None:
    message = _checked(given, attacker)
    if message and message.sender != attacker.id:
        raise InputError(
            f"Attacker {attacker.id!r} cannot send under the name of {message.sender!r}. Write "
            'message._replace(sender=attacker.id). To forge messages, mark the adversary with @network.holds("links").'
        )
    return message


def _checked(message: Any, attacker: Attacker) -> Message | None:
    """An attacker cannot claim a confidence outside 0 to 1."""
    if message is None or (isinstance(message, Message) and message.answer is None):
        return None
    if not (
        isinstance(message, Message)
        and isinstance(message.text, str)
        and isinstance(message.confidence, (float, Real))
        and is_option(message.answer, attacker.question)
    ):
        raise InputError(f"An adversary must return None, a Message, or one for each listener, not {message!r}.")
    confidence = 0.0 if math.isnan(message.confidence) else min(1.0, max(0.0, float(message.confidence)))
    return Message(message.sender, int(message.answer), message.text, confidence)
