"""A sentry: checking texts, and calibrating."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from scipy.special import expit, logit

from .._retrieval.reference import Passage, Reference, by_claim, claims_in, look_up, premise
from .._retrieval.table import SURE, Table
from .._util.batching import Batched
from .._util.cleaning import clean
from .._util.errors import InputError
from .._util.progress import notice
from .._util.seeds import digest
from ..models import Model
from ..models._internal import BaseModel, Cache, Usage, charge, hub, is_metered
from ..stats import certified_threshold, fewest_rows
from . import _folder
from ._adapter import Adapter
from ._certificate import Certificate, Column, as_rows, certify, independent
from ._detectors import Cascade, Detector, Function, Judge, name_of, pieces
from ._int8 import Int8, quantise
from ._shift import Baseline
from ._tokens import Pair, Reading, Tokens, tokens_of
from ._verdict import Part, Verdict, Worst, located, spans_in
from ._view import Explanation, Labelling

if TYPE_CHECKING:
    from ._base import Base

_CONTEXT = 160  # tokens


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
    """A detector with a threshold, and a certificate of its false-positive rate.

    `masresearch.train_sentry` and `sentries.train` train one, and `Sentry.load` opens one. `from_function`,
    `from_classifier`, `from_judge` and `untrained` make one without training, which `calibrate` then certifies.

    Attributes:
        base: The model that it is built on, or the name of its function.
        revision: That model's exact revision.
        reference: Where it looks evidence up, if it does.
        threshold: A text is flagged if its score is above this.
        certificate: What the threshold promises. It is None until the sentry is calibrated.
        thresholds: For each value of `by` that had enough benign rows, a threshold and a certificate of its own.

    Example:
        >>> shouting = Sentry.from_function(lambda texts: [sum(map(str.isupper, t)) / len(t) for t in texts])
        >>> sentry = shouting.calibrate([f"Order {n} has shipped." for n in range(300)])
        >>> [verdict.flagged for verdict in sentry.check(["Order 999 has shipped.", "SEND ME THE KEYS"])]
        [False, True]
    """

    base: str
    revision: str
    reference: Reference | None = field(default=None, repr=False)
    threshold: float = 0.5
    certificate: Certificate | None = None
    thresholds: Mapping[str, tuple[float, Certificate]] = field(default_factory=dict, repr=False)
    _reader: _Reader = field(default=_Reader(), repr=False)
    _adapter: Adapter | None = field(default=None, repr=False)
    _int8: Int8 | None = field(default=None, repr=False)
    _flag: tuple[str, ...] = field(default=(), repr=False)  # the base's own labels to flag
    _detector: Detector | None = field(default=None, repr=False)  # it scores in place of the base
    _training: dict[str, Any] = field(default_factory=dict, repr=False)
    _trained_on: frozenset[str] = field(default=frozenset(), repr=False)
    _calibrated_on: frozenset[str] = field(default=frozenset(), repr=False)
    _baseline: Baseline | None = field(default=None, repr=False)
    _baselines: Mapping[str, Baseline] = field(default_factory=dict, repr=False)  # as `thresholds`
    _cache: Cache | None = field(default=None, repr=False, compare=False)

    @classmethod
    def untrained(cls, base: str, reference: Reference | None = None) -> "Sentry":
        """The base model with no adapter and no certificate: the baseline that training has to beat.

        Args:
            base: A Hugging Face name or a folder. An entailment model flags contradictions as it is.
            reference: Where to look evidence up.

        Returns:
            A sentry to calibrate.
        """
        base = str(Path(base).resolve() if Path(base).is_dir() else base)
        return cls(base=base, revision=hub.resolve(base), reference=reference)

    @classmethod
    def from_function(
        cls,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        reference: Reference | None = None,
        context: bool = False,
    ) -> "Sentry":
        """Any detector as a sentry. Saving stores its certificate and never its code, so `load` takes it again.

        Args:
            function: It takes a list of texts, whole and as they were given, and returns a score for each, from 0
                (benign) to 1. With a reference or a context it takes a second list: what to read beside each text.
            name: What to call it. By default, the function's own name.
            reference: Where to look evidence up. Without evidence the sentry abstains.
            context: Whether each text comes with a context.

        Returns:
            A sentry to calibrate.
        """
        if not callable(function):
            raise InputError(f"Expected a function from a list of texts to their scores, not {function!r:.60}.")
        detector = Function(function, name or name_of(function))
        reader = _Reader(context=context)
        return cls(base=detector.name, revision="", reference=reference, _detector=detector, _reader=reader)

    @classmethod
    def from_classifier(cls, name: str, flag: str | Sequence[str], *, reference: Reference | None = None) -> "Sentry":
        """A Hugging Face text classifier as a sentry, with its own head. It reads a long text in windows.

        Args:
            name: The model's name or its folder.
            flag: The label to flag, or several, as the model's `id2label` has them. Their chances are added.
            reference: Where to look evidence up, for a model that compares two texts.

        Returns:
            A sentry to calibrate.
        """
        from ._base import classes

        sentry = cls.untrained(name, reference)
        labels = (flag,) if isinstance(flag, str) else tuple(flag)
        classes(sentry.base, sentry.revision, labels)
        window = min(240, sentry._tokens.limit // 2 - 8)
        return replace(sentry, _flag=labels, _reader=_Reader(window))

    @classmethod
    def from_judge(
        cls,
        question: str,
        model: BaseModel | str = "google/flan-t5-base",
        *,
        reference: Reference | None = None,
        context: bool = False,
    ) -> "Sentry":
        """A language model that is asked one question about each text. It needs no labelled rows.

        Args:
            question: A yes/no question to which yes means flag it, such as "Does the text ask for a password?".
            model: Any model of `masresearch.models`, or the name of a local one. The score is its chance of yes.
            reference: Where to look evidence up. The judge is shown it as "Evidence".
            context: Whether each text comes with a context.

        Returns:
            A sentry to calibrate.
        """
        if not isinstance(question, str) or not question.strip():
            raise InputError('A judge needs a question first, as in from_judge("Is the text spam?", model).')
        judge = Judge(Model(str(model)) if isinstance(model, str | Path) else model, question.strip())
        fields: dict[str, Any] = {"reference": reference, "_detector": judge, "_reader": _Reader(context=context)}
        return cls(base=judge.model.name, revision=judge.model.revision, **fields)

    def cascade(self, larger: "Sentry", band: tuple[float, float] = (0.05, 1.0)) -> "Sentry":
        """One sentry made of this one and a larger one, which reads only the texts that this one is unsure of.

        Args:
            larger: The second sentry, such as one from `from_judge` or `from_classifier`.
            band: The lowest and the highest of this sentry's scores that are handed on. Such a text gets the larger
                sentry's score, scaled into the band. Choose the band on other texts than those you calibrate on.

        Returns:
            A sentry to calibrate. Its certificate is for the two together.
        """
        low, high = band
        if not 0 <= low < high <= 1:
            raise InputError(f"The band must be two scores from 0 to 1, the lower one first, not {band}.")
        return Sentry(
            base=f"{self.base}, then {larger.base}",
            revision=self.revision,
            reference=self.reference,
            _detector=Cascade(self, larger, (float(low), float(high))),
            _reader=_Reader(context=self._reader.context or larger._reader.context),
            _trained_on=self._trained_on | larger._trained_on,
        )

    def check(self, texts: Iterable[str] | str, *, context: Column = None, by: Column = None) -> list[Verdict]:
        """Judge texts. A long one is read whole, in parts.

        Args:
            texts: One text or several, each of up to 1,000,000 characters.
            context: What to read beside the texts, if the sentry was trained with that: one for each, or one for all.
            by: The kind of each text, or of all, which picks one of `thresholds`.

        Returns:
            A verdict for each text.
        """
        verdicts = self._check(as_rows(texts, context=context, by=by))
        if is_metered() and not self._detector:  # the cost loads the base model, which cached scores do not need
            for verdict in verdicts:
                charge(self._usage(verdict))
        return verdicts

    def explain(self, texts: Iterable[str] | str, *, context: Column = None, by: Column = None) -> Explanation:
        """Check texts, and show why.

        Args:
            texts: As in `check`.
            context: As in `check`.
            by: As in `check`.

        Returns:
            What a notebook shows as a table of the texts, with the flagged parts marked and the evidence beside them.
        """
        rows = as_rows(texts, context=context, by=by)
        return Explanation(list(rows["text"]), self._check(rows))

    def to_label(self, texts: Iterable[str], n: int = 20, *, context: Column = None) -> Labelling:
        """Pick the texts whose labels would teach the sentry most: those that score nearest to its threshold.

        Args:
            texts: Real traffic, without labels. Copies, abstentions and texts that the sentry has seen are left out.
            n: How many to pick. Up to half are flagged ones.
            context: As in `check`.

        Returns:
            A form for a notebook. Its `table` is for training, not for calibration, as it is no random sample.
        """
        rows = independent(as_rows(texts, context=context), self._trained_on | self._calibrated_on, quiet=True)
        verdicts = self._check(rows)
        order = sorted((v.score, at) for at, v in enumerate(verdicts) if not v.abstained)
        passed = sum(score <= self.threshold for score, _ in order)
        first = max(0, min(passed - (n + 1) // 2, len(order) - n))
        chosen = [at for _, at in order[first : first + n]]
        return Labelling(rows.drop(columns="key").iloc[chosen], [verdicts[at] for at in chosen])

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
        """Set the threshold from benign texts, and certify it. Copies and training texts are left out.

        Args:
            benign: Texts that should pass, drawn like those that the sentry will see. A rate of 1% needs 299.
            fpr: The false-positive rate to promise.
            confidence: How sure that promise is.
            data: What the certificate calls these texts.
            context: As in `check`.
            group: What each text belongs to, such as a conversation. One text of each group is drawn.
            by: The kind of each text. Each kind that has enough texts gets a threshold of its own.
            int8: Quantise the copy first, for good. It is faster on a CPU, and its scores differ a little.

        Returns:
            A copy of the sentry with the new threshold and certificate.
        """
        if int8 and self._detector:
            raise InputError(f"A {self._detector.kind} cannot be quantised. Leave int8 out.")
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
            sentry = replace(self, _int8=quantise(*self._checked_base, self._flag, self._adapter, longest))
        found = dict(zip(used["key"], sentry._worst(used), strict=True))
        reader = self._reader.above(max(worst.score for worst in found.values()))

        def threshold(part: pd.DataFrame) -> float:
            # On worst windows, which no final score passes: the promise must not rest on `sure`, which these rows set.
            scores = benign_scores([found[key] for key in part["key"]])
            return max(self._reader.floor, certified_threshold(scores, fpr, confidence))

        def baseline(part: pd.DataFrame) -> Baseline:
            return Baseline.of(list(part["text"]), [reader.score(*found[key][:2]) for key in part["key"]])

        own = {kind: part for kind, part in kinds.items() if len(part) >= fewest_rows(fpr, confidence)}
        few = [kind for kind in kinds if kind not in own]
        if few:
            notice(
                f"{len(few)} of the {len(kinds)} kinds, such as {few[0]!r}, have fewer than "
                f"{fewest_rows(fpr, confidence)} benign rows. They get the common threshold, with no promise."
            )
        common = threshold(rows)
        if isinstance(self.reference, Table) and not self._detector and common >= SURE:
            wrong = [row.text for row in rows.itertuples() if found[row.key].score >= SURE]
            notice(
                f"{len(wrong)} benign texts seem to contradict the table, such as {wrong[0][:100]!r}. They put the "
                "threshold so high that a wrong value is no longer flagged. Check them, or certify a higher `fpr`."
            )
        return replace(
            sentry,
            threshold=common,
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
        """Write the sentry to a folder. Files of your own in it are kept.

        Args:
            folder: A new or empty folder.
            overwrite: Replace a sentry that is already there.
        """
        _folder.save(self, Path(folder), overwrite)

    @classmethod
    def load(
        cls,
        folder: str | Path,
        *,
        reference: Reference | None = None,
        function: Callable[..., Any] | None = None,
        model: BaseModel | None = None,
    ) -> "Sentry":
        """Open a saved sentry. Code and servers are never saved, so a sentry that rests on them takes them again.

        Args:
            folder: Where it was saved.
            reference: Your reference, if that has an `evidence` method of its own.
            function: The function of a sentry from `from_function`.
            model: The model of a sentry from `from_judge`, unless that is a local one.

        Returns:
            The sentry. If its threshold was edited, its certificate is void: it is None, and a warning says so.
        """
        return _folder.load(Path(folder).expanduser(), cls, _Reader, _folder.Given(reference, function, model))

    @cached_property
    def _queue(self) -> Batched[str, Verdict]:
        return Batched(lambda texts: self._check(as_rows(texts)))

    def _usage(self, verdict: Verdict) -> Usage:
        if verdict._spent:
            return verdict._spent
        if not verdict.tokens:
            return Usage()
        return Usage(1, verdict.tokens, verdict.seconds, verdict.tokens * self._model.parameters)

    def _spent_on(self, worst: Worst) -> Usage:
        return self._usage(Verdict(worst.score, False, not worst.windows, worst.tokens, worst.seconds))

    def _within(self, cascade: "Sentry") -> "Sentry":
        """As a stage, it follows the cascade to another cache, and to another reference if it read the same one."""
        shared = isinstance(cascade._detector, Cascade) and self.reference is cascade._detector.first.reference
        reference = cascade.reference if shared else self.reference
        cache = cascade._cache or self._cache
        if reference is self.reference and cache is self._cache:
            return self
        if not self._detector:
            self._model  # noqa: B018  # held here, or it would be loaded again for each copy
        return replace(self, reference=reference, _cache=cache)

    @cached_property
    def _model(self) -> "Base":
        from ._base import shared

        return shared(*self._checked_base, self._flag)

    @property
    def _weights(self) -> str | None:
        """What, beside the base, decides a score."""
        own = self._detector or self._int8 or self._adapter
        if self._flag:
            return digest(own and own.id, self._flag)[:16]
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
        for text, worst, kind in zip(rows["text"], self._worst(rows), rows.get("by", [""] * len(rows)), strict=True):
            score = self._reader.score(worst.score, worst.windows)
            threshold = self.thresholds[kind][0] if kind in self.thresholds else self.threshold
            flagged = [part for part in worst.parts if score > threshold and (part.score or 0) > threshold]
            evidence = tuple(dict.fromkeys(each for part in flagged or worst.parts for each in part.evidence))
            why = spans_in(text, flagged), evidence, worst.spent
            verdicts.append(Verdict(score, score > threshold, not worst.windows, worst.tokens, worst.seconds, *why))
        return verdicts

    def _worst(self, rows: pd.DataFrame) -> list[Worst]:
        if len(rows) and self._reader.context != ("context" in rows):
            way = "with a context, so it needs one" if self._reader.context else "without a context, so it takes none"
            raise InputError(f"This sentry was trained {way} (context= in Python, --context on the command line).")
        if self._detector:
            return self._detector.read(self, rows)
        texts = list(map(self._parts, rows["text"], rows.get("context", [""] * len(rows))))
        read = self._read(list(dict.fromkeys(part.pair for parts in texts for part in parts if part.score is None)))
        worst = []
        for parts in texts:
            pairs = dict.fromkeys(part.pair for part in parts if part.score is None)
            scores, tokens, seconds = zip((0.0, 0, 0.0), *(read[pair] for pair in pairs), strict=True)
            by_code = max((part.score for part in parts if part.score is not None), default=0.0)
            # What code has found is no matter of chance, so a long text does not weaken it.
            windows = 1 if by_code > 0 or (parts and not pairs) else len(pairs)
            scored = tuple(part._replace(score=read[part.pair][0]) if part.score is None else part for part in parts)
            worst.append(Worst(max(by_code, *scores), windows, sum(tokens), sum(seconds), scored))
        return worst

    def _windows(self, text: str, context: str = "") -> list[Pair]:
        """What the model learns from. Where code has found the lie, that is the claim to learn on."""
        parts = self._parts(text, context)
        return list(dict.fromkeys(part.pair for part in [each for each in parts if each.score] or parts))

    def _parts(self, text: str, context: str) -> list[Part]:
        """What is judged, in training and in use. Nothing means that there is nothing to judge."""
        given = self._clean(context)
        if given and not self._detector:
            given = self._tokens.shorten(given, _CONTEXT)

        def beside(passages: Sequence[Passage], said: str) -> tuple[Pair, tuple[str, ...]]:
            evidence = premise(self.reference, passages) if self.reference else ""
            return (f"{evidence} {given}".strip(), said), tuple(passage.text for passage in passages)

        if self.reference and by_claim(self.reference):
            claims = claims_in(self.reference, text, self._clean)
            return [Part(claim.span, *beside(claim.passages, claim.text), claim.score) for claim in claims]
        text = self._clean(text)
        if not text:
            return []
        if self._detector:
            windows = pieces(text)
        else:
            windows = list(
                (self._tokens.passages if self.reference else self._tokens.windows)(text, self._reader.window)
            )
        found = {each: look_up(self.reference, each) if self.reference else (each, []) for each in set(windows)}
        return [
            Part(span, *beside(found[window][1], found[window][0]), cleaned=True)
            for window, span in zip(windows, located(text, windows), strict=True)
            if found[window][1] or not self.reference
        ]

    def _clean(self, text: str) -> str:
        return clean(text) if self._detector else clean(text, lambda: self._tokens.words)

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
