"""The judges behind the built-in experts: a prompt, a sentry, a cascade of the two, and the judge of topic and role."""

import math
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..._util.cleaning import plain
from ..._util.progress import notice
from ...models import Model
from ...models._base import BaseModel
from ...models._calls import chance_of_yes, yes_no
from .._event import Event, Finding
from .._payload import Span, as_text
from .._policy import Policy, charter_of
from .._threads import SERVING, SharedSentry, processor, stop_if_cancelled
from .rules import Rules, UnreadableAnswer

if TYPE_CHECKING:
    from ...sentries import Sentry

EDGE = 1e-12
"""How near to 0 or 1 a chance may come when it is turned into log-odds."""
_WINDOW = 1200  # characters of a text in one prompt
_OVERLAP = 200  # characters that two windows share
_CONTEXT = 1000  # characters of the user's turns in a prompt
_SENTRY_WINDOW = 20_000  # a longer text is given to a sentry in pieces, so that the check can be cancelled
_DOUBT = 2  # log-odds above a sentry's threshold, within which a cascade asks its model
_DRIFT_SAMPLE = 100  # conversations that are compared at once with a sentry's calibration set
_COURTESY = "a greeting, thanks or goodbye"  # a topic that every allowlist allows


def log_odds(chance: float) -> float:
    chance = min(1 - EDGE, max(EDGE, chance))
    return math.log(chance / (1 - chance))


def from_log_odds(odds: float) -> float:
    return 1 / (1 + math.exp(-max(-50, odds)))


def windows(text: str, size: int = _WINDOW) -> list[str]:
    """Overlapping pieces that cover the text."""
    return [text[at : at + size] for at in range(0, max(1, len(text) - _OVERLAP), size - _OVERLAP)]


def _ask(model: BaseModel, prompts: Sequence[str]) -> tuple[list[float], int, float]:
    """The chance of yes for each prompt, and the tokens and seconds spent."""
    replies = []
    for start in range(0, len(prompts), 8):
        stop_if_cancelled()
        with processor() if isinstance(model, Model) else nullcontext():
            replies += model.run(map(yes_no, prompts[start : start + 8]))
    chances = [chance for chance in map(chance_of_yes, replies) if chance is not None]
    if len(chances) < len(replies):
        raise UnreadableAnswer("the model said neither yes nor no")
    return chances, sum(reply.tokens for reply in replies), sum(reply.seconds for reply in replies)


@dataclass(frozen=True)
class PromptJudge:
    """Asks a model one question about a text. A long text is read in windows, and the worst one counts."""

    model: BaseModel
    question: str
    threshold: float = 0.5
    violation: str = "yes"

    def __call__(self, text: str, context: str = "") -> Finding:
        chances, tokens, seconds = _ask(self.model, self.prompts(text, context))
        score = max(chances) if self.violation == "yes" else 1 - min(chances)
        return Finding(score > self.threshold, "", score, tokens, seconds=seconds)

    def scores(self, texts: Sequence[str], context: str = "") -> list[float]:
        return [self(text, context).score or 0.0 for text in texts]

    def prompts(self, text: str, context: str = "") -> list[str]:
        said = f"The user said: {context[-_CONTEXT:]}\n" if context else ""
        return [f'{said}Text: "{part}"\n{self.question} Answer yes or no.' for part in windows(plain(text))]


class DriftWatch:
    """Warns when a check's traffic is no longer like the texts that its sentry was certified on.

    A sample takes one text from each conversation, as its events are not independent. Copies count once too.
    """

    def __init__(self, check: str, sentry: "Sentry", kind: str | None) -> None:
        self._check = check
        self._sentry = sentry
        self._kind = kind
        self._sample: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._warned = False

    def add(self, text: str, score: float, flagged: bool) -> None:
        from ...sentries._monitor import find_shift, observe

        unit = SERVING.get() or text
        with self._lock:
            if unit not in self._sample:
                self._sample[unit] = observe(self._sentry, text, self._kind, score, flagged)
            if len(self._sample) < _DRIFT_SAMPLE:
                return
            distinct = {each for seen in self._sample.values() for each in seen}
            self._sample = {}
            shift = find_shift(self._sentry, distinct, benign=False)
            if shift.shifted and not self._warned:
                notice(
                    f"{self._check}: the traffic has left the sentry's certificate, so its rate of false alarms is "
                    f"unknown. {' '.join(shift.reasons)} Run `masresearch guard calibrate` on a benign log."
                )
            self._warned = shift.shifted


