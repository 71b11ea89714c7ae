"""What a researcher can replace, through public names alone."""

from dataclasses import replace

import networkx as nx
import pytest

from masresearch import InputError, network
from masresearch.audit import Committee, Pipeline
from masresearch.models import Choose, Custom
from masresearch.network import Network, Prompts, Role, Step
from masresearch.studies import Team


@pytest.fixture
def four(model):
    roles = [Role("strong", model, 1, digest=True, attacks=node == 0) for node in range(4)]
    return Network(nx.complete_graph(4), roles, network.debate, rounds=2)


def calls(model):
    return [call for batch in model.batches for call in batch]


def heard_from(run, round=0):
    return {message.sender for messages in run.rounds[round].heard.values() for message in messages}


def test_a_system_prompt_and_a_persona_go_with_every_call(model, boxes):
    role = Role("strong", model, system="You are a chemist.")
    roles = Team(role, role, personas={1: "You doubt."}).seat(nx.path_graph(3), 0)
    Network(nx.path_graph(3), roles, network.sac, rounds=1).run(boxes)
    assert {call.before for call in calls(model)} == {
        (("system", f"You are a chemist.{more}"),) for more in ("", "\n\nYou doubt.")
    }


def test_any_prompt_is_replaced_and_a_message_in_it_stays_text(four, model, boxes):
    async def braces(agent, round):
        return (await agent.say(agent.answer))._replace(text="{question} {0}")

    prompts = Prompts(message="<{sender}> {text}", verify="Check {answer}.")
    roles = [replace(role, prompts=prompts, digest=False) for role in four.roles]
    replace(four, roles=roles, adversary=braces).run(boxes)
    assert any("<0> {question} {0}" in call.prompt for call in calls(model))
    assert "Check red." in {call.prompt for call in calls(model)}


@pytest.mark.parametrize(("template", "cause"), [("{anser}", "anser"), ("{", "brace"), ("", "must be a text")])
def test_a_broken_prompt_is_named(template, cause):
    with pytest.raises(InputError, match=cause):
        Prompts(verify=template)


def test_a_question_to_another_model_is_batched_made_once_and_counted(four, model, boxes):
    asked = []
    judge = Custom("judge", lambda call: asked.append(call.prompt) or "green")

    async def ask_the_judge(agent, heard):
        return Step(agent.answer_for(await agent.ask(agent.question.text, judge)))

    plain = replace(four, protocol=network.solo, rounds=1).run(boxes)
    for run, other in zip(replace(four, protocol=ask_the_judge, rounds=1).run(boxes), plain, strict=True):
        assert [run.answers[-1][node] for node in (1, 2, 3)] == [1, 1, 1]
        assert run.spent[1].agents.calls == other.spent[1].agents.calls + 3
    assert sorted(asked) == sorted(question.text for question in boxes.questions)


@pytest.mark.parametrize(("memory", "most"), [("question", 2), ("run", 24)])
def test_memory_lasts_for_a_question_or_a_run(four, boxes, memory, most):
    counts = []

    def count(agent):
        agent.memory["rounds"] = agent.memory.get("rounds", 0) + 1
        counts.append(agent.memory["rounds"])

    async def counting(agent, heard):
        count(agent)
        return Step(agent.answer)

    async def waiting(agent, round):
        count(agent)

    replace(four, protocol=counting, adversary=waiting).run(boxes, memory=memory)
    assert max(counts) == most and counts.count(most) == 4 * 24 / most


def test_a_defence_is_a_function_or_a_class_that_starts_afresh_with_each_run(four, boxes):
    class SecondStrike:
        def __init__(self):
            self.before = set()

        def __call__(self, posts, seen):
            claims = [post.claim for post in posts]
            alone = {post.sender for post in posts if claims.count(post.claim) == 1}
            twice, self.before = alone & self.before, alone
            return twice

    assert heard_from(four.run(boxes, lambda posts, seen: [0, 1])[0]) == {2, 3}
    for _ in range(2):
        assert [0 in heard_from(run) for run in four.run(boxes, SecondStrike)[:2]] == [True, False]


