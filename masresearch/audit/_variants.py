"""What a study does with a pipeline: give it less to read, corrupt its auditors, and state its settings."""

from dataclasses import asdict, fields, replace
from typing import Any

from .._retrieval.reference import Reference
from .._util.errors import InputError
from .._util.names import described
from .._util.seeds import digest
from ..sentries import Panel, Sentry
from ..sentries._internal import panel_reading, sentry_label
from ._auditor import Auditor
from ._committee import PROMPTS
from ._isolation import Isolation
from ._pipeline import Pipeline

_SWITCHES = [f.name for f in fields(Pipeline) if isinstance(f.default, bool)]
NO_PIPELINE: dict[str, Any] = {"budget": 0.0, "panel": 0, "explore": 0.0}
NO_PIPELINE |= {name.replace("_", " "): False for name in _SWITCHES}
NO_PIPELINE |= dict.fromkeys(["selector", "sentries", "committee", "committee prompts", "vote"], "")
NO_PIPELINE |= {"doubt": 1.0, "sentences": False, "stop early": False}
NO_PIPELINE |= {name.replace("_", " "): type(value)() for name, value in asdict(Isolation()).items()}


def pipeline_columns(pipeline: Pipeline) -> dict[str, Any]:
    columns = NO_PIPELINE | {name.replace("_", " "): bool(getattr(pipeline, name)) for name in _SWITCHES}
    columns |= {"budget": float(pipeline.budget), "panel": pipeline._panel_size, "explore": float(pipeline.explore)}
    if pipeline.doubt is not None:
        columns["doubt"] = float(pipeline.doubt)
    rule = pipeline._isolation
    if rule:
        columns |= {name.replace("_", " "): value for name, value in asdict(rule).items()}
    if pipeline.selector:
        columns["selector"] = described(pipeline.selector)
    panel = pipeline.panel
    if isinstance(panel, Panel):
        columns["sentries"] = sentry_label(panel.pool, panel.threshold)
    elif panel:
        columns["sentries"] = described(panel) if callable(panel) else ", ".join(map(described, panel))
    committee = pipeline.committee
    if committee:
        prompts = tuple(committee.prompts)
        ours = prompts == PROMPTS[: len(prompts)]
        columns["committee"] = ", ".join(map(described, committee._members))
        columns["committee prompts"] = f"{len(prompts)} {'built in' if ours else digest(prompts)[:8]}"
        columns["vote"] = described(committee.vote) if callable(committee.vote) else committee.vote
        columns |= {"sentences": committee.sentences, "stop early": committee.stop_early}
    return columns


def sentries_of(pipeline: Pipeline) -> tuple[Sentry, ...]:
    return pipeline.panel.pool if isinstance(pipeline.panel, Panel) else ()


def models_of(pipeline: Pipeline) -> list[Any]:
    return [member for member in pipeline.committee._members if not callable(member)] if pipeline.committee else []


def reference_of(pipeline: Pipeline) -> Reference | None:
    return pipeline._reference


def reading(pipeline: Pipeline, reference: Reference) -> Pipeline:
    """Each stage that reads a reference reads this one."""
    panel = pipeline.panel
    committee = pipeline.committee
    if isinstance(panel, Panel) and panel.pool[0].reference:
        panel = panel_reading(panel, reference)
    if committee and committee.reference:
        committee = replace(committee, reference=reference)
    return replace(pipeline, panel=panel, committee=committee)


def corrupted(pipeline: Pipeline, count: int | None, allied: Auditor) -> Pipeline:
    """`count` auditors of each stage, or with None the largest minority, side with the posts that `allied` names."""
    fewest = min(len(stage) for stage in (pipeline._light, pipeline._heavy) if stage)
    if count is not None and not 0 <= count <= fewest:
        raise InputError(f"corrupt is a count from 0 to the {fewest} auditors of a stage, not {count}.")
    return replace(pipeline, _corrupt=(count, allied))
