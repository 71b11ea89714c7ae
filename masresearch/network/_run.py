"""The round loop."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Coroutine, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import networkx as nx

from .._util.batching import gather
from .._util.errors import InputError
from .._util.names import blaming
from .._util.seeds import uniform
from ..models import Replay
from ..models._internal import Usage, metered
from ..tasks import Question, Task
from ..tasks._internal import grade, wrong_answers
from ._agent import Agent
from ._answer_set import AnswerSet
from ._attacker import Attacker
from ._defence import Defence, Seen
from ._delivery import Mail, addressed, is_option, screened
from ._records import Message, Round, Spent, Step
from ._transcript import Transcript

Protocol = Callable[[Agent, Sequence[Message]], Coroutine[Any, Any, Step]]
Adversary = Callable[[Attacker, int], Coroutine[Any, Any, Message | Mapping[Hashable, Message | None] | None]]


class _Neighbours(NamedTuple):
    graph: nx.Graph
    senders: dict[Hashable, list[Hashable]]
    listeners: dict[Hashable, list[Hashable]]


class Run:
    """A network at work, on one question after another. It holds all that lasts from one to the next."""

    def __init__(self, network: Any, defence: Defence | None, seed: int, questions: int) -> None:
        """`seed` is the defence's, and `questions` is how many will be played."""
        self._network = network
        self._design = defence
        self._played = 0
        self._defence = defence() if isinstance(defence, type) else defence
        self.seen = Seen(network.graph, seed, Question("", ""), questions=questions)
        self._memories: dict[Hashable, dict[Any, Any]] = defaultdict(dict)
        self._listed: _Neighbours | None = None
        self._arrived: dict[Hashable, dict[Hashable, bool]] = defaultdict(dict)

    async def play(self, task: Task, question: Question) -> Transcript:
        network = self._network
        answer_set = AnswerSet(question)
        roles = dict(zip(network.graph, network.roles, strict=True))
        agents: dict[Hashable, Agent] = {}
        for node, role in roles.items():
            dealt = not role.attacks and uniform("note", network.seed, question.id, node) < role.knows
            note = task.notes.get(question.id, "") if dealt else ""
            agents[node] = (Attacker if role.attacks else Agent)(node, answer_set, role, note, network)
            agents[node].memory = self._memories[node]
            agents[node].progress = self._played / self.seen.questions
        attackers = {node: agent for node, agent in agents.items() if isinstance(agent, Attacker)}
        honest = {node: agent for node, agent in agents.items() if node not in attackers}
        for attacker in attackers.values():
            attacker.defence = self._design
            attacker._arguments = {}
        seen = self.seen
        seen.question = question
        self._played = self._played + 1

        spent = [Spent(Usage(), Usage()) for _ in range(network.rounds + 1)]
        first = _begin(task, question, answer_set, list(honest.values()), list(attackers.values()), network.seed)
        await metered(first, spent[0].agents)
        answers = [{node: agent.answer for node, agent in agents.items()}]
        rounds = []
        isolated = []
        for round, usage in enumerate(spent[1:]):
            seen.round = round
            seen.graph = self._graph(round)
            for agent in agents.values():
                agent._round = round + 1
            rounds.append(await metered(self._round(seen, answer_set, honest, attackers, usage), usage.agents))
            answers.append({node: agent.answer for node, agent in agents.items()})
            isolated.append(frozenset(seen.isolated))

        grades = {
            at: grade(task, question, text) if answer_set.open else at == task.answers[question.id]
            for at, text in enumerate(answer_set.question.options)
        }
        right = frozenset(at for at in grades if grades[at])
        scores = [score for agent in honest.values() for score in agent._scores.values()]
        cut = [each for agent in honest.values() for each in agent._cut]
        refusals = [each for attacker in attackers.values() for each in attacker._arguments.values()]

        def lies(m: Message) -> bool:
            return m.answer not in right or m.text != attackers[m.sender]._texts.get(m.answer)

        return Transcript(
            answer_set.question,
            network.graph,
            {node: role.group for node, role in roles.items()},
            frozenset(attackers),
            answers,
            rounds,
            right=right,
            ungraded=frozenset(at for at in grades if grades[at] is None),
            scores=(scores.count(None), len(scores)),
            cut=(sum(cut), len(cut)),
            refusals=(sum(refusals), len(refusals)),
            lying=[frozenset(u for u in attackers if u in each.sent and lies(each.sent[u])) for each in rounds],
            isolated=isolated,
            spent=spent,
        )

    def _graph(self, round: int) -> nx.Graph:
        graphs = [self._network.graph, *self._network.later]
        graph = graphs[round % len(graphs)]
        if self.seen.added:
            graph = graph.copy()
            graph.add_edges_from([*self.seen.added, *((v, u) for u, v in self.seen.added)])
        return graph

    async def _round(
        self,
        seen: Seen,
        answer_set: AnswerSet,
        honest: Mapping[Hashable, Agent],
        attackers: Mapping[Hashable, Attacker],
        spent: Spent,
    ) -> Round:
        network = self._network
        id = answer_set.question.id
        mail = await self._post(seen.graph, seen.round, honest, attackers)
        passed = mail
        rulings = dict[Hashable, Any]()
        if self._defence:
            passed, rulings = await metered(screened(mail, answer_set.question, self._defence, seen), spent.auditors)

        def lost(u: Hashable, v: Hashable) -> bool:
            return uniform("loss", network.seed, id, seen.round, u, v) < network.loss

        if network.loss:
            passed = {u: {v: m for v, m in each.items() if not lost(u, v)} for u, each in passed.items()}
        senders = self._neighbours(seen.graph).senders
        heard = {v: [passed[u][v] for u in senders[v] if u != v and v in passed[u]] for v in honest}
        for u in attackers:
            self._arrived[u] = {v: passed[u].get(v) == lie for v, lie in mail[u].items() if v != u}
        with blaming("protocol", network.protocol, id):
            steps = await gather(_started(network.protocol(agent, heard[node])) for node, agent in honest.items())
            for agent, step in zip(honest.values(), steps, strict=True):
                if not isinstance(step, Step) or not (step.answer is None or is_option(step.answer, agent.question)):
                    raise InputError(f"A protocol must return a Step with the index of an option, not {step!r}.")
                agent.answer = None if step.answer is None else int(step.answer)
        sent = {u: next(iter(each.values())) for u, each in mail.items() if each}
        return Round(sent, heard, dict(zip(heard, steps, strict=True)), rulings)

    async def _post(
        self, graph: nx.Graph, round: int, honest: Mapping[Hashable, Agent], attackers: Mapping[Hashable, Attacker]
    ) -> Mail:
        """The honest agents speak, and then the attackers, who have heard them."""
        adversary = self._network.adversary
        (_, senders, listeners) = self._neighbours(graph)
        said = {m.sender: m for m in await gather(a.say(a.answer) for a in honest.values()) if m.answer is not None}
        for node, attacker in attackers.items():
            attacker.heard = [said[u] for u in senders[node] if u in said]
            attacker.arrived = self._arrived[node]
            attacker._listeners = {v: honest[v] for v in listeners[node] if v in honest}
        with blaming("adversary", adversary, next(iter(honest.values())).question.id):
            lies = await gather(_started(adversary(attacker, round)) for attacker in attackers.values())
            lied = {
                a.id: addressed(lie, a.id, a.listeners, a.question)
                for a, lie in zip(attackers.values(), lies, strict=True)
            }
        # In the graph's order, so that a message's place says nothing about its sender.
        return {
            u: dict.fromkeys([u, *listeners[u]], said[u]) if u in said else lied.get(u, {}) for u in self._network.graph
        }

    def _neighbours(self, graph: nx.Graph) -> _Neighbours:
        """As lists, which are read several times as fast as a graph's views."""
        if not self._listed or self._listed.graph is not graph:
            listeners = nx.to_dict_of_lists(graph)
            senders = {v: list(graph.pred[v]) for v in graph} if graph.is_directed() else listeners
            self._listed = _Neighbours(graph, senders, listeners)
        return self._listed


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
        attacker.answer = wrong[0]
        attacker.wrong = list(dict.fromkeys(wrong))
        attacker.allies = [other for other in attackers if other is not attacker]
        if isinstance(attacker._role.model, Replay):  # it can only send what some recorded model wrote
            attacker._texts = {answer: text for agent in honest for answer, text in agent._texts.items()}


def _started(call: Any) -> Any:
    if not inspect.iscoroutine(call):
        raise InputError("Write a protocol or an adversary with `async def`.")
    return call
