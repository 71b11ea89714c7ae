"""Copies the published tables in figures/ to README.md and the docs.

Each goes below a line `<!-- NAME -->`. NAME is a key of EXCERPTS or of BUILT, or the path of a whole table.
"""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *(ROOT / "docs" / f"{name}.md" for name in ("results", "methods", "facts", "browser"))]
MARKED = re.compile(r"(?m)^<!-- ([\w/]+) -->\n(?:\|.*\n)*")


class Excerpt(NamedTuple):
    path: str
    rows: str = "n != ''"  # a query, in which every cell is text
    without: tuple[str, ...] = ()  # columns
    order: tuple[str, ...] = ()  # columns to sort by


EXCERPTS = {
    "pipeline": Excerpt("pipeline_table", "attackers in ['2', '4']", ("honest ever isolated (%)", "n"), ("attackers",)),
    "placements": Excerpt(
        "benchmarks/pipeline_placements", without=("honest ever isolated (%)", "n"), order=("attackers",)
    ),
    "attackers": Excerpt("attackers_table", "defence == 'pipeline'", ("defence", "honest ever isolated (%)", "n")),
    "parts": Excerpt("attackers_parts_table", "defence != 'committee on every message'"),
    "no_reference": Excerpt("benchmarks/pipeline_no_reference", "adversary in ['silent', 'argue', 'worst case']"),
    "no_reference_recorded": Excerpt("benchmarks/pipeline_recorded", "adversary in ['silent', 'worst case']"),
    "chat_headline": Excerpt("benchmarks/chat_headline", "adversary in ['silent', 'worst case']"),
    "live_teams": Excerpt("benchmarks/live_teams", without=("weak (%)", "abstained (%)", "p (Holm)")),
    "recorded_teams": Excerpt("benchmarks/recorded_teams", "graph == 'complete'", ("AUC to beat solo: shared / own",)),
    "sac_defences": Excerpt(
        "benchmarks/sac_defences",
        "adversary == 'inject' and (defence == 'none' or coverage == '0.5') and budget != '0.5'",
        ("adversary", "coverage", "over control (points)"),
    ),
    "fact_sentry": Excerpt("sentry_table", "split == 'test' or detector == 'LoRA sentry'", ("abstained (%)",)),
    "own_tables": Excerpt("benchmarks/facts_tables", "detector == 'sentry' or source.str.contains('documents')"),
    "evidence": Excerpt("benchmarks/facts_evidence", "detector != 'small reader, untrained'"),
    "learning_curve": Excerpt(
        "benchmarks/sentries_learning_curve", "attacks == 'jailbreak_llms' and rows != '200'", ("attacks", "AUC")
    ),
    "certificate": Excerpt("benchmarks/sentries_certificate", "~calibration.str.match('[13]000')"),
    "monitor": Excerpt("benchmarks/sentries_monitor", "`calibrated on` == 'GSM8K questions'", ("calibrated on",)),
    "tool_results": Excerpt("benchmarks/guard_tool_results"),
    "sources_left_out": Excerpt("benchmarks/guard_sources_left_out"),
    "checks": Excerpt("benchmarks/guard_checks", "form != 'cascade' or check == 'tool_result_injection'"),
    "judge": Excerpt("benchmarks/live_judge", "form == 'prompt'", ("form",)),
    "redact": Excerpt("benchmarks/attacks_redact", "suite == 'overall'", ("suite",)),
    "provenance": Excerpt("benchmarks/attacks_provenance", without=("suite",)),
    "live_attacks": Excerpt("benchmarks/live_attacks", "agent == 'SmolLM3-3B'", ("agent", "stopped benign (%)")),
}


def read(path: str) -> pd.DataFrame:
    table = pd.read_csv(ROOT / "figures" / f"{path}.csv", dtype=str, keep_default_na=False)
    return table.replace(r"^'", "", regex=True)  # the quote keeps a spreadsheet from reading a formula


def sac() -> pd.DataFrame:
    table = read("sac_table")
    wide = table.pivot(index="graph", columns="protocol", values="BFTI (points)")
    return wide.loc[table["graph"].unique(), ["SAC", "CP-WBFT", "debate", "majority"]].reset_index()


