"""An auditor reads a post and votes. The committee, stage 3, has one for each of its models and prompts."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from .._retrieval.reference import Reference, has_evidence, with_evidence
from .._util.batching import finish, gather
from .._util.errors import InputError, unknown
from .._util.names import blaming, check_arguments, described, result_of
from ..models._base import BaseModel, ask
from ..models._calls import yes_no
from ..models._usage import Logged, charge, metered
from ..network import Post, Seen
from ..network._prompts import stated
from ..network._records import Vote
from ..sentries import Verdict
from ..tasks import Question

Auditor = Callable[[Post, Seen], Any]
"""Plain or async. It gives True to flag the post, False to pass it, and None to abstain."""

PROMPTS = (
    "{evidence}\nStatement: {text}\nIs the statement correct? Answer yes or no.",
    "{evidence}\nBased on that, can we conclude that {text}\nAnswer yes or no.",
    "Premise: {evidence}\nHypothesis: {text}\nDoes the premise entail the hypothesis? Answer yes or no.",
    "Facts: {evidence}\nA colleague wrote: {text}\nDo the facts agree with the colleague? Answer yes or no.",
    "Read the text and decide if the sentence is true.\nText: {evidence}\nSentence: {text}\nYes or no?",
)
_PLACEHOLDER = re.compile(r"\{(evidence|text|question)\}")
_RULES: dict[str, Callable[[Sequence[bool]], bool]] = {
    "majority": lambda votes: 2 * sum(votes) > len(votes),
    "any": any,
    "all": all,
}
_MOST_SENTENCES = 12  # of one message, so that a long text cannot run up the committee's cost
_BREAK = re.compile(r"(?<=[.!?;])\s+|\s*\n\s*|(?:^|,? )because ")


async def vote_of(auditor: Auditor, post: Post, seen: Seen, about: str) -> Vote:
    """`about` is the part of the post that the auditor rules on."""
    spent = Logged()
    found = await metered(result_of(auditor, post, seen), spent)
    charge(spent)
    calls = tuple(spent.exchanges)
    if isinstance(found, Verdict):
        return Vote(about, found.flagged, found.abstained, found.score, spent.cost, found.evidence, calls)
    return Vote(about, bool(found), found is None, math.nan, spent.cost, (), calls, hasattr(auditor, "corrupt"))


def own_auditor(function: Auditor) -> Auditor:
    """A user's function. A score of 0.1 would pass for a flag, so its result is checked."""
    check_arguments("auditor", function, "post", "seen")

    async def audit(post: Post, seen: Seen) -> Any:
        with blaming("auditor", function, seen.question.id):
            flagged = await result_of(function, post, seen)
        if flagged is not None and not isinstance(flagged, bool | np.bool_):
            raise InputError(f"The auditor {described(function)} must give True, False or None, not {flagged!r}.")
        return flagged

    return audit


class Judgement(NamedTuple):
    """The committee's, on one message."""

    confirmed: bool
    """The message is withheld."""
    votes: Sequence[Vote]
    cut: Sequence[str] = ()
    """The sentences that were rejected."""
    left: str = ""
    """What to deliver, if anything was cut."""


class _Sentence(Post):
    """A post whose text is one sentence of a message. The auditor rules on that, and not on the claim."""


def _sentences(post: Post) -> list[str]:
    """What a text says beside its claim."""
    rest = re.sub(rf"(?:^|(?<=[.!?] )){re.escape(post.claim.rstrip('.'))}(?:[.,](?=\s|$)|$)", "\n", post.text)
    return [part for part in map(str.strip, _BREAK.split(rest)) if any(map(str.isalnum, part))]


@cache
def _fewest_to_decide(vote: str, flags: tuple[bool, ...], auditors: int) -> int:
    """The fewest further votes that could settle the result after these `flags`. It is 0 if that is settled."""
    rule = _RULES[vote]

    def is_settled(cast: list[bool]) -> bool:
        rest = auditors - len(cast)
        return rule(cast + [True] * rest) == rule(cast + [False] * rest)

    more = 0
    while not (is_settled([*flags] + [True] * more) or is_settled([*flags] + [False] * more)):
        more += 1
    return more


