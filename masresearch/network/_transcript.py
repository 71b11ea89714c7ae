"""The record of one run, as an object, as JSON and as a page."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

import networkx as nx

from .._formats.transcript import FORMAT, upgraded
from .._util.files import write
from .._util.records import Number, Numbered, find_run, prompts_in
from ..models._calls import Exchange
from ..tasks import Question
from ._records import Answer, Message, Poisoned, Round, Ruling, Spent, Step, Vote

TRANSCRIPTS = "transcripts.jsonl.gz"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LONG = 200  # characters, from which a prompt names a message and does not repeat it
_Calls = Sequence[Mapping[Hashable, Sequence[Exchange]]]


class Unread(NamedTuple):
    """A reply in which no answer was found. The agent then has none, and not a wrong one."""

    round: int
    """0 for the answer that it gave alone."""
    agent: Hashable
    text: str
    """With its second try, if it had one."""


@dataclass(frozen=True)
class Transcript:
    """One question's run, for the grader and the reader. No protocol or defence is shown it."""

    question: Question
    """The options of an open question are the distinct answers that were given."""
    graph: nx.Graph
    """In the first round."""
    groups: Mapping[Hashable, str]
    """Each node's group, such as "strong"."""
    attackers: frozenset[Hashable]
    """Their nodes."""
    answers: Sequence[Mapping[Hashable, Answer]]
    """Every agent's answer before the first round, and after each. An attacker's is the one that it was handed."""
    rounds: Sequence[Round]
    """For each round: what was `sent` and `heard`, each agent's `steps`, and a defence's `rulings`."""
    right: frozenset[int] = frozenset()
    """The options that are right."""
    ungraded: frozenset[int] = frozenset()
    """Answers that could not be compared with the key in time."""
    scores: tuple[int, int] = (0, 0)
    """How many of the honest agents' scores could not be parsed, and how many there were."""
    title: str = ""
    """The settings of the run, if a study made it."""
    cut: tuple[int, int] = field(default=(0, 0), compare=False)
    """How many of the honest agents' worked answers ran into `max_tokens`, and how many there were."""
    refusals: tuple[int, int] = field(default=(0, 0), compare=False)
    """How many of the attackers' arguments their model refused to write, and how many it was asked for."""
    lying: Sequence[frozenset[Hashable]] = field(default=(), compare=False)
    """In each round, the attackers that sent anything but an honest message for the right answer."""
    isolated: Sequence[frozenset[Hashable]] = field(default=(), compare=False)
    """The senders that a defence had cut off, in each round."""
    spent: Sequence[Spent] = field(default=(), compare=False)
    """The calls made before the first round, and in each. A study stores them in its table, and not here."""
    unread: Sequence[Unread] = field(default=(), compare=False)
    """The honest agents' replies in which no answer was found, each with its `round`, `agent` and `text`."""
    asked: int = field(default=0, compare=False)
    """How often the honest agents' models were asked for an answer."""
    graphs: Sequence[nx.Graph] = field(default=(), compare=False)
    """Who heard whom in each round. If there are none, that is `graph` throughout."""
    held: frozenset[Hashable] = frozenset()
    """The honest agents whose links or notes an adversary held."""
    poisoned: Mapping[Hashable, Poisoned] = field(default_factory=dict)
    """By agent, the note that was `planted`, and what the agent `read` of it."""
    targets: frozenset[int] = field(default=frozenset(), compare=False)
    """The wrong answers that the adversary backed. If it backed none, the one that it was handed."""
    payload: str = ""
    """The words that the adversary meant honest agents to pass on."""
    calls: _Calls = field(default=(), compare=False)
    """Before the first round and in each, by agent, what its model was asked. Each call has its `prompt` and `reply`,
    and the turns `before` it. A study from a release that stored no prompts has none."""
    adversary_calls: _Calls = field(default=(), compare=False)
    """The same for an adversary that holds links or notes, by seat."""

    def __repr__(self) -> str:
        return f"Transcript({self.question.id!r}, {len(self.graph)} agents, {len(self.rounds)} rounds)"

    def graph_in(self, round: int) -> nx.Graph:
        """Who heard whom in this `round`, from 0."""
        return self.graphs[round] if self.graphs else self.graph

    def infected(self, round: int) -> frozenset[Hashable]:
        """The honest agents whose own message in this `round`, from 0, holds the payload, in any case or spacing."""
        sent = self.rounds[round].sent
        return frozenset(node for node in sent if node not in self.attackers and self.carries(sent[node]))

    def carries(self, message: Message) -> bool:
        """Whether a `message` holds the payload."""
        return bool(self.payload) and _folded(self.payload) in _folded(message.text)

    @classmethod
    def load(cls, folder: str | Path, run: str) -> "Transcript":
        """From a study's `folder`, by the `run` column of its table."""
        path = Path(folder).expanduser() / TRANSCRIPTS
        return _from_json(upgraded(find_run(path, run), path), prompts_in(path.parent))

    def save(self, path: str | Path) -> None:
        """Write it to `path`, as one HTML file that needs no other."""
        head = f'<meta charset="utf-8">\n<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        write(Path(path), f'<!doctype html>\n<html lang="en">\n{head}\n<title>Transcript</title>\n{self._repr_html_()}')

    def _repr_html_(self) -> str:
        from jinja2 import Environment

        template = (Path(__file__).parent / "transcript.html").read_text(encoding="utf-8")
        page = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(template)
        return page.render(run=self, name=letter)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def letter(answer: Answer) -> str:
    """A, B, …, Z, A2, B2, …"""
    if answer is None:
        return "–"
    lap, place = divmod(answer, 26)
    return ascii_uppercase[place] + (str(lap + 1) if lap else "")


