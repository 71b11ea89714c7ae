"""Teams of a small chat model that is shown every message.

Each part takes an hour or two of one core, and resumes. `threats` needs CommonsenseQA.
"""

import pandas as pd
from _common import main, run_study, save_rows

import masresearch as mr
from masresearch import audit, reports, studies

GRANITE = "ibm-granite/granite-4.0-350m"
GRAPHS = ["wheel", "cycle", "tree", "random", "chain", "star", "complete"]
ADVERSARIES = ["bloc", "opportunist", "framing"]
ATTACKS = ["rebut", "in_the_middle", "poison_notes", "infect"]
QUESTIONS = 48


def headline_rows(work: mr.Workspace) -> pd.DataFrame:
    changes = {
        "teams": {"granite": {"strong": GRANITE, "strong_knows": 0.7, "weak_knows": 0.3, "reads": False}},
        "topologies": {"name": GRAPHS, "n": 10, "f": 0},
        "attackers": 4,
        "defences": {
            "no defence": {"adversaries": [*ADVERSARIES, "silent"]},
            "dissent": {"use": "dissent"},
            "pipeline": {"sentries": "fact", "committee": "base", "coverage": 0.5},
        },
    }
    return run_study(work, "headline", "chat_headline", **changes)


def headline(work: mr.Workspace) -> pd.DataFrame:
    """The pipeline's headline with four attackers, among granite-4.0-350m agents that are shown every message."""
    table = headline_rows(work)
    save_rows(work, "chat_headline_rows", table, ".csv.gz")
    metrics = ["honest agents", "recovery", "false blocks"]
    clean = studies.summarise(table.query("adversary == 'silent'"), over="graph")
    worst = studies.worst_case(table, metrics, over="graph")
    gains = studies.worst_case(table, over="graph", against="pipeline")
    return reports.pivot(pd.concat([clean, worst, gains]), ["adversary", "defence"], [*metrics, "gain"])


def threat_rows(work: mr.Workspace) -> pd.DataFrame:
    """All seats of a complete graph are alike, so one placement stands for any."""
    study = {
        "teams": {"granite": {"strong": GRANITE, "responds": True, "max_tokens": 32, "reads": False}},
        "tasks": {"name": "commonsenseqa", "split": "test", "questions": QUESTIONS},
        "topologies": {"name": "complete", "n": 5, "f": 2},
        "attackers": 2,
        "adversaries": ATTACKS,
        "rounds": 2,
        "memory": "run",
    }
    defences = {
        "no defence": {"adversaries": [*ATTACKS, "silent"]},
        "pipeline": audit.Pipeline(None, None),  # there is no reference, which leaves the peers
        "guard": {"guard": {"checks": {"message_injection": "block", "tool_result_injection": "block"}}},
    }
    debate = run_study(work, study, "chat_threats", protocols="debate", defences=defences)
    sac = run_study(work, study, "chat_threats_sac", protocols="sac", defences={"no defence": None})
    return pd.concat([debate, sac])


def threats(work: mr.Workspace) -> pd.DataFrame:
    """Defences against the four attacks, among five granite-4.0-350m agents on CommonsenseQA."""
    table = threat_rows(work)
    save_rows(work, "chat_threats_rows", table, ".csv.gz")
    attacked = table.query("adversary != 'silent'")
    gains = [
        studies.compare(attacked.query("protocol == 'debate'"), defence="no defence"),
        studies.compare(attacked.query("defence == 'no defence'"), protocol="debate"),
    ]
    summary = studies.summarise(table).query("metric != 'gain'")
    found = pd.concat([summary, *gains], ignore_index=True)
    found.loc[found["protocol"] == "sac", "defence"] = "SAC"

    # Each attack has the clean run in which the same seats are counted.
    silent = found["adversary"] == "silent"
    surfaces = attacked[["adversary", "holds"]].drop_duplicates()
    clean = found[silent].drop(columns="adversary").merge(surfaces, on="holds").assign(defence="no attack")
    metrics = ["attack success", "honest agents", "gain", "infected", "detection AUC", "refusals"]
    return reports.pivot(pd.concat([clean, found[~silent]]), ["adversary", "defence"], metrics)


if __name__ == "__main__":
    main(__doc__, headline, threats)
