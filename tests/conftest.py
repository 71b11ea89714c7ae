import json
import math
import os
import re
import subprocess
import sys
import threading
import time
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from masresearch._util.batching import Batched
from masresearch.models import Generate, Reply
from masresearch.models._usage import Usage, charge
from masresearch.network import Role
from masresearch.sentries import Certificate, Panel, Verdict
from masresearch.studies import Team
from masresearch.tasks import Fact, Passage, Question, Reference, Task

# Two processes that each take every core slow each other down many times over.
os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 2) // 2)))
# The package picks bfloat16 on processors that have it. Tests of that dtype ask for it.
os.environ["MASRESEARCH_DTYPE"] = "float32"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
COLOURS = ("red", "green", "blue", "grey")


class ScriptedModel:
    """Believes a fact in its prompt, then the leading answer, then the first option. Every prompt is recorded."""

    name, source, revision, parameters, price = "scripted", "scripted", "", 1000, None
    identity = ("scripted",)
    hardware = property(lambda self: {})

    def __init__(self):
        self.batches = []
        self._queue = Batched(self.run)

    def run(self, calls):
        self.batches.append(calls)
        return [self.reply(call) for call in calls]

    def reply(self, call):
        if isinstance(call, Generate):
            return Reply("I say so", tokens=10)
        stated = re.findall(r"Box\d+ is (\w+)", call.prompt)
        if call.choices == ("yes", "no"):
            stated += re.findall(r"Proposed answer: (\w+)", call.prompt)
            yes = 0.5 if len(stated) < 2 else 0.9 if stated[0] == stated[1] else 0.1
            return Reply("yes" if yes >= 0.5 else "no", (yes, 1 - yes), 10, 0.5)
        best = stated[0] if stated else call.choices[0]
        return Reply(best, tuple(float(choice == best) for choice in call.choices), 10)


class ScriptedSentry:
    """Flags a claim that differs from its evidence."""

    base, revision = "scripted", ""
    threshold = 0.5

    def __init__(self, reference):
        self.reference = reference
        self._queue = Batched(self.check)

    scorer = SimpleNamespace(id=None)

    def usage(self, verdict):
        cost = verdict.tokens * ScriptedModel.parameters
        return Usage(1, verdict.tokens, verdict.seconds, cost) if verdict.tokens else Usage()

    async def ask(self, text):
        (verdict,) = await self._queue(text)
        charge(self.usage(verdict))
        return verdict

    def check(self, texts):
        verdicts = []
        for text in texts:
            evidence = self.reference.evidence(text)
            false = bool(evidence) and not text.startswith(evidence[0].text[:-1])
            verdicts.append(Verdict(float(false), false, not evidence, tokens=1))
        return verdicts


class ScriptedPanel(Panel):
    @cached_property
    def members(self):
        return list(self.pool)

    def with_reference(self, reference):
        return ScriptedPanel((ScriptedSentry(reference),) * len(self.pool), self.size, 0.5, self.certificate)


@pytest.fixture(autouse=True)
def no_cached_public_data(monkeypatch, tmp_path_factory):
    """What a developer has fetched must not change a test."""
    monkeypatch.setattr("masresearch.sources._upstream._cache", lambda: tmp_path_factory.getbasetemp() / "no data")


@pytest.fixture
def model():
    return ScriptedModel()


@pytest.fixture
def team(model):
    return Team(Role("strong", model, 0.5, digest=True), Role("weak", model, 0.1, digest=True))


@pytest.fixture(scope="session")
def boxes():
    """Twelve questions on the colours of boxes."""
    questions = tuple(
        Question(f"q{i}", f"What colour is Box{i}?", COLOURS, tuple(f"Box{i} is {c}." for c in COLOURS), f"Box{i}")
        for i in range(12)
    )
    answers = {question.id: i % 4 for i, question in enumerate(questions)}
    return Task("boxes", questions, answers, {q.id: q.claims[answers[q.id]] for q in questions})


@pytest.fixture(scope="session")
def box_reference(boxes):
    return Reference(Passage(q.subject, "is", COLOURS[boxes.answers[q.id]], boxes.notes[q.id]) for q in boxes.questions)


@pytest.fixture
def panel(box_reference):
    return ScriptedPanel((ScriptedSentry(box_reference),) * 5, 2, 0.5, Certificate("none", 0, 0, 0.01, 0.95, ""))


@pytest.fixture(scope="session")
def tiny_base():
    """A random BERT of one layer, which knows the words of the `orders` in tests/sentries."""
    return str(ROOT / "tests" / "formats" / "checkpoint-1" / "base")


@pytest.fixture(scope="session")
def fact():
    return Fact(ROOT / "data" / "fact")


@pytest.fixture(scope="session")
def command():
    def run(*arguments, **options):
        program = [str(Path(sys.executable).with_name("masresearch")), *map(str, arguments)]
        return subprocess.run(program, capture_output=True, text=True, **options)

    return run


@pytest.fixture(scope="session", autouse=True)
def smoke_run(request, tmp_path_factory):
    """The smoke run is half of the suite's time, so it starts first and runs beside the other tests."""
    if not any("smoke" in item.fixturenames for item in request.session.items):
        yield None
        return
    folder = tmp_path_factory.mktemp("smoke")
    names = [path.stem for path in sorted((ROOT / "notebooks").glob("*.ipynb"))]
    program = [Path(sys.executable).with_name("masresearch"), "reproduce", *names, "--profile", "smoke"]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([*program, "--out", folder / "a run"], stdout=subprocess.PIPE, stderr=log, text=True)
    with process:
        yield process, folder
        process.kill()


@pytest.fixture(scope="session")
def smoke(smoke_run):
    """The folder of one smoke run of every notebook, on real models."""
    process, folder = smoke_run
    printed, _ = process.communicate()
    assert process.returncode == 0, (folder / "log").read_text()
    assert printed.strip() == str(folder / "a run")
    return folder / "a run"


@pytest.hookimpl(tryfirst=True)  # before -m reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if {"smoke", "command"} & set(item.fixturenames) or item.get_closest_marker("public_data"):
            item.add_marker("slow")
    items.sort(key=lambda item: "smoke" in item.fixturenames)


def pytest_runtest_setup(item):
    if item.get_closest_marker("public_data") and not os.environ.get("MASRESEARCH_DATA"):
        pytest.skip("MASRESEARCH_DATA is not set")


class MockServer(ThreadingHTTPServer):
    """Speaks OpenAI's chat API. `reply(body)` gives (status, headers, body), or None to drop the connection."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), MockHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys, self.times = [], [], []
        self.at_once = self.most_at_once = 0
        self.lock = threading.Lock()
        self.reply = lambda body: self.completion("ok")

    @staticmethod
    def completion(text, top=None, finish="stop"):
        tokens = [{"token": token, "logprob": math.log(chance)} for token, chance in (top or {}).items()]
        logprobs = {"content": [{**tokens[0], "top_logprobs": tokens}]} if top else None
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
        return 200, {}, {"choices": [{**choice, "logprobs": logprobs}], "usage": {"total_tokens": 10}}

    def handle_error(self, request, client_address):
        """A client that was killed leaves a broken pipe."""


class MockHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(body)
            server.keys.append(self.headers["Authorization"])
            server.times.append(time.monotonic())
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        answer = server.reply(body)
        with server.lock:
            server.at_once -= 1
        if answer:
            status, headers, content = answer
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with MockServer() as mock:
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()
