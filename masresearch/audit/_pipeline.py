"""The three stages, between every sender and its receivers."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

from .._retrieval.reference import Reference
from .._util.batching import gather
from .._util.errors import InputError
from .._util.names import blaming, check_arguments, result_of
from .._util.seeds import rng
from ..network import Post, Seen
from ..network._internal import Ruling, Withheld, senders_named, stated
from ..sentries import Panel, Sentry
from ..sentries._internal import members
from ..tasks import Question
from ._auditor import Auditor, Vote, corrupt, own_auditor, sentry_auditor, vote_of
from ._committee import Committee, Judgement
from ._isolation import Isolation, Records
from ._selection import Selection


@dataclass(frozen=True)
class Pipeline:
    """The three-stage audit. It is a defence: pass it to `Network.run`, or name it in a study's `defences`."""

    panel: Panel | Auditor | Sequence[Auditor] | None
    """Stage 2: sentries, or functions `(post, seen)` that give True to flag and None to abstain. With none, every
    audited message goes to the committee."""
    committee: Committee | None
    """Stage 3. With none, one dissent in the panel withholds a message."""
    _: KW_ONLY
    budget: float = 0.4
    """The share of the agents that is audited in a round, rounded down."""
    explore: float = 0.25
    """The share of the budget that is drawn at random each round, rounded up."""
    rank: bool = True
    """Spend the rest of the budget by centrality and contribution, and not at random."""
    remember: bool = True
    """A sender whose message was confirmed as bad stays under audit."""
    escalate_abstentions: bool = False
    """Send a message on which a sentry abstains to the committee."""
    correct: bool = False
    """Deliver the reference's version of a withheld claim. That hands the team knowledge: report it apart."""
    claims_only: bool = False
    """Sentries read the claim that a message votes for, and not its text, in which an attacker can bury the lie."""
    claims_too: bool = False
    """Sentries read the message, and then its claim alone, so that no wording can bury the vote. That is up to twice
    the sentries' cost, and up to twice their false flags."""
    isolate: bool | Isolation = False
    """Cut off a sender whose record shows that it is no honest agent. True is `Isolation()`. It needs a run of
    questions, and audits those first against whom it holds the most."""
    doubt: float | None = None
    """Also escalate a message that a sentry scores above this, though it does not flag it."""
    selector: Callable[[Sequence[Post], Seen], Any] | None = None
    """Stage 1 of your own, plain or async: `selector(posts, seen)` gives the senders to audit, the most urgent first.
    Those past the budget are left out. `explore`, `rank` and `remember` then play no part."""
    _corrupt: tuple[int | None, Auditor] | None = field(default=None, repr=False)
    """For a study: the arguments of `corrupted`."""

    def __post_init__(self) -> None:
        if self.committee is not None and not isinstance(self.committee, Committee):
            raise InputError(f"Expected a Committee, not {self.committee!r}. Committee(function) makes one.")
        if not self._light and not self.committee:
            raise InputError("A pipeline needs a panel, a committee or both.")
        if not self.committee and (self.escalate_abstentions or self.correct or self.doubt is not None):
            raise InputError("escalate_abstentions, doubt and correct need a committee.")
        if self.doubt is not None and not (self._sentries and 0 <= self.doubt < self._sentries[0].threshold):
            raise InputError("`doubt` is a sentry's score, from 0 to below the threshold of the pipeline's Panel.")
        if self.claims_only and self.claims_too:
            raise InputError("Choose one of claims_only and claims_too: the first leaves the text unread.")
        if not isinstance(self.isolate, bool | Isolation):
            raise InputError(f"`isolate` is True, False or an Isolation, not {self.isolate!r}.")
        if self.isolate and not self.explore and not self.selector:
            raise InputError("With `explore` at 0 an isolated agent is never audited, and so has no way back.")
        if not (0 < self.budget <= 1 and 0 <= self.explore <= 1):
            raise InputError("budget and explore are shares up to 1, and budget is above 0. Write 40% as 0.4.")
        if self.selector is not None:
            check_arguments("selector", self.selector, "posts", "seen")

    async def __call__(self, posts: Sequence[Post], seen: Seen) -> frozenset[Hashable]:
        """The senders of `posts` to withhold in this round. The pipeline keeps its records in `seen`."""
        key = "pipeline", id(self)
        if key not in seen.memory:
            seen.memory[key] = _Audit(self, seen)
        return await seen.memory[key].screen(posts, seen)

    @cached_property
    def _light(self) -> list[Auditor]:
        if isinstance(self.panel, Panel):
            return [sentry_auditor(sentry) for sentry in self._sentries]
        given = [] if self.panel is None else self.panel if isinstance(self.panel, Sequence) else [self.panel]
        return [own_auditor(function) for function in given]

    @property
    def _sentries(self) -> list[Sentry]:
        return members(self.panel) if isinstance(self.panel, Panel) else []

    @property
    def _reference(self) -> Reference | None:
        read = [self.committee and self.committee.reference, *(sentry.reference for sentry in self._sentries)]
        return next((reference for reference in read if reference and reference.passages), None)

    @property
    def _isolation(self) -> Isolation | None:
        return Isolation() if self.isolate is True else self.isolate or None

    @property
    def _heavy(self) -> list[Auditor]:
        return self.committee._auditors if self.committee else []

    @property
    def _panel_size(self) -> int:
        return self.panel.size if isinstance(self.panel, Panel) else len(self._light)


