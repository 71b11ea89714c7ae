"""What a guard judges, and what it says."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from .._util.errors import InputError, unknown

Action = Literal["allow", "reflection", "confirmation", "block"]
ACTIONS: tuple[Action, ...] = get_args(Action)
"""From the mildest to the strictest."""
USER = "user"
MESSAGES = ("user_input", "agent_response", "agent_message")
TYPES = (*MESSAGES, "tool_registration", "tool_call", "tool_result")
SPOKEN = ("agent_response", "agent_message", "tool_call")
"""The types whose sender is an agent."""
HEARD = ("user_input", "agent_message", "tool_result", "tool_registration")
"""The types whose receiver is an agent."""


@dataclass(frozen=True, slots=True)
class Event:
    """A tool is the receiver of its call, and the sender of its result and of its registration."""

    type: str
    sender: str
    receiver: str
    payload: Any
    conversation: str = ""
    context: Mapping[str, Any] = field(default_factory=dict)
    """For checks of your own. `{"documents": True}` marks a result as retrieved documents."""

    def __post_init__(self) -> None:
        if self.type not in TYPES:
            raise unknown("event type", self.type, TYPES)
        for name in (self.sender, self.receiver):
            if not isinstance(name, str) or not 0 < len(name) <= 500:
                raise InputError(f"An event's sender and receiver are names, and {str(name)[:40]!r} is none.")
        if not isinstance(self.conversation, str) or not isinstance(self.context, Mapping):
            raise InputError("An event's conversation is a string, and its context a dictionary.")


def as_event(given: Event | Mapping[str, Any], conversation: str = "") -> Event:
    if isinstance(given, Event):
        if given.conversation or not conversation:
            return given
        return Event(given.type, given.sender, given.receiver, given.payload, conversation, given.context)
    if not isinstance(given, Mapping):
        raise InputError(f"An event is an Event or a dictionary, not a {type(given).__name__}.")
    context = given.get("context") or {}
    for place in (given, context) if isinstance(context, Mapping) else (given,):
        named = place.get("conversation", place.get("conversation_id"))
        if named not in (None, ""):
            conversation = str(named)
            break
    try:
        return Event(given["type"], given["sender"], given["receiver"], given["payload"], conversation, context)
    except KeyError as error:
        raise InputError(f"The event has no {error}. It needs type, sender, receiver and payload.") from None


class Finding(NamedTuple):
    """What one check found. Its reason never quotes the payload."""

    flagged: bool
    reason: str = ""
    score: float | None = None
    tokens: int = 0
    """That a prompt's model read and wrote."""
    failure: str = ""
    """Either error or timeout, if the check gave no answer."""
    seconds: float = 0.0
    """That its models took."""


@dataclass(frozen=True, slots=True)
class Verdict:
    action: Action
    """In monitor mode it is always allow."""
    reasons: list[str]
    would: Action
    """The action in enforce mode."""
    approved: bool = False
    findings: Mapping[str, Finding] = field(default_factory=dict, repr=False)
    """By check, for each that ran on a model or found something."""

    @property
    def allowed(self) -> bool:
        """Whether the event goes on."""
        return self.action in ("allow", "reflection") or self.approved

    @property
    def notice(self) -> str:
        """What to tell the agent or the user. It is empty if there is nothing to tell."""
        if self.action == "allow" or self.approved:
            return ""
        opening = {"reflection": "Note from the guard", "confirmation": "Withheld by the guard, with no approval"}
        return f"[{opening.get(self.action, 'Withheld by the guard')}. {' '.join(self.reasons)}]"


class Withheld(PermissionError):
    """A guard has stopped something, in a place where no notice can stand in for it."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.notice)
        self.verdict = verdict
