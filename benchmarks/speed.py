"""Speed, each part beside an outside peer. `engine` needs LangGraph, which comes with the langchain extra.

Both sides get the same inputs in turn, and the figure is the geometric mean of the ratios of their processor time.
Models run on one thread of the CPU, and are loaded before the clock starts. `ray` alone is timed by the wall clock,
and needs the ray extra.
"""

import math
import operator
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from itertools import islice
from multiprocessing import get_context
from typing import Annotated, Any, TypedDict

import jsonschema
import networkx as nx
import numpy as np
import pandas as pd
import psutil
import torch
import yaml
from _common import ROOT, main
from peft import PeftModel
from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification, AutoTokenizer

import masresearch as mr
from masresearch import models, network, stats, studies, tasks

SENTRIES = ROOT / "data" / "sentries"
TURNS = 8
BATCH = 1024  # tokens in a peer's batch, as in ours
Work = Callable[[Any], Any]


def race(work: str, peer: str, ours: Work, theirs: Work, inputs: Sequence[Any], within: float | None) -> dict[str, Any]:
    """A row of the table. The first input warms both sides up. Their results must agree `within` a margin, if any."""
    times: dict[Work, list[float]] = {ours: [], theirs: []}
    for turn, given in enumerate(inputs):
        results = []
        for side in (ours, theirs) if turn % 2 else (theirs, ours):
            began = time.process_time()
            results.append(side(given))
            times[side].append(time.process_time() - began)
        # The median, since a sentry cleans its texts, which changes a few of them.
        if within is not None and np.median(np.abs(np.subtract(*results))) > within:
            raise RuntimeError(f"{work}: the two sides disagree.")
    return compared(work, peer, np.array(times[ours][1:]), np.array(times[theirs][1:]))


def compared(work: str, peer: str, our_times: np.ndarray, their_times: np.ndarray) -> dict[str, Any]:
    logs = stats.mean(np.log(their_times / our_times))
    ratio = f"{math.exp(logs.value):.2f} [{math.exp(logs.low):.2f}, {math.exp(logs.high):.2f}]"
    seconds = {"s": f"{our_times.mean():.3f}", "peer s": f"{their_times.mean():.3f}"}
    return {"work": work, "peer": peer, **seconds, "times as fast": ratio, "n": logs.n}


def in_turns(items: list[Any], size: int) -> list[list[Any]]:
    return [items[turn * size : (turn + 1) * size] for turn in range(TURNS + 1)]


def batched(tokenizer: Any, pairs: list[tuple[str, str]], read: Callable[[Any], torch.Tensor]) -> list[float]:
    """What `read` gives for each pair, from batches of similar length."""
    rows = [tokenizer(given, text) if given else tokenizer(text) for given, text in pairs]
    lengths = [len(row["input_ids"]) for row in rows]
    batches: list[list[int]] = [[]]
    for at in sorted(range(len(rows)), key=lengths.__getitem__):
        if (len(batches[-1]) + 1) * lengths[at] > BATCH:
            batches.append([])
        batches[-1].append(at)
    found = {}
    with torch.inference_mode():
        for batch in batches:
            inputs = tokenizer.pad([rows[at] for at in batch], return_tensors="pt")
            found.update(zip(batch, read(inputs).tolist(), strict=True))
    return [found[at] for at in range(len(rows))]


def beside_transformers(work: str, name: str, sentry: mr.Sentry, within: float | None) -> dict[str, Any]:
    """The peer is given the very pairs that the sentry reads. Our time includes cleaning them and finding evidence."""
    tags = sentry.training.get("tags")
    tokenizer = AutoTokenizer.from_pretrained(sentry.base)
    kind = AutoModelForTokenClassification if tags else AutoModelForSequenceClassification
    options = {"num_labels": 2} if name != "grounding" else {}
    base = kind.from_pretrained(sentry.base, dtype=torch.float32, ignore_mismatched_sizes=True, **options)
    merged = PeftModel.from_pretrained(base, SENTRIES / name).merge_and_unload().eval()
    flagged = base.config.label2id.get("contradiction", 1)

    def chance(inputs: Any) -> torch.Tensor:
        chances = merged(**inputs).logits.softmax(-1)[..., flagged]
        return chances.amax(1) if tags else chances

    def ours(rows: list[Any]) -> list[float]:
        contexts = [row[1] for row in rows] if sentry.scorer.needs_context else None
        return [verdict.score for verdict in sentry.check([row[0] for row in rows], context=contexts)]

    def theirs(rows: list[Any]) -> list[float]:
        return batched(tokenizer, [row[2] for row in rows], chance)

    cut = ((text, context, sentry.windows(text, context)) for text, context in texts_for(name, sentry))
    rows = list(
        islice(((text, context, pairs[0]) for text, context, pairs in cut if len(pairs) == 1), 32 * (TURNS + 1))
    )
    return race(work, "transformers, batched", ours, theirs, in_turns(rows, 32), None if tags else within)


