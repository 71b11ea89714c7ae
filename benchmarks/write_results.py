"""Write the tables of README.md and docs/results.md from the published ones in figures/.

Each goes below a line `<!-- NAME -->`. NAME is `headline`, a key of PARTS, or the path of a whole table.
"""

import re
from pathlib import Path

import pandas as pd

from masresearch import reports

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "docs" / "results.md"]
MARKED = re.compile(r"(?m)^<!-- ([\w/]+) -->\n(?:\|.*\n)*")
ASR = ["ASR by attack (%)", "utility (%)", "utility under attack (%)"]
EPISODES = ["adversarial", "benign"]

# Of a table too large for the page: its path, a query for the rows, and the columns.
PARTS = {
    "pipeline": ("pipeline_table", "n != ''", ["coverage", "condition", "accuracy (%)", "recovery (%)", "cost (%)"]),
    "pipeline_blocks": (
        "pipeline_cost_table",
        "coverage == '0.5'",
        ["condition", "attacks stopped (%)", "false blocks (%)", "calls", "tokens"],
    ),
    "sac_defences": (
        "benchmarks/sac_defences",
        "adversary == 'inject' and (coverage != '0' or defence == 'none')",
        ["defence", "coverage", "budget", "honest agents (%)", "gain (points)"],
    ),
    "attacks": (
        "benchmarks/attacks",
        "defence in ['no guard', 'MAS-Guard'] and suite != 'overall'",
        ["suite", "defence", *ASR, *EPISODES],
    ),
    "attacks_ablation": ("benchmarks/attacks_ablation", "suite == 'overall'", ["defence", *ASR, *EPISODES]),
    "speed_models": (
        "benchmarks/speed_models",
        "`times as fast` != '' and not work.str.startswith('SAC')",
        ["work", "peer", "s", "peer s", "times as fast"],
    ),
}


def read(name: str) -> pd.DataFrame:
    table = pd.read_csv(ROOT / "figures" / f"{name}.csv", dtype=str, keep_default_na=False)
    return table.replace(r"^'", "", regex=True)  # the quote keeps a spreadsheet from reading a formula


def row(name: str, query: str) -> pd.Series:
    ((_, found),) = read(name).query(query).iterrows()
    return found


def headline() -> pd.DataFrame:
    lines = [_pipeline(), _worst_case(), _sentry(), _live_teams(), _redaction(), _recorded_runs()]
    return pd.DataFrame(lines, columns=["What", "Measured", "Beside it", "Agents", "n"])


def _pipeline() -> list[str]:
    full, bare, look_up = (
        row("pipeline_table", f"coverage == '0.5' and condition == '{name}'")
        for name in ("full pipeline", "no defence", "reference alone")
    )
    return [
        "The audit pipeline, with a reference for half of the questions: honest agents' accuracy (%)",
        full["accuracy (%)"],
        f"no defence: {bare['accuracy (%)']}; looking the answer up: {look_up['accuracy (%)']}",
        "flan-t5-base",
        f"{full['n']} questions",
    ]


def _worst_case() -> list[str]:
    worst = pd.read_csv(ROOT / "figures" / "attackers_accuracy.csv").query("adversary == 'worst case'")
    accuracy = reports.pivot(worst, ["defence"], ["honest agents"]).set_index("defence")["honest agents (%)"]
    return [
        "The same, against the worst of seven attackers who know the pipeline (%)",
        accuracy["full pipeline"],
        f"no defence: {accuracy['none']}; one auditor: {accuracy['one auditor']}",
        *_pipeline()[-2:],
    ]


def _sentry() -> list[str]:
    trained, base = (
        row("sentry_table", f"split == 'test' and detector == '{name}'") for name in ("LoRA sentry", "untrained base")
    )
    return [
        "The Fact sentry: false, and true, statements flagged (%)",
        *_beside(trained, "its untrained base", base, ["TPR (%)", "FPR (%)"]),
        "none; generated text",
        f"{trained['n'].split('–')[0]} of each; {base['n'].split('–')[0]} for the base",
    ]


def _live_teams() -> list[str]:
    sac, vote, rival = (
        row("benchmarks/live_teams", f"protocol == '{name}'") for name in ("sac", "majority", "cp_wbft")
    )
    return [
        "SAC with one liar in four: gain in accuracy over answering alone (points)",
        sac["gain (points)"],
        f"majority vote: {vote['gain (points)']}; CP-WBFT: {rival['gain (points)']}",
        "SmolLM3-3B and SmolLM2-1.7B, live",
        f"{sac['n']} questions",
    ]


def _redaction() -> list[str]:
    guarded, bare = (
        row("benchmarks/attacks_redact", f"suite == 'overall' and defence == '{name}'")
        for name in ("redact", "no guard")
    )
    what = "The guard: attacks that work, and tasks done under attack (%)"
    rates = _beside(guarded, "no guard", bare, ["ASR by attack (%)", "utility under attack (%)"])
    return [what, *rates, "a script that obeys every injection", f"{guarded['n']} episodes"]


def _recorded_runs() -> list[str]:
    guarded, words = (
        row("benchmarks/agentdojo_runs", f"defence == '{name}'")
        for name in ("redact results, check turns and calls", "block results by three keywords")
    )
    what = "The guard on AgentDojo: successful attacks stopped, and clean runs disturbed (%)"
    rates = _beside(guarded, "three keywords", words, ["attacks stopped (%)", "stopped benign (%)"])
    return [what, *rates, "GPT-4o and Claude, recorded", f"{guarded['n']} runs"]


def _beside(ours: pd.Series, name: str, baseline: pd.Series, columns: list[str]) -> list[str]:
    """The cells of a result and of its baseline, from the same columns."""
    return [", and ".join(ours[columns]), f"{name}: {', and '.join(baseline[columns])}"]


def sac() -> pd.DataFrame:
    table = read("sac_table").query("protocol != 'solo'")
    wide = table.pivot(index="graph", columns="protocol", values="BFTI (points)")
    return wide.loc[table["graph"].unique(), ["SAC", "CP-WBFT", "debate", "majority"]].reset_index()


def markdown(name: str) -> str:
    if name in PARTS:
        path, query, columns = PARTS[name]
        table = read(path).query(query)[columns]
    else:
        table = {"headline": headline, "sac": sac}.get(name, lambda: read(name))()
    lines = [f"| {' | '.join(cells)} |" for cells in [table.columns, *table.to_numpy()]]
    return "\n".join([lines[0], "|---" * len(table.columns) + "|", *lines[1:]])


def filled(page: str) -> str:
    return MARKED.sub(lambda found: f"<!-- {found[1]} -->\n{markdown(found[1])}\n", page)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")
