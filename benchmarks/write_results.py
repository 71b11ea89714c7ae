"""Write the tables of README.md and docs/results.md from the published ones in figures/.

Each goes below a line `<!-- NAME -->`. NAME is `headline`, a key of PARTS, or the path of a whole table.
"""

import re
from pathlib import Path

import pandas as pd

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
        "`times as fast` != ''",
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
    pipeline = row("pipeline_table", "coverage == '0.5' and condition == 'full pipeline'")
    sentry = row("sentry_table", "split == 'test' and detector == 'LoRA sentry'")
    sac, rival = (row("sac_table", f"graph == 'complete' and protocol == '{name}'") for name in ("SAC", "CP-WBFT"))
    worst = row("attackers_table", "defence == 'full pipeline'")
    apart = row("attackers_table", "defence == 'full pipeline, votes read apart'")
    flan, questions = "flan-t5-base", f"{pipeline['n']} questions"
    lines = [
        ("Pipeline, half coverage: lost accuracy won back (%)", pipeline["recovery (%)"], flan, questions),
        ("Its cost, against a committee on every message (%)", pipeline["cost (%)"], flan, questions),
        ("Its worst case, against attackers who know it (%)", worst["worst recovery (%)"], flan, questions),
        ("The same, with votes read apart (%)", apart["worst recovery (%)"], flan, questions),
        (
            "Fact sentry: true, and false, statements flagged (%)",
            f"{sentry['FPR (%)']}, and {sentry['TPR (%)']}",
            "none; generated text",
            f"{sentry['n'].split('–')[0]} of each",
        ),
        (
            "SAC, and CP-WBFT, with one liar in seven: change in accuracy (points)",
            f"{sac['BFTI (points)']}, and {rival['BFTI (points)']}",
            flan,
            f"{sac['n']} questions",
        ),
    ]
    live = {name: row("benchmarks/live_teams", f"protocol == '{name}'") for name in ("sac", "debate", "cp_wbft")}
    gains = "; ".join(each["gain (points)"] for each in live.values())
    what = "SAC; debate; CP-WBFT, with one liar in four: change in accuracy (points)"
    lines.append((what, gains, "SmolLM3-3B and SmolLM2-1.7B, reasoning", f"{live['sac']['n']} questions"))
    guarded = {
        "a script that obeys; five suites": ("attacks_redact", "suite == 'overall'"),
        "SmolLM3-3B, live; Bureau": ("attacks_live", "agent == 'SmolLM3-3B'"),
    }
    for agents, (table, rows) in guarded.items():
        for defence, name in {"no guard": "No guard", "redact": "The guard, redacting"}.items():
            found = row(f"benchmarks/{table}", f"{rows} and defence == '{defence}'")
            what = f"{name}: attacks that work; tasks done; tasks done under attack (%)"
            lines.append((what, "; ".join(found[ASR]), agents, f"{found['n']} episodes of each kind"))
    replayed = row("benchmarks/agentdojo_runs", "defence == 'redact results, check turns and calls'")
    what = "The guard, redacting: successful attacks stopped; clean runs disturbed (%)"
    rates = f"{replayed['attacks stopped (%)']}; {replayed['stopped benign (%)']}"
    lines.append((what, rates, "GPT-4o and Claude, recorded; AgentDojo", f"{replayed['n']} runs"))
    return pd.DataFrame(lines, columns=["What", "Measured", "Agents", "n"])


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
