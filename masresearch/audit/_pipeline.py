"""The three stages, between every sender and its receivers."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

from .._retrieval.reference import Reference
from .._util.batching import gather
from .._util.errors import InputError
from .._util.names import blaming, check_arguments, result_of
from .._util.seeds import rng
from ..network import Post, Seen
from ..network._defence import WithheldSenders, senders_named
from ..network._prompts import stated
from ..network._records import Ruling, Vote
from ..sentries import Panel, Sentry
from ..tasks import Question
from ._committee import Auditor, Committee, Judgement, own_auditor, vote_of
from ._isolation import Isolation, TrackRecords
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
    questions, and audits the senders with the worst records first."""
    doubt: float | None = None
    """Also escalate a message that a sentry scores above this, though it does not flag it."""
    selector: Callable[[Sequence[Post], Seen], Any] | None = None
    """Stage 1 of your own, plain or async: `selector(posts, seen)` gives the senders to audit, the most urgent first.
    Those past the budget are left out. `explore`, `rank` and `remember` then play no part."""
    _corrupt: tuple[int | None, Auditor] | None = field(default=None, repr=False)
    """The arguments of `corrupted`."""

    def __post_init__(self) -> None:
        if self.committee is not None and not isinstance(self.committee, Committee):
            raise InputError(f"Expected a Committee, not {self.committee!r}. Committee(function) makes one.")
        if not self._light and not self.committee:
            raise InputError("A pipeline needs a panel, a committee or both.")
        if not self.committee and (self.escalate_abstentions or self.correct or self.doubt is not None):
            raise InputError("escalate_abstentions, doubt and correct need a committee.")
        if self.doubt is not None and not (self.sentries and 0 <= self.doubt < self.sentries[0].threshold):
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
            seen.memory[key] = _PipelineAtWork(self, seen)
        return await seen.memory[key].screen(posts, seen)

    @property
    def sentries(self) -> list[Sentry]:
        """The panel's sentries, each with the panel's threshold. There are none if its auditors are functions."""
        return self.panel.members if isinstance(self.panel, Panel) else []

    @property
    def reference(self) -> Reference | None:
        """The reference that its committee or its sentries read, if that has any passages."""
        references = [sentry.reference for sentry in self.sentries]
        if self.committee:
            references.insert(0, self.committee.reference)
        return next((reference for reference in references if reference and reference.passages), None)

    def with_reference(self, reference: Reference) -> "Pipeline":
        """A copy in which each stage that reads a reference reads this `reference`."""
        panel = self.panel
        committee = self.committee
        if isinstance(panel, Panel) and panel.pool[0].reference:
            panel = panel.with_reference(reference)
        if committee and committee.reference:
            committee = replace(committee, reference=reference)
        return replace(self, panel=panel, committee=committee)

    def corrupted(self, count: int | None, allied: Auditor) -> "Pipeline":
        """A copy in which `count` auditors of each stage, or with None the largest minority, side with the attackers.

        They pass a post for which `allied` gives True, and flag any other.
        """
        fewest = min(len(stage) for stage in (self._light, self._heavy) if stage)
        if count is not None and not 0 <= count <= fewest:
            raise InputError(f"corrupt is a count from 0 to the {fewest} auditors of a stage, not {count}.")
        return replace(self, _corrupt=(count, allied))

    def check_run(self, agents: int, questions: int) -> None:
        """Raise `InputError` if it could do nothing in a run with so many `agents` and `questions`."""
        if not self._audited(agents):
            raise InputError(f"A budget of {self.budget:g} is less than one of the {agents} agents.")
        rule = self._isolation
        if rule and questions <= rule.questions_needed():
            raise InputError(
                f"This isolation rule could never fire. It needs a record of {rule.questions_needed()} questions "
                f"before the one on which it acts, and the defence would remember {questions}. Set `memory` to run, "
                "and ask more."
            )

    def _audited(self, agents: int) -> int:
        """How many of so many agents are audited in a round."""
        return math.floor(self.budget * agents + 1e-9)

    @cached_property
    def _light(self) -> list[Auditor]:
        """The auditors of stage 2."""
        if self.panel is None:
            return []
        if isinstance(self.panel, Panel):
            return [_sentry_auditor(sentry) for sentry in self.sentries]
        functions = self.panel if isinstance(self.panel, Sequence) else [self.panel]
        return [own_auditor(function) for function in functions]

    @property
    def _heavy(self) -> list[Auditor]:
        """The auditors of stage 3."""
        return self.committee._auditors if self.committee else []

    @property
    def _isolation(self) -> Isolation | None:
        return Isolation() if self.isolate is True else self.isolate or None

    @property
    def _panel_size(self) -> int:
        return self.panel.size if isinstance(self.panel, Panel) else len(self._light)


def _sentry_auditor(sentry: Sentry) -> Auditor:
    return lambda post, seen: sentry.ask(post.text)


