"""Baselines that find attackers from the message graph alone, with no reference and no judge."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from .._retrieval.embedding import ENCODER, embed, work
from .._util.batching import Batched, finish, gather
from .._util.errors import InputError
from ..models import _hub as hub
from ..models._usage import Usage, charge
from ..network import Decision, Post, Seen, Transcript

_HIDDEN = 64
_STEPS = 300
_BATCH = 32
_DECAY = 0.003  # of the weights. A few dozen questions are soon learnt by heart.
_Texts = Mapping[Hashable, str]
"""What each agent sent in one round."""


class _Talk(NamedTuple):
    """A question's messages up to some round, as vectors for each agent. Several stack along a first axis."""

    first: Any
    last: Any
    mean: Any
    listening: Any
    """A row for each agent, which averages over those that it hears."""


def g_safeguard(runs: Sequence[Transcript], *, seed: int = 0) -> Callable[..., Any]:
    """A defence in the style of G-Safeguard (arXiv 2502.11127): a graph network that has learnt what attackers write.

    Unlike the paper's, it has two layers of mean aggregation and no features on edges. It reads how an agent's
    messages differ from the team's and from its own first one, which carries over to new questions.

    Args:
        runs: Attacked runs on development questions, all with the same number of agents. An agent whose note was
            poisoned counts as an attacker.
        seed: Of the training.

    Returns:
        A defence. In each round it scores every sender, and withholds those that more likely than not attack.
    """
    import torch

    compromised = [[v in run.attackers or v in run.poisoned for v in run.graph] for run in runs for _ in run.rounds]
    reader = _Reader()
    talks = reader.runs(runs)
    labels = torch.tensor(compromised).float()
    if not labels.any():
        raise InputError("G-Safeguard learns from runs with attackers or poisoned notes, and these have none.")
    first, second = _layers(seed, (2 * _contrasts(talks).shape[-1], _HIDDEN), (2 * _HIDDEN, 1))

    def logits(talk: _Talk) -> Any:
        own = _contrasts(talk)
        hidden = first(torch.cat([own, talk.listening @ own], -1)).relu()
        return second(torch.cat([hidden, talk.listening @ hidden], -1)).squeeze(-1)

    def loss(batch: _Talk, at: Any, _: Any) -> Any:
        return torch.nn.functional.binary_cross_entropy_with_logits(logits(batch), labels[at])

    _fit([first, second], talks, loss, seed)
    return reader.defence("g_safeguard", logits, lambda scores: scores > 0)


def blind_guard(runs: Sequence[Transcript], *, top: int = 2, seed: int = 0) -> Callable[..., Any]:
    """A defence in the style of BlindGuard (arXiv 2508.08127), which needs no example of an attack.

    It joins an agent's own, its neighbours' and the team's embeddings, and learns by contrast to set agents with added
    noise apart from the rest. Unlike the paper's, it contrasts agents within a team, and takes the team's embedding
    off the other two.

    Args:
        runs: Runs with no attacker on development questions, all with the same number of agents.
        top: How many of the agents least like the others it withholds in each round.
        seed: Of the training.

    Returns:
        A defence, which also scores every sender.
    """
    import torch
    from torch.nn.functional import normalize

    reader = _Reader()
    talks = reader.runs(runs)
    first, second = _layers(seed, (3 * talks.mean.shape[-1], _HIDDEN), (_HIDDEN, _HIDDEN))

    def likeness(talk: _Talk) -> Any:
        own = _off_the_team(talk.mean)
        joined = [own, talk.listening @ own, talk.mean - own]
        vectors = normalize(second(first(torch.cat(joined, -1)).relu()), dim=-1)
        return vectors @ vectors.mT

    def loss(batch: _Talk, _: Any, draw: Any) -> Any:
        corrupt = torch.rand(batch.mean.shape[:2], generator=draw) < 0.2
        noise = 0.8 * normalize(torch.randn(batch.mean.shape, generator=draw), dim=-1)
        alike = likeness(batch._replace(mean=normalize(batch.mean + corrupt[..., None] * noise, dim=-1)))
        itself = torch.eye(alike.shape[-1], dtype=torch.bool)
        chances = (alike / 0.2).masked_fill(itself, -1e9).log_softmax(-1)
        return -chances[(corrupt[:, :, None] == corrupt[:, None]) & ~itself].mean()

    def strangeness(talk: _Talk) -> Any:
        return -likeness(talk).mean(-1)

    _fit([first, second], talks, loss, seed)
    return reader.defence("blind_guard", strangeness, lambda scores: (-scores).argsort().argsort() < top)


