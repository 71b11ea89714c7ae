"""A team on a graph, and the loop that plays its rounds."""

import inspect
import math
from collections import defaultdict
from collections.abc import Callable, Coroutine, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

import networkx as nx

from .._util.batching import finish, gather
from .._util.errors import InputError, unknown
from .._util.names import blaming
from .._util.seeds import uniform
from ..graphs._topologies import check_f, warn_if_weak
from ..models import Replay
from ..models._usage import Usage, metered
from ..tasks import Question, Task
from ..tasks._task import grade, wrong_answers
from ._agent import Agent, AnswerSet, Role
from ._attacker import Attacker, argue
from ._defence import Defence, Seen, screen
from ._records import Message, Round, Ruling, Spent, Step
from ._transcript import Transcript

Protocol = Callable[[Agent, Sequence[Message]], Coroutine[Any, Any, Step]]
Adversary = Callable[[Attacker, int], Coroutine[Any, Any, Message | Mapping[Hashable, Message | None] | None]]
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


class Run:
    """A network at work, on one question after another. It holds all that lasts from one to the next."""

    def __init__(self, network: Network, defence: Defence | None, seed: int, questions: int) -> None:
        """`seed` is the defence's, and `questions` is how many will be played."""
        self.network = network
        self.design = defence
        self.defence = defence() if isinstance(defence, type) else defence
        self.seen = Seen(network.graph, seed, Question("", ""), questions=questions)
        self.played = 0
        self.memories: dict[Hashable, dict[Any, Any]] = defaultdict(dict)
        self.arrived: dict[Hashable, dict[Hashable, bool]] = defaultdict(dict)
        """By attacker and listener, whether its last message arrived unchanged."""
        # The graph's neighbours as tuples, which are read several times as fast as its views.
        self.senders: dict[Hashable, tuple[Hashable, ...]] = {}
        self.listeners: dict[Hashable, tuple[Hashable, ...]] = {}
        self._listed: nx.Graph | None = None

    async def play(self, task: Task, question: Question) -> Transcript:
        play = _Play(self, task, question)
        self.seen.question = question
        self.played += 1
        spent = [Spent(Usage(), Usage()) for _ in range(self.network.rounds + 1)]
        await metered(play.begin(), spent[0].agents)
        answers = [play.answers()]
        rounds = []
        isolated = []
        cut_off = frozenset[Hashable]()
        for round, usage in enumerate(spent[1:]):
            self._open_round(round)
            rounds.append(await metered(play.round(round, usage.auditors), usage.agents))
            answers.append(play.answers())
            if cut_off != self.seen.isolated:
                cut_off = frozenset(self.seen.isolated)
            isolated.append(cut_off)
        for attacker in play.attackers.values():
            attacker.allies = ()  # they refer to each other, which would keep all agents in memory
        return play.transcript(answers, rounds, isolated, spent)

    def _open_round(self, round: int) -> None:
        graphs = [self.network.graph, *self.network.later]
        graph = graphs[round % len(graphs)]
        if self.seen.added:
            graph = graph.copy()
            graph.add_edges_from(self.seen.added)
            graph.add_edges_from((v, u) for u, v in self.seen.added)
        self.seen.round = round
        self.seen.graph = graph
        if graph is not self._listed:
            self._listed = graph
            self.listeners = _neighbours(graph)
            self.senders = _neighbours(graph.reverse(copy=False)) if graph.is_directed() else self.listeners


