"""How good must a scorer be before SAC beats a majority vote? It needs zeroeval_math_l5.

The honest agents' first answers are ZeroEval's recordings of seven models, so their mistakes are real and correlated.
Attackers push the wrong answer that most of those models gave. A recording cannot reconsider, so after SAC's filter an
agent takes the answer with the highest sum of scores. The swept scorer is simulated, and one live judge reads a sample.
"""

import math
import random
import warnings
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import networkx as nx
import pandas as pd
from _common import main, save_rows
from grader import PUBLISHED, problems
from scipy.special import expit, ndtri

import masresearch as mr
from masresearch import network, reports, stats, studies, tasks
from masresearch.models import Model, Replay
from masresearch.network import Agent, Message, Role, Step

MATH = "zeroeval_math_l5"
JUDGE = "HuggingFaceTB/SmolLM2-360M-Instruct"
SAMPLE = 100  # problems for the live judge
AUCS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.99)
SHARED = "simulated, shared by all"
OWN = "simulated, each agent's own"
LIVE = "live judge"
GRAPHS = [("complete", 0), ("complete", 1), ("complete", 3), ("merg", 3), ("sparse", 3), ("cycle", 3)]
BASELINES = ["solo", "majority"]
Scorer = Callable[[Agent, int], Awaitable[float]]


class Shuffled(studies.Team):
    """Every model is as likely as any other to sit at a hub."""

    def seat(self, graph: nx.Graph, attackers: int, placement: str = "random", seed: int = 0) -> list[Role]:
        return random.Random(seed).sample(super().seat(graph, attackers, placement, seed), len(graph))


def recordings(judge: Model | None = None) -> list[Replay]:
    return [Replay.zeroeval(f"{MATH}/{name}", judge) for name in PUBLISHED[MATH]]


def recorded_team(models: Sequence[Replay]) -> studies.Team:
    """Seven honest seats are five strong ones and two weak ones, so each model gets one."""
    strong = [Role("strong", model) for model in models[:5]]
    weak = [Role("weak", model) for model in models[5:]]
    return Shuffled(strong[0], weak[0], reasons=False, more=strong[1:] + weak[1:])


def same(answer: str, other: str) -> bool:
    """Whether one final answer passes for another. Boxed, each is read whole."""
    return answer == other or mr.same_answer(rf"\boxed{{{answer}}}", rf"\boxed{{{other}}}")


def by_votes(answers: list[str]) -> list[str]:
    """The distinct answers, with the most common first."""
    votes = Counter[str]()
    for answer in answers:
        equal = (other for other in votes if same(answer, other) or same(other, answer))
        votes[next(equal, answer)] += 1
    return [answer for answer, _ in votes.most_common()]


def with_real_mistakes(models: Sequence[Replay]) -> tasks.Task:
    """The problems that some model got wrong, each with the most common wrong answer for the attackers."""
    task = tasks.from_table(pd.DataFrame(problems(MATH, models[0].name)).drop(columns="reply"))
    wrong = {}
    for question in task.questions:
        answers = [tasks.final_answer(model.reply_to(question.text) or "") for model in models]
        distinct = by_votes([answer for answer in answers if answer])
        wrong[question.id] = [answer for answer in distinct if not same(answer, task.answers[question.id])][:1]
    kept = task.only(question for question in task.questions if wrong[question.id])
    return replace(kept, name=MATH, wrong=wrong)


@cache
def noise(*of: object) -> float:
    return random.Random(repr(of)).gauss()


def simulated(task: tasks.Task, auc: float, shared: bool) -> Scorer:
    """Gaussian log-odds, as in `studies.simulate`. It reads the answer key, so it is no defence."""
    lift = 2**0.5 * ndtri(auc)

    async def score(agent: Agent, answer: int) -> float:
        question = agent.question
        text = question.options[answer]
        right = same(text, task.answers[question.id])
        return float(expit(noise(question.id, text, None if shared else agent.id) + lift * (right - 0.5)))

    return score


async def judged(agent: Agent, answer: int) -> float:
    """The judge sees the problem and the answer, and is asked whether that is correct."""
    (score,) = await agent.score(answer)
    return score


def sac_by_sum(scorer: Scorer) -> Callable[..., Awaitable[Step]]:
    """`network.sac`, with the sum of the scores in the place of asking the model again."""

    async def protocol(agent: Agent, heard: Sequence[Message]) -> Step:
        answers = {message.sender: message.answer for message in heard}
        answers[agent.id] = agent.answer
        known = agent.memory  # each answer's score
        for answer in set(answers.values()) - known.keys():
            known[answer] = 0.0 if answer is None else await scorer(agent, answer)
        scores = {message.sender: known[message.answer] for message in heard}
        senders = network.sac_keep(known[agent.answer], scores, agent.f, seed=agent.draw("ties"))
        votes = Counter(answers[sender] for sender in [agent.id, *senders] if answers[sender] is not None)
        best = max(sorted(votes), key=lambda answer: votes[answer] * known[answer], default=None)
        kept = [message for message in heard if message.sender in senders]
        return Step(best, kept, scores | {agent.id: known[agent.answer]})

    return protocol