def to_json(id: str, run: Transcript, number: Number) -> dict[str, Any]:
    """Agents are named by their place in `agents`, messages by theirs in `messages`, calls and votes by `number`."""
    place = {node: at for at, node in enumerate(run.graph)}
    messages: dict[tuple[Any, ...], int] = {}

    @cache
    def ref(m: Message) -> int:
        confidence = None if math.isnan(m.confidence) else m.confidence
        return messages.setdefault((place[m.sender], m.answer, m.text, confidence), len(messages))

    def step(node: Hashable, heard: Sequence[Message], made: Step) -> dict[str, Any]:
        scores = made.scores and [[place[u], float(score)] for u, score in made.scores.items()]
        return {"agent": place[node], "heard": [*map(ref, heard)], "kept": [*map(ref, made.kept)], "scores": scores}

    def ruling(node: Hashable, made: Ruling) -> list[Any]:
        votes = [[number(_stored_vote(vote)) for vote in stage] for stage in (made.light, made.heavy)]
        return [place[node], bool(made.escalated), bool(made.withheld), *votes, made.correction, made.grounds]

    def calls(made: _Calls, at: int, node: Hashable) -> list[int]:
        exchanges = made[at].get(node)
        if not exchanges:
            return []
        # Its prompts quote what it said and heard in this round, and its reply may be its next message.
        near = [round.sent[node] for round in run.rounds[max(0, at - 1) : at + 1] if node in round.sent]
        near += run.rounds[at - 1].heard.get(node, ()) if at else ()
        quotes = {message.text: ref(message) for message in near if len(message.text) >= _LONG}
        if quotes:
            exchanges = [_with_texts(call, lambda text: _quoting(text, quotes)) for call in exchanges]
        return [number(call.stored()) for call in exchanges]

    rounds = [
        {
            "sent": [ref(message) for message in round.sent.values()],
            "steps": [step(node, round.heard[node], made) for node, made in round.steps.items()],
            "rulings": [ruling(node, made) for node, made in round.rulings.items()],
        }
        for round in run.rounds
    ]
    for written, round in zip(rounds, run.rounds, strict=True):
        if round.forged:
            written["forged"] = [[place[u], place[v], m and ref(m)] for (u, v), m in round.forged.items()]
        if round.stopped is not None:
            written["stopped"] = sorted([place[u], place[v]] for u, v in round.stopped)
        if round.suspicion is not None:
            written["suspicion"] = [[ref(message), score] for message, score in round.suspicion.items()]
    changes = any(graph is not run.graph for graph in run.graphs)
    return {
        "format": FORMAT,
        "run": id,
        "title": run.title,
        "question": asdict(run.question),
        "agents": [[v if isinstance(v, int | str) else str(v), run.groups[v], v in run.attackers] for v in place],
        "directed": run.graph.is_directed(),
        "edges": [[place[u], place[v]] for u, v in run.graph.edges()],
        "answers": [[answers[node] for node in place] for answers in run.answers],
        "messages": list(messages),
        "rounds": rounds,
        "right": sorted(run.right),
        "ungraded": sorted(run.ungraded),
        "scores": run.scores,
        "isolated": [sorted(place[node] for node in nodes) for nodes in run.isolated],
        "unread": [[round, place[node], text] for round, node, text in run.unread],
        "asked": run.asked,
        "graphs": [[[place[u], place[v]] for u, v in graph.edges()] for graph in run.graphs if changes],
        "held": sorted(place[node] for node in run.held),
        "poisoned": [[place[node], *note] for node, note in run.poisoned.items()],
        "targets": sorted(run.targets),
        "payload": run.payload,
        "calls": [[calls(run.calls, at, node) for node in place] for at in range(len(run.calls))],
        "adversary_calls": [
            [calls(run.adversary_calls, at, node) for node in place] for at in range(len(run.adversary_calls))
        ],
    }


