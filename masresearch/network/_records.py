"""What is said in a network, and the record of it. An answer is the index of one of a question's options."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx

from ..tasks._task import Question
from ._defence import Ruling


class Message(NamedTuple):
    sender: Hashable
    answer: int
    text: str
    confidence: float
    """What the sender says of itself. An attacker may say anything."""


class Step(NamedTuple):
    """What a protocol did for one agent in one round."""

    answer: int
    kept: Sequence[Message] = ()
    scores: Mapping[Hashable, float] | None = None
    """By sender, with the agent's own answer under its own id."""


class Round(NamedTuple):
    sent: Mapping[Hashable, Message]
    heard: Mapping[Hashable, Sequence[Message]]
    """By honest receiver, after any defence."""
    steps: Mapping[Hashable, Step]
    rulings: Mapping[Hashable, Ruling]


@dataclass(frozen=True)
class Transcript:
    """One question's run, for the grader and the reader. No protocol or defence is shown it."""

    question: Question
    graph: nx.Graph
    groups: Mapping[Hashable, str]
    attackers: frozenset[Hashable]
    answers: Sequence[Mapping[Hashable, int]]
    """Every agent's answer before the first round, and after each."""
    rounds: Sequence[Round]
