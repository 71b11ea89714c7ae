"""The defences that a study names: a pipeline, a function, a sentry as SAC's scorer, and the controls."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

from ..._util.errors import InputError
from ...audit import Committee, Isolation, Pipeline
from ...audit._internal import PROMPTS, models_of
from ...sentries import Panel, Sentry
from ...sentries._internal import check_panel_size, needs_context, with_any_cache
from ...sources import read_table
from ...studies._internal import Condition
from ...tasks import Reference, Task
from .parts import Parts
from .schema import DefenceSpec

_FACT = "fact"
_OF_PIPELINE = {f.name for f in fields(Pipeline)} - {"panel", "committee", "budget", "isolate", "selector"}
_OF_ISOLATION = {f.name for f in fields(Isolation)}


def check(parts: Parts, spec: DefenceSpec, agents: int) -> None:
    """Finds the mistakes that need no model. The Fact sentries may still have to be trained."""
    spec = _unshortened(parts, spec)
    for name in {spec.scorer, *spec.sentries} - {"", _FACT}:
        if not isinstance(parts.given(name), Panel):
            _sentry(parts, name)
    for name in {spec.reference, spec.look_up, spec.evidence} - {""}:
        _reference(parts, name)
    own = _own(parts, spec)
    if isinstance(own, Pipeline):
        parts.auditors += parts.add_models(models_of(own))
    committee = _committee(parts, spec, None)
    if committee:
        parts.auditors += models_of(Pipeline(None, committee))
    _selector(parts, spec)
    _isolation(spec)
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
    if (spec.sentries or spec.committee) and min(spec.budget) * agents < 1 - 1e-9:
        raise InputError(f"A budget of {min(spec.budget):g} is less than one of the {agents} agents.")
    if any(len(set(axis)) < len(axis) for axis in (spec.panel, spec.budget, spec.coverage)):
        raise InputError("A value stands twice in one list.")


def expand(parts: Parts, name: str, spec: DefenceSpec, task: Task, dry: bool) -> Iterator[Condition]:
    """One for each panel size, coverage and budget. A dry run has no sentries: all that they audit is escalated."""
    spec = _unshortened(parts, spec)
    scorer = _sentry(parts, spec.scorer) if spec.scorer and not dry else None
    control, look_up = (_reference(parts, each) if each else None for each in (spec.reference, spec.look_up))
    for size in spec.panel or [0]:
        defence = _own(parts, spec)
        if spec.sentries or spec.committee:
            panel = _panel(parts, spec, size) if spec.sentries and not dry else None
            # The committee reads what the sentries read.
            known = (panel and panel.pool[0].reference) or (scorer and scorer.reference) or control
            if dry and _FACT in (spec.scorer, *spec.sentries):
                known = parts.work.fact.reference
            known = _reference(parts, spec.evidence) if spec.evidence else known
            defence = _pipeline(parts, spec, panel, _committee(parts, spec, known), dry)
        elif dry and isinstance(defence, Pipeline) and isinstance(defence.panel, Panel):
            defence = defence.committee and replace(defence, panel=None, doubt=None)
        whole = Condition(name, defence, scorer, control, look_up, spec.corrupt if defence or not dry else 0)
        for share in spec.coverage:
            covered = whole.covering(task, share if whole.reference or not dry else 1, 0)
            if covered.pipeline and (not spec.use or "budget" in spec.model_fields_set):
                yield from (replace(covered, defence=replace(covered.pipeline, budget=b)) for b in spec.budget)
            else:
                yield covered


def _unshortened(parts: Parts, spec: DefenceSpec) -> DefenceSpec:
    """A defence that is given by itself, and not under a key, is a scorer unless it is a function."""
    if callable(parts.given(spec.scorer)) or ".py:" in spec.scorer:
        return spec.model_copy(update={"use": spec.scorer, "scorer": ""})
    return spec


def _own(parts: Parts, spec: DefenceSpec) -> Any:
    return parts.function("defence", spec.use, {}, plain=True)[1] if spec.use else None


def _pipeline(parts: Parts, spec: DefenceSpec, panel: Panel | None, committee: Committee | None, dry: bool) -> Any:
    if not panel and not committee:
        return None
    options = spec.model_dump(include=_OF_PIPELINE - {"doubt"} if dry else _OF_PIPELINE, exclude_unset=True)
    return Pipeline(panel, committee, isolate=_isolation(spec), selector=_selector(parts, spec), **options)


def _committee(parts: Parts, spec: DefenceSpec, reference: Reference | None) -> Committee | None:
    members = [
        parts.function("auditor", name, {}, plain=True)[1]
        if callable(parts.given(name)) or ".py:" in name
        else parts.model(name)
        for name in spec.committee
    ]
    if not members:
        return None
    vote = spec.vote if spec.vote.isalpha() else parts.function("vote rule", spec.vote, {}, plain=True)[1]
    options = spec.model_dump(include={"sentences", "stop_early"})
    return Committee(members, reference, spec.prompts or PROMPTS[: spec.auditors], vote=vote, **options)


def _selector(parts: Parts, spec: DefenceSpec) -> Any:
    return parts.function("selector", spec.selector, {}, plain=True)[1] if spec.selector else None


def _isolation(spec: DefenceSpec) -> Isolation | bool:
    return spec.isolate and Isolation(**spec.model_dump(include=_OF_ISOLATION, exclude_unset=True))


def _sentry(parts: Parts, name: str) -> Sentry:
    if name == _FACT:
        return parts.work.sentry()
    sentry = parts.given(name, Sentry) or Sentry.load(parts.path(name))
    if needs_context(sentry):
        raise InputError(f"The sentry {name} needs a context, and a message between agents has none.")
    return with_any_cache(sentry, parts.work._cache)


def _reference(parts: Parts, name: str) -> Reference:
    if name == _FACT:
        return parts.work.fact.reference
    given = parts.given(name, Reference, Sentry)
    if isinstance(given, Reference):
        return given
    reference = _sentry(parts, name).reference
    if not reference:
        raise InputError(f"The sentry {name} has no reference.")
    return reference


def _benign(parts: Parts, name: str) -> list[str]:
    given = parts.given(name)
    rows = read_table(parts.path(name) if given is None else given, labelled=False)
    return list(rows["text"][rows["label"] == 0] if "label" in rows else rows["text"])


def _panel(parts: Parts, spec: DefenceSpec, size: int) -> Panel:
    given = parts.given(spec.sentries[0])
    if isinstance(given, Panel):
        return given
    if spec.sentries == [_FACT]:
        return parts.work.panel(size)
    pool = [_sentry(parts, name) for name in spec.sentries]
    if spec.benign:
        return Panel.calibrate(pool, size or min(2, len(pool)), _benign(parts, spec.benign), data=spec.benign)
    if not pool[0].certificate:
        raise InputError("The sentry has no certificate. Name a table of benign texts in `benign`.")
    return Panel((pool[0],), 1, pool[0].threshold, pool[0].certificate)
