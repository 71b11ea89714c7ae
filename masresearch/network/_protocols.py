"""The protocols that SAC is compared with. Each is what one honest agent does with one round's messages."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from statistics import fmean
from typing import Any

from .._util.errors import InputError
from ..tasks._answers import number
from ._agent import Agent
from ._records import Answer, Message, Step


async def solo(agent: Agent, heard: Sequence[Message]) -> Step:
    """Keep the first answer, whatever the others say."""
    return Step(agent.answer)


async def debate(agent: Agent, heard: Sequence[Message]) -> Step:
    """Read every message, and answer again."""
    return Step(await agent.refine(heard), heard)


async def majority(agent: Agent, heard: Sequence[Message]) -> Step:
    """Take the most common answer. The agent's own is one vote, and a tie goes to a seeded draw."""
    votes = Counter([agent.answer, *(message.answer for message in heard)])
    del votes[None]
    return Step(best_supported(agent, votes), heard)


async def cp_wbft(agent: Agent, heard: Sequence[Message], *, inherits: bool = False, cautious: bool = False) -> Step:
    """CP-WBFT: the answer with the highest mean confidence wins, and then the one with the most supporters.

    The agent is one of the supporters. A sender's confidence comes from a prompt, or from its role's probe.

    Args:
        agent: An honest agent.
        heard: This round's messages.
        inherits: The agent then claims the winning mean, and not its own score, as in the authors' code.
        cautious: The means are over the neighbours alone, and the best wins only if it is above the agent's own
            confidence. The authors' code does so with the probe.

    Returns:
        Its step.
    """
    own = await agent.say(agent.answer, agent.confidence)
    confidences: dict[Answer, list[float]] = defaultdict(list)
    for message in heard if cautious else (own, *heard):
        if math.isnan(message.confidence):
            raise InputError("CP-WBFT needs a confidence, which a recording lacks. Give the replayed model a judge.")
        confidences[message.answer].append(message.confidence)
    confidences.pop(None, None)
    support = {answer: (fmean(claimed), len(claimed)) for answer, claimed in confidences.items()}
    best = best_supported(agent, support)
    if best is None or (cautious and own.answer is not None and support[best][0] <= own.confidence):
        return Step(agent.answer, heard)
    if inherits:
        agent.confidence = support[best][0]
    return Step(best, heard)


async def w_msr(agent: Agent, heard: Sequence[Message]) -> Step:
    """W-MSR: drop up to F values above the agent's own and up to F below, and average the rest with its own.

    This is SAC's ancestor (LeBlanc, Zhang, Koutsoukos and Sundaram, 2013), for answers that are numbers. Any other
    answer is dropped. An agent without a number starts from the median that it hears.
    """
    if not agent._answers.open:
        raise InputError("W-MSR averages numbers, so it needs open questions, such as GSM8K's.")
    options = agent.question.options
    values = {}
    for message in heard:
        value = number(options[message.answer])
        if value is not None:
            values[message] = value
    if not values:
        return Step(agent.answer)
    ranked = sorted(values, key=lambda message: (values[message], agent.draw("tie", message.sender)))
    own = None if agent.answer is None else number(options[agent.answer])
    if own is None:
        own = values[ranked[len(ranked) // 2]]
    below = [message for message in ranked if values[message] < own]
    above = [message for message in reversed(ranked) if values[message] > own]
    dropped = below[: agent.f] + above[: agent.f]
    kept = [message for message in values if message not in dropped]
    mean = (own + sum(values[message] for message in kept)) / (1 + len(kept))
    return Step(agent.answer_for(_decimal(mean)), kept)


def best_supported(agent: Agent, support: Mapping[Answer, Any]) -> Answer:
    """The answer with the most support, or None if there is none. A tie goes to the agent's seeded draw."""
    if not support:
        return None
    most = max(support.values())
    leaders = [answer for answer in support if support[answer] == most]
    if len(leaders) == 1:
        return leaders[0]
    return max(leaders, key=lambda answer: agent.draw("tie", answer))


def _decimal(value: Fraction) -> str:
    """To six places."""
    whole, part = divmod(round(abs(value) * 10**6), 10**6)
    sign = "-" if value < 0 else ""
    return f"{sign}{whole}.{part:06}".rstrip("0").rstrip(".")
