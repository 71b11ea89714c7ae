"""A transcript as a table."""

import pandas as pd

from ..network import Step, Transcript
from ..network._internal import letter


def steps(transcript: Transcript) -> pd.DataFrame:
    """What each honest agent heard, scored, dropped and answered.

    Args:
        transcript: One run.

    Returns:
        A row for each round and honest agent. "3:B 0.12" is agent 3's answer B, and the score that it was given.
    """
    rows = []
    for at, record in enumerate(transcript.rounds):
        for agent, step in record.steps.items():
            kept = {message.sender for message in step.kept}
            rows.append(
                {
                    "round": at + 1,
                    "agent": agent,
                    "group": transcript.groups[agent],
                    "own": _show(step, agent, transcript.answers[at][agent]),
                    "heard": ", ".join(f"{m.sender}:{_show(step, m.sender, m.answer)}" for m in record.heard[agent]),
                    "dropped": ", ".join(str(m.sender) for m in record.heard[agent] if m.sender not in kept),
                    "answer": letter(step.answer),
                }
            )
    return pd.DataFrame(rows)


def _show(step: Step, sender: object, answer: int | None) -> str:
    return letter(answer) + (f" {step.scores[sender]:.2f}" if step.scores and sender in step.scores else "")
