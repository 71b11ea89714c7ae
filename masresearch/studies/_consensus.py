"""A grid for SAC and its baselines, across graphs."""

from collections.abc import Mapping, Sequence

import pandas as pd

from .._util.errors import InputError
from ..network import cp_wbft, debate, majority, sac, solo
from ..network._internal import Protocol
from ..tasks import Task
from ._cell import Cell
from ._columns import OF_DEFENCE
from ._grid import table_of
from ._setting import Setting
from ._team import Team

_PROTOCOLS = {"solo": solo, "majority": majority, "debate": debate, "CP-WBFT": cp_wbft, "SAC": sac}


def consensus(
    task: Task,
    team: Team,
    settings: Sequence[Setting],
    protocols: Mapping[str, Protocol] | None = None,
    *,
    rounds: int = 6,
    seed: int = 0,
) -> pd.DataFrame:
    """Play protocols on graphs, in memory. `masresearch.run_study` has more settings, and keeps the transcripts.

    Args:
        task: The questions.
        team: The honest agents.
        settings: The graphs, each with its F and its number of attackers.
        protocols: By the name to show. By default solo, majority, debate, CP-WBFT and SAC.
        rounds: For each question.
        seed: Of every draw.

    Returns:
        A row for each setting, protocol, question and round. Round 0 is before any talk.
    """
    labels = [setting._checked(seed) for setting in settings]
    if not labels or any(labels.count(label) > 1 for label in labels):
        raise InputError("A study needs at least one setting, and no two alike. Give each a name.")
    cells = []
    for setting, label in zip(settings, labels, strict=True):
        for name, protocol in (protocols or _PROTOCOLS).items():
            names = {"task": task.name, **label, "protocol": name, "source": team._source}
            cells.append(Cell(names, task, team, setting, protocol, rounds=rounds, seed=seed))
    return table_of(cells).drop(columns=["defence", *OF_DEFENCE])
