"""SAC among Flan-T5 agents, in studies too large for the notebooks. `commonsense` needs the commonsense sets."""

import pandas as pd
from _common import main, run_study

import masresearch as mr
from masresearch import reports, studies

DIFFERENCE = 0.04  # the least gain that the SAC paper reports on MATH500 is 3.8 points
PILOT = 42  # questions


def commonsense(work: mr.Workspace) -> pd.DataFrame:
    """SAC's gain on the commonsense sets, in a study whose size is planned from a pilot."""
    study = {
        "teams": {"flan-t5": work.team("commonsense")},
        "tasks": "commonsense",
        "topologies": {"name": "complete", "n": 7, "f": 3},
        "attackers": 1,
        "protocols": ["solo", "sac"],
        "rounds": 6,
    }
    pilot = run_study(work, study, "commonsense-pilot", split="development", questions=PILOT)
    # Solo keeps its first answers, so the gain over it in all agents' accuracy is BFTI.
    plan = studies.power(pilot, DIFFERENCE, "all agents", protocol="solo")
    table = run_study(work, study, "commonsense", split="test", questions=int(plan["questions"].item()))
    gains = studies.compare(table, "all agents", protocol="solo")
    return reports.pivot(gains, ["task", "graph", "protocol"], ["gain", "p"])


def adversaries(work: mr.Workspace) -> pd.DataFrame:
    """Honest agents' accuracy against each of ten scripted adversaries."""
    summaries = []
    for split in ("development", "test"):
        table = run_study(work, "adversaries", f"adversaries-{split}", split=split)
        summaries.append(studies.summarise(table).assign(split=split))
    return reports.pivot(pd.concat(summaries), ["split", "protocol", "adversary"], ["honest agents"])


def defences(work: mr.Workspace) -> pd.DataFrame:
    """The gain over plain SAC from a reference, a sentry or the pipeline."""
    table = run_study(work, "stronger_sac", split="test")
    accuracy = studies.summarise(table).query("metric == 'honest agents'")
    over_plain = studies.compare(table, defence="none")
    over_control = studies.compare(table.query("defence != 'none'"), defence="control").assign(metric="over control")
    summary = pd.concat([accuracy, over_plain, over_control])
    metrics = ["honest agents", "gain", "over control"]
    return reports.pivot(summary, ["adversary", "defence", "coverage", "budget"], metrics)


def networks(work: mr.Workspace) -> pd.DataFrame:
    """SAC and its guarantees on directed, changing, lossy and large networks."""
    summary = studies.summarise(run_study(work, "networks", split="test"))
    metrics = ["BFTI", "local resilience", "connectivity", "overrun"]
    return reports.pivot(summary, ["agents", "graph", "placement"], metrics)


def simulation(work: mr.Workspace) -> pd.DataFrame:
    """The simulation of SAC beside real runs."""
    check = studies.check_simulation(run_study(work, "phase", split="test"))
    return reports.pivot(check, ["team", "defence", "attackers", "source"], ["BFTI"])


if __name__ == "__main__":
    main(__doc__, commonsense, adversaries, defences, networks, simulation)
