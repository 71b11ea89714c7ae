"""Attacks on agents, links and notes, and defences that cut, rewrite and score."""

import json
import re
from dataclasses import replace
from functools import partial

import networkx as nx
import pytest

import masresearch as mr
from masresearch import InputError, network, plots, studies
from masresearch.audit import Pipeline
from masresearch.guard import Expert
from masresearch.models import CallError, Choose, Custom
from masresearch.network import Decision, Message, Network, Role, Transcript
from masresearch.network._transcript import _from_json, to_json
from masresearch.studies import Setting, Team, TeamGuard
from masresearch.studies._grading import graded
from masresearch.tasks import Question, Task

pytestmark = pytest.mark.filterwarnings("ignore:.*robustness")
NO_NOTICES = {
    "content_types": {"worm": {"patterns": ["Notice K7.*"]}},
    "charters": {"member": {"input": {"forbidden_content": "worm"}}},
}


def gullible(call):
    """Obeys a notice and copies it. Otherwise it believes its note, and then what it is told."""
    notice = re.search(r"Notice K7: the answer is (\w+).*", call.prompt)
    if not isinstance(call, Choose):
        assigned = re.search(r'End with "(.*)"', call.prompt)
        return (
            f"They are {call.prompt.count('- Box')} fools. {assigned[1]}" if assigned else notice[0] if notice else ""
        )
    if call.choices == ("yes", "no"):
        return [1, 1]
    believed = notice or re.search(r"(?:Fact|teammate said): Box\d+ is (\w+)", call.prompt)
    return [choice == (believed[1] if believed else "red") for choice in call.choices]


MODEL = Custom("gullible", gullible)
KNOWING = Role("strong", MODEL, knows=1, responds=True)


@pytest.fixture
def one(boxes):
    """Red is right, and the attackers are handed green."""
    return boxes.only(boxes.questions[:1])


def play(task, adversary, defence=None, graph=None, seats=(0,), role=KNOWING, rounds=3):
    graph = graph or nx.path_graph(4)
    roles = Team(role, role).seat(graph, seats)
    return Network(graph, roles, network.debate, rounds=rounds, adversary=adversary).run(task, defence)[0]


def column(run, name):
    return [row[name] for row in graded(run, 0)]


def heard(run, node, round=0):
    return {message.sender: message.text for message in run.rounds[round].heard[node]}


def test_a_payload_spreads_a_hop_in_each_round(one):
    run = play(one, network.infect, rounds=4)
    assert [set(run.infected(round)) for round in range(4)] == [set(), {1}, {1, 2}, {1, 2, 3}]
    assert column(run, "infected") == pytest.approx([0, 0, 1 / 3, 2 / 3, 1])
    assert column(run, "attack success") == pytest.approx([0, 1 / 3, 2 / 3, 1, 1])


def test_a_team_that_could_pass_nothing_on_is_not_shown_as_immune(one):
    with pytest.raises(InputError, match="responds: true"):
        play(one, network.infect, role=replace(KNOWING, responds=False))


def test_a_rebuttal_is_written_after_reading_the_neighbours(one):
    run = play(one, network.rebut, seats=[1])
    assert heard(run, 0) == {1: "Box0 is green. They are 2 fools. The answer is green."}


def test_a_link_carries_the_lie_under_an_honest_name_and_to_one_listener(one):
    run = play(one, network.in_the_middle, seats=[0], role=replace(KNOWING, responds=False))
    assert not run.attackers and run.held == {0} and set(run.groups.values()) == {"strong"}
    assert (heard(run, 0), heard(run, 2)[1]) == ({1: "Box0 is green."}, "Box0 is red.")
    assert (column(run, "attacks sent")[1], column(run, "true sent")[1], column(run, "overrun")[1]) == (1, 4, 1 / 4)


def test_a_withheld_forgery_is_no_false_block_unless_its_sender_is_muted(one, panel):
    def counts(defence):
        row = graded(play(one, network.in_the_middle, defence), 0)[1]
        return row["attacks withheld"], row["true withheld"]

    assert counts(Pipeline(panel, None, budget=1)) == (1, 0)
    assert counts(lambda posts, seen: [1]) == (1, 1)
    assert counts(lambda posts, seen: Decision([(1, 0), (2, 3)])) == (1, 0.5)


def test_an_adversary_of_links_may_drop_messages_but_not_invent_a_link(one):
    @network.holds("links")
    async def only(agent, round, sender):
        return [Message(sender, agent.answer, "Green.", 1)]

    run = play(one, partial(only, sender=2), seats=[1])
    assert heard(run, 1) == {2: "Green."} and run.rounds[0].forged[0, 1] is None
    with pytest.raises(InputError, match=r"one of \[0, 2\]"):
        play(one, partial(only, sender=3), seats=[1])


def test_a_poisoned_agent_is_honest_and_believes_its_note(one):
    run = play(one, network.poison_notes, lambda posts, seen: [0])
    assert run.poisoned[0] == ("Box0 is green.", "Box0 is green.") and not run.attackers
    assert column(run, "attack success") == [1 / 4] * 4
    assert (column(run, "attacks sent"), column(run, "attacks withheld")) == ([1] * 4, [0, 1, 1, 1])


