"""However a grid is stated, it is played and summarised in one way."""

import gc
import json
from dataclasses import replace
from functools import partial

import pandas as pd
import pytest

import masresearch as mr
from masresearch import InputError, network, reports, studies
from masresearch.audit import Committee, Isolation, Pipeline
from masresearch.models import Custom


@pytest.fixture
def run(team, boxes):
    def run(out=None, **changes):
        study = {"teams": {"t": team}, "tasks": boxes, "topologies": {"name": "complete", "n": 5, "f": 1}}
        return mr.run_study(study | {"protocols": "debate", "rounds": 2} | changes, out)

    return run


@pytest.fixture
def pipeline(panel, model, box_reference):
    return Pipeline(panel, Committee(model, box_reference))


def values(summary, metric, by):
    return summary[summary.metric == metric].set_index(by).value.to_dict()


def test_memory_is_a_stated_setting(run, pipeline):
    table = run(
        topologies={"name": "cycle", "n": 10, "f": 0},
        attackers=2,
        rounds=3,
        defences={"none": {"adversaries": ["argue", "silent"]}, "p": pipeline},
        memory=["run", "question"],
        repeats=6,
    )
    new = studies.summarise(table).query("defence == 'p'")
    stopped = values(new, "attacks stopped", "memory")
    assert stopped["run"] > stopped["question"]


def test_without_a_folder_the_table_is_the_same_and_nothing_is_written(run, team, boxes, tmp_path, monkeypatch):
    stored = run(tmp_path / "out")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    study = {"teams": {"t": team}, "tasks": boxes, "topologies": {"name": "complete", "n": 5, "f": 1}}
    pd.testing.assert_frame_equal(mr.run_study(study, protocols="debate", rounds=2), stored)
    assert not list((tmp_path / "empty").iterdir())


def test_a_pipelines_keys_give_what_its_objects_give(run, panel, box_reference):
    def judge(post, seen):
        return "red" not in post.claim

    keys = {"sentries": panel, "committee": judge, "sentences": False, "rank": False, "isolate": True, "probation": 2}
    committee = Committee([judge], box_reference, sentences=False)
    whole = Pipeline(panel, committee, rank=False, isolate=Isolation(probation=2))
    by_keys, by_objects = [run(defences={"d": defence}, memory="run") for defence in (keys, whole)]
    pd.testing.assert_frame_equal(by_keys, by_objects)
    assert by_keys["escalated"].any() and set(by_keys["probation"]) == {2}


def test_a_setting_keeps_its_name_and_attackers_unless_the_study_states_them(run):
    setting = studies.Setting("complete", 5, f=1, attackers=2, name="five")
    assert run(topologies=setting)[["graph", "attackers"]].drop_duplicates().values.tolist() == [["five", 2]]
    assert set(run(topologies=setting, attackers=[0, 1])["attackers"]) == {0, 1}


def test_a_study_leaves_the_garbage_collector_as_it_is(run):
    seen = set()

    async def watching(agent, heard):
        seen.add(gc.get_threshold())
        return network.Step(agent.answer)

    run(protocols=watching)
    assert seen == {gc.get_threshold()}


def test_any_setting_may_be_a_list_and_is_a_column(run):
    model = Custom("even", lambda call: [1] * len(call.choices))
    table = run(
        teams={"t": {"strong": model, "reasons": False, "digest": [True, False]}},
        topologies={"name": "complete", "n": 7, "f": [1, 3]},
        temperature=[0.1, 0.7],
        questions=2,
    )
    assert len(studies.summarise(table).drop_duplicates(["digest", "F", "temperature"])) == 8
    assert table["reads"].all() and not run(questions=2)["reads"].any()


def test_unlike_runs_stay_apart_when_their_tables_are_joined(run, team):
    wiser = replace(team, weak=replace(team.weak, knows=1))
    first, second = run(), run(teams={"t": wiser})
    alone = [values(studies.summarise(table), "IAA", "team")["t"] for table in (first, second)]
    assert list(values(studies.summarise(pd.concat([first, second])), "IAA", "knows").values()) == alone
    assert alone[0] != alone[1] and len(reports.overview(pd.concat([first, second]))) == 2


