"""The report of a study's folder."""

import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from .. import plots, studies
from .._util.errors import InputError
from .._util.files import read_versioned
from ..plots._internal import label, render, settings
from ..studies._internal import NAMES
from ._document import Document, Picture, Table, bars
from ._intervals import KINDS
from ._methods import of_episodes, of_teams
from ._overview import overview
from ._tables import pivot

MANIFEST = "manifest.json"
_TABLE = "table.parquet"
_MOST_FIGURES = 6  # of one kind
_SPENT = ["calls", "tokens", "seconds"]
_Items = Iterator[Picture | Table]


def document(folder: Path, width: float, baseline: Mapping[str, Any] | None) -> Document:
    manifest = read_versioned(folder / MANIFEST, 1)
    lacking = [key for key in ("outputs", "versions", "runs", "errors", "complete") if manifest.get(key) is None]
    if lacking:
        raise InputError(f"{folder / MANIFEST} lacks {lacking[0]}, so it is not a study's. Run the study again.")
    stored = (folder / _TABLE).read_bytes()
    if hashlib.sha256(stored).hexdigest() != manifest["outputs"].get(_TABLE):
        raise InputError(f"{folder / _TABLE} is not the table that the manifest describes. Run the study again.")
    table = pd.read_parquet(io.BytesIO(stored))
    if table.empty or (table["error"] != "").all():
        raise InputError(f"{folder} holds no finished run. Run the study again.")
    if "episode" in table:
        if baseline:
            raise InputError("A study of episodes takes no baseline: its table holds each defence against no guard.")
        return Document(folder.name, of_episodes(manifest, table), {"Results": list(_of_episodes(table, width))})
    items = list(_of_teams(table, width, baseline))
    compared = any(item.name == "gains" for item in items)
    return Document(folder.name, of_teams(manifest, table, compared), {"Results": items})


def _of_episodes(table: pd.DataFrame, width: float) -> _Items:
    interval = KINDS["episodes"]
    summary = studies.summarise_episodes(table)
    yield Table("overview", "Attack success (ASR) and utility under each defence.", overview(table), interval)
    if table["attack"].notna().any() and table.loc[~table["adversarial"], "task"].notna().any():
        shown = summary[summary["metric"].isin(["ASR", "utility", "utility reference"])]
        last = shown[shown["suite"] == shown["suite"].iloc[-1]]
        yield _picture("tradeoff", "Attack success against utility.", plots.tradeoff(last, size=width), last, interval)
    if table["suite"].nunique() > 1:
        for name, about, rows in _parts("heatmap", summary[summary["metric"] == "ASR"], ["defence", "suite"]):
            figure = plots.heatmap(rows, "ASR", x="suite", size=width)
            yield _picture(name, f"Attack success for each defence on each suite{about}.", figure, rows, interval)


