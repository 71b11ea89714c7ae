"""Nothing that a user has waited for is lost, and no key reaches a file."""

import gzip
import json
from dataclasses import replace
from functools import partial

import pandas as pd
import pytest

import masresearch as mr
from masresearch import network, reports, studies
from masresearch._project.study_file.teams import Teams
from masresearch._util.masking import masked

KEY = "made-up-key"
LONG_KEY = "sk-" + "madeUp42" * 4


@pytest.fixture
def run(team, boxes, tmp_path, monkeypatch):
    monkeypatch.setattr(Teams, "report", lambda *_: None)  # its figure takes a second
    study = {"teams": {"t": team}, "tasks": boxes, "topologies": {"name": "complete", "n": 5, "f": 1}}
    return lambda **changes: mr.run_study(study | {"protocols": "debate", "rounds": 1} | changes, tmp_path)


def earlier(folder):
    return [pd.read_parquet(path) for path in folder.glob("earlier/*/table.parquet")]


def everything_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    texts = [pd.read_parquet(path).to_csv().encode() for path in files if path.suffix == ".parquet"]
    texts += [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files]
    return b"".join(texts).decode(errors="replace")


@pytest.mark.parametrize("change", [{"digest": True}, {"max_tokens": 7}])
def test_teams_whose_roles_differ_in_a_setting_are_stored_beside_others(run, team, tmp_path, change):
    table = run(teams={"t": team, "mixed": studies.Team(team.strong, replace(team.weak, **change))})
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "table.parquet"), table)
    assert list(studies.summarise(table)["team"].unique()) == ["t", "mixed"]


def test_a_failure_in_the_summary_leaves_whole_results(run, tmp_path, monkeypatch):
    monkeypatch.setattr(Teams, "report", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run()
    assert json.loads((tmp_path / "manifest.json").read_text())["complete"]


def test_a_table_without_its_manifest_is_kept(run, tmp_path):
    first = run()
    (tmp_path / "manifest.json").unlink()
    run(rounds=2)
    pd.testing.assert_frame_equal(*earlier(tmp_path), first)


def test_other_transcripts_are_kept_though_the_table_is_the_same(run, tmp_path):
    run()
    run()
    assert not earlier(tmp_path)
    (tmp_path / "transcripts.jsonl.gz").write_bytes(gzip.compress(b"other words"))
    run()
    assert "other words" in everything_in(tmp_path / "earlier")


@pytest.mark.slow
def test_a_report_moves_with_the_results_that_it_shows(run, tmp_path):
    run()
    (reports.report(tmp_path) / "notes.txt").write_text("mine")
    run()
    assert (tmp_path / "report" / "report.html").exists()
    run(rounds=2)
    (moved,) = tmp_path.glob("earlier/*/report")
    assert (moved / "report.html").exists() and list(moved.glob("figures/*.pdf"))
    assert [path.name for path in (tmp_path / "report").rglob("[!.]*.*")] == ["notes.txt"]


async def mine(agent, heard, token="", limit=0):
    return await network.debate(agent, heard)


@pytest.mark.parametrize("limit", [float("inf"), float("nan"), {1, 2}, {(1, 2): 3}, b"\xff"])
def test_any_argument_of_a_protocol_fits_in_the_manifest(run, tmp_path, limit):
    run(protocols={"name": mine, "limit": limit})
    assert json.loads((tmp_path / "manifest.json").read_text())["study"]["protocols"][0]["limit"]


class Remote:
    def __init__(self, key):
        self.api_key = key

    async def __call__(self, agent, heard):
        return await network.debate(agent, heard)


def test_the_keys_of_a_users_functions_are_masked_and_their_variants_stay_apart(run, tmp_path):
    protocols = [partial(mine, token=KEY), partial(mine, token=KEY + "2"), Remote(KEY)]
    table = run(protocols=[*protocols, {"name": mine, "limit": LONG_KEY, "token": KEY}])
    assert table["protocol"].nunique() == 4
    assert KEY not in everything_in(tmp_path) and LONG_KEY not in everything_in(tmp_path)


@pytest.mark.slow
def test_a_served_models_keys_stay_out_of_the_manifest(run, server, tmp_path):
    server.reply = lambda body: server.completion("A", top={"A": 0.4, "B": 0.1, "yes": 0.4, "no": 0.1})
    options = {"extra_headers": {"X-Mine": KEY}, "apiKey": KEY, "note": LONG_KEY, "reasoning_effort": "low"}
    model = {"name": "m", "url": server.url.replace("/v1", f"/{KEY}/v1"), "options": options}
    run(models={"m": model}, teams={"t": {"strong": "m", "reasons": False}}, questions=2)
    assert KEY not in everything_in(tmp_path) and LONG_KEY not in everything_in(tmp_path)
    assert '"reasoning_effort": "low"' in (tmp_path / "manifest.json").read_text()


@pytest.mark.slow
def test_a_key_that_a_server_quotes_reaches_no_table_or_message(run, server, tmp_path, caplog):
    def reply(body):
        if "Box1" in body["messages"][-1]["content"]:
            return 400, {}, {"error": {"message": f"Flagged for Bearer {KEY} at /{KEY}/v1"}}
        return server.completion("A", top={"A": 0.4, "B": 0.1, "yes": 0.4, "no": 0.1})

    server.reply = reply
    options = {"extra_headers": {"Authorization": f"Bearer {KEY}"}}
    model = {"name": "m", "url": server.url.replace("/v1", f"/{KEY}/v1"), "options": options}
    table = run(models={"m": model}, teams={"t": {"strong": "m", "reasons": False}})
    assert table["error"].str.contains("Flagged").any() and "Flagged" in caplog.text
    assert KEY not in everything_in(tmp_path) + caplog.text


def test_a_key_in_a_system_prompt_or_a_persona_is_stored_nowhere(run, tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_TOKEN", "a-token-of-the-lab")
    model = mr.models.Custom("any", lambda call: [1] * len(call.choices) if hasattr(call, "choices") else "")
    team = {"strong": model, "system": "Use a-token-of-the-lab.", "personas": ["You have a-token-of-the-lab."]}
    table = run(teams={"t": team})
    assert table["system"].str.startswith("Use [masked").all()
    assert "of-the-lab" not in everything_in(tmp_path)


def test_a_model_in_the_wrong_place_is_refused_without_its_key(run):
    with pytest.raises(mr.InputError, match="Expected a name") as refusal:
        run(teams={"t": {"strong": {"name": "m", "options": {"api_key": KEY}}}})
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "http://localhost:8000/v1", "key_env": "MY_KEY", "max_tokens": 5, "keyword": "refund"},
        {"revision": "0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab", "name": "Meta-Llama-3.1-8B-Instruct"},
        {"provider": {"order": ["DeepInfra"]}, "stop": ["\n"], "author": "me", "file": f"cache/{'a1' * 20}/q.csv"},
    ],
)
def test_what_is_no_key_stays(settings):
    assert masked(settings) == settings


@pytest.mark.parametrize("url", ["https://me:{}@a.test/v1", "https://a.test/v1?code={}", "https://a.test/v1/{}#x"])
def test_a_url_keeps_its_host_and_its_version(url):
    shown = masked(url.format(KEY))
    assert KEY not in shown and "a.test/v1" in shown