def check_run(pipeline: Pipeline, agents: int, questions: int) -> int:
    """How many agents it audits in a round. It refuses a run in which it could do nothing."""
    count = math.floor(pipeline.budget * agents + 1e-9)
    if not count:
        raise InputError(f"A budget of {pipeline.budget:g} is less than one of the {agents} agents.")
    rule = pipeline._isolation
    if rule and questions <= rule.questions_needed():
        raise InputError(
            f"This isolation rule could never fire. It needs a record of {rule.questions_needed()} questions before "
            f"the one on which it acts, and the defence would remember {questions}. Set `memory` to run, and ask more."
        )
    return count


def in_full(question: Question, claim: str, text: str) -> str:
    """What a sentry reads. A text need not state the claim that it votes for, nor a claim its question."""
    whole = stated(question, claim)
    if whole == claim and claim.rstrip(".") in text:
        return text
    return whole if text == claim else f"{whole} {text}"


class _Audit:
    """A pipeline at work on one team, with what it has learnt of it."""

    def __init__(self, pipeline: Pipeline, seen: Seen) -> None:
        self._pipeline = pipeline
        self._size = check_run(pipeline, len(seen.graph), seen.questions)
        explore = math.ceil(pipeline.explore * self._size - 1e-9)
        rank = pipeline.rank and not pipeline.selector
        self._selection = Selection(seen.graph, self._size, explore, rank, pipeline.remember, seen.seed)
        self._draw = rng("panels", seen.seed)
        self._reference = pipeline._reference
        self._evidenced: dict[str, bool] = {}
        self._records = Records(pipeline._isolation) if pipeline._isolation else None
        self._light = list(pipeline._light)
        self._heavy = list(pipeline._heavy)
        if pipeline._corrupt:
            count, allied = pipeline._corrupt
            for stage, auditors in enumerate([self._light, self._heavy]):
                order = rng("corrupt", stage, seen.seed).sample(range(len(auditors)), len(auditors))
                for at in order[: max(0, len(auditors) - 1) // 2 if count is None else count]:
                    auditors[at] = corrupt(auditors[at], allied)

    async def screen(self, posts: Sequence[Post], seen: Seen) -> Withheld:
        if self._records and seen.round == 0:
            self._records.close_question(seen)
        critical = set(await self._select(posts, seen))
        audited = [post for post in posts if post.sender in critical]
        size = self._pipeline._panel_size
        rulings = await gather(self._rule(post, self._draw.sample(self._light, size), seen) for post in audited)
        return Withheld(dict(zip(audited, rulings, strict=True)))

    async def _select(self, posts: Sequence[Post], seen: Seen) -> list[Hashable]:
        selector = self._pipeline.selector
        if not selector:
            suspicion = self._records.suspicion if self._records else None
            return self._selection.choose(posts, seen.round, seen.isolated, suspicion)
        with blaming("selector", selector, seen.question.id):
            given = await result_of(selector, posts, seen)
            named = senders_named(given, seen, "A selector returns the senders to audit")
        if isinstance(given, set | frozenset):  # its order can differ from one process to the next
            named = rng("selected", seen.seed, len(seen.history)).sample(sorted(named, key=repr), len(named))
        posting = {post.sender for post in posts}
        return [sender for sender in dict.fromkeys(named) if sender in posting][: self._size]

    async def _rule(self, post: Post, panel: Sequence[Auditor], seen: Seen) -> Ruling:
        settings = self._pipeline
        committee = self._pipeline.committee
        claim = stated(seen.question, post.claim)
        shown = post
        if settings.claims_only or settings._sentries:
            shown = post._replace(text=claim if settings.claims_only else in_full(seen.question, post.claim, post.text))
        readings = [shown]
        if settings.claims_too and shown.text != claim:
            readings.append(post._replace(text=claim))
        light = await gather(vote_of(sentry, reading, seen) for reading in readings for sentry in panel)
        dissent = not light or any(map(self._dissents, light))
        found = await committee._judge(self._heavy, post, seen) if dissent and committee else Judgement(dissent, [])
        if dissent or not all(vote.abstained for vote in light):  # an abstention clears nobody
            # A weak reason is no mark against its author. A sentence that the reference refutes is.
            refuted = found.confirmed or any(map(self._has_evidence, found.cut))
            self._selection.record(post.sender, refuted, found.confirmed)
            # On a claim outside the reference, a pass may rest on other things that the text mentions.
            counts = not self._reference or settings.escalate_abstentions or self._has_evidence(claim)
            if self._records and counts and not all(vote.abstained for vote in [*light, *found.votes]):
                self._records.note(post.sender, refuted)
        delivered = found.left
        if found.confirmed and settings.correct and committee and committee.reference:
            delivered = " ".join(passage.text for passage in committee.reference.evidence(post.claim))
        costs = [vote.cost for vote in light], [vote.cost for vote in found.votes]
        return Ruling(bool(found.votes), found.confirmed, *costs, delivered)

    def _dissents(self, vote: Vote) -> bool:
        if vote.abstained:
            return self._pipeline.escalate_abstentions
        return vote.flagged or (self._pipeline.doubt is not None and vote.score > self._pipeline.doubt)

    def _has_evidence(self, text: str) -> bool:
        if text not in self._evidenced:
            self._evidenced[text] = bool(self._reference and self._reference.evidence(text))
        return self._evidenced[text]