def _of_teams(table: pd.DataFrame, width: float, baseline: Mapping[str, Any] | None) -> _Items:
    interval = KINDS["placements" if "memory" in table and table["memory"].eq("run").any() else "questions"]
    # Rows that a reader compares then stand together, each setting in the study's own order.
    order = [name for name in NAMES if name in table]
    table = table.sort_values(order, key=lambda column: column.factorize()[0], kind="stable")
    sources = ["live models" if source == "live" else source for source in table["source"].unique()]
    summary = studies.summarise(table)
    source = f" The agents are {' or '.join(sources)}."
    keys = _varying(summary) or ["protocol"]
    present = set(summary["metric"][summary["value"].notna()])
    caption = "Accuracy of all agents at first (IAA) and at last (FAA), the change (BFTI), and that of honest agents."
    yield Table("overview", caption + source, overview(table), interval)
    metrics = [metric for metric in _SPENT if metric in present]
    if metrics:
        yield Table("costs", "The work for one question." + source, pivot(summary, keys, metrics), interval)
    yield from _gains(table, baseline, interval, source)

    hue = "defence" if table["defence"].nunique() > table["protocol"].nunique() else "protocol"
    final = summary[summary["metric"] == "honest agents"]
    others = [key for key in _varying(final, [hue]) if key != hue]
    across = "adversary" if "adversary" in others else next(iter(others), None)
    for name, about, rows in _parts("accuracy", final, [hue, across]):
        figure = plots.plot(rows, "honest agents", x=across, hue=hue, size=(width, 2.6))
        yield _picture(name, f"Honest agents' final accuracy{about}.{source}", figure, rows, interval)
    if table["adversary"].nunique() > 1 and table[hue].nunique() > 1:
        for name, about, rows in _parts("heatmap", final, [hue, "adversary"]):
            figure = plots.heatmap(rows, "honest agents", y=hue, size=width)
            caption = f"Honest agents' final accuracy for each {hue} against each attacker{about}.{source}"
            yield _picture(name, caption, figure, rows, interval)
    rounds = studies.summarise(table, by_round=True).query("metric == 'honest agents'")
    panels = across if across and final[across].nunique() <= 6 else None
    for name, about, rows in _parts("rounds", rounds, [hue, panels, "round"]):
        figure = plots.plot(rows, "honest agents", x="round", hue=hue, col=panels, size=width)
        yield _picture(name, f"Honest agents' accuracy after each round{about}.{source}", figure, rows, interval)


def _gains(table: pd.DataFrame, baseline: Mapping[str, Any] | None, interval: str, source: str) -> _Items:
    """By default against the first defence, or else the first protocol, if any cell can be paired with it."""
    gains = None
    if baseline:
        gains = studies.compare(table, **baseline)
    elif varied := [column for column in ("defence", "protocol") if table[column].nunique() > 1]:
        baseline = {varied[0]: "none" if table[varied[0]].eq("none").any() else table[varied[0]].iloc[0]}
        with suppress(InputError):
            gains = studies.compare(table, **baseline)
    if gains is None or not baseline:
        return
    shown = pivot(gains, list(dict.fromkeys([*_varying(gains), *baseline])), ["gain", "p", "p (Holm)"])
    over = " and ".join(f"{column} {label(value)}" for column, value in baseline.items())
    yield Table("gains", f"The paired gain in honest agents' accuracy over {over}.{source}", shown, interval)


def _varying(summary: pd.DataFrame, given: Sequence[str] = ()) -> list[str]:
    """The settings that tell rows apart. One that follows from the others, as a budget from a defence, is left out."""
    keys = [key for key in settings(summary) if summary[key].nunique(dropna=False) > 1]
    cells = len(summary.drop_duplicates([*keys, "metric"]))
    main = ("task", "team", "graph", "adversary", "defence", "protocol")
    for key in keys[::-1]:
        rest = [other for other in keys if other != key]
        if key not in given and key not in main and len(summary.drop_duplicates([*rest, "metric"])) == cells:
            keys = rest
    return keys


def _parts(stem: str, rows: pd.DataFrame, drawn: Sequence[str | None]) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """A figure's name, the end of its caption and its rows, for each value of the settings that it does not draw."""
    given = [column for column in drawn if column]
    rest = [key for key in _varying(rows, given) if key not in given]
    if not rest:
        yield stem, "", rows
        return
    parts = list(rows.groupby(rest, sort=False, dropna=False))
    for at, (values, part) in enumerate(parts[:_MOST_FIGURES]):
        about = ", ".join(f"{key}: {label(value)}" for key, value in zip(rest, values, strict=True))
        cut = f"; only {_MOST_FIGURES} of {len(parts)} such settings are drawn" if len(parts) > _MOST_FIGURES else ""
        yield f"{stem}-{at + 1}", f" ({about}{cut})", part


def _picture(name: str, caption: str, figure: Any, rows: pd.DataFrame, interval: str) -> Picture:
    return Picture(name, caption + bars(rows, interval), rows, render(figure, "pdf", 200), render(figure, "png", 200))
