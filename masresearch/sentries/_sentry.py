"""A sentry: checking texts, and calibrating."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from scipy.special import expit, logit

from .._retrieval.reference import Reference, with_evidence
from .._util.batching import Batched
from .._util.cleaning import clean
from .._util.errors import InputError
from .._util.progress import notice
from .._util.seeds import digest
from ..models._internal import Cache, Usage, charge, hub, is_metered
from ..stats import certified_threshold, fewest_rows
from . import _folder
from ._adapter import Adapter
from ._certificate import Certificate, Column, as_rows, certify, independent
from ._int8 import Int8, quantise
from ._shift import Baseline
from ._tokens import Pair, Reading, Tokens, tokens_of

if TYPE_CHECKING:
    from ._base import Base

_CONTEXT = 160  # tokens


@dataclass(frozen=True)
class Verdict:
    score: float
    """From 0 (benign) to 1. It is 0 on an abstention."""
    flagged: bool
    abstained: bool
    """The text is blank, or the reference holds no evidence on it. Such a text is never flagged."""
    tokens: int = 0
    seconds: float = field(default=0.0, compare=False, repr=False)


class Worst(NamedTuple):
    """A text's highest score over its windows, and what reading them took."""

    score: float = 0.0
    windows: int = 0
    tokens: int = 0
    seconds: float = 0.0


class _Reader(NamedTuple):
    """How a sentry reads. Its certificate holds for this way only."""

    window: int = 64
    floor: float = 0.0
    context: bool = False
    typical: float = 9.0
    """The median log-odds of a training row to flag."""
    sure: float = 0.99
    """A window that scores more counts in full, however long the text. Padding cannot bury it."""

    def score(self, worst: float, windows: int) -> float:
        """Each window is one more chance of a false alarm, so the odds are divided by their number."""
        return float(expit(logit(worst) - math.log(windows))) if windows > 1 and worst <= self.sure else worst

    def above(self, benign: float) -> "_Reader":
        """Sure is above the highest benign score, and halfway to a typical row to flag. Most such rows must pass it."""
        return self._replace(sure=float(max(min(benign, expit(self.typical - 1)), expit(self.typical / 2))))


