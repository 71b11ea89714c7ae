import hashlib
import json
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import masresearch as mr
from masresearch import network, reports, studies
from masresearch._project.study_file.schema import schema_for
from masresearch._util.seeds import uniform
from masresearch._util.settings import parse, read_yaml
from masresearch.models import Custom
from masresearch.network import Transcript

pytestmark = pytest.mark.slow

STUDY = """\
models:
  served: {{name: m, url: "{url}", key_env: MY_KEY, retries: 0, concurrency: 4}}
teams:
  mine: {{strong: served, digest: true, reasons: false}}
tasks:
  - file: sums.csv
topologies:
  - {{name: complete, n: 5, f: 1}}
protocols: [solo, sac]
rounds: 2
"""


def assert_same(table, other):
    """A call takes another time whenever it is made anew."""
    pd.testing.assert_frame_equal(*(t.drop(columns=t.filter(like="seconds")) for t in (table, other)))


def prompt_of(body):
    return body["messages"][0]["content"]


@pytest.fixture
def study(server, tmp_path, monkeypatch):
    """A study file on a mock model, whose replies depend only on the request."""

    def reply(body):
        draw = uniform(prompt_of(body), body.get("seed"))
        if not body.get("logprobs"):
            return server.completion(f"The answer is {int(draw * 3)}")
        return server.completion("A", top={"A": draw / 2, "B": (1 - draw) / 2, "yes": draw / 2, "no": (1 - draw) / 2})

    server.reply = reply
    monkeypatch.setenv("MY_KEY", "made-up-key")
    (tmp_path / "sums.csv").write_text("question,answer\n" + "".join(f"{i} mod 3?,{i % 3}\n" for i in range(8)))
    (tmp_path / "study.yaml").write_text(STUDY.format(url=server.url))
    return tmp_path / "study.yaml"


def test_a_run_leaves_its_table_transcripts_and_manifest(study, tmp_path, command):
    out = tmp_path / "out"
    done = command("run", study, "--out", out)
    assert done.returncode == 0 and "BFTI" in done.stdout, done.stderr
    table, manifest = pd.read_parquet(out / "table.parquet"), json.loads((out / "manifest.json").read_text())
    assert len(table) == 2 * 8 * 3 and table.attrs["format"] == manifest["format"] == 2 and manifest["complete"]
    assert manifest["files"] == {"sums.csv": hashlib.sha256((tmp_path / "sums.csv").read_bytes()).hexdigest()}
    assert manifest["models"][0]["name"] == "m" and manifest["versions"]["masresearch"] == mr.__version__
    assert not any(b"made-up-key" in path.read_bytes() for path in out.rglob("*") if path.is_file())
    for row in table.query("round == 2").to_dict("records"):
        run = Transcript.load(out, row["run"])
        assert sum(answer in run.right for answer in run.answers[-1].values()) / 5 == row["all agents"]
    assert command("transcript", out, row["run"], "--out", tmp_path / "run.html").returncode == 0
    assert "protocol: sac" in (tmp_path / "run.html").read_text()


def start(study, out, *more):
    program = [Path(sys.executable).with_name("masresearch"), "run", study, "--out", out, *more]
    return subprocess.Popen(program, stdout=subprocess.DEVNULL)


