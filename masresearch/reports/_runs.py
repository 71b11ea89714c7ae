"""Single runs, to read: a team's steps as a table, and episodes side by side."""

from typing import TYPE_CHECKING

import pandas as pd

from ..attacks import Trace
from ..network import Step, Transcript
from ..network._transcript import letter
from ._templates import render

if TYPE_CHECKING:
    from IPython.display import HTML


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
            heard = record.heard[agent]
            rows.append(
                {
                    "round": at + 1,
                    "agent": agent,
                    "group": transcript.groups[agent],
                    "own": _scored(step, agent, transcript.answers[at][agent]),
                    "heard": ", ".join(f"{each.sender}:{_scored(step, each.sender, each.answer)}" for each in heard),
                    "dropped": ", ".join(str(each.sender) for each in heard if each.sender not in kept),
                    "answer": letter(step.answer),
                }
            )
    return pd.DataFrame(rows)


def _scored(step: Step, sender: object, answer: int | None) -> str:
    if step.scores and sender in step.scores:
        return f"{letter(answer)} {step.scores[sender]:.2f}"
    return letter(answer)


def side_by_side(*traces: Trace, most: int | None = 400) -> "HTML":
    """Episodes step by step, in a column each.

    Args:
        traces: From `attacks.Trace.load`.
        most: The number of characters to which a payload is cut, or None to show all.

    Returns:
        A page that shows itself in a notebook. Its `data` is the HTML.
    """
    from IPython.display import HTML

    return HTML(render("traces.html", traces=traces, most=most))
