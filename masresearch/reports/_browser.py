"""The run browser: a study's summary and all its runs on one page. templates/browser_*.js draw it."""

import base64
import hashlib
import html
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from .. import studies
from .._formats.transcript import FORMAT, upgraded
from .._util import records
from .._util.errors import InputError
from .._util.files import write
from .._util.masking import known_keys, masked, without
from ..attacks._trace import TRACES
from ..network._transcript import TRANSCRIPTS
from ..plots._style import label
from ..studies._behind import Runs, runs_behind
from ._contents import varying
from ._stored import read_study, summary_in, vouch_for
from ._tables import main_metrics, printed
from ._templates import FOLDER, render

_MOST_BYTES = 200_000_000
_OF_A_RUN = ("seed", "repeat", "family", "question", "episode")


@dataclass(frozen=True)
class Page:
    """What `browse` gives. It shows itself in a notebook."""

    name: str
    """That of the study's folder."""
    source: str = field(repr=False)
    """The whole page, as HTML."""

    def save(self, path: str | Path) -> None:
        """Write it to `path`, as one HTML file that needs no server or network."""
        write(Path(path).expanduser(), self.source)

    def _repr_html_(self) -> str:
        # The sandbox keeps the page from the notebook's kernel and cookies.
        frame = 'title="Run browser" sandbox="allow-scripts" style="width:100%;height:760px;border:1px solid #8886"'
        return f'<iframe {frame} srcdoc="{html.escape(self.source)}"></iframe>'


def browse(folder: str | Path) -> Page:
    """Click through a study: from each number of its summary to the runs behind it, their rounds and their prompts.

    Args:
        folder: What `run_study` or `masresearch run` wrote, for teams or for episodes. Its transcripts and prompts
            may take up to 200 MB.

    Returns:
        A page that shows itself in a notebook. Its `save(path)` writes it as one HTML file.
    """
    folder = Path(folder).expanduser().resolve()
    manifest, table = read_study(folder)
    if table.empty:
        raise InputError(f"{folder} holds no run. Run the study again.")
    path = folder / (TRACES if "suites" in manifest else TRANSCRIPTS)
    has_prompts = (folder / records.PROMPTS).exists()
    files = [path, folder / records.PROMPTS] if has_prompts else [path]
    size = sum(file.stat().st_size for file in files if file.exists())
    if size > _MOST_BYTES:
        raise InputError(
            f"The runs in {folder} take {size / 1e6:,.0f} MB, and a page holds at most {_MOST_BYTES // 10**6} MB. "
            f"Move {records.PROMPTS} away, run a part of the study into another folder, or load single runs."
        )
    for file in files:
        vouch_for(file, manifest)

    runs = runs_behind(table)
    blocks, lines, questions = _stored_runs(path, runs.rows)
    index = {
        "name": folder.name,
        "complete": manifest["complete"],
        "hasPrompts": has_prompts,
        "blockSizes": {"runs": records.RUNS_IN_A_BLOCK, "prompts": records.PROMPTS_IN_A_BLOCK},
        "lines": [lines.get(run) for run in runs.rows["run"]],
        **_runs(runs, questions),
        **_summary(summary_in(folder, manifest, table), runs),
    }
    parts = {"index": [records.packed(without(known_keys(), records.encode(index)))], "runs": blocks}
    parts["prompts"] = records.blocks_of(folder / records.PROMPTS) if has_prompts else []
    script = "\n".join(file.read_text("utf-8") for file in sorted(FOLDER.glob("browser_*.js")))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return Page(folder.name, render("browser.html", name=folder.name, parts=parts, script=script, digest=digest))


def _stored_runs(path: Path, rows: pd.DataFrame) -> tuple[list[bytes], dict[str, int], dict[Any, str]]:
    """The blocks in today's format, each run's line in them, and the text of each task's questions."""
    asked = {}
    if "question" in rows:
        asked = dict(zip(rows["run"], zip(rows["task"], rows["question"], strict=True), strict=True))
    questions = {}
    lines: dict[str, int] = {}
    repacked = []
    pending = []
    for number, (format, run, line) in enumerate(records.runs_in(path)):
        lines[run] = number
        if format != FORMAT:
            pending.append(records.encode(upgraded(json.loads(line), path)) + "\n")
        if len(pending) == records.RUNS_IN_A_BLOCK:
            repacked.append(records.packed("".join(pending)))
            pending.clear()
        if run in asked and asked[run] not in questions:
            questions[asked[run]] = json.loads(line)["question"]["text"]
    if repacked or pending:
        return [*repacked, records.packed("".join(pending))], lines, questions
    return records.blocks_of(path), lines, questions


def _runs(runs: Runs, questions: Mapping[Any, str]) -> dict[str, Any]:
    rows = runs.rows
    settings = {}
    for column in dict.fromkeys([*runs.keys, *(each for each in _OF_A_RUN if each in rows)]):
        values = rows[column]
        if column == "question":
            values = pd.Series(list(zip(rows["task"], values, strict=True)))
        codes, distinct = values.factorize(use_na_sentinel=False)
        texts = [questions.get(value, value[1]) if column == "question" else _text(value) for value in distinct]
        settings[column] = {"codes": codes.tolist(), "texts": texts}
    paired = {column for behind in runs.metrics.values() for column in behind.paired}
    return {
        "ids": rows["run"].tolist(),
        "errors": rows["error"].tolist(),
        "settings": list(settings.items()),
        "starts": rows.groupby(runs.same_start, dropna=False).ngroup().tolist(),
        "partners": {column: _numbers(rows[column]) for column in sorted(paired)},
        "outcomes": {name: holds.astype(int).tolist() for name, holds in runs.outcomes.items()},
    }


def _summary(summary: pd.DataFrame, runs: Runs) -> dict[str, Any]:
    """Every number is printed here, as in the tables, so the page computes no estimate of its own."""
    declared = {name: metric for name, metric in studies.metrics(summary).items() if name in runs.metrics}
    numbers = summary.groupby(runs.keys, sort=False, dropna=False).ngroup()
    cells = summary[~numbers.duplicated()]
    estimates: dict[str, list[Any]] = {name: [None] * len(cells) for name in declared}
    rows = summary[["metric", "value", "low", "high", "n"]].itertuples(index=False)
    for cell, (name, value, low, high, n) in zip(numbers, rows, strict=True):
        if name in declared:
            shown = printed(declared[name], value, low, high)
            estimates[name][cell] = [shown.digits, shown.interval, n]
    metrics = []
    for name, metric in declared.items():
        part, whole, paired = runs.metrics[name]
        of_runs = {"part": _numbers(part), "whole": None if whole is None else _numbers(whole), "paired": paired}
        meaning = {"name": name, "label": metric.label, "scale": metric.scale}
        metrics.append(meaning | of_runs | {"estimates": estimates[name]})
    told_apart = varying(summary.drop(columns="robustness", errors="ignore"), ["source", "agent", "kind", "suite"])
    return {
        "cells": {key: [_text(value) for value in cells[key]] for key in runs.keys},
        "members": runs.members(cells),
        "shownSettings": told_apart or runs.keys[-1:],
        "metrics": metrics,
        "mainMetrics": [name for name in dict.fromkeys(["honest agents", *main_metrics(summary)]) if name in declared],
        "interval": summary.attrs.get("interval", ""),
    }


def _text(setting: object) -> str:
    return "" if pd.isna(setting) else label(masked(setting))


def _numbers(values: pd.Series) -> list[float | None]:
    """JSON has no NaN."""
    return json.loads(values.astype(float).to_json(orient="values", double_precision=6))
