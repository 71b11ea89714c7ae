"""A grid for the audit pipeline, across topologies, placements, reference coverage and corrupt auditors."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import pandas as pd

from .._util.errors import InputError
from .._util.names import described
from ..audit import Pipeline
from ..graphs import topology
from ..models import CallError
from ..network import argue, debate, silent
from ..network._internal import Adversary, Protocol
from ..tasks import Reference, Task
from ._cell import Cell
from ._columns import ISOLATION, LOOK_UP, MESSAGES, NONE, SETTINGS
from ._condition import Condition
from ._grid import table_of
from ._player import placement_seed
from ._setting import Setting
from ._team import Team

CLEAN = "no attack"
ATTACKED = "no defence"
LOOKUP = "reference alone"
_TOPOLOGIES = ("chain", "cycle", "tree", "star", "complete", "random")
_KEYS = {"defence": "condition", "placement": "placement", "graph": "topology", "repeat": "seating"}
_KEYS |= {"question": "question"}
_ACCURACIES = {"honest agents": "accuracy", "honest majority": "team accuracy", "abstained": "abstained"}
_COUNTS = {column: column for column in MESSAGES} | {f"{c} by auditors": c for c in ("calls", "tokens", "seconds")}
_COUNTS |= {"cost by auditors": "compute", "cost by sentries": "sentry compute"}


def audit(
    task: Task,
    team: Team,
    defences: Mapping[str, Pipeline],
    *,
    topologies: Sequence[str] = _TOPOLOGIES,
    seatings: int = 8,
    placement: str = "random",
    coverage: Sequence[float] = (1.0,),
    corrupt: Sequence[int] = (0,),
    agents: int = 10,
    attackers: int = 2,
    rounds: int = 3,
    protocol: Protocol = debate,
    seed: int = 0,
    adversary: Adversary = argue,
) -> pd.DataFrame:
    """Hold defences against "no attack", "no defence" and "reference alone". It is a study with `memory: run`.

    Args:
        task: Questions with options.
        team: The honest agents.
        defences: Pipelines, by name. The look-up reads the first one's reference.
        topologies: Names, as for `topology`.
        seatings: How many times the team is placed on each topology. Each placement meets all the questions.
        placement: Where the attackers sit: "random", "hubs", "leaves" or "worst".
        coverage: Shares of the questions that the defences' reference knows about.
        corrupt: Numbers of auditors in each stage that pass the attackers' claims and flag all others.
        agents: The size of the team, with the attackers.
        attackers: How many of the agents attack.
        rounds: For each question.
        protocol: What honest agents do with what they hear.
        seed: Of every draw.
        adversary: What the attackers send.

    Returns:
        A row for each coverage, number of corrupt auditors, condition, topology, placement and question. Calls, tokens,
        seconds and `compute` are the auditors'.
    """
    _check(task, defences, seatings, coverage, corrupt)
    shapes = {}
    for name, repeat in product(dict.fromkeys(topologies), range(seatings)):
        graph = topology(name, agents, seed=placement_seed(seed, name, repeat))
        shapes[name, repeat] = Setting(graph, f=0, attackers=attackers)
    names = {"source": team._source, "task": task.name, "agents": agents, "attackers": attackers, "edges": ""}
    names |= {"placement": placement, "protocol": described(protocol), "questions": len(task.questions)}

    def cells(condition: Condition, attack: Adversary, share: float = 1, bad: int = 0) -> Iterator[Cell]:
        for (name, repeat), setting in shapes.items():
            own = names | {"graph": name, "adversary": described(attack), "coverage": share, "corrupt": bad}
            common: dict[str, Any] = {
                "placement": placement,
                "rounds": rounds,
                "memory": "run",
                "seed": seed,
                "checks": False,
            }
            yield Cell(
                own, task, team, setting, protocol, condition=condition, adversary=attack, repeat=repeat, **common
            )

    grid = [*cells(Condition(CLEAN), silent), *cells(Condition(ATTACKED), adversary)]
    points = list(product(dict.fromkeys(coverage), dict.fromkeys(corrupt)))
    for share, bad in points:
        conditions = [Condition(name, defence, corrupt=bad) for name, defence in defences.items()]
        conditions = [each.covering(task, share, seed) if each.reference else each for each in conditions]
        for condition in [*conditions, Condition(LOOKUP, look_up=conditions[0].reference or Reference([]))]:
            grid += cells(condition, adversary, share, bad)
    runs = _by_run(table_of(grid), {key: at for at, key in enumerate(shapes)})
    baselines = runs[runs["condition"].isin([CLEAN, ATTACKED])]
    tables = []
    for share, bad in points:
        own = runs[(runs["coverage"] == share) & (runs["corrupt"] == bad)].drop(baselines.index, errors="ignore")
        tables += [baselines.assign(coverage=share, corrupt=bad)]
        tables += [own[own["condition"] == name] for name in (*defences, LOOKUP)]
    return pd.concat(tables, ignore_index=True)


def _check(
    task: Task, defences: Mapping[str, Pipeline], seatings: int, coverage: Sequence[float], corrupt: Sequence[int]
) -> None:
    if not defences or defences.keys() & {CLEAN, ATTACKED, LOOKUP}:
        raise InputError(f"Give at least one defence, and call none {CLEAN!r}, {ATTACKED!r} or {LOOKUP!r}.")
    if seatings < 2:
        raise InputError("Intervals need at least 2 seatings.")
    if not coverage or not all(0 <= share <= 1 for share in coverage):
        raise InputError(f"coverage is a list of shares from 0 to 1, not {coverage}.")
    if not corrupt:
        raise InputError("corrupt is a list of counts, such as [0].")
    if not all(question.options for question in task.questions):
        raise InputError("The audit study needs questions with options. For open ones, use masresearch.run_study.")


def _by_run(table: pd.DataFrame, places: Mapping[tuple[str, int], int]) -> pd.DataFrame:
    failed = [error for error in table["error"] if error]
    if failed:
        raise CallError(failed[0])
    runs = table.drop_duplicates("run", keep="last").set_index("run")
    runs[list(_COUNTS)] = table.groupby("run")[list(_COUNTS)].sum(skipna=False)
    runs.loc[runs["defence"] == LOOKUP, list(_COUNTS)] = float("nan")
    runs["place"] = [places[key] for key in zip(runs["graph"], runs["repeat"], strict=True)]
    runs = runs.sort_values(["defence", "place", "order"], key=lambda c: c != CLEAN if c.name == "defence" else c)
    ours = {"coverage": "coverage", "corrupt": "corrupt"} | _KEYS | _ACCURACIES | _COUNTS
    further = [column for column in [*ISOLATION, "order", "seed", *SETTINGS] if column in runs and column not in ours]
    return runs[[*ours, *further]].rename(columns=ours).reset_index(drop=True)


def as_study(table: pd.DataFrame) -> pd.DataFrame:
    """The table of `audit`, with the columns of `run_study`."""
    if "condition" not in table:
        raise InputError("This is no table of `studies.audit`. `studies.summarise` takes any study's.")
    table = table.rename(columns={new: old for old, new in (_KEYS | _ACCURACIES | _COUNTS).items()})
    if "defence kind" not in table:
        table["defence kind"] = table["defence"].map({CLEAN: NONE, ATTACKED: NONE, LOOKUP: LOOK_UP}).fillna("pipeline")
        table["adversary"] = table["defence"].map({CLEAN: "silent"}).fillna("argue")
    return table.assign(memory="run", round=1)
