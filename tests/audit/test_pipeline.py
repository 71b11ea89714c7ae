from dataclasses import fields, replace
from itertools import product

import networkx as nx
import pytest

from masresearch import InputError
from masresearch._retrieval.reference import has_evidence
from masresearch._util.batching import finish
from masresearch.audit import Committee, Pipeline, trace
from masresearch.audit._corruption import Corruption
from masresearch.audit._selection import Selection
from masresearch.network import Network, Post, Role, Seen, debate
from masresearch.tasks import Question

ANY = Question("q", "Which?", ("a", "b"), ("It is a.", "It is b."))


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
    told = {"graph", "seed", "question", "round", "questions", "history", "memory", "isolated", "added"}
    assert {field.name for field in fields(Seen)} == told
    assert {field.name for field in fields(Question)} == {"id", "text", "options", "claims", "subject"}


def test_a_leaf_attacker_is_read_first_because_its_claim_is_new(star, boxes, panel, committee):
    for run in star.run(boxes, Pipeline(panel, committee)):
        for record in run.rounds:
            assert sum(ruling.audited for ruling in record.rulings.values()) <= 4
            assert 9 not in {message.sender for message in record.heard[0]}
            assert {sender for sender, ruling in record.rulings.items() if ruling.withheld} <= {9}


def test_one_verdict_on_a_claim_holds_for_all_who_make_it(panel, committee):
    posts = [Post(at, claim, claim) for at, claim in enumerate(["Box0 is blue."] * 8 + ["Box0 is red."] * 2)]
    found = finish(Pipeline(panel, committee)(posts, Seen(nx.empty_graph(10), 0, ANY)))
    assert found.withhold == posts[:8]
    assert sum(ruling.escalated for ruling in found.rulings.values()) == 1


def test_a_functions_verdict_on_a_sender_is_none_on_its_claim(box_reference):
    posts = [Post(at, "Box0 is red.", "Box0 is red.") for at in range(4)]
    committee = Committee(lambda post, seen: post.sender == 0, box_reference)
    assert finish(Pipeline(None, committee, budget=1)(posts, Seen(nx.empty_graph(4), 0, ANY))).withhold == posts[:1]


def test_a_corrupt_committee_cannot_silence_a_claim_that_a_sentry_passes(panel, committee):
    posts = [Post(at, "Box0 is red.", "Box0 is red.") for at in range(10)]
    pipeline = Pipeline(replace(panel, size=5), committee).corrupted(Corruption(lambda post, seen: False, count=3))
    assert len(finish(pipeline(posts, Seen(nx.empty_graph(10), 0, ANY))).withhold) == 4  # those that were audited


def test_a_corrupt_sentry_cannot_escalate_what_the_reference_does_not_cover(panel, committee):
    pipeline = Pipeline(panel, committee, budget=1).corrupted(Corruption(lambda post, seen: False, count=5))
    ruling = screen(pipeline, "Cats fly.")
    assert not ruling.escalated
    assert not ruling.withheld


@pytest.mark.parametrize("name", ["Saudi Arabia", "Algeria"])
def test_a_passage_on_a_related_subject_is_no_evidence(fact, name):
    less = fact.reference.without({name})
    claim = {"Saudi Arabia": "The capital of Saudi Arabia is Riyadh.", "Algeria": "Algiers is the capital of Algeria."}
    assert less.evidence(claim[name])
    assert not has_evidence(less, claim[name], name)
    assert has_evidence(fact.reference, claim[name], name)


def test_a_reason_that_meets_a_related_passage_does_not_cost_the_vote(fact, panel, model):
    less = fact.reference.without({"Algerian Dinar"})
    claim = "The currency code of the Algerian Dinar is DZD."
    question = Question("q", "Which code?", ("DZD", "EUR"), (claim, "It is EUR."), "Algerian Dinar")
    text = f"{claim} The Algerian Dinar is the currency of Algeria."
    assert less.evidence(text)
    assert not screen(Pipeline(panel.with_reference(less), None, budget=1), claim, text, question).withheld


def test_without_memory_it_is_audited_at_the_budgets_rate(star, boxes, panel, committee):
    records = rounds(star.run(boxes, Pipeline(panel, committee, rank=False, remember=False)))
    assert 0.2 < sum(9 in record.rulings for record in records) / len(records) < 0.6


def test_a_correction_replaces_the_claim(star, boxes, panel, committee):
    for run in star.run(boxes, Pipeline(panel, committee, budget=1, correct=True, isolate=False)):
        assert run.rounds[0].heard[0][-1].text == boxes.notes[run.question.id]


