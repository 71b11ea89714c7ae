"""One false-positive budget for the whole guard.

Every threshold moves by one amount of log-odds. An event or a conversation is then stopped if its worst margin passes
that amount, so the order statistic that certifies one sentry certifies all checks together.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..._util.errors import InputError, unknown
from ..._util.files import read_versioned, write_json
from ..._util.seeds import digest, uniform
from .._checks.charters import Scope
from .._checks.judges import EDGE, Prompt, Sentried, from_log_odds, log_odds
from .._enforcer import Enforcer
from .._event import Verdict
from .._payload import Payload, TooLarge, identity
from .replay import verdicts

_FORMAT = 2
_STOPS = ("redact", "confirmation", "block")


@dataclass(frozen=True)
class Calibration:
    """Thresholds with a promise: at most `fpr` of the traffic like a log's is blocked, cut, or needs confirming.

    Attributes:
        thresholds: By check.
        fpr: The share of benign units that may be stopped.
        per: The unit, event or conversation.
        confidence: The chance that the promise holds.
        n: The log's independent units.
        k: How many of them were allowed to be stopped.
        before: How many were stopped at the old thresholds.
        made_for: A hash of the policy and its experts.
        sentries: The generation of experts that the thresholds belong to. A guard loads that one.
    """

    thresholds: dict[str, float]
    fpr: float
    per: str
    confidence: float
    n: int
    k: int
    before: int
    made_for: str
    sentries: int = 1

    def save(self, path: str | Path) -> None:
        """Write it to the JSON file `path`, for a policy's `calibration`."""
        write_json(Path(path), {"format": _FORMAT, **asdict(self)})

    @classmethod
    def load(cls, path: str | Path) -> "Calibration":
        """Read the file `path`, which `save` wrote."""
        stored = read_versioned(Path(path), _FORMAT)
        try:
            return cls(**{key: value for key, value in stored.items() if key != "format"})
        except TypeError:
            raise InputError(f"{path} is not a guard's calibration.") from None


def calibrate(guard: Enforcer, benign: Any, fpr: float, per: str, confidence: float, sentries: int) -> Calibration:
    from ...stats import allowed_alarms

    if per not in ("event", "conversation"):
        raise unknown("unit", per, ["event", "conversation"])
    if not (0 < fpr < 1 and 0 < confidence < 1):
        raise InputError("fpr and confidence lie strictly between 0 and 1. Write 1% as 0.01.")
    judges = {name: judge for name, judge in _judges(guard).items() if guard.policy.checks[name] in _STOPS}
    # With no flag from an expert, none is spared and no cascade goes on. Its model could only take a flag back.
    quiet = Enforcer(guard.policy, guard._experts | {name: _at(guard._experts[name], 1.0) for name in judges})
    units: dict[Any, list[tuple[float, str, str]]] = defaultdict(list)
    for record, verdict in verdicts(quiet, benign):
        event = record.event
        if per == "conversation" and not event.conversation:
            raise InputError("To calibrate per conversation, every event must name its `conversation`.")
        content = _content(event)
        units[event.conversation or ("alone", content)].append((*_margin(verdict, judges), content))
    # Copies are no new evidence, and nor are two events of one conversation.
    distinct = {digest([content for *_, content in events]): events for events in units.values()}
    chosen = [
        max(events) if per == "conversation" else events[int(uniform(key) * len(events))]
        for key, events in distinct.items()
    ]
    try:
        k = allowed_alarms(len(chosen), fpr, confidence)
    except InputError as error:
        raise InputError(f"{error} A conversation counts as one row, and so do copies.") from None
    shift = sorted((margin for margin, *_ in chosen), reverse=True)[k]
    if shift == math.inf:
        causes = Counter(cause for margin, cause, _ in chosen if margin == math.inf)
        raise InputError(
            f"The budget allows {k} of {len(chosen)} to be stopped, and {causes.total()} are at any threshold: "
            f"{', '.join(f'{count} by {cause}' for cause, count in causes.most_common())}. See `guard replay`."
        )
    thresholds = {name: max(_floor(judge), _moved(judge.threshold, shift)) for name, judge in judges.items()}
    deaf = [name for name, threshold in thresholds.items() if threshold >= 1 - EDGE]
    if deaf:
        raise InputError(f"To keep the budget, {deaf[0]} could never flag anything. Allow more, or use other experts.")
    before = sum(margin > 0 for margin, *_ in chosen)
    return Calibration(thresholds, fpr, per, confidence, len(chosen), k, before, _fingerprint(guard), sentries)


