"""A sentry's folder. Every file that a verdict rests on is checked against its hash when the sentry is loaded."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._retrieval.reference import Reference
from .._retrieval.storage import load_reference, save_reference
from .._util.errors import InputError
from .._util.files import check_free, new_folder, read_json, read_versioned, write, write_json
from ._adapter import Adapter
from ._certificate import Certificate
from ._int8 import FILE, Int8
from ._shift import Baseline

_FORMAT = 3
_HASHED = ("adapter_config.json", "reference.json", "rows.json", FILE)
_OURS = (*_HASHED, "sentry.json", "README.md", "adapter_model.safetensors", "report.html", "report.json", "splits.csv")


def claim(folder: Path, overwrite: bool) -> None:
    # A damaged sentry is still someone's sentry.
    marker = "adapter_model.safetensors" if (folder / "adapter_model.safetensors").exists() else "sentry.json"
    check_free(folder, marker, "the sentry", overwrite)


def save(sentry: Any, folder: Path, overwrite: bool, more: Mapping[str, str] | None = None) -> None:
    """`more` files, such as a report, arrive in the same step as the sentry."""
    claim(folder, overwrite)
    with new_folder(folder, keep=lambda path: path.name not in _OURS) as draft:
        if sentry._adapter:
            sentry._adapter.save(draft)
        if sentry._int8:
            write(draft / FILE, sentry._int8.graph)
        if sentry.reference:
            save_reference(sentry.reference, draft / "reference.json")
        rows = {
            "trained on": sorted(sentry._trained_on),
            "calibrated on": sorted(sentry._calibrated_on),
            "baseline": sentry._baseline and asdict(sentry._baseline),
            "baselines": {kind: asdict(baseline) for kind, baseline in sentry._baselines.items()},
        }
        write(draft / "rows.json", json.dumps(rows, separators=(",", ":")) + "\n")
        stored = {
            "format": _FORMAT if sentry._int8 else 2,  # the oldest that can hold it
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
        write_json(draft / "sentry.json", stored)
        for name, content in {"README.md": _card(sentry), **(more or {})}.items():
            write(draft / name, content)


def load(folder: Path, reader: Callable[..., Any], reference: Reference | None) -> dict[str, Any]:
    """The fields of a sentry. Format 1 has no hashes, reader, thresholds or rows."""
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
        if reference is not None and not stored["reference"]:
            raise InputError(f"The sentry in {folder} reads no reference. Leave `reference` out.")
        rows = read_json(folder / "rows.json") if stored["format"] > 1 else {}
        return {
            "base": stored["base"],
            "revision": stored["revision"],
            "reference": load_reference(folder / "reference.json", reference) if stored["reference"] else None,
            "threshold": stored["threshold"],
            "certificate": stored["certificate"] and Certificate(**stored["certificate"]),
            "thresholds": own,
            "_reader": reader(**stored["reader"]),
            "_adapter": stored["adapter"] and Adapter.load(folder, stored["adapter"]),
            "_int8": Int8((folder / FILE).read_bytes()) if stored["format"] > 2 and stored["hashes"][FILE] else None,
            "_training": stored["training"],
            "_trained_on": frozenset(rows.get("trained on", ())),
            "_calibrated_on": frozenset(rows.get("calibrated on", ())),
            "_baseline": Baseline(**rows["baseline"]) if rows.get("baseline") else None,
            "_baselines": {kind: Baseline(**each) for kind, each in rows.get("baselines", {}).items()},
        }
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it, or train the sentry again.") from error


def promise(threshold: float, certificate: Certificate | None) -> str:
    if not (c := certificate):
        return "None: this sentry is not calibrated."
    return (
        f"With {100 * c.confidence:g}% confidence, it flags at most {100 * c.fpr:g}% of benign texts that are drawn "
        f"like its calibration data ({c.data}). The threshold, {threshold:.6g}, is exceeded by at most k = {c.k} of "
        f"those n = {c.n} texts{', one from each group' if c.grouped else ''}."
    )


def _hash(path: Path) -> str:
    # Git may change a text file's line ends.
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _card(sentry: Any) -> str:
    reads = ["its context"] if sentry._reader.context else []
    if sentry.reference:
        reads.append("its evidence from `reference.json`, and abstains without any")
    settings = {key: value for key, value in sentry._training.items() if key != "losses" and value not in (None, [])}
    settings |= {"quantised": f"to int8 in {FILE}, for which alone the certificate holds"} if sentry._int8 else {}
    template = (Path(__file__).parent / "card.md").read_text(encoding="utf-8")
    return template.format(
        base=sentry.base,
        revision=sentry.revision,
        promise="\n\n".join(
            promise(*each) for each in [(sentry.threshold, sentry.certificate), *sentry.thresholds.values()]
        ),
        reads=f"with {' and '.join(reads)}" if reads else "alone",
        context=", context=contexts" if sentry._reader.context else "",
        training="\n".join(f"- {key}: {value}" for key, value in settings.items()) or "None.",
    )