def test_after_kill_9_a_rerun_repeats_no_stored_call_and_gives_the_same_table(study, server, tmp_path):
    whole, calls, reply = mr.run_study(study, tmp_path / "whole"), len(server.requests), server.reply
    server.requests.clear()
    server.reply = lambda body: time.sleep(0.02) or reply(body)
    for made in (calls // 4, 3 * calls // 4):
        process = start(study, tmp_path / "out")
        while len(server.requests) < made and process.poll() is None:
            time.sleep(0.005)
        process.kill()
        assert process.wait() == -9
    assert_same(mr.run_study(study, tmp_path / "out"), whole)
    # Only the calls that were under way at a kill are made again.
    assert calls <= len(server.requests) <= calls + 2 * 4


def test_two_processes_share_a_cache_and_agree_even_if_the_server_does_not(study, server, tmp_path):
    reply = server.reply
    server.reply = lambda body: time.sleep(0.02) or reply(body | {"seed": time.time()})
    both = [start(study, tmp_path / name, "--workspace", tmp_path / "shared") for name in "ab"]
    assert [process.wait() for process in both] == [0, 0]
    calls, again = len(server.requests), mr.run_study(study, tmp_path / "c", workspace=tmp_path / "shared")
    for name in "ab":
        assert_same(pd.read_parquet(tmp_path / name / "table.parquet"), again)
    assert len(server.requests) == calls


def test_a_changed_setting_reuses_nothing_stale_and_the_old_table_is_kept(study, server, tmp_path):
    first = mr.run_study(study, tmp_path / "out")
    changed = mr.run_study(study, tmp_path / "out", temperature=0.9, seeds=[0, 1])
    assert_same(changed, mr.run_study(study, tmp_path / "fresh", temperature=0.9, seeds=[0, 1]))
    assert any(body["temperature"] == 0.9 for body in server.requests)
    assert_same(pd.read_parquet(next((tmp_path / "out" / "earlier").glob("*/table.parquet"))), first)
    assert set(studies.summarise(changed).query("metric == 'BFTI'")["n"]) == {8}  # seeds are not questions


def test_a_dry_run_counts_and_makes_no_call(study, server, tmp_path):
    def count():
        return mr.run_study(study, tmp_path / "out", dry_run=True).iloc[0]

    before = count()
    assert not server.requests and not (tmp_path / "out" / "table.parquet").exists()
    mr.run_study(study, tmp_path / "out")
    assert len(server.requests) <= before["new calls"] <= 3 * len(server.requests)
    assert (count()["new calls"], count()["cached calls"]) == (0, len(server.requests))


def test_a_check_tries_each_model_once_and_plays_nothing(study, server, tmp_path):
    (row,) = mr.run_study(study, tmp_path / "out", check=True).to_dict("records")
    assert row["answers"] and row["on the choices"] > 0.4 and row["new calls"] > len(server.requests) == 12
    mr.run_study(study, tmp_path / "out")
    assert sum(" mod " not in prompt_of(body) for body in server.requests) == 12


def test_a_budget_stops_cleanly_after_whole_questions(study, server, tmp_path, monkeypatch):
    monkeypatch.setattr("masresearch.studies._grid._AT_ONCE", 20)
    part = mr.run_study(study, tmp_path / "out", budget={"calls": 50})
    assert len(server.requests) == 50 and not part.attrs["complete"]
    assert 0 < part["question"].nunique() < 8 and set(part.groupby("question").size()) == {6}
    assert mr.run_study(study, tmp_path / "none", budget={"calls": 0}).empty
    assert mr.run_study(study, tmp_path / "out").attrs["complete"]
    assert max(Counter(json.dumps(body) for body in server.requests).values()) == 1


def test_a_failed_call_is_counted_apart_and_retried(study, server, tmp_path):
    reply = server.reply
    server.reply = lambda body: (400, {}, {}) if prompt_of(body).startswith("5 mod") else reply(body)
    table = mr.run_study(study, tmp_path / "out")
    summary = studies.summarise(table).query("protocol == 'sac'").set_index("metric")
    assert (summary.value["errors"], summary.n["FAA"], table.attrs["complete"]) == (1 / 8, 7, False)
    assert "errors (%)" in reports.overview(table) and list(studies.compare(table, protocol="solo")["n"]) == [7]
    server.reply = lambda body: (400, {}, {})
    with pytest.raises(mr.InputError, match=r"cannot do what this study needs\. Every call failed"):
        mr.run_study(study, tmp_path / "all")
    server.reply = lambda body: (400, {}, {}) if " mod " in prompt_of(body) else reply(body)
    assert reports.overview(mr.run_study(study, tmp_path / "all", questions=2))["FAA (%)"][0] == "undefined"
    server.reply = reply
    assert mr.run_study(study, tmp_path / "out").attrs["complete"]
    assert_same(pd.read_parquet(next((tmp_path / "out" / "earlier").glob("*/table.parquet"))), table)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("rounds:", "round:", "line 10: round: Unknown key 'round'. Did you mean 'rounds'"),
        ("digest:", "digets:", "line 4: teams.mine.digets: .* Did you mean 'digest'"),
        ("f: 1", "los: 1", "line 8: topologies.0.los: .* Did you mean 'loss'"),
        ("retries", "retrys", "line 2: .* Did you mean 'retries'"),
        ("solo, sac", "solo, sacc", "line 9: protocols.1: .* Did you mean 'sac'"),
        ("strong: served", "strong: serverd", "line 4: .* Did you mean 'served'"),
        ("complete", "compleet", "line 8: .* Did you mean 'complete'"),
        ("f: 1", "f: 3", "line 8: .*tolerates F = 3"),
        ("sums.csv", "some.csv", "line 6: .*some.csv"),
        ("solo, sac", "sac, SAC", "line 9: .*sac stands twice"),
        ("solo, sac", "mine.py:idea", "line 9: .*no file"),
        ("rounds: 2", "defences: {no: {budget: 0.5}}", "line 10: defences.no: budget belongs to a pipeline"),
        ("rounds: 2", "defences: {a: {scorer: nowhere}}", "line 10: defences.a: "),
        ("rounds: 2", "format: 2", "line 10: format"),
    ],
)
def test_a_mistake_gets_its_line_before_any_call(study, server, tmp_path, old, new, cause):
    study.write_text(study.read_text().replace(old, new))
    with pytest.raises(mr.InputError, match=cause):
        mr.run_study(study, tmp_path / "out")
    assert not server.requests


