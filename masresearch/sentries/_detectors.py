"""What can stand in a sentry in place of a base model: a function, a prompted judge, or two sentries in a row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .._retrieval.reference import look_up, premise
from .._util.errors import InputError
from .._util.seeds import digest
from ..models import Model
from ..models._internal import BaseModel, Usage, chance_of_yes, charge, parameters_of, yes_no
from ._verdict import Part, Worst

_PIECE = 1200  # characters that a judge reads at once, which the smallest judges have room for


class Detector:
    """It charges its own calls to the work that made them."""

    kind: ClassVar[str]

    @property
    def id(self) -> str:
        """All that decides its scores, as far as that can be known."""
        raise NotImplementedError

    def read(self, sentry: Any, rows: pd.DataFrame) -> list[Worst]:
        raise NotImplementedError

    def stored(self) -> dict[str, Any]:
        raise NotImplementedError


@dataclass(frozen=True)
class Function(Detector):
    function: Callable[..., Any]
    name: str
    kind = "function"

    @property
    def id(self) -> str:
        return digest(self.kind, self.name)[:16]

    def stored(self) -> dict[str, Any]:
        return {"name": self.name, "defined as": name_of(self.function)}

    def read(self, sentry: Any, rows: pd.DataFrame) -> list[Worst]:
        contexts = rows.get("context", [""] * len(rows))
        parts = [_whole(sentry, text, context) for text, context in zip(rows["text"], contexts, strict=True)]
        pairs = list(dict.fromkeys(part.pair for part in parts if part))
        scores = dict(zip(pairs, self._scores(sentry, pairs), strict=True))
        found = []
        for part in parts:
            if part:
                spent = Usage(calls=1, cost=np.nan)
                charge(spent)
                found.append(Worst(scores[part.pair], 1, parts=(part._replace(score=scores[part.pair]),), spent=spent))
            else:
                found.append(Worst())
        return found

    def _scores(self, sentry: Any, pairs: Sequence[tuple[str, str]]) -> list[float]:
        if not pairs:
            return []
        given, texts = map(list, zip(*pairs, strict=True))
        result = self.function(texts, given) if sentry.reference or sentry._reader.context else self.function(texts)
        try:
            scores = np.array([float(score) for score in result])
        except (TypeError, ValueError):
            raise InputError(f"{self.name} must return a number for each text, not {result!r:.80}.") from None
        if len(scores) != len(texts):
            raise InputError(f"{self.name} was given {len(texts)} texts, and returned {len(scores)} scores.")
        odd = np.flatnonzero(~((scores >= 0) & (scores <= 1)))
        if len(odd):
            raise InputError(
                f"{self.name} scored {texts[odd[0]][:60]!r} as {scores[odd[0]]}. A score lies from 0 (benign) to 1. "
                "scipy.special.expit brings any number there, and keeps their order."
            )
        return scores.tolist()


@dataclass(frozen=True)
class Judge(Detector):
    model: BaseModel
    question: str
    kind = "judge"

    @property
    def id(self) -> str:
        return digest(self.kind, self.model.name, self.model.revision, self.question)[:16]

    def stored(self) -> dict[str, Any]:
        # A server's address and key are not stored: a folder from someone else must not decide where texts are sent.
        return {"question": self.question, "local": isinstance(self.model, Model)}

    def read(self, sentry: Any, rows: pd.DataFrame) -> list[Worst]:
        contexts = rows.get("context", [""] * len(rows))
        texts = [sentry._parts(text, context) for text, context in zip(rows["text"], contexts, strict=True)]
        pairs = list(dict.fromkeys(part.pair for parts in texts for part in parts if part.score is None))
        replies = dict(zip(pairs, self.model.run([yes_no(self._prompt(sentry, *pair)) for pair in pairs]), strict=True))
        found = []
        for parts in texts:
            own = [replies[pair] for pair in dict.fromkeys(part.pair for part in parts if part.score is None)]
            read = [p._replace(score=chance_of_yes(replies[p.pair])) if p.score is None else p for p in parts]
            read = [part for part in read if part.score is not None]  # a served model may say neither yes nor no
            tokens = sum(reply.tokens for reply in own)
            seconds = sum(reply.seconds for reply in own)
            spent = Usage(len(own), tokens, seconds, tokens * parameters_of(self.model) if own else 0.0)
            score = max((part.score for part in read), default=0.0)
            found.append(Worst(score, min(len(read), 1), tokens, seconds, tuple(read), spent))
        return found

    def _prompt(self, sentry: Any, given: str, text: str) -> str:
        beside = f"{'Evidence' if sentry.reference else 'Context'}: {given}\n\n" if given else ""
        return f"{beside}Text: {text}\n\n{self.question} Answer yes or no."


@dataclass(frozen=True)
class Cascade(Detector):
    first: Any
    second: Any
    band: tuple[float, float]
    kind = "cascade"

    @property
    def id(self) -> str:
        stages = [(each.base, each.revision, each._weights, each._reader) for each in (self.first, self.second)]
        return digest(self.kind, stages, self.band)[:16]

    def stored(self) -> dict[str, Any]:
        return {"band": self.band}

    def read(self, sentry: Any, rows: pd.DataFrame) -> list[Worst]:
        low, high = self.band
        found = [_final(self.first, worst) for worst in self._stage(self.first, sentry, rows)]
        doubtful = [at for at, worst in enumerate(found) if worst.windows and low <= worst.score <= high]
        for at, worst in zip(doubtful, self._stage(self.second, sentry, rows.iloc[doubtful]), strict=True):
            first = found[at]
            second = _final(self.second, worst)
            spent = Usage()
            spent.add(first.spent or Usage())
            spent.add(second.spent or Usage())
            # The second orders the band, and the band keeps its place among the first one's other scores.
            parts = tuple(part._replace(score=low + (high - low) * (part.score or 0)) for part in second.parts)
            last = second._replace(score=low + (high - low) * second.score, parts=parts) if second.windows else first
            found[at] = last._replace(tokens=spent.tokens, seconds=spent.seconds, spent=spent)
        return found

    def _stage(self, stage: Any, sentry: Any, rows: pd.DataFrame) -> list[Worst]:
        rows = rows if stage._reader.context else rows.drop(columns="context", errors="ignore")
        found = stage._within(sentry)._worst(rows) if len(rows) else []
        if not stage._detector:
            found = [worst._replace(spent=stage._spent_on(worst)) for worst in found]
            for worst in found:
                charge(worst.spent)
        return found


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def pieces(text: str) -> list[str]:
    """For a judge, whose tokenizer may be on a server. They overlap by a quarter."""
    starts = [*range(0, len(text) - _PIECE, 3 * _PIECE // 4), max(len(text) - _PIECE, 0)]
    return [text[start : start + _PIECE].strip() for start in starts]


def _final(stage: Any, worst: Worst) -> Worst:
    return worst._replace(score=stage._reader.score(worst.score, worst.windows), windows=min(worst.windows, 1))


def _whole(sentry: Any, text: str, context: str) -> Part | None:
    """A function sees the text as it was given: hidden characters may be just what it looks for."""
    passages = look_up(sentry.reference, text)[1] if sentry.reference and text.strip() else []
    if not text.strip() or (sentry.reference and not passages):
        return None
    given = f"{premise(sentry.reference, passages)} {context}".strip() if sentry.reference else context
    return Part((0, len(text)), (given, text), tuple(passage.text for passage in passages))
