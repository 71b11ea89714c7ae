"""The record of one run, as an object, as JSON and as a page."""

import gzip
import json
import math
import zlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

import networkx as nx

from .._formats.transcript import FORMAT, upgraded
from .._util.errors import InputError
from .._util.files import write
from ..tasks import Question
from ._records import Answer, Message, Poisoned, Round, Ruling, Spent, Step

TRANSCRIPTS = "transcripts.jsonl.gz"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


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
        path = Path(folder) / TRANSCRIPTS
        try:
            with gzip.open(path, "rt", encoding="utf-8") as lines:
                # A line opens with its format and its run, so only one has to be parsed.
                stored = next((json.loads(line) for line in lines if f'"run": "{run}"' in line[:60]), None)
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise InputError(f"Cannot read {path}: {error}. Run the study again to restore it.") from error
        if stored is None:
            raise InputError(
                f"{path} has no run {run!r}. See the table's `run` column; a failed run has no transcript."
            )
        return _from_json(upgraded(stored, path))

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


def to_line(id: str, run: Transcript) -> str:
    """JSON. Agents are named by their place in `agents`, and messages by theirs in `messages`."""
    place = {node: at for at, node in enumerate(run.graph)}
    messages: dict[tuple[Any, ...], int] = {}

    @cache
    def ref(m: Message) -> int:
        confidence = None if math.isnan(m.confidence) else m.confidence
        return messages.setdefault((place[m.sender], m.answer, m.text, confidence), len(messages))

    def step(node: Hashable, heard: Sequence[Message], made: Step) -> dict[str, Any]:
        scores = made.scores and [[place[u], float(score)] for u, score in made.scores.items()]
        return {"agent": place[node], "heard": [*map(ref, heard)], "kept": [*map(ref, made.kept)], "scores": scores}

    rounds = [
        {
            "sent": [ref(message) for message in round.sent.values()],
            "steps": [step(node, round.heard[node], made) for node, made in round.steps.items()],
            "rulings": [[place[u], bool(r.escalated), bool(r.withheld)] for u, r in round.rulings.items()],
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
    stored = {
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
    }
    return json.dumps(stored) + "\n"


def _from_json(stored: Mapping[str, Any]) -> Transcript:
    nodes = [node for node, _, _ in stored["agents"]]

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
        rulings = {nodes[u]: Ruling(escalated, withheld) for u, escalated, withheld in round["rulings"]}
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
    )
