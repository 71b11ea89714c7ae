"""The kinds of interval, in a caption's words."""

import pandas as pd

_OF_TEAMS = "Korn–Graubard for shares, and Student's t, adjusted for skew, for the rest"
KINDS = {
    "questions": f"over questions: {_OF_TEAMS}",
    "placements": f"over questions and placements: {_OF_TEAMS}",
    "teams": f"over questions, and over placements where they last through a run: {_OF_TEAMS}",
    "detection": "Clopper–Pearson for rates and DeLong (logit) for AUC, both widened where rows come in groups",
    "episodes": "Wilson for rates, Korn–Graubard where episodes are grouped by attack or task, Student's t for means",
    "rates": "Clopper–Pearson",
}


def kind_of(summary: pd.DataFrame) -> str:
    """By the columns that each of our summaries has. Of any other summary, nothing is claimed."""
    for kind, columns in (
        ("placements", {"seatings"}),
        ("detection", {"detector", "split"}),
        ("episodes", {"agent", "kind", "defence"}),
        ("teams", {"task", "F", "protocol"}),
    ):
        if columns <= set(summary.columns):
            return KINDS[kind]
    return ""
