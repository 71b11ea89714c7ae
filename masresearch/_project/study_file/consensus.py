"""A study of consensus: a grid of teams, tasks, graphs and protocols in, a row for each round out."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ... import plots, reports, studies
from ..._util.files import write, write_csv
from ..._util.seeds import digest
from ...network._internal import TRANSCRIPTS, to_line
from ...sentries._internal import weights_id
from ...studies._internal import KEYS, Row, play
from .cells import Grid
from .parts import Parts


class Consensus:
    records = TRANSCRIPTS

    def __init__(self, parts: Parts) -> None:
        self._grid, self._seeds = Grid(parts), parts.study.seeds

    def rows(self, records: IO[str] | None) -> Iterator[Row]:
        """With nothing to record in, it is a rehearsal."""
        for played in play(list(self._grid.cells(rehearsing=not records))):
            for found, transcript in played:
                if transcript and records:
                    records.write(to_line(found[0]["run"], transcript))
                yield from found

    def progress(self, rows: list[Row]) -> str:
        finished = len({(row["task"], row["question"]) for row in rows})
        return f"{finished} of {sum(len(task.questions) for task in self._grid.tasks)} questions are done."

    def describe(self) -> dict[str, Any]:
        defences = self._grid.defences
        pools = (d.pipeline.panel.pool for d in defences if d.pipeline and d.pipeline.panel)
        sentries = [*(d.scorer for d in defences if d.scorer), *(sentry for pool in pools for sentry in pool)]
        references = {
            digest([p.text for p in d.reference.passages]): d.keys["defence"] for d in defences if d.reference
        }
        return {
            "seeds": self._seeds,
            "sentries": _distinct(
                [{"base": s.base, "revision": s.revision, "adapter": weights_id(s)} for s in sentries]
            ),
            "references": [{"defence": name, "sha256": hashed} for hashed, name in references.items()],
            "tasks": {
                task.name: {"questions": len(task.questions), "sha256": _hash(task)} for task in self._grid.tasks
            },
        }

    def report(self, out: Path, table: pd.DataFrame) -> None:
        write_csv(out / "summary.csv", studies.summarise_consensus(table))
        write(out / "summary.tex", reports.latex(reports.overview(table)))
        _draw_rounds(out, table[table["error"] == ""])


def _draw_rounds(out: Path, table: pd.DataFrame) -> None:
    """The paper's figure, for the first cell of the grid under every protocol."""
    others = [key for key in KEYS if key in table and key != "protocol"]
    first = table[(table[others] == table[others].iloc[0]).all(axis=1)]
    rounds = studies.summarise_consensus(first, by_round=True)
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
