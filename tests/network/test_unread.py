"""A reply that does not fit the form is asked for once more, and is then no answer."""

import networkx as nx
import pytest

from masresearch import network
from masresearch.models import Custom, Served
from masresearch.network import Network, Role
from masresearch.tasks import Question, Task

OPEN = Task("open", (Question("q", "Six times seven?"),), {"q": "42"})
CHOICE = Task("choice", (Question("q", "Which is a fish?", ("oak", "cod", "fern")),), {"q": 1})


def play(model, task, protocol=network.solo, **role):
    (done,) = Network(nx.empty_graph(1), [Role("a", model, reasoning=True, **role)], protocol, rounds=1).run(task)
    return done


def scripted(first, second):
    def answer(call):
        if hasattr(call, "choices"):
            return [1, 1]
        model.calls.append(call)
        return first if call.form is None else second

    model = Custom("m", answer)
    model.calls = []
    return model


@pytest.mark.parametrize(
    "reply",
    [
        "The answer is 42.<|im_end|>",
        "[THINK]The answer is 15.[/THINK]42",
        "The answer is 42.\n\nQ: A bus has 9 rows of 4 seats. How many seats?\nA: The answer is 36.",
    ],
)
def test_a_reply_in_the_form_is_asked_for_once(reply):
    model = scripted(reply, "")
    done = play(model, OPEN)
    assert done.answers[0][0] in done.right and len(model.calls) == 1
    assert done.rounds[0].sent[0].text in ("42", "The answer is 42.")


@pytest.mark.parametrize(
    ("task", "second", "form"),
    [(OPEN, '{"answer": "42"}', ()), (OPEN, "42", ()), (CHOICE, '{"answer": "B"}', ("A", "B", "C", "unknown"))],
)
def test_any_other_is_asked_for_again(task, second, form):
    model = scripted("It has 6 fins, and 7 scales on each.", second)
    done = play(model, task, system="Be brief.")
    assert done.answers[0][0] in done.right
    assert [role for role, _ in model.calls[1].before] == ["system", "user", "assistant"]
    assert model.calls[1].form == form
    assert done.rounds[0].sent[0].text.startswith("It has 6 fins, and 7 scales on each.\nThe answer is ")


@pytest.mark.parametrize("task", [OPEN, CHOICE], ids=["open", "choice"])
@pytest.mark.parametrize(
    "second", ["I would rather not say anything.", '{"answer": "unknown"}', "The answer is Unknown."]
)
def test_after_that_it_is_no_answer_and_no_wrong_one(task, second):
    model = scripted("Let us think about 15 things.", second)
    done = play(model, task)
    assert done.answers[0] == {0: None} and len(model.calls) == 2
    assert done.question.options == task.questions[0].options


def test_a_server_is_held_to_the_form_by_structured_output(server):
    server.reply = lambda body: server.completion(
        '{"answer": "42"}' if "response_format" in body else "It is a lot of 7s."
    )
    done = play(Served("m", server.url, logprobs=False), OPEN)
    assert done.answers[0][0] in done.right


@pytest.mark.parametrize(
    ("second", "answers"), [("The answer is 42. We get it by", ("42.",)), ("The answer is 4.2", ())]
)
def test_of_a_second_reply_that_was_cut_off_only_whole_sentences_count(server, second, answers):
    cut = server.completion(second, finish="length")
    server.reply = lambda body: cut if "response_format" in body else server.completion("It is a lot of 7s.")
    assert play(Served("m", server.url, logprobs=False), OPEN).question.options == answers


def test_a_score_is_asked_for_again():
    def answer(call):
        if call.form:
            return "The answer is 0.8"
        return "Quite likely." if "How likely" in call.prompt else "The answer is 42."

    done = play(Custom("m", answer), OPEN, network.sac, stated_scores=True)
    assert done.rounds[0].steps[0].scores == {0: 0.8}
