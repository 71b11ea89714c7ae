"""Choose the isolation rule on Fact's development questions, in the headline's setting at half coverage."""

from _common import publish, workspace

import masresearch as mr
from masresearch import reports, studies

if __name__ == "__main__":
    work = workspace(__doc__)
    stages = {"sentries": "fact", "committee": work.profile.committee, "coverage": 0.5}
    rules = {"honest_rate": [0.15, 0.25, 0.4], "risk": [0.05, 0.2], "reroute": [False, True]}
    defences = {
        "none": {"adversaries": ["argue", "silent"]},
        "committee on every message": {
            "committee": work.profile.committee,
            "evidence": "fact",
            "coverage": 0.5,
            "budget": 1,
        },
        "full pipeline": stages | {"isolate": True} | rules,
    }
    out = work.folder / "results" / "studies" / "isolation_rule"
    runs = mr.run_study("headline", out, workspace=work, split="development", repeats=2, defences=defences)
    summary = studies.summarise(runs, over="graph").query("defence == 'full pipeline'")
    metrics = ["recovery", "relative cost", "false blocks", "attackers isolated", "honest isolated"]
    publish(work, "isolation_rule", reports.pivot(summary, ["honest rate", "risk", "reroute"], metrics))
