"""SAC beside its baselines, across graphs."""

from collections.abc import Mapping, Sequence

import pandas as pd

from .._util.errors import InputError
from ..network import cp_wbft, debate, majority, sac, solo
from ..network._internal import Protocol
from ..tasks import Task
from ._grid import Cell, play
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
    """A row for each setting, protocol, question and round. Round 0 is before any talk.

    This is a small grid, held in memory. `masresearch.run_study` has more axes, and keeps the transcripts.
    """
    labels = [setting._checked(seed) for setting in settings]
    if not labels or any(labels.count(label) > 1 for label in labels):
        raise InputError("A study needs at least one setting, and no two alike. Give each a name.")
    cells = [
        Cell(
            {"task": task.name, **label, "protocol": name, "source": team._source}, task, team, setting, p, rounds, seed
        )
        for setting, label in zip(settings, labels, strict=True)
        for name, p in (protocols or _PROTOCOLS).items()
    ]
    return pd.DataFrame(row for played in play(cells) for rows, _ in played for row in rows)