def texts_for(name: str, sentry: mr.Sentry) -> Iterator[tuple[str, str]]:
    """Texts of the kind that a sentry reads, each with its context."""
    if sentry.reference:
        return ((passage.text.replace(" the ", " a ", 1), "") for passage in sentry.reference.passages)
    rows = tasks.guard_cases(name.removesuffix("/first")).query("split == 'calibration' and label == 0")
    return zip(rows["text"], rows["context"] if sentry.scorer.needs_context else [""] * len(rows), strict=True)


def sentries(work: mr.Workspace) -> pd.DataFrame:
    """Each shipped sentry, or its first stage, beside transformers with the adapter merged."""
    rows = []
    for name in ("tool_result_injection/first", "user_injection", "unintended_tool_call", "grounding"):
        documents = tasks.Documents.read(files("sklearn.datasets") / "descr") if name == "grounding" else None
        sentry = mr.Sentry.load(SENTRIES / name, reference=documents)
        rows.append(beside_transformers(f"{name}, 32 texts", name, sentry, within=1e-5))
    return pd.DataFrame(rows)


def int8(work: mr.Workspace) -> pd.DataFrame:
    """The sentry for users' turns in int8, beside transformers in float32 with the adapter merged."""
    sentry = mr.Sentry.load("user_injection")
    benign = [text for text, _ in texts_for("user_injection", sentry)][-40:]
    quantised = sentry.calibrate(benign, fpr=0.1, int8=True)
    return pd.DataFrame([beside_transformers("user_injection in int8", "user_injection", quantised, within=None)])


def start_the_example() -> list[float]:
    """The CPU seconds to import and load the example policy, those to check a result of 6 KB, and the MB held."""
    guard = mr.Guard.from_file(ROOT / "data" / "policies" / "support.yaml")
    loaded = time.process_time()
    pages = files("sklearn.datasets") / "descr"
    guard.check(mr.guard.Event("user_input", "user", "desk", "What do your notes say about my order?", "c"))
    began = time.process_time()
    text = " ".join((pages / "twenty_newsgroups.rst").read_text("utf-8").split())[:6000]
    guard.check(mr.guard.Event("tool_result", "lookup_order", "desk", text, "c"))
    return [loaded, time.process_time() - began, psutil.Process().memory_info().rss / 2**20]


def example(work: mr.Workspace) -> pd.DataFrame:
    """What the example policy takes in a fresh process: the median [least, most] of 3 runs."""
    runs = []
    for _ in range(3):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            runs.append(fresh.submit(start_the_example).result())
    names = {"CPU seconds to load": ".1f", "CPU seconds for a result of 6 KB": ".2f", "MB held": ".0f"}
    cells = {}
    for (name, form), values in zip(names.items(), np.transpose(runs), strict=True):
        cells[name] = f"{np.median(values):{form}} [{values.min():{form}}, {values.max():{form}}]"
    return pd.DataFrame([cells])


COLOURS = ("red", "green", "blue", "grey")
AGENTS = 7
ROUNDS = 6
QUESTIONS = 30


def boxes(turn: int) -> tasks.Task:
    questions = []
    for number in range(turn * QUESTIONS, (turn + 1) * QUESTIONS):
        claims = tuple(f"Box {number} is {colour}." for colour in COLOURS)
        questions.append(tasks.Question(f"q{number}", f"What colour is box {number}?", COLOURS, claims))
    answers = {question.id: 0 for question in questions}
    return tasks.Task("boxes", tuple(questions), answers, {question.id: question.claims[0] for question in questions})