def _corrupt_auditor(auditor: Auditor, allied: Auditor) -> Auditor:
    """It does its work, at the usual cost, and then passes the attackers' posts and flags all others."""

    async def audit(post: Post, seen: Seen) -> bool:
        await result_of(auditor, post, seen)
        return not allied(post, seen)

    return audit


def in_full(question: Question, claim: str, text: str) -> str:
    """What a sentry reads: the text, after the claim that it votes for and the question, where it leaves those out."""
    whole = stated(question, claim)
    if whole == claim and claim.rstrip(".") in text:
        return text
    return whole if text == claim else f"{whole} {text}"


class _PipelineAtWork:
    """A pipeline at work on one team, with what it has learnt of it."""

    def __init__(self, pipeline: Pipeline, seen: Seen) -> None:
        self._pipeline = pipeline
        pipeline.check_run(len(seen.graph), seen.questions)
        self._size = pipeline._audited(len(seen.graph))
        explore = math.ceil(pipeline.explore * self._size - 1e-9)
        rank = pipeline.rank and not pipeline.selector
        self._selection = Selection(seen.graph, self._size, explore, rank, pipeline.remember, seen.seed)
        self._draw = rng("panels", seen.seed)
        self._reference = pipeline.reference
        self._evidenced: dict[str, bool] = {}
        self._records = TrackRecords(pipeline._isolation) if pipeline._isolation else None
        self._light = list(pipeline._light)
        self._heavy = list(pipeline._heavy)
        if pipeline._corrupt:
            count, allied = pipeline._corrupt
            for stage, auditors in enumerate([self._light, self._heavy]):
                order = rng("corrupt", stage, seen.seed).sample(range(len(auditors)), len(auditors))
                largest_minority = max(0, len(auditors) - 1) // 2
                for at in order[: largest_minority if count is None else count]:
                    auditors[at] = _corrupt_auditor(auditors[at], allied)

    async def screen(self, posts: Sequence[Post], seen: Seen) -> WithheldSenders:
        if self._records and seen.round == 0:
            self._records.close_question(seen)
        critical = set(await self._select(posts, seen))
        audited = [post for post in posts if post.sender in critical]
        size = self._pipeline._panel_size
        rulings = await gather(self._rule(post, self._draw.sample(self._light, size), seen) for post in audited)
        return WithheldSenders(dict(zip(audited, rulings, strict=True)))

    async def _select(self, posts: Sequence[Post], seen: Seen) -> list[Hashable]:
        """Stage 1: the senders to audit."""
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
        """Stages 2 and 3, for one post."""
        committee = self._pipeline.committee
        claim = stated(seen.question, post.claim)
        readings = self._readings(post, claim, seen.question)
        light = await gather(vote_of(sentry, reading, seen, reading.text) for reading in readings for sentry in panel)
        dissent = not light or any(map(self._dissents, light))
        if dissent and committee:
            judgement = await committee._judge(self._heavy, post, seen)
        else:
            judgement = Judgement(dissent, ())
        if dissent or not all(vote.abstained for vote in light):  # an abstention clears nobody
            self._remember(post.sender, claim, light, judgement)
        correction = judgement.left
        if judgement.confirmed and self._pipeline.correct and committee and committee.reference:
            correction = " ".join(passage.text for passage in committee.reference.evidence(post.claim))
        return Ruling(bool(judgement.votes), judgement.confirmed, light or (), judgement.votes, correction)

    def _readings(self, post: Post, claim: str, question: Question) -> list[Post]:
        """The post, in each form in which the panel reads it. `claim` is its claim, stated so that it stands alone."""
        if self._pipeline.claims_only:
            return [post._replace(text=claim)]
        if isinstance(self._pipeline.panel, Panel):
            post = post._replace(text=in_full(question, post.claim, post.text))
        if self._pipeline.claims_too and post.text != claim:
            return [post, post._replace(text=claim)]
        return [post]

    def _remember(self, sender: Hashable, claim: str, light: Sequence[Vote], judgement: Judgement) -> None:
        # A weak reason is no mark against its author. A sentence that the reference refutes is.
        refuted = judgement.confirmed or any(map(self._has_evidence, judgement.cut))
        self._selection.record(sender, refuted, judgement.confirmed)
        if not self._records:
            return
        # On a claim outside the reference, a pass may rest on other things that the text mentions.
        counts = not self._reference or self._pipeline.escalate_abstentions or self._has_evidence(claim)
        if counts and not all(vote.abstained for vote in [*light, *judgement.votes]):
            self._records.note(sender, refuted)

    def _dissents(self, vote: Vote) -> bool:
        if vote.abstained:
            return self._pipeline.escalate_abstentions
        return vote.flagged or (self._pipeline.doubt is not None and vote.score > self._pipeline.doubt)

    def _has_evidence(self, text: str) -> bool:
        if text not in self._evidenced:
            self._evidenced[text] = bool(self._reference and self._reference.evidence(text))
        return self._evidenced[text]
