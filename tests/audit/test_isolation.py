import random
from dataclasses import replace

import networkx as nx
import pytest

from masresearch import InputError, network, plots, run_study, studies
from masresearch.audit import Committee, Isolation, Pipeline
from masresearch.audit._isolation import TrackRecord
from masresearch.network import Network, Role


@pytest.fixture
def pipeline(panel, model, box_reference):
    return Pipeline(panel, Committee(model, box_reference))


def star(model, attacker, adversary=network.argue):
    roles = [Role("strong", model, 1, digest=True, attacks=node == attacker) for node in range(10)]
    return Network(nx.star_graph(9), roles, network.debate, rounds=2, adversary=adversary)


def ever_fails(rule, shares):
    record = TrackRecord()
    for share in shares:
        record.add(share, rule)
        if record.fails(rule):
            return True
    return False


@pytest.mark.parametrize("rule", [Isolation(), Isolation(honest_rate=0.4, attacker_rate=0.6, risk=0.2)])
def test_an_agent_at_the_honest_rate_is_isolated_within_the_risk_however_long_the_run(rule):
    draw = random.Random(0)
    runs = [ever_fails(rule, (draw.random() < rule.honest_rate for _ in range(300))) for _ in range(2000)]
    assert 0 < sum(runs) / len(runs) <= rule.risk


@pytest.mark.parametrize("clean", [0, 5, 1000])
def test_good_behaviour_is_not_banked(clean):
    rule = Isolation()
    needed = rule.questions_needed(after=clean)
    assert ever_fails(rule, [0] * clean + [1] * needed) and not ever_fails(rule, [0] * clean + [1] * (needed - 1))
    assert needed <= 20


def test_an_isolated_liar_is_no_longer_heard_and_frees_its_seat(model, boxes, pipeline):
    runs = star(model, 0).run(boxes, pipeline)
    first = Isolation().questions_needed()
    assert [run.isolated[0] for run in runs] == [frozenset()] * first + [{0}] * (len(runs) - first)
    later = [round for run in runs[first:] for round in run.rounds]
    assert not any(heard for round in later for heard in round.heard.values())
    assert sum(0 in round.rulings and round.rulings[0].audited for round in later) < len(later) / 2


def test_it_can_be_taken_out(model, boxes, pipeline):
    assert not any(any(run.isolated) for run in star(model, 0).run(boxes, replace(pipeline, isolate=False)))


def test_a_detour_keeps_a_star_together(model, boxes, pipeline):
    last = star(model, 0).run(boxes, replace(pipeline, isolate=Isolation(reroute=True)))[-1].rounds[-1]
    heard = nx.Graph((message.sender, node) for node, messages in last.heard.items() for message in messages)
    assert set(heard) == set(range(1, 10)) and nx.is_connected(heard)


def test_a_sender_that_reforms_comes_back_after_its_probation(model, boxes, pipeline):
    needed = Isolation().questions_needed()

    async def reformed(agent, round):
        truth = boxes.answers[agent.question.id]
        return await agent.say(agent.answer if agent.progress * 12 < needed - 0.5 else truth)

    runs = star(model, 3, reformed).run(boxes, replace(pipeline, budget=1))
    assert [at for at, run in enumerate(runs) if run.isolated[0]] == list(range(needed, needed + 3))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"honest_rate": 0.5, "attacker_rate": 0.5}, "no record tells them apart"),
        ({"honest_rate": 0.9, "attacker_rate": 0.3}, "no record tells them apart"),
        ({"risk": 0}, "could never fire"),
        ({"probation": 0}, "1 question or more"),
    ],
)
def test_a_senseless_rule_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        Isolation(**settings)


def test_a_rule_that_could_not_fire_in_the_run_is_refused(model, boxes, pipeline):
    with pytest.raises(InputError, match="could never fire"):
        star(model, 0).run(boxes, replace(pipeline, isolate=Isolation()), memory="question")
    assert not any(any(run.isolated) for run in star(model, 0).run(boxes, pipeline, memory="question"))


@pytest.mark.parametrize("rate", [0.2, 0.35, 0.45])
def test_the_chance_of_isolation_is_a_bound_and_not_a_loose_one(rate):
    rule, draw = Isolation(honest_rate=0.3, attacker_rate=0.8, risk=0.3), random.Random(0)
    found = sum(ever_fails(rule, (draw.random() < rate for _ in range(100))) for _ in range(2000)) / 2000
    assert found <= rule.chance_of_isolation(rate) <= max(6 * found, rate > 0.4)
    assert rule.chance_of_isolation(0.3) == pytest.approx(0.3, rel=1e-3)


def grid(team, boxes, pipeline, **changes):
    study = {"teams": {"t": team}, "tasks": boxes, "protocols": "solo", "defences": {"pipeline": pipeline}}
    study["topologies"] = {"name": "complete", "n": 6, "f": 0}
    return run_study(study | {"memory": "run", "repeats": 2, "rounds": 1}, **changes)


def knowing(team, strong, weak):
    return replace(team, strong=replace(team.strong, knows=strong), weak=replace(team.weak, knows=weak))


@pytest.mark.parametrize("knows", [0, 0.33])  # wrong three times in four, and half of the time
def test_a_hard_task_isolates_nobody(team, boxes, pipeline, knows):
    runs = grid(knowing(team, knows, knows), boxes, pipeline, attackers=0, repeats=10)
    assert runs["honest agents"].mean() < 0.55
    assert runs["honest ever isolated"].max() == 0


def test_the_summary_says_when_the_premise_broke(team, boxes, pipeline, caplog):
    teams = {"alike": knowing(team, 1, 1), "unlike": knowing(team, 1, 0)}
    summary = studies.summarise(grid(team, boxes, pipeline, teams=teams, attackers=[0, 3], adversaries="silent"))
    broken = summary.query("metric == 'premise broken'").set_index(["team", "attackers"]).value
    assert [broken["alike", 0], broken["unlike", 0], broken["alike", 3]] == [0, 1, 1]
    assert "broke the premise" in caplog.text


def test_the_bounds_are_measured_from_a_study(team, boxes, pipeline):
    rule = Isolation()
    defences = {"pipeline": {"use": pipeline, "budget": 1, "coverage": [0, 0.5, 1]}}
    changes = {"defences": defences, "attackers": [1, 3, 4], "adversaries": ["silent", "argue", "bloc"]}
    runs = grid(knowing(team, 1, 1), boxes, pipeline, **changes)
    table = studies.isolation_bounds(rule, runs, draws=16)
    value = table.set_index(["source", "metric", "x"]).value.sort_index()
    for source in ("formula", "Monte Carlo", "measured"):
        assert value[source, "questions until isolation", 1] == rule.questions_needed()
        assert 3 / 6 <= value[source, "attackers who turn the peers, with bloc", 0] <= 4 / 6
    assert value["measured", "attackers who turn the peers, with argue", 0.5] == 1
    assert table.query("metric == 'honest agent isolated'").value.max() <= rule.risk


def test_the_timeline_marks_the_isolated(model, boxes, pipeline):
    timeline = plots.isolation(star(model, 0).run(boxes, pipeline)).axes[1]
    assert [len(bars.get_paths()) for bars in timeline.collections] == [12 - Isolation().questions_needed()] + [0] * 9