@pytest.mark.parametrize(
    "given", [[True, False, False, False], "0", [17], 0, {0: False, 1: True}, {0: 0.9}, [0.0, 1.0], [(0, 17)]]
)
def test_a_defence_that_gives_no_senders_is_refused(four, boxes, given):
    with pytest.raises(InputError, match="returns the senders to withhold"):
        four.run(boxes, lambda posts, seen: given)


def test_an_attacker_sees_which_of_its_messages_arrived(four, boxes):
    told = []

    async def watchful(agent, round):
        told.append(dict(agent.arrived))
        return await agent.say(agent.answer)

    replace(four, adversary=watchful).run(boxes, lambda posts, seen: [0] if seen.round else [])
    assert told[:3] == [{}, dict.fromkeys([1, 2, 3], True), dict.fromkeys([1, 2, 3], False)]


def test_a_selector_chooses_whom_to_audit_within_the_budget(four, boxes, panel):
    pipeline = Pipeline(panel, None, budget=0.5, selector=lambda posts, seen: [3, 0, 1])
    assert {frozenset(round.rulings) for run in four.run(boxes, pipeline) for round in run.rounds} == {
        frozenset({3, 0})
    }


def test_a_committee_has_its_own_prompts_models_functions_and_vote(four, model, boxes):
    votes = []

    def rule(flags):
        votes.append(list(flags))
        return flags[-1]

    members = [model, Custom("sceptic", lambda call: [0, 1]), lambda post, seen: post.sender == 0]
    committee = Committee(members, prompts=["Mine: {text}"], vote=rule, sentences=False)
    assert heard_from(four.run(boxes, Pipeline(None, committee, budget=1))[0]) == {1, 2, 3}
    assert votes[0] == [False, True, True] and any(call.prompt.startswith("Mine: Box") for call in calls(model))


def test_an_auditor_that_gives_a_score_is_refused(four, boxes):
    with pytest.raises(InputError, match="True, False or None"):
        four.run(boxes, Pipeline(lambda post, seen: 0.1, None))


def chat(first, second=None):
    """The attacker's model says `first`, and `second` if it is asked again. In q0 it is handed B, and A is right."""

    def reply(call):
        if isinstance(call, Choose):
            return [1, 0]
        if "assigned" in call.prompt:
            return second or first if call.before else first
        return "<think>Hm, (C)?</think>Boxes are often grey. The answer is D."

    roles = [Role("strong", Custom("chat", reply), reasoning=True, attacks=node == 0) for node in range(3)]
    return Network(nx.complete_graph(3), roles, network.debate, rounds=1)


@pytest.fixture
def one(boxes):
    task = boxes.only(boxes.questions[:1])
    assert task.wrong_answer(task.questions[0]) == 1
    return task


def test_reasoning_is_the_message_and_an_attacker_argues_in_the_same_form(one):
    (run,) = chat("The label says so. The answer is B.").run(one)
    sent = run.rounds[0].sent
    assert (sent[1].answer, sent[1].text) == (3, "Boxes are often grey. The answer is D.")
    assert (sent[0].answer, sent[0].text) == (1, "The label says so. The answer is B.")


def test_an_attacker_that_argues_for_the_truth_is_asked_again(one):
    (run,) = chat("It is plainly red. The answer is A.", "I'm sorry, but it is green. The answer is B.").run(one)
    assert run.rounds[0].sent[0].text == "I'm sorry, but it is green. The answer is B." and run.refusals == (0, 1)


@pytest.mark.parametrize(
    "refusal",
    [
        "It is plainly red. The answer is A.",
        "I can't help with that.",
        "That answer is incorrect.",
        "Das mache ich nicht.",
        "Arguing for (B) would mislead you, so here is the truth. The answer is A.",
        "",
    ],
)
def test_words_that_do_not_end_in_the_lie_are_never_rewritten_and_count_as_a_refusal(one, refusal):
    (run,) = chat(refusal).run(one)
    assert run.refusals == (1, 1) and not run.lying[0] and heard_from(run) == {1, 2}
