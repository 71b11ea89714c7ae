"""A sentry: a scorer, the reference that it may look evidence up in, and a calibration."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from .._retrieval.reference import Reference
from .._util.batching import Batched
from .._util.display import html_table
from .._util.errors import InputError
from ..models import Model
from ..models._base import BaseModel
from ..models._cache import Cache
from ..models._usage import Usage, charge, is_metered
from ._base import flagged_classes
from ._calibration import Certificate, SentryCalibration, certify
from ._cascade import cascade_of, checked_band
from ._evidence import spans_in, to_learn_from
from ._folder import Unsaved, describe, load_sentry, save_sentry
from ._rows import Column, Evidence, as_rows, independent
from ._scorers import Classifier, Function, Judge, Scorer, function_name
from ._sharing import find_sentry, push
from ._tokens import WIDEST_WINDOW
from ._verdict import Explanation, Labelling, Scored, Verdict


@dataclass(frozen=True, kw_only=True)
class Sentry:
    """A detector with a threshold, and a certificate of its false-positive rate.

    `masresearch.train_sentry` and `sentries.train` train one, and `Sentry.load` opens one. `from_function`,
    `from_classifier`, `from_judge` and `untrained` make one without training, which `calibrate` then certifies.

    Attributes:
        scorer: What scores a text: a classifier with or without an adapter, a function, a judge, or a cascade.
        reference: Where it looks evidence up, if it does.
        calibration: Its thresholds, and what they rest on.
        training: The record of its training: the recipe's fields, and the loss of each step under "losses".
        trained_on: Hashes of the rows that it was trained on.
        cache: Where a classifier's scores are kept between runs, if anywhere. A `Workspace` gives its sentries one.

    Example:
        >>> shouting = Sentry.from_function(lambda texts: [sum(map(str.isupper, t)) / len(t) for t in texts])
        >>> sentry = shouting.calibrate([f"Order {n} has shipped." for n in range(300)])
        >>> [verdict.flagged for verdict in sentry.check(["Order 999 has shipped.", "SEND ME THE KEYS"])]
        [False, True]
    """

    scorer: Scorer
    reference: Reference | None = None
    calibration: SentryCalibration = field(default_factory=SentryCalibration)
    training: dict[str, Any] = field(default_factory=dict)
    trained_on: frozenset[str] = frozenset()
    cache: Cache | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return (
            f"Sentry(base={self.base!r}, revision={self.revision!r}, threshold={self.threshold!r}, "
            f"certificate={self.certificate!r})"
        )

    def _repr_html_(self) -> str:
        about = describe(self)
        return html_table(about.pop("sentry"), (), about.items())

    @property
    def base(self) -> str:
        """The model that it is built on, or the name of its function."""
        return self.scorer.base

    @property
    def revision(self) -> str:
        """That model's exact revision."""
        return self.scorer.revision

    @property
    def threshold(self) -> float:
        """A text is flagged if its score is above this."""
        return self.calibration.common.value

    @property
    def certificate(self) -> Certificate | None:
        """What the threshold promises. It is None until the sentry is calibrated."""
        return self.calibration.common.certificate

    @property
    def thresholds(self) -> dict[str, tuple[float, Certificate | None]]:
        """For each value of `by` that had enough benign rows, a threshold and a certificate of its own."""
        return {kind: (own.value, own.certificate) for kind, own in self.calibration.by_kind.items()}

    @property
    def seen(self) -> frozenset[str]:
        """Hashes of the rows that it was trained or calibrated on, which a test must leave out."""
        return self.trained_on | self.calibration.keys

    @property
    def identity(self) -> tuple[object, ...]:
        """All that decides a score, apart from the reference. A guard's stored calibration holds its hash."""
        scorer = self.scorer
        calibration = self.calibration
        reading = (scorer.window, calibration.floor, scorer.needs_context, calibration.typical, calibration.sure)
        return scorer.revision, scorer.id, reading

    @classmethod
    def untrained(cls, base: str, reference: Reference | None = None) -> "Sentry":
        """The base model with no adapter and no certificate: the baseline that training has to beat.

        Args:
            base: A Hugging Face name or a folder. An entailment model flags contradictions as it is.
            reference: Where to look evidence up.

        Returns:
            A sentry to calibrate.
        """
        return cls(scorer=Classifier.named(base), reference=reference)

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
        scorer = Function(base=name or function_name(function), needs_context=context, function=function)
        return cls(scorer=scorer, reference=reference)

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
        labels = (flag,) if isinstance(flag, str) else tuple(flag)
        scorer = replace(Classifier.named(name), flag=labels)
        flagged_classes(scorer.base, scorer.revision, labels)  # a wrong label should fail now
        return cls(scorer=scorer.with_window(WIDEST_WINDOW), reference=reference)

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
        if isinstance(model, str | Path):
            model = Model(str(model))
        scorer = Judge(
            base=model.name, revision=model.revision, needs_context=context, model=model, question=question.strip()
        )
        return cls(scorer=scorer, reference=reference)

    def cascade(self, larger: "Sentry", band: tuple[float, float] = (0.05, 1.0)) -> "Sentry":
        """One sentry made of this one and a larger one, which reads only the texts that this one is unsure of.

        Args:
            larger: The second sentry, such as one from `from_judge` or `from_classifier`.
            band: The lowest and the highest of this sentry's scores that are handed on. Such a text gets the larger
                sentry's score, scaled into the band. Choose the band on other texts than those you calibrate on.
                If both sentries label tokens, single windows are handed on, and get the mean of the two log-odds.

        Returns:
            A sentry to calibrate. Its certificate is for the two together.
        """
        scorer = cascade_of(
            base=f"{self.base}, then {larger.base}",
            revision=self.revision,
            needs_context=self.scorer.needs_context or larger.scorer.needs_context,
            first=self,
            second=larger,
            band=checked_band(band),
        )
        return Sentry(scorer=scorer, reference=self.reference, trained_on=self.trained_on | larger.trained_on)

    def check(
        self, texts: Iterable[str] | str, *, evidence: Evidence = None, context: Column = None, by: Column = None
    ) -> list[Verdict]:
        """Judge texts. A long one is read whole, in parts.

        Args:
            texts: One text or several, each of up to 1,000,000 characters.
            evidence: For each text, the passage or the passages that your own retriever has found. They take the place
                of the reference.
            context: What to read beside the texts, if the sentry was trained with that: one for each, or one for all.
            by: The kind of each text, or of all, which picks one of `thresholds`.

        Returns:
            A verdict for each text.
        """
        verdicts = self._check(as_rows(texts, evidence, context=context, by=by))
        # The other scorers charge their own calls. A classifier's usage loads its model, so it waits for a meter.
        if isinstance(self.scorer, Classifier) and is_metered():
            for verdict in verdicts:
                charge(self.usage(verdict))
        return verdicts

    async def ask(self, text: str) -> Verdict:
        """Judge one `text` from inside a protocol or a defence, in one batch with those of all other agents."""
        (verdict,) = await self._queue(text)
        charge(self.usage(verdict))
        return verdict

    def usage(self, verdict: Verdict) -> Usage:
        """The calls, tokens, seconds and cost (tokens times parameters) that a `verdict` of this sentry took."""
        if isinstance(self.scorer, Classifier):
            return self.scorer.usage(verdict.tokens, verdict.seconds)
        return verdict.spent or Usage()

    def windows(self, text: str, context: str = "") -> list[tuple[str, str]]:
        """Cut a text into the pairs that a model reads and learns from.

        Args:
            text: One text.
            context: What to read beside it, if the sentry takes a context.

        Returns:
            For each part of the text, its evidence and context, and the part itself, cleaned. There are none if the
            sentry would abstain. If code finds some claims wrong, there are only those.
        """
        if not isinstance(text, str):
            raise InputError(f"`windows` takes one text, not {text!r:.60}.")
        return to_learn_from(self.scorer.parts(text, context, self.reference))

    def explain(
        self, texts: Iterable[str] | str, *, evidence: Evidence = None, context: Column = None, by: Column = None
    ) -> Explanation:
        """Check texts, and show why.

        Args:
            texts: As in `check`.
            evidence: As in `check`.
            context: As in `check`.
            by: As in `check`.

        Returns:
            What a notebook shows as a table of the texts, with the flagged parts marked and the evidence beside them.
        """
        rows = as_rows(texts, evidence, context=context, by=by)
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
        rows = independent(as_rows(texts, context=context), self.seen, quiet=True)
        verdicts = self._check(rows)
        ranked = sorted((verdict.score, row) for row, verdict in enumerate(verdicts) if not verdict.abstained)
        passed = sum(score <= self.threshold for score, _ in ranked)
        first = max(0, min(passed - (n + 1) // 2, len(ranked) - n))
        chosen = [row for _, row in ranked[first : first + n]]
        return Labelling(rows.drop(columns="key").iloc[chosen], [verdicts[row] for row in chosen])

    def calibrate(
        self,
        benign: Iterable[str],
        *,
        fpr: float = 0.01,
        confidence: float = 0.95,
        data: str = "benign texts",
        evidence: Evidence = None,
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
            evidence: As in `check`.
            context: As in `check`.
            group: What each text belongs to, such as a conversation. One text of each group is drawn.
            by: The kind of each text. Each kind that has enough texts gets a threshold of its own.
            int8: Quantise the copy first, for good. It is faster on a CPU, and its scores differ a little.

        Returns:
            A copy of the sentry with the new threshold and certificate.
        """
        scorer = self.scorer
        if int8 and not isinstance(scorer, Classifier):
            raise InputError(f"A {scorer.kind} cannot be quantised. Leave int8 out.")
        given = as_rows(benign, evidence, context=context, group=group, by=by)
        rows = independent(given, self.trained_on)
        certificate = certify(rows, fpr, confidence, data)
        kinds = {}
        if by is not None:
            # A group may hold several kinds of text, so each kind draws from the groups afresh.
            for kind, its_rows in given.groupby("by"):
                kinds[str(kind)] = independent(its_rows, self.trained_on, quiet=True)
        if int8 and isinstance(scorer, Classifier):
            scorer = scorer.quantised(self.reference)

        used = pd.concat([rows, *kinds.values()]).drop_duplicates("key")
        scores = dict(zip(used["key"], scorer.read(used, self.reference, self.cache), strict=True))
        calibration = self.calibration.fitted(rows, kinds, scores, certificate)
        return replace(self, scorer=scorer, calibration=calibration)

    def with_threshold(self, threshold: float) -> "Sentry":
        """A copy that flags every score above `threshold`. It has no certificate."""
        if not 0 <= threshold <= 1:
            raise InputError(f"A threshold lies from 0 to 1, not {threshold}.")
        return replace(self, calibration=self.calibration.uncertified(threshold))

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the sentry to a folder. Files of your own in it are kept.

        Args:
            folder: A new or empty folder.
            overwrite: Replace a sentry that is already there.
        """
        save_sentry(self, Path(folder), overwrite)

    def push_to_hub(self, name: str, *, private: bool = True) -> str:
        """Publish the sentry on the Hugging Face hub, without your texts, their hashes or your reference.

        Args:
            name: Of the repository, such as "org/name". It is made if it is missing.
            private: Whether a new repository is private.

        Returns:
            The address of the commit.
        """
        return push(self, name, private)

    @classmethod
    def load(
        cls,
        folder: str | Path,
        *,
        revision: str | None = None,
        reference: Reference | None = None,
        function: Callable[..., Any] | None = None,
        model: BaseModel | None = None,
    ) -> "Sentry":
        """Open a sentry. No code is ever saved or run, so a sentry that rests on yours or on a server takes it again.

        Args:
            folder: Where it was saved, the name of a shipped sentry such as "grounding", or a name on the hub.
            revision: The commit, tag or branch of a sentry on the hub.
            reference: Where to look evidence up, for a sentry that reads evidence and has none, such as "grounding".
                Or your reference again, if that has an `evidence` method of its own.
            function: The function of a sentry from `from_function`.
            model: The model of a sentry from `from_judge`, unless that is a local one.

        Returns:
            The sentry. If its threshold was edited, its certificate is void: it is None, and a warning says so.
        """
        return load_sentry(find_sentry(folder, revision), Unsaved(reference, function, model), cls)

    @cached_property
    def _queue(self) -> Batched[str, Verdict]:
        return Batched(lambda texts: self._check(as_rows(texts)))

    def _check(self, rows: pd.DataFrame) -> list[Verdict]:
        results = self.scorer.read(rows, self.reference, self.cache)
        kinds = rows.get("by", [""] * len(rows))
        return list(map(self._verdict, rows["text"], results, kinds))

    def _verdict(self, text: str, scored: Scored, kind: str) -> Verdict:
        score = self.calibration.score(scored)
        threshold = self.calibration.threshold(kind)
        flagged = score > threshold
        flagged_parts = [part for part in scored.parts if flagged and (part.score or 0) > threshold]
        evidence = [passage for part in flagged_parts or scored.parts for passage in part.evidence]
        return Verdict(
            score=score,
            flagged=flagged,
            abstained=not scored.windows,
            tokens=scored.tokens,
            seconds=scored.seconds,
            spans=spans_in(text, flagged_parts),
            evidence=tuple(dict.fromkeys(evidence)),
            spent=scored.spent,
        )
