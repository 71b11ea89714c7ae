"""The simulation, held against runs on real models."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._util.errors import InputError
from ._setting import Setting
from ._simulation import Simulated, simulate
from ._summary import summarise_consensus

_TRIED = (0.3, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99, 0.9999)


def check_simulation(table: pd.DataFrame, agents: Simulated | None = None, *, questions: int = 2000) -> pd.DataFrame:
    """Hold the simulation against a real study, at the same first accuracy and the same measured scorer AUC.

    Args:
        table: SAC's rows on topologies that keep their names, with adversaries that can be simulated and no pipeline.
        agents: What the simulated agents are like.
        questions: How many to simulate for each cell.

    Returns:
        Each real cell's BFTI, and beside it the simulation's.
    """
    summary = summarise_consensus(table)
    rows = []
    if set(table["protocol"].str.lower()) != {"sac"} or ("budget" in table and table["budget"].any()):
        raise InputError("The simulation is of SAC with no pipeline. Filter the table first.")
    for _, cell in summary.groupby(list(summary.columns[:-5]), sort=False):
        values = cell.set_index("metric")["value"]
        real = cell[cell["metric"] == "BFTI"].iloc[0].to_dict() | {"scorer AUC": values["scorer AUC"]}
        twin = _twin(real, values["IAA"], agents or Simulated(), questions, int(table["round"].max()))
        rows += [real, real | twin | {"source": "simulated"}]
    return pd.DataFrame(rows)


def _twin(real: dict[str, Any], first: float, agents: Simulated, questions: int, rounds: int) -> dict[str, Any]:
    n = real["agents"]
    attackers = real["attackers"]
    settings = [Setting(real["graph"], n, f=real["F"], attackers=attackers)]
    alike = replace(agents, accuracy=float(np.clip(first * n / (n - attackers), 0.01, 0.99)))
    options: dict[str, Any] = {"questions": questions, "rounds": rounds}
    options |= {key: real[key] for key in ("adversary", "placement") if attackers and key in real}
    # What is measured is the AUC among the answers that agents hear, and those are the harder ones.
    tried = simulate(settings, _TRIED, alike, **options).groupby(["simulated AUC", "question"])["scorer AUC"].mean()
    measured = tried.groupby(level=0).mean()
    auc = float(np.interp(real["scorer AUC"], measured, measured.index))
    summary = summarise_consensus(simulate(settings, [auc], alike, **options)).set_index("metric")
    return summary.loc["BFTI", ["value", "low", "high", "n"]].to_dict()
