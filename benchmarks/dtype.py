"""How far the main job's figures move with the models' dtype. It compares runs/quick with the published figures.

Run `MASRESEARCH_DTYPE=bfloat16 bash scripts/reproduce.sh` first, on a processor that has that type.
"""

import json

import pandas as pd
from _common import ROOT, main

import masresearch as mr

RUN = ROOT / "runs" / "quick"
FIGURES = [
    ("pipeline_headline", "honest agents", ["attackers", "defence"]),
    ("sac_bfti", "BFTI", ["graph", "protocol"]),
    ("sentry_rates", "FPR", ["detector", "split"]),
    ("sentry_rates", "TPR", ["detector", "split"]),
]


def moves(figure: str, metric: str, settings: list[str]) -> dict[str, object]:
    tables = [pd.read_csv(folder / "figures" / f"{figure}.csv") for folder in (ROOT, RUN)]
    published, other = (table[table["metric"] == metric].set_index(settings) for table in tables)
    values = other["value"].loc[published.index]
    points = 100 * (values - published["value"]).abs()
    return {
        "figure": figure,
        "metric": metric,
        "median move (points)": f"{points.median():.1f}",
        "largest move (points)": f"{points.max():.1f}",
        "outside the published interval": (~values.between(published["low"], published["high"])).sum(),
        "n": len(points),
    }


def dtype(work: mr.Workspace) -> pd.DataFrame:
    """The estimates of the main job in bfloat16, beside the published ones in float32."""
    record = RUN / "results" / "run.json"
    if not record.exists() or json.loads(record.read_bytes())["dtype"] != "bfloat16":
        raise SystemExit("Run `MASRESEARCH_DTYPE=bfloat16 bash scripts/reproduce.sh` first.")
    return pd.DataFrame(moves(*figure) for figure in FIGURES)


if __name__ == "__main__":
    main(__doc__, dtype)
