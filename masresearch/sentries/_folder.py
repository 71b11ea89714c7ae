"""A sentry's folder. Every file that a verdict rests on is checked against its hash when the sentry is loaded."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from .._formats.sentry import FORMAT, upgrade, upgrade_rows
from .._retrieval.reference import Reference
from .._retrieval.storage import INDEX, load_reference, save_reference
from .._util.errors import InputError
from .._util.files import check_free, new_folder, read_json, read_versioned, write, write_json
from .._util.progress import notice
from .._util.seeds import digest
from ..models import Model
from ..models._base import BaseModel
from ._base import Adapter
from ._calibration import Baseline, Certificate, SentryCalibration, Threshold, promise
from ._cascade import Cascade, SentryParts, cascade_of
from ._int8 import Int8
from ._scorers import Classifier, Function, Judge, Scorer, Tagger, function_name

_SENTRY = "sentry.json"
_ROWS = "rows.json"
_REFERENCE = "reference.json"
_ADAPTER_CONFIG = "adapter_config.json"
_ADAPTER = "adapter_model.safetensors"
_INT8 = "model_int8.onnx"
_PROBE_NOISE = 0.05  # a function may ask a model that does not always answer alike
_STAGES = ("first", "second")
_HASHED = (_ADAPTER_CONFIG, _REFERENCE, INDEX, _ROWS, _INT8, *(f"{stage}/{_SENTRY}" for stage in _STAGES))
LOADED = (*_HASHED, _SENTRY, _ADAPTER)
"""The files that loading reads."""
_OUR_FILES = (*LOADED, "README.md", "report.html", "report.json", "splits.csv")


def claim(folder: Path, overwrite: bool) -> None:
    """Refuse a folder that holds anything but a sentry, or a sentry, even a damaged one, without `overwrite`."""
    marker = _ADAPTER if (folder / _ADAPTER).exists() else _SENTRY
    check_free(folder, marker, "the sentry", overwrite)


def save_sentry(sentry: SentryParts, folder: Path, overwrite: bool, more: Mapping[str, str] | None = None) -> None:
    """Write the folder in one step, with `more` files in it, such as a report."""
    claim(folder, overwrite)
    scorer = sentry.scorer
    with new_folder(folder, keep=_is_a_users) as draft:
        if isinstance(scorer, Classifier) and scorer.adapter:
            write_json(draft / _ADAPTER_CONFIG, scorer.adapter.config)
            write(draft / _ADAPTER, scorer.adapter.weights)
        if isinstance(scorer, Classifier) and scorer.int8:
            write(draft / _INT8, scorer.int8.graph)
        if isinstance(scorer, Cascade):
            save_sentry(scorer.first, draft / "first", overwrite=False)
            save_sentry(scorer.second, draft / "second", overwrite=False)
        elif sentry.reference:
            save_reference(sentry.reference, draft / _REFERENCE)
        write(draft / _ROWS, json.dumps(_rows(sentry), separators=(",", ":")) + "\n")
        hashes = {name: _hash(draft / name) for name in _HASHED if (draft / name).exists()}
        write_json(draft / _SENTRY, _description(sentry, hashes))
        write(draft / "README.md", _card(sentry))
        for name, content in (more or {}).items():
            write(draft / name, content)


def _is_a_users(path: Path) -> bool:
    is_a_stage = path.name in _STAGES and (path / _SENTRY).exists()
    return path.name not in _OUR_FILES and not is_a_stage


def _description(sentry: SentryParts, hashes: dict[str, str]) -> dict[str, Any]:
    """The content of sentry.json."""
    scorer = sentry.scorer
    calibration = sentry.calibration
    stored: dict[str, Any] = {
        "format": FORMAT,
        "base": scorer.base,
        "revision": scorer.revision,
        "adapter": None,
        "int8": False,
        "reference": sentry.reference is not None,
        "needs evidence": scorer.needs_evidence,
        "code decides": scorer.code_decides,
        "hashes": hashes,
        "reader": {
            "window": scorer.window,
            "floor": calibration.floor,
            "context": scorer.needs_context,
            "typical": calibration.typical,
            "sure": calibration.sure,
        },
        "threshold": calibration.common.value,
        "certificate": _as_dict(calibration.common.certificate),
        "thresholds": {kind: [own.value, _as_dict(own.certificate)] for kind, own in calibration.by_kind.items()},
        "training": sentry.training,
    }
    if isinstance(scorer, Classifier):
        stored["adapter"] = scorer.adapter.id if scorer.adapter else None
        stored["int8"] = scorer.int8 is not None
        if scorer.flag:
            stored["flag"] = scorer.flag
        if scorer.layers:
            stored["reader"]["layers"] = scorer.layers
    if scorer.kind != Classifier.kind:
        probes = {"probes": scorer.probe(sentry.reference is not None)} if isinstance(scorer, Function) else {}
        stored["detector"] = {"kind": scorer.kind, **scorer.settings(), **probes}
    stored["seal"] = _seal(stored)
    return stored


def _rows(sentry: SentryParts) -> dict[str, Any]:
    """The content of rows.json."""
    calibration = sentry.calibration
    return {
        "trained on": sorted(sentry.trained_on),
        "calibrated on": sorted(calibration.keys),
        "baseline": _as_dict(calibration.common.baseline),
        "baselines": {kind: asdict(own.baseline) for kind, own in calibration.by_kind.items() if own.baseline},
    }


def _as_dict(record: Certificate | Baseline | None) -> dict[str, Any] | None:
    return asdict(record) if record else None


def _seal(stored: dict[str, Any]) -> str:
    """A hash of the settings that a certificate is for. It shows an edit by hand, and is no signature."""
    names = ("threshold", "certificate", "thresholds", "reader", "flag", "detector")
    return digest(json.dumps([stored.get(name) for name in names], sort_keys=True))[:16]


def _hash(path: Path) -> str:
    content = path.read_bytes().replace(b"\r\n", b"\n")  # Git may change a text file's line ends
    return hashlib.sha256(content).hexdigest()[:16]


def caveat(sentry: SentryParts) -> str:
    """A warning for a sentry that is not certified on its user's own texts. For any other it is empty."""
    certificate = sentry.calibration.common.certificate
    if certificate and sentry.training.get("generated") == certificate.sha256:
        whose = "certificate and rates are for generated text. On real messages they may be much worse"
    elif certificate and sentry.training.get("borrowed") == certificate.sha256:
        whose = "threshold was certified on public claims, and not on yours"
    else:
        return ""
    return (
        f"This sentry's {whose}. To certify it on your own messages, collect benign ones (299 for a rate of 1%) and "
        "run: masresearch sentry calibrate DIR benign.csv --out NEW"
    )