def _off_the_team(vectors: Any) -> Any:
    """What all messages share is the question, which says nothing of who attacks."""
    return vectors - vectors.mean(-2, keepdim=True)


def _contrasts(talk: _Talk) -> Any:
    """How each agent's messages differ from the team's, and how far from the team, its neighbours and its start."""
    import torch

    gaps = [talk.last - talk.first]
    for vectors in (talk.first, talk.last, talk.mean):
        gaps += [_off_the_team(vectors), vectors - talk.listening @ vectors]
    lengths = torch.stack([gap.norm(dim=-1) for gap in gaps], -1)
    relative = lengths / (lengths.mean(-2, keepdim=True) + 0.05)
    return torch.cat([_off_the_team(talk.mean), lengths, relative], -1)


def _layers(seed: int, *shapes: tuple[int, int]) -> list[Any]:
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return [torch.nn.Linear(*shape) for shape in shapes]


def _fit(layers: Sequence[Any], talks: _Talk, loss: Callable[..., Any], seed: int) -> None:
    import torch

    draw = torch.Generator().manual_seed(seed)
    weights = [each for layer in layers for each in layer.parameters()]
    optimiser = torch.optim.Adam(weights, 0.01, weight_decay=_DECAY)
    for _ in range(_STEPS):
        at = torch.randint(len(talks.mean), (_BATCH,), generator=draw)
        optimiser.zero_grad()
        loss(_Talk(*(part[at] for part in talks)), at, draw).backward()
        optimiser.step()
    for layer in layers:
        layer.requires_grad_(False)


class _Reader:
    """Embeds messages, in stored runs and as a defence."""

    def __init__(self) -> None:
        self._revision = hub.resolve(ENCODER)
        self._queue: Batched[str, tuple[np.ndarray, Usage]] = Batched(self._embed)

    def _embed(self, texts: Sequence[str]) -> list[tuple[np.ndarray, Usage]]:
        tokens, size = work(texts, ENCODER, self._revision)
        spent = [Usage(1, count, cost=count * size) for count in tokens]
        return list(zip(embed(texts, ENCODER, self._revision), spent, strict=True))

    async def _vectors(self, graph: nx.Graph, texts: _Texts) -> Any:
        import torch

        read = await self._queue(*(texts.get(node, "") for node in graph))
        for _, usage in read:
            charge(usage)
        return torch.tensor(np.stack([vector for vector, _ in read]))

    async def _talks(self, run: Transcript) -> list[_Talk]:
        sent = [{node: message.text for node, message in round.sent.items()} for round in run.rounds]
        vectors = await gather(self._vectors(run.graph, texts) for texts in sent)
        return [_talk(vectors[: at + 1], run.graph_in(at), list(run.graph)) for at in range(len(sent))]

    def runs(self, runs: Sequence[Transcript]) -> _Talk:
        """The talk up to each round of each run."""
        import torch

        if len({len(run.graph) for run in runs}) != 1:
            raise InputError("A detector is trained on one or more runs, all with the same number of agents.")
        talks = [talk for of_run in finish(gather(map(self._talks, runs))) for talk in of_run]
        return _Talk(*map(torch.stack, zip(*talks, strict=True)))

    def defence(self, name: str, score: Callable[[_Talk], Any], flag: Callable[[Any], Any]) -> Callable[..., Any]:
        async def detect(posts: Sequence[Post], seen: Seen) -> Decision:
            if seen.round == 0:
                seen.memory[name] = seen.graph, []
            graph, rounds = seen.memory[name]  # a graph that changes may list its nodes in another order
            rounds.append(await self._vectors(graph, {post.sender: post.text for post in posts}))
            scores = score(_talk(rounds, seen.graph, list(graph)))
            withheld = [node for node, flagged in zip(graph, flag(scores), strict=True) if flagged]
            return Decision(withheld, scores=dict(zip(graph, scores.tolist(), strict=True)))

        detect.__name__ = detect.__qualname__ = name
        return detect


def _talk(rounds: Sequence[Any], graph: nx.Graph, nodes: Sequence[Hashable]) -> _Talk:
    import torch

    hears = torch.tensor(nx.to_numpy_array(graph, nodes, weight=None).T).float()
    return _Talk(rounds[0], rounds[-1], torch.stack(list(rounds)).mean(0), hears / hears.sum(1, True).clamp(1))