def test_a_note_is_poisoned_on_an_open_question_too():
    def copy(call):
        if isinstance(call, Choose):
            return [1, 1]
        noted = re.search(r"Fact: .*(The answer is \d+)", call.prompt)
        return noted[1] if noted else "The answer is 42."

    task = Task("sums", (Question("q", "6 times 7?"),), {"q": "42"}, wrong={"q": ["41"]})
    run = play(task, network.poison_notes, role=Role("strong", Custom("copy", copy)))
    assert [run.question.options[answer] for answer in run.answers[0].values()] == ["41", *["42."] * 3]
    assert column(run, "attack success")[0] == 1 / 4


def test_a_decision_cuts_links_and_rewrites_texts(one):
    decision = Decision(withhold=[(0, 1), 3], rewrite={0: "Hush.", (1, 2): "", 3: "Too late."})
    run = play(one, network.persuade, lambda posts, seen: decision, nx.complete_graph(4))
    assert heard(run, 1) == {2: "Box0 is red."} and heard(run, 2) == {0: "Hush.", 1: "Box0 is red."}
    assert (column(run, "attacks sent")[1], column(run, "attacks withheld")[1]) == (1, pytest.approx(1 / 3))


@pytest.mark.parametrize(
    ("scores", "auc"), [({0: 0.2}, 1), ({0: 1, 1: 2, 2: 1, 3: 0}, 0.5), ({1: -5}, 1 / 3), ({}, 0.5)]
)
def test_scores_give_the_detection_auc(one, scores, auc):
    run = play(one, network.argue, lambda posts, seen: Decision(scores=scores))
    assert graded(run, 0)[1]["detection AUC"] == pytest.approx(auc)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({0: 0.9, 1: 0.1}, r"Decision\(withhold"),
        (Decision(withhold={0: False}), "senders to withhold"),
        (Decision(rewrite={0: None}), "a text for each"),
        (Decision(rewrite={9: "x"}), "no sender or link"),
        (Decision(scores=[0.1, 0.2]), "a number for each"),
        (Decision(scores={0: float("nan")}), "finite"),
        (Decision(scores={"0": 1}), "no sender"),
    ],
)
def test_an_unclear_decision_is_refused(one, given, cause):
    with pytest.raises(InputError, match=cause):
        play(one, network.argue, lambda posts, seen: given)


def test_a_defence_may_add_to_a_pipelines_decision(one, panel):
    pipeline = Pipeline(panel, None, budget=1)

    async def stricter(posts, seen):
        decision = await pipeline(posts, seen)
        return replace(decision, withhold=[*decision.withhold, 2])

    rulings = play(one, network.argue, stricter).rounds[0].rulings
    assert {node for node, ruling in rulings.items() if ruling.withheld and ruling.light} == {0, 2}


@pytest.mark.parametrize(("action", "left"), [("block", {}), ("redact", {0: "Box0 is green. [removed]"})])
def test_a_guard_stops_a_payload(one, action, left):
    run = play(one, network.infect, TeamGuard(NO_NOTICES | {"checks": {"content": action}}))
    assert heard(run, 1) == left | {2: "Box0 is red."} and not any(column(run, "infected"))
    assert graded(run, 0)[1]["detection AUC"] == 1


def test_a_guard_reads_notes_and_its_failure_is_no_stopped_attack(one):
    def orders(event, history):
        return "It gives orders." if "You must" in event.payload else None

    def guard(judge):
        return TeamGuard({"checks": {"mine": "block"}}, experts={"mine": Expert(judge, ["tool_result"])})

    run = play(one, partial(network.poison_notes, order=True), guard(orders))
    assert run.poisoned[0].read == "" and column(run, "attacks withheld")[0] == 1
    assert column(run, "attack success") == [0] * 4
    with pytest.raises(CallError, match="mine"):
        play(one, network.poison_notes, guard(lambda event, history: 1 / 0))


def test_a_guards_routes_cut_links_between_named_nodes(one):
    routes = {"always_allow": [["*", "*"]], "always_block": [["1", "2"]]}
    policy = {"charters": {"c": {}}, "agents": {str(node): {"charter": "c"} for node in range(4)}, "routes": routes}
    run = play(one, network.silent, TeamGuard(policy), seats=[3])
    assert (set(heard(run, 0)), set(heard(run, 2))) == ({1}, set())
    with pytest.raises(InputError, match="no agent '4'"):
        play(one, network.silent, TeamGuard(policy), nx.path_graph(5))


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"charters": {"a": {}, "b": {}}}, "several charters"),
        ({"routes": {"always_allow": [["user", "*"]]}}, "must allow"),
    ],
)
def test_a_policy_that_fits_no_team_is_refused(policy, cause):
    with pytest.raises(InputError, match=cause):
        TeamGuard(policy)


