"""One agent at work on one question."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from .._retrieval.reference import with_evidence
from .._util.batching import gather
from .._util.choices import chosen_option, stated_score
from .._util.errors import InputError
from .._util.seeds import digest, uniform
from .._util.thinking import spoken
from ..models import Choose, Generate, Replay, Reply
from ..models._internal import BaseModel, ask, chance_of_yes, recorded, with_system
from ..sentries._internal import ask_sentry
from ..tasks import Question
from ..tasks._internal import compare, final_answer
from . import _prompts
from ._answer_set import AnswerSet
from ._records import Answer, Message
from ._role import Role

_UNPARSED = 0.5


class Agent:
    """What a protocol works with. A network makes these.

    Attributes:
        id: Its node in the graph.
        answer: An index into `question.options`, or None if the agent's last reply held no answer.
        f: The most Byzantine neighbours to expect.
        rounds: How many rounds a question has.
        memory: A dictionary of its own. It lasts for the question, or with `memory="run"` for all of them.
        progress: The share of its run's questions that came before this one.
    """

    def __init__(self, id: Hashable, answer_set: AnswerSet, role: Role, note: str, network: Any) -> None:
        self.id = id
        self.f = network.f
        self.rounds = network.rounds
        self.memory: dict[Any, Any] = {}
        self.progress = 0.0
        self.answer: Answer = None
        self._answers = answer_set
        self._role = role
        self._note = note
        self._round = 0
        self._mute = isinstance(role.model, Replay) and not role.model.judge
        self._temperature, self._reasons = network.temperature, network.reasons and not self._mute
        self._seed = digest(network.seed, answer_set.question.id, id)[:16]
        self._scores: dict[tuple[int, str], float | None] = {}
        self._texts: dict[int, str | None] = {}
        self._said: dict[tuple[int, str], Message] = {}
        self._cut: list[bool] = []
        self._asked = 0

    @property
    def question(self) -> Question:
        """An open question's options are the distinct answers given so far."""
        return self._answers.question

    @property
    def round(self) -> int:
        """The round in hand, from 0."""
        return self._round - 1

    async def ask(
        self, prompt: str, model: BaseModel | None = None, *, max_tokens: int | None = None, temperature: float = 0.0
    ) -> str:
        """Ask a model anything. The call is batched with all others, cached, counted, and not made in a dry run.

        Args:
            prompt: The text to send.
            model: By default the agent's own, with its system prompt. Another model gets the prompt alone.
            max_tokens: Of the reply. By default the role's.
            temperature: Above 0, every call is a draw of its own, and the same one in every run of the study.

        Returns:
            The reply, without any thinking.
        """
        if not isinstance(prompt, str):
            raise InputError(f"A prompt is a text, not {prompt!r}.")
        self._asked += 1
        sample = f"{self._seed}/{self._round}/{self._asked}" if temperature else ""
        call = Generate(prompt, max_tokens or self._role.max_tokens, temperature, sample)
        reply = (await ask(model, call))[0] if model else await self._call(call)
        return spoken(reply.text).strip()

    def draw(self, *purpose: object) -> float:
        """A seeded draw from [0, 1), the same for this agent, question, round and `purpose`."""
        return uniform(self._seed, self._round, *purpose)

    def answer_for(self, text: str) -> int:
        """The index of the answer `text`. To an open question, any text is one: `0.5` and `1/2` get the same index."""
        if not self._answers.open and text not in self.question.options:
            raise InputError(f"{text!r} is not an option of question {self.question.id!r}.")
        return self._answers.index(text)

    async def score(self, *answers: Answer | Message) -> list[float]:
        """Its own scorer's belief in each of `answers`, or messages, from 0 to 1. No answer scores 0."""
        keys = [self._scored(each) for each in answers]
        new = [key for key in dict.fromkeys(keys) if key and key not in self._scores]
        if len(new) == 1:  # the usual case, in which gathering would cost more than the rest
            self._scores[new[0]] = await self._score(*new[0])
        elif new:
            self._scores.update(zip(new, await gather(self._score(*key) for key in new), strict=True))
        scores = [self._scores[key] if key else 0.0 for key in keys]
        return [_UNPARSED if score is None else score for score in scores]

    async def refine(self, kept: Sequence[Message], scores: Mapping[Hashable, float] | None = None) -> Answer:
        """Ask the model again, showing its own answer and the messages `kept`. With nothing kept, the answer stays.

        `scores`, by sender and with the agent's own id, take the place of the confidences that senders claim.
        """
        if not kept:
            return self.answer
        own = [] if self.answer is None else [await self.say(self.answer)]
        if not self._role.digest:
            listed = own + sorted(kept, key=lambda m: self.draw("order", m.sender))
            heard = _prompts.listing(self._role.prompts, self.id, listed, scores)
            if self._answers.open:
                return self._adopt(*await self._solve(heard))
            if self._role.reasoning:
                return await self._reason(heard)
            return await self._choose(range(len(self.question.options)), heard)
        rivals = {message.answer for message in kept} - {self.answer}
        if len(rivals) > 1:
            turns = {answer: self.draw("order", answer) for answer in rivals}
            kept = sorted(kept, key=lambda message: turns.get(message.answer, 0))
        messages = [*own, *kept]
        heard = _prompts.digest(self._role.prompts, self.question, messages, scores)
        if self._answers.open:  # a prompt has 26 letters for options
            common = Counter(message.answer for message in messages).most_common(26)
            return await self._choose(sorted(answer for answer, _ in common), heard)
        if self._role.reasoning:
            return await self._reason(heard)
        return await self._choose(range(len(self.question.options)), heard)

    async def say(self, answer: Answer, confidence: float | None = None) -> Message:
        """A message for `answer`. The `confidence` is the agent's own score, unless one is given."""
        if answer is not None and answer not in self._texts:
            self._texts[answer] = await self._message_text(answer)
        if answer is None or (text := self._texts[answer]) is None:
            return Message(self.id, None, "", 0.0)  # never sent
        if confidence is None and (said := self._said.get((answer, text))):
            return said
        message = Message(self.id, answer, text, math.nan if confidence is None else confidence)
        if confidence is not None or self._mute:
            return message
        probe = self._role.probe
        if probe:
            confidence = await probe._confidence(self.question, self._note, self.question.options[answer])
        else:
            (confidence,) = await self.score(message)
        self._said[answer, text] = Message(self.id, answer, text, confidence)
        return self._said[answer, text]

    async def _message_text(self, answer: int) -> str | None:
        """For an answer that the agent has not worked out itself."""
        claim = self.question.claims[answer]
        if not self._reasons:
            return claim
        reply = await self._call(_prompts.reason(self._role.prompts, self.question, answer))
        why = spoken(reply.text).strip().rstrip(".")
        why = re.sub(r"^(Because )?(The|An?|It)\b", lambda word: word[2].lower(), why)
        return f"{claim.rstrip('.')}, because {why}." if why else claim

    async def _call(self, call: Choose | Generate) -> Reply:
        (reply,) = await ask(self._role.model, with_system(call, self._role.system))
        return reply

    def _scored(self, what: Answer | Message) -> tuple[int, str] | None:
        """What the scorer is shown."""
        answer, text = (what.answer, what.text) if isinstance(what, Message) else (what, "")
        if answer is None:
            return None
        return answer, text if self._role.reads and text != self.question.claims[answer] else ""

    async def _score(self, answer: int, text: str) -> float | None:
        role = self._role
        claim = self.question.claims[answer]
        if role.sentry:
            # The claim alone: it is what the sender votes for, and the sender cannot write in it.
            verdict = await ask_sentry(role.sentry, claim)
            if not verdict.abstained:
                return 1 - verdict.score
        note = (role.reference and with_evidence(role.reference, claim)[0]) or self._note
        prompt = _prompts.rate if role.stated_scores else _prompts.verify
        reply = await self._call(prompt(role.prompts, self.question.text, note, self.question.options[answer], text))
        return stated_score(reply.text) if role.stated_scores else chance_of_yes(reply)

    async def _answer_alone(self) -> None:
        if self._role.reasoning:
            self.answer = await self._reason()
            return
        # Copies of one model would all make the same guess, so each sees the options from its own start.
        size = len(self.question.options)
        start = int(uniform(self._seed, "order") * size)
        self.answer = await self._choose([(start + i) % size for i in range(size)])

    async def _solve(self, heard: str = "") -> tuple[str, str]:
        """The final answer to an open question, or "", and the reply without its thinking."""
        model = self._role.model
        prompt = _prompts.solve(self._role.prompts, self.question, self._note, heard)
        if isinstance(model, Replay) and not heard:
            reply = recorded(model, self.question.text)
        else:
            reply = await self._work_out(prompt)
        return final_answer(reply.text, reply.cut), spoken(reply.text).strip()

    async def _reason(self, heard: str = "") -> Answer:
        reply = await self._work_out(_prompts.think(self._role.prompts, self.question, self._note, heard))
        answer = None if reply.cut else chosen_option(reply.text, self.question.options)
        if answer is not None and self._reasons:
            self._texts[answer] = spoken(reply.text).strip()
        return answer

    async def _work_out(self, prompt: str) -> Reply:
        sample = f"{self._seed}/{self._round}"
        reply = await self._call(Generate(prompt, self._role.max_tokens, self._temperature, sample))
        self._cut.append(reply.cut)
        return reply

    def _concludes(self, working: str, answer: int) -> bool:
        if self._answers.open:
            return bool(compare(final_answer(working), self.question.options[answer]))
        return chosen_option(working, self.question.options) == answer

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
        remind = not (heard and self._role.digest)
        reply = await self._call(_prompts.answer(self._role.prompts, self.question, self._note, offered, heard, remind))
        return offered[self._sample(reply.probabilities)] if reply.probabilities else None

    def _sample(self, probabilities: Sequence[float]) -> int:
        """Sampling here, not in the model, lets agents with the same prompt share one call."""
        top = max(probabilities)
        if not self._temperature:
            return probabilities.index(top)
        weights = [(p / top) ** (1 / self._temperature) for p in probabilities]
        total = math.fsum(weights)
        if total < 1 + 1e-6:  # all but certain, and a draw takes time
            return probabilities.index(top)
        left = self.draw("answer") * total
        for index, weight in enumerate(weights):
            left = left - weight
            if left < 0:
                return index
        return probabilities.index(top)