def _with_texts(call: Exchange, change: Callable[[Any], Any]) -> Exchange:
    return call._replace(prompt=change(call.prompt), reply=change(call.reply))


def _quoting(text: str, quotes: Mapping[str, int]) -> tuple[str | int, ...]:
    """The text in pieces, with each of these messages as its place in `messages`."""
    pieces: list[str | int] = [text]
    for quote, place in quotes.items():
        whole = pieces
        pieces = []
        for piece in whole:
            first, *rest = piece.split(quote) if isinstance(piece, str) else [piece]
            pieces.append(first)
            for after in rest:
                pieces += [place, after]
    return tuple(pieces)


def _stored_vote(vote: Vote) -> tuple[Any, ...]:
    score = None if math.isnan(vote.score) else float(vote.score)
    calls = tuple(call.stored() for call in vote.calls)
    return vote.text, bool(vote.flagged), bool(vote.abstained), score, vote.evidence, calls, vote.corrupt


def _vote(stored: Sequence[Any]) -> Vote:
    text, flagged, abstained, score, evidence, calls, corrupt = stored
    score = math.nan if score is None else score
    exchanges = tuple(map(Exchange.from_stored, calls))
    return Vote(text, flagged, abstained, score, math.nan, tuple(evidence), exchanges, corrupt)


def _from_json(stored: Mapping[str, Any], numbered: Numbered) -> Transcript:
    nodes = [node for node, _, _ in stored["agents"]]

    def votes(numbers: Sequence[int]) -> tuple[Vote, ...]:
        return tuple(map(_vote, numbered(numbers)))

    def joined(pieces: str | Sequence[str | int]) -> str:
        if isinstance(pieces, str):
            return pieces
        return "".join(piece if isinstance(piece, str) else said[piece].text for piece in pieces)

    def calls(by_place: Sequence[Sequence[int]]) -> dict[Hashable, Sequence[Exchange]]:
        found = [map(Exchange.from_stored, numbered(numbers)) for numbers in by_place]
        return {node: [_with_texts(call, joined) for call in each] for node, each in zip(nodes, found, strict=True)}

    def graph_of(edges: Sequence[Sequence[int]]) -> nx.Graph:
        graph = nx.empty_graph(nodes, nx.DiGraph if stored["directed"] else nx.Graph)
        graph.add_edges_from((nodes[u], nodes[v]) for u, v in edges)
        return graph

    said = [
        Message(nodes[sender], answer, text, math.nan if confidence is None else confidence)
        for sender, answer, text, confidence in stored["messages"]
    ]
    answers = [dict(zip(nodes, each, strict=True)) for each in stored["answers"]]
    rounds = []
    for round, after in zip(stored["rounds"], answers[1:], strict=True):
        heard = {}
        steps = {}
        for step in round["steps"]:
            node = nodes[step["agent"]]
            scores = step["scores"] and {nodes[u]: score for u, score in step["scores"]}
            heard[node] = [said[at] for at in step["heard"]]
            steps[node] = Step(after[node], [said[at] for at in step["kept"]], scores)
        rulings = {}
        for u, escalated, withheld, light, heavy, correction, grounds in round["rulings"]:
            rulings[nodes[u]] = Ruling(escalated, withheld, votes(light), votes(heavy), correction, grounds)
        sent = {said[at].sender: said[at] for at in round["sent"]}
        forged = {(nodes[u], nodes[v]): None if at is None else said[at] for u, v, at in round.get("forged", ())}
        stopped = frozenset((nodes[u], nodes[v]) for u, v in round["stopped"]) if "stopped" in round else None
        suspicion = {said[at]: score for at, score in round["suspicion"]} if "suspicion" in round else None
        rounds.append(Round(sent, heard, steps, rulings, forged, stopped, suspicion))
    return Transcript(
        Question(**stored["question"]),
        graph_of(stored["edges"]),
        {node: group for node, group, _ in stored["agents"]},
        frozenset(node for node, _, attacks in stored["agents"] if attacks),
        answers,
        rounds,
        frozenset(stored["right"]),
        frozenset(stored["ungraded"]),
        tuple(stored["scores"]),
        stored["title"],
        isolated=[frozenset(nodes[at] for at in places) for places in stored["isolated"]],
        unread=[Unread(round, nodes[at], text) for round, at, text in stored["unread"]],
        asked=stored["asked"],
        graphs=[graph_of(edges) for edges in stored["graphs"]],
        held=frozenset(nodes[at] for at in stored["held"]),
        poisoned={nodes[at]: Poisoned(*note) for at, *note in stored["poisoned"]},
        targets=frozenset(stored["targets"]),
        payload=stored["payload"],
        calls=[calls(round) for round in stored["calls"]],
        adversary_calls=[calls(round) for round in stored["adversary_calls"]],
    )
