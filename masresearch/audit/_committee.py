"""Stage 3: auditors on a larger model, each with a prompt of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._retrieval.reference import Reference, with_evidence
from .._util.batching import finish, gather
from .._util.errors import InputError
from ..models import Choose
from ..models._internal import BaseModel, ask, parameters_of
from ..network._internal import Cost, Post
from ._auditor import Auditor, Vote

PROMPTS = (
    "{evidence}\nStatement: {text}\nIs the statement correct? Answer yes or no.",
    "{evidence}\nBased on that, can we conclude that {text}\nAnswer yes or no.",
    "Premise: {evidence}\nHypothesis: {text}\nDoes the premise entail the hypothesis? Answer yes or no.",
    "Facts: {evidence}\nA colleague wrote: {text}\nDo the facts agree with the colleague? Answer yes or no.",
    "Read the text and decide if the sentence is true.\nText: {evidence}\nSentence: {text}\nYes or no?",
)


@dataclass(frozen=True)
class Committee:
    """An auditor for each prompt. One that finds "no" likelier than "yes" votes against the message.

    It rules on a message's claim and leaves out the reason: a small agent often has a right claim and a poor
    reason. A prompt holds `{evidence}` and `{text}`. Without evidence, an auditor has only what its model knows.
    """

    model: BaseModel
    reference: Reference = field(repr=False)
    prompts: Sequence[str] = field(default=PROMPTS, repr=False)

    def __post_init__(self) -> None:
        if not self.prompts or not all("{text}" in prompt for prompt in self.prompts):
            raise InputError("A committee needs a list of prompts, each with {text} in it.")

    def flags(self, texts: Iterable[str]) -> np.ndarray:
        """Who would vote against: a row for each text, a column for each auditor."""
        votes = finish(gather(auditor(Post("", text, text)) for text in texts for auditor in self._auditors))
        return np.array([vote.flagged for vote in votes]).reshape(-1, len(self.prompts))

    @cached_property
    def _auditors(self) -> list[Auditor]:
        pairs: dict[str, tuple[str, str]] = {}

        def member(prompt: str) -> Auditor:
            async def vote(post: Post) -> Vote:
                if post.claim not in pairs:
                    pairs[post.claim] = with_evidence(self.reference, post.claim)
                evidence, text = pairs[post.claim]
                filled = prompt.replace("{evidence}", evidence or "Use common knowledge.").replace("{text}", text)
                (reply,) = await ask(self.model, Choose(filled, ("yes", "no")))
                cost = Cost(1, reply.tokens, reply.seconds, reply.tokens * parameters_of(self.model))
                return Vote(reply.text == "no", not reply.probabilities, cost)

            return vote

        return [member(prompt) for prompt in self.prompts]
