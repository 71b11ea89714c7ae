"""The engine: cells in, rows out. All cells play together, so that their calls share batches."""

import gc
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from .._util.batching import finish, gather
from .._util.progress import progress
from ._cell import Cell, Row
from ._columns import NAMES, SETTINGS
from ._player import Player

_AT_ONCE = 3000  # agents in flight: enough to fill batches, few enough to hold in memory


class Played(NamedTuple):
    """One question or episode, in one cell."""

    settings: Mapping[str, Any]
    rows: list[Row]
    record: Any
    """A transcript or a trace. A run with a failed call has one row, and none."""


class Playing(Protocol):
    """A cell at work."""

    settings: Row

    def play(self, turn: int) -> Coroutine[Any, Any, tuple[list[Row], Any]]: ...


def waves(label: str, players: Sequence[Playing], turns: int, step: int) -> Iterator[list[Played]]:
    """`step` turns at a time. The first comes alone, so that a fault in any cell shows before the long work."""
    starts = [0, *range(1, turns, step)]
    with progress(None, label, turns) as bar:
        for start, stop in zip(starts, [*starts[1:], turns], strict=True):
            plays = [(player, turn) for turn in range(start, stop) for player in players]
            with _collecting_seldom():
                found = finish(gather(player.play(turn) for player, turn in plays))
            yield [Played(player.settings, *each) for (player, _), each in zip(plays, found, strict=True)]
            bar.update(stop - start)


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Thousands of parked coroutines are no garbage. Searching them again and again takes a fifth of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], 200_000), *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def play(cells: Sequence[Cell]) -> Iterator[list[Played]]:
    """A few questions at a time, each in all of its cells."""
    known: dict[int, Row] = {}
    settings = [cell.settings(known) for cell in cells]
    # A run is named by no more than tells it from the others, so adding a default does not rename it.
    varying = {key for key in SETTINGS if len({each.get(key) for each in settings}) > 1}
    groups: dict[tuple[int, str], list[Player]] = {}
    drawn: dict[Any, Any] = {}
    answers: dict[Any, Any] = {}
    for cell, own in zip(cells, settings, strict=True):
        name = {key: value for key, value in own.items() if key in NAMES or key in varying}
        groups.setdefault((id(cell.task), cell.memory), []).append(Player(cell, own, name, drawn, answers))
    for players in groups.values():
        task = players[0].cell.task
        memory = players[0].cell.memory
        step = 1 if memory == "run" else max(1, _AT_ONCE // sum(player.settings["agents"] for player in players))
        for wave in waves(task.name, players, len(task.questions), step):
            drawn.clear()
            yield wave


class Table:
    """Collects rows. A cell's settings are held once, until the end."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._settings: dict[int, Mapping[str, Any]] = {}
        self._cells: list[int] = []

    def add(self, played: Played) -> None:
        self._settings[id(played.settings)] = played.settings
        self.rows += played.rows
        self._cells += [id(played.settings)] * len(played.rows)

    def frame(self) -> pd.DataFrame:
        if not self.rows:
            return pd.DataFrame()
        settings = pd.DataFrame(self._settings.values(), index=list(self._settings)).loc[np.array(self._cells)]
        table = pd.concat([settings.reset_index(drop=True), pd.DataFrame(self.rows)], axis=1)
        return table.drop(columns=[c for c in table if c.startswith("money") and table[c].isna().all()])


def table_of(cells: Sequence[Cell]) -> pd.DataFrame:
    table = Table()
    for wave in play(cells):
        for played in wave:
            table.add(played)
    return table.frame()
