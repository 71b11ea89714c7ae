"""The main job from empty caches, beside that of version 0.1.0. Both run in float32, on models already downloaded.

Version 0.1.0 never changes, so its run is kept in the folder. Use a new folder on another machine.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from _common import ROOT, publish, unpack_release, workspace


def main_job(checkout: Path, out: Path) -> dict[str, float]:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    command = [sys.executable, "-c", "from masresearch.cli import main; raise SystemExit(main())", "reproduce"]
    environment = os.environ | {"PYTHONPATH": str(checkout), "MASRESEARCH_DTYPE": "float32"}
    began, before = time.perf_counter(), used()
    subprocess.run([*command, "--out", out], cwd=checkout, env=environment, check=True)
    return {"minutes": (time.perf_counter() - began) / 60, "processor minutes": (used() - before) / 60}


def of_release(kept: Path) -> dict[str, float]:
    if not kept.exists():
        with tempfile.TemporaryDirectory() as checkout:
            unpack_release(checkout)
            kept.write_text(json.dumps(main_job(Path(checkout), Path(tempfile.mkdtemp(dir=kept.parent)))))
    return json.loads(kept.read_text())


def main() -> None:
    work = workspace(__doc__)
    folder = work.folder.resolve() / "speed_main"
    folder.mkdir(parents=True, exist_ok=True)
    theirs = pd.Series(of_release(folder / "release.json"))
    ours = pd.Series(main_job(ROOT, Path(tempfile.mkdtemp(dir=folder))))
    table = pd.DataFrame({"this version": ours, "version 0.1.0": theirs, "ratio": ours / theirs})
    publish(work, "speed_main", table.round(2).rename_axis("the main job").reset_index())


if __name__ == "__main__":
    main()
