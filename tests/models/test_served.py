"""A mock server for the faults, and `transformers serve` as a real one. Both are started here, on loopback."""

import math
import os
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import networkx as nx
import pytest

from masresearch import InputError, network
from masresearch.models import Budget, CallError, Choose, Generate, Model, OutOfBudget, Served
from masresearch.network import Network, Role
from masresearch.tasks import Question, Task

YES_NO = Choose("Is it?", ("yes", "no"))
MANY = [Generate(f"Say {i}") for i in range(12)]


def test_choices_are_read_from_the_first_tokens_logprobs(server):
    server.reply = lambda body: server.completion("Yes", top={"Yes": 0.4, " yes": 0.2, "no": 0.2, "not": 0.1})
    assert Served("m", server.url).run([YES_NO])[0].probabilities == pytest.approx((0.75, 0.25))
    server.reply = lambda body: server.completion("B", top={"B": 0.6, "a": 0.2, "A": 0.2})
    (reply,) = Served("m", server.url).run([Choose("Where?", ("Niger", "Nigeria"))])
    assert (reply.text, reply.probabilities) == ("Nigeria", pytest.approx((0.25, 0.75)))
    assert "B. Nigeria" in server.requests[-1]["messages"][0]["content"]


def test_no_score_is_invented(server):
    server.reply = lambda body: server.completion("Well", top={"Well": 0.9999, "yes": 1e-6})
    assert Served("m", server.url).run([YES_NO])[0].probabilities == ()
    for answer in (server.completion("yes"), (400, {}, {"error": {"message": "logprobs is not supported"}})):
        server.reply = lambda body, answer=answer: answer
        with pytest.raises(InputError, match="returns no logprobs"):
            Served("m", server.url).run([YES_NO])


@pytest.mark.parametrize(
    ("text", "chances"),
    [
        ("B", (0, 1)),
        ("**B.** Nigeria", (0, 1)),
        ("The answer is (A).", (1, 0)),
        ("<think>A.</think> B", (0, 1)),
        ("A country in Africa", ()),
        ("A or B", ()),
        ("Nigeria<|im_end|>", (0, 1)),
        ("Final answer: `B`", (0, 1)),
        ("A. Nigeria", ()),
        ("Answer: A, B", ()),
    ],
)
def test_the_fallback_reads_the_text(server, text, chances):
    server.reply = lambda body: server.completion(text)
    (reply,) = Served("m", server.url, logprobs=False).run([Choose("Where?", ("Niger", "Nigeria"))])
    assert reply.probabilities == chances and "logprobs" not in server.requests[0]


@pytest.mark.slow
def test_a_retry_waits_as_long_as_it_is_told(server):
    server.reply = lambda body: (429, {"Retry-After": "2"}, {}) if len(server.times) == 1 else server.completion("ok")
    assert Served("m", server.url).run([Generate("Hi")])[0].text == "ok"
    assert server.times[1] - server.times[0] >= 2  # the client's own first back-off is half a second


def test_concurrency_is_bounded_and_used(server):
    server.reply = lambda body: time.sleep(0.1) or server.completion(body["messages"][0]["content"])
    assert [reply.text for reply in Served("m", server.url, concurrency=3).run(MANY)] == [c.prompt for c in MANY]
    assert server.most_at_once == 3


@pytest.mark.parametrize("fault", [(500, {}, {}), (200, {}, {"choices": []}), (200, {}, "<html>"), None])
def test_a_failed_call_is_an_error_and_alone_is_made_again(server, tmp_path, fault):
    server.reply = lambda body: fault if body["messages"][0]["content"] == "Say 3" else server.completion("ok")
    model = Served("m", server.url, retries=0, cache=tmp_path / "calls.sqlite")
    with pytest.raises(CallError):
        model.run(MANY)
    server.reply = lambda body: server.completion("ok")
    assert {reply.text for reply in model.run(MANY)} == {"ok"} and len(server.requests) == 13


def test_a_server_that_is_down_is_given_up(server):
    server.reply = lambda body: (503, {}, {})
    with pytest.raises(InputError, match="20 calls in a row failed"):
        Served("m", server.url, retries=0).run(Generate(str(i)) for i in range(500))
    assert len(server.requests) < 40


