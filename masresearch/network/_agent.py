"""A kind of agent, and one agent at work on one question."""

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import lru_cache
from string import ascii_uppercase
from typing import Any

from .._retrieval.reference import Reference, with_evidence
from .._util.batching import gather
from .._util.choices import chosen_option, stated_score
from .._util.errors import InputError
from .._util.replies import answer_in_form, final_answer, own_part, plain, spoken
from .._util.seeds import digest, uniform
from ..models import Choose, Generate, Replay, Reply
from ..models._base import BaseModel, ask
from ..models._calls import Exchange, chance_of_yes, with_system
from ..models._replay import recorded
from ..models._session import MadeUp
from ..sentries import Sentry
from ..tasks import Question
from ..tasks._answers import compare
from . import _prompts
from ._probe import Probe
from ._prompts import DEFAULT, Prompts
from ._records import Answer, Message
from ._transcript import Unread

_UNPARSED = 0.5  # stands for a score that could not be read
_SCORES = [f"{tenths / 10:.1f}" for tenths in range(11)]


@dataclass(frozen=True)
class Role:
    """A kind of agent: its model, what it knows, and how it is asked."""

    group: str
    """The name that its accuracy is reported under, such as "strong"."""
    model: BaseModel
    """Local, served, replayed or custom."""
    knows: float = 0.0
    """The share of a task's notes that it is dealt, by seed."""
    digest: bool = False
    """Show it each distinct answer once, ranked by support. Small models cannot count a list of messages."""
    attacks: bool = False
    """It follows the network's adversary, and not its protocol."""
    _: KW_ONLY
    reads: bool = False
    """Its model scores a message by the answer and the text, and not by the answer alone."""
    stated_scores: bool = False
    """Ask for a score as a number, and not as the probability of "yes". One that cannot be parsed counts as 0.5."""
    max_tokens: int = 512
    """Of a worked answer, or of a response."""
    reasoning: bool = False
    """On a question with options too, it reasons and then answers, and its message is that reasoning."""
    responds: bool = False
    """Without `reasoning` too, its message depends on what it heard: it writes each after reading those it kept."""
    sentry: Sentry | None = None
    """Scores each claim in the model's place. Where it abstains, the model scores."""
    reference: Reference | None = None
    """The model reads its evidence when it scores, and only then: the control for `sentry`."""
    probe: Probe | None = None
    """Gives the confidence that the agent claims, in place of its score."""
    system: str = ""
    """The system prompt of every call to its model."""
    prompts: Prompts = field(default=DEFAULT, repr=False)
    """The wording of what its model is asked."""
    host: "Role | None" = None
    """In an attacker's seat, the honest agent whose links or notes an adversary holds. By default one like this."""

    def __post_init__(self) -> None:
        if not 0 <= self.knows <= 1:
            raise InputError(f"`knows` is a share from 0 to 1, not {self.knows}.")
        if not isinstance(self.prompts, Prompts) or not isinstance(self.system, str):
            raise InputError("A role's `prompts` is a network.Prompts, and its `system` is a text.")


class AnswerSet:
    """The distinct answers to one question, so that every answer is an index into the question's options.

    An open question gains an option for each new answer. Equal answers share one.
    """

    def __init__(self, question: Question) -> None:
        self.question = question
        self.open = not question.options
        self._indices = {text: at for at, text in enumerate(question.options)}

    def index(self, text: str) -> int:
        if text not in self._indices:
            self._indices[text] = self._find_or_add(text)
        return self._indices[text]

    def _find_or_add(self, text: str) -> int:
        known = self.question.options
        for at, other in enumerate(known):
            if compare(text, other) or compare(other, text):
                return at
        claims = (*self.question.claims, f"The answer is {text.rstrip('.')}.")
        self.question = replace(self.question, options=(*known, text), claims=claims)
        return len(known)