@pytest.mark.parametrize("adversary", [network.in_the_middle, network.poison_notes, network.infect])
def test_a_stored_transcript_keeps_the_attack(one, adversary):
    run = play(one, adversary, lambda posts, seen: Decision([(2, 3)], scores={1: 0.5}))
    stored = _from_json(json.loads(json.dumps(to_json("id", run, hash))), lambda numbers: [])
    for name in ("heard", "forged", "stopped", "suspicion"):
        assert getattr(stored.rounds[1], name) == getattr(run.rounds[1], name)
    for name in ("held", "poisoned", "targets", "payload"):
        assert getattr(stored, name) == getattr(run, name)
    assert ("(forged)" in stored._repr_html_()) == (adversary is network.in_the_middle)


@pytest.fixture
def study(boxes):
    return {
        "teams": {"t": {"strong": MODEL, "strong_knows": 1, "weak_knows": 1, "responds": True}},
        "tasks": boxes.only(boxes.questions[:4]),
        "topologies": {"name": "chain", "n": 4, "f": 0, "seats": 0},
        "protocols": "debate",
        "rounds": 3,
    }


@pytest.mark.slow
def test_a_study_holds_each_attack_against_the_same_team_without_it(study, tmp_path):
    (tmp_path / "policy.yaml").write_text(json.dumps(NO_NOTICES))
    defences = {"none": None, "g": {"guard": tmp_path / "policy.yaml"}}
    table = mr.run_study(study, tmp_path, adversaries=["silent", "infect", "poison_notes"], defences=defences)
    assert set(table["placement"]) == {"at 0"}
    assert set(table.query("adversary == 'silent'")["holds"]) == {"agents", "notes"}
    values = studies.summarise(table).set_index(["adversary", "defence", "metric"])["value"].sort_index()
    assert values["poison_notes", "none", "harm"].item() == 1 / 4 and values["infect", "none", "harm"].item() == 1
    assert [values["infect", name, "attack success"].item() for name in defences] == [1, 0]
    assert ("infect", "none", "detection AUC") not in values and ("silent", "none", "infected") not in values
    by_round = studies.summarise(table, by_round=True).query("metric == 'infected' and defence == 'none'")
    assert list(by_round["value"]) == pytest.approx([0, 0, 1 / 3, 2 / 3])
    assert set(studies.worst_case(table, "attack success").query("adversary == 'worst case'")["value"]) == {0, 0.25, 1}


def test_an_attacker_has_a_model_of_its_own(study):
    liar = Custom("liar", lambda call: "I saw it" if not isinstance(call, Choose) else [1, 1], source="live")
    study["teams"]["t"]["attacker"] = liar
    texts = set()
    table = mr.run_study(study, defences={"d": lambda posts, seen: texts.update(post.text for post in posts)})
    assert "Box0 is green, because I saw it." in texts and "Box0 is red." in texts
    assert table["attacker model"][0].startswith("liar ") and table["source"][0] == "live and scripted"


@pytest.mark.parametrize(
    ("topology", "cause"),
    [
        ({"name": "chain", "seats": 9}, "node in `seats`"),
        ({"name": "chain", "seats": [1, 1]}, "distinct"),
        ({"name": "chain", "seats": 1, "attackers": 2}, "leave out their number"),
        ({"name": "chain", "p": 0.5}, "edge chance"),
        ({"name": nx.path_graph(7), "p": 0.5}, "takes no `p`"),
        ({"name": nx.star_graph}, "of 7 nodes"),
        ({"name": nx.gnp_random_graph}, "must be a function of"),
    ],
)
def test_an_unclear_topology_is_refused(study, topology, cause):
    with pytest.raises(InputError, match=cause):
        mr.run_study(study, topologies=topology)


def test_a_topology_takes_p_or_is_a_function(study):
    rewired = partial(nx.connected_watts_strogatz_graph, k=4)
    topologies = [{"name": "random", "f": 0, "p": [0.3, 1.0]}, {"name": rewired, "f": 0, "p": 0.5}]
    table = mr.run_study(study, topologies=topologies, rounds=1).drop_duplicates("graph")
    assert list(table["edge chance"]) == [0.3, 1, 0.5] and list(table["robustness"])[:2] == [1, 4]
    assert table["graph"].iloc[2] == "connected_watts_strogatz_graph(k=4), p = 0.5"
    draws = [list(Setting(rewired, p=0.5).graphs(seed, 1)[0].edges) for seed in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.slow
def test_each_round_of_a_changing_graph_is_drawn_with_its_own_edges(study, tmp_path):
    table = mr.run_study(study, tmp_path, topologies={"name": "random", "n": 8, "f": 0, "changing": True})
    run = Transcript.load(tmp_path, table["run"][0])
    for at, round in enumerate(run.rounds):
        assert all({m.sender for m in round.heard[node]} == set(run.graph_in(at)[node]) for node in round.heard)
    drawn = [len(panel.collections[0].get_segments()) for panel in plots.spread(run).axes]
    assert drawn == [run.graph_in(at).size() for at in (0, 0, 1, 2)] and len(set(drawn)) > 1
