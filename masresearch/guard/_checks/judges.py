"""The three forms of an expert. Each judges a text, with what the user has said where that matters."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..._util.cleaning import plain
from ...models import Model
from ...models._internal import BaseModel, chance_of_yes, yes_no
from .._event import Finding
from .rules import Unreadable

if TYPE_CHECKING:
    from ...sentries import Sentry

CANCELLED: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)
_WINDOW, _OVERLAP, _CONTEXT = 1200, 200, 1000  # characters
_SENTRY_PIECE = 20_000
_CPU = threading.Lock()


@contextmanager
def turn(local: bool = True) -> Iterator[None]:
    """Local models take turns, as two at once only slow each other down. Work that is cancelled stops here."""
    cancelled = CANCELLED.get()
    while not (cancelled and cancelled.is_set()):
        if not local or _CPU.acquire(timeout=0.05):
            try:
                yield
            finally:
                if local:
                    _CPU.release()
            return
    raise TimeoutError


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

    def _prompts(self, text: str, context: str = "") -> list[str]:
        said = f"The user said: {context[-_CONTEXT:]}\n" if context else ""
        return [f'{said}Text: "{part}"\n{self.question} Answer yes or no.' for part in windows(plain(text))]


@dataclass(frozen=True)
class Sentried:
    sentry: "Sentry"
    threshold: float

    def __call__(self, text: str, context: str = "") -> Finding:
        from ...sentries._internal import needs_context

        verdicts = []
        # In pieces only if it is very long, so that a check can be cancelled.
        for piece in windows(text, _SENTRY_PIECE):
            with turn():
                verdicts += self.sentry.check([piece], context=context if needs_context(self.sentry) else None)
        score = max(verdict.score for verdict in verdicts)
        return Finding(score > self.threshold, "", score, seconds=sum(verdict.seconds for verdict in verdicts))


@dataclass(frozen=True)
class Cascade:
    """The model is asked only when the sentry flags, and has the last word. The score is the sentry's."""

    sentry: "Sentry"
    threshold: float
    prompt: Prompt

    def __call__(self, text: str, context: str = "") -> Finding:
        first = Sentried(self.sentry, self.threshold)(text, context)
        if not first.flagged:
            return first
        second = self.prompt(text, context)
        return second._replace(score=first.score, seconds=first.seconds + second.seconds)