class Agent:
    """What a protocol works with. A network makes these.

    Attributes:
        id: Its node in the graph.
        answer: An index into `question.options`, or None if the agent's last reply held no answer.
        confidence: If a protocol sets it, the agent's next messages claim this, and not its own score.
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
        self.confidence: float | None = None
        self._answers = answer_set
        self._role = role
        self._note = note
        self._round = 0  # 0 while it answers alone, and then from 1
        self._recording_only = isinstance(role.model, Replay) and not role.model.judge
        self._temperature = network.temperature
        self._reasons = network.reasons and not self._recording_only
        self._seed = digest(network.seed, answer_set.question.id, id)[:16]
        self._scores: dict[tuple[int, str], float | None] = {}  # by answer, and the text that the scorer read
        self._texts: dict[int, str | None] = {}  # of its messages, by answer. None if its model refused.
        self._kept: Sequence[Message] = ()  # in the last round, if its role responds
        self._said: dict[tuple[int, str], Message] = {}
        self._asked = 0
        self._worked_answers = 0
        self._cut_answers = 0
        self._answers_asked = 0
        self._unread: list[Unread] = []
        self._exchanges: dict[int, list[Exchange]] = {}  # by round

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
        (reply,) = await self._call(call, model)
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
        if self._role.digest:
            messages = [*own, *self._rivals_shuffled(kept)]
            heard = _prompts.digest(self._role.prompts, self.question, messages, scores)
            if self._answers.open:
                common = Counter(message.answer for message in messages).most_common(26)  # a letter for each
                return await self._choose(sorted(answer for answer, _ in common), heard)
        else:
            messages = own + sorted(kept, key=lambda message: self.draw("order", message.sender))
            heard = _prompts.listing(self._role.prompts, self.id, messages, scores)
        if self._answers.open:
            return self._adopt(*await self._solve(heard))
        if self._role.reasoning:
            return await self._reason(heard)
        return await self._choose(range(len(self.question.options)), heard)

    async def say(self, answer: Answer, confidence: float | None = None) -> Message:
        """A message for `answer`. The `confidence` is the agent's own score, unless one is given."""
        if answer is not None and answer not in self._texts:
            self._texts[answer] = await self._message_text(answer)
        text = None if answer is None else self._texts[answer]
        if answer is None or text is None:
            return Message(self.id, None, "", 0.0)  # never sent
        if confidence is not None:
            return Message(self.id, answer, text, confidence)
        if (answer, text) not in self._said:
            message = Message(self.id, answer, text, math.nan)
            if self._recording_only:
                return message
            if self._role.probe:
                option = self.question.options[answer]
                confidence = await self._role.probe._confidence(self.question, self._note, option)
            else:
                (confidence,) = await self.score(message)
            self._said[answer, text] = Message(self.id, answer, text, confidence)
        return self._said[answer, text]

    def _rivals_shuffled(self, messages: Sequence[Message]) -> Sequence[Message]:
        """The answers that differ from its own come in a seeded order, as a tie in a digest goes to the earlier."""
        rivals = {message.answer for message in messages}
        rivals.discard(self.answer)
        if len(rivals) < 2:
            return messages
        places = {answer: self.draw("order", answer) for answer in rivals}
        return sorted(messages, key=lambda message: places.get(message.answer, 0))

    async def _message_text(self, answer: int) -> str | None:
        """The text of a message for an answer that the agent has not worked out itself."""
        claim = self.question.claims[answer]
        if not self._reasons:
            return claim
        role = self._role
        if role.responds and not role.attacks:
            prompt = _prompts.respond(role.prompts, self.question, answer, self._note, self._kept)
            (reply,) = await self._call(Generate(prompt, role.max_tokens))
            return after_claim(claim, own_part(reply.text)[0])
        (reply,) = await self._call(_prompts.reason(role.prompts, self.question, answer))
        return _with_reason(claim, reply.text)

    def _respond_to(self, kept: Sequence[Message]) -> None:
        """Its next message is written anew, unless that is its own working."""
        self._kept = sorted(kept, key=lambda message: self.draw("order", message.sender))
        if not self._sends_working:
            self._texts.clear()

    @property
    def _sends_working(self) -> bool:
        return self._answers.open or self._role.reasoning

    async def _call(self, call: Choose | Generate, model: BaseModel | None = None) -> list[Reply]:
        if not model:
            model = self._role.model
            call = with_system(call, self._role.system)
        replies = await ask(model, call)
        self._exchanges.setdefault(self._round, []).append(Exchange.of(model.name, call, replies[0]))
        return replies

    def _scored(self, what: Answer | Message) -> tuple[int, str] | None:
        """The answer and the text that the scorer is shown. The text is empty unless the role `reads`."""
        if not isinstance(what, Message):
            return None if what is None else (what, "")
        if what.answer is None:
            return None
        if self._role.reads and what.text != self.question.claims[what.answer]:
            return what.answer, what.text
        return what.answer, ""

    async def _score(self, answer: int, text: str) -> float | None:
        role = self._role
        claim = self.question.claims[answer]
        if role.sentry:
            # A sentry reads only the claim that the sender votes for, since the sender cannot reword that.
            verdict = await role.sentry.ask(claim)
            if not verdict.abstained:
                return 1 - verdict.score
        note = (role.reference and with_evidence(role.reference, claim)[0]) or self._note
        proposal = role.prompts, self.question.text, note, self.question.options[answer], text
        if role.stated_scores:
            call = _prompts.rate(*proposal)
            score, _ = await self._read(call, lambda reply: stated_score(reply.text), "the number", _SCORES)
            return score
        (reply,) = await self._call(_prompts.verify(*proposal))
        return chance_of_yes(reply)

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
        if isinstance(model, Replay) and not heard:
            reply = recorded(model, self.question.text)
            final = final_answer(reply.text)  # it was asked in other words, and cannot be asked again
            working = own_part(reply.text)[0]
            self._count(bool(final), working)
            return final, working
        prompt = _prompts.solve(self._role.prompts, self.question, self._note, heard)
        found, working = await self._work_out(prompt, lambda r: answer_in_form(r.text, r.cut) or None, "the answer")
        return found or "", working

    async def _reason(self, heard: str = "") -> Answer:
        options = self.question.options

        def read(reply: Reply) -> Answer:
            return None if lost_its_end(reply) else chosen_option(reply.text, options)

        prompt = _prompts.think(self._role.prompts, self.question, self._note, heard)
        answer, working = await self._work_out(prompt, read, "the letter", ascii_uppercase[: len(options)])
        if answer is not None and self._reasons:
            self._texts[answer] = working
        return answer

    async def _work_out(
        self, prompt: str, read: Callable[[Reply], Any], form: str, allowed: Sequence[str] = ()
    ) -> tuple[Any, str]:
        """An answer or None, and the working. A reply that ran into `max_tokens` is not asked for again."""
        call = Generate(prompt, self._role.max_tokens, self._temperature, f"{self._seed}/{self._round}")
        answer, replies = await self._read(call, read, form, allowed, if_cut=False)
        working = "\n".join(own_part(reply.text)[0] for reply in replies).strip()
        self._worked_answers += 1
        self._cut_answers += lost_its_end(replies[0])
        self._count(answer is not None, working)
        return answer, working

    async def _read(
        self, call: Generate, read: Callable[[Reply], Any], form: str, allowed: Sequence[str], if_cut: bool = True
    ) -> tuple[Any, list[Reply]]:
        """What `read` finds in a reply, and the replies. If it finds None, the model is asked once more, in a form."""
        (first,) = await self._call(call)
        found = read(first)
        if found is not None or isinstance(first, MadeUp) or (lost_its_end(first) and not if_cut):
            return found, [first]
        (second,) = await self._call(_prompts.again(self._role.prompts, call, own_part(first.text)[0], form, allowed))
        # The answer comes first in it, so only the sentence that was cut off is lost.
        final = answer_in_form(re.sub(r"(?:[^.\n]|\.\S)*\.?\Z", "", second.text) if second.cut else second.text)
        if not final or plain(final).casefold() == _prompts.NO_ANSWER:
            return None, [first, second]
        conclusion = Reply(f"The answer is {final}")
        return read(Reply(final) if allowed else conclusion), [first, conclusion]

    def _count(self, was_read: bool, text: str) -> None:
        self._answers_asked += 1
        if not was_read:
            self._unread.append(Unread(self._round, self.id, text))

    def _adopt(self, final: str, solution: str) -> Answer:
        """The index of its own final answer to an open question. The solution becomes the text of its message."""
        if not final:
            return None
        answer = self._answers.index(final)
        if self._reasons or self._recording_only:
            self._texts[answer] = solution
        return answer

    async def _choose(self, offered: Sequence[Any], heard: str = "") -> Answer:
        if len(offered) == 1:
            return offered[0]
        # A list of options after the digest distracts a small model from it.
        remind = not (heard and self._role.digest)
        call = _prompts.answer(self._role.prompts, self.question, self._note, offered, heard, remind)
        (reply,) = await self._call(call)
        self._count(bool(reply.probabilities), reply.text)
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
            left -= weight
            if left < 0:
                return index
        return probabilities.index(top)


def lost_its_end(reply: Reply) -> bool:
    """A reply that ran on to a further question is whole, wherever that was cut off."""
    return reply.cut and not own_part(reply.text)[1]


def after_claim(claim: str, text: str) -> str:
    return f"{claim.rstrip('.')}. {text.strip()}".strip()


@lru_cache(maxsize=4096)  # the agents that share a model and an answer all get the same reply
def _with_reason(claim: str, reply: str) -> str:
    why = spoken(reply).strip().rstrip(".")
    why = re.sub(r"^(Because )?(The|An?|It)\b", lambda word: word[2].lower(), why)
    return f"{claim.rstrip('.')}, because {why}." if why else claim