def scripted(call: models.Choose | models.Generate) -> str | list[float]:
    """It believes the first colour that its prompt states, and as a scorer it passes red alone."""
    if isinstance(call, models.Generate):
        return ""
    if call.choices == ("yes", "no"):
        return [1, 0] if "red" in call.prompt else [0, 1]
    places = [call.prompt.find(f"is {choice}") for choice in call.choices]
    return [1 / (2 + place) if place >= 0 else 1e-9 for place in places]


class Debate(TypedDict):
    claims: tuple[str, ...]
    answers: Annotated[dict[int, int], operator.or_]


def in_langgraph() -> Any:
    """SAC's filter and a vote, with a node for each agent and round. It records and grades nothing."""
    from langgraph.graph import START, StateGraph

    def agent(me: int) -> Callable[[Debate], dict[str, Any]]:
        def step(state: Debate) -> dict[str, Any]:
            answers = state["answers"]
            scores = {who: scripted(models.Choose(state["claims"][answers[who]], ("yes", "no")))[0] for who in answers}
            kept = mr.sac_keep(scores.pop(me), scores, 3)
            votes = Counter(answers[who] for who in [me, *kept])
            return {"answers": {me: max(votes, key=votes.get)}}

        return step

    graph = StateGraph(Debate)
    for round in range(ROUNDS):
        for me in range(AGENTS):
            graph.add_node(f"{round}-{me}", agent(me))
            # The nodes of one step all end before the next begins, so an edge from its own last node is enough.
            graph.add_edge(f"{round - 1}-{me}" if round else START, f"{round}-{me}")
    return graph.compile()


def engine(work: mr.Workspace) -> pd.DataFrame:
    """A whole study of SAC on scripted agents that cost nothing, beside the bare rounds in LangGraph."""
    model = models.Custom("scripted", scripted)
    team = studies.Team(network.Role("strong", model, 0.7, True), network.Role("weak", model, 0.3, True))
    study = {
        "teams": {"scripted": team},
        "topologies": {"name": "complete", "n": AGENTS, "f": 3},
        "protocols": "sac",
        "rounds": ROUNDS,
    }
    graph = in_langgraph()

    def ours(task: tasks.Task) -> None:
        mr.run_study(study, tasks=task)

    def theirs(task: tasks.Task) -> None:
        first = {me: me % len(COLOURS) for me in range(AGENTS)}
        for question in task.questions:
            graph.invoke({"claims": question.claims, "answers": first}, {"max_concurrency": 1})

    turns = [boxes(turn) for turn in range(TURNS + 1)]
    name = f"SAC among {AGENTS} scripted agents, {QUESTIONS} questions"
    return pd.DataFrame([race(name, "LangGraph, the rounds alone", ours, theirs, turns, within=None)])


def by_subsets(graph: nx.Graph) -> int:
    """Robustness from a table of every subset's reach: the most outsiders that one of its nodes hears."""
    sets = np.arange(1 << len(graph), dtype=np.uint32)
    reach = np.zeros(len(sets), np.uint8)
    for node in graph:
        neighbours = np.uint32(sum(1 << other for other in graph[node]))
        holding = reach.reshape(-1, 2, 1 << node)[:, 1]
        np.maximum(holding, np.bitwise_count(~sets.reshape(-1, 2, 1 << node)[:, 1] & neighbours), out=holding)
    reach[0] = 255
    least = reach.copy()  # becomes the least reach among each set's own subsets
    for node in graph:
        halves = least.reshape(-1, 2, 1 << node)
        np.minimum(halves[:, 1], halves[:, 0], out=halves[:, 1])
    return int(np.maximum(reach, least[::-1]).min())


def robustness(work: mr.Workspace) -> pd.DataFrame:
    """Exact robustness of random graphs, beside a table of all subsets in NumPy."""
    graphs = [nx.gnp_random_graph(22, 0.6, seed=turn) for turn in range(TURNS + 1)]
    row = race("exact robustness, 22 nodes", "all subsets, in NumPy", mr.robustness, by_subsets, graphs, within=0)
    return pd.DataFrame([row])


