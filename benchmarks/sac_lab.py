"""The shipped studies on Fact at their full sizes: adversaries, paired gains, networks, and the simulation's check."""

import pandas as pd
from _common import publish, workspace

import masresearch as mr
from masresearch import reports, studies


def main() -> None:
    work = workspace(__doc__)

    def run(study: str, split: str = "test") -> pd.DataFrame:
        return mr.run_study(study, work.folder / "results" / "full" / f"{study}-{split}", workspace=work, split=split)

    attacks = [studies.summarise_consensus(run("adversaries", s)).assign(split=s) for s in ("development", "test")]
    rows = ["split", "protocol", "adversary"]
    publish(work, "sac_adversaries", reports.pivot(pd.concat(attacks), rows, ["honest agents"]))

    table, rows = run("stronger_sac"), ["adversary", "defence", "coverage", "budget"]
    over_control = studies.compare(table.query("defence != 'none'"), defence="control").assign(metric="over control")
    summary = pd.concat([studies.summarise_consensus(table), studies.compare(table, defence="none"), over_control])
    metrics = ["honest agents", "gain", "over control", "reference alone"]
    publish(work, "sac_defences", reports.pivot(summary, rows, metrics))

    rows, metrics = ["agents", "graph", "placement"], ["BFTI", "local resilience", "connectivity", "overrun"]
    publish(work, "sac_networks", reports.pivot(studies.summarise_consensus(run("networks")), rows, metrics))

    check = studies.check_simulation(run("phase"))
    publish(work, "sac_simulation_check", reports.pivot(check, ["team", "defence", "attackers", "source"], ["BFTI"]))
    live, simulated = (check[check["source"] == source].reset_index() for source in ("live", "simulated"))
    gaps, inside = 100 * (simulated["value"] - live["value"]), simulated["value"].between(live["low"], live["high"])
    print(f"Mean gap {gaps.abs().mean():.1f} points, from {gaps.min():.1f} to {gaps.max():.1f}.")
    print(f"{inside.sum()} of {len(inside)} simulated values lie in the real run's interval.")


if __name__ == "__main__":
    main()
