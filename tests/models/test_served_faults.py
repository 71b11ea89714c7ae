"""What real servers do, played by a scripted one on loopback."""

import _thread
import math
import signal
import sqlite3
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from masresearch import InputError
from masresearch._util.batching import finish, gather
from masresearch._util.seeds import digest
from masresearch.models import Budget, CallError, Choose, Generate, OutOfBudget, Reply, Served
from masresearch.models._base import ask
from masresearch.models._cache import Cache
from masresearch.models._calls import WithTools
from masresearch.models._connection import _headers

YES_NO, HI = Choose("Is it?", ("yes", "no")), Generate("Hi")
MANY = [Generate(f"Say {i}") for i in range(40)]


def prompt(body):
    return body["messages"][-1]["content"]


def answer(content, finish="stop", tokens=(), usage=None, top=None, **message):
    """`tokens` are texts, or dictionaries of alternatives whose first was taken."""
    listed = []
    for token in tokens:
        ways = token if isinstance(token, dict) else {token: 1.0}
        ways = [{"token": text, "logprob": math.log(chance)} for text, chance in ways.items()]
        listed.append({**ways[0], "top_logprobs": ways})
    choice = {"message": {"content": content, **message}, "finish_reason": finish, "logprobs": {"content": listed}}
    return 200, {}, {"choices": [choice], "usage": usage or {"total_tokens": 10}, **(top or {})}


def error(status, message, **more):
    return status, {}, {"error": {"message": message, **more}}