def describe(sentry: SentryParts) -> dict[str, str]:
    """What a reader wants to know of a sentry, in sentences."""
    scorer = sentry.scorer
    beside = ["its context"] if scorer.needs_context else []
    if sentry.reference:
        beside.append(f"its evidence among {len(sentry.reference.passages):,} passages, and abstains without any")
    elif scorer.needs_evidence:
        beside.append("the evidence that you give it")
    tuned = isinstance(scorer, Classifier) and scorer.adapter
    thresholds = [sentry.calibration.common, *sentry.calibration.by_kind.values()]
    return {
        "sentry": f"A {scorer.kind}: {Path(scorer.base).name}{' with a LoRA adapter' if tuned else ''}.",
        "reads": f"A text with {' and '.join(beside)}." if beside else "A text alone.",
        "flags": f"A score above {sentry.calibration.common.value:.6g}.",
        "certificate": "\n\n".join(promise(threshold.value, threshold.certificate) for threshold in thresholds),
    } | ({"caveat": caveat(sentry)} if caveat(sentry) else {})


def _card(sentry: SentryParts) -> str:
    """The model card."""
    scorer = sentry.scorer
    settings = listed(sentry.training)
    if isinstance(scorer, Classifier):
        if scorer.int8:
            settings["quantised"] = f"to int8 in {_INT8}, for which alone the certificate holds"
        if scorer.flag:
            settings["labels to flag"] = ", ".join(scorer.flag)
    else:
        settings[scorer.kind] = scorer.settings()
    credits = [f"- {line}" for line in sentry.training.get("credits", ())]
    arguments = ", evidence=passages" if scorer.needs_evidence and not sentry.reference else ""
    about = describe(sentry)
    template = (Path(__file__).parent / "card.md").read_text(encoding="utf-8")
    return template.format(
        base=scorer.base,
        bases=json.dumps(_bases(scorer)),
        revision=scorer.revision,
        task="token-classification" if scorer.labels_tokens else "text-classification",
        promise=about["certificate"],
        caveat=f"{about['caveat']}\n\n" if "caveat" in about else "",
        reads=about["reads"].lower(),
        arguments=arguments + (", context=contexts" if scorer.needs_context else ""),
        training="\n".join(f"- {key}: {value}" for key, value in settings.items()) or "None.",
        credits="\n".join(["\n\n## Its data, and their licences\n", *credits]) if credits else "",
    )


