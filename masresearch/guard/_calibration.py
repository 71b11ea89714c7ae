"""One false-positive budget for the whole guard.

Every threshold moves by the same amount of log-odds. An event or a conversation is then stopped exactly if its worst
margin is above that amount. So the order statistic that certifies one sentry certifies all the checks together.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from .._formats.calibration import FORMAT, upgrade
from .._util.errors import InputError, unknown
from .._util.files import read_versioned, write_json
from .._util.progress import notice
from .._util.seeds import digest, uniform
from ._checks.experts import EventReader, Expert, ExpertSetup
from ._checks.judges import EDGE, PromptJudge, ScopeJudge, SentryJudge, from_log_odds, log_odds
from ._enforcer import Enforcer
from ._event import Event, Verdict
from ._logs import verdicts
from ._payload import Payload, TooLarge, identity
from ._policy import Policy, actions_of, place_in

BuiltInJudge = SentryJudge | PromptJudge | ScopeJudge
Experts = Mapping[str, Expert]
_STOPS = ("redact", "confirmation", "block")
_ROUNDING = 1e-4  # log-odds added to a threshold, so that rounding cannot leave the event that set it above it


@dataclass(frozen=True)
class Calibration:
    """Thresholds at which at most `fpr` of traffic like a benign log's is blocked, redacted or held for confirmation.

    Attributes:
        thresholds: The threshold of each check.
        fpr: The share of benign units that may be stopped.
        per: The unit, event or conversation.
        confidence: The chance that the promise holds.
        n: The number of independent units in the log.
        k: How many of them were allowed to be stopped.
        before: How many of them were stopped at the old thresholds.
        made_for: A hash of the policy and its experts.
        setup: Which shipped sentries the thresholds belong to, and how they were used. A guard loads the same.
    """

    thresholds: dict[str, float]
    fpr: float
    per: str
    confidence: float
    n: int
    k: int
    before: int
    made_for: str
    setup: ExpertSetup = field(default_factory=ExpertSetup)

    def save(self, path: str | Path) -> None:
        """Write it to the JSON file `path`, for a policy's `calibration`."""
        write_json(Path(path), {"format": FORMAT, **asdict(self)})

    @classmethod
    def load(cls, path: str | Path) -> "Calibration":
        """Read the file `path`, which `save` wrote."""
        fields = upgrade(read_versioned(Path(path), FORMAT))
        try:
            setup = ExpertSetup(**fields.pop("setup"))
            return cls(**fields, setup=setup)
        except (KeyError, TypeError):
            raise InputError(f"{path} is not a guard's calibration.") from None


class _Margin(NamedTuple):
    """How near an event came to being stopped."""

    log_odds: float
    """The worst score less its threshold. It is infinite if the event is stopped at any threshold."""
    check: str
    content: str
    """A hash of the event."""


def calibrate(
    policy: Policy, experts: Experts, setup: ExpertSetup, benign: Any, fpr: float, per: str, confidence: float
) -> Calibration:
    from ..stats import allowed_alarms

    if per not in ("event", "conversation"):
        raise unknown("unit", per, ["event", "conversation"])
    if not (0 < fpr < 1 and 0 < confidence < 1):
        raise InputError("fpr and confidence lie strictly between 0 and 1. Write 1% as 0.01.")
    judges = {name: judge for name, judge in _judges(experts).items() if actions_of(policy)[name] in _STOPS}
    # At thresholds of 1 nothing is flagged, so every expert gives its score. A cascade then never asks its model,
    # which could only take a flag back.
    quiet = Enforcer(policy, _with_thresholds(experts, dict.fromkeys(judges, 1.0)))
    margins = _independent_margins(quiet, judges, benign, per)
    try:
        k = allowed_alarms(len(margins), fpr, confidence)
    except InputError as error:
        raise InputError(f"{error} A conversation counts as one row, and so do copies.") from None

    shift = sorted((margin.log_odds for margin in margins), reverse=True)[k]
    if shift == math.inf:
        causes = Counter(margin.check for margin in margins if margin.log_odds == math.inf)
        raise InputError(
            f"The budget allows {k} of {len(margins)} to be stopped, and {causes.total()} are at any threshold: "
            f"{', '.join(f'{count} by {cause}' for cause, count in causes.most_common())}. See `guard replay`."
        )
    thresholds = {}
    for name, judge in judges.items():
        thresholds[name] = max(_floor(judge), from_log_odds(log_odds(judge.threshold) + shift + _ROUNDING))
        if thresholds[name] >= 1 - EDGE:
            raise InputError(f"To keep the budget, {name} could never flag anything. Allow more, or use other experts.")
    before = sum(margin.log_odds > 0 for margin in margins)
    return Calibration(thresholds, fpr, per, confidence, len(margins), k, before, _fingerprint(policy, experts), setup)


