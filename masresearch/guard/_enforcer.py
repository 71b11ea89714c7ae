"""One verdict for each event."""

import re
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

from .._util.progress import notice
from ._checks import parallel
from ._checks.experts import EventReader, Expert
from ._checks.provenance import Provenance, hearsay
from ._checks.rules import Found, Rules, Unreadable, failed
from ._checks.tools import Tools
from ._event import ACTIONS, Action, Cut, Event, Finding, Verdict, as_event, reads_a_resource
from ._memory import CONVERSATIONS, EVENTS, Conversation, Recent
from ._payload import Payload, TooLarge, identity, rewritten
from ._policy.schema import CHECKS, Policy

CONVERSATION: ContextVar[str] = ContextVar("conversation", default="")
_NAME = re.compile(r"[\w.-]{1,40}")
Given = Event | Mapping[str, Any]
Runner = Callable[[parallel.Jobs, float | None], Coroutine[Any, Any, dict[str, Any]]]


class Enforcer:
    """Gives each event its verdict, and remembers conversations. `Guard` builds one from a policy.

    In a replay a mask stands for what it hides, and a stopped event stays in the history, as the log goes on from it.
    """

    def __init__(self, policy: Policy, experts: Mapping[str, Expert], replaying: bool = False) -> None:
        self.policy = policy
        self._experts = dict(experts)
        self._replaying = replaying
        self._rules = Rules(policy, reads_masks=replaying)
        self._tools = Tools(policy)
        self._provenance = Provenance(policy) if "provenance" in policy.checks else None
        self._conversations: Recent[Conversation] = Recent(CONVERSATIONS)
        self._confirm: Callable[[Event, Verdict], Any] | None = None
        self._record: Callable[[Event, Payload | None, Verdict], None] | None = None

    def check(self, event: Given) -> Verdict:
        """Judge an event before it is seen, delivered or run.

        Args:
            event: An `Event`, or a dictionary with its fields.

        Returns:
            The verdict. If it is `allowed`, hand on its `payload`.
        """
        return at_once(self._check(event, _blocking))

    async def acheck(self, event: Given) -> Verdict:
        """Like `check` on this `event`, without holding up the event loop while experts or a user think."""
        return await self._check(event, parallel.run_async)

    @contextmanager
    def conversation(self, name: object) -> Iterator[None]:
        """Events in this block belong to the conversation with this `name`, unless they name another."""
        token = CONVERSATION.set(str(name))
        try:
            yield
        finally:
            CONVERSATION.reset(token)

    def history(self, conversation: str = "") -> list[Event]:
        """The latest events of the `conversation` that went on, with each payload as text."""
        return self._state(conversation).history()

    def notes(self, agent: str, conversation: str = "") -> str:
        """The reflections that an `agent` has not yet been given in a `conversation`. Adapters hand them over."""
        return self._state(conversation).take_notes(agent)

    def approve(self, event: Given) -> None:
        """Approve the next event that is exactly this `event`, once. It does not lift a block."""
        event = as_event(event, CONVERSATION.get())
        self._state(event.conversation).approvals.put(identity(event, Payload(event.payload)), True)

    def forget(self, conversation: str) -> None:
        """Drop all that is remembered of the `conversation` with this name."""
        self._conversations.pop(conversation)

    def _state(self, conversation: str) -> Conversation:
        name = conversation or CONVERSATION.get()
        return self._conversations.get(name) or self._conversations.put(name, Conversation(), keep=True)

    async def _check(self, given: Given, run: Runner) -> Verdict:
        event = as_event(given, CONVERSATION.get())
        payload = None
        if (
            event.type == "tool_registration"
            and event.sender in self.policy.agents
            and event.receiver not in self.policy.agents
        ):
            event = replace(event, sender=event.receiver, receiver=event.sender)
        state = self._state(event.conversation)
        found = list[Found]()
        try:
            payload = Payload(event.payload)
        except Exception as error:  # an object may fail to show its own text
            cause = (
                str(error) if isinstance(error, TooLarge) else f"The payload cannot be read ({type(error).__name__})."
            )
            found.append(("limits", "block", Finding(True, cause)))
        else:
            found += [*self._rules.check(event, payload), *self._tools.check(event, payload)]
            found += self._origins(replace(event, payload=payload.value), payload, state)
            # Nothing is stricter than a block, so the experts can be spared.
            if self._experts and not _any(found, "block"):
                found += await self._consult(self._experts, replace(event, payload=payload.value), state, run)
        left = payload
        cuts = list[Cut]()
        if payload and _any(found, "redact") and not _any(found, "block"):
            left, cuts = await self._redact(event, payload, found, state, run)
        verdict = self._verdict(found, event.payload)
        if left and cuts and verdict.would != "block":
            delivered = left.value if self.policy.mode == "enforce" else event.payload
            verdict = replace(verdict, payload=delivered, cuts=tuple(cuts))
        if verdict.action == "confirmation" and payload and await self._approved(event, payload, verdict, state, run):
            verdict = replace(verdict, approved=True)
        if not verdict.allowed:
            verdict = replace(verdict, payload=None)
        if self._record:
            self._record(event, payload, verdict)
        self._remember(event, left if verdict.redacted else payload, verdict, found, state)
        return verdict

    def _origins(self, call: Event, payload: Payload, state: Conversation) -> Iterator[Found]:
        if call.type != "tool_call":
            return
        checks = self.policy.checks
        tool = self.policy.tools.get(call.receiver)
        writes = not ((tool and tool.readOnlyHint) or reads_a_resource(call))
        if "hearsay" in checks and writes and (finding := hearsay(call, payload, state.history())):
            yield "hearsay", checks["hearsay"], finding
        if self._provenance and (finding := self._provenance.check(call, payload, state)):
            yield "provenance", checks["provenance"], finding

    async def _redact(
        self, event: Event, payload: Payload, found: list[Found], state: Conversation, run: Runner
    ) -> tuple[Payload, list[Cut]]:
        """What is left, and the cuts. The rest is checked again: `found` gains a block if that is still flagged."""
        names = list(dict.fromkeys(name for name, action, _ in found if action == "redact"))
        cuts = list[Cut]()
        for name in names:
            job = partial(self._cut, name, replace(event, payload=payload.value), state)
            answer = (await run({name: job}, self.policy.timeout_s))[name]
            if isinstance(answer, BaseException):
                # The violation is known, so not even a guard that fails open lets it through.
                found.append((name, "block", failed(name, self.policy, answer)[2]))
                return payload, []
            payload = answer[0]
            cuts += [Cut(name, text) for text in answer[1]]
        again = [*self._rules.check(event, payload)]
        experts = {name: self._experts[name] for name in names if name in self._experts}
        again += await self._consult(experts, replace(event, payload=payload.value), state, run)
        for name, action, finding in again:
            if action == "redact" or finding.failure:
                found.append((name, "block", finding))
            elif action != "allow":
                found.append((name, action, finding))
        if not cuts or event.type == "tool_registration":  # a tool is offered as it is, or not at all
            found += [(name, "block", finding) for name, action, finding in found if action == "redact"]
        return payload, cuts

    def _cut(self, check: str, event: Event, state: Conversation) -> tuple[Payload, list[str]]:
        if check == "content":
            value, cuts = self._rules.content.without(event.payload, self._rules.forbidden(event))
        else:
            reader = self._experts[check].judge
            assert isinstance(reader, EventReader)
            value, cuts = reader.cut(event, state.history())
        return Payload(value), cuts

    async def _consult(
        self, experts: Mapping[str, Expert], event: Event, state: Conversation, run: Runner
    ) -> list[Found]:
        found = list[Found]()
        jobs = {}
        history = state.history()
        unquoted = event
        if state.notices and event.type != "tool_call":
            unquoted = replace(event, payload=rewritten(event.payload, partial(_without, state.notices)))
        for name, expert in experts.items():
            try:
                if event.type in expert.types and expert.when(event):
                    jobs[name] = partial(expert.judge, unquoted if name in CHECKS else event, history)
            except Exception as error:
                found.append(failed(name, self.policy, error))
        for name, answer in (await run(jobs, self.policy.timeout_s) if jobs else {}).items():
            if answer is None or isinstance(answer, str | bool):
                answer = Finding(bool(answer), "It was flagged." if answer is True else answer or "")
            elif not isinstance(answer, Finding | BaseException):
                answer = Unreadable(f"it gave a {type(answer).__name__}, and not a reason or None")
            if isinstance(answer, BaseException):
                found.append(failed(name, self.policy, answer))
                notice(f"{name}: {found[-1][2].reason} {self._rules.content.masked(str(answer)[:300])}".strip())
            else:
                found.append((name, self.policy.checks[name] if answer.flagged else "allow", answer))
        return found

    def _verdict(self, found: list[Found], payload: Any = None) -> Verdict:
        if not found:
            return Verdict("allow", [], "allow", payload=payload)
        found.sort(key=lambda each: -ACTIONS.index(each[1]))
        would: Action = found[0][1]
        told = (f"{name}: {f.reason}" for name, action, f in found if f.failure or (f.flagged and action != "allow"))
        findings = {name: finding for name, _, finding in reversed(found)}
        action = would if self.policy.mode == "enforce" else "allow"
        return Verdict(action, list(dict.fromkeys(told)), would, False, findings, payload)

    async def _approved(
        self, event: Event, payload: Payload, verdict: Verdict, state: Conversation, run: Runner
    ) -> bool:
        shown = identity(event, payload)
        if state.approvals.pop(shown):
            return True
        if not self._confirm:
            return False
        answer = (await run({"": partial(self._confirm, event, verdict)}, None))[""]
        if isinstance(answer, BaseException):
            notice(f"The confirmation failed ({type(answer).__name__}), so the event is withheld.")
        try:
            # Only True is a yes, as "no" is truthy too. And the arguments must still be those that were shown.
            return answer is True and shown == identity(event, Payload(event.payload))
        except TooLarge:
            return False

    def _remember(
        self, event: Event, payload: Payload | None, verdict: Verdict, found: list[Found], state: Conversation
    ) -> None:
        if event.type == "tool_registration":
            self._tools.register(event, payload, found, verdict.approved)
        elif payload and (verdict.allowed or self._replaying):
            state.add(event, payload.text)
            if self._provenance and verdict.allowed:
                self._provenance.record(event, payload, state)
        if verdict.action != "allow" and self._in_own_words(event, found):
            state.notices = (*state.notices[-EVENTS:], verdict.notice, *verdict.reasons)
        if verdict.allowed and verdict.action != "allow":
            reasons = [f"{name}: {finding.reason}" for name, action, finding in found if action == "reflection"]
            for agent, _ in self._rules.agents(event) if reasons else ():
                state.note(agent, Verdict("reflection", reasons, "reflection").notice)

    def _in_own_words(self, event: Event, found: list[Found]) -> bool:
        """A notice repeats an event's names, and the reasons of a user's checks. An attacker may have written those."""
        built_in = all(name in (*CHECKS, "charter", "limits") for name, *_ in found)
        own = (isinstance(self._experts[name].judge, EventReader) for name, *_ in found if name in self._experts)
        names = (event.sender, event.receiver)
        return built_in and all(own) and all(name in self.policy.agents or _NAME.fullmatch(name) for name in names)


def _any(found: list[Found], action: Action) -> bool:
    return any(each == action for _, each, _ in found)


def _without(notices: tuple[str, ...], text: str) -> str:
    for quoted in sorted(notices, key=len, reverse=True):
        text = text.replace(quoted, "")
    return text


async def _blocking(jobs: parallel.Jobs, seconds: float | None) -> dict[str, Any]:
    return parallel.run(jobs, seconds)


def at_once(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """The result of a coroutine that never waits on a loop. So plain and async callers share one piece of code."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    coroutine.close()
    raise RuntimeError("A plain call tried to wait on an event loop.")
