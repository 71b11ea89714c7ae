"""What all adapters share: one agent's events in one conversation."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Self

from .._util.seeds import digest
from ._enforcer import CONVERSATION, Enforcer
from ._event import USER, Event, Verdict, Withheld
from ._payload import Payload, TooLarge, as_text

CALLER: ContextVar[str] = ContextVar("caller", default="")
"""The agent in whose tool this code runs."""


class Interceptor:
    """`conversation` is the framework's own name for it, and gives way to that of `Guard.conversation`.

    With `plain`, no method waits on an event loop, so `at_once` can run it.
    """

    def __init__(self, guard: Enforcer, agent: str, conversation: object = "", plain: bool = False) -> None:
        self.guard = guard
        self.agent = agent
        self._plain = plain
        self.conversation = CONVERSATION.get() or str(conversation)
        self._caller = CALLER.get()

    async def check(self, type: str, sender: str, receiver: str, payload: Any, **context: Any) -> Verdict:
        event = Event(type, sender, receiver, payload, self.conversation, context)
        return self.guard.check(event) if self._plain else await self.guard.acheck(event)

    async def input(self, payload: Any, place: object = None) -> Verdict:
        """A turn that a framework shows its model again and again is judged once, by its `place`."""
        seen = self.guard._state(self.conversation).seen
        key = place is not None and _hash(self.agent, self._caller, place, payload)
        if key and (known := seen.get(key)):
            return known
        kind = "agent_message" if self._caller else "user_input"
        verdict = await self.check(kind, self._caller or USER, self.agent, payload)
        return seen.put(key, verdict) if key and _settled(verdict) else verdict

    async def response(self, payload: Any) -> Verdict:
        kind = "agent_message" if self._caller else "agent_response"
        return await self.check(kind, self.agent, self._caller or USER, payload)

    async def message(self, receiver: str, payload: Any) -> Verdict:
        return await self.check("agent_message", self.agent, receiver, payload)

    async def tool_call(self, tool: str, arguments: Any) -> Verdict:
        return await self.check("tool_call", self.agent, tool, arguments)

    async def tool_result(self, tool: str, payload: Any) -> Verdict:
        return await self.check("tool_result", tool, self.agent, payload)

    async def registration(self, tool: str, description: Any) -> bool:
        """Whether the model may be shown a tool. One that has passed is judged again only when it changes."""
        key = (self.agent, tool)
        now = _hash(description)
        passed = self.guard._tools.offered
        if now and passed.get(key) == now:
            return True
        refused = self.guard._state(self.conversation).seen
        passed.pop(key)
        if refused.get((key, now)):
            return False
        verdict = await self.check("tool_registration", tool, self.agent, description)
        if _settled(verdict):
            passed.put(key, now) if verdict.allowed else refused.put((key, now), True)
        return verdict.allowed

    @property
    def cut(self) -> dict[Any, str]:
        """What is left of the texts in a shared history that this agent may read only in part."""
        return self.guard._state(self.conversation).seen.put(("cut", self.agent), {}, keep=True)

    def notes(self) -> str:
        return self.guard.notes(self.agent, self.conversation)

    @contextmanager
    def calling(self) -> Iterator[None]:
        """An agent that runs in this block talks to this one, in this conversation."""
        tokens = CALLER.set(self.agent), CONVERSATION.set(self.conversation)
        try:
            yield
        finally:
            for token in tokens:
                token.var.reset(token)


class Wrapper:
    """A client with some methods guarded. All else goes straight to it."""

    _client: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    async def __aenter__(self) -> Self:
        await self._client.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> Any:
        return await self._client.__aexit__(*error)


def _settled(verdict: Verdict) -> bool:
    return not any(finding.failure for finding in verdict.findings.values())


def _hash(*parts: Any) -> str:
    try:
        return digest(Payload(parts).value)
    except TooLarge:
        return ""


def delivered(verdict: Verdict) -> str:
    """The text that takes the place of a payload that was withheld or cut."""
    return as_text(verdict.payload) if verdict.allowed else verdict.notice


def changed(verdict: Verdict) -> bool:
    return verdict.redacted or not verdict.allowed


def passed(verdict: Verdict) -> Verdict:
    if not verdict.allowed:
        raise Withheld(verdict)
    return verdict


def cut_arguments(given: Mapping[str, Any], verdict: Verdict) -> dict[str, Any]:
    """Those that a redaction has changed. The others keep their own types."""
    if not verdict.redacted:
        return {}
    if verdict.payload.keys() != given.keys():  # a name was cut, so the call cannot be made
        raise Withheld(replace(verdict, action="block", approved=False, payload=None))
    return {name: left for name, left in verdict.payload.items() if left != Payload(given[name]).value}


def joined(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def content_of(parts: Any) -> Any:
    """A message's content as one text, if it is nothing else. Of other parts, the bytes of media are left out."""
    if not isinstance(parts, list):
        return parts
    texts = [part if isinstance(part, str) else part.get("text") if isinstance(part, dict) else None for part in parts]
    text = "".join(filter(None, texts))
    others = [part for part, own in zip(parts, texts, strict=True) if own is None and not _is_media(part)]
    return [text, *others] if others else text


def _is_media(part: Any) -> bool:
    return isinstance(part, dict) and any(kind in str(part.get("type")) for kind in ("image", "audio", "video"))


@contextmanager
def needs(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"This adapter needs {error.name}: pip install 'masresearch[{extra}]'") from error
