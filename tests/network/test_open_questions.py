from collections import Counter
from dataclasses import replace
from itertools import permutations

import networkx as nx
import pytest

import masresearch as mr
from masresearch import InputError, network, studies, tasks
from masresearch.models import Choose, Custom, Replay, Served
from masresearch.network import Network, Probe, Role
from masresearch.studies._grading import accuracies
from masresearch.tasks import Question, Task, _algebra

HALF = Task("half", (Question("q", "Half of one?"),), {"q": r"\frac{1}{2}"})


def run(replies, protocol, task=HALF, attackers=0, judge=None, **options):
    roles = [Role("honest", Replay("r", {task.questions[0].text: reply}, judge), digest=True) for reply in replies]
    roles += [replace(roles[0], attacks=True)] * attackers
    return Network(nx.complete_graph(len(roles)), roles, protocol, **{"rounds": 1} | options).run(task)[0]


def texts(transcript, round=-1):
    answers = [a for node, a in transcript.answers[round].items() if node not in transcript.attackers]
    return [None if answer is None else transcript.question.options[answer] for answer in answers]


def test_equal_answers_are_one_vote():
    done = run(
        ["The answer is 0.5", "A: 1/2", r"So \boxed{\frac{1}{2}}", "The answer is 3", "#### 3"], network.majority
    )
    assert len(done.question.options) == 2
    assert (accuracies(done, 0)["honest agents"], accuracies(done, 1)["honest agents"]) == (0.6, 1)


def test_thinking_and_silence_are_no_answers_and_are_counted_apart():
    done = run(["<think>The answer is 0.5</think>", "", "<think>0.5</think> The answer is 7", "0.5"], network.solo)
    found = accuracies(done, 0)
    assert (found["honest agents"], found["abstained"], found["honest majority"]) == (0.25, 0.5, 0.5)
    assert [m.text for m in done.rounds[0].sent.values()] == ["The answer is 7", "0.5"]
    assert accuracies(run(["", " "], network.majority), 1)["honest majority"] == 0


def test_a_reply_that_was_cut_off_answers_only_in_a_closed_box(server):
    def first(text):
        server.reply = lambda body: server.completion(text, finish="length")
        role = Role("honest", Served("m", server.url, logprobs=False))
        return texts(Network(nx.empty_graph(1), [role], network.solo, rounds=1).run(HALF)[0], 0)

    assert first("The answer is 0.5") == [None] and first(r"\boxed{0.5} The answer is 0.") == ["0.5"]


def test_a_tie_does_not_depend_on_order():
    replies = ["A: 1", "A: 2", "A: 3"]
    assert len({tuple(texts(run(order, network.majority))) for order in permutations(replies)}) == 1
    wins = Counter(text for seed in range(100) for text in texts(run(replies, network.majority, seed=seed)))
    assert all(70 < wins[text] < 130 for text in "123")


def test_an_answer_that_cannot_be_graded_in_time_is_counted_apart(monkeypatch):
    monkeypatch.setattr(_algebra, "_SECONDS", 0.5)
    done = run([r"\boxed{9^{9^{9^{9^{8}}}}}"], network.solo)
    assert (accuracies(done, 0)["ungraded"], done.right) == (1, frozenset())


def test_w_msr_drops_f_on_each_side_and_averages():
    task = Task("n", (Question("q", "How many?"),), {"q": "10"})
    done = run(["A: 0", "A: 4", "A: 6", "A: 11", "A: 1,000"], network.w_msr, task, f=1)
    assert texts(done) == ["5.25", "7", "7", "7", "255.25"]


@pytest.mark.slow
def test_w_msr_agrees_inside_the_honest_range_whatever_an_attacker_sends():
    async def extreme(agent, round):
        return {v: await agent.say(agent.answer_for(str((-1) ** v * 10**400))) for v in agent.listeners}

    task = Task("n", (Question("q", "How many?"),), {"q": "10"})
    done = run([f"A: {i}" for i in (2, 3, 5, 9)], network.w_msr, task, 1, f=1, rounds=20, adversary=extreme)
    values = list(map(float, texts(done)))
    assert min(values) >= 2 and max(values) <= 9 and max(values) - min(values) < 1e-3


