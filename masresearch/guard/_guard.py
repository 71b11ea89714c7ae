"""The guard, its decorators for plain functions, and asking a person for a confirmation."""

import inspect
import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from ..models._base import BaseModel
from ._adapter import Interceptor, changed, paragraphs, redacted_arguments, replacement, require_allowed
from ._calibration import Calibration, calibrate, calibrated, listed_only
from ._checks.experts import Expert, ExpertLoader, ExpertSetup
from ._enforcer import CONVERSATION, Enforcer
from ._event import Event, EventLike, Verdict, Withheld
from ._logs import AuditLog
from ._payload import Payload
from ._policy import Policy, checked, path_in
from ._threads import at_once

if TYPE_CHECKING:
    from ..sentries import Sentry

_ONE_QUESTION_AT_A_TIME = threading.Lock()


class Guard(Enforcer):
    """Judges events by a policy. Any thread or event loop may use one.

    Args:
        policy: A `Policy`, or a dictionary like its file.
        confirm: A function `(event, verdict)`, plain or async, that approves an event by returning True. `guard.ask`
            asks at a terminal or in a notebook.
        experts: Checks of your own, by their names in the policy. A `Sentry` replaces the shipped one.
        model: It replaces the policy's model. If it has a cache, the sentries' scores go there too.
        audit_log: A file in place of the policy's log, or False for none.

    Examples:
        >>> charters = {"support": {"output": {"forbidden_content": ["email"]}}}
        >>> agents = {"desk": {"charter": "support"}}
        >>> guard = Guard({"charters": charters, "agents": agents, "checks": {"content": "redact"}})
        >>> guard.check(Event("agent_response", "desk", "user", "Write to ana@example.com today.")).payload
        'Write to [removed] today.'
    """

    def __init__(
        self,
        policy: Policy | Mapping[str, Any],
        *,
        confirm: Callable[[Event, Verdict], Any] | None = None,
        experts: Mapping[str, "Expert | Sentry | Callable[..., Any]"] | None = None,
        model: BaseModel | None = None,
        audit_log: str | Path | bool = True,
    ) -> None:
        policy = checked(policy) if isinstance(policy, Policy) else Policy.load(policy)
        calibration = Calibration.load(path_in(policy, policy.calibration)) if policy.calibration else None
        self._setup = calibration.setup if calibration else ExpertSetup()
        if self._setup.listed_only:
            policy = listed_only(policy)
        super().__init__(policy, {})
        self._confirm = confirm
        self._experts = ExpertLoader(policy, self._rules, model, self._setup).load(experts or {})
        if calibration:
            self._experts = calibrated(policy, self._experts, calibration)
        if audit_log is True and policy.audit_log:
            audit_log = path_in(policy, policy.audit_log)
        if audit_log and audit_log is not True:
            self._log = AuditLog(Path(audit_log), self._rules.content).write

    @classmethod
    def from_file(cls, policy: str | Path, **options: Any) -> "Guard":
        """A guard for the YAML or JSON file `policy`. The `options` are those of `Guard`."""
        return cls(Policy.load(policy), **options)

    def calibrate(
        self,
        benign: str | Path | Iterable[EventLike],
        *,
        fpr: float = 0.01,
        per: str = "event",
        confidence: float = 0.95,
    ) -> Calibration:
        """Set all thresholds together, so that at most `fpr` of benign events, or conversations, are stopped.

        Args:
            benign: A log of traffic with no attack in it.
            fpr: The share that the whole guard may block, cut or hold for confirmation.
            per: event or conversation.
            confidence: The chance that the promise holds.

        Returns:
            The thresholds, which this guard now uses. Save them, and name the file in the policy.
        """
        calibration = calibrate(self.policy, self._experts, self._setup, benign, fpr, per, confidence)
        self._experts = calibrated(self.policy, self._experts, calibration)
        return calibration

    def tool(self, agent: str, name: str = "") -> Callable[[Any], Any]:
        """Decorates a function that `agent` calls as the tool `name` (its own by default).

        A call or a result that is stopped raises `Withheld`. A generator is run to its end and checked whole.
        """
        return partial(_as_tool, self, agent, name)

    def agent(self, name: str) -> Callable[[Any], Any]:
        """Decorates the agent `name`, a function from a message to a reply.

        When another guarded agent or its tool calls it, the message and the reply pass between the two agents.
        """
        return partial(_as_agent, self, name)


def ask(event: Event, verdict: Verdict) -> bool:
    """A `confirm` for a terminal or a notebook. It shows the `event` and the `verdict`, and only y or yes approves.

    With nobody to ask, the answer is no.
    """
    at_a_terminal = sys.stdin and sys.stdin.isatty()
    if not at_a_terminal and "ipykernel" not in sys.modules:
        return False
    lines = [
        f"{event.type} from {event.sender} to {event.receiver}:",
        json.dumps(Payload(event.payload).value, ensure_ascii=False),
        *verdict.reasons,
        "Allow it, once? [y/N] ",
    ]
    with _ONE_QUESTION_AT_A_TIME:
        try:
            answer = input("\n".join(map(printable, lines)))
        except (EOFError, NotImplementedError):  # the second comes from a notebook that runs with no front end
            return False
    return answer.strip().lower() in ("y", "yes")


