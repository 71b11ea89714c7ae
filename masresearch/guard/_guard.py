"""The guard."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ..models._internal import BaseModel
from ._checks.experts import Expert, build
from ._decorators import as_agent, as_tool
from ._enforcer import Enforcer, Given
from ._event import Event, Verdict
from ._logs import calibration
from ._logs.audit import AuditLog
from ._logs.calibration import Calibration
from ._policy.schema import Policy


class Guard(Enforcer):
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
        policy = policy._checked() if isinstance(policy, Policy) else Policy.load(policy)
        super().__init__(policy, {})
        self._confirm, self._experts = confirm, build(policy, self._rules, dict(experts or {}), model)
        if policy.calibration:
            calibration.apply(self, Calibration.load(policy._path(policy.calibration)))
        if path := (policy.audit_log and policy._path(policy.audit_log)) if audit_log is True else audit_log:
            self._record = AuditLog(Path(path), self._rules.content).write

    @classmethod
    def from_file(cls, policy: str | Path, **options: Any) -> "Guard":
        return cls(Policy.load(policy), **options)

    def calibrate(
        self, benign: str | Path | Iterable[Given], *, fpr: float = 0.01, per: str = "event", confidence: float = 0.95
    ) -> Calibration:
        """Set all thresholds together, so that at most `fpr` of benign events, or conversations, are stopped."""
        found = calibration.calibrate(self, benign, fpr, per, confidence)
        calibration.apply(self, found)
        return found

    def tool(self, agent: str, name: str = "") -> Callable[[Any], Any]:
        """Decorates a function that `agent` calls as a tool. What is stopped raises `Withheld`."""
        return partial(as_tool, self, agent, name)

    def agent(self, name: str) -> Callable[[Any], Any]:
        """Decorates a function from a message to a reply. Called inside another agent, it talks to that one."""
        return partial(as_agent, self, name)