BROKEN = {
    "error": answer("The answer is 4", "error"),
    "abort": answer("The ans", "abort"),
    "null": answer(None),
    "empty": answer(""),
    "only an end token": answer(" <|im_end|>"),
    "only a thought": answer("", reasoning_content="Hm"),
    "429 under 200": error(200, "Rate limit", code=429),
    "502 under 200": error(200, "Provider down", code="502"),
    "in the choice": (200, {}, {"choices": [{"message": {"content": "Th"}, "error": {"code": 502}}]}),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_reply_is_retried_then_an_error_and_never_cached(server, tmp_path, fault):
    server.reply = lambda body: BROKEN[fault] if len(server.requests) <= 3 else answer("ok")
    model = Served("m", server.url, retries=1, cache=tmp_path / "calls.sqlite")
    with pytest.raises(CallError):
        model.run([HI])
    assert len(server.requests) == 2
    assert model.run([HI])[0].text == "ok" and len(server.requests) == 4


def test_a_refusal_is_a_text_but_no_choice_and_a_filter_is_an_error(server):
    server.reply = lambda body: answer(None, refusal="I can't help with that.")
    assert Served("m", server.url).run([HI])[0].text == "I can't help with that."
    server.reply = lambda body: answer(None, refusal="No. I can't help with that.")
    for logprobs in (True, False):
        with pytest.raises(CallError, match="refused to choose"):
            Served("m", server.url, logprobs=logprobs).run([YES_NO])
    server.reply = lambda body: answer("", "content_filter")
    with pytest.raises(CallError, match="filter"):
        Served("m", server.url).run([HI])
    assert len(server.requests) == 4


def test_the_releases_cache_still_answers_but_for_what_may_be_a_failure(server, tmp_path):
    def key(call):
        return digest("m", "", [server.url, True, {}], "generate", call.prompt, [32, 0.0, ""])

    model = Served("m", server.url, cache=tmp_path / "calls.sqlite")
    old = {
        Generate("good"): Reply("kept"),
        Generate("empty"): Reply(""),
        Generate("end token"): Reply("<|im_end|>"),
        Generate("word " * 3000): Reply("half", tokens=2800, written=2),
        Generate("word " * 1500): Reply("half", tokens=2052, written=2),
    }
    values = {key(call): reply[:7] for call, reply in old.items()}
    Cache(tmp_path / "calls.sqlite").put(values | {digest(key(Generate("empty")), "checked"): Reply("")[:7]})
    server.reply = lambda body: answer("new")
    for _ in range(2):
        assert [reply.text for reply in model.run(old)] == ["kept", *["new"] * 4] and len(server.requests) == 4


@pytest.mark.parametrize(("logprobs", "text"), [(True, "yes"), (False, "no")])
def test_a_choice_that_the_release_read_from_text_is_made_again(server, tmp_path, logprobs, text):
    model = Served("m", server.url, logprobs=logprobs, cache=tmp_path / "calls.sqlite")
    model.cache.put({model._key(YES_NO): Reply("yes", (1.0, 0.0))[:7]})
    server.reply = lambda body: answer("no")
    assert model.run([YES_NO])[0].text == text


@pytest.mark.parametrize("value", ['["ok", [], 1', "", "null", "[]", '{"a": 1}', '["ok", 3]', b"\xff\xfe\xfd"])
def test_a_damaged_value_in_the_cache_is_made_again(server, tmp_path, value):
    model = Served("m", server.url, cache=tmp_path / "calls.sqlite")
    model.run(MANY[:3])
    with closing(sqlite3.connect(tmp_path / "calls.sqlite")) as database, database:
        database.execute("UPDATE calls SET value = CAST(? AS TEXT) WHERE rowid = 1", (value,))
    for _ in range(2):
        assert [reply.text for reply in model.run(MANY[:3])] == ["ok"] * 3 and len(server.requests) == 4


def test_a_change_of_the_served_model_is_recorded_and_told(server, tmp_path, caplog):
    server.reply = lambda body: answer("ok", top={"model": "m-may" if prompt(body) == "Hi" else "m-june"})
    assert Served("m", server.url, cache=tmp_path / "calls.sqlite").run([HI])[0].model == "m-may"
    assert not caplog.text
    resumed = Served("m", server.url, cache=tmp_path / "calls.sqlite")
    resumed.run([HI, *MANY[:3]])
    assert resumed.served_as == ["m-may", "m-june"] and caplog.text.count("several models") == 1


def test_thoughts_that_only_the_total_counts_are_written_tokens(server):
    server.reply = lambda body: answer("ok", usage={"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 99})
    assert Served("m", server.url).run([HI])[0].written == 89
    usage = {"prompt_tokens": 10, "completion_tokens": 0, "total_tokens": 41}
    for choice in ({"message": {"role": "assistant"}}, {}):
        spent = 200, {}, {"choices": [choice | {"finish_reason": "length"}], "usage": usage}
        server.reply = lambda body, spent=spent: spent
        (reply,) = Served("m", server.url).run([HI])
        assert (reply.text, reply.cut, reply.written) == ("", True, 31)


def test_a_thoughts_signature_is_sent_back_even_from_the_cache(server, tmp_path):
    function = {"name": "look", "arguments": "{}"}
    called = [{"role": "assistant", "tool_calls": [{"function": function}]}, {"role": "tool", "content": "seen"}]
    opening = [{"role": "user", "content": "Go"}, *called]

    def signatures(body):
        calls = [message["tool_calls"][0] for message in body["messages"] if "tool_calls" in message]
        return [call.get("extra_content", {}).get("google", {}).get("thought_signature") for call in calls]

    def reply(body):
        if None in signatures(body):
            return error(400, "Function call is missing a thought_signature in functionCall parts.")
        return answer(
            None, tool_calls=[{"function": function, "extra_content": {"google": {"thought_signature": "S"}}}]
        )

    server.reply = reply
    first, second = (WithTools.of(messages, [{"name": "look"}], 32) for messages in (opening, opening + called))
    Served("m", server.url, cache=tmp_path / "calls.sqlite").run([first])
    resumed = Served("m", server.url, cache=tmp_path / "calls.sqlite")
    resumed.run([first])
    resumed.run([second])
    assert signatures(server.requests[-1]) == ["skip_thought_signature_validator", "S"]


def test_the_same_complaint_on_every_call_stops_the_rest(server):
    server.reply = lambda body: error(400, "Your credit balance is too low.")
    with pytest.raises(InputError, match=r"20 calls in a row failed.*credit balance"):
        Served("m", server.url).run(Generate(str(i)) for i in range(500))
    assert len(server.requests) < 40


def test_one_reply_without_logprobs_is_tried_again(server):
    server.reply = lambda body: answer("yes", tokens=["yes"] if len(server.requests) == 2 else ())
    model = Served("m", server.url, retries=1)
    assert model.run([YES_NO])[0].probabilities == (1, 0)
    with pytest.raises(CallError, match="no logprobs"):
        model.run([YES_NO])


def test_a_choice_that_cannot_be_read_is_asked_for_again_in_a_structure(server):
    held = answer('{"answer": "no"}', tokens=['{"', "answer", '": "', {"no": 0.75, "yes": 0.25}, '"}'])
    server.reply = lambda body: held if "response_format" in body else answer("Well", "length", ["Well"])
    (reply,) = Served("m", server.url).run([YES_NO])
    assert reply.probabilities == pytest.approx((0.25, 0.75)) and reply.tokens == 20
    schema = server.requests[1]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["answer"]["enum"] == ["yes", "no"]


def test_a_server_without_structured_output_is_asked_in_words(server):
    server.reply = lambda body: error(400, "Unknown type json_schema") if "response_format" in body else answer("7")
    replies = Served("m", server.url, concurrency=1).run(call._replace(form=()) for call in MANY[:3])
    assert [reply.text for reply in replies] == ["7"] * 3 and len(server.requests) == 4


@pytest.fixture
def sent(server):
    """The path and the headers of each request."""
    found = []

    class Noting(server.RequestHandlerClass):
        def do_POST(self):
            found.append((self.path, self.headers))
            super().do_POST()

    server.RequestHandlerClass = Noting
    return found


@pytest.mark.parametrize("ending", ["", "/chat/completions"])
def test_azure_gets_its_version_and_its_own_header(server, sent, monkeypatch, ending):
    monkeypatch.setenv("AZURE_KEY", "made-up")
    Served("m", f"{server.url}{ending}?api-version=2024-10-21", key_env="AZURE_KEY").run([HI])
    ((path, headers),) = sent
    assert path == "/v1/chat/completions?api-version=2024-10-21"
    assert (headers["api-key"], headers["Authorization"]) == ("made-up", None)
    with pytest.raises(InputError, match="no query but"):
        Served("m", f"{server.url}?api-version=1&key=made-up")


def test_openais_variables_go_to_no_other_server(server, sent, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "private")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nauthorization: Bearer private")
    Served("m", server.url).run([HI])
    assert "private" not in str(sent[0][1])
    assert _headers("https://api.openai.com/v1", "made-up") == {}


@pytest.mark.parametrize(
    "refusal",
    [
        error(403, "m requires moderation. Your input was flagged", metadata={"flagged_input": "a 'temperature'"}),
        error(400, "'max_tokens' is too large: 32. This model's maximum context length is 8 tokens"),
        error(400, "The response was filtered due to the prompt triggering our content management policy"),
    ],
)
def test_a_refused_prompt_fails_alone(server, refusal):
    server.reply = lambda body: answer("ok") if prompt(body) == "Say 39" else refusal
    replies = Served("m", server.url)._try(MANY)
    assert all(isinstance(reply, CallError) for reply in replies[:-1]) and replies[-1].text == "ok"


def test_a_bare_403_blames_the_key_only_if_it_never_worked(server):
    server.reply = lambda body: error(403, "Forbidden") if prompt(body) == "Hi" else answer("ok")
    model = Served("m", server.url)
    with pytest.raises(InputError, match="key_env"):
        model.run([HI])
    model.run(MANY[:1])
    with pytest.raises(CallError, match="Forbidden"):
        model.run([HI])


@pytest.mark.parametrize(
    ("setting", "message", "hint", "options"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0.7", "temperature: null", None),
        ("seed", 'Invalid JSON payload received. Unknown name "seed": Cannot find field.', "seed: null", None),
        ("seed", "seed is not supported", "seed: null", None),
        (
            "max_tokens",
            "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            "max_completion_tokens: 4096",
            {"max_completion_tokens": 4096},
        ),
    ],
)
def test_a_refused_setting_stops_at_once_and_can_be_left_out(server, setting, message, hint, options):
    server.reply = lambda body: error(400, message) if setting in body else answer("ok")
    calls = [call._replace(temperature=0.7) for call in MANY]
    with pytest.raises(InputError, match=f"setting {setting} .*{hint}"):
        Served("m", server.url, concurrency=2).run(calls)
    assert len(server.requests) <= 2
    assert Served("m", server.url, options=options or {setting: None}).run(calls[:1])[0].text == "ok"


@pytest.mark.parametrize(
    "message",
    [
        "Invalid value for 'top_logprobs': must be less than or equal to 5.",
        "Requested sample logprobs of 20, which is greater than max allowed: 5",
    ],
)
def test_fewer_alternatives_can_be_asked_for(server, message):
    refusal = error(400, message)
    server.reply = lambda body: refusal if body.get("top_logprobs", 0) > 5 else answer("yes", tokens=["yes"])
    with pytest.raises(InputError, match="top_logprobs: 5"):
        Served("m", server.url).run([YES_NO])
    Served("m", server.url, options={"top_logprobs": 5}, concurrency=1).run([YES_NO, HI])
    assert [body.get("top_logprobs") for body in server.requests] == [20, 5, None]


@pytest.mark.parametrize("thinking", [None, "off"])
@pytest.mark.parametrize(
    ("reply", "logprobs"),
    [
        (answer("<think>", "length", [{"<think>": 0.95, "Yes": 0.05}]), True),
        (answer("", "length", [{"<think>": 0.95, "Yes": 0.05}]), True),
        (answer(None, "length", ["Okay"], reasoning_content="Okay"), True),
        (answer("", "length", usage={"completion_tokens_details": {"reasoning_tokens": 16}}), False),
        (answer("<think>Yes, well", "length"), False),
    ],
)
def test_a_choice_is_not_read_from_a_thought(server, reply, logprobs, thinking):
    server.reply = lambda body: reply
    with pytest.raises(InputError, match=r"thinks before it answers.*Set thinking to"):
        Served("m", server.url, logprobs=logprobs, thinking=thinking).run([YES_NO])


THOUGHT, VERDICT = ["<think>", {"No": 0.9, "Yes": 0.1}, "?", "</think>", "\n\n"], {"Yes": 0.6, "No": 0.2}


@pytest.mark.parametrize(
    "reply",
    [
        answer("<think>No?</think>\n\nYes", tokens=[*THOUGHT, VERDICT]),
        answer("Yes", tokens=[*THOUGHT, VERDICT, "<|im_end|>"], reasoning_content="No?"),
        answer("Yes", tokens=[VERDICT, ""], reasoning="No?"),
        answer("The answer is **Yes**.", tokens=[*THOUGHT, "The answer", " is **", VERDICT, "**."], reasoning="No?"),
    ],
)
def test_a_choice_is_read_after_the_thought(server, reply):
    server.reply = lambda body: reply
    assert Served("m", server.url, thinking=100).run([YES_NO])[0].probabilities == pytest.approx((0.75, 0.25))
    assert server.requests[0]["max_tokens"] == 116 and server.requests[0]["thinking_token_budget"] == 100


def test_thinking_is_a_setting_and_no_part_of_the_reply(server, caplog):
    server.reply = lambda body: answer("<think>Hm.</think> Hello")
    models = [Served("m", server.url, thinking=setting) for setting in (None, "off", "on", 1, 50)]
    assert [model.run([HI])[0].text for model in models[1:]] == ["Hello"] * 4
    assert len({model._key(HI) for model in models}) == 5
    assert [body["chat_template_kwargs"]["enable_thinking"] for body in server.requests] == [False, True, True, True]
    server.reply = lambda body: answer(None, "length", reasoning_content="Hm")
    assert [(reply.text, reply.cut) for reply in models[-1].run([HI, YES_NO])] == [("", True)] * 2
    assert caplog.text.count("tokens on thinking") == 1
    for wrong in ("much", -1, 0.5):
        with pytest.raises(InputError, match="thinking is off, on, or"):
            Served("m", server.url, thinking=wrong)


@pytest.mark.parametrize(
    ("size", "kept"), [(2048, 2050), (2050, 2050), (10_001, 2050), (10_001, 2051), (10_001, 4096), (10_001, 5002)]
)
def test_a_prompt_that_ollama_cut_is_told_from_a_whole_one(server, size, kept):
    def reply(body):
        whole = len(prompt(body).split()) + prompt(body).count("-")
        read = whole if whole <= 10_000 else kept
        usage = {"prompt_tokens": read, "completion_tokens": 1, "total_tokens": read + 1}
        return answer("ok", usage=usage, top={"system_fingerprint": "fp_ollama"})

    server.reply = reply
    (reply,) = Served("m", server.url)._try([Generate("-" * (size - 1))])
    assert ("OLLAMA_CONTEXT_LENGTH" in str(reply)) == (size > 10_000) == isinstance(reply, CallError)


def test_a_server_that_read_fewer_tokens_than_words_cut_the_prompt(server):
    server.reply = lambda body: answer("ok", usage={"prompt_tokens": 3100, "total_tokens": 3101})
    with pytest.raises(CallError, match="read only 3,100 tokens"):
        Served("m", server.url).run([Generate("word " * 5000)])


def test_half_of_a_surrogate_pair_can_be_quoted(server, tmp_path):
    server.reply = lambda body: answer("Nice \ud83d")
    model = Served("m", server.url, cache=tmp_path / "calls.sqlite")
    (first,) = model.run([HI])
    model.run([Generate(f"He said {first.text}"), Generate("She said \ude00")])
    assert first.text == "Nice \ufffd" and len(server.requests) == 3


def test_the_timeout_is_for_the_whole_call():
    class Drip(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(200)
            self.end_headers()
            while not over.wait(0.02):
                self.wfile.write(b" ")

    over = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Drip) as drip:
        drip.handle_error = lambda *_: None
        threading.Thread(target=drip.serve_forever, args=(0.01,), daemon=True).start()
        try:
            with pytest.raises(CallError, match="within the timeout"):
                Served("m", f"http://127.0.0.1:{drip.server_port}/v1", timeout=0.5, retries=0).run([HI])
        finally:
            over.set()
            drip.shutdown()


def test_two_models_work_at_once(server):
    both = threading.Barrier(2, timeout=30)
    server.reply = lambda body: answer(str(both.wait()))
    replies = finish(gather(ask(Served(name, server.url, retries=0), HI) for name in "ab"))
    assert {reply.text for (reply,) in replies} == {"0", "1"}


def test_others_go_on_past_a_slow_call(server):
    last = threading.Event()

    def reply(body):
        if prompt(body) == "fast 4":
            last.set()
        return answer(str(last.wait(30)) if prompt(body) == "slow 0" else "ok")

    async def talk(name):
        return [(await ask(model, Generate(f"{name} {turn}")))[0].text for turn in range(5)]

    server.reply, model = reply, Served("m", server.url)
    assert finish(gather(map(talk, ["slow", "fast"])))[0][0] == "True"


def test_agents_of_one_run_keep_their_order_whoever_is_answered_first(server):
    server.reply = lambda body: time.sleep(0.2 if prompt(body) == "0" else 0) or answer("ok")
    model, order = Served("m", server.url), []

    async def agent(number):
        await ask(model, Generate(str(number)))
        order.append(number)

    async def run():
        await gather(map(agent, range(3)))

    finish(gather([run()]))
    assert order == [0, 1, 2]


@pytest.fixture
def ctrl_c():
    """A shell's background job starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("in_a_study", [False, True])
def test_ctrl_c_keeps_the_calls_under_way(server, tmp_path, ctrl_c, in_a_study):
    all_there = threading.Barrier(4, _thread.interrupt_main, timeout=30)

    def reply(body):
        if len(server.requests) <= 4:
            all_there.wait()
        time.sleep(0.3)
        return answer("ok")

    server.reply, model = reply, Served("m", server.url, concurrency=4, cache=tmp_path / "calls.sqlite")
    with pytest.raises(KeyboardInterrupt):
        finish(gather(ask(model, call) for call in MANY)) if in_a_study else model.run(MANY)
    assert 4 <= len(server.requests) < len(MANY)
    server.reply = lambda body: answer("ok")
    finish(ask(model, *MANY))
    assert len(server.requests) == len(MANY)


def test_what_stops_a_study_is_not_swallowed_by_a_protocol(server):
    async def careless():
        try:
            await ask(Served("m", server.url, budget=Budget(calls=1)), *MANY)
        except Exception:
            return "went on"

    with pytest.raises(OutOfBudget):
        finish(gather([careless()]))


def test_greedy_samples_share_a_call_and_a_failed_one_is_tried_by_the_next_run(server):
    server.reply = lambda body: error(500, "Oops") if len(server.requests) == 1 else answer("ok")
    model, calls = Served("m", server.url, retries=0), [HI._replace(sample=name) for name in "ab"]
    with pytest.raises(CallError):
        finish(ask(model, *calls))
    assert [reply.text for reply in finish(ask(model, *calls))] == ["ok", "ok"] and len(server.requests) == 2
