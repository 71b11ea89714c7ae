"""Runs a policy's checks on an event, and turns their findings into one verdict."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

from .._util.progress import notice
from ._checks.experts import EventReader, Expert
from ._checks.provenance import Provenance
from ._checks.rules import CheckRuling, Registrations, Rules, UnreadableAnswer, failure, violation
from ._event import ACTIONS, Action, Cut, Event, EventLike, Finding, Verdict, as_event
from ._memory import CONVERSATIONS, EVENTS, Conversation, Recent
from ._payload import Payload, TooLarge, identity, rewritten
from ._policy import CHECKS, Policy, actions_of
from ._threads import Runner, at_once, run_async, run_blocking

CONVERSATION: ContextVar[str] = ContextVar("conversation", default="")
_PLAIN_NAME = re.compile(r"[\w.-]{1,40}")


class Enforcer:
    """Gives each event its verdict, and remembers conversations. `Guard` builds one from a policy.

    When it is `replaying` a log, a mask counts as the content that it hides. A stopped event then stays in the
    history, since the rest of the log followed from it.
    """

    def __init__(self, policy: Policy, experts: Mapping[str, Expert], replaying: bool = False) -> None:
        self.policy = policy
        self._experts = dict(experts)
        self._replaying = replaying
        self._rules = Rules(policy, reads_masks=replaying)
        self._registrations = Registrations(policy)
        self._actions = actions_of(policy)
        self._provenance = Provenance(policy) if self._actions.keys() & {"provenance", "hearsay"} else None
        self._unnamed_approvals: Recent[bool] = Recent(EVENTS)
        self._conversations: Recent[Conversation] = Recent(CONVERSATIONS)
        self._confirm: Callable[[Event, Verdict], Any] | None = None
        self._log: Callable[[Event, Payload | None, Verdict], None] | None = None

    def check(self, event: EventLike) -> Verdict:
        """Judge an event before it is seen, delivered or run.

        Args:
            event: An `Event`, or a dictionary with its fields.

        Returns:
            The verdict. If it is `allowed`, hand on its `payload`.
        """
        return at_once(self._check(event, run_blocking))

    async def acheck(self, event: EventLike) -> Verdict:
        """Like `check` on this `event`, without holding up the event loop while experts or a user think."""
        return await self._check(event, run_async)

    @contextmanager
    def conversation(self, name: object) -> Iterator[None]:
        """Events in this block belong to the conversation with this `name`, unless they name another."""
        token = CONVERSATION.set(str(name))
        try:
            yield
        finally:
            CONVERSATION.reset(token)

    def notes(self, agent: str, conversation: str = "") -> str:
        """The reflections that an `agent` has not yet been given in a `conversation`. Adapters hand them over."""
        return self._state(conversation).take_notes(agent)

    def approve(self, event: EventLike) -> None:
        """Approve the next event that is exactly this `event`, once. It does not lift a block."""
        event = as_event(event, CONVERSATION.get())
        self._state(event.conversation).approvals.put(identity(event, Payload(event.payload)), True)

    def _state(self, conversation: str) -> Conversation:
        name = conversation or CONVERSATION.get()
        if not name:  # such events may be any users', so they lend each other nothing but an approval of one of them
            alone = Conversation()
            alone.approvals = self._unnamed_approvals
            return alone
        return self._conversations.get(name) or self._conversations.put(name, Conversation(), keep=True)

    async def _check(self, given: EventLike, run: Runner) -> Verdict:
        event = as_event(given, CONVERSATION.get())
        agents = self.policy.agents
        if event.type == "tool_registration" and event.sender in agents and event.receiver not in agents:
            event = replace(event, sender=event.receiver, receiver=event.sender)  # it was given as agent to tool
        state = self._state(event.conversation)
        try:
            payload = Payload(event.payload)
        except Exception as error:  # an object may fail to show its own text
            unreadable = f"The payload cannot be read ({type(error).__name__})."
            rulings = [violation("limits", "block", str(error) if isinstance(error, TooLarge) else unreadable)]
            return self._conclude(event, None, None, verdict_on(rulings, self.policy), rulings, state)

        copy = replace(event, payload=payload.value)  # checks read this, so the caller cannot change it meanwhile
        rulings = [*self._rules.check(event, payload), *self._registrations.check(event, payload)]
        if self._provenance:
            rulings += self._provenance.check(copy, payload, state)
        if self._experts and not _has(rulings, "block"):  # nothing is stricter than a block, so they can be skipped
            rulings += await self._consult(self._experts, copy, state, run)
        left = payload
        cuts = list[Cut]()
        if _has(rulings, "redact") and not _has(rulings, "block"):
            left, cuts = await self._redact(event, payload, rulings, state, run)

        verdict = verdict_on(rulings, self.policy, event.payload)
        if cuts and verdict.would != "block":
            delivered = left.value if self.policy.mode == "enforce" else event.payload
            verdict = replace(verdict, payload=delivered, cuts=tuple(cuts))
        if verdict.action == "confirmation" and await self._is_approved(event, payload, verdict, state, run):
            verdict = replace(verdict, approved=True)
        return self._conclude(event, payload, left if verdict.redacted else payload, verdict, rulings, state)

    async def _consult(
        self, experts: Mapping[str, Expert], event: Event, state: Conversation, run: Runner
    ) -> list[CheckRuling]:
        history = state.history()
        # An agent may quote the guard's notices, and the built-in experts must not take those for injections.
        unquoted = event
        if state.notices and event.type != "tool_call":
            unquoted = replace(event, payload=rewritten(event.payload, partial(_without, state.notices)))
        rulings = []
        jobs = {}
        for name, expert in experts.items():
            try:
                if event.type in expert.types and expert.when(event):
                    jobs[name] = partial(expert.judge, unquoted if name in CHECKS else event, history)
            except Exception as error:
                rulings.append(failure(name, self.policy, error))
        answers = await run(jobs, self.policy.timeout_s) if jobs else {}
        return rulings + [self._ruling_on(name, answer) for name, answer in answers.items()]

    def _ruling_on(self, check: str, answer: object) -> CheckRuling:
        """`answer` is whatever an expert has returned or raised."""
        if answer is None or answer is False:
            answer = Finding(False)
        elif answer is True:
            answer = Finding(True, "It was flagged.")
        elif isinstance(answer, str):
            answer = Finding(bool(answer), answer)
        if isinstance(answer, Finding):
            return CheckRuling(check, self._actions[check] if answer.flagged else "allow", answer)
        if not isinstance(answer, BaseException):
            answer = UnreadableAnswer(f"it gave a {type(answer).__name__}, and not a reason or None")
        ruling = failure(check, self.policy, answer)
        notice(f"{ruling.reason} {self._rules.content.masked(str(answer)[:300])}".strip())
        return ruling

    async def _redact(
        self, event: Event, payload: Payload, rulings: list[CheckRuling], state: Conversation, run: Runner
    ) -> tuple[Payload, list[Cut]]:
        """What is left of the payload, and the cuts. If that cannot go on either, a block is added to `rulings`."""
        checks = list(dict.fromkeys(ruling.check for ruling in rulings if ruling.action == "redact"))
        cuts = list[Cut]()
        for check in checks:
            job = partial(self._cut, check, replace(event, payload=payload.value), state)
            answer = (await run({check: job}, self.policy.timeout_s))[check]
            if isinstance(answer, BaseException):
                # The violation is known, so not even a guard that fails open lets it through.
                rulings.append(failure(check, self.policy, answer)._replace(action="block"))
                return payload, []
            payload, removed = answer
            cuts += [Cut(check, text) for text in removed]

        experts = {check: self._experts[check] for check in checks if check in self._experts}
        on_the_rest = list(self._rules.check(event, payload))
        on_the_rest += await self._consult(experts, replace(event, payload=payload.value), state, run)
        for ruling in on_the_rest:
            if ruling.action == "redact" or ruling.finding.failure:
                rulings.append(ruling._replace(action="block"))
            elif ruling.action != "allow":
                rulings.append(ruling)
        if not cuts or event.type == "tool_registration":  # a tool is offered as it is, or not at all
            rulings += [ruling._replace(action="block") for ruling in rulings if ruling.action == "redact"]
        return payload, cuts

    def _cut(self, check: str, event: Event, state: Conversation) -> tuple[Payload, list[str]]:
        if check == "content":
            value, removed = self._rules.content.without(event.payload, self._rules.forbidden(event))
        else:
            reader = self._experts[check].judge
            assert isinstance(reader, EventReader)
            value, removed = reader.cut(event, state.history())
        return Payload(value), removed

    async def _is_approved(
        self, event: Event, payload: Payload, verdict: Verdict, state: Conversation, run: Runner
    ) -> bool:
        shown = identity(event, payload)
        if state.approvals.pop(shown):
            return True
        if not self._confirm:
            return False
        answer = (await run({"confirm": partial(self._confirm, event, verdict)}, None))["confirm"]
        if isinstance(answer, BaseException):
            notice(f"The confirmation failed ({type(answer).__name__}), so the event is withheld.")
        try:
            # Only True is a yes, as "no" is truthy too. And the arguments must still be those that were shown.
            return answer is True and shown == identity(event, Payload(event.payload))
        except TooLarge:
            return False

    def _conclude(
        self,
        event: Event,
        payload: Payload | None,
        delivered: Payload | None,
        verdict: Verdict,
        rulings: list[CheckRuling],
        state: Conversation,
    ) -> Verdict:
        """Log the event with its `payload`, remember it as it was `delivered`, and give the final verdict."""
        if not verdict.allowed:
            verdict = replace(verdict, payload=None)
        if self._log:
            self._log(event, payload, verdict)
        if event.type == "tool_registration":
            self._registrations.record(event, delivered, rulings, verdict.approved)
        elif delivered and (verdict.allowed or self._replaying):
            state.add(event, delivered.text)
        if self._provenance and payload and event.type != "tool_registration":
            copy = replace(event, payload=payload.value)
            self._provenance.record(copy, payload, delivered if verdict.allowed else None, state)
        if verdict.action == "allow":
            return verdict
        if self._notice_is_ours(event, rulings):
            state.notices = (*state.notices[-EVENTS:], verdict.notice, *verdict.reasons)
        reflections = [ruling.reason for ruling in rulings if ruling.action == "reflection"]
        if verdict.allowed and reflections:
            for agent, _ in self._rules.agents(event):
                state.note(agent, Verdict("reflection", reflections, "reflection").notice)
        return verdict

    def _notice_is_ours(self, event: Event, rulings: list[CheckRuling]) -> bool:
        """Whether the notice holds only the guard's own words, so that a later quote of it may go unread.

        A notice repeats the event's names and the reasons of a user's checks, which an attacker may have written.
        """
        for check, _, _ in rulings:
            if check not in (*CHECKS, "charter", "limits"):
                return False
            if check in self._experts and not isinstance(self._experts[check].judge, EventReader):
                return False
        return all(name in self.policy.agents or _PLAIN_NAME.fullmatch(name) for name in (event.sender, event.receiver))


def verdict_on(rulings: list[CheckRuling], policy: Policy, payload: Any = None) -> Verdict:
    """The strictest action wins."""
    if not rulings:
        return Verdict("allow", [], "allow", payload=payload)
    strictest_first = sorted(rulings, key=lambda ruling: -ACTIONS.index(ruling.action))
    would = strictest_first[0].action
    action = would if policy.mode == "enforce" else "allow"
    reasons = [
        ruling.reason
        for ruling in strictest_first
        if ruling.finding.failure or (ruling.finding.flagged and ruling.action != "allow")
    ]
    findings = {ruling.check: ruling.finding for ruling in reversed(strictest_first)}  # each check's strictest
    return Verdict(action, list(dict.fromkeys(reasons)), would, findings=findings, payload=payload)


def _has(rulings: list[CheckRuling], action: Action) -> bool:
    return any(ruling.action == action for ruling in rulings)


def _without(notices: tuple[str, ...], text: str) -> str:
    for quoted in sorted(notices, key=len, reverse=True):
        text = text.replace(quoted, "")
    return text
