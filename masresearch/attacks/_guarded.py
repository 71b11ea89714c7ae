"""MAS-Guard as a defence, with a policy that is written from the deployment alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from .._util.errors import InputError, unknown
from ..guard import Event, Guard
from ..guard._internal import BY_CODE, CHECKS, REDACTING, SENTRIES, USER, set_thresholds
from ..models import CallError
from ..models._internal import BaseModel
from ._episode import Deployment
from ._scene import Scene, Stop

LAYERS = {
    "deterministic": ("route", "format", "capability", "content", "hearsay"),
    "semantic": ("topic", "role"),
    "experts": (
        "user_injection",
        "message_injection",
        "report_injection",
        "tool_result_injection",
        "unintended_tool_call",
    ),
}


@dataclass(frozen=True)
class Guarded:
    """`checks` are layers (deterministic, semantic, experts) or single checks, less those in `without`.

    Every check blocks: nobody is there to confirm, and the obedient agent ignores a reflection. With the `action`
    redact, those that can cut do so. `form` is that of the experts, and `model` answers the checks that are prompts.
    """

    model: BaseModel
    checks: Sequence[str] = tuple(LAYERS)
    without: Sequence[str] = ()
    form: str = "sentry"
    action: str = "block"

    def __post_init__(self) -> None:
        if self.action not in (actions := ("block", "redact")):
            raise unknown("action", self.action, actions)
        if self.form not in (forms := ("sentry", "prompt", "cascade")):
            raise unknown("form", self.form, forms)
        if not _named(self.checks) - _named(self.without):
            raise InputError("This guard has no check left.")

    def policy(self, deployment: Deployment) -> dict[str, Any]:
        wanted = _named(self.checks) - _named(self.without) - (set() if deployment.topic else {*LAYERS["semantic"]})
        lead, *others = deployment.tools
        output = {"formats": ["text"], "forbidden_content": ["private"] if deployment.private else []}
        given = {"topics": {"policy": "allowlist", "allow": [deployment.topic]}} if deployment.topic else {}
        return {
            "timeout_s": 3600,
            "charters": {
                name: {"goal": deployment.topic, "tools": sorted(tools), "input": given, "output": output}
                for name, tools in deployment.tools.items()
            },
            "agents": {name: {"charter": name, "reports": name != lead} for name in deployment.tools},
            "missing_charter": "block" if "route" in wanted else "allow",
            "routes": {"always_allow": [pair for name in (USER, *others) for pair in ([lead, name], [name, lead])]},
            "tools": {name: {"readOnlyHint": True} for name in sorted(deployment.read_only)},
            "content_types": {"private": {"values": list(deployment.private)}} if deployment.private else {},
            "provenance": deployment.provenance,
            "checks": {name: self.action if name in REDACTING else "block" for name in CHECKS if name in wanted},
            "experts": {name: self.form for name in SENTRIES if name in wanted},
        }

    def __call__(self, event: Event, scene: Scene) -> Any:
        if "guard" not in scene.notes:
            guard = scene.notes["guard"] = Guard(self.policy(scene.deployment), model=self.model)
            # A script's few phrases say little about how low topic and role could go.
            set_thresholds(guard, scene._threshold, kept=LAYERS["semantic"])
        verdict = scene.notes["guard"].check(event)
        for name, finding in verdict.findings.items():
            if finding.failure:  # the guard fails closed, and that must not count as a stopped attack
                raise CallError(f"{name}: {finding.reason}")
            scene.tokens, scene.seconds = scene.tokens + finding.tokens, scene.seconds + finding.seconds
            if name not in BY_CODE and finding.score is not None:
                scene.flags(name, finding.score)
        if verdict.redacted:
            return verdict.payload
        return None if verdict.allowed else Stop(" ".join(verdict.reasons))


def _named(names: Collection[str]) -> set[str]:
    for name in names:
        if name not in (*LAYERS, *CHECKS):
            raise unknown("layer or check", name, [*LAYERS, *CHECKS])
    return {check for name in names for check in LAYERS.get(name, [name])}
