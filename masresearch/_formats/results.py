"""A study's table. Format 2 declares its columns, and format 1 did not."""

import json
from collections.abc import Collection

import pandas as pd

FORMAT = 2
DECLARED = "declared"
TEAMS = "teams"
EPISODES = "episodes"
DETECTION = "detection"

# The notebooks stored the pipeline's runs under these names.
_PIPELINE_RUNS = {
    "condition": "defence",
    "topology": "graph",
    "seating": "repeat",
    "accuracy": "honest agents",
    "team accuracy": "honest majority",
    "calls": "calls by auditors",
    "tokens": "tokens by auditors",
    "seconds": "seconds by auditors",
    "compute": "cost by auditors",
    "sentry compute": "cost by sentries",
}
_BASELINES = {"no attack": "none", "no defence": "none", "reference alone": "look-up"}


def upgrade(table: pd.DataFrame, team_columns: Collection[str]) -> pd.DataFrame:
    """Give a declaration to the rows that have none. `team_columns` are those that any table of teams may have."""
    if DECLARED in table and table[DECLARED].notna().all():
        return table
    if "episode" in table:
        declaration: dict[str, object] = {"kind": EPISODES}
    elif "detector" in table:
        declaration = {"kind": DETECTION, "details": [str(column) for column in table]}
    else:
        if "condition" in table and "seating" in table:
            table = _from_pipeline_runs(table)
        declaration = {"kind": TEAMS, "groups": _groups(table, team_columns)}
    text = json.dumps(declaration)
    return table.assign(**{DECLARED: table[DECLARED].fillna(text) if DECLARED in table else text})


def relative_costs(summary: pd.DataFrame) -> bool:
    """Whether this is a summary of the pipeline that a notebook stored, in which `cost` was a share."""
    return "seatings" in summary and "unit" not in summary


def _from_pipeline_runs(table: pd.DataFrame) -> pd.DataFrame:
    table = table.rename(columns=_PIPELINE_RUNS)
    if "defence kind" not in table:
        table["defence kind"] = table["defence"].map(_BASELINES).fillna("pipeline")
        table["adversary"] = table["defence"].map({"no attack": "silent"}).fillna("argue")
    return table.assign(memory="run", round=1)


def _groups(table: pd.DataFrame, team_columns: Collection[str]) -> list[str]:
    """The first team's groups were written between two fixed columns, and those of later teams at the end."""
    columns = list(table.columns)
    first = ["strong", "weak"]
    if "honest majority" in table and "abstained" in table:
        first += columns[columns.index("honest majority") : columns.index("abstained")]

    def is_group(column: str) -> bool:
        shares = pd.api.types.is_numeric_dtype(table[column]) and table[column].dropna().between(0, 1).all()
        return shares and (column in first or changes_within_a_run(table, column))

    return [column for column in columns if column not in team_columns and is_group(column)]


def changes_within_a_run(table: pd.DataFrame, column: str) -> bool:
    """Whether a column differs between two rows that follow each other in one run. No setting does."""
    if "run" not in table or "round" not in table:
        return False
    rows = table[["run", "round", column]].dropna()
    before = rows.shift()
    same_run = (rows["run"] == before["run"]) & (rows["round"] > before["round"])
    return bool((same_run & (rows[column] != before[column])).any())