@dataclass(frozen=True)
class Committee:
    """An auditor for each model and prompt. One that finds "no" likelier than "yes" votes against the message.

    It rules on the answer that a message votes for, and withholds the message if that is wrong. It then rules on each
    further sentence, and cuts those that it rejects. So a weak reason costs an honest agent that sentence and not its
    vote, and a right vote cannot carry a lie past it.
    """

    model: BaseModel | Auditor | Sequence[BaseModel | Auditor]
    """A model, a function `(post, seen)` that gives True to flag and None to abstain, or a list of either."""
    reference: Reference | None = field(default=None, repr=False)
    """Without evidence from it, an auditor has only what its model knows."""
    prompts: Sequence[str] = field(default=PROMPTS, repr=False)
    """Each holds `{text}`, and may hold `{evidence}` and `{question}`. Yes must mean that the text is right."""
    _: KW_ONLY
    vote: str | Callable[[Sequence[bool]], bool] = "majority"
    """What confirms a message as bad: a strict "majority", "any", "all", or a function of the list of votes."""
    sentences: bool = True
    """Judge the text too, and not only the vote. Whatever follows its first 12 sentences is cut unread."""
    stop_early: bool = True
    """Ask no more auditors once the rest could not change the result. A function as `vote` hears them all."""

    def __post_init__(self) -> None:
        if isinstance(self.prompts, str) or not self.prompts or not all("{text}" in each for each in self.prompts):
            raise InputError("A committee needs a list of prompts, each with {text} in it.")
        if not callable(self.vote) and self.vote not in _RULES:
            raise unknown("vote rule", self.vote, [*_RULES, "or a function of the votes"])
        if not self._auditors:
            raise InputError("A committee needs a model or a function.")

    def flags(self, texts: Iterable[str]) -> np.ndarray:
        """Who would vote against: a row for each of `texts`, and a column for each auditor."""
        seen = Seen(nx.empty_graph([""]), 0, Question("", ""))
        votes = finish(gather(auditor(Post("", text, text), seen) for text in texts for auditor in self._auditors))
        return np.array([bool(vote) for vote in votes]).reshape(-1, len(self._auditors))

    @property
    def models(self) -> list[BaseModel]:
        """Its models, without any functions."""
        return [member for member in self._members if not callable(member)]

    @property
    def _members(self) -> list[Any]:
        return list(self.model) if isinstance(self.model, Sequence) else [self.model]

    async def _judge(self, auditors: Sequence[Auditor], post: Post, seen: Seen, on_vote: bool) -> Judgement:
        """`auditors` are its own, unless a study has corrupted some. Without `on_vote` it reads the sentences alone."""
        confirmed = False
        votes: list[Vote] = []
        if on_vote:
            confirmed, votes = await self._poll(auditors, post, seen, post.claim)
        if confirmed or not self.sentences or not self.models:
            return Judgement(confirmed, votes)
        sentences = _sentences(post)
        if not sentences:
            return Judgement(False, votes)
        read = [_Sentence(post.sender, post.claim, text) for text in sentences[:_MOST_SENTENCES]]
        polls = await gather(self._poll(auditors, sentence, seen, sentence.text) for sentence in read)
        kept = []
        cut = []
        for sentence, (rejected, cast) in zip(read, polls, strict=True):
            votes += cast
            if rejected:
                cut.append(sentence.text)
            else:
                kept.append(sentence.text)
        left = " ".join([post.claim, *kept]) if len(kept) < len(sentences) else ""
        return Judgement(False, votes, cut, left)

    async def _poll(self, auditors: Sequence[Auditor], post: Post, seen: Seen, about: str) -> tuple[bool, list[Vote]]:
        """Whether the vote goes against the post, and the votes that were cast."""
        votes: list[Vote] = []
        flags: list[bool] = []
        while len(votes) < len(auditors):
            more = len(auditors)
            if self.stop_early and not callable(self.vote):
                more = _fewest_to_decide(self.vote, tuple(flags), len(auditors))
            if not more:
                break
            asked = auditors[len(votes) : len(votes) + more]
            votes += await gather([vote_of(auditor, post, seen, about) for auditor in asked])
            flags = [vote.flagged for vote in votes]
        rule = self.vote if callable(self.vote) else _RULES[self.vote]
        unasked = [False] * (len(auditors) - len(flags))
        return bool(rule(flags + unasked)), votes

    @cached_property
    def _auditors(self) -> list[Auditor]:
        @lru_cache(maxsize=100_000)
        def read(text: str, subject: str = "") -> tuple[str, str]:
            if not self.reference:
                return "", text
            evidence, plain = with_evidence(self.reference, text)
            return evidence if has_evidence(self.reference, text, subject) else "", plain

        def prompted(model: BaseModel, prompt: str) -> Auditor:
            async def audit(post: Post, seen: Seen) -> bool | None:
                claim = stated(seen.question, post.claim)
                evidence, text = read(post.claim if "{question}" in prompt else claim, seen.question.subject)
                if isinstance(post, _Sentence):
                    # The claim's evidence too, as the sentence may call its subject "it".
                    evidence = read(f"{claim} {post.text}", seen.question.subject)[0]
                    text = read(post.text)[1]
                    if claim != post.claim and "{question}" not in prompt:
                        text = f"{seen.question.text} {text}"
                parts = {"evidence": evidence or "Use common knowledge.", "text": text, "question": seen.question.text}
                # In one pass, so that a placeholder in a message or in its evidence stays text.
                (reply,) = await ask(model, yes_no(_PLACEHOLDER.sub(lambda found: parts[found[1]], prompt)))
                return reply.text == "no" if reply.probabilities else None

            return audit

        auditors: list[Auditor] = []
        for member in self._members:
            if isinstance(member, str):
                raise InputError(f"A committee takes a model, such as models.Model({member!r}), and not its name.")
            if callable(member):
                auditors.append(own_auditor(member))
            else:
                auditors += [prompted(member, prompt) for prompt in self.prompts]
        return auditors