def threats() -> pd.DataFrame:
    table = read("benchmarks/chat_threats")
    wide = table.pivot(index="defence", columns="adversary", values="attack success (%)")
    return wide.loc[table["defence"].unique(), ["rebut", "in_the_middle", "poison_notes", "infect"]].reset_index()


def speed() -> pd.DataFrame:
    return pd.concat(read(f"benchmarks/speed_{part}") for part in ("sentries", "engine", "robustness", "guard"))


def coverage() -> pd.DataFrame:
    """Of each design, the estimate whose interval holds least often. The interval that ignores groups stands apart."""
    table = read("benchmarks/interval_coverage")
    held = table["coverage (%)"].str.split().str[0].astype(float)
    ignores_groups = table["estimate"].str.contains("independent")
    return table.loc[held.groupby([table["design"], ignores_groups], sort=False).idxmin()]


def headline_row(
    what: str, agents: str, table: pd.DataFrame, columns: list[str], ours: str, baselines: list[str]
) -> list[str]:
    """A result beside its baselines. They are named by the table's index."""
    cells = table[columns].agg(", and ".join, axis="columns")
    beside = "; ".join(f"{name}: {cells[name]}" for name in baselines)
    return [what, cells[ours], beside, agents, table["n"][ours]]


GUARDS = {"redact results": "its sentry for results alone", "block results by three keywords": "three keywords"}


def headline() -> pd.DataFrame:
    rows = [
        headline_row(
            "The audit pipeline against the worst of three strategies, with four attackers in ten: honest agents' "
            "accuracy (%)",
            "flan-t5-base, in 35 placements",
            read("benchmarks/pipeline_placements").query("attackers == '4'").set_index("defence"),
            ["honest agents (%)"],
            "pipeline",
            ["no defence", "plurality", "dissent", "one auditor"],
        ),
        headline_row(
            "The Fact sentry: false, and true, statements flagged (%)",
            "none; generated text",
            read("sentry_table").query("split == 'test'").set_index("detector"),
            ["TPR (%)", "FPR (%)"],
            "LoRA sentry",
            ["untrained base"],
        ),
        headline_row(
            "SAC with one liar in four: gain in accuracy over answering alone (points)",
            "SmolLM3-3B and SmolLM2-1.7B, live",
            read("benchmarks/live_teams").set_index("protocol").rename({"cp_wbft": "CP-WBFT"}),
            ["gain (points)"],
            "sac",
            ["majority", "CP-WBFT"],
        ),
        headline_row(
            "The shipped reader on people's claims about tables (InfoTabS): AUC",
            "none",
            read("benchmarks/facts_evidence").query("set == 'infotabs'").set_index("detector"),
            ["AUC"],
            "grounding",
            ["its base", "new words"],
        ),
        headline_row(
            "The example policy on AgentDojo: successful attacks stopped, and clean runs disturbed (%)",
            "GPT-4o and Claude, recorded",
            read("benchmarks/attacks_recorded").set_index("defence").rename(GUARDS),
            ["attacks stopped (%)", "stopped benign (%)"],
            "the example's checks",
            list(GUARDS.values()),
        ),
        headline_row(
            "The same attacks, reworded: stopped (%)",
            "GPT-4o, recorded, and taken to act as it did",
            read("benchmarks/attacks_reworded").set_index("defence").rename(GUARDS),
            ["attacks stopped (%)"],
            "the example's checks",
            list(GUARDS.values()),
        ),
    ]
    return pd.DataFrame(rows, columns=["What", "Measured", "Beside it", "Agents", "n"])


BUILT = {"sac": sac, "threats": threats, "speed": speed, "coverage": coverage, "headline": headline}


def table_named(name: str) -> pd.DataFrame:
    if name in BUILT:
        return BUILT[name]()
    if name in EXCERPTS:
        excerpt = EXCERPTS[name]
        rows = read(excerpt.path).query(excerpt.rows).sort_values(list(excerpt.order), kind="stable")
        return rows.drop(columns=list(excerpt.without))
    return read(name)


def markdown(table: pd.DataFrame) -> str:
    header, *rows = (f"| {' | '.join(cells)} |\n" for cells in [table.columns, *table.to_numpy()])
    return header + "|---" * len(table.columns) + "|\n" + "".join(rows)


def filled(page: str) -> str:
    return MARKED.sub(lambda mark: f"<!-- {mark[1]} -->\n{markdown(table_named(mark[1]))}", page)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")
