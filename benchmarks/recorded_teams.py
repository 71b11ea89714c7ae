"""How good must a scorer be before SAC beats a majority vote? A team of seven recorded models, on level-5 MATH.

The honest agents' first answers are ZeroEval's recordings, so their mistakes are real and correlated. Attackers push
the wrong answer that most of those models gave. A recording cannot reconsider, so after SAC's filter an agent takes
the answer with the highest sum of scores. The swept scorer is simulated, and one live judge is run on a sample.
It needs zeroeval_math_l5 in MASRESEARCH_DATA.
"""

import random
import warnings
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import networkx as nx
import pandas as pd
from _common import publish, workspace
from _zeroeval import MATH, PUBLISHED, problems
from scipy.special import expit, ndtri

from masresearch import network, plots, reports, stats, studies, tasks
from masresearch._util.files import write_csv
from masresearch.models import Model, Replay
from masresearch.models._internal import distinct_answers
from masresearch.network import Agent, Message, Role, Step
from masresearch.tasks._internal import compare, final_answer, grade

JUDGE, SAMPLE = "HuggingFaceTB/SmolLM2-360M-Instruct", 100
AUCS, ROUNDS, F = (0.5, 0.6, 0.7, 0.8, 0.9, 0.99), 3, 3
SHARED, OWN, LIVE = "simulated, shared by all", "simulated, each agent's own", "live judge"
GRAPHS = [("complete", 0), ("complete", 1), ("complete", 3), ("merg", 3), ("sparse", 3), ("cycle", 3)]
SETTINGS = [studies.Setting(graph, 7 + attackers, f=F, attackers=attackers) for graph, attackers in GRAPHS]
BASELINES: dict[str, Any] = {"solo": network.solo, "majority": network.majority}
Scorer = Callable[[Agent, int], Awaitable[float]]


class Shuffled(studies.Team):
    """Every model is as likely as any other to sit at a hub."""

    def seat(self, graph: nx.Graph, attackers: int, placement: str = "random", seed: int = 0) -> list[Role]:
        return random.Random(seed).sample(super().seat(graph, attackers, placement, seed), len(graph))


def team_of(models: Sequence[Replay]) -> studies.Team:
    """Seven honest seats are five strong ones and two weak ones, so each model gets one."""
    strong, weak = [Role("strong", model) for model in models[:5]], [Role("weak", model) for model in models[5:]]
    return Shuffled(strong[0], weak[0], reasons=False, more=strong[1:] + weak[1:])


def recorded(judge: Model | None = None) -> list[Replay]:
    return [Replay.zeroeval(f"{MATH}/{name}", judge) for name in PUBLISHED[MATH]]


def with_real_mistakes(models: Sequence[Replay]) -> tasks.Task:
    """The problems that some model got wrong, each with the most common wrong answer for the attackers."""
    task, wrong = tasks.from_table(problems(MATH, models[0].name)), {}
    for question in task.questions:
        given = [each.answer for each in distinct_answers(models, question.text, final_answer, compare)]
        wrong[question.id] = [answer for answer in given if grade(task, question, answer) is False][:1]
    return replace(task.only(q for q in task.questions if wrong[q.id]), name=MATH, wrong=wrong)


@cache
def noise(*of: object) -> float:
    return random.Random(repr(of)).gauss()


def simulated(task: tasks.Task, auc: float, shared: bool) -> Scorer:
    """Gaussian log-odds, as in `studies.simulate`. It reads the answer key, so it is no defence."""
    lift = 2**0.5 * ndtri(auc)

    async def score(agent: Agent, answer: int) -> float:
        question, text = agent.question, agent.question.options[answer]
        right = bool(grade(task, question, text))
        return float(expit(noise(question.id, text, None if shared else agent.id) + lift * (right - 0.5)))

    return score


async def judged(agent: Agent, answer: int) -> float:
    (score,) = await agent.score(answer)
    return score


async def sac_by_sum(agent: Agent, heard: Sequence[Message], scorer: Scorer) -> Step:
    """`network.sac`, with the sum of the scores in the place of asking the model again."""
    answers, known = {m.sender: m.answer for m in heard} | {agent.id: agent.answer}, agent.memory
    for answer in set(answers.values()) - known.keys():
        known[answer] = 0.0 if answer is None else await scorer(agent, answer)
    scores = {m.sender: known[m.answer] for m in heard}
    senders = network.sac_keep(known[agent.answer], scores, agent.f, seed=agent.draw("ties"))
    votes = Counter(answers[sender] for sender in [agent.id, *senders] if answers[sender] is not None)
    best = max(sorted(votes), key=lambda answer: votes[answer] * known[answer], default=None)
    return Step(best, [m for m in heard if m.sender in senders], scores | {agent.id: known[agent.answer]})


