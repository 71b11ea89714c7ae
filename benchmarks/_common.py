"""What the benchmarks share: a folder to resume in, the guard sentries, and one way to publish a table."""

import argparse
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

import masresearch as mr
from masresearch import sources
from masresearch._project.training_data import Corpus, gather
from masresearch._util.seeds import digest
from masresearch.guard import Policy
from masresearch.sentries import Recipe, train

ROOT = Path(__file__).parent.parent
RELEASE = "1e36e95"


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


@cache
def guard_corpus(channel: str) -> Corpus:
    """What the channel's recipe trains on, and beside it the sources that the recipe holds out."""
    path = ROOT / "training" / f"{channel}.yaml"
    for source in Recipe.from_file(path).sources:
        if source != "generated":
            sources.load(source)  # a benchmark must not quietly do without one
    return gather(path, sources.Columns(), None, None, {})


def guard_sentry(work: mr.Workspace, channel: str) -> mr.Sentry:
    corpus, folder = guard_corpus(channel), work.folder / "data" / "sentries" / channel
    rows, calibration = corpus.part("train"), corpus.part("calibration")
    return cached(trained(folder, corpus.recipe, rows, calibration, corpus.name), work)


def earlier_sentry(work: mr.Workspace, channel: str) -> mr.Sentry:
    """As version 0.1.0 shipped it."""
    return cached(mr.Sentry.load(ROOT / "data" / "sentries" / "generation-1" / channel), work)


def unpack_release(folder: str, *parts: str) -> None:
    """Writes these parts of version 0.1.0, from this checkout's history, into the folder."""
    archive = subprocess.run(["git", "archive", RELEASE, *parts], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "x", "-C", folder], input=archive.stdout, check=True)


def trained(folder: Path, recipe: Recipe, rows: pd.DataFrame, calibration: pd.DataFrame, data: str) -> mr.Sentry:
    """The sentry in the folder, trained again unless it is from these rows and settings."""
    source = digest(recipe.model_dump(), list(rows["text"]), list(calibration["text"]))[:16]
    if not (folder / "sentry.json").exists() or mr.Sentry.load(folder)._training.get("source") != source:
        sentry = train(recipe, rows, calibration, data=f"{data}, calibration split")
        replace(sentry, _training=sentry._training | {"source": source}).save(folder, overwrite=True)
    return mr.Sentry.load(folder)


def cached_guard(work: mr.Workspace, policy: dict[str, Any]) -> mr.Guard:
    """Its sentries' scores and its model's replies go to the run's call cache."""
    loaded = Policy.load(policy | {"timeout_s": 600})
    return mr.Guard(loaded, model=work.model(loaded.model.name))