def apply(guard: Enforcer, calibration: Calibration) -> None:
    if calibration.made_for != _fingerprint(guard):
        raise InputError("The calibration was made for another policy or other experts. Calibrate again.")
    guard._experts = guard._experts | {name: _at(guard._experts[name], t) for name, t in calibration.thresholds.items()}


def _margin(verdict: Verdict, judges: dict[str, Any]) -> tuple[float, str]:
    """By how much the worst check passes its threshold, and which one it is."""
    if verdict.would in _STOPS:
        return math.inf, verdict.reasons[0].partition(":")[0]
    scored = ((name, found.score) for name, found in verdict.findings.items() if name in judges and found.score)
    return max(
        ((log_odds(score) - log_odds(judges[name].threshold), name) for name, score in scored), default=(-math.inf, "")
    )


def _content(event: Any) -> str:
    try:
        return identity(event, Payload(event.payload))
    except TooLarge:
        return ""


def _moved(threshold: float, shift: float) -> float:
    # A little more, so that rounding cannot leave the row that set the threshold above it.
    return from_log_odds(log_odds(threshold) + shift + 1e-4)


def set_thresholds(guard: Enforcer, wanted: Callable[[str, float], float], kept: Collection[str]) -> None:
    """Set each built-in expert's threshold to `wanted(name, threshold)`. Those in `kept` are never lowered."""
    for name, judge in _judges(guard).items():
        least = judge.threshold if name in kept else _floor(judge)
        guard._experts[name] = _at(guard._experts[name], max(least, wanted(name, judge.threshold)))


def _floor(judge: Any) -> float:
    from ...sentries._internal import lowest_threshold

    return max(0.5, lowest_threshold(judge.sentry)) if isinstance(judge, Sentried) else 0.001


def _judges(guard: Enforcer) -> dict[str, Any]:
    """The built-in experts' judges. A check of a user's own has no threshold to move."""
    inner = {name: getattr(expert.judge, "judge", expert.judge) for name, expert in guard._experts.items()}
    return {name: judge for name, judge in inner.items() if isinstance(judge, Sentried | Prompt | Scope)}


def _at(expert: Any, threshold: float) -> Any:
    outer = expert.judge
    if isinstance(getattr(outer, "judge", None), Sentried):  # the sentry's own certificate no longer counts
        return replace(expert, judge=replace(outer, judge=replace(outer.judge, threshold=threshold, drift=None)))
    if hasattr(outer, "judge"):
        return replace(expert, judge=replace(outer, judge=replace(outer.judge, threshold=threshold)))
    return replace(expert, judge=replace(outer, threshold=threshold))


def _fingerprint(guard: Enforcer) -> str:
    from ...sentries._internal import score_identity

    def about(judge: Any) -> Any:
        if isinstance(judge, Sentried):
            return score_identity(judge.sentry)
        return judge.model.name, judge.model.revision, getattr(judge, "question", ""), getattr(judge, "violation", "")

    apart = {"mode", "calibration", "audit_log", "timeout_s", "model", "experts"}
    settings = guard.policy.model_dump(mode="json", exclude=apart, exclude_defaults=True)
    return digest(settings, {name: about(judge) for name, judge in _judges(guard).items()})[:16]
