"""The kinds of interval, in a caption's words."""

import pandas as pd

KINDS = {
    "questions": "Student's t over questions, paired for changes; exact where outcomes are yes or no or never vary",
    "placements": "percentile bootstrap over questions and placements; exact where a share never varies",
    "detection": "Clopper–Pearson for rates and DeLong for AUC, both widened where rows come in groups",
    "episodes": "Wilson for rates, Korn–Graubard where episodes are grouped by attack or task, Student's t for means",
    "rates": "Clopper–Pearson for rates, widened where outcomes come in groups; Student's t for means",
}


def kind_of(summary: pd.DataFrame) -> str:
    """By the columns that each of our summaries has. Of any other summary, nothing is claimed."""
    for kind, columns in (
        ("placements", {"seatings"}),
        ("detection", {"detector", "split"}),
        ("episodes", {"agent", "kind", "defence"}),
        ("questions", {"graph", "F", "protocol"}),
    ):
        if columns <= set(summary.columns):
            return KINDS[kind]
    return ""
