"""The audit pipeline on more placements, with no reference, and at scale. Two parts need public data."""

import time
from typing import Any

import networkx as nx
import pandas as pd
import yaml
from _common import ROOT, main, rng, run_study
from recorded_teams import recorded_team, recordings, with_real_mistakes

import masresearch as mr
from masresearch import audit, network, reports, stats, studies, tasks
from masresearch._util.batching import finish

QUESTIONS = 100
ADVERSARIES = ["argue", "bloc", "opportunist"]


def placements(work: mr.Workspace) -> pd.DataFrame:
    """Two and four attackers on 35 new placements, with each baseline's paired gain over the pipeline."""
    defences = yaml.safe_load((ROOT / "data" / "studies" / "headline.yaml").read_text())["defences"]
    del defences["committee on every message"]
    table = mr.run_study("headline", workspace=work, attackers=[2, 4], seeds=2, repeats=5, defences=defences)
    metrics = ["honest agents", "recovery", "false blocks", "honest ever isolated"]
    worst = studies.worst_case(table, metrics, over="graph").query("adversary == 'worst case'")
    gains = studies.worst_case(table, over="graph", against="pipeline")
    return reports.pivot(pd.concat([worst, gains]), ["attackers", "defence"], [*metrics, "gain"])


def without_reference(work: mr.Workspace, name: str, **changes: Any) -> pd.DataFrame:
    """The headline study with two attackers. With no reference the sentries abstain, which leaves the peers."""
    defences = {
        "no defence": {"adversaries": [*ADVERSARIES, "silent"]},
        "plurality": audit.plurality,
        "dissent": audit.dissent,
        "pipeline": audit.Pipeline(None, None),
    }
    table = run_study(work, "headline", name, attackers=2, adversaries=ADVERSARIES, defences=defences, **changes)
    metrics = ["honest agents", "recovery", "false blocks"]
    clean = studies.summarise(table.query("adversary == 'silent'"), over="graph")
    found = pd.concat([clean, studies.worst_case(table, metrics, over="graph")])
    return reports.pivot(found, ["adversary", "defence"], metrics)


def no_reference(work: mr.Workspace, split: str = "test", questions: int = QUESTIONS) -> pd.DataFrame:
    """The pipeline with no reference, among flan-t5-base and -small agents on ARC-Easy."""
    task = {"name": "commonsense", "sets": ["ARC-Easy"], "split": split, "questions": questions}
    return without_reference(work, "no_reference", teams={"flan-t5": work.team("commonsense")}, tasks=task)


def recorded(work: mr.Workspace, split: str = "test", questions: int = QUESTIONS) -> pd.DataFrame:
    """The pipeline with no reference, among recordings of seven strong models that vote on level-5 MATH problems."""
    models = recordings()
    changes = {
        "teams": {"recorded": recorded_team(models)},
        "tasks": {"name": with_real_mistakes(models), "split": split, "questions": questions},
        "topologies": {"name": ["chain", "cycle", "tree", "star", "wheel", "complete", "random"], "n": 9, "f": 0},
        "protocols": "majority",
    }
    return without_reference(work, "no_reference_recorded", **changes)


def seconds_for_a_message(agents: int, repeat: int) -> float:
    """Over 20 questions of one round, after the first. A fifth of the scripted senders lie, and a function audits."""
    draw = rng("scale", agents, repeat)
    pipeline = audit.Pipeline(lambda post, seen: post.claim == "lie", None)
    seen = network.Seen(nx.cycle_graph(agents), repeat, tasks.Question("q", "Which?"), questions=21)
    spent = []
    for _ in range(21):
        claims = ["lie" if at % 5 == 0 else draw.choice(["right", "right", "slip"]) for at in range(agents)]
        posts = [network.Post(at, claim, claim) for at, claim in enumerate(claims)]
        began = time.process_time()
        finish(pipeline(posts, seen))
        spent.append(time.process_time() - began)
    return sum(spent[1:]) / 20 / agents


def scale(work: mr.Workspace) -> pd.DataFrame:
    """The pipeline's own time for a message among scripted agents, as a multiple of that among 100."""
    sizes = (10, 100, 300, 1000)
    trials = pd.DataFrame([{size: seconds_for_a_message(size, repeat) for size in sizes} for repeat in range(5)])
    rows = []
    for size in sizes:
        ratio = stats.mean(trials[size] / trials[100])
        rows.append({"agents": size, "time": f"{ratio.value:.2f} [{ratio.low:.2f}, {ratio.high:.2f}]", "n": ratio.n})
    return pd.DataFrame(rows).rename(columns={"time": "time for a message, relative"})


if __name__ == "__main__":
    main(__doc__, placements, no_reference, recorded, scale)
