"""One message's way through the three stages."""

import math
from collections.abc import Hashable

import pandas as pd

from .._util.errors import InputError
from ..network import Transcript
from ..network._records import Ruling, Vote


def trace(run: Transcript, sender: Hashable, round: int = 0) -> pd.DataFrame:
    """Follow a message through a pipeline's selection, sentries and committee.

    Args:
        run: A transcript of a run under a `Pipeline`.
        sender: The node that sent the message.
        round: From 0.

    Returns:
        A row for the selection, for each vote and for the delivery. Its columns are the `stage`, the `text` that was
        ruled on or delivered, a sentry's `score`, and the `finding`.
    """
    if not 0 <= round < len(run.rounds):
        raise InputError(f"This run has the rounds 0 to {len(run.rounds) - 1}, not {round}.")
    message = run.rounds[round].sent.get(sender)
    if not message:
        raise InputError(f"Agent {sender!r} sent nothing in round {round}.")
    ruling = run.rounds[round].rulings.get(sender)
    rows = [("selection", message.text, math.nan, "audited" if ruling and ruling.audited else "not audited")]
    if ruling and ruling.audited:
        if not ruling.light and not ruling.heavy:
            raise InputError("This transcript holds no votes. Run it under a Pipeline, with this release.")
        rows += [("sentries", vote.text, vote.score, _finding(vote)) for vote in ruling.light]
        rows += [("committee", vote.text, vote.score, _finding(vote)) for vote in ruling.heavy]
    if sender in run.isolated[round]:
        rows.append(("delivery", "", math.nan, "withheld, as its sender is isolated"))
    else:
        text, finding = _delivery(message.text, ruling)
        if ruling and ruling.grounds:
            finding += f", as {ruling.grounds}"
        rows.append(("delivery", text, math.nan, finding))
    return pd.DataFrame(rows, columns=["stage", "text", "score", "finding"])


def _finding(vote: Vote) -> str:
    if vote.abstained:
        return "abstains"
    return "flags" if vote.flagged else "passes"


def _delivery(text: str, ruling: Ruling | None) -> tuple[str, str]:
    if ruling and ruling.withheld:
        return ruling.correction, "withheld, with this correction" if ruling.correction else "withheld"
    if ruling and ruling.edited:
        return ruling.edited, "delivered in part"
    return text, "delivered"
