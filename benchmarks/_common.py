"""What the benchmarks share: a folder to resume in, and one way to publish a table."""

import argparse
from dataclasses import replace
from pathlib import Path

import pandas as pd

import masresearch as mr

ROOT = Path(__file__).parent.parent


def workspace(description: str | None) -> mr.Workspace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "quick", help="a run's folder; . is the checkout")
    return mr.Workspace("quick", parser.parse_args().out)


def cached(sentry: mr.Sentry, work: mr.Workspace) -> mr.Sentry:
    """Scores go to the run's call cache, so a second run repeats none."""
    return replace(sentry, _cache=work._cache)


def publish(work: mr.Workspace, name: str, table: pd.DataFrame) -> None:
    work.table(f"benchmarks/{name}", table)
    print(f"\n{name}\n{table.to_string(index=False)}", flush=True)
