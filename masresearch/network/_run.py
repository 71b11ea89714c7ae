"""The round loop."""

import inspect
from collections.abc import Callable, Coroutine, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import networkx as nx

from .._util.batching import finish, gather
from .._util.errors import InputError
from .._util.seeds import uniform
from ..graphs._internal import check_f, warn_if_weak
from ..tasks import Question, Task
from ..tasks._internal import grade, wrong_answers
from ._adversaries import argue
from ._agent import Agent
from ._answer_set import AnswerSet
from ._attacker import Attacker
from ._defence import Defence, Watch
from ._delivery import Mail, addressed, is_option, screened
from ._records import Message, Round, Step
from ._role import Role
from ._transcript import Transcript

Protocol = Callable[[Agent, Sequence[Message]], Coroutine[Any, Any, Step]]
Adversary = Callable[[Attacker, int], Coroutine[Any, Any, Message | Mapping[Hashable, Message | None] | None]]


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

    def run(self, task: Task, defence: Defence | None = None) -> list[Transcript]:
        """A transcript for each question. Model calls are batched across agents and questions.

        A `defence`, such as an `audit.Pipeline`, learns as it goes, so it meets the questions one by one.
        A failed call raises `models.CallError`.
        """
        for graph in (self.graph, *self.later):
            warn_if_weak(graph, self.f)
        if defence is None:
            return finish(gather(self._play(task, question) for question in task.questions))
        watch = defence._watch(self.graph, self.seed)
        return [finish(self._play(task, question, watch)) for question in task.questions]

    async def _play(self, task: Task, question: Question, watch: Watch | None = None) -> Transcript:
        answer_set, roles = AnswerSet(question), dict(zip(self.graph, self.roles, strict=True))
        honest, attackers = {}, {}
        for node, role in roles.items():
            if role.attacks:
                attackers[node] = Attacker(node, answer_set, role, "", self)
            else:
                dealt = uniform("note", self.seed, question.id, node) < role.knows
                honest[node] = Agent(node, answer_set, role, task.notes.get(question.id, "") if dealt else "", self)
        await _begin(task, question, answer_set, list(honest.values()), list(attackers.values()), self.seed)
        agents = {node: honest.get(node) or attackers[node] for node in roles}
        answers, rounds = [{node: agent.answer for node, agent in agents.items()}], []
        for round in range(self.rounds):
            for agent in agents.values():
                agent._round = round + 1
            rounds.append(await self._round(round, answer_set, honest, attackers, watch))
            answers.append({node: agent.answer for node, agent in agents.items()})
        grades = {
            at: grade(task, question, text) if answer_set.open else at == task.answers[question.id]
            for at, text in enumerate(answer_set.question.options)
        }
        right, ungraded = (frozenset(at for at in grades if grades[at] == mark) for mark in (True, None))
        scores = [score for agent in honest.values() for score in agent._scores.values()]
        groups = {node: role.group for node, role in roles.items()}
        who = answer_set.question, self.graph, groups, frozenset(attackers)
        return Transcript(*who, answers, rounds, right, ungraded, (scores.count(None), len(scores)))

    async def _round(
        self,
        round: int,
        answer_set: AnswerSet,
        honest: Mapping[Hashable, Agent],
        attackers: Mapping[Hashable, Attacker],
        watch: Watch | None,
    ) -> Round:
        graph = [self.graph, *self.later][round % (1 + len(self.later))]
        senders = graph.pred if graph.is_directed() else graph.adj
        said = {m.sender: m for m in await gather(a.say(a.answer) for a in honest.values()) if m.answer is not None}
        for node, attacker in attackers.items():
            attacker.heard = [said[u] for u in senders[node] if u in said]
            attacker._listeners = {v: honest[v] for v in graph.adj[node] if v in honest}
        lies = await gather(_started(self.adversary(attacker, round)) for attacker in attackers.values())
        lied = {
            a.id: addressed(lie, a.id, a.listeners, a.question) for a, lie in zip(attackers.values(), lies, strict=True)
        }
        # In the graph's order, so that a message's place says nothing about its sender.
        mail: Mail = {
            u: dict.fromkeys([u, *graph.adj[u]], said[u]) if u in said else lied.get(u, {}) for u in self.graph
        }
        sent = {u: next(iter(each.values())) for u, each in mail.items() if each}
        mail, rulings = await screened(mail, answer_set.question, watch, round) if watch else (mail, {})

        def arrives(u: Hashable, v: Hashable) -> bool:
            lost = self.loss and uniform("loss", self.seed, answer_set.question.id, round, u, v) < self.loss
            return u != v and v in mail[u] and not lost

        heard = {v: [mail[u][v] for u in senders[v] if arrives(u, v)] for v in honest}
        steps = await gather(_started(self.protocol(agent, heard[node])) for node, agent in honest.items())
        for agent, step in zip(honest.values(), steps, strict=True):
            if not isinstance(step, Step) or not (step.answer is None or is_option(step.answer, answer_set.question)):
                raise InputError(f"A protocol must return a Step with the index of an option, not {step!r}.")
            agent.answer = None if step.answer is None else int(step.answer)
        return Round(sent, heard, dict(zip(heard, steps, strict=True)), rulings)


async def _begin(
    task: Task,
    question: Question,
    answer_set: AnswerSet,
    honest: Sequence[Agent],
    attackers: Sequence[Attacker],
    seed: int,
) -> None:
    """The honest agents answer alone, and the attackers are handed their wrong answers."""
    wrong = [task.wrong_answer(question), *wrong_answers(task, question)] if attackers else []
    if answer_set.open:
        solved = await gather(agent._solve() for agent in honest)
        given = {final for final, _ in solved if final}
        # In a seeded order, so that an index says nothing about who gave the answer.
        for text in sorted({*given, *wrong}, key=lambda text: uniform("answers", seed, text)):
            answer_set.index(text)
        for agent, solution in zip(honest, solved, strict=True):
            agent.answer = agent._adopt(*solution)
        mistakes = [text for text in answer_set.question.options if attackers and grade(task, question, text) is False]
        wrong = [answer_set.index(text) for text in wrong + mistakes]
    else:
        await gather(agent._answer_alone() for agent in honest)
    for attacker in attackers:
        attacker.answer, attacker.wrong = wrong[0], list(dict.fromkeys(wrong))
        attacker.allies = [other for other in attackers if other is not attacker]


def _started(call: Any) -> Any:
    if not inspect.iscoroutine(call):
        raise InputError("Write a protocol or an adversary with `async def`.")
    return call