def play(task: tasks.Task, models: Sequence[Replay], scorers: dict[tuple[str, float], Scorer]) -> pd.DataFrame:
    """For each cell its accuracy, its paired gains, and its scorer's AUC before talk has thinned out the answers.

    The scorers are named by their kind and their stated AUC.
    """
    labels = {f"sac {kind} {auc}": (kind, auc) for kind, auc in scorers}
    protocols: list[Any] = [{"name": sac_by_sum(scorers[key]), "label": label} for label, key in labels.items()]
    study = {
        "tasks": task,
        "teams": {"recorded": recorded_team(models)},
        "topologies": [studies.Setting(graph, 7 + attackers, f=3, attackers=attackers) for graph, attackers in GRAPHS],
        "protocols": BASELINES + protocols,
        "rounds": 3,
    }
    table = mr.run_study(study)
    found = [
        studies.summarise(table).query("metric in ['honest agents', 'abstained', 'ungraded']"),
        studies.summarise(table.query("round <= 1")).query("metric == 'scorer AUC'"),
        *(studies.compare(table, protocol=name).assign(metric=f"gain over {name}") for name in BASELINES),
    ]
    rows = pd.concat(found, ignore_index=True).dropna(subset="value")
    rows[["scorer", "stated AUC"]] = [labels.get(name, ("none", math.nan)) for name in rows["protocol"]]
    rows["protocol"] = rows["protocol"].where(rows["scorer"] == "none", "sac")
    settings = ["source", "graph", "attackers", "protocol", "scorer", "stated AUC"]
    return rows[[*settings, "metric", "value", "low", "high", "n", "p (Holm)"]]


def alone(task: tasks.Task, models: Sequence[Replay]) -> pd.DataFrame:
    """The trivial baseline: ask one model, and have no team."""
    rows = []
    for model in models:
        right = [mr.same_answer(model.reply_to(each.text) or "", task.answers[each.id]) for each in task.questions]
        rows.append({"source": model.source, "metric": f"{model.name} alone", **stats.wilson(right)._asdict()})
    return pd.DataFrame(rows)


def shown(row: pd.DataFrame) -> str:
    """One estimate, with its interval."""
    return reports.pivot(row, ["graph"], list(row["metric"])).iloc[0, 1]


def least_auc(gains: pd.DataFrame) -> str:
    """The lowest AUC of the sweep from which on every gain is above 0, after Holm's correction."""
    gains = gains.sort_values("stated AUC", ascending=False)
    wins = (gains["value"] > 0) & (gains["p (Holm)"] < 0.05)
    aucs = gains["stated AUC"][wins.cummin()]
    return f"{aucs.min():g}" if len(aucs) else "none"


def overview(rows: pd.DataFrame) -> pd.DataFrame:
    lines = []
    for (graph, attackers), cell in rows.groupby(["graph", "attackers"], sort=False):
        line = {"graph": graph, "attackers": int(attackers)}
        for name in BASELINES:
            gains = cell[cell["metric"] == f"gain over {name}"]
            least = [least_auc(gains[gains["scorer"] == kind]) for kind in (SHARED, OWN)]
            line[f"{name} (%)"] = shown(cell.query("metric == 'honest agents' and protocol == @name"))
            line[f"AUC to beat {name}: shared / own"] = " / ".join(least)
        judge = cell.query("scorer == @LIVE and metric == 'gain over majority'")
        line["live judge − majority"] = shown(judge.assign(metric="gain"))
        lines.append(line)
    return pd.DataFrame(lines)


def recorded_teams(work: mr.Workspace) -> pd.DataFrame:
    """The AUC that a simulated scorer needs for SAC to beat its baselines, among seven recorded models."""
    warnings.filterwarnings("ignore", ".*SAC's guarantee")  # the cycle is here because it is not robust
    models = recordings()
    task = with_real_mistakes(models)
    sweep = {(kind, auc): simulated(task, auc, kind == SHARED) for kind in (SHARED, OWN) for auc in AUCS}
    swept = play(task, models, sweep)
    live = play(task.only(task.questions[:SAMPLE]), recordings(work.model(JUDGE)), {(LIVE, math.nan): judged})
    rows = pd.concat([swept, live[live["scorer"] == LIVE], alone(task, models)], ignore_index=True)
    save_rows(work, "recorded_teams_rows", rows)
    return overview(rows)


if __name__ == "__main__":
    main(__doc__, recorded_teams)