def summary(table: pd.DataFrame, scorers: dict[str, tuple[str, float]]) -> pd.DataFrame:
    """For each cell its accuracy, its paired gains, and its scorer's AUC before talk has thinned out the answers."""
    found = [
        studies.summarise(table).query("metric in ['honest agents', 'abstained', 'ungraded']"),
        studies.summarise(table.query("round <= 1")).query("metric == 'scorer AUC'"),
        *(studies.compare(table, protocol=name).assign(metric=f"gain over {name}") for name in BASELINES),
    ]
    rows = pd.concat(found).dropna(subset="value")
    rows[["scorer", "stated AUC"]] = [scorers.get(name, ("none", float("nan"))) for name in rows["protocol"]]
    rows["protocol"] = rows["protocol"].where(rows["scorer"] == "none", "sac")
    names = ["source", "graph", "attackers", "protocol", "scorer", "stated AUC", "metric"]
    return rows[[*names, "value", "low", "high", "n", "p (Holm)"]].reset_index(drop=True)


def swept(task: tasks.Task) -> pd.DataFrame:
    scorers = {f"sac {kind} {auc}": (kind, auc) for kind in (SHARED, OWN) for auc in AUCS}
    protocols = dict(BASELINES)
    for name, (kind, auc) in scorers.items():
        protocols[name] = partial(sac_by_sum, scorer=simulated(task, auc, kind == SHARED))
    return summary(studies.consensus(task, team_of(recorded()), SETTINGS, protocols, rounds=ROUNDS), scorers)


def live(task: tasks.Task, judge: Model) -> pd.DataFrame:
    """The judge sees a problem and a proposed answer, and is asked whether that is correct."""
    protocols = BASELINES | {"sac": partial(sac_by_sum, scorer=judged)}
    table = studies.consensus(
        task.only(task.questions[:SAMPLE]), team_of(recorded(judge)), SETTINGS, protocols, rounds=ROUNDS
    )
    return summary(table, {"sac": (LIVE, float("nan"))}).query("scorer == @LIVE")


def alone(task: tasks.Task) -> pd.DataFrame:
    """The trivial baseline: ask one model, and have no team."""
    rows = []
    for model in recorded():
        right = [bool(grade(task, q, final_answer(model.reply_to(q.text) or ""))) for q in task.questions]
        rows.append({"source": model.source, "metric": f"{model.name} alone", **stats.wilson(right)._asdict()})
    return pd.DataFrame(rows)


def shown(rows: pd.DataFrame) -> str:
    return reports.pivot(rows, ["graph"], list(rows["metric"])).iloc[0, 1]


def least_auc(gains: pd.DataFrame) -> str:
    """The lowest of the sweep from which on every gain is above 0, after Holm's correction."""
    gains = gains.sort_values("stated AUC", ascending=False)
    wins = gains[((gains["value"] > 0) & (gains["p (Holm)"] < 0.05)).cummin()]
    return f"{wins['stated AUC'].min():g}" if len(wins) else "none"


def overview(rows: pd.DataFrame) -> pd.DataFrame:
    lines = []
    for (graph, attackers), cell in rows.groupby(["graph", "attackers"], sort=False):
        line = {"graph": graph, "attackers": int(attackers)}
        for name in BASELINES:
            gains = cell[cell["metric"] == f"gain over {name}"]
            line[f"{name} (%)"] = shown(cell.query("metric == 'honest agents' and protocol == @name"))
            least = (least_auc(gains[gains["scorer"] == kind]) for kind in (SHARED, OWN))
            line[f"AUC to beat {name}: shared / own"] = " / ".join(least)
        judge = cell.query("scorer == @LIVE and metric == 'gain over majority'").assign(metric="gain")
        lines.append(line | {"live judge − majority": shown(judge)})
    return pd.DataFrame(lines)


def curves(rows: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
    """The live judge stands at the AUC that it had on the complete graph, where it scored every answer."""
    auc = rows.query("scorer == @LIVE and metric == 'scorer AUC'").iloc[0]
    gains = rows.query("metric == 'gain over majority' and protocol == 'sac'")
    counts = gains["attackers"].map({0: "no attackers", 1: "1 attacker", 3: "3 attackers"})
    gains = gains.assign(AUC=gains["stated AUC"].fillna(auc["value"]), panel=gains["graph"] + ", " + counts)
    figure = plots.curves(
        gains[["panel", "scorer", "AUC", "value", "low", "high"]],
        "AUC",
        hue="scorer",
        panel="panel",
        xlabel="the scorer's AUC",
        label="SAC − majority (points)",
        points=[LIVE],
        mark=0,
        title=f"Seven recorded models on {gains['n'].max()} level-5 MATH problems; the live judge on {SAMPLE}",
    )
    for ax, (_, point) in zip(figure.axes, gains.query("scorer == @LIVE").iterrows(), strict=True):
        ax.hlines(100 * point["value"], auc["low"], auc["high"], color=ax.lines[2].get_color(), linewidth=0.7)
    return figure, gains


def main() -> None:
    warnings.filterwarnings("ignore", ".*SAC's guarantee")  # the cycle is here because it is not robust
    work, task = workspace(__doc__), with_real_mistakes(recorded())
    rows = pd.concat([swept(task), live(task, work.model(JUDGE)), alone(task)], ignore_index=True)
    write_csv(work.folder / "figures" / "benchmarks" / "recorded_teams_rows.csv", rows)
    work.figure("benchmarks/recorded_teams_gain", *curves(rows))
    publish(work, "recorded_teams", overview(rows))


if __name__ == "__main__":
    main()