@dataclass(frozen=True, kw_only=True)
class Sentry:
    """Get one from `Sentry.load`, `Sentry.untrained`, `masresearch.train_sentry` or `sentries.train`."""

    base: str
    revision: str
    reference: Reference | None = field(default=None, repr=False)
    threshold: float = 0.5
    certificate: Certificate | None = None
    thresholds: Mapping[str, tuple[float, Certificate]] = field(default_factory=dict, repr=False)
    """For each value of `by` that had enough benign rows, a threshold and a certificate of its own."""
    _reader: _Reader = field(default=_Reader(), repr=False)
    _adapter: Adapter | None = field(default=None, repr=False)
    _int8: Int8 | None = field(default=None, repr=False)
    _training: dict[str, Any] = field(default_factory=dict, repr=False)
    _trained_on: frozenset[str] = field(default=frozenset(), repr=False)
    _calibrated_on: frozenset[str] = field(default=frozenset(), repr=False)
    _baseline: Baseline | None = field(default=None, repr=False)
    _baselines: Mapping[str, Baseline] = field(default_factory=dict, repr=False)  # as `thresholds`
    _cache: Cache | None = field(default=None, repr=False, compare=False)

    @classmethod
    def untrained(cls, base: str, reference: Reference | None = None) -> "Sentry":
        """The base model with no adapter and no certificate: the baseline that training has to beat."""
        base = str(Path(base).resolve() if Path(base).is_dir() else base)
        return cls(base=base, revision=hub.resolve(base), reference=reference)

    def check(self, texts: Iterable[str] | str, *, context: Column = None, by: Column = None) -> list[Verdict]:
        """A verdict for each text, of up to 1,000,000 characters. A long one is read whole, in windows.

        A sentry that was trained with a `context` needs one. `by` picks one of `thresholds`. Each is a value for
        every text, or one string for all.
        """
        verdicts = self._check(as_rows(texts, context=context, by=by))
        if is_metered():  # the cost loads the base model, which cached or int8 scores do not need
            for verdict in verdicts:
                charge(self._usage(verdict))
        return verdicts

    def calibrate(
        self,
        benign: Iterable[str],
        *,
        fpr: float = 0.01,
        confidence: float = 0.95,
        data: str = "benign texts",
        context: Column = None,
        group: Column = None,
        by: Column = None,
        int8: bool = False,
    ) -> "Sentry":
        """A copy whose threshold is certified on these texts. Copies and training texts are left out.

        Texts of one `group`, such as a conversation, are not independent, so one of them is drawn. Each value of `by`
        gets a threshold of its own, if it has enough texts. With `int8` the copy is quantised first, and stays so. It
        is faster on a CPU, and its scores differ a little.
        """
        given = as_rows(benign, context=context, group=group, by=by)
        rows = independent(given, self._trained_on)
        certificate = certify(rows, fpr, confidence, data)
        # A group may hold several kinds of text, so each kind draws from the groups afresh.
        kinds = (
            {str(k): independent(part, self._trained_on, quiet=True) for k, part in given.groupby("by")}
            if by is not None
            else {}
        )
        used = pd.concat([rows, *kinds.values()]).drop_duplicates("key")
        sentry = self
        if int8 and not self._int8:
            # A window may come to a few tokens more when it is read alone.
            longest = None if self.reference or self._reader.context else self._reader.window + 8
            sentry = replace(self, _int8=quantise(*self._checked_base, self._adapter, longest))
        found = dict(zip(used["key"], sentry._worst(used), strict=True))
        reader = self._reader.above(max(worst.score for worst in found.values()))

        def threshold(part: pd.DataFrame) -> float:
            # On worst windows, which no final score passes: the promise must not rest on `sure`, which these rows set.
            scores = benign_scores([found[key] for key in part["key"]])
            return max(self._reader.floor, certified_threshold(scores, fpr, confidence))

        def baseline(part: pd.DataFrame) -> Baseline:
            return Baseline.of(list(part["text"]), [reader.score(*found[key][:2]) for key in part["key"]])

        own = {kind: part for kind, part in kinds.items() if len(part) >= fewest_rows(fpr, confidence)}
        if few := [kind for kind in kinds if kind not in own]:
            notice(
                f"{len(few)} of the {len(kinds)} kinds, such as {few[0]!r}, have fewer than "
                f"{fewest_rows(fpr, confidence)} benign rows. They get the common threshold, with no promise."
            )
        return replace(
            sentry,
            threshold=threshold(rows),
            certificate=certificate,
            thresholds={
                k: (threshold(part), certify(part, fpr, confidence, f"{data}: {k}")) for k, part in own.items()
            },
            _calibrated_on=frozenset(used["key"]),
            _baseline=baseline(rows),
            _baselines={kind: baseline(part) for kind, part in own.items()},
            _reader=reader,
        )

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Files of your own in the folder are kept."""
        _folder.save(self, Path(folder), overwrite)

    @classmethod
    def load(cls, folder: str | Path, *, reference: Reference | None = None) -> "Sentry":
        """The sentry in a folder. Code is never saved, so a `reference` with its own `evidence` is given again."""
        fields = _folder.load(Path(folder).expanduser(), _Reader, reference)
        return cls(**fields)

    @cached_property
    def _queue(self) -> Batched[str, Verdict]:
        return Batched(lambda texts: self._check(as_rows(texts)))

    def _usage(self, verdict: Verdict) -> Usage:
        if verdict.abstained:
            return Usage()
        return Usage(1, verdict.tokens, verdict.seconds, verdict.tokens * self._model.parameters)

    @cached_property
    def _model(self) -> "Base":
        from ._base import shared

        return shared(*self._checked_base)

    @property
    def _weights(self) -> str | None:
        """What, beside the base, decides a score."""
        own = self._int8 or self._adapter
        return own.id if own else None

    @property
    def _tokens(self) -> Tokens:
        return tokens_of(*self._checked_base)

    @cached_property
    def _checked_base(self) -> tuple[str, str]:
        if Path(self.base).is_absolute() and hub.resolve(self.base) != self.revision:
            raise InputError(f"The base model in {self.base} has changed since the sentry was made. Restore it.")
        return self.base, self.revision

    def _check(self, rows: pd.DataFrame) -> list[Verdict]:
        verdicts = []
        for worst, kind in zip(self._worst(rows), rows.get("by", [""] * len(rows)), strict=True):
            score = self._reader.score(worst.score, worst.windows)
            threshold = self.thresholds[kind][0] if kind in self.thresholds else self.threshold
            verdicts.append(Verdict(score, score > threshold, not worst.windows, worst.tokens, worst.seconds))
        return verdicts

    def _worst(self, rows: pd.DataFrame) -> list[Worst]:
        if len(rows) and self._reader.context != ("context" in rows):
            way = "with a context, so it needs one" if self._reader.context else "without a context, so it takes none"
            raise InputError(f"This sentry was trained {way} (context= in Python, --context on the command line).")
        windows = list(map(self._windows, rows["text"], rows.get("context", [""] * len(rows))))
        read = self._read(list(dict.fromkeys(pair for found in windows for pair in found)))
        worst = []
        for found in windows:
            scores, tokens, seconds = zip((0.0, 0, 0.0), *(read[pair] for pair in found), strict=True)
            worst.append(Worst(max(scores), len(found), sum(tokens), sum(seconds)))
        return worst

    def _windows(self, text: str, context: str = "") -> list[Pair]:
        """What the model reads, in training and in use. Nothing means that there is nothing to judge."""
        text, size = self._clean(text), self._reader.window
        if not text:
            return []
        given = self._tokens.shorten(self._clean(context), _CONTEXT) if context else ""
        if not self.reference:
            return [(given, part) for part in dict.fromkeys(self._tokens.windows(text, size))]
        found = [with_evidence(self.reference, part) for part in dict.fromkeys(self._tokens.passages(text, size))]
        return [(f"{evidence} {given}".strip(), plain) for evidence, plain in found if evidence]

    def _clean(self, text: str) -> str:
        return clean(text, lambda: self._tokens.words)

    def _read(self, pairs: list[Pair]) -> dict[Pair, Reading]:
        keys = {pair: digest(self.base, self.revision, self._weights, pair) for pair in pairs}
        stored = self._cache.get(keys.values()) if self._cache else {}
        read = {pair: stored[key] for pair, key in keys.items() if key in stored}
        new = [pair for pair in pairs if pair not in read]
        if not new:
            return read
        for batch in self._int8.score(self._tokens, new) if self._int8 else self._model.score(self._adapter, new):
            read.update(batch)
            if self._cache:
                self._cache.put({keys[pair]: reading for pair, reading in batch.items()})
        return read


def benign_scores(found: Sequence[Worst]) -> list[float]:
    if not any(worst.windows for worst in found):
        raise InputError("The reference has no evidence on any of the benign texts, so they set no threshold.")
    return [worst.score for worst in found]