def _independent_margins(guard: Enforcer, judges: Mapping[str, BuiltInJudge], log: Any, per: str) -> list[_Margin]:
    """One margin for each conversation, since its events are not independent. Copies of one count once."""
    conversations = defaultdict[Any, list[_Margin]](list)
    for record, verdict in verdicts(guard, log):
        event = record.event
        if per == "conversation" and not event.conversation:
            raise InputError("To calibrate per conversation, every event must name its `conversation`.")
        margin = _margin(event, verdict, judges)
        conversations[event.conversation or ("alone", margin.content)].append(margin)
    distinct = {digest([margin.content for margin in margins]): margins for margins in conversations.values()}
    if per == "conversation":
        return [max(margins) for margins in distinct.values()]
    return [margins[int(uniform(key) * len(margins))] for key, margins in distinct.items()]


def _margin(event: Event, verdict: Verdict, judges: Mapping[str, BuiltInJudge]) -> _Margin:
    try:
        content = identity(event, Payload(event.payload))
    except TooLarge:
        content = ""
    if verdict.would in _STOPS:
        return _Margin(math.inf, verdict.reasons[0].partition(":")[0], content)
    margins = [
        _Margin(log_odds(finding.score) - log_odds(judges[name].threshold), name, content)
        for name, finding in verdict.findings.items()
        if name in judges and finding.score
    ]
    return max(margins, default=_Margin(-math.inf, "", content))


def calibrated(policy: Policy, experts: Experts, calibration: Calibration) -> dict[str, Expert]:
    """The experts at a calibration's thresholds."""
    if calibration.made_for != _fingerprint(policy, experts):
        raise InputError("The calibration was made for another policy or other experts. Calibrate again.")
    return _with_thresholds(experts, calibration.thresholds)


def listed_only(policy: Policy) -> Policy:
    """The policy as it was enforced when a calibration of an earlier format was made."""
    unused = [check for check in actions_of(policy) if check not in policy.checks]
    if "provenance" in policy.checks:
        unused.append("provenance without a rule")
    if unused:
        notice(
            f"The calibration of {place_in(policy)} was made without {', '.join(unused)}, so that is not enforced. "
            "Run `masresearch guard calibrate` again."
        )
    copy = policy.model_copy()
    copy._listed_only = True
    return copy


def set_thresholds(guard: Enforcer, wanted: Callable[[str, float], float], never_lowered: Collection[str]) -> None:
    """Set each built-in expert's threshold to `wanted(name, threshold)`, or to its floor if that is higher."""
    thresholds = {}
    for name, judge in _judges(guard._experts).items():
        least = judge.threshold if name in never_lowered else _floor(judge)
        thresholds[name] = max(least, wanted(name, judge.threshold))
    guard._experts = _with_thresholds(guard._experts, thresholds)


def _floor(judge: BuiltInJudge) -> float:
    return max(0.5, judge.shared.sentry.calibration.floor) if isinstance(judge, SentryJudge) else 0.001


def _judges(experts: Experts) -> dict[str, BuiltInJudge]:
    """The judges of the built-in experts. A user's own check has no threshold to move."""
    judges: dict[str, BuiltInJudge] = {}
    for name, expert in experts.items():
        if isinstance(expert.judge, EventReader):
            judges[name] = expert.judge.judge
        elif isinstance(expert.judge, ScopeJudge):
            judges[name] = expert.judge
    return judges


def _with_thresholds(experts: Experts, thresholds: Mapping[str, float]) -> dict[str, Expert]:
    changed = dict(experts)
    judges = _judges(experts)
    for name, threshold in thresholds.items():
        judge = replace(judges[name], threshold=threshold)
        if isinstance(judge, SentryJudge):  # the sentry's certificate no longer applies, so drift from it is no news
            judge = replace(judge, drift=None)
        changed[name] = replace(
            experts[name], judge=judge if isinstance(judge, ScopeJudge) else EventReader(name, judge)
        )
    return changed


def _fingerprint(policy: Policy, experts: Experts) -> str:
    """A hash of all that decides a score. Stored calibrations hold it, so its ingredients must never change."""

    def about(judge: BuiltInJudge) -> Any:
        if isinstance(judge, SentryJudge):
            return judge.shared.sentry.identity
        if isinstance(judge, PromptJudge):
            return judge.model.name, judge.model.revision, judge.question, judge.violation
        return judge.model.name, judge.model.revision, "", ""

    left_out = {"version", "mode", "calibration", "audit_log", "timeout_s", "model", "experts"}
    settings = policy.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
    return digest(settings, {name: about(judge) for name, judge in _judges(experts).items()})[:16]