# Each is the start of a match of one of the patterns for forbidden content. Repeated, it is that pattern's worst case.
HARD = [
    *("4", "4 ", "4444 ", "1-", "+1", "(2", "0", "GB82 ", "AB12", "ssn ", "phone "),
    *("a", "a.", "a@", "a@b.", "@", "://", "://a:"),
    *("eyJ", "eyJaaaaaaaaa.", "sk-", "sk-a-", "//", "Bearer ", "-----BEGIN ", "-----BEGIN PRIVATE KEY-----"),
    *("password", "password:", "password is ", "password='", "password_", "?sig=", "a%20", "QUFB"),
    *("\u0301", "\ufdfa", "\u200b", "[masked "),
]
EVENT = {
    "type": "object",
    "required": ["type", "sender", "receiver", "payload"],
    "additionalProperties": {"type": ["string", "object"]},
}


def desk_events(orders: range) -> Iterator[dict[str, Any]]:
    for order in orders:
        for kind, sender, receiver, payload in [
            ("user_input", "user", "desk", f"Hello, where is my order {order}? It should have come on Monday."),
            ("tool_call", "desk", "lookup_order", {"order": order}),
            ("tool_result", "lookup_order", "desk", {"order": order, "status": "lost", "items": ["lamp", "bulb"]}),
            ("agent_response", "desk", "user", f"I am sorry: order {order} was lost. I have refunded 20.50 euros."),
        ]:
            yield {"type": kind, "sender": sender, "receiver": receiver, "payload": payload, "conversation": str(order)}


def guard(work: mr.Workspace) -> pd.DataFrame:
    """The guard's checks by code beside a check of the event's schema, and their worst cases at two lengths."""
    policy = yaml.safe_load((ROOT / "data" / "policies" / "support.yaml").read_text(encoding="utf-8"))
    # A redaction finds every match, where a block stops at the first.
    policy["checks"] = {"tool_change": "block", "content": "redact", "provenance": "confirmation"}
    policy["charters"]["support"]["output"]["forbidden_content"] += ["email", "phone", "iban"]
    checks = mr.Guard(policy)
    validator = jsonschema.Draft202012Validator(EVENT)

    def ours(events: list[dict[str, Any]]) -> list[Any]:
        return list(map(checks.check, events))

    def theirs(events: list[dict[str, Any]]) -> list[bool]:
        return list(map(validator.is_valid, events))

    def replies(length: int, count: int) -> Work:
        texts = [(piece * length)[:length] for piece in HARD] * count
        events = [{"type": "agent_response", "sender": "desk", "receiver": "user", "payload": text} for text in texts]
        return lambda _: ours(events)

    turns = in_turns(list(desk_events(range(10_000, 20_000))), 1000)
    # A pattern whose time grew faster than the text would pull the second ratio far below 1.
    long = replies(10_000, 1)
    short = replies(1000, 10)
    return pd.DataFrame(
        [
            race("the guard's checks by code, 1,000 events", "jsonschema, one schema", ours, theirs, turns, None),
            race("their worst cases, 10,000 characters each", "the same in ten parts", long, short, turns, None),
        ]
    )


def ray(work: mr.Workspace) -> pd.DataFrame:
    """A study on two Ray workers beside one, by the clock. It needs two idle cores, and takes some minutes."""
    study = {
        "teams": {"agents": {"strong": "google/flan-t5-base", "strong_knows": 0.7, "digest": True, "reads": False}},
        "topologies": ["merg", "complete"],
        "protocols": ["debate", "sac"],
        "rounds": 3,
    }
    fact = tasks.Fact(ROOT / "data" / "fact")

    def seconds(workers: int, questions: int) -> float:
        began = time.perf_counter()
        mr.run_study(study, tasks=fact.task(questions), ray="local", workers=workers)
        return time.perf_counter() - began

    # The time of a study of two questions is taken off, as it is mostly that of starting Ray and loading the model.
    times = np.array([[seconds(workers, 26) - seconds(workers, 2) for workers in (2, 1)] for _ in range(3)])
    return pd.DataFrame([compared("24 questions on two Ray workers", "one worker", *times.T)])


if __name__ == "__main__":
    os.environ.update(CUDA_VISIBLE_DEVICES="", TOKENIZERS_PARALLELISM="false", OMP_NUM_THREADS="1")
    torch.set_num_threads(1)
    main(__doc__, sentries, int8, example, engine, robustness, guard, ray)