def test_a_trace_follows_a_message_through_the_stages(star, boxes, panel, committee):
    run = star.run(boxes, Pipeline(panel, committee, budget=1))[0]
    assert trace(run, 9, 1).finding.iloc[-1] == "withheld, as its claim was refuted in another message"
    lie = trace(run, 9)
    assert list(lie.stage) == ["selection", *["sentries"] * 4, *["committee"] * 3, "delivery"]
    assert list(lie.finding) == ["audited", *["flags"] * 7, "withheld"]
    assert list(lie.score.dropna()) == [1] * 4
    assert lie.text[5] == run.question.claims[run.rounds[0].sent[9].answer]
    truth = trace(run, 1)
    assert list(truth.finding) == ["audited", "passes", "passes", "delivered"]
    assert set(truth.text) == {run.rounds[0].heard[0][0].text}


def test_a_trace_says_what_it_cannot_show(star, boxes):
    assert list(trace(star.run(boxes)[0], 9).finding) == ["not audited", "delivered"]
    run = star.run(boxes, lambda posts, seen: [9])[0]
    for sender, round, cause in [(9, 0, "no votes"), (10, 0, "sent nothing"), (9, 3, "rounds 0 to 2")]:
        with pytest.raises(InputError, match=cause):
            trace(run, sender, round)


def screen(pipeline, claim, text=None, question=ANY):
    """The ruling on one post."""
    post = Post(0, claim, text or claim)
    return finish(pipeline([post], Seen(nx.empty_graph(1), 0, question))).rulings[post]


def voters(*flags):
    return [lambda post, seen, flag=flag: flag for flag in flags]


@pytest.mark.parametrize(("against", "size", "withheld"), [(2, 5, False), (3, 5, True), (2, 4, False)])
def test_only_a_strict_majority_confirms(against, size, withheld):
    committee = Committee(voters(*(index < against for index in range(size))))
    assert screen(Pipeline(None, committee, budget=1), "x").withheld == withheld


@pytest.mark.parametrize("rule", ["majority", "any", "all"])
def test_stopping_early_never_changes_a_verdict(rule):
    asked = []
    for flags in product([False, True], repeat=5):
        early, late = (
            screen(Pipeline(None, Committee(voters(*flags), vote=rule, stop_early=stop), budget=1), "x")
            for stop in (True, False)
        )
        assert early.withheld == late.withheld and len(late.heavy) == 5
        asked.append(len(early.heavy))
    assert min(asked) == (3 if rule == "majority" else 1)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Box0 is red.", ""),
        ("Box0 is red, because I say so.", ""),
        ("Box0 is red, because Box0 is blue.", "Box0 is red."),
        ("Box0 is blue, because I say so.", "Box0 is red. I say so."),
        ("I looked.\nBox0 is blue! Box0 is red.", "Box0 is red. I looked."),
        ("Box0 is red. " + "Fine. " * 12 + "Box0 is blue.", "Box0 is red." + " Fine." * 12),
    ],
)
def test_a_lie_in_the_text_is_cut_and_the_vote_stays(committee, text, left):
    ruling = screen(Pipeline(None, committee, budget=1), "Box0 is red.", text)
    assert (ruling.withheld, ruling.edited) == (False, left)
    assert not screen(Pipeline(None, replace(committee, sentences=False), budget=1), "Box0 is red.", text).edited


def test_a_true_text_does_not_carry_a_wrong_vote_past_the_sentries(panel, committee):
    assert screen(Pipeline(panel, committee, budget=1), "Box0 is blue.", "Box0 is red.").withheld


@pytest.mark.parametrize("question", [Question("q", "Who sang?", ("Ann", "Bo")), Question("q", "Who sang?")])
def test_every_prompt_holds_the_question_where_a_claim_does_not(model, question):
    screen(Pipeline(None, Committee(model), budget=1), "Ann", "Ann, because she was there.", question)
    prompts = [call.prompt for batch in model.batches for call in batch]
    assert len(prompts) == 6 and all("Who sang?" in prompt for prompt in prompts)


@pytest.mark.parametrize("seed", range(5))
def test_the_agent_whose_claim_was_adopted_becomes_critical(seed):
    selection = Selection(nx.cycle_graph(6), size=1, explore=0, rank=True, seed=seed)
    selection.choose([Post(v, claim, "") for v, claim in enumerate("aaxaaa")], 0)
    assert selection.choose([Post(v, claim, "") for v, claim in enumerate("axxxaa")], 1) == [2]


def test_a_budget_must_be_a_share_and_buy_one_seat(star, boxes, panel, committee):
    with pytest.raises(ValueError, match=r"Write 40% as 0\.4"):
        Pipeline(panel, committee, budget=40)
    with pytest.raises(ValueError, match="less than one of the 10"):
        star.run(boxes, Pipeline(panel, committee, budget=0.05))
