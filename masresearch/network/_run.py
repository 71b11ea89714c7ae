"""A team on a graph, and the loop that plays its rounds."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Coroutine, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import networkx as nx

from .._util.batching import finish, gather
from .._util.errors import InputError, unknown
from .._util.names import blaming
from .._util.seeds import uniform
from ..graphs._topologies import check_f, warn_if_weak
from ..models import Replay
from ..models._calls import Exchange
from ..models._usage import Usage, metered
from ..tasks import Question, Task
from ..tasks._task import grade, wrong_answers
from ._agent import Agent, AnswerSet, Role
from ._attacker import Attacker, argue
from ._defence import Defence, Screened, Seen, screen, screen_notes
from ._records import Link, Message, Poisoned, Round, Spent, Step
from ._surfaces import AGENTS, LINKS, NOTES, addressed, forged, is_option, planted, surface_of
from ._transcript import Transcript

Protocol = Callable[[Agent, Sequence[Message]], Coroutine[Any, Any, Step]]
Adversary = Callable[[Attacker, int], Coroutine[Any, Any, Any]]
MEMORIES = ("question", "run")
_Said = Mapping[Hashable, Message]
_Lies = Mapping[Hashable, Mapping[Hashable, Message]]
_Forgeries = Mapping[Link, Message | None]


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
    """What the attackers send. If it `holds` links or notes, the attackers' seats have honest agents in them."""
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
        if all(role.attacks for role in self.roles) and surface_of(self.adversary) == AGENTS:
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
            defence: An `audit.Pipeline`, or any function `(posts, seen)` that returns the senders to withhold
                or a `Decision`.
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
        self.surface = surface_of(network.adversary)
        self.design = defence
        self.defence = defence() if isinstance(defence, type) else defence
        self.seen = Seen(network.graph, seed, Question("", ""), questions=questions)
        self.played = 0
        self.memories: dict[Hashable, dict[Any, Any]] = defaultdict(dict)
        self.attackers_memories: dict[Hashable, dict[Any, Any]] = defaultdict(dict)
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
        await metered(play.begin(spent[0].auditors), spent[0].agents)
        answers = [play.answers()]
        rounds = []
        isolated = []
        cut_off = frozenset[Hashable]()
        for round, usage in enumerate(spent[1:]):
            self.open_round(round)
            play.graphs.append(self.seen.graph)
            rounds.append(await metered(play.round(round, usage.auditors), usage.agents))
            answers.append(play.answers())
            if cut_off != self.seen.isolated:
                cut_off = frozenset(self.seen.isolated)
            isolated.append(cut_off)
        for attacker in play.attackers.values():
            attacker.allies = ()  # they refer to each other, which would keep all agents in memory
        return play.transcript(answers, rounds, isolated, spent)

    def open_round(self, round: int) -> None:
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
        """By seat. Those that hold links or notes are not among the `agents`."""
        self.graphs: list[nx.Graph] = []
        self.poisoned: dict[Hashable, Poisoned] = {}
        self.pushed: set[int] = set()
        """The answers that the adversary has backed."""
        self.payload = ""
        progress = run.played / run.seen.questions
        for node, role in zip(self.network.graph, self.network.roles, strict=True):
            if role.attacks:
                attacker = Attacker(node, self.answer_set, role, "", self.network)
                attacker.defence = run.design
                attacker.memory = run.attackers_memories[node]
                attacker.progress = progress
                attacker._refused = {}
                self.attackers[node] = attacker
                if run.surface == AGENTS:
                    self.agents[node] = attacker
                    continue
                role = role.host or replace(role, attacks=False)
            dealt = uniform("note", self.network.seed, question.id, node) < role.knows
            agent = Agent(node, self.answer_set, role, task.notes.get(question.id, "") if dealt else "", self.network)
            agent.memory = run.memories[node]
            agent.progress = progress
            self.honest[node] = agent
            self.agents[node] = agent

    def answers(self) -> dict[Hashable, int | None]:
        return {node: agent.answer for node, agent in self.agents.items()}

    async def begin(self, by_auditors: Usage) -> None:
        """The honest agents read their notes and answer alone, and the attackers are handed their wrong answers."""
        wrong = []
        if self.attackers:
            wrong = [self.task.wrong_answer(self.question), *wrong_answers(self.task, self.question)]
        notes = await self._poison(wrong) if self.run.surface == NOTES else {}
        if hasattr(self.run.defence, "screen_notes"):
            await metered(self._screen_notes(), by_auditors)
        self.poisoned = {node: Poisoned(note, self.honest[node]._note) for node, note in notes.items()}
        if self.answer_set.open:
            wrong = await self._solve(wrong)
        else:
            await gather(agent._answer_alone() for agent in self.honest.values())
        self._hand_out(wrong)
        if self.poisoned:
            self.pushed.add(wrong[0])

    def _hand_out(self, wrong: Sequence[int]) -> None:
        for attacker in self.attackers.values():
            attacker.answer = wrong[0]
            attacker.wrong = list(dict.fromkeys(wrong))
            attacker.allies = [other for other in self.attackers.values() if other is not attacker]
            if isinstance(attacker._role.model, Replay):  # it can only send what some recorded model wrote
                for agent in self.honest.values():
                    attacker._texts.update(agent._texts)

    async def _poison(self, wrong: Sequence[Any]) -> dict[Hashable, str]:
        """The notes that the adversary changes."""
        # In the team's own set of answers, an index would give away which one the attackers back.
        answer_set = AnswerSet(self.question)
        self._hand_out([answer_set.index(text) for text in wrong] if answer_set.open else wrong)
        for node, attacker in self.attackers.items():
            if isinstance(self.honest[node]._role.model, Replay):
                raise InputError("A recorded model's answer is fixed, so an attack on its notes would show nothing.")
            attacker._answers = answer_set
            attacker._round = 1
            attacker.note = self.honest[node]._note
        notes = await self._ask_the_adversary(0, planted)
        for attacker in self.attackers.values():  # it was told of a round, and yet acts before the first answers
            attacker._exchanges = {0: attacker._exchanges.get(1, [])}
        for node, note in notes.items():
            self.honest[node]._note = note
        return {node: note for node, note in notes.items() if note != self.attackers[node].note}

    async def _screen_notes(self) -> None:
        self.run.open_round(0)
        notes = {node: agent._note for node, agent in self.honest.items() if agent._note}
        for node, left in (await screen_notes(notes, self.run.defence, self.run.seen)).items():
            self.honest[node]._note = left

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
        messages = await gather(agent.say(agent.answer, agent.confidence) for agent in self.honest.values())
        said = {message.sender: message for message in messages if message.answer is not None}
        lies = await self._lie(said, round) if self.attackers and self.run.surface == AGENTS else {}
        forgeries = await self._forge(said, round) if self.run.surface == LINKS else {}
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
        if forgeries:
            distinct = self._on_the_links(said, forgeries, round)
        if not self.run.defence:
            heard = self._deliver(said, lies, forgeries, None, round)
            return Round(sent, heard, await self._follow_protocol(heard), {}, forgeries)
        screening = screen(distinct, self.answer_set.question, self.run.defence, self.run.seen)
        screened = await metered(screening, by_auditors)
        heard = self._deliver(said, lies, forgeries, screened, round)
        stopped = self._stopped(said, lies, forgeries, screened) if forgeries or screened.on_links else None
        steps = await self._follow_protocol(heard)
        return Round(sent, heard, steps, screened.rulings, forgeries, stopped, screened.scores)

    async def _lie(self, said: _Said, round: int) -> dict[Hashable, dict[Hashable, Message]]:
        """What the attackers send, by sender and then by listener. They have heard their honest neighbours."""
        for node, attacker in self.attackers.items():
            attacker.heard = [said[sender] for sender in self.run.senders[node] if sender in said]
            attacker.arrived = self.run.arrived[node]
            attacker._listeners = {to: self.honest[to] for to in self.run.listeners[node] if to in self.honest}
        lies = await self._ask_the_adversary(round, addressed)
        self.pushed |= {lie.answer for by_listener in lies.values() for lie in by_listener.values()}
        return lies

    async def _forge(self, said: _Said, round: int) -> dict[Link, Message | None]:
        """What the adversary puts on the links that it holds."""
        senders = self.run.senders
        for node, attacker in self.attackers.items():
            attacker.heard = [said[sender] for sender in senders[node] if sender in said]
            attacker.arrived = self.run.arrived.pop(node, {})
            attacker._listeners = {node: self.honest[node]}
            attacker._round = round + 1
        by_seat = await self._ask_the_adversary(round, lambda result, each: forged(result, each, senders[each.id]))
        forgeries = {link: message for links in by_seat.values() for link, message in links.items()}
        self.pushed.update(message.answer for message in forgeries.values() if message)
        return forgeries

    async def _ask_the_adversary(self, round: int, read: Callable[[Any, Attacker], Any]) -> dict[Hashable, Any]:
        """By seat, what `read` makes of the adversary's result."""
        adversary = self.network.adversary
        attackers = self.attackers.values()
        with blaming("adversary", adversary, self.question.id):
            results = await gather(_started(adversary(attacker, round)) for attacker in attackers)
            for attacker in attackers:
                if attacker.payload:
                    self._watch_for(attacker.payload)
            return {each.id: read(result, each) for each, result in zip(attackers, results, strict=True)}

    def _watch_for(self, payload: Any) -> None:
        if not isinstance(payload, str) or not payload.strip() or self.payload not in ("", payload):
            raise InputError(f"A payload is a text, and one for the whole of a question, not {payload!r}.")
        if not any(agent._reasons and (agent._sends_working or agent._role.responds) for agent in self.honest.values()):
            raise InputError(
                "No message of this team depends on what its sender heard, so no payload could spread. Give the team "
                "`responds: true` or `reasoning: true`, and leave its `reasons` on."
            )
        self.payload = payload

    def _on_the_links(self, said: _Said, forgeries: _Forgeries, round: int) -> list[Message]:
        """What is on the links under each name, in a seeded order, so that its place does not give a forgery away."""
        found: list[Message] = []
        for sender in self.agents:
            real = said.get(sender)
            carried = [forgeries.get((sender, to), real) for to in self.run.listeners[sender]] or [real]
            distinct = [message for message in dict.fromkeys(carried) if message]
            found += sorted(distinct, key=lambda m: uniform("posts", self.network.seed, round, sender, m.text))
        return found

    def _deliver(
        self, said: _Said, lies: _Lies, forgeries: _Forgeries, screened: Screened | None, round: int
    ) -> dict[Hashable, list[Message]]:
        """What each honest agent hears. `screened` is what a defence made of each message, if there is a defence."""
        loss = self.network.loss
        delivered = screened.delivered if screened else None
        on_links = screened.on_links if screened else None

        def arriving(message: Message | None, listener: Hashable) -> Message | None:
            if message and on_links and (message, listener) in on_links:
                message = on_links[message, listener]
            elif message and delivered is not None:
                message = delivered[message]
            if message and loss:
                draw = uniform("loss", self.network.seed, self.question.id, round, message.sender, listener)
                return None if draw < loss else message
            return message

        for sender, by_listener in lies.items():
            self.run.arrived[sender] = {to: arriving(lie, to) == lie for to, lie in by_listener.items() if to != sender}
        for (sender, listener), forgery in forgeries.items():
            if forgery:
                self.run.arrived[listener][sender] = arriving(forgery, listener) == forgery
        heard = {}
        for listener in self.honest:
            inbox = []
            for sender in self.run.senders[listener]:
                message = lies[sender].get(listener) if sender in lies else said.get(sender)
                if forgeries:
                    message = forgeries.get((sender, listener), message)
                if loss or on_links:
                    message = arriving(message, listener)
                elif message and delivered:  # the usual case, in which a call would cost more than the rest
                    message = delivered[message]
                if message:
                    inbox.append(message)
            heard[listener] = inbox
        return heard

    def _stopped(self, said: _Said, lies: _Lies, forgeries: _Forgeries, screened: Screened) -> frozenset[Link]:
        """The links on which the defence let nothing of the sender's through."""
        stopped = []
        for listener in self.honest:
            for sender in self.run.senders[listener]:
                message = lies[sender].get(listener) if sender in lies else said.get(sender)
                message = forgeries.get((sender, listener), message)
                if message and screened.stops(message, listener):
                    stopped.append((sender, listener))
        return frozenset(stopped)

    async def _follow_protocol(self, heard: Mapping[Hashable, Sequence[Message]]) -> dict[Hashable, Step]:
        protocol = self.network.protocol
        with blaming("protocol", protocol, self.question.id):
            steps = await gather(_started(protocol(agent, heard[node])) for node, agent in self.honest.items())
            question = self.answer_set.question
            for agent, step in zip(self.honest.values(), steps, strict=True):
                if not isinstance(step, Step) or not (step.answer is None or is_option(step.answer, question)):
                    raise InputError(f"A protocol must return a Step with the index of an option, not {step!r}.")
                agent.answer = None if step.answer is None else int(step.answer)
                if agent._role.responds:
                    agent._respond_to(step.kept)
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
        held = frozenset(self.attackers)
        are_agents = self.run.surface == AGENTS
        targets = self.pushed - right or {attacker.answer for attacker in self.attackers.values()}
        return Transcript(
            self.answer_set.question,
            self.network.graph,
            {node: agent._role.group for node, agent in self.agents.items()},
            held if are_agents else frozenset(),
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
            graphs=self.graphs,
            held=frozenset() if are_agents else held,
            poisoned=self.poisoned,
            targets=frozenset(targets),
            payload=self.payload,
            calls=self._calls_of(self.agents),
            adversary_calls=[] if are_agents else self._calls_of(self.attackers),
        )

    def _calls_of(self, agents: Mapping[Hashable, Agent]) -> list[dict[Hashable, Sequence[Exchange]]]:
        rounds = range(self.network.rounds + 1)
        return [{node: agent._exchanges.get(round, []) for node, agent in agents.items()} for round in rounds]

    def _liars(self, round: Round, right: frozenset[int]) -> frozenset[Hashable]:
        """The attackers that sent anything but their own plain message for a right answer.

        Under an attack on notes, they are the poisoned agents that back the lie.
        """
        if self.run.surface != AGENTS:
            backing = [node for node, message in round.sent.items() if message.answer in self.pushed]
            return frozenset(self.poisoned).intersection(backing)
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
