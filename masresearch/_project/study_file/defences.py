"""The defences that a study names: a pipeline, a function, a guard, a sentry as SAC's scorer, and the controls."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..._util.errors import InputError
from ...audit import Committee, Isolation, Pipeline
from ...audit._committee import PROMPTS
from ...guard import Policy
from ...guard._team import TeamGuard, for_a_team
from ...models._base import BaseModel
from ...sentries import Panel, Sentry
from ...sentries._panel import check_panel_size
from ...sources import read_table
from ...studies._cell import Condition
from ...tasks import Reference, Task
from .keys import is_function, written
from .parts import Parts, expected
from .schema import BASELINES, CommitteeKeys, DefenceSpec, IsolationKeys, PipelineKeys

_FACT = "fact"


class NamedDefence:
    """One variant of a study's defence. Making one finds the mistakes that need no model, and trains no sentry."""

    def __init__(self, parts: Parts, name: str, spec: DefenceSpec, fewest_agents: int) -> None:
        self.name = name
        self._spec = spec
        self._parts = parts
        self._scorer = self._own_sentry(spec.scorer)
        self._pool: list[Any] = [each if isinstance(each, Panel) else self._own_sentry(each) for each in spec.sentries]
        self._control = self._reference(spec.reference)
        self._look_up = self._reference(spec.look_up)
        self._evidence = self._reference(spec.evidence)
        self._benign = self._benign_texts()
        self._policy = self._read_policy()
        self._check_pool()
        self._defence = self._pipeline() if spec.audits else self._function("defence", spec.use)
        if isinstance(self._defence, Pipeline) and "budget" in spec.model_fields_set:
            self._defence = replace(self._defence, budget=spec.budget)
        if spec.audits and spec.budget * fewest_agents < 1 - 1e-9:
            raise InputError(f"A budget of {spec.budget:g} is less than one of the {fewest_agents} agents.")
        parts.add_models(self.auditors)

    @property
    def auditors(self) -> list[BaseModel]:
        committee = self._defence.committee if isinstance(self._defence, Pipeline) else None
        return committee.models if committee else []

    def condition(self, task: Task, dry: bool) -> Condition:
        """Trains the Fact sentries if they are missing. A dry run has no sentries, and escalates all that it audits."""
        spec = self._spec
        scorer = None
        if spec.scorer is not None and not dry:
            scorer = self._scorer or self._parts.work.sentry()
        defence = self._defence
        if self._policy and not dry:
            defence = self._guard
        elif spec.audits:
            defence = self._with_sentries(defence, scorer, dry)
        elif dry and isinstance(defence, Pipeline) and isinstance(defence.panel, Panel):
            defence = defence.committee and replace(defence, panel=None)
        corrupt = 0 if dry and not defence else spec.corrupt
        whole = Condition(self.name, defence, scorer, self._control, self._look_up, corrupt)
        return whole if dry and not whole.reference else whole.covering(task, spec.coverage)

    @cached_property
    def _guard(self) -> TeamGuard:
        assert self._policy
        return TeamGuard(self._policy)

    def _read_policy(self) -> Policy | None:
        given = self._spec.guard
        if given is None:
            return None
        if isinstance(given, str | Mapping):
            given = Policy.load(self._parts.path(given) if isinstance(given, str) else given)
        return for_a_team(expected(given, Policy))

    def _pipeline(self) -> Pipeline:
        """With a stand-in for its sentries and no reference, so that it can check its settings before any training."""
        spec = self._spec
        options = spec.stated(PipelineKeys) | {"selector": self._function("selector", spec.selector)}
        rule = spec.stated(IsolationKeys)
        isolation = Isolation(**rule) if spec.isolate and rule else spec.isolate
        return Pipeline(_abstain if spec.sentries else None, self._committee(), isolate=isolation, **options)

    def _with_sentries(self, pipeline: Pipeline, scorer: Sentry | None, dry: bool) -> Pipeline | None:
        """Unless the study names its `evidence`, the committee reads what the sentries read."""
        spec = self._spec
        panel = self._panel() if self._pool and not dry else None
        committee = pipeline.committee
        if committee:
            reference = (panel and panel.pool[0].reference) or (scorer and scorer.reference) or self._control
            if dry and any(map(_is_fact, [spec.scorer, *spec.sentries])):
                reference = self._parts.work.fact.reference
            committee = replace(committee, reference=reference if self._evidence is None else self._evidence)
        if not panel and not committee:
            return None
        return replace(pipeline, panel=panel, committee=committee)

    def _committee(self) -> Committee | None:
        spec = self._spec
        if not spec.committee:
            return None
        members = []
        for member in spec.committee:
            members.append(self._function("auditor", member) if is_function(member) else self._parts.model(member))
        options = spec.stated(CommitteeKeys)
        if spec.vote is not None:
            options["vote"] = self._function("vote rule", spec.vote) if is_function(spec.vote) else spec.vote
        return Committee(members, None, spec.prompts or PROMPTS[: spec.auditors], **options)

    def _check_pool(self) -> None:
        spec = self._spec
        has_panel = any(isinstance(each, Panel) for each in spec.sentries)
        whole = has_panel or any(map(_is_fact, spec.sentries))
        if whole and (len(spec.sentries) > 1 or spec.benign is not None or (has_panel and spec.panel)):
            raise InputError("`fact`, or a Panel, is a whole pool with a certificate. It stands alone.")
        if len(spec.sentries) > 1 and spec.benign is None:
            raise InputError("Several sentries are certified together. Name a table of benign texts in `benign`.")
        if spec.panel:
            check_panel_size(spec.panel, self._parts.work.profile.pool.size if whole else len(spec.sentries))

    def _panel(self) -> Panel:
        first = self._pool[0]
        if isinstance(first, Panel):
            return first
        if first is None:
            return self._parts.work.panel(self._spec.panel)
        if self._benign is not None:
            size = self._spec.panel or min(2, len(self._pool))
            return Panel.calibrate(self._pool, size, self._benign, data=written(self._spec.benign))
        if not first.certificate:
            raise InputError("The sentry has no certificate. Name a table of benign texts in `benign`.")
        return Panel((first,), 1, first.threshold, first.certificate)

    def _function(self, kind: str, given: Any) -> Any:
        if given is None:
            return None
        _, function = self._parts.function(kind, given, BASELINES if kind == "defence" else {}, plain=True)
        return function

    def _own_sentry(self, given: Any) -> Sentry | None:
        """None for the workspace's Fact sentry, which may still have to be trained."""
        if given is None or _is_fact(given):
            return None
        sentry = Sentry.load(self._parts.path(given)) if isinstance(given, str) else expected(given, Sentry)
        if sentry.scorer.needs_context:
            raise InputError(f"The sentry {written(given)} needs a context, and a message between agents has none.")
        return sentry if sentry.cache else replace(sentry, cache=self._parts.cache)

    def _reference(self, given: Any) -> Reference | None:
        if given is None or isinstance(given, Reference):
            return given
        sentry = self._own_sentry(given)
        if sentry is None:
            return self._parts.work.fact.reference
        if not sentry.reference:
            raise InputError(f"The sentry {written(given)} has no reference.")
        return sentry.reference

    def _benign_texts(self) -> list[str] | None:
        if self._spec.benign is None:
            return None
        rows = read_table(self._parts.table(self._spec.benign), labelled=False)
        return list(rows["text"][rows["label"] == 0] if "label" in rows else rows["text"])


def _is_fact(given: Any) -> bool:
    return isinstance(given, str) and given == _FACT


def _abstain(post: Any, seen: Any) -> None:
    return None