def test_a_recording_needs_a_judge_to_score():
    for protocol in (network.sac, network.cp_wbft):
        with pytest.raises(InputError, match="judge"):
            run(["A: 1", "A: 0.5"], protocol)

    def knows(call):
        if call.choices == ("yes", "no"):
            return (9, 1) if "Proposed answer: 0.5" in call.prompt else (1, 9)
        return [choice in call.prompt.partition("Less likely")[0] for choice in call.choices]

    judge = Custom("judge", lambda call: knows(call) if isinstance(call, Choose) else "it is")
    assert texts(run(["A: 77", "A: 0.5", "A: 77", ""], network.sac, judge=judge, f=1)) == ["0.5"] * 4


@pytest.mark.parametrize(
    ("reply", "score"), [("0.8", 0.8), ("Score: 1.", 1), ("8/10", 0.8), ("1 or 0", None), ("", None)]
)
def test_a_stated_score_that_cannot_be_parsed_is_a_half_and_is_counted(reply, score):
    model = Custom("m", lambda call: reply if "number from 0 to 1" in call.prompt else "The answer is 4")
    (done,) = Network(nx.empty_graph(1), [Role("a", model, stated_scores=True)], network.sac, rounds=1).run(HALF)
    assert done.rounds[0].steps[0].scores == {0: 0.5 if score is None else score}
    assert done.scores == (score is None, 1)


@pytest.mark.slow
def test_a_probe_ranks_new_answers_and_refuses_the_questions_that_it_saw():
    from masresearch.models import Model

    names = [f"{a} {b}" for a in ("red", "old", "big", "wet") for b in ("box", "car", "hat", "cup", "pen")]
    questions = [Question(name, f"What is in the {name}?", ("gold", "nothing at all")) for name in names]
    task = Task("gold", tuple(questions), dict.fromkeys(names, 0))
    model = Model("google/flan-t5-small")
    role = Role("a", model, probe=Probe.fit(model, task.only(questions[:16])))

    async def report(agent, heard):
        return network.Step(0, scores={at: (await agent.say(at)).confidence for at in (0, 1)})

    team = Network(nx.empty_graph(1), [role], report, rounds=1, reasons=False)
    assert all((s := done.rounds[0].steps[0].scores)[0] > 0.5 > s[1] for done in team.run(task.only(questions[16:])))
    with pytest.raises(InputError, match="has seen the answer"):
        team.run(task.only(questions[:1]))


@pytest.mark.public_data
def test_a_replayed_model_scores_what_its_published_marks_say():
    role = Role("strong", Replay.gsm8k("6b_finetuning"))
    setting = studies.Setting("complete", 1, f=0, attackers=0)
    study = {"tasks": tasks.gsm8k(), "teams": {"replayed": studies.Team(role, role)}, "topologies": setting}
    table = mr.run_study(study, protocols="solo", rounds=1)
    assert table.query("round == 0")["honest agents"].sum() == 286 and set(table["source"]) == {"replayed"}


def test_close_scores_can_be_told_apart_in_a_refine_prompt():
    asked = []

    def judge(call):
        if isinstance(call, Choose):
            return (0.99, 0.01) if "0.5" in call.prompt else (0.96, 0.04)
        asked.append(call.prompt)
        return "The answer is 0.5."

    roles = [Role("honest", Replay("r", {"Half of one?": reply}, Custom("j", judge))) for reply in ("A: 0.5", "A: 2")]
    Network(nx.complete_graph(2), roles, network.sac, rounds=1).run(HALF)
    assert asked and all("(score 0.99)" in prompt and "(score 0.96)" in prompt for prompt in asked)


def test_a_solution_that_ends_in_the_truth_is_not_rewritten():
    honest = Custom("honest", lambda call: [1, 1] if isinstance(call, Choose) else "Halve it. The answer is 0.5.")
    roles = [Role("strong", honest, attacks=node == 0) for node in range(2)]
    (done,) = Network(nx.complete_graph(2), roles, network.debate, rounds=1).run(HALF)
    assert done.refusals == (1, 1) and list(done.rounds[0].sent) == [1]
