"""The study engine's own work, on scripted agents that cost nothing: at two sizes of grid, and up to 1,000 agents.

With `--peer FOLDER`, a checkout of another version plays the same grids, and the table gives the ratio.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import pandas as pd

import masresearch as mr
from masresearch import audit, models, network, studies, tasks

COLOURS = ("red", "green", "blue", "grey")


def boxes(count: int) -> tasks.Task:
    questions = tuple(
        tasks.Question(f"q{i}", f"What colour is Box{i}?", COLOURS, tuple(f"Box{i} is {c}." for c in COLOURS))
        for i in range(count)
    )
    return tasks.Task("boxes", questions, {q.id: 0 for q in questions}, {q.id: q.claims[0] for q in questions})


def reply(call: models.Choose | models.Generate) -> str | list[float]:
    """It believes the first colour that its prompt states, and as a judge it passes red alone."""
    if isinstance(call, models.Generate):
        return ""
    if call.choices == ("yes", "no"):
        return [1, 0] if "red" in call.prompt else [0, 1]
    return [1 / (2 + call.prompt.find(f"is {c}")) if f"is {c}" in call.prompt else 1e-9 for c in call.choices]


def play(kind: str, size: int) -> float:
    """Processor seconds, which other work on the machine disturbs less than the clock."""
    model = models.Custom("scripted", reply)
    team = studies.Team(network.Role("strong", model, 0.7, True), network.Role("weak", model, 0.3, True))
    began = time.process_time()
    if kind == "consensus":
        studies.consensus(boxes(size), team, [studies.Setting("complete"), studies.Setting("merg")])
    elif kind == "audit":
        studies.audit(
            boxes(size),
            team,
            {"pipeline": audit.Pipeline(None, audit.Committee(model, tasks.Reference([])))},
            seatings=2,
        )
    else:
        defences = {"pipeline": audit.Pipeline(None, audit.Committee(model, tasks.Reference([])), isolate=True)}
        options = {"topologies": ["cycle"], "seatings": 2, "agents": size, "attackers": size // 5}
        studies.audit(boxes(6), team, defences, **options)
    return time.process_time() - began


def seconds(kind: str, size: int, library: Path) -> float:
    command = [sys.executable, "-P", __file__, "--one", kind, str(size)]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(library)}))


if __name__ == "__main__":
    root = Path(__file__).parent.parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=root / "runs" / "quick", help="a run's folder; . is the checkout")
    parser.add_argument("--peer", type=Path, help="a checkout of another version")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        warnings.simplefilter("ignore")
        play(arguments.one[0], 10)  # loads what is imported late
        print(min(play(arguments.one[0], int(arguments.one[1])) for _ in range(2)))
        sys.exit()
    rows = []
    for kind, unit, sizes in [(k, "questions", (20, 200)) for k in ("consensus", "audit")] + [
        ("isolation", "agents", (100, 1000))
    ]:
        for size in sizes:
            ours = seconds(kind, size, root)
            peer = seconds(kind, size, arguments.peer) if arguments.peer and kind != "isolation" else None
            rows.append([kind, f"{size} {unit}", f"{ours:.2f}", f"{ours / peer:.2f}" if peer else ""])
    table = pd.DataFrame(rows, columns=["study (scripted agents)", "size", "processor seconds", "ratio to the peer"])
    mr.Workspace("quick", arguments.out).table("benchmarks/speed_engine", table)
    print(table.to_string(index=False))
