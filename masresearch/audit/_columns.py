"""A pipeline's settings, as columns of a study's table."""

from dataclasses import asdict, fields
from typing import Any

from .._util.names import described
from .._util.seeds import digest
from ..sentries import Panel
from ..sentries._panel import sentry_label
from ._committee import PROMPTS
from ._isolation import Isolation
from ._pipeline import Pipeline

_SWITCHES = [field.name for field in fields(Pipeline) if isinstance(field.default, bool)]
NO_PIPELINE: dict[str, Any] = {
    "budget": 0.0,
    "panel": 0,
    "explore": 0.0,
    **{name.replace("_", " "): False for name in _SWITCHES},
    "selector": "",
    "sentries": "",
    "committee": "",
    "committee prompts": "",
    "vote": "",
    "sentences": False,
    "stop early": False,
    **{name.replace("_", " "): type(value)() for name, value in asdict(Isolation()).items()},
}
"""The columns of a defence that is no pipeline."""


def pipeline_columns(pipeline: Pipeline) -> dict[str, Any]:
    columns = dict(NO_PIPELINE)
    columns["budget"] = float(pipeline.budget)
    columns["panel"] = pipeline._panel_size
    columns["explore"] = float(pipeline.explore)
    for name in _SWITCHES:
        columns[name.replace("_", " ")] = bool(getattr(pipeline, name))
    if not pipeline.remember:
        columns |= {"peers": False, "isolate": False}
    if pipeline._isolation:
        for name, value in asdict(pipeline._isolation).items():
            columns[name.replace("_", " ")] = value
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
        columns["sentences"] = committee.sentences
        columns["stop early"] = committee.stop_early
    return columns
