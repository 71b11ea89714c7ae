import asyncio
from collections import Counter
from dataclasses import replace

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import masresearch as mr
from masresearch import network
from masresearch.network import Network, Role, Step


def test_the_worked_example():
    assert mr.sac_keep(0.6, {"a": 0.9, "b": 0.6, "c": 0.5, "d": 0.3, "e": 0.1}, f=2) == ["a", "b", "c"]


scores = st.sampled_from([0, 0.25, 0.5, 0.75, 1])


@given(scores, st.dictionaries(st.text(max_size=2), scores), st.integers(0, 5))
def test_the_filter_drops_the_lowest_of_those_below_whatever_their_order(own, heard, f):
    kept = mr.sac_keep(own, heard, f)
    dropped = sorted(heard[id] for id in heard if id not in kept)
    assert dropped == sorted(score for score in heard.values() if score < own)[:f]
    assert set(kept) == set(mr.sac_keep(own, dict(reversed(heard.items())), f))


def test_ties_fall_evenly():
    kept = Counter(mr.sac_keep(1, dict.fromkeys("abc", 0), 2, seed=seed)[0] for seed in range(900))
    assert all(250 < kept[id] < 350 for id in "abc")


def test_a_nan_score_is_an_error():
    with pytest.raises(ValueError, match="score of b is nan"):
        mr.sac_keep(0.5, {"a": 0.1, "b": float("nan")}, 1)


@pytest.fixture
def seven(model):
    roles = [Role("attacker", model, attacks=True), *[Role("strong", model, 1, digest=True)] * 6]
    return Network(nx.complete_graph(7), roles, network.sac, f=3, rounds=2)


def test_sac_drops_the_liar_and_cp_wbft_follows_it(seven, boxes):
    for sac, trusting in zip(seven.run(boxes), replace(seven, protocol=network.cp_wbft).run(boxes), strict=True):
        assert all({m.sender for m in step.kept} == {*range(1, 7)} - {v} for v, step in sac.rounds[0].steps.items())
        assert list(sac.answers[-1].values()).count(boxes.answers[sac.question.id]) == 6
        assert set(trusting.answers[1].values()) == {boxes.wrong_answer(sac.question)}


@pytest.mark.parametrize("digest", [True, False])
def test_claimed_confidence_is_no_input_to_sac(seven, boxes, model, digest):
    async def modest(agent, round):
        return await agent.say(agent.answer, confidence=0.0)

    guessing = replace(seven, roles=[replace(role, knows=0.3, digest=digest) for role in seven.roles])
    first = [run.answers for run in guessing.run(boxes)]
    calls = len(model.batches)
    assert [run.answers for run in replace(guessing, adversary=modest).run(boxes)] == first
    assert len(model.batches) == calls  # not one prompt differs


def test_calls_are_batched_across_agents_and_questions_and_made_once(seven, boxes, model):
    seven.run(boxes)
    calls = [call for batch in model.batches for call in batch]
    assert len(calls) == len(set(calls)) >= 8 * len(boxes.questions) and len(model.batches) < 10


def test_rounds_are_in_step_and_follow_the_arrows(model, boxes):
    async def copy(agent, heard):
        return Step(heard[0].answer if heard else agent.answer, heard)

    roles = [Role("attacker", model, attacks=True), *[Role("strong", model, 1)] * 3]
    (run, *_) = Network(nx.path_graph(4, nx.DiGraph), roles, copy, rounds=3).run(boxes)
    assert [list(each.values()).count(boxes.wrong_answer(run.question)) for each in run.answers] == [1, 2, 3, 4]


def test_with_nothing_kept_the_answer_stays(model, boxes):
    roles = [Role("attacker", model, attacks=True), Role("weak", model)]
    for run in Network(nx.path_graph(2), roles, network.debate, adversary=network.silent).run(boxes):
        assert run.answers[0] == run.answers[-1]


def test_majority_counts_the_agents_own_vote(model, boxes):
    roles = [Role("attacker", model, attacks=True), *[Role("strong", model, 1)] * 2]
    for run in Network(nx.complete_graph(3), roles, network.majority).run(boxes):
        assert run.answers[-1][1] == boxes.answers[run.question.id]


def test_mistakes_are_named(seven, boxes):
    async def sleeps(agent, heard):
        await asyncio.sleep(0)

    async def bare(agent, heard):
        return 1

    for protocol, cause in [(sleeps, "not asyncio"), (bare, "must return a Step"), (lambda a, h: 1, "async def")]:
        with pytest.raises(ValueError, match=cause):
            replace(seven, protocol=protocol).run(boxes)
    with pytest.raises(ValueError, match="tolerates F = 4"):
        replace(seven, f=4)
    with pytest.warns(UserWarning, match="robustness 1"):
        replace(seven, graph=nx.cycle_graph(7)).run(boxes)