def test_a_functions_arguments_are_in_its_name_and_the_manifest(run, tmp_path):
    async def mine(agent, heard, k):
        return await network.majority(agent, heard[:k])

    table = run(tmp_path / "out", protocols=[partial(mine, k=1), partial(mine, k=7)])
    assert set(table["protocol"]) == {"mine(k=1)", "mine(k=7)"}
    assert "mine(k=7)" in json.dumps(json.loads((tmp_path / "out" / "manifest.json").read_text()))


def test_rows_carry_the_agents_and_the_auditors_spending_apart(run, pipeline):
    spent = run(defences={"none": {}, "p": pipeline}).groupby("defence").sum(numeric_only=True)
    assert spent["calls by auditors"]["none"] == 0 < spent["calls by auditors"]["p"]
    for unit in ("calls", "tokens", "cost"):
        assert spent[unit].equals(spent[f"{unit} by agents"] + spent[f"{unit} by auditors"])
    assert spent["cost"]["none"] == 1000 * spent["tokens"]["none"] > 0


def test_a_dry_run_makes_no_call_to_a_protocols_own_judge_and_counts_it(team, boxes, tmp_path):
    judge = Custom("judge", lambda call: pytest.fail("a real call"))

    async def judged(agent, heard):
        await agent.ask(agent.question.text, judge)
        return network.Step(agent.answer)

    study = {"teams": {"t": team}, "tasks": boxes, "topologies": "complete", "protocols": judged}
    assert mr.run_study(study, tmp_path, dry_run=True).set_index("model")["new calls"]["judge"] == 12


def test_an_exception_names_the_users_function_before_the_long_work(run, model):
    def clumsy(posts, seen):
        return 1 / 0

    with pytest.raises(InputError, match=r"ZeroDivisionError.*defence clumsy.*Finished calls are kept"):
        run(defences={"mine": clumsy})
    assert not any("Box1" in call.prompt for batch in model.batches for call in batch)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"memory": "always"}, "memory"),
        ({"repeats": 3}, "belongs to `memory: run`"),
        ({"defences": {"d": lambda posts: []}}, "posts, seen"),
        ({"defences": {"d": {"isolate": True}}}, "belongs to a pipeline"),
        ({"defences": {"d": {"sentries": "fact", "explore": 2}}}, "defences.d: budget and explore are shares"),
        ({"defences": {"d": {"sentries": "fact", "isolate": True, "risk": "low"}}}, "risk: .* valid number"),
        ({"defences": {"d": {"sentries": "fact", "remembr": False}}}, "Did you mean 'remember'"),
        ({"defences": {"d": {"scorer": object()}}}, "Expected a name or a Sentry"),
        ({"topologies": 7}, "Expected a name, not 7"),
        ({"protocols": [partial(network.sac), partial(network.sac)]}, "Give one a `label`"),
        ({"adversaries": {"name": "silent", "label": "quiet"}}, "Harm is measured against"),
        ({"adversaries": {"name": "on_off", "rat": 0.5}}, "rat"),
        ({"temperature": [0.1, 0.1]}, "stands twice"),
    ],
)
def test_a_mistake_is_named_before_any_call(run, model, changes, cause):
    with pytest.raises(InputError, match=cause):
        run(**changes)
    assert not model.batches


def test_the_look_up_and_coverage_are_settings(run, box_reference):
    summary = studies.summarise(run(defences={"alone": {"look_up": box_reference, "coverage": [0.5, 1]}}))
    assert values(summary, "honest agents", "coverage") == {0.5: 0.5, 1: 1}


def test_a_summary_warns_of_frequent_abstentions(run):
    mute = Custom("mute", lambda call: "Hard to say.")
    with pytest.warns(UserWarning, match="100% of the agents' last replies held no answer"):
        studies.summarise(run(teams={"t": {"strong": mute, "reasoning": True, "stated_scores": True}}))


def test_another_profiles_sentry_is_not_displaced(tmp_path):
    folder = tmp_path / "results"
    folder.mkdir()
    (folder / "profile.yaml").write_text("extends: smoke\n")
    assert mr.Workspace(out=tmp_path).profile == mr.Workspace("smoke").profile
