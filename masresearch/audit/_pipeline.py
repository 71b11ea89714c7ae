"""The three stages, between every sender and its receivers."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any

from .._retrieval.reference import Reference
from .._util.display import html_table
from .._util.errors import InputError
from .._util.names import blaming, check_arguments, result_of
from .._util.seeds import rng
from ..network import Decision, Post, Seen
from ..network._defence import senders_named
from ..network._records import Ruling
from ..sentries import Panel, Sentry
from ._committee import Auditor, Committee, own_auditor
from ._corruption import Corruption
from ._display import stages_of
from ._isolation import Isolation, TrackRecords
from ._peers import Peers
from ._selection import Selection
from ._stages import Auditors, Finding, Stages

_REFUTED = "its claim was refuted in another message"
_DISSENTS = "its sender is suspect, and nothing bears out its claim"
_UNCHECKED = "its sender is suspect, and nothing bears out its text"


@dataclass(frozen=True)
class Pipeline:
    """The three-stage audit. It is a defence: pass it to `Network.run`, or name it in a study's `defences`.

    Its defaults are the ones to use. The switches take a part out, to show what that part adds.
    """

    panel: Panel | Auditor | Sequence[Auditor] | None
    """Stage 2: sentries, or functions `(post, seen)` that give True to flag and None to abstain. With none, every
    audited message goes to the committee."""
    committee: Committee | None
    """Stage 3. With none, one dissent in the panel withholds a message. With neither stage, the peers judge alone."""
    _: KW_ONLY
    budget: float = 0.4
    """The share of the agents that is audited in a round, rounded down."""
    explore: float = 0.25
    """The share of the budget that is drawn at random each round, rounded up. Only this audits an isolated sender."""
    rank: bool = True
    """Spend the rest of the budget by centrality and contribution, and not at random."""
    remember: bool = True
    """A verdict on a claim holds for all who make it on that question, and senders have a record. Without this, each
    message is judged by itself, and `peers` and `isolate` play no part."""
    peers: bool = True
    """Where the auditors prove nothing, withhold the dissent of senders whose record sets them apart from the team."""
    isolate: bool | Isolation = True
    """Cut off a sender whom the audit refutes far more often than its teammates. True is `Isolation()`. Like `peers`,
    it acts where memory lasts through a run of questions."""
    correct: bool = False
    """Deliver the reference's version of a withheld claim. That hands the team knowledge: report it apart."""
    selector: Callable[[Sequence[Post], Seen], Any] | None = None
    """Stage 1 of your own, plain or async: `selector(posts, seen)` gives the senders to audit, the most urgent first.
    Those past the budget are left out. `explore` and `rank` then play no part."""
    _corruption: Corruption | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.committee is not None and not isinstance(self.committee, Committee):
            raise InputError(f"Expected a Committee, not {self.committee!r}. Committee(function) makes one.")
        if not (self._light or self.committee or (self.peers and self.remember)):
            raise InputError("A pipeline needs a panel, a committee or its peers.")
        if self.correct and not self.committee:
            raise InputError("`correct` needs a committee.")
        if not isinstance(self.isolate, bool | Isolation):
            raise InputError(f"`isolate` is True, False or an Isolation, not {self.isolate!r}.")
        if not (0 < self.budget <= 1 and 0 <= self.explore <= 1):
            raise InputError("budget and explore are shares up to 1, and budget is above 0. Write 40% as 0.4.")
        if self.selector is not None:
            check_arguments("selector", self.selector, "posts", "seen")

    async def __call__(self, posts: Sequence[Post], seen: Seen) -> Decision:
        """Which of the `posts` to withhold in this round. The pipeline keeps its records in `seen`."""
        return await at_work(self, seen).screen(posts, seen)

    def _repr_html_(self) -> str:
        return html_table("An audit pipeline", ["stage", "what it does"], stages_of(self))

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

    def corrupted(self, corruption: Corruption) -> "Pipeline":
        """A copy in which auditors side with the attackers, as `corruption` says. A study makes these."""
        fewest = min((len(stage) for stage in (self._light, self._heavy) if stage), default=0)
        if not 0 <= corruption.count <= fewest:
            raise InputError(f"corrupt is a count from 0 to the {fewest} auditors of a stage, not {corruption.count}.")
        return replace(self, _corruption=corruption)

    def check_run(self, agents: int, questions: int) -> None:
        """Raise `InputError` if it could do nothing in a run with so many `agents` and `questions`."""
        if not self._audited(agents):
            raise InputError(f"A budget of {self.budget:g} is less than one of the {agents} agents.")
        rule = self.isolate
        if isinstance(rule, Isolation) and questions <= rule.questions_needed():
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
        if not self.remember:
            return None
        return Isolation() if self.isolate is True else self.isolate or None

    @property
    def _panel_size(self) -> int:
        return self.panel.size if isinstance(self.panel, Panel) else len(self._light)


def _sentry_auditor(sentry: Sentry) -> Auditor:
    return lambda post, seen: sentry.ask(post.text)


def at_work(pipeline: Pipeline, seen: Seen) -> "PipelineAtWork":
    key = "pipeline", id(pipeline)
    if key not in seen.memory:
        seen.memory[key] = PipelineAtWork(pipeline, seen)
    return seen.memory[key]


