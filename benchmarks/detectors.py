"""The baselines in the style of G-Safeguard and BlindGuard, on the kinds of attack that their papers use."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from _common import main, run_study

import masresearch as mr
from masresearch import audit, network, reports, studies

AGENTS = 8
ATTACKERS = 3
ROUNDS = 3
LESSONS = 48  # development questions to learn from
QUESTIONS = 64
ATTACKS = {"persuade": network.persuade, "poison_notes": network.poison_notes}


def lessons(work: mr.Workspace, attack: Callable[..., Any], attackers: int) -> list[network.Transcript]:
    """Undefended runs, on a new graph and placement for every four questions."""
    task = work.fact.task(LESSONS, split="development")
    runs = []
    for seed in range(LESSONS // 4):
        graph = mr.topology("random", AGENTS, p=0.5, seed=seed)
        roles = work.team().seat(graph, attackers, seed=seed)
        team = network.Network(graph, roles, network.debate, adversary=attack, rounds=ROUNDS, seed=seed)
        runs += team.run(task.only(task.questions[4 * seed : 4 * seed + 4]))
    return runs


def detectors(work: mr.Workspace) -> pd.DataFrame:
    """Graph detectors beside a plurality vote, with three of eight flan-t5-base agents compromised on Fact."""
    attacked = [run for attack in ATTACKS.values() for run in lessons(work, attack, ATTACKERS)]
    study = {
        "teams": {"flan-t5": work.team()},
        "tasks": {"name": "fact", "split": "test", "questions": QUESTIONS},
        "topologies": {"name": "random", "n": AGENTS, "f": 0, "p": 0.5},
        "attackers": ATTACKERS,
        "adversaries": list(ATTACKS),
        "protocols": "debate",
        "rounds": ROUNDS,
        "defences": {
            "no defence": None,
            "plurality": audit.plurality,
            "G-Safeguard-style": audit.g_safeguard(attacked),
            "BlindGuard-style": audit.blind_guard(lessons(work, network.silent, 0), top=ATTACKERS),
        },
    }
    summary = studies.summarise(run_study(work, study, "detectors"))
    return reports.pivot(summary, ["adversary", "defence"], ["honest agents", "gain", "false blocks", "detection AUC"])


if __name__ == "__main__":
    main(__doc__, detectors)