@pytest.mark.parametrize(("limit", "made"), [({"calls": 5}, 5), ({"tokens": 25}, 3)])
def test_a_budget_stops_with_every_call_stored(server, tmp_path, limit, made):
    options = {"cache": tmp_path / "calls.sqlite", "concurrency": 1 if "tokens" in limit else 4}
    with pytest.raises(OutOfBudget):
        Served("m", server.url, budget=Budget(**limit), **options).run(MANY)
    assert len(server.requests) == made
    Served("m", server.url, **options).run(MANY)
    assert len(server.requests) == len(MANY)


def test_a_key_goes_only_where_it_is_named_and_is_never_kept(server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    Served("m", server.url).run([Generate("Hi")])
    model = Served("m", server.url, key_env="OPENAI_API_KEY", retries=0, cache=tmp_path / "calls.sqlite")
    model.run([Generate("Hi")])
    assert ["made-up-key" in key for key in server.keys] == [False, True]
    assert b"made-up-key" not in (tmp_path / "calls.sqlite").read_bytes()
    for status in (400, 401):
        server.reply = lambda body, status=status: (status, {}, {"error": {"message": "Bad made-up-key"}})
        with pytest.raises((InputError, CallError)) as caught:
            model.run([Generate("Again")])
        assert "made-up-key" not in str(caught.value)
    with pytest.raises(InputError, match="Set the environment variable NO_SUCH_KEY"):
        Served("m", server.url, key_env="NO_SUCH_KEY").run([Generate("Hi")])
    with pytest.raises(InputError, match="and not a key"):
        Served("m", server.url, key_env="sk-made-up")


@pytest.mark.parametrize("status", [400, 401, 404])
def test_a_token_in_the_address_is_in_no_message(server, status):
    server.reply = lambda body: (status, {}, {"error": {"message": "Cannot POST /v1/made-up-token/chat/completions"}})
    with pytest.raises((InputError, CallError)) as caught:
        Served("m", f"{server.url}/made-up-token").run([Generate("Hi")])
    assert "made-up-token" not in str(caught.value)


def test_samples_of_one_prompt_are_distinct_calls_with_seeds_of_their_own(server):
    Served("m", server.url).run(Generate("Hi", 8, 0.7, sample) for sample in "aabc")
    assert len({body["seed"] for body in server.requests}) == len(server.requests) == 3


def test_the_key_of_a_call_holds_the_servers_settings():
    changes = [
        {},
        {"url": "http://localhost:2/v1"},
        {"logprobs": False},
        {"options": {"top_p": 0.5}},
        {"revision": "2"},
    ]
    keys = {Served(**{"name": "m", "url": "http://localhost:1/v1", **change})._key(YES_NO) for change in changes}
    assert len(keys) == len(changes)
    assert Served("m", "http://localhost:1/v1", retries=0, timeout=1)._key(YES_NO) in keys


CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def real_url(tmp_path_factory):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log = tmp_path_factory.mktemp("serve") / "log"
    program = [Path(sys.executable).with_name("transformers"), "serve", CHAT, "--dtype", "float32", "--device", "cpu"]
    with log.open("w") as file:
        options = {"stdout": file, "stderr": file, "env": os.environ | {"OMP_NUM_THREADS": "1"}}
        process = subprocess.Popen([*program, "--host", "127.0.0.1", "--port", str(port)], **options)
    try:
        for _ in range(1200):
            assert process.poll() is None, log.read_text()
            try:
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/health")
                break
            except OSError:
                time.sleep(0.25)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_a_real_server_writes_what_the_same_model_writes_here(real_url, monkeypatch):
    monkeypatch.setenv("MASRESEARCH_DTYPE", "float32")
    call = Generate("What is the capital of France?", 8)
    (there,), (here,) = Served(CHAT, real_url).run([call]), Model(CHAT).run([call])
    assert "Paris" in here.text and (there.text, there.tokens) == (here.text, here.tokens)
    with pytest.raises(InputError, match="returns no logprobs"):
        Served(CHAT, real_url).run([YES_NO])


@pytest.mark.slow
def test_served_and_local_agents_share_a_network(real_url):
    served, local = Served(CHAT, real_url, logprobs=False, concurrency=1), Model("google/flan-t5-small")
    roles = [Role("served", served, max_tokens=12, digest=True), Role("local", local, max_tokens=12, digest=True)]
    task = Task("one", (Question("q", "What is the capital of France?"),), {"q": "Paris"})
    (run,) = Network(nx.complete_graph(2), roles, network.sac, rounds=1, reasons=False).run(task)
    assert served._budget.calls and local._budget.calls
    assert all(math.isfinite(score) for step in run.rounds[0].steps.values() for score in step.scores.values())
