"""A team on a graph."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import networkx as nx

from .._util.batching import finish, gather
from .._util.errors import InputError, unknown
from ..graphs._internal import check_f, warn_if_weak
from ..tasks import Task
from ._adversaries import argue
from ._defence import Defence
from ._role import Role
from ._run import Adversary, Protocol, Run
from ._transcript import Transcript

MEMORIES = ("question", "run")


@dataclass(frozen=True)
class Network:
    """A team on a graph. Studies make these; make one yourself to look at single transcripts."""

    graph: nx.Graph
    """Who hears whom. In a directed graph, an edge from u to v means that v hears u."""
    roles: Sequence[Role]
    """One for each node, in the graph's order."""
    protocol: Protocol
    """What an honest agent does with one round's messages."""
    _: KW_ONLY
    f: int = 0
    """The most Byzantine neighbours that an agent expects."""
    rounds: int = 6
    """For each question."""
    adversary: Adversary = argue
    """What the attackers send."""
    reasons: bool = True
    """Whether a message is a claim with a model-written reason, or the bare claim."""
    temperature: float = 0.1
    """Of the agents' answers."""
    seed: int = 0
    """Of every draw."""
    later: Sequence[nx.Graph] = ()
    """Graphs on the same nodes for the second round and on. After the last, the first comes again."""
    loss: float = 0.0
    """The chance that a message is lost, for each listener."""

    def __post_init__(self) -> None:
        if len(self.roles) != len(self.graph):
            raise InputError(f"The graph has {len(self.graph)} nodes, but there are {len(self.roles)} roles.")
        if all(role.attacks for role in self.roles):
            raise InputError("A network needs at least one honest agent.")
        if self.rounds < 1 or not self.temperature >= 0:
            raise InputError("A network needs 1 round or more, and a temperature of 0 or more.")
        if not callable(self.protocol):
            raise InputError(f"A protocol is a function, such as network.sac, not {self.protocol!r}.")
        if not 0 <= self.loss <= 1:
            raise InputError(f"`loss` is a chance from 0 to 1, not {self.loss}.")
        if any(set(graph) != set(self.graph) for graph in self.later):
            raise InputError("The graphs in `later` must have the nodes of the first.")
        check_f(len(self.graph), self.f)

    def run(self, task: Task, defence: Defence | None = None, *, memory: str | None = None) -> list[Transcript]:
        """Play every question of a task. A failed call raises `models.CallError`.

        Args:
            task: The questions, and the key that grades them.
            defence: An `audit.Pipeline`, or any function `(posts, seen)` that returns the senders to withhold.
            memory: With "run", agents and the defence keep their memory, so the questions come one by one. With
                "question", each starts afresh and all share batches. The default is "run" if there is a defence.

        Returns:
            A transcript for each question.
        """
        memory = memory or ("run" if defence else "question")
        if memory not in MEMORIES:
            raise unknown("memory", memory, MEMORIES)
        for graph in (self.graph, *self.later):
            warn_if_weak(graph, self.f)
        if memory == "question":
            return finish(gather(Run(self, defence, self.seed, 1).play(task, question) for question in task.questions))
        run = Run(self, defence, self.seed, len(task.questions))
        return [finish(run.play(task, question)) for question in task.questions]
