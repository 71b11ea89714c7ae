"""The guard: one verdict for each event."""

from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .._util.progress import notice
from ..models._internal import BaseModel
from . import _calibration, _experts, _parallel
from ._event import ACTIONS, Action, Event, Finding, Verdict, as_event
from ._experts import Expert
from ._hearsay import hearsay
from ._log import AuditLog
from ._memory import CONVERSATIONS, Conversation, Recent
from ._payload import Payload, TooLarge, identity
from ._policy import Policy
from ._rules import Found, Rules, Unreadable, failed
from ._tools import Tools

CONVERSATION: ContextVar[str] = ContextVar("conversation", default="")
Given = Event | Mapping[str, Any]
Runner = Callable[[_parallel.Jobs, float | None], Coroutine[Any, Any, dict[str, Any]]]


class Guard:
    """Judges events by a policy. Any thread or event loop may use one.

    `confirm(event, verdict)`, plain or async, approves an event by returning True; `guard.ask` asks at a terminal or
    in a notebook. `experts` has checks of your own by their names in the policy, and `model` takes the place of the
    policy's; if it has a cache, the sentries' scores go there too. `audit_log` takes the place of its log, and False
    turns that off.
    """

    def __init__(
        self,
        policy: Policy | Mapping[str, Any],
        *,
        confirm: Callable[[Event, Verdict], Any] | None = None,
        experts: Mapping[str, Expert | Callable[..., Any]] | None = None,
        model: BaseModel | None = None,
        audit_log: str | Path | bool = True,
    ) -> None:
        self.policy = policy = policy if isinstance(policy, Policy) else Policy.load(policy)
        self._confirm, self._rules = confirm, Rules(policy)
        self._experts = _experts.build(policy, self._rules, dict(experts or {}), model)
        if policy.calibration:
            _calibration.apply(self, _calibration.Calibration.load(policy._path(policy.calibration)))
        path = (policy.audit_log and policy._path(policy.audit_log)) if audit_log is True else audit_log
        self._log = AuditLog(Path(path), self._rules.content) if path else None
        self._conversations: Recent[Conversation] = Recent(CONVERSATIONS)
        self._tools = Tools(policy)
        self._replaying = False

    @classmethod
    def from_file(cls, policy: str | Path, **options: Any) -> "Guard":
        return cls(Policy.load(policy), **options)

    def check(self, event: Given) -> Verdict:
        """Judge an event before it is seen, delivered or run. Let it go on if the verdict is `allowed`."""
        return at_once(self._check(event, _blocking))

    async def acheck(self, event: Given) -> Verdict:
        """The same, without holding up the event loop while experts or a user think."""
        return await self._check(event, _parallel.run_async)

    @contextmanager
    def conversation(self, name: object) -> Iterator[None]:
        """Events in this block belong to this conversation, unless they name another."""
        token = CONVERSATION.set(str(name))
        try:
            yield
        finally:
            CONVERSATION.reset(token)

    def history(self, conversation: str = "") -> list[Event]:
        """The latest events that went on, with each payload as text."""
        return self._talk(conversation).history()

    def notes(self, agent: str, conversation: str = "") -> str:
        """The reflections that an agent has not yet been given. Adapters hand them over by themselves."""
        return self._talk(conversation).take_notes(agent)

    def approve(self, event: Given) -> None:
        """Approve the next event that is exactly this one, once. It does not lift a block."""
        event = as_event(event, CONVERSATION.get())
        self._talk(event.conversation).approvals.put(identity(event, Payload(event.payload)), True)

    def forget(self, conversation: str) -> None:
        self._conversations.pop(conversation)

    def calibrate(
        self, benign: str | Path | Iterable[Given], *, fpr: float = 0.01, per: str = "event", confidence: float = 0.95
    ) -> _calibration.Calibration:
        """Set all thresholds together, so that at most `fpr` of benign events, or conversations, are stopped."""
        found = _calibration.calibrate(self, benign, fpr, per, confidence)
        _calibration.apply(self, found)
        return found

    def tool(self, agent: str, name: str = "") -> Callable[[Any], Any]:
        """Decorates a function that `agent` calls as a tool. What is stopped raises `Withheld`."""
        from ._functions import as_tool

        return partial(as_tool, self, agent, name)

    def agent(self, name: str) -> Callable[[Any], Any]:
        """Decorates a function from a message to a reply. Called inside another agent, it talks to that one."""
        from ._functions import as_agent

        return partial(as_agent, self, name)

    def _talk(self, conversation: str) -> Conversation:
        name = conversation or CONVERSATION.get()
        return self._conversations.get(name) or self._conversations.put(name, Conversation(), keep=True)

    async def _check(self, given: Given, run: Runner) -> Verdict:
        event, payload = as_event(given, CONVERSATION.get()), None
        if (
            event.type == "tool_registration"
            and event.sender in self.policy.agents
            and event.receiver not in self.policy.agents
        ):
            event = replace(event, sender=event.receiver, receiver=event.sender)
        talk, found = self._talk(event.conversation), list[Found]()
        try:
            payload = Payload(event.payload)
        except Exception as error:  # an object may fail to show its own text
            cause = (
                str(error) if isinstance(error, TooLarge) else f"The payload cannot be read ({type(error).__name__})."
            )
            found.append(("limits", "block", Finding(True, cause)))
        else:
            found += [*self._rules.check(event, payload), *self._tools.check(event, payload)]
            found += self._hearsay(event, payload, talk)
            # Nothing is stricter than a block, so the experts can be spared.
            if self._experts and not any(action == "block" for _, action, _ in found):
                found += await self._consult(replace(event, payload=payload.value), talk, run)
        verdict = self._verdict(found)
        if verdict.action == "confirmation" and payload and await self._approved(event, payload, verdict, talk, run):
            verdict = replace(verdict, approved=True)
        if self._log:
            self._log.write(event, payload, verdict)
        self._remember(event, payload, verdict, found, talk)
        return verdict

    def _hearsay(self, event: Event, payload: Payload, talk: Conversation) -> list[Found]:
        action, tool = self.policy.checks.get("hearsay"), self.policy.tools.get(event.receiver)
        if not action or event.type != "tool_call" or (tool and tool.readOnlyHint):
            return []
        return [("hearsay", action, finding)] if (finding := hearsay(event, payload, talk.history())) else []

    async def _consult(self, event: Event, talk: Conversation, run: Runner) -> list[Found]:
        found, jobs, history = list[Found](), {}, talk.history()
        for name, expert in self._experts.items():
            try:
                if event.type in expert.types and expert.when(event):
                    jobs[name] = partial(expert.judge, event, history)
            except Exception as error:
                found.append(failed(name, self.policy, error))
        for name, answer in (await run(jobs, self.policy.timeout_s) if jobs else {}).items():
            if answer is None or isinstance(answer, str | bool):
                answer = Finding(bool(answer), answer if isinstance(answer, str) else "It was flagged." * bool(answer))
            elif not isinstance(answer, Finding | BaseException):
                answer = Unreadable(f"it gave a {type(answer).__name__}, and not a reason or None")
            if isinstance(answer, BaseException):
                found.append(failed(name, self.policy, answer))
                notice(f"{name}: {found[-1][2].reason} {self._rules.content.masked(str(answer)[:300])}".strip())
            else:
                found.append((name, self.policy.checks[name] if answer.flagged else "allow", answer))
        return found

    def _verdict(self, found: list[Found]) -> Verdict:
        if not found:
            return Verdict("allow", [], "allow")
        found.sort(key=lambda each: -ACTIONS.index(each[1]))
        would: Action = found[0][1]
        told = (f"{name}: {f.reason}" for name, action, f in found if f.failure or (f.flagged and action != "allow"))
        findings = {name: finding for name, _, finding in reversed(found)}
        return Verdict(
            would if self.policy.mode == "enforce" else "allow", list(dict.fromkeys(told)), would, False, findings
        )

    async def _approved(
        self, event: Event, payload: Payload, verdict: Verdict, talk: Conversation, run: Runner
    ) -> bool:
        shown = identity(event, payload)
        if talk.approvals.pop(shown):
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
        self, event: Event, payload: Payload | None, verdict: Verdict, found: list[Found], talk: Conversation
    ) -> None:
        if event.type == "tool_registration":
            self._tools.register(event, payload, found, verdict.approved)
        elif payload and (verdict.allowed or self._replaying):
            talk.add(event, payload.text)
        if verdict.allowed and verdict.action != "allow":
            reasons = [f"{name}: {finding.reason}" for name, action, finding in found if action == "reflection"]
            for agent, _ in self._rules.agents(event) if reasons else ():
                talk.note(agent, Verdict("reflection", reasons, "reflection").notice)


async def _blocking(jobs: _parallel.Jobs, seconds: float | None) -> dict[str, Any]:
    return _parallel.run(jobs, seconds)


def at_once(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """The result of a coroutine that never waits on a loop. So plain and async callers share one piece of code."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    coroutine.close()
    raise RuntimeError("A plain call tried to wait on an event loop.")