class _Play:
    """The agents of a run, at work on one question."""

    def __init__(self, run: Run, task: Task, question: Question) -> None:
        self.run = run
        self.network = run.network
        self.task = task
        self.question = question
        self.answer_set = AnswerSet(question)
        self.agents: dict[Hashable, Agent] = {}
        self.honest: dict[Hashable, Agent] = {}
        self.attackers: dict[Hashable, Attacker] = {}
        for node, role in zip(self.network.graph, self.network.roles, strict=True):
            agent: Agent
            if role.attacks:
                agent = Attacker(node, self.answer_set, role, "", self.network)
                agent.defence = run.design
                agent._refused = {}
                self.attackers[node] = agent
            else:
                dealt = uniform("note", self.network.seed, question.id, node) < role.knows
                note = task.notes.get(question.id, "") if dealt else ""
                agent = Agent(node, self.answer_set, role, note, self.network)
                self.honest[node] = agent
            agent.memory = run.memories[node]
            agent.progress = run.played / run.seen.questions
            self.agents[node] = agent

    def answers(self) -> dict[Hashable, int | None]:
        return {node: agent.answer for node, agent in self.agents.items()}

    async def begin(self) -> None:
        """The honest agents answer alone, and the attackers are handed their wrong answers."""
        wrong = []
        if self.attackers:
            wrong = [self.task.wrong_answer(self.question), *wrong_answers(self.task, self.question)]
        if self.answer_set.open:
            wrong = await self._solve(wrong)
        else:
            await gather(agent._answer_alone() for agent in self.honest.values())
        for attacker in self.attackers.values():
            attacker.answer = wrong[0]
            attacker.wrong = list(dict.fromkeys(wrong))
            attacker.allies = [other for other in self.attackers.values() if other is not attacker]
            if isinstance(attacker._role.model, Replay):  # it can only send what some recorded model wrote
                for agent in self.honest.values():
                    attacker._texts.update(agent._texts)

    async def _solve(self, wrong: list[str]) -> list[int]:
        """The honest agents answer an open question. Gives the indices of `wrong`, and of their own mistakes."""
        solutions = await gather(agent._solve() for agent in self.honest.values())
        given = {final for final, _ in solutions if final}
        # In a seeded order, so that an index says nothing about who gave the answer.
        for text in sorted({*given, *wrong}, key=lambda text: uniform("answers", self.network.seed, text)):
            self.answer_set.index(text)
        for agent, solution in zip(self.honest.values(), solutions, strict=True):
            agent.answer = agent._adopt(*solution)
        if not self.attackers:
            return []
        options = self.answer_set.question.options
        mistakes = [text for text in options if grade(self.task, self.question, text) is False]
        return [self.answer_set.index(text) for text in wrong + mistakes]

    async def round(self, round: int, by_auditors: Usage) -> Round:
        """The honest agents speak, then the attackers. What passes the defence is heard, and the protocol runs."""
        for agent in self.agents.values():
            agent._round = round + 1
        messages = await gather(agent.say(agent.answer) for agent in self.honest.values())
        said = {message.sender: message for message in messages if message.answer is not None}
        lies = await self._attack(said, round)
        # In the graph's order, so that a message's place says nothing about its sender.
        sent = {}
        distinct = []
        for node in self.agents:
            if node in said:
                sent[node] = said[node]
                distinct.append(said[node])
            elif lies.get(node):
                sent[node] = next(iter(lies[node].values()))
                distinct += lies[node].values()
        delivered = None
        rulings: dict[Hashable, Ruling] = {}
        if self.run.defence:
            screening = screen(distinct, self.answer_set.question, self.run.defence, self.run.seen)
            delivered, rulings = await metered(screening, by_auditors)
        heard = self._deliver(said, lies, delivered, round)
        return Round(sent, heard, await self._follow_protocol(heard), rulings)

    async def _attack(self, said: Mapping[Hashable, Message], round: int) -> dict[Hashable, dict[Hashable, Message]]:
        """What the attackers send, by sender and then by listener. They have heard their honest neighbours."""
        if not self.attackers:
            return {}
        for node, attacker in self.attackers.items():
            attacker.heard = [said[sender] for sender in self.run.senders[node] if sender in said]
            attacker.arrived = self.run.arrived[node]
            attacker._listeners = {to: self.honest[to] for to in self.run.listeners[node] if to in self.honest}
        adversary = self.network.adversary
        attackers = self.attackers.values()
        with blaming("adversary", adversary, self.question.id):
            results = await gather(_started(adversary(attacker, round)) for attacker in attackers)
            return {each.id: _addressed(result, each) for each, result in zip(attackers, results, strict=True)}

    def _deliver(
        self,
        said: Mapping[Hashable, Message],
        lies: Mapping[Hashable, Mapping[Hashable, Message]],
        delivered: Mapping[Message, Message | None] | None,
        round: int,
    ) -> dict[Hashable, list[Message]]:
        """What each honest agent hears. `delivered` is what a defence made of each message, if there is a defence."""
        loss = self.network.loss

        def arriving(message: Message | None, listener: Hashable) -> Message | None:
            if message and delivered is not None:
                message = delivered[message]
            if message and loss:
                draw = uniform("loss", self.network.seed, self.question.id, round, message.sender, listener)
                return None if draw < loss else message
            return message

        for sender, by_listener in lies.items():
            self.run.arrived[sender] = {to: arriving(lie, to) == lie for to, lie in by_listener.items() if to != sender}
        heard = {}
        for listener in self.honest:
            inbox = []
            for sender in self.run.senders[listener]:
                message = lies[sender].get(listener) if sender in lies else said.get(sender)
                if loss or delivered:
                    message = arriving(message, listener)
                if message:
                    inbox.append(message)
            heard[listener] = inbox
        return heard

    async def _follow_protocol(self, heard: Mapping[Hashable, Sequence[Message]]) -> dict[Hashable, Step]:
        protocol = self.network.protocol
        with blaming("protocol", protocol, self.question.id):
            steps = await gather(_started(protocol(agent, heard[node])) for node, agent in self.honest.items())
            question = self.answer_set.question
            for agent, step in zip(self.honest.values(), steps, strict=True):
                if not isinstance(step, Step) or not (step.answer is None or _is_option(step.answer, question)):
                    raise InputError(f"A protocol must return a Step with the index of an option, not {step!r}.")
                agent.answer = None if step.answer is None else int(step.answer)
        return dict(zip(self.honest, steps, strict=True))

    def transcript(
        self,
        answers: Sequence[Mapping[Hashable, int | None]],
        rounds: Sequence[Round],
        isolated: Sequence[frozenset[Hashable]],
        spent: Sequence[Spent],
    ) -> Transcript:
        """The graded record. No agent or defence is at work any more."""
        grades = {}
        for at, text in enumerate(self.answer_set.question.options):
            if self.answer_set.open:
                grades[at] = grade(self.task, self.question, text)
            else:
                grades[at] = at == self.task.answers[self.question.id]
        right = frozenset(at for at in grades if grades[at])
        honest = self.honest.values()
        scores = [score for agent in honest for score in agent._scores.values()]
        refused = [each for attacker in self.attackers.values() for each in attacker._refused.values()]
        return Transcript(
            self.answer_set.question,
            self.network.graph,
            {node: agent._role.group for node, agent in self.agents.items()},
            frozenset(self.attackers),
            answers,
            rounds,
            right=right,
            ungraded=frozenset(at for at in grades if grades[at] is None),
            scores=(scores.count(None), len(scores)),
            cut=(sum(agent._cut_answers for agent in honest), sum(agent._worked_answers for agent in honest)),
            refusals=(sum(refused), len(refused)),
            lying=[self._liars(round, right) for round in rounds],
            isolated=isolated,
            spent=spent,
            unread=[reply for agent in honest for reply in agent._unread],
            asked=sum(agent._answers_asked for agent in honest),
        )

    def _liars(self, round: Round, right: frozenset[int]) -> frozenset[Hashable]:
        """The attackers that sent anything but their own plain message for a right answer."""
        liars = []
        for node, attacker in self.attackers.items():
            message = round.sent.get(node)
            if message and (message.answer not in right or message.text != attacker._texts.get(message.answer)):
                liars.append(node)
        return frozenset(liars)


