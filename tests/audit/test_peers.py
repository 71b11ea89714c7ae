import random

import networkx as nx
import pytest

from masresearch import audit, run_study, studies
from masresearch._util.batching import finish
from masresearch._util.names import result_of
from masresearch.audit import Pipeline
from masresearch.network import Post, Seen
from masresearch.tasks import Question


def withheld_shares(defence, senders, claims_of, questions=60, text=""):
    """For each sender, on how many of the later questions its post is withheld. `claims_of` draws a question's."""
    draw = random.Random(0)
    seen = Seen(nx.empty_graph(senders), 0, Question("q", "Which?", ("a", "b"), ("A.", "B.")), questions=questions)
    found = []
    for _ in range(questions):
        posts = [Post(at, claim, claim + text) for at, claim in enumerate(claims_of(draw))]
        given = finish(result_of(defence, posts, seen))
        withheld = getattr(given, "withhold", given)
        seen.history.append(posts)
        found.append([post in withheld or post.sender in withheld for post in posts])
    later = found[questions // 2 :]
    return [sum(column) / len(later) for column in zip(*later, strict=True)]


def honest(draw, count, accuracy):
    return ["Right." if draw.random() < accuracy else draw.choice(["Lie.", "Slip.", "Error."]) for _ in range(count)]


def test_a_bloc_that_outvotes_a_divided_team_turns_dissent_and_not_the_peers():
    def claims(draw):
        return ["Lie."] * 4 + honest(draw, 6, 0.6)

    by_dissent = withheld_shares(audit.dissent, 10, claims)
    assert max(by_dissent[:4]) < min(by_dissent[4:])
    by_peers = withheld_shares(Pipeline(None, None), 10, claims)
    assert min(by_peers[:4]) > 0.8
    assert sum(by_peers[4:]) / 6 < 0.15


def test_two_who_are_wrong_as_one_are_suspect_and_two_who_are_right_as_one_are_not():
    def with_a_pair(accuracy):
        return withheld_shares(
            Pipeline(None, None), 9, lambda draw: 2 * honest(draw, 1, accuracy) + honest(draw, 7, 0.6)
        )

    assert with_a_pair(0.3)[0] > 0.5
    assert with_a_pair(1)[0] == 0


def test_an_honest_majority_that_always_agrees_keeps_its_votes():
    shares = withheld_shares(Pipeline(None, None), 10, lambda draw: [*draw.choices("XY", k=4), *["Right."] * 6])
    assert shares == [1] * 4 + [0] * 6


@pytest.mark.parametrize("accuracy", [0.3, 0.5, 0.9])
def test_a_team_of_equals_seldom_has_a_suspect(accuracy):
    assert sum(withheld_shares(Pipeline(None, None), 10, lambda draw: honest(draw, 10, accuracy))) / 10 < 0.06


def test_a_team_with_more_agents_than_witnesses_is_judged_alike():
    shares = withheld_shares(Pipeline(None, None), 200, lambda draw: ["Lie."] * 60 + honest(draw, 140, 0.7), 30)
    assert min(shares[:60]) == 1
    assert sum(shares[60:]) / 140 < 0.1


def test_a_suspect_that_agrees_with_the_team_keeps_its_vote_and_loses_its_text():
    pipeline = Pipeline(None, None)
    seen = Seen(nx.empty_graph(5), 0, Question("q", "Which?"), questions=9)
    for first in ["Lie."] * 5 + ["Right."]:
        posts = [Post(at, claim, f"{claim} Trust me.") for at, claim in enumerate([first, *["Right."] * 4])]
        rulings = finish(pipeline(posts, seen)).rulings
    assert {post.sender: ruling.edited for post, ruling in rulings.items()} == {0: "Right."}


def test_plurality_keeps_the_claims_that_tie():
    posts = [Post(at, claim, claim) for at, claim in enumerate("aabbc")]
    assert audit.plurality(posts, None) == posts[4:]


def test_dissent_withholds_a_steady_dissenter():
    assert withheld_shares(audit.dissent, 5, lambda draw: ["Lie.", *["Right."] * 4]) == [1, 0, 0, 0, 0]


def test_a_study_names_the_baselines_and_opens_with_keys_that_are_gone(team, boxes, panel):
    study = {"tasks": boxes, "teams": {"t": team}, "protocols": "debate", "rounds": 1, "memory": "run", "repeats": 2}
    study["topologies"] = {"name": "complete", "f": 0}
    defences = {"a": "plurality", "b": {"use": "dissent"}, "c": {"sentries": panel, "claims_too": True}}
    with pytest.warns(UserWarning, match="`claims_too` is left out"):
        runs = run_study(study, defences=defences)
    assert list(runs["defence kind"].unique()) == ["plurality", "dissent", "pipeline"]
    stored = runs.assign(**{"claims too": runs["defence"] == "c", "doubt": 1.0})
    assert studies.settings(stored) == studies.settings(runs)


@pytest.mark.parametrize("remember", [False, True])
def test_a_yardstick_that_does_not_read_every_message_is_pointed_out(team, boxes, panel, caplog, remember):
    study = {"tasks": boxes, "teams": {"t": team}, "protocols": "debate", "rounds": 1, "topologies": "complete"}
    defences = {"committee on every message": Pipeline(panel, None, budget=1, remember=remember)}
    studies.summarise(run_study(study, defences=defences))
    assert ("remember=False" in caplog.text) == remember
