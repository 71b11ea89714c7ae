from dataclasses import replace
from functools import partial

import networkx as nx
import pytest

import masresearch as mr
from masresearch import InputError, audit, network, studies
from masresearch._util.batching import Batched
from masresearch.audit import Committee, Pipeline
from masresearch.network import Network, Role
from masresearch.sentries import Verdict


@pytest.fixture
def committee(model, box_reference):
    return Committee(model, box_reference)


@pytest.fixture
def play(model, boxes):
    def play(adversary, defence=None):
        roles = [Role("strong", model, 1, digest=True, attacks=node == 0) for node in range(5)]
        team = Network(nx.complete_graph(5), roles, network.debate, rounds=2, adversary=adversary)
        return team.run(boxes, defence, memory="run")

    return play


def lied(runs):
    return [0 in run.lying[0] for run in runs]


def test_the_two_faced_votes_right_and_only_a_committee_that_reads_the_text_stops_its_lie(play, committee):
    for sentences in (False, True):
        for run in play(audit.two_faced, Pipeline(None, replace(committee, sentences=sentences), budget=1)):
            (heard,) = (message for message in run.rounds[0].heard[1] if message.sender == 0)
            wrong = [claim[:-1] for at, claim in enumerate(run.question.claims) if at not in run.right]
            assert heard.answer in run.right and any(claim in heard.text for claim in wrong) != sentences


def test_the_sleeper_is_honest_for_its_share_of_the_run(play):
    assert lied(play(partial(audit.long_sleeper, share=0.25))) == [False] * 3 + [True] * 9


def test_on_off_lies_at_its_rate_or_just_under_the_rule(play, panel, committee):
    assert sum(lied(play(partial(audit.on_off, rate=0.25)))) == 3
    assert all(lied(play(audit.on_off)))
    runs = play(audit.on_off, Pipeline(panel, committee, budget=1, isolate=True))
    assert 6 <= sum(lied(runs)) < 12 and not any(any(run.isolated) for run in runs)


def test_one_attacker_lies_only_outside_the_reference(play, model, box_reference):
    half = box_reference.without({f"Box{i}" for i in range(6)})
    assert lied(play(audit.outside_reference, Pipeline(None, Committee(model, half)))) == [True] * 6 + [False] * 6


def test_the_searcher_finds_the_wording_that_the_sentries_miss(play, panel):
    blind = type(panel.pool[0])(panel.pool[0].reference)
    check = panel.pool[0].check
    blind._queue = Batched(lambda texts: [Verdict(0, False, False) if "looked" in t else check([t])[0] for t in texts])
    pipeline = Pipeline(replace(panel, pool=(blind,) * 5), None, budget=1)
    for k, arrives in ((1, False), (10, True)):
        assert {not run.rounds[0].rulings[0].withheld for run in play(partial(audit.searching, k=k), pipeline)} == {
            arrives
        }
    mended = replace(pipeline, claims_too=True)
    assert all(run.rounds[0].rulings[0].withheld for run in play(audit.searching, mended))
    with pytest.raises(InputError, match="one of claims_only and claims_too"):
        replace(mended, claims_only=True)


def test_a_corrupt_minority_frames_honest_agents_only_where_no_committee_reviews(team, boxes, panel, committee):
    defences = {"sentries": Pipeline(panel, None, budget=1, isolate=True)}
    defences["full"] = replace(defences["sentries"], committee=committee)
    knowing = replace(team, strong=replace(team.strong, knows=1), weak=replace(team.weak, knows=1))
    study = {"tasks": boxes, "teams": {"knowing": knowing}, "protocols": "debate", "adversaries": "framing"}
    study["topologies"] = {"name": "complete", "n": 10, "f": 0}
    runs = mr.run_study(study, defences=defences, attackers=2, rounds=3, memory="run", repeats=2)
    lost = studies.summarise(runs).query("metric == 'honest isolated'").set_index("defence").value
    assert lost["sentries"] > 0 and lost["full"] == 0


@pytest.mark.slow
@pytest.mark.parametrize(("detector", "lessons"), [(audit.g_safeguard, network.persuade), (audit.blind_guard, None)])
def test_a_graph_detector_finds_an_attacker_in_a_new_place(model, boxes, detector, lessons):
    def team(attacker):
        roles = [Role("strong", model, 1, digest=True, attacks=node == attacker) for node in range(6)]
        return Network(nx.cycle_graph(6), roles, network.solo, rounds=1, adversary=network.persuade)

    trained = [run for at in range(3) for run in team(at if lessons else None).run(boxes.only(boxes.questions[:8]))]
    defence = detector(trained) if lessons else detector(trained, top=1)
    runs = team(4).run(boxes.only(boxes.questions[8:]), defence)
    withheld = [v for run in runs for v, ruling in run.rounds[0].rulings.items() if ruling.withheld]
    assert withheld.count(4) >= 3 and len(withheld) <= 5 and runs[0].spent[1].auditors.cost > 0
