"""Records the debate that opens the tour, among served chat models, in data/recorded_debate.

    python benchmarks/serve.py -- python benchmarks/record_debate.py

It takes the first question on which the honest agents are divided when they answer alone: at least one is right, and
at least one is wrong. What a protocol then makes of that question plays no part in the choice.
"""

import shutil
from pathlib import Path

import pandas as pd

import masresearch as mr
from masresearch import network, tasks

ROOT = Path(__file__).parent.parent
RECORDING = ROOT / "data" / "recorded_debate"
RUN = ROOT / "runs" / "recorded_debate"


def play(task: tasks.Task, protocols: list[str]) -> pd.DataFrame:
    return mr.run_study("live_reasoning", RUN, tasks=task, split="all", questions=1, protocols=protocols)


def is_divided(alone: network.Transcript) -> bool:
    honest = [answer for agent, answer in alone.answers[0].items() if agent not in alone.attackers]
    right = {answer in alone.right for answer in honest if answer is not None}
    return right == {True, False}


def main() -> None:
    candidates = tasks.from_table(RECORDING / "questions.jsonl")
    for question in candidates.questions:
        task = candidates.only([question])
        table = play(task, ["solo"])
        divided = is_divided(network.Transcript.load(RUN, table["run"].iloc[0]))
        print(f"{question.id}: {'divided' if divided else 'not divided'}", flush=True)
        if divided:
            table = play(task, ["debate", "sac"])
            table[["run", "protocol", "models"]].drop_duplicates().to_csv(RECORDING / "runs.csv", index=False)
            for name in ("transcripts.jsonl.gz", "prompts.jsonl.gz"):
                shutil.copy(RUN / name, RECORDING)
            return
    raise SystemExit("The team is divided on none of the questions. Add some to questions.jsonl.")


if __name__ == "__main__":
    main()
