"""The three stages, between every sender and its receivers."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import networkx as nx

from .._retrieval.reference import Reference
from .._util.batching import gather
from .._util.errors import InputError
from .._util.seeds import rng
from ..network._internal import Post, Ruling
from ..sentries import Panel
from ..sentries._internal import panel_reading
from ._auditor import Auditor, sentries
from ._committee import Committee
from ._selection import Selection


@dataclass(frozen=True)
class Pipeline:
    """Pass one to `Network.run`. With no `panel` every audited message goes to the committee.

    With no `committee`, one sentry's dissent withholds a message.
    """

    panel: Panel | None
    committee: Committee | None
    _: KW_ONLY
    budget: float = 0.4
    """The share of the agents that is audited in a round, rounded down."""
    explore: float = 0.25
    """The share of the budget that is drawn at random each round, rounded up."""
    rank: bool = True
    """Fill the other seats by centrality and contribution, and not at random."""
    remember: bool = True
    """A sender whose message was confirmed as bad keeps a seat."""
    escalate_abstentions: bool = False
    correct: bool = False
    """Deliver the reference's version of a withheld claim. That hands the team knowledge: report it apart."""
    claims_only: bool = False
    """Sentries read the claim that a message votes for, and not its text, in which an attacker can bury the lie."""

    def __post_init__(self) -> None:
        if not self.panel and not self.committee:
            raise InputError("A pipeline needs a panel, a committee or both.")
        if not self.committee and (self.escalate_abstentions or self.correct):
            raise InputError("escalate_abstentions and correct need a committee.")
        if not (0 < self.budget <= 1 and 0 <= self.explore <= 1):
            raise InputError("budget and explore are shares up to 1, and budget is above 0. Write 40% as 0.4.")

    @property
    def _reference(self) -> Reference | None:
        if self.committee:
            return self.committee.reference
        return self.panel.pool[0].reference if self.panel else None

    def _reading(self, reference: Reference) -> "Pipeline":
        committee = self.committee and replace(self.committee, reference=reference)
        return replace(self, panel=self.panel and panel_reading(self.panel, reference), committee=committee)

    def _watch(self, graph: nx.Graph, seed: int) -> "_Watch":
        return _Watch(self, graph, seed)


class _Watch:
    def __init__(self, pipeline: Pipeline, graph: nx.Graph, seed: int) -> None:
        self._pipeline = pipeline
        size = math.floor(pipeline.budget * len(graph) + 1e-9)
        if not size:
            raise InputError(f"A budget of {pipeline.budget:g} is less than one of the {len(graph)} agents.")
        explore = math.ceil(pipeline.explore * size - 1e-9)
        self._selection = Selection(graph, size, explore, pipeline.rank, pipeline.remember, seed)
        self._draw = rng("panels", seed)
        self.light: list[Auditor] = sentries(pipeline.panel) if pipeline.panel else []
        self.heavy: list[Auditor] = list(pipeline.committee._auditors) if pipeline.committee else []

    async def screen(self, posts: Sequence[Post], round: int) -> dict[int, Ruling]:
        critical = self._selection.choose(posts, round)
        audited = {at: post for at, post in enumerate(posts) if post.sender in critical}
        size = self._pipeline.panel.size if self._pipeline.panel else 0
        rulings = await gather(self._audit(post, self._draw.sample(self.light, size)) for post in audited.values())
        return dict(zip(audited, rulings, strict=True))

    async def _audit(self, post: Post, panel: Sequence[Auditor]) -> Ruling:
        settings = self._pipeline
        shown = post._replace(text=post.claim) if settings.claims_only else post
        light = await gather(sentry(shown) for sentry in panel)
        dissent = not light or any(v.flagged or (v.abstained and settings.escalate_abstentions) for v in light)
        heavy = await gather(auditor(post) for auditor in self.heavy) if dissent else []
        confirmed = 2 * sum(vote.flagged for vote in heavy) > len(heavy) if heavy else dissent
        if dissent or not all(vote.abstained for vote in light):  # an abstention clears nobody
            self._selection.record(post.sender, confirmed)
        correction = ""
        if confirmed and settings.correct and settings.committee:
            correction = " ".join(passage.text for passage in settings.committee.reference.evidence(post.claim))
        return Ruling(bool(heavy), confirmed, [v.cost for v in light], [v.cost for v in heavy], correction)