def _bases(scorer: Scorer) -> list[str]:
    """The hub refuses a card unless each of these is a model's name."""
    if isinstance(scorer, Cascade):
        return [*_bases(scorer.first.scorer), *_bases(scorer.second.scorer)]
    return [scorer.base]


def listed(training: Mapping[str, Any]) -> dict[str, Any]:
    """What a card and a report show of the record of a training."""
    unlisted = ("losses", "generated", "borrowed", "credits", "highest benign scores")
    return {key: value for key, value in training.items() if key not in unlisted and value not in (None, [])}


class Unsaved(NamedTuple):
    """What is never saved, and is given to `Sentry.load` again."""

    reference: Reference | None
    function: Callable[..., Any] | None
    model: BaseModel | None


def load_sentry(folder: Path, given: Unsaved, make: Callable[..., Any]) -> Any:
    """Read a sentry's parts, and return what `make` makes of them."""
    path = folder / _SENTRY
    if not path.is_file():
        raise InputError(f"No sentry in {folder}: it has no sentry.json. `masresearch sentry train` makes one.")
    try:
        stored = _read_description(folder)
        for name, expected in stored["hashes"].items():
            if name not in _HASHED or not (folder / name).is_file() or _hash(folder / name) != expected:
                raise InputError(f"{folder / name} is missing, or has changed since it was certified. Restore it.")
        rows = upgrade_rows(read_json(folder / _ROWS) if _ROWS in stored["hashes"] else {})
        scorer = _load_scorer(folder, stored, given, make)
        calibration = _load_calibration(path, stored, rows)
        if isinstance(scorer, Function) and not _scores_as_before(scorer, stored):
            notice(
                f"The certificate in {path} is void: this function gives other scores than the one that was certified. "
                "Give that one, or calibrate the sentry again."
            )
            calibration = calibration.uncertified(calibration.common.value)
        return make(
            scorer=scorer,
            reference=_load_reference(folder, stored, scorer, given),
            calibration=calibration,
            training=stored["training"],
            trained_on=frozenset(rows["trained on"]),
        )
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it, or train the sentry again.") from error


def _scores_as_before(scorer: Function, stored: dict[str, Any]) -> bool:
    before = stored["detector"].get("probes")
    if not before:
        return True
    now = scorer.probe(stored["reference"])
    return now is not None and all(abs(old - new) < _PROBE_NOISE for old, new in zip(before, now, strict=True))


def _read_description(folder: Path) -> dict[str, Any]:
    return upgrade(read_versioned(folder / _SENTRY, FORMAT))


def _kind(stored: dict[str, Any]) -> str:
    return stored["detector"]["kind"] if "detector" in stored else Classifier.kind


def _load_scorer(folder: Path, stored: dict[str, Any], given: Unsaved, make: Callable[..., Any]) -> Scorer:
    kind = _kind(stored)
    settings = stored.get("detector", {})
    common = {
        "base": stored["base"],
        "revision": stored["revision"],
        "needs_context": stored["reader"]["context"],
        "needs_evidence": stored["needs evidence"],
        "code_decides": stored["code decides"],
        "window": stored["reader"]["window"],
    }
    if kind == Cascade.kind:
        first, second = _load_stages(folder, given, make)
        return cascade_of(first, second, **common, band=tuple(settings["band"]))
    if given.function is not None and kind != Function.kind:
        raise InputError(f"The sentry in {folder} is no function. Leave `function` out.")
    if given.model is not None and kind != Judge.kind:
        raise InputError(f"The sentry in {folder} is no judge. Leave `model` out.")

    if kind == Function.kind:
        if given.function is None:
            raise InputError(
                f"The sentry in {folder} is your function {settings['name']}, and code is not saved. "
                "Give it again: Sentry.load(folder, function=...)."
            )
        if function_name(given.function) != settings["defined as"]:
            notice(f"The certificate is for {settings['defined as']}, and this is {function_name(given.function)}.")
        return Function(**common, function=given.function)

    if kind == Judge.kind:
        model = given.model
        if model is None and settings["local"]:
            model = Model(stored["base"], revision=stored["revision"])
        if model is None or model.name != stored["base"] or model.revision != stored["revision"]:
            raise InputError(
                f"The sentry in {folder} asks the model {stored['base']} (revision {stored['revision']!r}). "
                "Give that again: Sentry.load(folder, model=...)."
            )
        return Judge(**common, model=model, question=settings["question"])

    if stored["int8"] and _INT8 not in stored["hashes"]:
        raise InputError(f"{folder / _SENTRY} is damaged: it has no hash of {_INT8}. Restore it.")
    adapter = _load_adapter(folder, stored["adapter"]) if stored["adapter"] else None
    int8 = Int8((folder / _INT8).read_bytes()) if stored["int8"] else None
    classifier = Tagger if kind == Tagger.kind else Classifier
    flag = tuple(stored.get("flag", ()))
    return classifier(**common, adapter=adapter, int8=int8, flag=flag, layers=stored["reader"].get("layers"))


