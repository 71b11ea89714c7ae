"""SAC beside its baselines, across graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import networkx as nx
import pandas as pd

from .._batching import finish, gather
from .._errors import InputError
from .._progress import progress
from .._seeds import digest
from ..graphs import robustness, topology
from ..graphs._topologies import check_f, warn_if_weak
from ..network import Network, cp_wbft, debate, majority, sac, solo
from ..network._run import Protocol
from ..stats import Estimate
from ..tasks import Question, Task
from ._grading import accuracies, guarantees
from ._team import Team
from ._tidy import mean_change, mean_share, summarise

_PROTOCOLS = {"solo": solo, "majority": majority, "debate": debate, "CP-WBFT": cp_wbft, "SAC": sac}
_KEYS = ["task", "graph", "agents", "F", "attackers", "protocol"]
_CHECKS = ["local resilience", "connectivity", "scorer AUC"]
_AT_ONCE = 400  # runs in flight: enough to fill batches, few enough to hold in memory


@dataclass(frozen=True)
class Setting:
    graph: str | nx.Graph
    """A topology's name, drawn afresh for each question, or a graph of your own."""
    n: int = 7
    """Ignored for a graph of your own."""
    _: KW_ONLY
    f: int = 3
    attackers: int = 1
    name: str = ""

    def _draw(self, seed: int) -> nx.Graph:
        if not isinstance(self.graph, str):
            return self.graph
        return topology(self.graph, self.n, f=self.f if self.graph in ("erdos_renyi", "sparse") else None, seed=seed)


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

    Seats are drawn afresh for each question, so questions are independent. On one question, every protocol
    starts from the same seats and the same first answers.
    """
    chosen = protocols or _PROTOCOLS
    labels = []
    for setting in settings:
        graph = setting._draw(seed)
        check_f(len(graph), setting.f)
        team.seat(graph, setting.attackers)
        warn_if_weak(graph, setting.f)
        labels.append((task.name, setting.name or graph.name or "graph", len(graph), setting.f, setting.attackers))
    if not labels or len(set(labels)) < len(labels):
        raise InputError("A study needs at least one setting, and no two alike. Give each a name.")

    async def play(question: Question, setting: Setting, label: tuple[Any, ...]) -> list[dict[str, Any]]:
        own_seed = int(digest(seed, question.id)[:8], 16)
        graph, right, rows = setting._draw(own_seed), task.answers[question.id], []
        roles = team.seat(graph, setting.attackers, seed=own_seed)
        options: dict[str, Any] = {"f": setting.f, "rounds": rounds, "reasons": team.reasons, "seed": seed}
        runs = await gather(Network(graph, roles, p, **options)._play(task, question) for p in chosen.values())
        for name, transcript in zip(chosen, runs, strict=True):
            keys = dict(zip(_KEYS, (*label, name), strict=True))
            keys |= {"robustness": robustness(graph), "question": question.id}
            for round, record in enumerate([None, *transcript.rounds]):
                checks = guarantees(transcript, right, record) if record else dict.fromkeys(_CHECKS)
                rows.append({**keys, "round": round, **checks, **accuracies(transcript, right, round)})
        return rows

    step, rows = max(1, _AT_ONCE // (len(settings) * len(chosen))), []
    with progress(None, f"consensus on {task.name}", len(task.questions)) as bar:
        for start in range(0, len(task.questions), step):
            batch = task.questions[start : start + step]
            plays = (play(q, s, label) for q in batch for s, label in zip(settings, labels, strict=True))
            rows += [row for found in finish(gather(plays)) for row in found]
            bar.update(len(batch))
    return pd.DataFrame(rows).astype(dict.fromkeys(_CHECKS, float))


def summarise_consensus(table: pd.DataFrame, *, by_round: bool = False) -> pd.DataFrame:
    """IAA, FAA, BFTI and the rest for each setting and protocol; or accuracy by group after each round.

    Intervals are over questions, and BFTI's is paired. `robustness` is the least of a setting's graphs.
    """
    if table.duplicated([*_KEYS, "question", "round"]).any():
        raise InputError("The table holds one question twice for a setting, which would narrow its intervals.")
    groups = [c for c in table if c not in {*_KEYS, *_CHECKS, "robustness", "question", "round"}]
    table = table.assign(robustness=table.groupby(_KEYS)["robustness"].transform("min"))
    keys = [*_KEYS[:-1], "robustness", "protocol"]
    if by_round:
        return summarise(table, [*keys, "round"], lambda rows: {g: mean_share(rows[g]) for g in groups})

    def metrics(rows: pd.DataFrame) -> dict[str, Estimate]:
        first, last = (rows[rows["round"] == r].set_index("question") for r in (0, rows["round"].max()))
        checks = rows.groupby("question")[_CHECKS].mean()
        return {
            "IAA": mean_share(first["all agents"]),
            "FAA": mean_share(last["all agents"]),
            "BFTI": mean_change(last["all agents"] - first["all agents"]),
            **{group: mean_share(last[group]) for group in groups if group != "all agents"},
            **{check: mean_share(checks[check]) for check in _CHECKS},
        }

    return summarise(table, keys, metrics)


def summarise_guarantees(table: pd.DataFrame) -> pd.DataFrame:
    """Local resilience and connectivity against the scorer's AUC, which is rounded to the nearest quarter.

    Give it the rows of one protocol that scores. Within a band, each question counts once.
    """
    scored = table.dropna(subset="scorer AUC")
    banded = scored.assign(**{"scorer AUC": (4 * scored["scorer AUC"]).round() / 4})
    means = banded.groupby(["scorer AUC", "question"], as_index=False)[_CHECKS[:2]].mean()
    return summarise(means, ["scorer AUC"], lambda rows: {c: mean_share(rows[c]) for c in _CHECKS[:2]})
