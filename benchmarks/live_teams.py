"""SAC, debate and CP-WBFT among served chat models that reason aloud. It takes over an hour on two cores, and resumes.

    python benchmarks/serve.py -- python benchmarks/live_teams.py

The rows and transcripts are published after every few questions. The questions belong to their authors, so the
published transcripts name each by its id. The tour's debate is on a question of our own.
"""

import gzip
import json
import shutil
from pathlib import Path

import pandas as pd
from _common import publish, workspace

import masresearch as mr
from masresearch import reports, studies
from masresearch._util.files import write, write_csv
from masresearch.network._internal import TRANSCRIPTS

STUDY, QUESTIONS, STEP = "live_reasoning", 40, 4
TOUR = {
    "id": "ice",
    "question": "An ice cube floats in a full glass of water. What happens to the water level when the ice melts?",
    "options": ["It rises, and the glass overflows", "It stays the same", "It falls", "It rises, and then falls"],
    "answer": "B",
}


def record_tour(work: mr.Workspace) -> None:
    out, kept = work.folder / "results" / "live_tour", work.folder / "data" / "recorded_debate"
    task = mr.tasks.from_table([TOUR])
    table = mr.run_study(STUDY, out, workspace=work, tasks=task, split="all", questions=1, protocols=["debate", "sac"])
    write_csv(kept / "runs.csv", table[["run", "protocol", "models"]].drop_duplicates())
    shutil.copy(out / TRANSCRIPTS, kept)


def without_questions(transcripts: Path) -> bytes:
    with gzip.open(transcripts, "rt", encoding="utf-8") as lines:
        runs = [json.loads(line) for line in lines]
    for run in runs:
        letters = [f"option {letter}" for letter in "ABCDE"[: len(run["question"]["options"])]]
        run["question"] |= {"text": f"Question {run['question']['id']}", "options": letters, "claims": letters}
    return gzip.compress("".join(json.dumps(run) + "\n" for run in runs).encode(), mtime=0)


def report(work: mr.Workspace, table: pd.DataFrame) -> None:
    summary = studies.summarise(table)
    gains = studies.compare(table, "honest agents", protocol="solo")
    accuracy = reports.pivot(summary, ["protocol"], ["honest agents", "strong", "weak", "abstained"])
    paired = reports.pivot(gains, ["protocol"], ["gain", "p (Holm)"]).drop(columns="n")
    shown = accuracy.merge(paired, "left", on="protocol").fillna("")
    shown = shown[[*shown.columns.drop("n"), "n"]]
    shown.attrs = accuracy.attrs
    publish(work, "live_teams", shown)
    checks = ["scorer AUC", "refusals", "cut replies", "unparsed scores"]
    publish(work, "live_teams_checks", reports.pivot(summary.query("protocol == 'sac'"), ["protocol"], checks))


if __name__ == "__main__":
    work = workspace(__doc__)
    out, rows = work.folder / "results" / STUDY, work.folder / "figures" / "benchmarks" / STUDY
    for questions in range(STEP, QUESTIONS + 1, STEP):
        table = mr.run_study(STUDY, out, workspace=work, questions=questions)
        write_csv(rows / "rows.csv", table)
        write(rows / TRANSCRIPTS, without_questions(out / TRANSCRIPTS))
        print(f"{questions} questions are done.", flush=True)
    record_tour(work)
    report(work, table)