def _load_adapter(folder: Path, expected_id: str) -> Adapter:
    path = folder / _ADAPTER
    weights = path.read_bytes() if path.is_file() else b""
    adapter = Adapter(read_json(folder / _ADAPTER_CONFIG), weights)
    if adapter.id != expected_id:
        raise InputError(f"{path} is missing, or is not the adapter that was certified. Restore it.")
    return adapter


def _load_stages(folder: Path, given: Unsaved, make: Callable[..., Any]) -> tuple[SentryParts, SentryParts]:
    """The two sentries of a cascade. If they were saved with one reference, they share it again."""
    first = load_sentry(folder / "first", _needed_by(folder / "first", given), make)
    second = load_sentry(folder / "second", _needed_by(folder / "second", given), make)
    references = {_read_description(folder / stage)["hashes"].get(_REFERENCE) for stage in _STAGES}
    if first.reference and first.reference.passages and len(references) == 1:
        second = replace(second, reference=first.reference)
    return first, second


def _needed_by(stage: Path, given: Unsaved) -> Unsaved:
    """What one stage of a cascade takes of all that is given."""
    stored = _read_description(stage)
    kind = _kind(stored)
    if kind == Cascade.kind:
        return given
    own_look_up = stored["reference"] and read_json(stage / _REFERENCE).get("kind") == "own"
    lacks_one = stored["needs evidence"] and not stored["reference"]
    served = kind == Judge.kind and not stored["detector"]["local"]
    return Unsaved(
        reference=given.reference if own_look_up or lacks_one else None,
        function=given.function if kind == Function.kind else None,
        model=given.model if served else None,
    )


def _load_reference(folder: Path, stored: dict[str, Any], scorer: Scorer, given: Unsaved) -> Reference | None:
    if isinstance(scorer, Cascade):
        return scorer.first.reference
    if stored["reference"]:
        return load_reference(folder / _REFERENCE, given.reference)
    if given.reference is not None and not scorer.needs_evidence:
        raise InputError(f"The sentry in {folder} reads no reference. Leave `reference` out.")
    if not isinstance(given.reference, Reference | None):
        raise InputError(f"`reference` takes tasks.Documents.read(...) or fact.reference, not {given.reference!r:.60}.")
    return given.reference


def _load_calibration(path: Path, stored: dict[str, Any], rows: dict[str, Any]) -> SentryCalibration:
    def threshold(value: float, certificate: dict[str, Any] | None, baseline: dict[str, Any] | None) -> Threshold:
        if not 0 <= value <= 1:
            raise InputError(f"{path}: the threshold must lie from 0 to 1, not {value}.")
        return Threshold(
            value,
            Certificate(**certificate) if certificate else None,
            Baseline(**baseline) if baseline else None,
        )

    common = threshold(stored["threshold"], stored["certificate"], rows["baseline"])
    by_kind = {}
    for kind, (value, certificate) in stored["thresholds"].items():
        by_kind[kind] = threshold(value, certificate, rows["baselines"].get(kind))
    reader = stored["reader"]
    calibration = SentryCalibration(
        common=common,
        by_kind=by_kind,
        keys=frozenset(rows["calibrated on"]),
        floor=reader["floor"],
        typical=reader["typical"],
        sure=reader["sure"],
    )
    seal_is_broken = "seal" in stored and stored["seal"] != _seal(stored)
    if common.certificate and (seal_is_broken or _alarms(common) > common.certificate.k):
        notice(
            f"The certificate in {path} is void: the threshold is not the one that was certified. "
            "Restore the file, or calibrate the sentry again."
        )
        return calibration.uncertified(common.value)
    return calibration


def _alarms(threshold: Threshold) -> int:
    """How many calibration texts score above the threshold. This shows a lowered one even in a file without a seal."""
    if not threshold.baseline:
        return 0
    scores = [traits[-1] for traits in threshold.baseline.traits]
    return sum(score > 1.01 * threshold.value for score in scores)  # the margin is for scores kept to three digits
