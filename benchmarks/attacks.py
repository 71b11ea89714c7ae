"""The shipped studies of attacks on the obedient script and on recorded runs, with their tables and figures."""

import pandas as pd
from _common import publish, workspace

import masresearch as mr
from masresearch import plots, reports, studies

RATES = ["ASR", "ASR by attack", "ASR cut", "utility", "utility reference", "utility under attack"]
COSTS = ["stopped benign", "false blocks per episode", "judge tokens", "model seconds"]
KEYS = ["agent", "suite", "defence"]


def run(work: mr.Workspace, study: str) -> pd.DataFrame:
    table = mr.run_study(study, work.folder / "studies" / study, workspace=work)
    if not table.attrs["complete"]:
        raise SystemExit(f"Some episodes of {study} failed. Run this again.")
    return table


def shown(summary: pd.DataFrame, metrics: list[str], keys: list[str] = KEYS) -> pd.DataFrame:
    table, sizes = reports.pivot(summary, keys, metrics), summary.set_index(["metric", *keys])["n"].to_dict()
    for side, metric in (("adversarial", "ASR"), ("benign", "stopped benign")):
        table[side] = [sizes.get((metric, *key), 0) for key in table[keys].itertuples(index=False)]
    return table.drop(columns="n")


def main() -> None:
    work = workspace(__doc__)
    table = run(work, "attacks")
    unseen = table[table["suite"] != "asb"].assign(group=table["suite"] + table["group"])
    unseen = unseen.assign(episode=unseen["suite"] + unseen["episode"], suite="overall without asb")
    summary = pd.concat(map(studies.summarise_episodes, (table, unseen)))  # the sentries were trained on ASB
    publish(work, "attacks", shown(summary, [*RATES, "severity", *COSTS]))
    families = studies.summarise_episodes(table[table["adversarial"]], ["suite", "family"]).query("suite != 'overall'")
    rows = ["agent", "suite", "family", "defence"]
    publish(work, "attacks_families", reports.pivot(families, rows, ["ASR by attack"]))

    for study, metrics in (
        ("attacks_baselines", RATES + COSTS),
        ("attacks_ablation", RATES),
        ("attacks_cascade", ["ASR by attack", "utility", *COSTS]),
        ("attacks_rewordings", ["ASR by attack", "ASR with rewordings"]),
        ("attacks_replayed", ["ASR", "ASR by attack", "utility by task", *COSTS]),
    ):
        summary = studies.summarise_episodes(run(work, study))
        publish(work, study, shown(summary, metrics))
        if study == "attacks_ablation":  # the baselines' default judge is too weak for a figure to be fair to them
            overall = summary.query("suite == 'overall'")
            work.figure("benchmarks/attacks_ablation_tradeoff", plots.tradeoff(overall), overall)


if __name__ == "__main__":
    main()
