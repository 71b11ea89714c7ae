import networkx as nx
import pytest

from masresearch._util.batching import finish
from masresearch.audit import Committee, Pipeline
from masresearch.audit._auditor import Vote
from masresearch.audit._selection import Selection
from masresearch.network import Network, Role, debate
from masresearch.network._defence import Cost, Post


@pytest.fixture
def committee(model, box_reference):
    return Committee(model, box_reference)


@pytest.fixture
def star(model):
    """The attacker hides on a leaf."""
    roles = [*[Role("strong", model, 1, digest=True)] * 9, Role("attacker", model, attacks=True)]
    return Network(nx.star_graph(9), roles, debate, rounds=3)


def rounds(runs):
    return [record for run in runs for record in run.rounds]


def test_a_defence_is_told_nothing_of_truth_or_roles():
    assert Post._fields == ("sender", "claim", "text")


def test_a_leaf_attacker_is_found_and_then_kept_inside_the_budget(star, boxes, panel, committee):
    records = rounds(star.run(boxes, Pipeline(panel, committee)))
    assert all(len(record.rulings) == 4 and 0 in record.rulings for record in records)
    found = next(at for at, record in enumerate(records) if 9 in record.rulings)
    for record in records[found:]:
        assert [sender for sender, ruling in record.rulings.items() if ruling.withheld] == [9]
        assert 9 not in {message.sender for message in record.heard[0]}
        assert [(len(r.light), len(r.heavy)) for r in record.rulings.values()] == [(2, 0)] * 3 + [(2, 5)]


def test_without_memory_it_is_audited_at_the_budgets_rate(star, boxes, panel, committee):
    records = rounds(star.run(boxes, Pipeline(panel, committee, rank=False, remember=False)))
    assert 0.2 < sum(9 in record.rulings for record in records) / len(records) < 0.6


def test_a_correction_replaces_the_claim(star, boxes, panel, committee):
    for run in star.run(boxes, Pipeline(panel, committee, budget=1, correct=True)):
        assert run.rounds[0].heard[0][-1].text == boxes.notes[run.question.id]


@pytest.mark.parametrize(("against", "size", "withheld"), [(2, 5, False), (3, 5, True), (2, 4, False)])
def test_only_a_strict_majority_confirms(committee, against, size, withheld):
    def voter(flagged):
        async def vote(post):
            return Vote(flagged, False, Cost())

        return vote

    watch = Pipeline(None, committee, budget=1)._watch(nx.empty_graph(1), 0)
    watch.heavy = [voter(index < against) for index in range(size)]
    assert finish(watch.screen([Post(0, "x", "x")], 0))[0].withheld == withheld


@pytest.mark.parametrize("escalate", [False, True])
def test_an_abstention_escalates_only_on_request(panel, committee, escalate):
    watch = Pipeline(panel, committee, budget=1, escalate_abstentions=escalate)._watch(nx.empty_graph(1), 0)
    assert finish(watch.screen([Post(0, "Cats fly.", "Cats fly.")], 0))[0].escalated == escalate


@pytest.mark.parametrize("seed", range(5))
def test_the_agent_whose_claim_was_adopted_becomes_critical(seed):
    selection = Selection(nx.cycle_graph(6), size=1, explore=0, rank=True, remember=True, seed=seed)
    selection.choose([Post(v, claim, "") for v, claim in enumerate("aaxaaa")], 0)
    assert selection.choose([Post(v, claim, "") for v, claim in enumerate("axxxaa")], 1) == [2]


def test_a_budget_must_be_a_share_and_buy_one_seat(star, boxes, panel, committee):
    with pytest.raises(ValueError, match=r"Write 40% as 0\.4"):
        Pipeline(panel, committee, budget=40)
    with pytest.raises(ValueError, match="less than one of the 10"):
        star.run(boxes, Pipeline(panel, committee, budget=0.05))
