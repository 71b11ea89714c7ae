"""A study of teams: a grid of teams, tasks, graphs, protocols and defences in, a row for each round out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import pandas as pd

from ... import plots, reports, studies
from ..._util.files import write, write_csv
from ..._util.seeds import digest
from ...audit._internal import sentries_of
from ...network._internal import TRANSCRIPTS, to_line
from ...sentries._internal import weights_id
from ...studies._internal import Played, Row, checked, play, roles_of
from .cells import Grid
from .parts import PROBED, Parts


class Teams:
    records = TRANSCRIPTS

    def __init__(self, parts: Parts) -> None:
        self._grid = Grid(parts)
        self._parts = parts

    def play(self, dry: bool) -> Iterator[Played]:
        for wave in play(list(self._grid.cells(dry))):
            yield from wave

    def line(self, played: Played) -> str:
        return to_line(played.rows[0]["run"], played.record)

    def needs(self) -> dict[Any, set[str]]:
        """The kinds of call that each model will get."""
        grid = self._grid
        needs = defaultdict[Any, set[str]](set)
        kinds = {bool(question.options) for task in grid.tasks for question in task.questions}
        for _, team in grid.teams:
            for role in roles_of(team):
                if team.reasons or role.reasoning or role.stated_scores or False in kinds:
                    needs[role.model].add("generate")
                if not role.stated_scores or role.digest or (True in kinds and not role.reasoning):
                    needs[role.model].add("choose")
                if role.probe or any(label == PROBED for label, _ in grid.protocols):
                    needs[role.model].add("read")
        for model in self._parts.auditors:
            needs[model].add("choose")
        return needs

    def progress(self, rows: list[Row]) -> str:
        return f"{len({row['run'] for row in rows})} runs are done."

    def describe(self) -> dict[str, Any]:
        conditions = self._grid.conditions
        sentries = [condition.scorer for condition in conditions if condition.scorer]
        sentries += [s for condition in conditions if condition.pipeline for s in sentries_of(condition.pipeline)]
        references = {digest([p.text for p in c.reference.passages]): c.name for c in conditions if c.reference}
        tasks = sorted(self._grid.tasks, key=lambda task: len(task.questions))
        return {
            "seeds": self._parts.study.seeds,
            "sentries": _distinct(
                [{"base": s.base, "revision": s.revision, "adapter": weights_id(s)} for s in sentries]
            ),
            "references": [{"defence": name, "sha256": hashed} for hashed, name in references.items()],
            "tasks": {task.name: {"questions": len(task.questions), "sha256": _hash(task)} for task in tasks},
        }

    def report(self, out: Path, table: pd.DataFrame) -> None:
        summary = studies.summarise(table)
        write_csv(out / "summary.csv", summary)
        write(out / "summary.tex", reports.latex(reports.overview(table)))
        _draw_rounds(out, table[table["error"] == ""])


def _draw_rounds(out: Path, table: pd.DataFrame) -> None:
    """The paper's figure, for the first cell of the grid under every protocol."""
    others = [key for key in checked(table)[1] if key != "protocol"]
    first = table[(table[others] == table[others].iloc[0]).all(axis=1)]
    rounds = studies.summarise(first, by_round=True).dropna(subset="value")
    shown = rounds[~rounds["metric"].isin(["all agents", "honest agents"])]
    named = ["source", "task", "graph", *(key for key in others if table[key].nunique() > 1)]
    title = (
        "; ".join(f"{key}: {first[key].iloc[0]}" for key in dict.fromkeys(named)) + f"; {shown['n'].max()} questions"
    )
    figure = plots.curves(shown, "round", hue="protocol", panel="metric", label="accuracy (%)", title=title)
    plots.save(figure, shown, out / "rounds")


def _hash(task: Any) -> str:
    return digest(
        [(astuple(q), task.answers[q.id], task.notes.get(q.id), task.wrong.get(q.id)) for q in task.questions]
    )


def _distinct(items: Sequence[Any]) -> list[Any]:
    return [item for at, item in enumerate(items) if item not in items[:at]]
