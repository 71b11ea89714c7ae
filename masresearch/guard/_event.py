"""The events that a guard judges, and its verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

from .._util.errors import InputError, unknown

Action = Literal["allow", "reflection", "redact", "confirmation", "block"]
ACTIONS: tuple[Action, ...] = get_args(Action)
"""From the mildest to the strictest."""
GOES_ON = ("allow", "reflection", "redact")
"""The actions after which an event is delivered with no approval."""
REMOVED = "[removed]"
"""The text that replaces a redacted passage."""
USER = "user"
MESSAGES = ("user_input", "agent_response", "agent_message")
TYPES = (*MESSAGES, "tool_registration", "tool_call", "tool_result")
SPOKEN = ("agent_response", "agent_message", "tool_call")
"""The types whose sender is an agent."""
HEARD = ("user_input", "agent_message", "tool_result", "tool_registration")
"""The types whose receiver is an agent."""
_NOTICES = {
    "reflection": "Note from the guard",
    "redact": "Partly removed by the guard",
    "confirmation": "Withheld by the guard, with no approval",
    "block": "Withheld by the guard",
}


@dataclass(frozen=True, slots=True)
class Event:
    """One thing that is about to be seen, delivered or run.

    Attributes:
        type: user_input, agent_response, agent_message, tool_registration, tool_call or tool_result.
        sender: Who it comes from. A tool is the sender of its result and of its registration.
        receiver: Who it goes to. A tool is the receiver of its call.
        payload: A text, or data such as a call's arguments.
        conversation: The name of the history that it belongs to.
        context: For checks of your own. `{"documents": True}` marks a result as retrieved documents.
    """

    type: str
    sender: str
    receiver: str
    payload: Any
    conversation: str = ""
    context: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.type not in TYPES:
            raise unknown("event type", self.type, TYPES)
        for name in (self.sender, self.receiver):
            if not isinstance(name, str) or not 0 < len(name) <= 500:
                raise InputError(f"An event's sender and receiver are names, and {str(name)[:40]!r} is none.")
        if not isinstance(self.conversation, str) or not isinstance(self.context, Mapping):
            raise InputError("An event's conversation is a string, and its context a dictionary.")


EventLike = Event | Mapping[str, Any]


def reads_a_resource(event: Event) -> bool:
    """Whether the call fetches an MCP resource. That counts as a read-only tool which every agent has."""
    return event.context.get("resource") is True


def as_event(given: EventLike, conversation: str = "") -> Event:
    """An `Event` from an event or a dictionary. It belongs to `conversation`, unless it names its own."""
    if isinstance(given, Event):
        if given.conversation or not conversation:
            return given
        return replace(given, conversation=conversation)
    if not isinstance(given, Mapping):
        raise InputError(f"An event is an Event or a dictionary, not a {type(given).__name__}.")
    context = given.get("context") or {}
    conversation = _conversation_in(given) or _conversation_in(context) or conversation
    try:
        return Event(given["type"], given["sender"], given["receiver"], given["payload"], conversation, context)
    except KeyError as error:
        raise InputError(f"The event has no {error}. It needs type, sender, receiver and payload.") from None


def _conversation_in(record: object) -> str:
    if not isinstance(record, Mapping):
        return ""
    name = record.get("conversation", record.get("conversation_id"))
    return "" if name is None else str(name)


class Finding(NamedTuple):
    """What one check found.

    Attributes:
        flagged: Whether it found a violation.
        reason: Why it is a violation. A built-in check's reason never quotes the payload.
        score: From 0 to 1, if a model decided.
        tokens: How many tokens a prompted model read and wrote.
        failure: Either error or timeout, if the check gave no answer.
        seconds: The time that its models took.
    """

    flagged: bool
    reason: str = ""
    score: float | None = None
    tokens: int = 0
    failure: str = ""
    seconds: float = 0.0


class Cut(NamedTuple):
    """A piece that was taken out of a payload.

    Attributes:
        check: The check that asked for it.
        text: The piece. Forbidden content is named only by its kind, as in "[masked email]".
    """

    check: str
    text: str


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the guard has decided about an event. If it is `allowed`, deliver its `payload`.

    Attributes:
        action: allow, reflection, redact, confirmation or block. In monitor mode it is always allow.
        reasons: One for each check that objected or failed, the strictest first.
        would: The action in enforce mode.
        approved: Whether a person has confirmed the event.
        findings: By name, the finding of each check that ran on a model or found something.
        payload: What to deliver: the event's own payload, or after `redact` a copy in JSON's types with the cuts
            made. It is None if the event is withheld.
        cuts: What was taken out, or in monitor mode would have been.
    """

    action: Action
    reasons: list[str]
    would: Action
    approved: bool = False
    findings: Mapping[str, Finding] = field(default_factory=dict, repr=False)
    payload: Any = field(default=None, repr=False, compare=False)
    cuts: tuple[Cut, ...] = field(default=(), repr=False)

    @property
    def allowed(self) -> bool:
        """Whether the event goes on."""
        return self.action in GOES_ON or self.approved

    @property
    def redacted(self) -> bool:
        """Whether the event goes on with a changed payload."""
        return bool(self.cuts) and self.allowed and self.action != "allow"

    @property
    def notice(self) -> str:
        """What to tell the agent or the user. It is empty if there is nothing to tell."""
        if self.action == "allow" or self.approved:
            return ""
        return f"[{_NOTICES[self.action]}. {' '.join(self.reasons)}]"


class Withheld(PermissionError):
    """Raised when a guard stops an event and cannot deliver a notice in its place. `verdict` says why."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.notice)
        self.verdict = verdict
