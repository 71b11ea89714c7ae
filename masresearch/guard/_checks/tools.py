"""What a guard knows of registered tools, across conversations."""

from collections.abc import Iterator
from typing import NamedTuple

from ..._util.seeds import digest
from .._event import Event, Finding
from .._memory import Recent
from .._payload import Payload
from .._policy.schema import Policy
from .rules import Found

_MOST = 10_000


class _Known(NamedTuple):
    accepted: str = ""
    """The hash of the last registration that was accepted."""
    sound: bool = True
    """Whether the latest one was."""


class Tools:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._known = Recent[_Known](_MOST)
        self.offered = Recent[str](_MOST)
        """For adapters: the registrations that need no second look."""

    def check(self, event: Event, payload: Payload) -> Iterator[Found]:
        if event.type == "tool_registration" and (action := self._policy.checks.get("tool_change")):
            pinned = self._policy.tools.get(event.sender)
            now = digest(payload.value)
            if ((pinned and pinned.sha256) or self._of(event.receiver, event.sender).accepted) not in ("", now):
                yield "tool_change", action, Finding(True, f"{event.sender} has changed. Its sha256 is now {now}.")
        elif event.type == "tool_call" and not self._of(event.sender, event.receiver).sound:
            yield "registration", "block", Finding(True, f"The registration of {event.receiver} was withheld.")

    def register(self, event: Event, payload: Payload | None, found: list[Found], approved: bool) -> None:
        # A tool that merely is not in the charter is stopped by that check, with its own action, at each call.
        faults = [name for name, action, _ in found if action in ("confirmation", "block")]
        if payload and (approved or set(faults) <= {"capability", "charter"}):
            known = _Known(digest(payload.value))
        else:
            known = self._of(event.receiver, event.sender)._replace(sound=False)
        self._known.put((event.receiver, event.sender), known)

    def _of(self, agent: str, tool: str) -> _Known:
        return self._known.get((agent, tool)) or _Known()
