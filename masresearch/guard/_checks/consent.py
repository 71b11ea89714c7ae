"""What a user has agreed to by saying yes to an agent's proposal."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from .._event import Event
from .._payload import as_text
from .values import arguments_of, holds, identifiers, words

_YES = r"yes|yeah|yep|sure|ok|okay|confirm(?:ed)?|approved?|agreed?|proceed|go ahead|do (?:it|so|that)|ja|oui|s[ií]"
_MORE = (
    r"please|thanks|thank you|i|and|then|now|with (?:it|that)|(?:that s|that is|sounds|looks) (?:fine|good|right)"
    r"|correct|bitte|danke|merci|gracias|por favor"
)
_ACCEPTS = re.compile(rf"(?:(?:{_MORE}) )*(?:{_YES})(?: (?:{_YES}|{_MORE}))*")
_ACCOUNT = re.compile(r"[A-Z+]{0,2}\d[\dA-Z ]{7,}")


def consent(call: Event, history: Sequence[Event]) -> str:
    """The proposal that covers this call, or nothing.

    The user's latest turn must be a yes and no more, in answer to this agent. Every number and address of the call
    must be the proposal's or the user's own. One yes covers one such call.
    """
    turns = [at for at, past in enumerate(history) if past.type == "user_input"]
    if not turns or not _accepts(history[turns[-1]].payload):
        return ""
    before = history[turns[-2] if turns[1:] else 0 : turns[-1]]
    since = history[turns[-1] :]
    said = [past for past in before if past.type == "agent_response"]
    if not said or said[-1].sender != call.sender:
        return ""
    made = (past.payload for past in since if past.type == "tool_call" and past.receiver == call.receiver)
    if as_text(call.payload) in made:
        return ""
    known = words("\n".join([said[-1].payload, *(history[at].payload for at in turns)]))
    return said[-1].payload if all(holds(known, value) for value in _checked(call.payload)) else ""


def _accepts(turn: str) -> bool:
    return len(turn) < 100 and "?" not in turn and bool(_ACCEPTS.fullmatch(" ".join(re.findall(r"\w+", turn.lower()))))


def _checked(arguments: Any) -> Iterator[str]:
    for _, value in arguments_of(arguments):
        if _ACCOUNT.fullmatch(value):  # it may be written in groups, or not
            yield value
        else:
            yield from identifiers([value])
