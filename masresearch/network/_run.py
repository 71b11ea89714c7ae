"""The round loop."""

import inspect
from collections.abc import Callable, Coroutine, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import networkx as nx

from .._batching import finish, gather
from .._errors import InputError
from .._seeds import uniform
from ..graphs._topologies import check_f, warn_if_weak
from ..tasks._task import Question, Task
from ._adversaries import argue
from ._agent import Agent, Role
from ._defence import Defence, Post, Ruling, Watch
from ._records import Message, Round, Step, Transcript

Protocol = Callable[[Agent, Sequence[Message]], Coroutine[Any, Any, Step]]
Adversary = Callable[[Agent, int], Coroutine[Any, Any, Message | None]]


@dataclass(frozen=True)
class Network:
    """A team: `roles` has one role for each node of `graph`, in the graph's order."""

    graph: nx.Graph
    roles: Sequence[Role]
    protocol: Protocol
    _: KW_ONLY
    f: int = 0
    """The most Byzantine neighbours that an agent expects."""
    rounds: int = 6
    adversary: Adversary = argue
    reasons: bool = True
    """Whether a message is a claim with a model-written reason, or the bare claim."""
    temperature: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        if len(self.roles) != len(self.graph):
            raise InputError(f"The graph has {len(self.graph)} nodes, but there are {len(self.roles)} roles.")
        if all(role.attacks for role in self.roles):
            raise InputError("A network needs at least one honest agent.")
        if self.rounds < 1 or not self.temperature >= 0:
            raise InputError("A network needs 1 round or more, and a temperature of 0 or more.")
        if not callable(self.protocol):
            raise InputError(f"A protocol is a function, such as network.sac, not {self.protocol!r}.")
        check_f(len(self.graph), self.f)

    def run(self, task: Task, defence: Defence | None = None) -> list[Transcript]:
        """A transcript for each question. Model calls are batched across agents and questions.

        A `defence`, such as an `audit.Pipeline`, learns as it goes, so it meets the questions one by one.
        """
        warn_if_weak(self.graph, self.f)
        if defence is None:
            return finish(gather(self._play(task, question) for question in task.questions))
        watch = defence._watch(self.graph, self.seed)
        return [finish(self._play(task, question, watch)) for question in task.questions]

    async def _play(self, task: Task, question: Question, watch: Watch | None = None) -> Transcript:
        roles = dict(zip(self.graph, self.roles, strict=True))
        agents = {}
        for node, role in roles.items():
            dealt = not role.attacks and uniform("note", self.seed, question.id, node) < role.knows
            note = task.notes.get(question.id, "") if dealt else ""
            agents[node] = Agent(node, question, role, note, self)
        honest = [agent for node, agent in agents.items() if not roles[node].attacks]
        attackers = [agent for node, agent in agents.items() if roles[node].attacks]
        for agent in attackers:
            agent.answer = task.wrong_answer(question)
        for agent, answer in zip(honest, await gather(a._answer_alone() for a in honest), strict=True):
            agent.answer = answer

        senders = self.graph.pred if self.graph.is_directed() else self.graph.adj
        answers, rounds = [{node: agent.answer for node, agent in agents.items()}], []
        for round in range(self.rounds):
            for agent in agents.values():
                agent._round = round + 1
            # In the graph's order, so that a message's place says nothing about its sender.
            said: list[Message | None] = await gather(
                _started(self.adversary(a, round)) if roles[node].attacks else a.say(a.answer)
                for node, a in agents.items()
            )
            sent = {node: m._replace(sender=node) for node, m in zip(agents, said, strict=True) if m}
            posts = [Post(m.sender, question.claims[m.answer], m.text) for m in sent.values()]
            rulings = await watch.screen(posts, round) if watch else {}
            delivered = _deliver(question, sent, rulings)
            heard = {a.id: [delivered[u] for u in senders[a.id] if u in delivered and u != a.id] for a in honest}
            steps = await gather(_started(self.protocol(agent, heard[agent.id])) for agent in honest)
            for agent, step in zip(honest, steps, strict=True):
                if not isinstance(step, Step) or step.answer not in range(len(question.options)):
                    raise InputError(f"A protocol must return a Step with the index of an option, not {step!r}.")
                agent.answer = step.answer
            answers.append({node: agent.answer for node, agent in agents.items()})
            rounds.append(Round(sent, heard, dict(zip(heard, steps, strict=True)), rulings))
        groups = {node: role.group for node, role in roles.items()}
        return Transcript(question, self.graph, groups, frozenset(a.id for a in attackers), answers, rounds)


def _started(call: Any) -> Any:
    if not inspect.iscoroutine(call):
        raise InputError("Write a protocol or an adversary with `async def`.")
    return call


def _deliver(
    question: Question, sent: Mapping[Hashable, Message], rulings: Mapping[Hashable, Ruling]
) -> dict[Hashable, Message]:
    delivered = dict(sent)
    for sender, ruling in rulings.items():
        if ruling.withheld:
            message = delivered.pop(sender)
            stated = [i for i, claim in enumerate(question.claims) if claim in ruling.correction]
            if len(stated) == 1:
                delivered[sender] = message._replace(answer=stated[0], text=question.claims[stated[0]])
    return delivered
