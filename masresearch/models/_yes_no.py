"""The yes/no judge: how likely a model is to answer a prompt with yes."""

from collections.abc import Iterable

from ._base import BaseModel, ask
from ._calls import Choose, Reply

_CHOICES = ("yes", "no")


def yes_no(prompt: str) -> Choose:
    return Choose(prompt, _CHOICES)


def chance_of_yes(reply: Reply) -> float | None:
    """None if the model said neither."""
    return reply.probabilities[0] if reply.probabilities else None


async def judge(model: BaseModel, prompts: Iterable[str]) -> list[float | None]:
    return [chance_of_yes(reply) for reply in await ask(model, *map(yes_no, prompts))]
