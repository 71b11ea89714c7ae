import math

import pytest

from masresearch import InputError
from masresearch.models import Custom, Model, Replay, Served
from masresearch.models._check import check_model

KINDS = ("choose", "generate")


def sensible(server, body):
    prompt = body["messages"][-1]["content"]
    if "letter" in prompt:
        return server.completion("B", top={"B": 0.8})
    yes = 0.1 if any(wrong in prompt for wrong in ("banana", "purple", "goldfish")) else 0.7
    return server.completion("Yes", top={"Yes": yes, "No": 0.8 - yes})


def test_a_sound_model_passes_and_is_not_asked_twice(server, tmp_path):
    server.reply = lambda body: sensible(server, body)
    first, again = (check_model(Served("m", server.url, cache=tmp_path / "calls.sqlite"), KINDS) for _ in range(2))
    assert first.answers and first.discerns and not first.problems and not first.remarks
    assert first.mass == pytest.approx(0.8) and first.pace > 0
    assert again == first and len(server.requests) == 12


def test_a_model_that_agrees_with_everything_is_remarked_on(server):
    server.reply = lambda body: server.completion("yes")
    check = check_model(Served("m", server.url, logprobs=False), KINDS)
    assert check.discerns is False and math.isnan(check.mass) and "weak judge" in check.remarks[-1]


@pytest.mark.parametrize(
    ("text", "top", "kind", "setting"),
    [
        ("<think>", {"<think>": 1}, "choose", "Set thinking to off"),
        ("yes", None, "choose", "Set logprobs to false"),
        ("Well", {"Well": 1}, "choose", "gave none of the choices"),
        ("<think>Hm", None, "generate", "Set thinking to off"),
        ("ok", None, "read", "hidden states"),
    ],
)
def test_a_failure_names_the_setting(server, text, top, kind, setting):
    server.reply = lambda body: server.completion(text, top, "length")
    check = check_model(Served("m", server.url), [kind])
    assert not check.answers and setting in check.problems[0]


def test_a_server_that_is_down_is_a_problem(server):
    server.reply = lambda body: (503, {}, {})
    judge = Served("m", server.url, retries=0)
    assert "Every call failed" in check_model(Replay("r", {}, judge), KINDS).problems[0]


def test_a_function_is_not_called():
    assert check_model(Custom("f", lambda call: 1 / 0), KINDS).answers
    with pytest.raises(InputError, match="Did you mean 'choose'"):
        check_model(Custom("f", str), ["chose"])


@pytest.mark.slow
def test_a_local_model():
    check = check_model(Model("google/flan-t5-small"), [*KINDS, "read"])
    assert check.answers and check.pace > 0
