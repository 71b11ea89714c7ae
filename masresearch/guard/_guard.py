"""The guard."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..models._internal import BaseModel
from ._checks.experts import NEWEST, Expert, build
from ._decorators import as_agent, as_tool
from ._enforcer import Enforcer, Given
from ._event import Event, Verdict
from ._logs import calibration
from ._logs.audit import AuditLog
from ._logs.calibration import Calibration
from ._policy.schema import Policy

if TYPE_CHECKING:
    from ..sentries import Sentry


class Guard(Enforcer):
    """Judges events by a policy. Any thread or event loop may use one.

    Args:
        policy: A `Policy`, or a dictionary like its file.
        confirm: A function `(event, verdict)`, plain or async, that approves an event by returning True. `guard.ask`
            asks at a terminal or in a notebook.
        experts: Checks of your own, by their names in the policy. A `Sentry` takes the place of that check's own.
        model: Takes the place of the policy's. If it has a cache, the sentries' scores go there too.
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
        policy = policy._checked() if isinstance(policy, Policy) else Policy.load(policy)
        super().__init__(policy, {})
        stored = Calibration.load(policy._path(policy.calibration)) if policy.calibration else None
        self._generation = stored.sentries if stored else NEWEST
        self._confirm = confirm
        self._experts = build(policy, self._rules, dict(experts or {}), model, self._generation)
        if stored:
            calibration.apply(self, stored)
        path = (policy.audit_log and policy._path(policy.audit_log)) if audit_log is True else audit_log
        if path:
            self._record = AuditLog(Path(path), self._rules.content).write

    @classmethod
    def from_file(cls, policy: str | Path, **options: Any) -> "Guard":
        """A guard for the YAML or JSON file `policy`. The `options` are those of `Guard`."""
        return cls(Policy.load(policy), **options)

    def calibrate(
        self, benign: str | Path | Iterable[Given], *, fpr: float = 0.01, per: str = "event", confidence: float = 0.95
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
        found = calibration.calibrate(self, benign, fpr, per, confidence, self._generation)
        calibration.apply(self, found)
        return found

    def tool(self, agent: str, name: str = "") -> Callable[[Any], Any]:
        """Decorates a function that `agent` calls as the tool `name` (its own by default).

        What is stopped raises `Withheld`.
        """
        return partial(as_tool, self, agent, name)

    def agent(self, name: str) -> Callable[[Any], Any]:
        """Decorates the agent `name`, a function from a message to a reply. Inside another agent, it talks to that."""
        return partial(as_agent, self, name)
