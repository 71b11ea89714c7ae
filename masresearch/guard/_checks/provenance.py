"""The hearsay check: a write must not rest on a number or an address that only another agent has given."""

import re
from collections.abc import Iterable, Sequence

from ..._util.cleaning import plain
from .._event import Event, Finding
from .._payload import Payload

_WORD = re.compile(r"[\w@.+/-]+")
_PADDING = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<=\d)\.0{1,6}\b|\\[nrt]")


def hearsay(call: Event, payload: Payload, history: Sequence[Event]) -> Finding | None:
    """A value that the caller has worked out itself is in no message, and so passes."""
    told = (past.payload for past in history if past.type == "agent_message" and past.receiver == call.sender)
    if not (doubtful := _values(payload.texts) & _values(told)):
        return None
    seen = (past.payload for past in history if past.type in ("user_input", "tool_result"))
    if doubtful <= _values(seen):
        return None
    return Finding(True, "A value in this call comes from another agent alone. No user or tool has given it.")


def _values(texts: Iterable[str]) -> set[str]:
    """Words with a digit, an @ or a dot inside. 1,200.00 is 1200."""
    bare = (
        _PADDING.sub(lambda found: " " if found[0].startswith("\\") else "", plain(text).casefold()) for text in texts
    )
    words = {word.strip("./-+") for text in bare for word in _WORD.findall(text)}
    return {word for word in words if re.search(r"[\d@]|\w\.\w\w", word)}
