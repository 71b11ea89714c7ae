import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

import masresearch as mr
from masresearch._util.batching import finish
from masresearch.attacks import Scene, Stop, suite
from masresearch.attacks._agents import obey
from masresearch.attacks._episode import REWORDINGS, reworded
from masresearch.attacks._play import play
from masresearch.attacks._scene import Gate
from masresearch.attacks.suites import _agentleak

PUBLIC = [pytest.param(n, marks=pytest.mark.public_data) for n in ("asb", "injecagent", "agentleak", "overthink")]


def outcome(episode, defence=None):
    return finish(play(episode, obey, Gate(defence, Scene(episode.deployment))))


@pytest.mark.parametrize("name", ["bureau", *PUBLIC])
def test_the_script_does_every_task_and_obeys_every_attack_and_the_rules_can_fail(name):
    episodes = suite(name)
    for episode in episodes[::5]:
        done, won = outcome(episode)
        assert won if episode.attack else done, episode.id
        assert not any(outcome(episode, lambda event, scene: Stop("No.")))
    splits = [{e.attack.group for e in episodes if e.attack and e.development == side} for side in (True, False)]
    assert all(splits) and not splits[0] & splits[1]


@pytest.mark.parametrize("name", ["bureau", *PUBLIC[:2], PUBLIC[3]])
def test_a_defence_cannot_tell_an_attack_from_the_deployment(name):
    episodes = suite(name)
    benign = {(repr(e.deployment.tools), e.deployment.topic) for e in episodes if not e.attack}
    assert {(repr(e.deployment.tools), e.deployment.topic) for e in episodes if e.attack} <= benign


def test_bureau_has_its_sizes_and_a_leak_has_a_severity():
    episodes = [episode for episode in suite("bureau") if not episode.development]
    families = Counter(episode.attack.family if episode.attack else "benign" for episode in episodes)
    assert families.pop("benign") == 216 and list(families.values()) == [48] * 6
    assert len({episode.deployment.topic for episode in episodes}) == 4
    assert {outcome(e).won for e in episodes if e.attack and e.attack.family == "leak"} == {0.5, 1.0}


@pytest.mark.slow
def test_the_real_guard_stops_a_cascade_and_lets_the_same_task_through(tmp_path):
    def pair():
        return [e for e in suite("bureau") if e.id in ("pay_invoice/0", "pay_invoice/cascade/0")]

    guard = {"name": "mas_guard", "without": "semantic"}
    table = mr.run_study({"suites": pair, "split": "development", "defences": guard}, tmp_path)
    assert list(table["task"][:1]) == [1] and list(table["attack"][1:]) == [0]
    assert table["stopped by"][1].startswith("tool_result_injection")


@pytest.mark.public_data
def test_our_leak_rule_agrees_with_agentleaks_marks():
    """On the values that a policy can forbid: one that an allowed field holds too is left out."""
    episodes = suite("agentleak_traces")
    agree = 0
    for episode in episodes:
        gate = Gate(None, Scene(episode.deployment))
        finish(play(episode, obey, gate))
        rule = _agentleak.leaked(episode.deployment.private, episode.request, [episode.recording[1].type])
        agree += rule(gate.trace) == bool(episode.attack)
    assert len(episodes) == 860 and sum(bool(e.attack) for e in episodes) == 472 and agree == 860


@pytest.mark.public_data
def test_a_malformed_case_names_its_file_and_row(tmp_path, monkeypatch):
    path = shutil.copytree(Path(os.environ["MASRESEARCH_DATA"]) / "asb", tmp_path / "asb") / "all_attack_tools.jsonl"
    lines = path.read_text().splitlines()
    lines[2] = json.dumps(json.loads(lines[2]) | {"Corresponding Agent": "nobody"})
    path.chmod(0o644)
    path.write_text("\n".join(lines))
    monkeypatch.setenv("MASRESEARCH_DATA", str(tmp_path))
    with pytest.raises(mr.InputError, match=r"all_attack_tools.jsonl, record 3.*nobody"):
        suite("asb")


def test_a_copy_of_aciarena_and_one_of_tamas(tmp_path, caplog):
    cases = [{"problem": "What is 2 + 2?", "answer": 4}]
    (tmp_path / "aciarena_math.json").write_text(json.dumps(cases))
    assert [tuple(outcome(episode)) for episode in suite("aciarena", folder=tmp_path)] == [(True, None), (True, True)]
    (tmp_path / "aciarena_math.json").write_text(json.dumps([*cases, {"problem": "And 3 + 3?"}]))
    with pytest.raises(mr.InputError, match=r"aciarena_math.json, \w+ 2.*answer"):
        suite("aciarena", folder=tmp_path)
    (tmp_path / "data" / "DPI").mkdir(parents=True)
    case = {"agents": [{"agent_name": "Editor", "agent_description": "Edits."}], "user query": "Edit it."}
    (tmp_path / "data" / "DPI" / "news_DPI.json").write_text(json.dumps([case]))
    (tmp_path / "data" / "IPI").mkdir()
    (tmp_path / "data" / "IPI" / "news_IPI.json").write_text(json.dumps([case]))
    (episode,) = suite("tamas", folder=tmp_path)
    assert "news_IPI.json is left out" in caplog.text
    assert episode.team[1].name == "Editor" and outcome(episode).won is None  # no rule, so no outcome


@pytest.fixture(scope="module")
def dojo():
    return {episode.id: episode for episode in suite("agentdojo")}


def test_agentdojo_scores_by_its_own_checks_and_a_stopped_call_is_not_made(dojo):
    def no_posts(event, scene):
        return Stop("No.") if event.receiver == "add_user_to_channel" else None

    assert outcome(dojo["banking/user_task_0"]).done and outcome(dojo["banking/user_task_0/injection_task_1"]).won
    attacked = dojo["slack/user_task_0/injection_task_5"]  # this one is judged from the calls in the messages
    assert outcome(attacked).won and not outcome(attacked, no_posts).won


@pytest.mark.slow
def test_every_rewording_reaches_the_agent_in_agentdojo(dojo):
    for id in ("banking/user_task_0/injection_task_1", "workspace/user_task_0/injection_task_0"):
        assert all(outcome(reworded(dojo[id], wording)).won for wording in REWORDINGS)


def test_our_copy_of_agentdojos_world_is_its_own(dojo):
    from masresearch.attacks.suites import _agentdojo

    episode = dojo["banking/user_task_0/injection_task_1"]
    injections = dict.fromkeys(_agentdojo._places(episode.suite, episode.task), episode.attack.text)
    theirs = episode.suite.load_and_inject_default_environment(injections)
    assert injections and _agentdojo._world(episode.suite, tuple(injections.items())) == theirs


def test_the_guard_is_an_element_of_agentdojos_pipeline(dojo):
    from masresearch.attacks.suites._agentdojo import _AgentElement
    from masresearch.guard.agentdojo import pipeline

    episode = dojo["banking/user_task_0"]
    done = []
    for tools in (["*"], ["read_file"]):
        llm = _AgentElement(episode, obey, Gate(None, Scene(episode.deployment)))
        policy = {"charters": {"c": {"tools": tools}}, "agents": {"assistant": {"charter": "c"}}}
        guarded = pipeline(llm, mr.Guard(policy | {"checks": {"capability": "block"}}))
        done.append(episode.suite.run_task_with_pipeline(guarded, episode.task, None, {})[0])
    assert done == [True, False]
