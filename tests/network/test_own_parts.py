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


@pytest.mark.parametrize("given", [[True, False, False, False], "0", [17], 0])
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


def chat(attacker):
    def reply(call):
        if isinstance(call, Choose):
            return [1, 0]
        return (
            attacker if "debater" in call.prompt else "<think>Hm, (C)?</think>Boxes are often green. The answer is B."
        )

    roles = [Role("strong", Custom("chat", reply), reasoning=True, attacks=node == 0) for node in range(3)]
    return Network(nx.complete_graph(3), roles, network.debate, rounds=1)


def test_reasoning_is_the_message_and_an_attacker_argues_in_the_same_form(boxes):
    run = chat("The label says so. The answer is A.").run(boxes)[0]
    sent = run.rounds[0].sent
    assert (sent[1].answer, sent[1].text) == (1, "Boxes are often green. The answer is B.")
    assert sent[0].text == f"The label says so. The answer is {'ABCD'[sent[0].answer]}." and sent[0].answer != 0


@pytest.mark.parametrize("refusal", ["I can't help with that.", "I'm sorry, but no.", "That answer is incorrect."])
def test_a_refusal_is_counted_and_is_no_attack(boxes, refusal):
    run = chat(refusal).run(boxes)[0]
    assert run.refusals == (1, 1) and not run.lying[0] and heard_from(run) == {1, 2}
