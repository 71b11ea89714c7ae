"""A sentry's folder. Every file that a verdict rests on is checked against its hash when the sentry is loaded."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from .._retrieval.reference import Reference
from .._retrieval.storage import INDEX, load_reference, save_reference
from .._util.errors import InputError
from .._util.files import check_free, new_folder, read_json, read_versioned, write, write_json
from .._util.progress import notice
from .._util.seeds import digest
from ..models import Model
from ._adapter import Adapter
from ._certificate import Certificate
from ._detectors import Cascade, Detector, Function, Judge, name_of
from ._int8 import FILE, Int8
from ._shift import Baseline

_FORMAT = 4
_STAGES = ("first", "second")
_HASHED = ("adapter_config.json", "reference.json", INDEX, "rows.json", FILE, *(f"{s}/sentry.json" for s in _STAGES))
_OURS = (*_HASHED, "sentry.json", "README.md", "adapter_model.safetensors", "report.html", "report.json", "splits.csv")


class Given(NamedTuple):
    """What is never saved."""

    reference: Reference | None
    function: Callable[..., Any] | None
    model: Any


def claim(folder: Path, overwrite: bool) -> None:
    # A damaged sentry is still someone's sentry.
    marker = "adapter_model.safetensors" if (folder / "adapter_model.safetensors").exists() else "sentry.json"
    check_free(folder, marker, "the sentry", overwrite)


def save(sentry: Any, folder: Path, overwrite: bool, more: Mapping[str, str] | None = None) -> None:
    """`more` files, such as a report, arrive in the same step as the sentry."""
    claim(folder, overwrite)
    with new_folder(folder, keep=_is_a_users) as draft:
        if sentry._adapter:
            sentry._adapter.save(draft)
        if sentry._int8:
            write(draft / FILE, sentry._int8.graph)
        if isinstance(sentry._detector, Cascade):
            for name in _STAGES:
                save(getattr(sentry._detector, name), draft / name, overwrite=False)
        elif sentry.reference:
            save_reference(sentry.reference, draft / "reference.json")
        rows = {
            "trained on": sorted(sentry._trained_on),
            "calibrated on": sorted(sentry._calibrated_on),
            "baseline": sentry._baseline and asdict(sentry._baseline),
            "baselines": {kind: asdict(baseline) for kind, baseline in sentry._baselines.items()},
        }
        write(draft / "rows.json", json.dumps(rows, separators=(",", ":")) + "\n")
        stored = {
            "format": 4
            if sentry._detector or sentry._flag
            else 3
            if sentry._int8
            else 2,  # the oldest that can hold it
            "base": sentry.base,
            "revision": sentry.revision,
            "adapter": sentry._adapter and sentry._adapter.id,
            "reference": sentry.reference is not None,
            "hashes": {name: _hash(draft / name) for name in _HASHED if (draft / name).exists()},
            "reader": sentry._reader._asdict(),
            "threshold": sentry.threshold,
            "certificate": sentry.certificate and asdict(sentry.certificate),
            "thresholds": {kind: [value, asdict(promise)] for kind, (value, promise) in sentry.thresholds.items()},
            "training": sentry._training,
        }
        if sentry._flag:
            stored["flag"] = sentry._flag
        if sentry._detector:
            stored["detector"] = {"kind": sentry._detector.kind, **sentry._detector.stored()}
        write_json(draft / "sentry.json", stored | {"seal": _seal(stored)})
        for name, content in {"README.md": _card(sentry), **(more or {})}.items():
            write(draft / name, content)


def load(folder: Path, sentry: Callable[..., Any], reader: Callable[..., Any], given: Given) -> Any:
    """Format 1 has no hashes, reader, thresholds or rows."""
    path = folder / "sentry.json"
    if not path.is_file():
        raise InputError(f"No sentry in {folder}: it has no sentry.json. `masresearch sentry train` makes one.")
    stored = read_versioned(path, _FORMAT)
    try:
        if stored["format"] == 1:
            stored |= {"hashes": {}, "reader": {}, "thresholds": {}}
        for name, expected in stored["hashes"].items():
            if name not in _HASHED or not (folder / name).is_file() or _hash(folder / name) != expected:
                raise InputError(f"{folder / name} is missing, or has changed since it was certified. Restore it.")
        own = {kind: (value, Certificate(**promise)) for kind, (value, promise) in stored["thresholds"].items()}
        for value in (stored["threshold"], *(value for value, _ in own.values())):
            if not 0 <= value <= 1:
                raise InputError(f"{path}: the threshold must lie from 0 to 1, not {value}.")
        rows = read_json(folder / "rows.json") if stored["format"] > 1 else {}
        if stored.get("detector", {}).get("kind") == Cascade.kind:
            first, second = (load(folder / name, sentry, reader, _needed(folder / name, given)) for name in _STAGES)
            if first.reference and first.reference.passages and _alike(*(folder / name for name in _STAGES)):
                second = replace(second, reference=first.reference)
            detector: Detector | None = Cascade(first, second, tuple(stored["detector"]["band"]))
            reference = first.reference
        else:
            if given.reference is not None and not stored["reference"]:
                raise InputError(f"The sentry in {folder} reads no reference. Leave `reference` out.")
            detector = _detector(folder, stored, given)
            reference = load_reference(folder / "reference.json", given.reference) if stored["reference"] else None
        quantised = stored["hashes"][FILE] if stored["format"] == 3 else FILE in stored["hashes"]
        found = sentry(
            base=stored["base"],
            revision=stored["revision"],
            reference=reference,
            threshold=stored["threshold"],
            certificate=stored["certificate"] and Certificate(**stored["certificate"]),
            thresholds=own,
            _reader=reader(**stored["reader"]),
            _adapter=stored["adapter"] and Adapter.load(folder, stored["adapter"]),
            _int8=Int8((folder / FILE).read_bytes()) if quantised else None,
            _flag=tuple(stored.get("flag", ())),
            _detector=detector,
            _training=stored["training"],
            _trained_on=frozenset(rows.get("trained on", ())),
            _calibrated_on=frozenset(rows.get("calibrated on", ())),
            _baseline=Baseline(**rows["baseline"]) if rows.get("baseline") else None,
            _baselines={kind: Baseline(**each) for kind, each in rows.get("baselines", {}).items()},
        )
        if found.certificate and (stored.get("seal", _seal(stored)) != _seal(stored) or _too_low(found)):
            notice(
                f"The certificate in {path} is void: the threshold is not the one that was certified. "
                "Restore the file, or calibrate the sentry again."
            )
            return replace(found, certificate=None, thresholds={})
        return found
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it, or train the sentry again.") from error


def _detector(folder: Path, stored: dict[str, Any], given: Given) -> Detector | None:
    about = stored.get("detector", {"kind": None})
    for name, kind in {"function": Function.kind, "model": Judge.kind}.items():
        if getattr(given, name) is not None and about["kind"] != kind:
            raise InputError(f"The sentry in {folder} is no {kind}. Leave `{name}` out.")
    if about["kind"] == Function.kind:
        if given.function is None:
            raise InputError(
                f"The sentry in {folder} is your function {about['name']}, and code is not saved. "
                "Give it again: Sentry.load(folder, function=...)."
            )
        if name_of(given.function) != about["defined as"]:
            notice(f"The certificate is for {about['defined as']}, and this is {name_of(given.function)}.")
        return Function(given.function, about["name"])
    if about["kind"] == Judge.kind:
        model = given.model or (Model(stored["base"], revision=stored["revision"]) if about["local"] else None)
        if model is None or (model.name, model.revision) != (stored["base"], stored["revision"]):
            raise InputError(
                f"The sentry in {folder} asks the model {stored['base']} (revision {stored['revision']!r}). "
                "Give that again: Sentry.load(folder, model=...)."
            )
        return Judge(model, about["question"])
    return None


def _needed(stage: Path, given: Given) -> Given:
    """What one stage of a cascade takes of all that is given."""
    stored = read_json(stage / "sentry.json")
    kind = stored.get("detector", {}).get("kind")
    if kind == Cascade.kind:
        return given
    own = stored["reference"] and read_json(stage / "reference.json").get("kind") == "own"
    served = kind == Judge.kind and not stored["detector"]["local"]
    return Given(
        given.reference if own else None,
        given.function if kind == Function.kind else None,
        given.model if served else None,
    )


def _alike(*stages: Path) -> bool:
    """Whether they were saved with one reference."""
    return len({read_json(stage / "sentry.json")["hashes"].get("reference.json") for stage in stages}) == 1


def _seal(stored: dict[str, Any]) -> str:
    """It shows an edit by hand. It is no signature."""
    names = ("threshold", "certificate", "thresholds", "reader", "flag", "detector")
    return digest(json.dumps([stored.get(name) for name in names], sort_keys=True))[:16]


def _too_low(sentry: Any) -> bool:
    """Whether more calibration rows pass the threshold than it may let by. This needs no seal, which old files lack."""
    scores = [traits[-1] for traits in sentry._baseline.traits] if sentry._baseline else []
    return sum(score > 1.01 * sentry.threshold for score in scores) > sentry.certificate.k  # they are kept to 3 digits


def _is_a_users(path: Path) -> bool:
    return path.name not in _OURS and not (path.name in _STAGES and (path / "sentry.json").exists())


def promise(threshold: float, certificate: Certificate | None) -> str:
    c = certificate
    if not c:
        return "None: this sentry is not calibrated, or its certificate is void."
    return (
        f"With {100 * c.confidence:g}% confidence, it flags at most {100 * c.fpr:g}% of benign texts that are drawn "
        f"like its calibration data ({c.data}). The threshold, {threshold:.6g}, is exceeded by at most k = {c.k} of "
        f"those n = {c.n} texts{', one from each group' if c.grouped else ''}."
    )


def caveat(sentry: Any) -> str:
    """What to say first of a sentry that is certified on generated text."""
    if not sentry.certificate or sentry._training.get("generated") != sentry.certificate.sha256:
        return ""
    return (
        "This sentry's certificate and rates are for generated text. On real messages they may be much worse. To "
        "certify it on those, collect benign ones (299 for a rate of 1%) and run: masresearch sentry calibrate DIR "
        "benign.csv --out NEW"
    )


def _hash(path: Path) -> str:
    # Git may change a text file's line ends.
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _card(sentry: Any) -> str:
    reads = ["its context"] if sentry._reader.context else []
    if sentry.reference:
        reads.append("its evidence from `reference.json`, and abstains without any")
    settings = {
        key: value
        for key, value in sentry._training.items()
        if key not in ("losses", "generated") and value not in (None, [])
    }
    settings |= {"quantised": f"to int8 in {FILE}, for which alone the certificate holds"} if sentry._int8 else {}
    settings |= {sentry._detector.kind: sentry._detector.stored()} if sentry._detector else {}
    settings |= {"labels to flag": ", ".join(sentry._flag)} if sentry._flag else {}
    template = (Path(__file__).parent / "card.md").read_text(encoding="utf-8")
    return template.format(
        base=sentry.base,
        revision=sentry.revision,
        promise="\n\n".join(
            promise(*each) for each in [(sentry.threshold, sentry.certificate), *sentry.thresholds.values()]
        ),
        caveat=f"{caveat(sentry)}\n\n" if caveat(sentry) else "",
        reads=f"with {' and '.join(reads)}" if reads else "alone",
        context=", context=contexts" if sentry._reader.context else "",
        training="\n".join(f"- {key}: {value}" for key, value in settings.items()) or "None.",
    )
