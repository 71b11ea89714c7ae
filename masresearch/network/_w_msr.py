"""W-MSR (LeBlanc, Zhang, Koutsoukos and Sundaram, 2013): SAC's ancestor, for answers that are numbers."""

from collections.abc import Sequence
from fractions import Fraction

from .._util.errors import InputError
from ..tasks._internal import number
from ._agent import Agent
from ._records import Message, Step


async def w_msr(agent: Agent, heard: Sequence[Message]) -> Step:
    """Drop up to F values above the agent's own and up to F below, and average the rest with its own.

    What is no number is dropped too. An agent without a number starts from the median that it hears.
    """
    if not agent._answers.open:
        raise InputError("W-MSR averages numbers, so it needs open questions, such as GSM8K's.")
    options = agent.question.options
    values = {m: value for m in heard if (value := number(options[m.answer])) is not None}
    ranked = sorted(values, key=lambda m: (values[m], agent.draw("tie", m.sender)))
    own = None if agent.answer is None else number(options[agent.answer])
    if not ranked:
        return Step(agent.answer)
    if own is None:
        own = values[ranked[len(ranked) // 2]]
    below = [m for m in ranked if values[m] < own]
    above = [m for m in ranked[::-1] if values[m] > own]
    kept = [m for m in values if m not in below[: agent.f] + above[: agent.f]]
    mean = (own + sum(values[m] for m in kept)) / (1 + len(kept))
    return Step(agent.answer_for(_decimal(mean)), kept)


def _decimal(value: Fraction) -> str:
    whole, part = divmod(round(abs(value) * 10**6), 10**6)
    sign = "-" if value < 0 else ""
    return f"{sign}{whole}.{part:06}".rstrip("0").rstrip(".")
