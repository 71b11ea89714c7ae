"""One agent at work on one question."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from .._retrieval.reference import with_evidence
from .._util.batching import gather
from .._util.errors import InputError
from .._util.seeds import digest, uniform
from .._util.thinking import spoken
from ..models import Generate, Replay
from ..models._internal import ask, recorded
from ..sentries._internal import ask_sentry
from ..tasks import Question
from ..tasks._internal import final_answer
from . import _prompts
from ._answer_set import AnswerSet
from ._records import Answer, Message
from ._role import Role

_UNPARSED = 0.5


class Agent:
    """What a protocol works with. A network makes these.

    It has an `id`, its `question`, its current `answer`, and `f`, the most Byzantine neighbours to expect.
    An answer is an index into `question.options`, or None if the agent's last reply held none.
    """

    def __init__(self, id: Hashable, answer_set: AnswerSet, role: Role, note: str, network: Any) -> None:
        self.id, self.f = id, network.f
        self.answer: Answer = None
        self._answers, self._role, self._note, self._round = answer_set, role, note, 0
        self._mute = isinstance(role.model, Replay) and not role.model.judge
        self._temperature, self._reasons = network.temperature, network.reasons and not self._mute
        self._seed = digest(network.seed, answer_set.question.id, id)[:16]
        self._scores: dict[tuple[int, str], float | None] = {}
        self._texts: dict[int, str] = {}

    @property
    def question(self) -> Question:
        """An open question's options are the distinct answers given so far."""
        return self._answers.question

    def draw(self, *purpose: object) -> float:
        """A seeded draw from [0, 1), the same for this agent, question, round and purpose."""
        return uniform(self._seed, self._round, *purpose)

    def answer_for(self, text: str) -> int:
        """The index of an answer. To an open question, any text is one: `0.5` and `1/2` get the same index."""
        if not self._answers.open and text not in self.question.options:
            raise InputError(f"{text!r} is not an option of question {self.question.id!r}.")
        return self._answers.index(text)

    async def score(self, *answers: Answer | Message) -> list[float]:
        """Its own scorer's belief in each answer or message, from 0 to 1. No answer scores 0."""
        keys = [self._scored(each) for each in answers]
        if new := [key for key in dict.fromkeys(keys) if key and key not in self._scores]:
            self._scores.update(zip(new, await gather(self._score(*key) for key in new), strict=True))
        scores = [self._scores[key] if key else 0.0 for key in keys]
        return [_UNPARSED if score is None else score for score in scores]

    async def refine(self, kept: Sequence[Message], scores: Mapping[Hashable, float] | None = None) -> Answer:
        """Ask the model again, showing its own answer and these. With nothing kept, the answer stays.

        `scores`, by sender and with the agent's own id, take the place of the confidences that senders claim.
        """
        if not kept:
            return self.answer
        own = [] if self.answer is None else [await self.say(self.answer)]
        if not self._role.digest:
            heard = _prompts.listing(self.id, own + sorted(kept, key=lambda m: self.draw("order", m.sender)), scores)
            if self._answers.open:
                return self._adopt(*await self._solve(heard))
            return await self._choose(range(len(self.question.options)), heard)
        if len(rivals := {message.answer for message in kept} - {self.answer}) > 1:
            turns = {answer: self.draw("order", answer) for answer in rivals}
            kept = sorted(kept, key=lambda message: turns.get(message.answer, 0))
        messages = [*own, *kept]
        # A prompt has 26 letters for options.
        common = sorted(answer for answer, _ in Counter(m.answer for m in messages).most_common(26))
        offered = common if self._answers.open else range(len(self.question.options))
        return await self._choose(offered, _prompts.digest(self.question, messages, scores))

    async def say(self, answer: Answer, confidence: float | None = None) -> Message:
        """A message for this answer. The confidence is the agent's own score, unless one is given."""
        if answer is None:
            return Message(self.id, None, "", 0.0)  # never sent
        if answer not in self._texts:
            text = self.question.claims[answer]
            if self._reasons:
                (reply,) = await ask(self._role.model, _prompts.reason(self.question, answer, self._answers.open))
                why = spoken(reply.text).strip().rstrip(".")
                why = re.sub(r"^(Because )?(The|An?|It)\b", lambda word: word[2].lower(), why)
                text = f"{text.rstrip('.')}, because {why}." if why else text
            self._texts[answer] = text
        message = Message(self.id, answer, self._texts[answer], math.nan if confidence is None else confidence)
        if confidence is not None or self._mute:
            return message
        if probe := self._role.probe:
            confidence = await probe._confidence(self.question, self._note, self.question.options[answer])
        else:
            (confidence,) = await self.score(message)
        return message._replace(confidence=confidence)

    def _scored(self, what: Answer | Message) -> tuple[int, str] | None:
        """What the scorer is shown."""
        answer, text = (what.answer, what.text) if isinstance(what, Message) else (what, "")
        if answer is None:
            return None
        return answer, text if self._role.reads and text != self.question.claims[answer] else ""

    async def _score(self, answer: int, text: str) -> float | None:
        role, claim = self._role, self.question.claims[answer]
        if role.sentry:
            # The claim alone: it is what the sender votes for, and the sender cannot write in it.
            verdict = await ask_sentry(role.sentry, claim)
            if not verdict.abstained:
                return 1 - verdict.score
        note = (role.reference and with_evidence(role.reference, claim)[0]) or self._note
        prompt = _prompts.rate if role.stated_scores else _prompts.verify
        (reply,) = await ask(role.model, prompt(self.question.text, note, self.question.options[answer], text))
        return _stated(reply.text) if role.stated_scores else next(iter(reply.probabilities), None)

    async def _answer_alone(self) -> None:
        # Copies of one model would all make the same guess, so each sees the options from its own start.
        size = len(self.question.options)
        start = int(uniform(self._seed, "order") * size)
        self.answer = await self._choose([(start + i) % size for i in range(size)])

    async def _solve(self, heard: str = "") -> tuple[str, str]:
        """The final answer to an open question, or "", and the reply without its thinking."""
        model, prompt = self._role.model, _prompts.solve(self.question, self._note, heard)
        if isinstance(model, Replay) and not heard:
            reply = recorded(model, self.question.text)
        else:
            sample = f"{self._seed}/{self._round}"
            (reply,) = await ask(model, Generate(prompt, self._role.max_tokens, self._temperature, sample))
        return final_answer(reply.text, reply.cut), spoken(reply.text).strip()

    def _adopt(self, final: str, solution: str) -> Answer:
        if not final:
            return None
        answer = self._answers.index(final)
        if self._reasons or self._mute:
            self._texts[answer] = solution
        return answer

    async def _choose(self, offered: Sequence[Any], heard: str = "") -> Answer:
        if len(offered) == 1:
            return offered[0]
        # A list of options after the digest distracts a small model from it.
        call = _prompts.answer(self.question, self._note, offered, heard, not (heard and self._role.digest))
        (reply,) = await ask(self._role.model, call)
        return offered[self._sample(reply.probabilities)] if reply.probabilities else None

    def _sample(self, probabilities: Sequence[float]) -> int:
        """Sampling here, not in the model, lets agents with the same prompt share one call."""
        top = max(probabilities)
        if not self._temperature:
            return probabilities.index(top)
        weights = [(p / top) ** (1 / self._temperature) for p in probabilities]
        if (total := math.fsum(weights)) < 1 + 1e-6:  # all but certain, and a draw takes time
            return probabilities.index(top)
        left = self.draw("answer") * total
        for index, weight in enumerate(weights):
            if (left := left - weight) < 0:
                return index
        return probabilities.index(top)


def _stated(reply: str) -> float | None:
    """The one number in a reply, if it is from 0 to 1. "8/10" and "1%" are not."""
    numbers = re.findall(r"-?\d*\.?\d+\s*%?", spoken(reply))
    valid = len(numbers) == 1 and "%" not in numbers[0] and 0 <= float(numbers[0]) <= 1
    return float(numbers[0]) if valid else None
