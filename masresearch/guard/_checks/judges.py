"""The three forms of an expert. Each judges a text, with what the user has said where that matters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..._util.cleaning import plain
from ...models import Model
from ...models._internal import BaseModel, chance_of_yes, yes_no
from .._event import Finding
from .drift import Drift
from .rules import Unreadable
from .scoring import Scorer, turn

if TYPE_CHECKING:
    from ...sentries import Sentry

_WINDOW, _OVERLAP, _CONTEXT = 1200, 200, 1000  # characters
_SENTRY_PIECE = 20_000
_DOUBT = 2  # log-odds above a sentry's threshold
EDGE = 1e-12


def log_odds(chance: float) -> float:
    chance = min(1 - EDGE, max(EDGE, chance))
    return math.log(chance / (1 - chance))


def from_log_odds(odds: float) -> float:
    return 1 / (1 + math.exp(-max(-50, odds)))


def windows(text: str, size: int = _WINDOW) -> list[str]:
    return [text[at : at + size] for at in range(0, max(1, len(text) - _OVERLAP), size - _OVERLAP)]


def ask(model: BaseModel, prompts: Sequence[str]) -> tuple[list[float], int, float]:
    """The chance of yes for each, and the tokens and seconds spent."""
    replies = []
    for start in range(0, len(prompts), 8):
        with turn(isinstance(model, Model)):
            replies += model.run(map(yes_no, prompts[start : start + 8]))
    chances = [chance for chance in map(chance_of_yes, replies) if chance is not None]
    if len(chances) < len(replies):
        raise Unreadable("the model said neither yes nor no")
    return chances, sum(r.tokens for r in replies), sum(r.seconds for r in replies)


@dataclass(frozen=True)
class Prompt:
    """Asks a model one question about a text. A long text is read whole, in windows, and the worst one counts."""

    model: BaseModel
    question: str
    threshold: float = 0.5
    violation: str = "yes"

    def __call__(self, text: str, context: str = "") -> Finding:
        chances, tokens, seconds = ask(self.model, self._prompts(text, context))
        score = max(chances) if self.violation == "yes" else 1 - min(chances)
        return Finding(score > self.threshold, "", score, tokens, seconds=seconds)

    def scores(self, texts: Sequence[str], context: str = "") -> list[float]:
        return [self(text, context).score or 0.0 for text in texts]

    def _prompts(self, text: str, context: str = "") -> list[str]:
        said = f"The user said: {context[-_CONTEXT:]}\n" if context else ""
        return [f'{said}Text: "{part}"\n{self.question} Answer yes or no.' for part in windows(plain(text))]


@dataclass(frozen=True)
class Sentried:
    """A sentry reads the text."""

    scorer: Scorer
    threshold: float
    drift: Drift | None = None

    @property
    def sentry(self) -> "Sentry":
        return self.scorer.sentry

    def __call__(self, text: str, context: str = "") -> Finding:
        # In pieces only if it is very long, so that a check can be cancelled.
        parts = windows(text, _SENTRY_PIECE)
        verdicts = self.scorer(parts, context)
        score, worst = max(zip((verdict.score for verdict in verdicts), parts, strict=True), default=(0.0, ""))
        if self.drift:
            self.drift.add(worst, score, score > self.threshold)
        return Finding(score > self.threshold, "", score, seconds=sum(verdict.seconds for verdict in verdicts))

    def scores(self, texts: Sequence[str], context: str = "") -> list[float]:
        return [verdict.score for verdict in self.scorer(texts, context)]


@dataclass(frozen=True, kw_only=True)
class Cascade(Sentried):
    """The sentry's sure flags stand, and a model decides on its doubtful ones. The score is the sentry's."""

    prompt: Prompt
    sure: float | None = None

    def __call__(self, text: str, context: str = "") -> Finding:
        first = super().__call__(text, context)
        sure = from_log_odds(log_odds(self.threshold) + _DOUBT) if self.sure is None else self.sure
        if not first.flagged or (first.score or 0) > sure:
            return first
        second = self.prompt(text, context)
        return second._replace(score=first.score, seconds=first.seconds + second.seconds)
