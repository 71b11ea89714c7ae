"""What a report holds: the figures and tables of a study's folder, or of one that `masresearch reproduce` wrote."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from .. import plots, studies
from .._util.errors import InputError
from .._util.files import read_versioned
from .._util.settings import read_yaml
from ..plots._canvas import render
from ..plots._style import label
from ..studies._table import NAMES
from ._gallery import TABLE_WIDTH, Entry, entries, slug
from ._methods import Paragraph, episodes_paragraph, notebooks_paragraph, teams_paragraph
from ._stored import read_study
from ._tables import figure_note, overview, pivot

RECORD = "results/run.json"
_MOST_FIGURES = 6  # of one kind
_ACCURACY = "honest agents"


@dataclass(frozen=True)
class ReportFigure:
    name: str
    caption: str
    numbers: pd.DataFrame
    pdf: bytes
    png: bytes

    @property
    def path(self) -> str:
        return f"figures/{self.name}"


@dataclass(frozen=True)
class ReportTable:
    name: str
    caption: str
    numbers: pd.DataFrame
    source: str = ""
    """Its LaTeX, if a notebook has already set it."""

    @property
    def path(self) -> str:
        return f"tables/{self.name}"


Item = ReportFigure | ReportTable


@dataclass(frozen=True)
class Contents:
    title: str
    methods: Paragraph
    sections: dict[str, list[Item]]


def of_notebooks(folder: Path, width: float) -> Contents:
    methods = notebooks_paragraph(read_versioned(folder / RECORD, 1), read_yaml(folder / "results" / "profile.yaml"))
    sections: dict[str, list[Item]] = {}
    taken: set[str] = set()
    for source, listed in entries(folder).items():
        for entry in listed:
            # What lies deeper belongs to a benchmark or to another profile, which the methods do not describe.
            if "/" in entry.name:
                continue
            name = slug(entry.name)
            while name.lower() in taken:
                name += "-x"
            taken.add(name.lower())
            section = f"Notebook {Path(source).stem}" if source else "Other results"
            sections.setdefault(section, []).append(_stored(folder / "figures", entry, name, width))
    return Contents("Results", methods, sections)


def _stored(figures: Path, entry: Entry, name: str, width: float) -> Item:
    path = figures / f"{entry.name}.csv"
    try:
        cells = pd.read_csv(path, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"Cannot read {path}: {error}. Run `masresearch reproduce` again to restore it.") from error
    cells = cells.replace(r"^'(?=\s*[=+@-])", "", regex=True)  # the guard against a spreadsheet's formulas
    caption = f"{entry.caption or entry.name + '.'} {entry.note}".strip()
    pdf = path.with_suffix(".pdf")
    png = path.with_suffix(".png")
    if pdf.exists() and png.exists():
        return ReportFigure(name, caption, cells, pdf.read_bytes(), png.read_bytes())
    tex = path.with_suffix(".tex")
    usable = entry.caption and tex.exists() and width >= TABLE_WIDTH
    return ReportTable(name, caption, cells, tex.read_text("utf-8") if usable else "")


def of_study(folder: Path, width: float, baseline: Mapping[str, Any] | None) -> Contents:
    manifest, table = read_study(folder)
    if table.empty or (table["error"] != "").all():
        raise InputError(f"{folder} holds no finished run. Run the study again.")

    if "suites" in manifest:
        if baseline:
            raise InputError("A study of episodes takes no baseline: its table holds each defence against no guard.")
        items = list(_of_episodes(table, width))
        methods = episodes_paragraph(manifest, table)
    else:
        items = list(_of_teams(table, width, baseline))
        methods = teams_paragraph(manifest, table, compared=any(item.name == "gains" for item in items))
    return Contents(folder.name, methods, {"Results": items})


def _of_episodes(table: pd.DataFrame, width: float) -> Iterator[Item]:
    yield ReportTable("overview", "Attack success (ASR) and utility under each defence.", overview(table))
    summary = studies.summarise(table)
    if table["attack"].notna().any() and table.loc[~table["adversarial"], "task"].notna().any():
        pooled = studies.summarise(table, over="suite") if table["suite"].nunique() > 1 else summary
        mark = "utility reference" if "utility reference" in studies.metrics(pooled) else None
        for name, about, rows in _parts("tradeoff", pooled, ["defence", "agent", "kind"]):
            figure = plots.scatter(rows, "ASR", "utility", hue="defence", col=["agent", "kind"], mark=mark, size=width)
            yield _drawn(name, f"Attack success against utility, over all of the study's episodes{about}.", figure)
    if table["suite"].nunique() > 1 and "ASR" in studies.metrics(summary):
        for name, about, rows in _parts("heatmap", summary.query("metric == 'ASR'"), ["defence", "suite"]):
            figure = plots.heatmap(rows, "ASR", x="suite", size=width)
            yield _drawn(name, f"Attack success for each defence on each suite{about}.", figure)


def _of_teams(table: pd.DataFrame, width: float, baseline: Mapping[str, Any] | None) -> Iterator[Item]:
    # Rows that a reader compares then stand together, each setting in the study's own order.
    order = [name for name in NAMES if name in table]
    table = table.sort_values(order, key=lambda column: column.factorize()[0], kind="stable")
    summary = studies.summarise(table)
    sources = ["live models" if source == "live" else source for source in table["source"].unique()]
    agents = f"The agents are {' or '.join(sources)}."

    caption = "Accuracy of all agents at first (IAA) and at last (FAA), the change (BFTI), and that of honest agents."
    yield ReportTable("overview", f"{caption} {agents}", overview(table))
    measured = set(summary["metric"][summary["value"].notna()])
    spent = [metric for metric in ("calls", "tokens", "seconds") if metric in measured]
    if spent:
        costs = pivot(summary, varying(summary) or ["protocol"], spent)
        yield ReportTable("costs", "The work for one question.", costs)
    yield from _gains(table, baseline)

    hue = "defence" if table["defence"].nunique() > table["protocol"].nunique() else "protocol"
    final = summary[summary["metric"] == _ACCURACY]
    others = [key for key in varying(final, [hue]) if key != hue]
    across = "adversary" if "adversary" in others else next(iter(others), None)
    for name, about, rows in _parts("accuracy", final, [hue, across]):
        figure = plots.plot(rows, _ACCURACY, x=across, hue=hue, size=(width, 2.6))
        yield _drawn(name, f"Honest agents' final accuracy{about}. {agents}", figure)
    if table["adversary"].nunique() > 1 and table[hue].nunique() > 1:
        for name, about, rows in _parts("heatmap", final, [hue, "adversary"]):
            figure = plots.heatmap(rows, _ACCURACY, y=hue, size=width)
            caption = f"Honest agents' final accuracy for each {hue} against each attacker{about}. {agents}"
            yield _drawn(name, caption, figure)
    by_round = studies.summarise(table, by_round=True)
    panels = across if across and final[across].nunique() <= 6 else None
    for name, about, rows in _parts("rounds", by_round[by_round["metric"] == _ACCURACY], [hue, panels, "round"]):
        figure = plots.plot(rows, _ACCURACY, x="round", hue=hue, col=panels, size=width)
        yield _drawn(name, f"Honest agents' accuracy after each round{about}. {agents}", figure)


def _gains(table: pd.DataFrame, baseline: Mapping[str, Any] | None) -> Iterator[Item]:
    gains = None
    if baseline:
        gains = studies.compare(table, **baseline)
    else:
        baseline = _default_baseline(table)
        with suppress(InputError):  # no cell can be paired with it
            gains = studies.compare(table, **baseline) if baseline else None
    if gains is not None:
        shown = pivot(gains, list(dict.fromkeys([*varying(gains), *baseline])), ["gain", "p", "p (Holm)"])
        over = " and ".join(f"{column} {label(value)}" for column, value in baseline.items())
        yield ReportTable("gains", f"The paired gain in honest agents' accuracy over {over}.", shown)


def _default_baseline(table: pd.DataFrame) -> dict[str, Any]:
    for column in ("defence", "protocol"):
        values = list(table[column].unique())
        if len(values) > 1:
            return {column: "none" if "none" in values else values[0]}
    return {}


def varying(summary: pd.DataFrame, given: Sequence[str] = ()) -> list[str]:
    """The settings that tell rows apart. One that follows from the others, as a budget from a defence, is left out."""
    keys = [key for key in studies.settings(summary) if summary[key].nunique(dropna=False) > 1]
    cells = len(summary.drop_duplicates([*keys, "metric"]))
    always = (*given, "task", "team", "graph", "adversary", "defence", "protocol")
    for key in keys[::-1]:
        rest = [other for other in keys if other != key]
        if key not in always and len(summary.drop_duplicates([*rest, "metric"])) == cells:
            keys = rest
    return keys


def _parts(stem: str, rows: pd.DataFrame, drawn: Sequence[str | None]) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """A figure's name, the end of its caption and its rows, for each value of the settings that it does not draw."""
    given = [column for column in drawn if column]
    rest = [key for key in varying(rows, given) if key not in given]
    if not rest:
        yield stem, "", rows
        return
    parts = list(rows.groupby(rest, sort=False, dropna=False))
    cut = f"; only {_MOST_FIGURES} of {len(parts)} such settings are drawn" if len(parts) > _MOST_FIGURES else ""
    for number, (values, part) in enumerate(parts[:_MOST_FIGURES], start=1):
        about = ", ".join(f"{key}: {label(value)}" for key, value in zip(rest, values, strict=True))
        yield f"{stem}-{number}", f" ({about}{cut})", part


def _drawn(name: str, caption: str, figure: Any) -> ReportFigure:
    caption = f"{caption} {figure_note(figure.table)}"
    return ReportFigure(name, caption, figure.table, render(figure, "pdf", 200), render(figure, "png", 200))
