"""The yes/no judge: how likely a model is to answer a prompt with yes."""

from collections.abc import Iterable

from ._base import BaseModel, ask
from ._calls import Choose, Reply, with_system

_CHOICES = ("yes", "no")


def yes_no(prompt: str, system: str = "") -> Choose:
    return with_system(Choose(prompt, _CHOICES), system)


def chance_of_yes(reply: Reply) -> float | None:
    """None if the model said neither."""
    return reply.probabilities[0] if reply.probabilities else None


async def judge(model: BaseModel, prompts: Iterable[str], system: str = "") -> list[float | None]:
    replies = await ask(model, *(yes_no(prompt, system) for prompt in prompts))
    return [chance_of_yes(reply) for reply in replies]
