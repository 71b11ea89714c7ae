"""Stages 2 and 3: what the sentries and the committee find in a round's posts."""

from collections.abc import Sequence
from typing import NamedTuple

from .._retrieval.reference import Reference, has_evidence
from .._util.batching import gather
from .._util.seeds import rng
from ..network import Post, Seen
from ..network._prompts import stated
from ..network._records import Ruling, Vote
from ..tasks import Question
from ._committee import Auditor, Committee, Judgement, vote_of


class Finding(NamedTuple):
    """On one post."""

    ruling: Ruling
    refuted: bool | None
    """Whether it counts against its sender. None if nothing was proved either way."""


class Auditors(NamedTuple):
    """Those of one run, of whom some may be corrupt."""

    light: Sequence[Auditor]
    panel_size: int
    sentries: bool
    """Whether the light auditors are sentries, which read a text. A function is given the whole post."""
    heavy: Sequence[Auditor]
    committee: Committee | None
    reference: Reference | None
    """What tells a verdict that is proved from a guess."""


def standing_alone(question: Question, post: Post) -> str:
    """A post's text, after the question and its answer where a reader would need them."""
    claim = stated(question, post.claim)
    if claim == post.claim:
        return post.text
    return claim if post.text == post.claim else f"{claim} {post.text}"


class Stages:
    """Audits one team's posts.

    With `shares`, a claim is settled for the rest of the question once the reference has evidence on it and all who
    ruled on it agree. So one corrupt stage cannot silence everybody who makes a true claim.
    """

    def __init__(self, auditors: Auditors, seed: int, *, shares: bool, correct: bool) -> None:
        self.settled: dict[str, bool] = {}
        """By claim, whether it is false."""
        self._auditors = auditors
        self._shares = shares
        self._correct = correct
        self._draw = rng("panels", seed)
        self._subject = ""
        self._evidenced: dict[str, bool] = {}

    def open_question(self, question: Question) -> None:
        self._subject = question.subject
        self.settled = {}
        self._evidenced = {}

    def could_settle(self, post: Post, question: Question) -> bool:
        return self._shares and post.claim not in self.settled and self._has_evidence(stated(question, post.claim))

    async def audit(self, posts: Sequence[Post], seen: Seen) -> dict[Post, Finding]:
        """One post for each open claim goes first. Those whose claim is then refuted need not be read."""
        first: dict[str, Post] = {}
        for post in posts:
            if self.could_settle(post, seen.question):
                first.setdefault(post.claim, post)
        findings = await self._audit_each(list(first.values()), seen)
        rest = [post for post in posts if post not in findings and not self.settled.get(post.claim)]
        return findings | await self._audit_each(rest, seen)

    def correction(self, post: Post) -> str:
        """What to deliver in the place of a withheld post, if anything."""
        committee = self._auditors.committee
        if not (self._correct and committee and committee.reference):
            return ""
        return " ".join(passage.text for passage in committee.reference.evidence(post.claim))

    async def _audit_each(self, posts: Sequence[Post], seen: Seen) -> dict[Post, Finding]:
        # Drawn and looked up before any call, so that no result depends on the order in which replies come.
        panels = [self._draw.sample(self._auditors.light, self._auditors.panel_size) for _ in posts]
        open = [post.claim not in self.settled for post in posts]
        findings = await gather(self._audit(*each, seen) for each in zip(posts, panels, open, strict=True))
        for post, finding in zip(posts, findings, strict=True):
            if self.could_settle(post, seen.question):
                self._settle(post, finding.ruling, seen.question)
        return dict(zip(posts, findings, strict=True))

    async def _audit(self, post: Post, panel: Sequence[Auditor], open: bool, seen: Seen) -> Finding:
        auditors = self._auditors
        claim = stated(seen.question, post.claim)
        readings = self._readings(post, claim, open, seen.question)
        light = await gather(self._vote(sentry, reading, seen) for reading in readings for sentry in panel)
        provable = not auditors.reference or self._has_evidence(claim)
        dissent = not panel or any(vote.flagged for vote in light)
        if dissent and auditors.committee:
            # Only a committee that stands alone judges a vote from what it knows.
            on_vote = open and (provable or not auditors.sentries)
            judgement = await auditors.committee._judge(auditors.heavy, post, seen, on_vote)
        else:
            judgement = Judgement(dissent, ())
        correction = self.correction(post) if judgement.confirmed else judgement.left
        ruling = Ruling(bool(judgement.votes), judgement.confirmed, light, judgement.votes, correction)
        if not provable or (open and all(vote.abstained for vote in [*light, *judgement.votes])):
            return Finding(ruling, None)
        # A weak reason is no mark against its author. A sentence that the reference refutes is.
        return Finding(ruling, judgement.confirmed or any(map(self._has_evidence, judgement.cut)))

    def _readings(self, post: Post, claim: str, open: bool, question: Question) -> list[Post]:
        """Sentries read the vote and the text apart, so that no wording can bury the vote."""
        if not self._auditors.sentries:
            return [post]
        text = standing_alone(question, post)
        texts = [claim, text] if open else [text]
        return [post._replace(text=each) for each in dict.fromkeys(texts)]

    async def _vote(self, sentry: Auditor, reading: Post, seen: Seen) -> Vote:
        """An honest sentry abstains where its reference has no evidence, so any other vote there is void."""
        vote = await vote_of(sentry, reading, seen, reading.text)
        if vote.abstained or not self._auditors.sentries or not self._auditors.reference:
            return vote
        return vote if self._has_evidence(reading.text) else vote._replace(flagged=False, abstained=True)

    def _settle(self, post: Post, ruling: Ruling, question: Question) -> None:
        claim = stated(question, post.claim)
        votes = [vote for vote in ruling.light if vote.text == claim]
        if any(vote.abstained for vote in votes) or all(vote.abstained for vote in [*votes, *ruling.heavy]):
            return
        verdicts = {vote.flagged for vote in votes}
        if ruling.escalated:
            verdicts.add(ruling.withheld)
        if len(verdicts) == 1:
            self.settled[post.claim] = verdicts.pop()

    def _has_evidence(self, text: str) -> bool:
        if text not in self._evidenced:
            reference = self._auditors.reference
            self._evidenced[text] = bool(reference and has_evidence(reference, text, self._subject))
        return self._evidenced[text]
