"""A SAC study on SmolLM2-360M-Instruct in float32 on one thread, beside version 0.1.0 making the same calls.

The study is played once, and its batches are recorded. Version 0.1.0 then answers them in a process of its own. Both
load their model before the clock starts. The time is CPU time. Version 0.1.0 is taken from this checkout's history.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from masresearch.models import Choose, Generate, Model

NAME, QUESTIONS = "HuggingFaceTB/SmolLM2-360M-Instruct", 6


class Recording(Model):
    """Keeps each batch that it is asked, with its replies and their CPU time."""

    def __init__(self) -> None:
        super().__init__(NAME)
        self.batches: list[list[Any]] = []
        self.replies: list[Any] = []
        self.seconds = 0.0
        self.run([Generate("Hello", 1)])
        self.batches, self.replies, self.seconds = [], [], 0.0

    def _try(self, calls: Any) -> list[Any]:
        began = time.process_time()
        replies = super()._try(calls)
        self.seconds += time.process_time() - began
        self.batches.append(list(calls))
        self.replies += replies
        return replies


def answer(path: Path) -> None:
    model = Recording()
    for batch in json.loads(path.read_bytes()):
        model.run(Choose(call[0], tuple(call[1])) if len(call) == 2 else Generate(*call[:4]) for call in batch)
    path.write_text(json.dumps({"s": model.seconds, "texts": [reply.text for reply in model.replies]}))


def main() -> None:
    os.environ.update(MASRESEARCH_DTYPE="float32", OMP_NUM_THREADS="1")
    import pandas as pd
    from _common import ROOT, publish, unpack_release, workspace

    from masresearch import network, studies, tasks

    work, model = workspace(__doc__), Recording()
    team = studies.Team(network.Role("strong", model, 0.7), network.Role("weak", model, 0.3))
    task = tasks.Fact(ROOT / "data" / "fact").task(QUESTIONS)
    studies.consensus(task, team, [studies.Setting("merg")], {"sac": network.sac}, rounds=2)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "calls.json")
        path.write_text(json.dumps(model.batches))
        unpack_release(scratch, "masresearch")
        subprocess.run(
            [sys.executable, __file__, "--answer", path], env=os.environ | {"PYTHONPATH": scratch}, check=True
        )
        old = json.loads(path.read_bytes())
    calls = [call for batch in model.batches for call in batch]
    row: dict[str, Any] = {"questions": QUESTIONS, "CPU s": round(model.seconds), "0.1.0, CPU s": round(old["s"])}
    row["times as fast"] = round(old["s"] / model.seconds, 2)
    kinds = ["texts" if isinstance(c, Generate) else "verdicts" if c.choices[0] == "yes" else "answers" for c in calls]
    same = pd.Series([reply.text == text for reply, text in zip(model.replies, old["texts"], strict=True)])
    row |= {f"same {kind}": f"{each.sum()} of {len(each)}" for kind, each in same.groupby(kinds)}
    publish(work, "speed_chat", pd.DataFrame([row]))


if __name__ == "__main__":
    answer(Path(sys.argv[2])) if sys.argv[1:2] == ["--answer"] else main()