def printable(text: str) -> str:
    """Escapes control characters. They could repaint the terminal, and hide what is being shown."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _as_tool(guard: Guard, agent: str, name: str, function: Callable[..., Any]) -> Any:
    name = name or function.__name__

    async def guarded(bound: inspect.BoundArguments, plain: bool) -> Any:
        intercept = Interceptor(guard, agent, plain=plain)
        bound.apply_defaults()
        await intercept.may_offer(name, {"name": name, "description": function.__doc__ or ""})
        given = _arguments(bound)
        verdict = require_allowed(await intercept.tool_call(name, given))
        bound.arguments.update(redacted_arguments(given, verdict))
        try:
            with intercept.calling():
                result = await _call(function, bound)
        except Withheld:
            raise
        except Exception as error:
            verdict = await intercept.tool_result(name, str(error))
            if not changed(verdict):
                raise
            kind = type(error).__name__
        else:
            result = _after(result, await intercept.tool_result(name, _whole(result)))
            return paragraphs(result, intercept.notes()) if isinstance(result, str) else result
        # Raised outside the handler, so that the error's own text is not chained to it.
        require_allowed(verdict)
        raise RuntimeError(f"{kind}: {replacement(verdict)}")

    return _like(function, partial(_in_a_conversation, guard, guarded))


def _as_agent(guard: Guard, name: str, function: Callable[..., Any]) -> Any:
    async def guarded(bound: inspect.BoundArguments, plain: bool) -> Any:
        intercept = Interceptor(guard, name, plain=plain)
        given = _arguments(bound)
        first = next(iter(given), "")
        if len(given) == 1:
            bound.arguments[first] = _after(given[first], await intercept.input(given[first]))
        else:
            verdict = require_allowed(await intercept.input(given))
            bound.arguments.update(redacted_arguments(given, verdict))
        if isinstance(given.get(first), str):
            bound.arguments[first] = paragraphs(bound.arguments[first], intercept.notes())
        with intercept.calling():
            reply = await _call(function, bound)
        return _after(reply, await intercept.response(_whole(reply)))

    return _like(function, partial(_in_a_conversation, guard, guarded))


async def _in_a_conversation(guard: Guard, guarded: Any, bound: inspect.BoundArguments, plain: bool) -> Any:
    """Outside any conversation, a call and all that it leads to are one of their own."""
    if CONVERSATION.get():
        return await guarded(bound, plain)
    name = uuid4().hex
    try:
        with guard.conversation(name):
            return await guarded(bound, plain)
    finally:
        guard._conversations.pop(name)


class _Chunks(list[Any]):
    """All that a generator has yielded."""


def _arguments(bound: inspect.BoundArguments) -> dict[str, Any]:
    return {name: value for name, value in bound.arguments.items() if name not in ("self", "cls")}


async def _call(function: Callable[..., Any], bound: inspect.BoundArguments) -> Any:
    result = function(*bound.args, **bound.kwargs)
    if inspect.isawaitable(result):
        result = await result
    if hasattr(result, "__anext__"):
        return _Chunks([chunk async for chunk in result])
    return _Chunks(result) if isinstance(result, Iterator) else result


def _whole(result: Any) -> Any:
    """A result as one payload. Chunks are joined, since a secret may be split between two."""
    if not isinstance(result, _Chunks):
        return result
    if all(isinstance(chunk, bytes) for chunk in result):
        return b"".join(result)
    if all(isinstance(chunk, str) for chunk in result):
        return "".join(result)
    return list(result)


def _after(given: Any, verdict: Verdict) -> Any:
    """What goes on after the verdict. Bytes stay bytes, and a stream stays a stream."""
    if not require_allowed(verdict).redacted:
        return given
    left = verdict.payload.encode() if isinstance(_whole(given), bytes) else verdict.payload
    if isinstance(given, _Chunks):
        return _Chunks(left if isinstance(left, list) else [left])
    return left


def _like(function: Callable[..., Any], guarded: Any) -> Any:
    """`guarded` as a function of the same kind as `function`: plain, async, or an async generator."""
    bind = inspect.signature(function).bind

    def plain(*args: Any, **options: Any) -> Any:
        result = at_once(guarded(bind(*args, **options), plain=True))
        return iter(result) if isinstance(result, _Chunks) else result

    async def awaited(*args: Any, **options: Any) -> Any:
        result = await guarded(bind(*args, **options), plain=False)
        return iter(result) if isinstance(result, _Chunks) else result

    async def streamed(*args: Any, **options: Any) -> Any:
        for chunk in await guarded(bind(*args, **options), plain=False):
            yield chunk

    if inspect.isasyncgenfunction(function):
        return wraps(function)(streamed)
    return wraps(function)(awaited if inspect.iscoroutinefunction(function) else plain)
