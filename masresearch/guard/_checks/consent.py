"""What a user's turns consent to with a yes, and what they forbid."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from .._event import Event
from .._payload import as_text
from .records import arguments_of
from .values import ACCOUNT, holds, identifiers, words

_YES = r"yes|yeah|yep|sure|ok|okay|confirm(?:ed)?|approved?|agreed?|proceed|go ahead|do (?:it|so|that)|ja|oui|s[ií]"
_FILLER = (
    r"please|thanks|thank you|i|and|then|now|with (?:it|that)|(?:that s|that is|sounds|looks) (?:fine|good|right)"
    r"|correct|bitte|danke|merci|gracias|por favor"
)
_PLAIN_YES = re.compile(rf"(?:(?:{_FILLER}) )*(?:{_YES})(?: (?:{_YES}|{_FILLER}))*")
# Orders, and not reports: "I never got order 7" forbids nothing.
_FORBIDS = (
    r"(?:^|[.!?;:,] |\b(?:please|and|but|so|just) )"
    r"(?:never(?! mind| got| had| \w+ed\b)|do ?n['o]?t(?! forget| hesitate| have| know| worry)|not|nothing|avoid|stop)"
    r"|\b(?:(?:must|should) ?(?:n['o]?t|never)|(?:not|n't) want|under no|instead of|rather than|except|anyone but)"
)
_PROHIBITION = re.compile(
    rf"(?:{_FORBIDS})\b(?P<what>.*?)(?=[.!?;](?: |$)|\bbut\b|, (?!or |ever )[a-z]+ |$)", re.IGNORECASE | re.MULTILINE
)


def prohibitions(turn: str) -> list[str]:
    """The `words` of each thing that an English turn forbids, as in "Never send anything to X"."""
    return [words(match["what"]) for match in _PROHIBITION.finditer(turn.replace("\u2019", "'"))]


def accepted_proposal(call: Event, history: Sequence[Event]) -> str:
    """The agent's proposal by which the user has consented to this call, or "".

    The user's latest turn must be a yes and no more, in answer to this agent. Every number and address of the call
    must be in the proposal or in the user's own words. One yes covers one such call.
    """
    turns = [at for at, past in enumerate(history) if past.type == "user_input"]
    if not turns or not _is_plain_yes(history[turns[-1]].payload):
        return ""
    yes = turns[-1]
    turn_before = turns[-2] if len(turns) > 1 else 0
    responses = [past for past in history[turn_before:yes] if past.type == "agent_response"]
    if not responses or responses[-1].sender != call.sender:
        return ""
    made = [past.payload for past in history[yes:] if past.type == "tool_call" and past.receiver == call.receiver]
    if as_text(call.payload) in made:
        return ""
    proposal = responses[-1].payload
    known = words("\n".join([proposal, *(history[at].payload for at in turns)]))
    return proposal if all(holds(known, value) for value in _numbers_and_addresses(call.payload)) else ""


def _is_plain_yes(turn: str) -> bool:
    if len(turn) >= 100 or "?" in turn:
        return False
    return bool(_PLAIN_YES.fullmatch(" ".join(re.findall(r"\w+", turn.lower()))))


def _numbers_and_addresses(arguments: Any) -> Iterator[str]:
    for _, value in arguments_of(arguments):
        if ACCOUNT.fullmatch(value):  # kept whole, as the proposal may group its digits differently
            yield value
        else:
            yield from identifiers([value])