def test_a_folder_of_other_files_is_left_alone(study, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(mr.InputError, match="not a study's"):
        mr.run_study(study, tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_a_protocol_from_a_file(study, tmp_path):
    code = "from masresearch.network import Step\nasync def mute(agent, heard):\n    return Step(None)\n"
    (tmp_path / "mine.py").write_text(code)
    table = mr.run_study(study, tmp_path / "out", protocols="mine.py:mute")
    assert list(table.groupby(["protocol", "round"])["abstained"].mean()["mute"]) == [0, 1, 1]


def test_a_grid_of_objects_and_defences(boxes, team, panel, box_reference, tmp_path):
    model = Custom("scripted", lambda call, script=team.strong.model: _as_custom(script.reply(call)))
    team = studies.Team(replace(team.strong, model=model), replace(team.weak, model=model))
    table = mr.run_study(
        {
            "teams": {"mine": team},
            "tasks": boxes,
            "topologies": {"name": mr.topology("merg", 7), "f": 3},
            "attackers": [0, 3],
            "protocols": network.sac,
            "adversaries": ["argue", "silent"],
            "defences": {
                "none": {},
                "control": {"reference": box_reference, "coverage": [1, 0.5, 0]},
                "pipeline": {"sentries": panel, "budget": [0.3, 1]},
            },
            "rounds": 2,
        },
        tmp_path,
    )
    assert table["run"].nunique() == 3 * 6 * 12 and set(table["source"]) == {"scripted"}
    alone = table.query("defence == 'control'").groupby("coverage")["reference alone"].mean()
    assert alone.to_dict() == {0: 0, 0.5: 0.5, 1: 1}
    gains = studies.compare(table, defence="none").query("adversary == 'argue'")
    gains = gains.set_index(["defence", "coverage", "budget"])["value"]
    assert gains["control", 0, 0] == 0 and gains["pipeline", 1, 1] > 0
    last = table.query("round == 2 and adversary == 'argue'").groupby(["defence", "budget"])["honest agents"].mean()
    assert gains["pipeline", 1, 1] == pytest.approx(last["pipeline", 1] - last["none", 0])


def _as_custom(reply):
    return reply.probabilities or reply.text


def test_a_paired_interval_is_narrow_where_questions_differ_widely():
    rows = [
        {"protocol": name, "question": q, "round": 1, "honest agents": q / 50 + gain + (gain and q % 2 / 100)}
        for q in range(40)
        for name, gain in (("a", 0), ("b", 0.05))
    ]
    (row,) = studies.compare(pd.DataFrame(rows).sample(frac=1, random_state=0), protocol="a").itertuples()
    assert 0.05 < row.low < row.value < row.high < 0.1 and row.n == 40  # unpaired, it is 0.2 wide


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("data/studies/*.yaml")), ids=lambda p: p.stem)
def test_the_shipped_studies_parse(path):
    values = read_yaml(path)
    assert parse(schema_for(values), values, path).defences