class PipelineAtWork:
    """A pipeline at work on one team, with what it has learnt of it."""

    def __init__(self, pipeline: Pipeline, seen: Seen) -> None:
        pipeline.check_run(len(seen.graph), seen.questions)
        self._pipeline = pipeline
        self._size = pipeline._audited(len(seen.graph)) if pipeline._light or pipeline.committee else 0
        explore = math.ceil(pipeline.explore * self._size - 1e-9)
        self._selection = Selection(seen.graph, self._size, explore, pipeline.rank and not pipeline.selector, seen.seed)
        light = pipeline._light
        heavy = pipeline._heavy
        self.corrupt_share = 0.0
        if pipeline._corruption:
            light, heavy, self.corrupt_share = pipeline._corruption.of(light, heavy, seen.seed)
        committee = pipeline.committee
        sentries = isinstance(pipeline.panel, Panel)
        reference = pipeline.sentries[0].reference if sentries else pipeline.reference
        auditors = Auditors(light, pipeline._panel_size, sentries, heavy, committee, reference)
        # A function may judge a post by its sender or its text, so its verdict is none on the claim.
        functions = (light and not sentries) or (committee and committee.models != committee._members)
        shares = pipeline.remember and not functions
        self._stages = Stages(auditors, seen.seed, shares=shares, correct=pipeline.correct)
        self._peers = Peers(list(seen.graph), seen.seed)
        self.records = TrackRecords(pipeline._isolation) if pipeline._isolation else None
        self._rounds: list[Sequence[Post]] = []
        self._refuted: dict[Hashable, list[bool]] = defaultdict(list)

    async def screen(self, posts: Sequence[Post], seen: Seen) -> Decision:
        if seen.round == 0:
            self._close_question(seen)
        self._rounds.append(posts)
        critical = set(await self._select(posts, seen))
        findings = await self._stages.audit([post for post in posts if post.sender in critical], seen)
        consensus = self._peers.consensus(posts)
        rulings = {}
        for post in posts:
            ruling, refuted = findings.get(post) or self._unread(post, seen)
            if refuted is not None and self._pipeline.remember:
                self._refuted[post.sender].append(refuted)
            if self._pipeline.peers and post.sender in self._peers.suspects and not ruling.withheld:
                ruling = self._on_a_suspect(post, ruling, consensus)
            if post in findings or ruling.grounds:
                rulings[post] = ruling
        withheld = [post for post, ruling in rulings.items() if ruling.withheld]
        self._selection.record(frozenset(post.sender for post in withheld) | seen.isolated)
        return Decision(withheld, rulings=rulings)

    def _unread(self, post: Post, seen: Seen) -> Finding:
        """What the verdicts on other posts say of this one."""
        false = self._stages.settled.get(post.claim)
        if false:
            return Finding(Ruling(False, True, correction=self._stages.correction(post), grounds=_REFUTED), True)
        return Finding(Ruling(False, False), None if post.sender in seen.isolated else false)  # probation takes audits

    def _on_a_suspect(self, post: Post, ruling: Ruling, consensus: set[str]) -> Ruling:
        """Its vote passes if the audit or the team bears it out. Its text passes only an audit that had evidence."""
        proved = post.claim in self._stages.settled
        if not proved and post.claim not in consensus:
            return ruling._replace(withheld=True, correction="", grounds=_DISSENTS)
        if post.text == post.claim or (proved and (ruling.light or ruling.heavy)):
            return ruling
        return ruling._replace(correction=post.claim, grounds=_UNCHECKED)

    def _close_question(self, seen: Seen) -> None:
        if self._rounds and self._pipeline.remember:
            shares = {sender: fmean(verdicts) for sender, verdicts in self._refuted.items()}
            if self.records:
                self.records.close_question(shares, self._peers.team_rate(), seen)
            self._peers.close_question(self._rounds, shares, proved=bool(self._stages.settled))
        self._rounds = []
        self._refuted.clear()
        self._stages.open_question(seen.question)

    async def _select(self, posts: Sequence[Post], seen: Seen) -> list[Hashable]:
        """Stage 1: the senders to audit."""
        selector = self._pipeline.selector
        if not selector:
            settled = self._stages.settled
            return self._selection.choose(
                posts,
                seen.round,
                spared={post.sender for post in posts if settled.get(post.claim)} | seen.isolated,
                open={post.claim for post in posts if self._stages.could_settle(post, seen.question)},
                suspicion=self._suspicion,
            )
        with blaming("selector", selector, seen.question.id):
            given = await result_of(selector, posts, seen)
            named = senders_named(given, seen, "A selector returns the senders to audit")
        if isinstance(given, set | frozenset):  # its order can differ from one process to the next
            named = rng("selected", seen.seed, len(seen.history)).sample(sorted(named, key=repr), len(named))
        posting = {post.sender for post in posts}
        return [sender for sender in dict.fromkeys(named) if sender in posting][: self._size]

    def _suspicion(self, sender: Hashable) -> float:
        """By its record, and then by the question in hand."""
        verdicts = self._refuted.get(sender)
        return self._peers.suspicion(sender) + (fmean(verdicts) if verdicts else 0)
