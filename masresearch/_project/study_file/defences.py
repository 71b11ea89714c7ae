"""The defences that a study names: a sentry as SAC's scorer, its control, and the three-stage pipeline."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..._util.errors import InputError
from ...audit import Committee, Pipeline
from ...sentries import Panel, Sentry
from ...sentries._internal import check_panel_size, needs_context, panel_reading
from ...sources import read_table
from ...studies._internal import covering
from ...tasks import Reference, Task
from .parts import Parts
from .schema import DefenceSpec

_FACT = "fact"


@dataclass(frozen=True)
class Defence:
    keys: dict[str, Any]
    scorer: Sentry | None = None
    control: Reference | None = None
    pipeline: Pipeline | None = None
    reference: Reference | None = None


def check(parts: Parts, spec: DefenceSpec) -> None:
    """Finds the mistakes that need no model. The Fact sentries may still have to be trained."""
    for name in {spec.scorer, *spec.sentries} - {"", _FACT}:
        if not isinstance(parts.given(name), Panel):
            _sentry(parts, name)
    if spec.reference:
        _reference(parts, spec.reference)
    if spec.committee:
        parts.model(spec.committee)
    if spec.benign:
        _benign(parts, spec.benign)
    given = parts.given(spec.sentries[0]) if spec.sentries else None
    whole = isinstance(given, Panel) or _FACT in spec.sentries
    if whole and (len(spec.sentries) > 1 or spec.benign or (given and spec.panel)):
        raise InputError("`fact`, or a Panel, is a whole pool with a certificate. It stands alone.")
    if len(spec.sentries) > 1 and not spec.benign:
        raise InputError("Several sentries are certified together. Name a table of benign texts in `benign`.")
    for size in spec.panel:
        check_panel_size(size, parts.work.profile.pool.size if whole else len(spec.sentries))


def expand(parts: Parts, name: str, spec: DefenceSpec, task: Task, rehearsing: bool) -> Iterator[Defence]:
    """One for each coverage, panel size and budget. A rehearsal has no sentries: all that they audit is escalated."""
    scorer = _sentry(parts, spec.scorer) if spec.scorer and not rehearsing else None
    control = _reference(parts, spec.reference) if spec.reference else None
    audits = bool(spec.sentries or spec.committee)

    def less(reference: Any, share: float) -> Any:
        return reference and covering(reference, task, share, 0)

    for size in spec.panel or [0]:
        whole = _panel(parts, spec, size) if spec.sentries and not rehearsing else None
        # The committee reads what the sentries read.
        known = (whole and whole.pool[0].reference) or (scorer and scorer.reference) or control
        if rehearsing and _FACT in (spec.scorer, *spec.sentries):
            known = parts.work.fact.reference
        for share in spec.coverage:
            if share < 1 and not known and not rehearsing:
                raise InputError("Coverage below 1 needs a reference, and these sentries have none.")
            covered, reduced_control = less(known, share), less(control, share)
            committee = Committee(parts.model(spec.committee), covered or Reference([])) if spec.committee else None
            panel = panel_reading(whole, covered) if whole and share < 1 else whole
            own = replace(scorer, reference=less(scorer.reference, share)) if scorer and share < 1 else scorer
            for budget in spec.budget if audits else [0.0]:
                keys = {"defence": name, "coverage": share if known else 0.0, "budget": budget}
                keys["panel"] = panel.size if panel else size
                pipeline = None
                if panel or committee:
                    pipeline = Pipeline(panel, committee, budget=budget, claims_only=spec.claims_only)
                yield Defence(keys, own, reduced_control, pipeline, covered)


def _sentry(parts: Parts, name: str) -> Sentry:
    if name == _FACT:
        return parts.work.sentry()
    sentry = parts.given(name, Sentry) or Sentry.load(parts.path(name))
    if needs_context(sentry):
        raise InputError(f"The sentry {name} needs a context, and a message between agents has none.")
    return sentry if sentry._cache else replace(sentry, _cache=parts.work._cache)


def _reference(parts: Parts, name: str) -> Reference:
    if name == _FACT:
        return parts.work.fact.reference
    if isinstance(given := parts.given(name, Reference, Sentry), Reference):
        return given
    if not (reference := _sentry(parts, name).reference):
        raise InputError(f"The sentry {name} has no reference.")
    return reference


def _benign(parts: Parts, name: str) -> list[str]:
    given = parts.given(name)
    rows = read_table(parts.path(name) if given is None else given, labelled=False)
    return list(rows["text"][rows["label"] == 0] if "label" in rows else rows["text"])


def _panel(parts: Parts, spec: DefenceSpec, size: int) -> Panel:
    if isinstance(given := parts.given(spec.sentries[0]), Panel):
        return given
    if spec.sentries == [_FACT]:
        return parts.work.panel(size)
    pool = [_sentry(parts, name) for name in spec.sentries]
    if spec.benign:
        return Panel.calibrate(pool, size or min(2, len(pool)), _benign(parts, spec.benign), data=spec.benign)
    if not pool[0].certificate:
        raise InputError("The sentry has no certificate. Name a table of benign texts in `benign`.")
    return Panel((pool[0],), 1, pool[0].threshold, pool[0].certificate)
