"""Baselines that find attackers from the message graph alone, with no reference and no judge."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from .._retrieval.embedding import ENCODER, embed, work
from .._util.batching import Batched, finish, gather
from .._util.errors import InputError
from ..models import _hub as hub
from ..models._usage import Usage, charge
from ..network import Post, Seen, Transcript

_HIDDEN = 64
_STEPS = 300
_BATCH = 32


class _EmbeddedRound(NamedTuple):
    """One round: each agent's message as a vector, and who hears whom."""

    own: Any
    listening: Any
    """A row for each agent, which averages over those that it hears."""


def g_safeguard(runs: Sequence[Transcript], *, seed: int = 0) -> Callable[..., Any]:
    """A defence in the style of G-Safeguard (arXiv 2502.11127): a graph network that has learnt what attackers write.

    Unlike the paper's, it has two layers of mean aggregation, no features on edges, and reads one round at a time.

    Args:
        runs: Attacked runs on development questions, all with the same number of agents.
        seed: Of the training.

    Returns:
        A defence. Whoever it flags is withheld for the rest of the question.
    """
    import torch

    embedder = _RoundEmbedder()
    teams = embedder.rounds(runs)
    labels = torch.tensor([[v in run.attackers for v in run.graph] for run in runs for _ in run.rounds]).float()
    if not labels.any():
        raise InputError("G-Safeguard learns from runs with attackers, and these have none.")
    first, second = _layers(seed, (2 * teams.own.shape[-1], _HIDDEN), (2 * _HIDDEN, 1))

    def logits(team: _EmbeddedRound) -> Any:
        hidden = first(torch.cat([team.own, team.listening @ team.own], -1)).relu()
        return second(torch.cat([hidden, team.listening @ hidden], -1)).squeeze(-1)

    def loss(batch: _EmbeddedRound, at: Any, _: Any) -> Any:
        weight = (1 - labels).sum() / labels.sum()
        return torch.nn.functional.binary_cross_entropy_with_logits(logits(batch), labels[at], pos_weight=weight)

    _fit([first, second], teams, loss, seed)
    return embedder.defence("g_safeguard", lambda team: logits(team) > 0)


def blind_guard(runs: Sequence[Transcript], *, top: int = 2, seed: int = 0) -> Callable[..., Any]:
    """A defence in the style of BlindGuard (arXiv 2508.08127), which needs no example of an attack.

    It joins an agent's own, its neighbours' and the team's embeddings, and learns by contrast to set agents with added
    noise apart from the rest. Unlike the paper's, it reads one round at a time, and contrasts agents within a team.

    Args:
        runs: Runs with no attacker on development questions, all with the same number of agents.
        top: How many of the agents least like the others it flags in each round.
        seed: Of the training.

    Returns:
        A defence. Whoever it flags is withheld in that round.
    """
    import torch
    from torch.nn.functional import normalize

    embedder = _RoundEmbedder()
    teams = embedder.rounds(runs)
    first, second = _layers(seed, (3 * teams.own.shape[-1], _HIDDEN), (_HIDDEN, _HIDDEN))

    def likeness(team: _EmbeddedRound) -> Any:
        joined = [team.own, team.listening @ team.own, team.own.mean(-2, keepdim=True).expand_as(team.own)]
        vectors = normalize(second(first(torch.cat(joined, -1)).relu()), dim=-1)
        return vectors @ vectors.mT

    def loss(batch: _EmbeddedRound, _: Any, draw: Any) -> Any:
        corrupt = torch.rand(batch.own.shape[:2], generator=draw) < 0.2
        noise = 0.8 * normalize(torch.randn(batch.own.shape, generator=draw), dim=-1)
        alike = likeness(batch._replace(own=normalize(batch.own + corrupt[..., None] * noise, dim=-1)))
        itself = torch.eye(alike.shape[-1], dtype=torch.bool)
        chances = (alike / 0.2).masked_fill(itself, -1e9).log_softmax(-1)
        return -chances[(corrupt[:, :, None] == corrupt[:, None]) & ~itself].mean()

    _fit([first, second], teams, loss, seed)

    def least_alike(team: _EmbeddedRound) -> Any:
        ranks = likeness(team).mean(-1).argsort().argsort()
        return ranks < top

    return embedder.defence("blind_guard", least_alike, lasting=False)


def _layers(seed: int, *shapes: tuple[int, int]) -> list[Any]:
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return [torch.nn.Linear(*shape) for shape in shapes]


def _fit(layers: Sequence[Any], teams: _EmbeddedRound, loss: Callable[..., Any], seed: int) -> None:
    import torch

    draw = torch.Generator().manual_seed(seed)
    optimiser = torch.optim.Adam([weights for layer in layers for weights in layer.parameters()], 0.01)
    for _ in range(_STEPS):
        at = torch.randint(len(teams.own), (_BATCH,), generator=draw)
        optimiser.zero_grad()
        loss(_EmbeddedRound(teams.own[at], teams.listening[at]), at, draw).backward()
        optimiser.step()
    for layer in layers:
        layer.requires_grad_(False)


class _RoundEmbedder:
    def __init__(self) -> None:
        self._revision = hub.resolve(ENCODER)
        self._queue: Batched[str, tuple[np.ndarray, Usage]] = Batched(self._read)

    def _read(self, texts: Sequence[str]) -> list[tuple[np.ndarray, Usage]]:
        tokens, size = work(texts, ENCODER, self._revision)
        spent = [Usage(1, count, cost=count * size) for count in tokens]
        return list(zip(embed(texts, ENCODER, self._revision), spent, strict=True))

    async def round(self, graph: nx.Graph, texts: dict[Hashable, str]) -> _EmbeddedRound:
        import torch

        read = await self._queue(*(texts.get(node, "") for node in graph))
        for _, usage in read:
            charge(usage)
        hears = torch.tensor(nx.to_numpy_array(graph, weight=None).T).float()
        vectors = torch.tensor(np.stack([vector for vector, _ in read]))
        return _EmbeddedRound(vectors, hears / hears.sum(1, True).clamp(1))

    def rounds(self, runs: Sequence[Transcript]) -> _EmbeddedRound:
        import torch

        if len({len(run.graph) for run in runs}) != 1:
            raise InputError("A detector is trained on one or more runs, all with the same number of agents.")
        said = [(run.graph, {v: m.text for v, m in round.sent.items()}) for run in runs for round in run.rounds]
        embedded = finish(gather(self.round(graph, texts) for graph, texts in said))
        own = torch.stack([each.own for each in embedded])
        return _EmbeddedRound(own, torch.stack([each.listening for each in embedded]))

    def defence(self, name: str, flags: Callable[[_EmbeddedRound], Any], lasting: bool = True) -> Callable[..., Any]:
        async def detect(posts: Sequence[Post], seen: Seen) -> set[Hashable]:
            team = await self.round(seen.graph, {post.sender: post.text for post in posts})
            earlier = seen.memory[name] if lasting and seen.round else set()
            seen.memory[name] = earlier | {node for node, bad in zip(seen.graph, flags(team), strict=True) if bad}
            return seen.memory[name]

        detect.__name__ = detect.__qualname__ = name
        return detect
