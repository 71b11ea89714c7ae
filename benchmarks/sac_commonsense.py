"""Whether SAC raises accuracy on the commonsense sets, in a study whose size is planned from a pilot."""

from _common import publish, workspace

import masresearch as mr
from masresearch import reports, studies

DIFFERENCE, PILOT = 0.04, 42  # the least gain that the SAC paper reports on MATH500 is 3.8 points

if __name__ == "__main__":
    work = workspace(__doc__)
    study = {"teams": {"flan-t5": work.team("commonsense")}, "tasks": "commonsense", "protocols": ["solo", "sac"]}
    study |= {"topologies": {"name": "complete", "n": 7, "f": 3}, "attackers": 1, "rounds": 6}
    out = work.folder / "results" / "sac_commonsense"
    pilot = mr.run_study(study, out / "pilot", workspace=work, split="development", questions=PILOT)
    # Solo keeps its first answers, so the gain over it in all agents' accuracy is BFTI.
    plan = studies.power(pilot, DIFFERENCE, "all agents", protocol="solo")
    print(plan[["questions", "calls", "tokens", "seconds"]].round().to_string(index=False), flush=True)
    table = mr.run_study(study, out / "test", workspace=work, split="test", questions=int(plan["questions"].item()))
    gains = studies.compare(table, "all agents", protocol="solo")
    publish(work, "sac_commonsense", reports.pivot(gains, ["task", "graph", "protocol"], ["gain", "p"]))