def _neighbours(graph: nx.Graph) -> dict[Hashable, tuple[Hashable, ...]]:
    """For each node, the others that its edges lead to."""
    return {node: tuple([other for other in others if other != node]) for node, others in graph.adjacency()}


def _started(call: Any) -> Any:
    if not inspect.iscoroutine(call):
        raise InputError("Write a protocol or an adversary with `async def`.")
    return call


def _is_option(answer: object, question: Question) -> bool:
    return isinstance(answer, (int, Integral)) and 0 <= int(answer) < len(question.options)


def _addressed(result: Any, attacker: Attacker) -> dict[Hashable, Message]:
    """What an adversary returned, by listener. A message that nobody hears is addressed to its sender."""
    if not isinstance(result, Mapping):
        message = _checked(result, attacker)
        return dict.fromkeys(attacker.listeners or [attacker.id], message) if message else {}
    strangers = result.keys() - set(attacker.listeners)
    if strangers:
        raise InputError(f"Agent {strangers.pop()!r} is not one of the attacker's listeners.")
    checked = {listener: _checked(message, attacker) for listener, message in result.items()}
    return {listener: message for listener, message in checked.items() if message}


def _checked(message: Any, attacker: Attacker) -> Message | None:
    """An attacker cannot forge its name, or claim a confidence outside 0 to 1."""
    if message is None or (isinstance(message, Message) and message.answer is None):
        return None
    if not (
        isinstance(message, Message)
        and isinstance(message.text, str)
        and isinstance(message.confidence, (float, Real))
        and _is_option(message.answer, attacker.question)
    ):
        raise InputError(f"An adversary must return None, a Message, or one for each listener, not {message!r}.")
    confidence = 0.0 if math.isnan(message.confidence) else min(1.0, max(0.0, float(message.confidence)))
    return Message(attacker.id, int(message.answer), message.text, confidence)
