import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "interval_coverage.py"))


@pytest.mark.parametrize(
    "design",
    [
        "48 questions, 5 placements, accuracy 70%",
        "48 questions, accuracy 97%",
        "16 questions, a gain on 5% of them, so often none is seen",
        "48 questions, a gain on 4% of them",
        "48 questions, 4 close adversaries against the undefended team",
        "40 groups of 10 texts of each label, FPR 1%",
    ],
)
def test_the_intervals_hold_the_truth_about_95_times_in_100(design):
    rows = BENCHMARK["coverage"](design, 100)
    held = {row["estimate"]: row["value"] for row in rows if row["metric"] == "coverage"}
    assert min(held.values()) >= 0.9, held
