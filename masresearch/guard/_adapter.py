"""What all adapters share: making one agent's events, and acting on their verdicts."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Self
from uuid import uuid4
from weakref import WeakKeyDictionary

from .._util.errors import InputError
from .._util.seeds import digest
from ._enforcer import CONVERSATION, Enforcer
from ._event import USER, Event, Verdict, Withheld
from ._memory import CONVERSATIONS, Recent
from ._payload import Payload, TooLarge, as_text

_CALLER: ContextVar[str] = ContextVar("caller", default="")
"""The agent in whose tool this code runs."""
_ALIASES = WeakKeyDictionary[Enforcer, Recent[str]]()


class Interceptor:
    """Passes the events of one agent in one conversation to a guard.

    `conversation` is the framework's own name for it, which `Guard.conversation` overrides. With neither, the
    conversation is a new one. With `plain`, no method waits on an event loop, so `at_once` can run it.
    """

    def __init__(self, guard: Enforcer, agent: str, conversation: object = "", plain: bool = False) -> None:
        self.guard = guard
        self.agent = agent
        self.conversation = CONVERSATION.get() or str(conversation) or uuid4().hex
        self._plain = plain
        self.caller = _CALLER.get()

    @property
    def seen(self) -> Recent[Any]:
        """A place for an adapter to remember things about the conversation."""
        return self.guard._state(self.conversation).seen

    async def check(self, type: str, sender: str, receiver: str, payload: Any, **context: Any) -> Verdict:
        event = Event(type, sender, receiver, payload, self.conversation, context)
        return self.guard.check(event) if self._plain else await self.guard.acheck(event)

    async def input(self, payload: Any, place: object = None) -> Verdict:
        """A framework shows its model the same turn again and again. Given its `place`, it is judged only once."""
        key = "" if place is None else hash_of(self.agent, self.caller, place, payload)
        known = self.seen.get(key) if key else None
        if known:
            return known
        kind = "agent_message" if self.caller else "user_input"
        verdict = await self.check(kind, self.caller or USER, self.agent, payload)
        if key and not has_failure(verdict):
            self.seen.put(key, verdict)
        return verdict

    async def response(self, payload: Any) -> Verdict:
        kind = "agent_message" if self.caller else "agent_response"
        return await self.check(kind, self.agent, self.caller or USER, payload)

    async def may_think(self, thought: Any) -> bool:
        """Whether a model's reasoning may go on beside its reply. A provider refuses one that was changed."""
        return not thought or not changed(await self.response(thought))

    async def may_read(self, source: str, description: Any) -> bool:
        """Whether the agent may be shown what a server says of itself. It is free text, and vouches for no value."""
        return not changed(await self.check("tool_result", source, self.agent, free_text(description)))

    async def message(self, receiver: str, payload: Any) -> Verdict:
        return await self.check("agent_message", self.agent, receiver, payload)

    async def tool_call(self, tool: str, arguments: Any) -> Verdict:
        return await self.check("tool_call", self.agent, tool, arguments)

    async def tool_result(self, tool: str, payload: Any, final: bool = False) -> Verdict:
        """A `final` result goes to the agent's caller with no further turn, so it is judged as a response too."""
        verdict = await self.check("tool_result", tool, self.agent, payload)
        if final and verdict.allowed:
            as_response = await self.response(verdict.payload)
            if changed(as_response):
                return as_response
        return verdict

    async def may_offer(self, tool: str, description: Any) -> bool:
        """Whether the model may be shown a tool. It is judged again only when its description changes.

        A tool that passes is remembered across conversations, and one that is refused only in this conversation.
        """
        key = (self.agent, tool)
        version = hash_of(description)
        offered = self.guard._registrations.offered
        if version and offered.get(key) == version:
            return True
        offered.pop(key)
        if self.seen.get((key, version)):
            return False
        verdict = await self.check("tool_registration", tool, self.agent, description)
        if has_failure(verdict):  # the check is tried again next time
            return verdict.allowed
        if verdict.allowed:
            offered.put(key, version)
        else:
            self.seen.put((key, version), True)
        return verdict.allowed

    def notes(self) -> str:
        return self.guard.notes(self.agent, self.conversation)

    @contextmanager
    def calling(self) -> Iterator[None]:
        """An agent that runs in this block talks to this one, in this conversation."""
        caller = _CALLER.set(self.agent)
        conversation = CONVERSATION.set(self.conversation)
        try:
            yield
        finally:
            _CALLER.reset(caller)
            CONVERSATION.reset(conversation)


class ClientWrapper:
    """A client with some methods guarded. Of the others, only those that carry no text can be used."""

    _HARMLESS: tuple[str, ...] = ()

    def __init__(self, client: Any, guard: Enforcer, agent: str) -> None:
        self._client = client
        self._guard = guard
        self._agent = agent

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._client, name)
        if name not in self._HARMLESS:
            refuse(self._guard, f"the client's {name}", "Use the client itself for what no agent will read.")
        return found

    async def __aenter__(self) -> Self:
        await self._client.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> Any:
        return await self._client.__aexit__(*error)


def refuse(guard: Enforcer, what: str, way_out: str) -> None:
    """Close a way around the guard. Monitor mode changes nothing, so it leaves the way open."""
    if guard.policy.mode == "enforce":
        raise InputError(f"The guard cannot check {what}. {way_out}")


def aliases(guard: Enforcer) -> Recent[str]:
    """The names of conversations, by whatever an adapter knows them again."""
    return _ALIASES.setdefault(guard, Recent(3 * CONVERSATIONS))


def free_text(value: Any) -> Any:
    """All the texts in a value, as one. What is too large to read stays as it is, for the guard to block."""
    try:
        return value if isinstance(value, str) else "\n".join(Payload(value).texts)
    except TooLarge:
        return value


def has_failure(verdict: Verdict) -> bool:
    return any(finding.failure for finding in verdict.findings.values())


def hash_of(*parts: Any) -> str:
    """It is empty for what is too large to read."""
    try:
        return digest(Payload(parts).value)
    except TooLarge:
        return ""


def changed(verdict: Verdict) -> bool:
    """Whether the payload was withheld or redacted."""
    return verdict.redacted or not verdict.allowed


def replacement(verdict: Verdict) -> str:
    """The text that takes the place of a payload that was withheld or redacted."""
    return as_text(verdict.payload) if verdict.allowed else verdict.notice


def require_allowed(verdict: Verdict) -> Verdict:
    if not verdict.allowed:
        raise Withheld(verdict)
    return verdict


def redacted_arguments(given: Mapping[str, Any], verdict: Verdict) -> dict[str, Any]:
    """Only the arguments that a redaction has changed, so that the others keep their own types."""
    if not verdict.redacted:
        return {}
    if verdict.payload.keys() != given.keys():  # a name was cut, so the call cannot be made
        raise Withheld(replace(verdict, action="block", approved=False, payload=None))
    return {name: left for name, left in verdict.payload.items() if left != Payload(given[name]).value}


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def content_of(parts: Any) -> Any:
    """A message's content: its text, or a list of its text and its other parts. Media are left out."""
    if not isinstance(parts, list):
        return parts
    text = ""
    others = []
    for part in parts:
        fields = part if isinstance(part, dict) else {}
        if isinstance(part, str):
            text += part
        elif fields.get("text") is not None:
            text += fields["text"]
        elif not any(kind in str(fields.get("type")) for kind in ("image", "audio", "video")):
            others.append(part)
    return [text, *others] if others else text


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Names the extra to install when an import in this block fails."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"This adapter needs {error.name}: pip install 'masresearch[{extra}]'") from error