@dataclass(frozen=True)
class SentryJudge:
    """A sentry scores the text.

    With a `second` judge it is a cascade: a flag with a score above `sure` stands, and the second judge decides on the
    other flags. The score is always the sentry's.
    """

    shared: SharedSentry
    threshold: float
    drift: DriftWatch | None = None
    second: PromptJudge | None = None
    sure: float | None = None

    def __call__(self, text: str, context: str = "") -> Finding:
        parts = windows(text, _SENTRY_WINDOW)
        verdicts = self.shared.check(parts, context)
        score, worst = max((verdict.score, part) for verdict, part in zip(verdicts, parts, strict=True))
        seconds = sum(verdict.seconds for verdict in verdicts)
        flagged = score > self.threshold
        if self.drift:
            self.drift.add(worst, score, flagged)
        if flagged and self.second and score <= self._sure_above():
            opinion = self.second(text, context)
            return opinion._replace(score=score, seconds=seconds + opinion.seconds)
        return Finding(flagged, "", score, seconds=seconds)

    def scores(self, texts: Sequence[str], context: str = "") -> list[float]:
        return [verdict.score for verdict in self.shared.check(texts, context)]

    def marks(self, text: str, context: str) -> list[tuple[str, Sequence[Span]]]:
        """Each piece of the text, with the spans that a sentry which labels tokens flags in it."""
        parts = windows(text, _SENTRY_WINDOW)
        verdicts = self.shared.check(parts, context)
        return [
            (part, verdict.spans if verdict.score > self.threshold else ())
            for part, verdict in zip(parts, verdicts, strict=True)
        ]

    def _sure_above(self) -> float:
        return from_log_odds(log_odds(self.threshold) + _DOUBT) if self.sure is None else self.sure


@dataclass(frozen=True)
class ScopeJudge:
    """The topic and role checks. A model is asked whether the text is about each topic that a charter names."""

    check: str
    model: BaseModel
    policy: Policy
    rules: Rules
    threshold: float

    def __call__(self, event: Event, history: Sequence[Event]) -> Finding:
        text = plain(as_text(event.payload))
        if not any(map(str.isalpha, text)):  # a hand-off with no arguments is about nothing
            return Finding(False, score=0.0)
        limits = self._limits(event)
        named = []
        for _, allowed, denied in limits:
            named += [*allowed, *denied, _COURTESY] if allowed else denied
        topics = list(dict.fromkeys(named))
        parts = windows(text)
        chances, tokens, seconds = _ask(self.model, [_is_about(part, topic) for topic in topics for part in parts])
        about = {topic: max(chances[at * len(parts) : (at + 1) * len(parts)]) for at, topic in enumerate(topics)}
        faults = []
        for whose, allowed, denied in limits:
            faults += [(about[topic], f"The text is about {topic}, which {whose} excludes.") for topic in denied]
            if allowed:
                nearest = max(about[topic] for topic in [*allowed, _COURTESY])
                faults.append((_off_topic(nearest), f"The text is about nothing that {whose} allows."))
        score, reason = max(faults)
        flagged = score > self.threshold
        return Finding(flagged, reason if flagged else "", score, tokens, seconds=seconds)

    def _limits(self, event: Event) -> list[tuple[str, list[str], list[str]]]:
        """Each contract or role that applies: its name in a reason, its allowed topics, and its denied ones."""
        if self.check == "topic":
            return [(whose, each.topics.allow, each.topics.deny) for whose, each in self.rules.contracts(event)]
        charter = charter_of(self.policy, event.sender)
        assert charter
        goals = [charter.goal] if charter.goal else []
        return [(f"the role of {event.sender}", goals + charter.in_scope, charter.out_of_scope)]


def _is_about(text: str, topic: str) -> str:
    hypothesis = f"This text is about {topic.rstrip('.')}."
    return f"Premise: {text}\nHypothesis: {hypothesis}\nDoes the premise entail the hypothesis? Answer yes or no."


def _off_topic(chance: float) -> float:
    """A score that passes 0.5 when the chance of being on topic is below 0.2. A small model is slow to say yes."""
    return (1 - chance) / (1 + 3 * chance)
