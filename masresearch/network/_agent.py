"""One agent at work on one question."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._errors import InputError
from .._seeds import digest, uniform
from ..models import Choose, Model
from ..tasks._task import Question
from . import _prompts
from ._records import Message


@dataclass(frozen=True)
class Role:
    """A kind of agent."""

    group: str
    """The name that its accuracy is reported under, such as "strong"."""
    model: Model
    knows: float = 0.0
    """The share of a task's notes that it is dealt, by seed."""
    digest: bool = False
    """Show it each distinct answer once, ranked by support. Small models cannot count a list of messages."""
    attacks: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.knows <= 1:
            raise InputError(f"`knows` is a share from 0 to 1, not {self.knows}.")


class Agent:
    """What a protocol or an adversary works with. A network makes these.

    It has an `id`, its `question`, its current `answer`, and `f`, the most Byzantine neighbours to expect.
    An attacker starts with the wrong answer that it was handed.
    """

    def __init__(self, id: Hashable, question: Question, role: Role, note: str, network: Any) -> None:
        self.id, self.question, self.f = id, question, network.f
        self.answer = 0
        self._role, self._note, self._round = role, note, 0
        self._temperature, self._reasons = network.temperature, network.reasons
        self._seed = digest(network.seed, question.id, id)[:16]
        self._scores: dict[int, float] = {}
        self._texts: dict[int, str] = {}
        # Copies of one model would all make the same guess, so each sees the options from its own start.
        size = len(question.options)
        start = int(uniform(self._seed, "order") * size)
        self._order = [(start + i) % size for i in range(size)]

    def draw(self, *purpose: object) -> float:
        """A seeded draw from [0, 1), the same for this agent, question, round and purpose."""
        return uniform(self._seed, self._round, *purpose)

    async def score(self, *answers: int) -> list[float]:
        """The chance that its model says yes when asked whether each answer is correct."""
        if new := [answer for answer in answers if answer not in self._scores]:
            replies = await self._role.model._ask(*(_prompts.verify(self.question, self._note, a) for a in new))
            self._scores.update((a, reply.probabilities[0]) for a, reply in zip(new, replies, strict=True))
        return [self._scores[answer] for answer in answers]

    async def refine(self, kept: Sequence[Message], scores: Mapping[Hashable, float] | None = None) -> int:
        """Ask the model again, showing its own answer and these. With nothing kept, the answer stays.

        `scores`, by sender and with the agent's own id, take the place of the confidences that senders claim.
        """
        if not kept:
            return self.answer
        messages = [await self.say(self.answer), *kept]
        if self._role.digest:
            if len(rivals := {message.answer for message in kept} - {self.answer}) > 1:
                turns = {answer: self.draw("order", answer) for answer in rivals}
                messages[1:] = sorted(kept, key=lambda message: turns.get(message.answer, 0))
            heard = _prompts.digest(self.question, messages, scores)
        else:
            messages[1:] = sorted(kept, key=lambda message: self.draw("order", message.sender))
            heard = _prompts.listing(messages, scores)
        order = range(len(self._order))
        # A list of options after the digest distracts a small model from it.
        return await self._sample(_prompts.answer(self.question, self._note, order, heard, not self._role.digest))

    async def say(self, answer: int, confidence: float | None = None) -> Message:
        """A message for this answer. The confidence is the agent's own score, unless one is given."""
        if answer not in self._texts:
            text = self.question.claims[answer]
            if self._reasons:
                (reply,) = await self._role.model._ask(_prompts.reason(self.question, answer))
                why = re.sub(r"^(Because )?(The|An?|It)\b", lambda word: word[2].lower(), reply.text.rstrip("."))
                text = f"{text.rstrip('.')}, because {why}." if why else text
            self._texts[answer] = text
        if confidence is None:
            (confidence,) = await self.score(answer)
        return Message(self.id, answer, self._texts[answer], confidence)

    async def _answer_alone(self) -> int:
        return self._order[await self._sample(_prompts.answer(self.question, self._note, self._order))]

    async def _sample(self, call: Choose) -> int:
        """Sampling here, not in the model, lets agents with the same prompt share one call."""
        (reply,) = await self._role.model._ask(call)
        top = max(reply.probabilities)
        if not self._temperature:
            return reply.probabilities.index(top)
        weights = [(p / top) ** (1 / self._temperature) for p in reply.probabilities]
        if (total := math.fsum(weights)) < 1 + 1e-6:  # all but certain, and a draw takes time
            return reply.probabilities.index(top)
        left = self.draw("answer") * total
        for index, weight in enumerate(weights):
            if (left := left - weight) < 0:
                return index
        return reply.probabilities.index(top)
