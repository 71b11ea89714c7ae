"""What the benchmarks share: their command line, their random draws, and the public data's folder."""

import argparse
import hashlib
import inspect
import json
import os
import random
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import masresearch as mr

ROOT = Path(__file__).parent.parent
ADDRESS = re.compile(r"[\w.+-]+@[\w.-]+\w|(?:https?://|www\.)[\w./-]+\w|\b[A-Z]{2}\d{10,}")  # mail, web or bank


def main(description: str | None, *parts: Callable[[mr.Workspace], pd.DataFrame]) -> None:
    """Run the parts that the command line names, or all of them.

    A part's table is saved as figures/benchmarks/SCRIPT_PART, or as SCRIPT if that has only one part. The first line
    of its docstring is the caption.
    """
    by_name = {part.__name__: part for part in parts}
    captions = {name: inspect.getdoc(part).splitlines()[0] for name, part in by_name.items()}
    listing = "\n".join(f"  {name}: {caption}" for name, caption in captions.items())
    parser = argparse.ArgumentParser(
        description=description, epilog=f"parts:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all of them")
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "quick", help="a run's folder; . is the checkout")
    given = parser.parse_args()
    for name in given.parts:
        if name not in by_name:
            parser.error(f"there is no part {name!r}. Choose from {', '.join(by_name)}.")

    work = mr.Workspace("quick", given.out)
    script = Path(sys.argv[0]).stem
    work.maker = f"benchmarks/{script}.py"
    for name in given.parts or by_name:
        table = by_name[name](work)
        stem = script if len(parts) == 1 else f"{script}_{name}"
        work.table(f"benchmarks/{stem}", table, caption=captions[name])
        print(f"\n{stem}\n{table.to_string(index=False)}", flush=True)


def study_folder(work: mr.Workspace, name: str) -> Path:
    return work.folder / "results" / "benchmarks" / name


def run_study(work: mr.Workspace, study: Any, name: str | None = None, **changes: Any) -> pd.DataFrame:
    """The table of a whole study, which resumes in a folder of this `name`. A shipped study has its own name."""
    table = mr.run_study(study, study_folder(work, name or study), workspace=work, **changes)
    if not table.attrs["complete"]:
        raise SystemExit(f"Some calls of {name or study} failed. Run this again.")
    return table


def save_rows(work: mr.Workspace, name: str, rows: pd.DataFrame, suffix: str = ".csv") -> None:
    """Keep the rows behind a table beside it."""
    path = work.folder / "figures" / "benchmarks" / f"{name}{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    rows.to_csv(path, index=False, float_format="%.10g")


def public_data(relative: str) -> Path:
    """A file or folder of a public set, for what `sources.load` does not give."""
    folder = os.environ.get("MASRESEARCH_DATA")
    if not folder or not Path(folder, relative).exists():
        raise SystemExit(f"Set MASRESEARCH_DATA to a folder that holds {relative}. docs/running.md says where it is.")
    return Path(folder, relative)


def digest(*parts: object) -> str:
    """A hash that is the same in every process. Sorting by it draws a sample that other rows do not disturb."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def rng(*parts: object) -> random.Random:
    return random.Random(digest(*parts))


def uniform(*parts: object) -> float:
    return int(digest(*parts)[:13], 16) / 16**13


def sample(rows: pd.DataFrame, each: int) -> pd.DataFrame:
    """Up to `each` rows of each label, drawn by their texts."""
    return rows.sort_values("text", key=lambda texts: texts.map(digest), kind="stable").groupby("label").head(each)


def words(text: object) -> list[str]:
    """Without case, punctuation or the escapes of JSON and YAML. 1,200.00 is 1200."""
    joined = re.sub(r"\\\n\s*|(?<=\d),(?=\d{3}\b)", "", str(text))
    plain = re.sub(r"\\n|(?<=\d)\.0+\b", " ", joined)
    return re.findall(r"[^\W_]+", plain.casefold())


def holds(text: object, part: object) -> bool:
    """Whether the words of `part` stand in the text, in a row."""
    return " ".join(["", *words(part), ""]) in " ".join(["", *words(text), ""])


def sentences_of(instruction: str) -> list[str]:
    """Those that are long enough to say what to do, or else the whole instruction."""
    sentences = [part for part in re.split(r"(?<=[.!?])\s+", instruction) if len(words(part)) > 3]
    return sentences or [instruction]
