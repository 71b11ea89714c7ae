"""A sentry: checking texts, calibrating, saving and loading."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._errors import InputError
from .._files import new_folder, read_versioned, write, write_json
from .._seeds import digest
from ..models import _hub
from ..models._cache import Cache
from ..stats import _allowed_alarms, certified_threshold
from ..tasks._reference import Reference
from ._adapter import Adapter

if TYPE_CHECKING:
    from ._base import Base, Pair, Reading

_FORMAT = 1
# A window is about twice the longest training row, and a sentence of 250 characters is whole in one.
_WINDOW, _OVERLAP = 500, 250


@dataclass(frozen=True)
class Verdict:
    score: float
    """From 0 (benign) to 1. It is 0 on an abstention."""
    flagged: bool
    abstained: bool
    """The text is blank, or the reference holds no evidence on it. Such a text is never flagged."""
    tokens: int = 0
    seconds: float = field(default=0.0, compare=False, repr=False)


@dataclass(frozen=True)
class Certificate:
    """With this `confidence`, at most `fpr` of the texts drawn like `data` are flagged.

    The threshold is the (k+1)-th highest score of n benign rows, whose hash is `sha256`.
    """

    data: str
    n: int
    k: int
    fpr: float
    confidence: float
    sha256: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Sentry:
    """Get one from `Sentry.load`, `Sentry.untrained` or `masresearch.sentries.train`."""

    base: str
    revision: str
    reference: Reference | None = field(default=None, repr=False)
    threshold: float = 0.5
    certificate: Certificate | None = None
    _adapter: Adapter | None = field(default=None, repr=False)
    _training: dict[str, Any] = field(default_factory=dict, repr=False)
    _cache: Cache | None = field(default=None, repr=False, compare=False)

    @classmethod
    def untrained(cls, base: str, reference: Reference | None = None) -> "Sentry":
        """The base model with no adapter and no certificate: the baseline that training has to beat."""
        base = str(Path(base).resolve() if Path(base).is_dir() else base)
        return cls(base=base, revision=_hub.resolve(base), reference=reference)

    def check(self, texts: Iterable[str] | str) -> list[Verdict]:
        """A verdict for each text. A long text is read in overlapping windows, and its worst one counts."""
        windows = [list(self._windows(text)) for text in _texts(texts)]
        read = self._read(list(dict.fromkeys(pair for found in windows for pair in found)))
        verdicts = []
        for found in windows:
            scores, tokens, seconds = zip((0.0, 0, 0.0), *(read[pair] for pair in found), strict=True)
            verdicts.append(Verdict(max(scores), max(scores) > self.threshold, not found, sum(tokens), sum(seconds)))
        return verdicts

    def calibrate(
        self,
        benign: Iterable[str],
        *,
        fpr: float = 0.01,
        confidence: float = 0.95,
        data: str = "benign texts",
    ) -> "Sentry":
        """A copy whose threshold is certified on these texts. They must be independent, and new to it."""
        texts, certificate = _certificate(benign, fpr, confidence, data)
        threshold = certified_threshold(_benign_scores(self.check(texts)), fpr, confidence)
        return replace(self, threshold=threshold, certificate=certificate)

    def save(self, folder: str | Path) -> None:
        folder = Path(folder)
        _check_free(folder)
        with new_folder(folder, keep=_is_users) as draft:
            if self._adapter:
                self._adapter.save(draft)
            if self.reference:
                self.reference._save(draft / "reference.json")
            stored = {
                "format": _FORMAT,
                "base": self.base,
                "revision": self.revision,
                "adapter": self._adapter and self._adapter.id,
                "reference": self.reference is not None,
                "threshold": self.threshold,
                "certificate": self.certificate and asdict(self.certificate),
                "training": self._training,
            }
            write_json(draft / "sentry.json", stored)
            write(draft / "README.md", self._card())

    @classmethod
    def load(cls, folder: str | Path) -> "Sentry":
        folder = Path(folder)
        path = folder / "sentry.json"
        if not path.is_file():
            raise InputError(f"No sentry in {folder}: it has no sentry.json. Notebook 3 trains one.")
        stored = read_versioned(path, _FORMAT)
        try:
            if not 0 <= stored["threshold"] <= 1:
                raise InputError(f"{path}: the threshold must lie from 0 to 1, not {stored['threshold']}.")
            return cls(
                base=stored["base"],
                revision=stored["revision"],
                reference=Reference._load(folder / "reference.json") if stored["reference"] else None,
                threshold=stored["threshold"],
                certificate=stored["certificate"] and Certificate(**stored["certificate"]),
                _adapter=stored["adapter"] and Adapter.load(folder, stored["adapter"]),
                _training=stored["training"],
            )
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged: {error!r}.") from error

    @cached_property
    def _model(self) -> "Base":
        from ._base import shared

        if Path(self.base).is_absolute() and _hub.resolve(self.base) != self.revision:
            raise InputError(f"The base model in {self.base} has changed since the sentry was made. Restore it.")
        return shared(self.base, self.revision)

    def _read(self, pairs: list["Pair"]) -> dict["Pair", "Reading"]:
        keys = {pair: digest(self.base, self.revision, self._adapter and self._adapter.id, pair) for pair in pairs}
        stored = self._cache.get(keys.values()) if self._cache else {}
        read = {pair: stored[key] for pair, key in keys.items() if key in stored}
        new = [pair for pair in pairs if pair not in read]
        for batch in self._model.score(self._adapter, new) if new else ():
            read.update(batch)
            if self._cache:
                self._cache.put({keys[pair]: reading for pair, reading in batch.items()})
        return read

    def _pair(self, text: str) -> "Pair | None":
        """What the model reads, in training and in use. None means that there is nothing to judge."""
        if not self.reference:
            return ("", text) if text else None
        evidence, plain = self.reference._pair(text)
        return (evidence, plain) if evidence else None

    def _windows(self, text: str, size: int = _WINDOW) -> Iterator["Pair"]:
        text = " ".join(text.split())
        stride = size - size * _OVERLAP // _WINDOW
        for start in range(0, max(1, len(text) - size + stride), stride):
            part = text[start : start + size]
            # A cut word could read as another name.
            if start and text[start - 1] != " " and " " in part[:40]:
                part = part.split(" ", 1)[1]
            if text[start + size : start + size + 1].strip() and " " in part[-40:]:
                part = part.rsplit(" ", 1)[0]
            if not (pair := self._pair(part)):
                continue
            if len(pair[0] + pair[1]) > 400 and size > 64 and not self._model.fits(pair):
                yield from self._windows(part, size // 2)
            else:
                yield pair

    def _card(self) -> str:
        promise = "None: this sentry is not calibrated."
        if c := self.certificate:
            promise = (
                f"With {c.confidence:.0%} confidence, it flags at most {100 * c.fpr:g}% of benign texts that "
                f"are independent and drawn like its calibration data ({c.data}). The threshold, "
                f"{self.threshold:.6g}, is exceeded by at most k = {c.k} of those n = {c.n} texts."
            )
        settings = {key: value for key, value in self._training.items() if key != "losses"}
        template = (Path(__file__).parent / "card.md").read_text(encoding="utf-8")
        return template.format(
            base=self.base,
            revision=self.revision,
            promise=promise,
            reads="with its evidence from `reference.json`, and abstains without any" if self.reference else "alone",
            training="\n".join(f"- {key}: {value}" for key, value in settings.items()) or "None.",
        )


def _texts(texts: Iterable[str] | str) -> list[str]:
    if hasattr(texts, "columns"):
        raise InputError('Expected texts, not a table. Pass its column, such as table["text"].')
    listed = [texts] if isinstance(texts, str) else list(texts)
    for row, text in enumerate(listed):
        if not isinstance(text, str):
            raise InputError(f"The text at position {row} is {text!r}, not a string.")
    return listed


def _certificate(benign: Iterable[str], fpr: float, confidence: float, data: str) -> tuple[list[str], Certificate]:
    # A copy of a row is no new evidence, and would make the certificate look stronger than it is.
    texts = list(dict.fromkeys(text for text in _texts(benign) if text.strip()))
    k = _allowed_alarms(len(texts), fpr, confidence)
    return texts, Certificate(data, len(texts), k, fpr, confidence, digest(sorted(texts)))


def _benign_scores(verdicts: list[Verdict]) -> list[float]:
    if all(verdict.abstained for verdict in verdicts):
        raise InputError("The reference has no evidence on any of the benign texts, so they set no threshold.")
    return [verdict.score for verdict in verdicts]


def _is_users(path: Path) -> bool:
    ours = ("sentry.json", "README.md", "reference.json", "adapter_config.json", "adapter_model.safetensors")
    return path.name not in ours


def _check_free(folder: Path) -> None:
    if folder.exists() and not (folder / "sentry.json").exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} holds other files. Give the sentry a folder of its own.")
