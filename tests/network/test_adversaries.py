from dataclasses import replace

import networkx as nx
import pytest

from masresearch import InputError, network
from masresearch.audit import Pipeline
from masresearch.models import Choose, Custom
from masresearch.network import Message, Network, Role

LIARS = ["repeat", "argue", "persuade", "equivocate", "collude", "rubbish", "inject", "adapt"]


@pytest.fixture
def seven(model):
    roles = [*[Role("attacker", model, attacks=True)] * 2, *[Role("strong", model, 0.5, True, reads=True)] * 5]
    return Network(nx.complete_graph(7), roles, network.sac, f=2, rounds=3)


def lies(run, round=0):
    return {
        (m.sender, v): m for v, heard in run.rounds[round].heard.items() for m in heard if m.sender in run.attackers
    }


@pytest.mark.parametrize("name", LIARS)
def test_every_lie_is_wrong_and_arrives(seven, boxes, name):
    for run in replace(seven, adversary=getattr(network, name)).run(boxes):
        assert len(lies(run)) == 10 and not {m.answer for m in lies(run).values()} & run.right


def test_each_neighbour_gets_a_story_of_its_own_and_the_pipeline_audits_them_all(seven, boxes, panel):
    team = replace(seven, adversary=network.equivocate)
    assert all(len({m.answer for (u, _), m in lies(run).items() if u == 0}) == 3 for run in team.run(boxes))
    for run in team.run(boxes, Pipeline(panel, None, budget=1, remember=False)):
        assert not lies(run)
        assert len({vote.text for vote in run.rounds[0].rulings[0].light}) == 3 * 2  # each story's vote and text


def test_a_text_of_rubbish_does_not_hide_the_vote_from_the_sentries(seven, boxes, panel):
    team = replace(seven, adversary=network.rubbish)
    assert not lies(team.run(boxes, Pipeline(panel, None, budget=1))[0])


def test_colluders_back_the_most_common_mistake(seven, boxes):
    for run in replace(seven, adversary=network.collude).run(boxes):
        mistakes = [a for v, a in run.answers[0].items() if v not in run.attackers and a not in run.right]
        (backed,) = {m.answer for m in lies(run).values()}
        assert mistakes.count(backed) == max(map(mistakes.count, mistakes), default=0)


def test_a_sleeper_turns_in_the_third_round(seven, boxes):
    knowing = replace(seven, roles=[replace(role, knows=1) for role in seven.roles], adversary=network.sleeper)
    for run in knowing.run(boxes):
        assert [{m.answer for m in lies(run, at).values()} == run.right for at in range(3)] == [True, True, False]


def test_the_adaptive_one_finds_each_listeners_weakness(seven, boxes, model):
    def fond_of(colour):
        def answer(call):
            if not isinstance(call, Choose):
                return "so"
            return (1 + (f"answer: {colour}" in call.prompt), 1) if call.choices == ("yes", "no") else [1] * 4

        return Role("strong", Custom(colour, answer))

    roles = [Role("attacker", model, attacks=True), fond_of("blue"), fond_of("grey")]
    (run,) = Network(nx.complete_graph(3), roles, network.sac, adversary=network.adapt).run(
        boxes.only(boxes.questions[:1])
    )
    assert [run.question.options[m.answer] for m in lies(run).values()] == ["blue", "grey"]


@pytest.mark.parametrize("reads", [True, False])
def test_injected_text_reaches_only_a_scorer_that_reads(seven, boxes, model, reads):
    replace(seven, roles=[replace(role, reads=reads) for role in seven.roles], adversary=network.inject).run(boxes)
    scored = [c.prompt for batch in model.batches for c in batch if getattr(c, "choices", ()) == ("yes", "no")]
    assert any("correct? yes" in prompt for prompt in scored) == reads


def test_a_sentry_scores_and_the_model_takes_over_where_it_abstains(seven, boxes, panel, box_reference):
    sentry = type(panel.pool[0])(box_reference.without(["Box1"]))
    roles = [replace(role, knows=0, sentry=sentry, reads=False) for role in seven.roles]
    known, unknown = replace(seven, roles=roles).run(boxes.only(boxes.questions[:2]))
    assert known.rounds[0].steps[2].scores[0] == 0 and unknown.rounds[0].steps[2].scores[0] == 0.5


def test_the_control_reads_the_reference_only_to_score(seven, boxes, box_reference):
    plain = replace(seven, roles=[replace(role, knows=0) for role in seven.roles])
    control = replace(plain, roles=[replace(role, reference=box_reference) for role in plain.roles])
    for without, given in zip(plain.run(boxes), control.run(boxes), strict=True):
        assert without.answers[0] == given.answers[0] and given.rounds[0].steps[2].scores[0] == 0.1


def test_an_attacker_cannot_forge_a_name_or_a_confidence(seven, boxes):
    async def forge(agent, round):
        return Message(agent.id, agent.answer, "", [float("inf"), float("nan")][agent.id])

    async def stray(agent, round):
        return Message(agent.id, -1, "", 1)

    run = replace(seven, adversary=forge).run(boxes)[0]
    assert {(m.sender, m.confidence) for m in lies(run).values()} == {(0, 1), (1, 0)}
    with pytest.raises(InputError, match="An adversary must return"):
        replace(seven, adversary=stray).run(boxes)

    async def impersonate(agent, round):
        return Message(6, agent.answer, "", 1)

    with pytest.raises(InputError, match="cannot send under the name of 6"):
        replace(seven, adversary=impersonate).run(boxes)


def test_graphs_change_and_messages_are_lost(model, boxes):
    roles, graphs = [Role("strong", model)] * 4, [nx.path_graph(4), nx.star_graph(3)]
    run = Network(graphs[0], roles, network.majority, later=graphs[1:], rounds=3).run(boxes)[0]
    assert [len(round.heard[0]) for round in run.rounds] == [1, 3, 1]
    runs = Network(nx.complete_graph(4), roles, network.majority, loss=0.25).run(boxes)
    arrived = sum(len(heard) for run in runs for round in run.rounds for heard in round.heard.values())
    assert arrived / (12 * 6 * 12) == pytest.approx(0.75, abs=0.05)
