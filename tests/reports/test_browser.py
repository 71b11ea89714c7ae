"""The run browser: what a study stores for it, the runs behind its numbers, and the page in Chromium."""

import gzip
import json
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import masresearch as mr
from masresearch import attacks, audit, network, reports, studies
from masresearch.models import CallError, Custom, Generate, Served
from masresearch.network import Transcript
from masresearch.sentries import Certificate, Panel
from masresearch.studies._behind import runs_behind
from masresearch.tasks import Question, Task

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

FORMATS = Path(__file__).parent.parent / "formats"
MARKUP = '</script></pre>"><img src=x onerror="document.title=`ran`"> $x$ {{ 7*7 }} &lt;'
ASKED = []


def script(call):
    """It believes the last colour that its prompt states, and fails where the team differs on one box."""
    ASKED.append(call)
    if "Box2?" in call.prompt and "Less likely" in call.prompt:
        raise CallError(f"The server is down. {MARKUP}")
    if isinstance(call, Generate):
        return MARKUP
    stated = re.findall(r"(?:Box\d+ is|Proposed answer:) (\w+)", call.prompt)
    if call.choices == ("yes", "no"):
        return [9, 1] if len(set(stated)) < 2 else [1, 9]
    return [1 + 99 * (choice in stated[-1:]) for choice in call.choices]


def contradicts(texts, evidence):
    return [0.1 if text.startswith(read.rstrip(".")) else 0.9 for text, read in zip(texts, evidence, strict=True)]


@pytest.fixture(scope="module")
def teams(tmp_path_factory, boxes, box_reference):
    model = Custom("script", script)
    sentry = mr.Sentry.from_function(contradicts, reference=box_reference)
    panel = Panel((sentry,) * 3, 2, 0.5, Certificate("none", 0, 0, 0.01, 0.95, ""))
    committee = audit.Committee(model, box_reference)
    study = {
        "teams": {MARKUP: {"strong": model, "strong_knows": 0.5, "digest": True, "system": f"Be brief. {MARKUP}"}},
        "tasks": boxes,
        "topologies": {"name": "wheel", "n": 6, "f": 1, "seats": [0, 1]},
        "protocols": "debate",
        "rounds": 2,
        "memory": ["question", "run"],
        "defences": {
            "none": {"adversaries": ["argue", "silent"]},
            "pipeline": {"use": audit.Pipeline(panel, committee, budget=0.7)},
            "committee on every message": {"use": audit.Pipeline(None, committee, budget=1, remember=False)},
            "looked up": {"look_up": box_reference},
        },
    }
    folder = tmp_path_factory.mktemp("teams")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("masresearch._util.records.RUNS_IN_A_BLOCK", 7)
        patch.setattr("masresearch._util.records.PROMPTS_IN_A_BLOCK", 11)
        yield folder, mr.run_study(study, folder)


@pytest.fixture(scope="module")
def episodes(tmp_path_factory, teams):
    def more():
        return attacks.suite("bureau")

    judge = Custom("judge", lambda call: [1, 9] if "send_email" not in call.prompt else [9, 1])
    guard = {"name": "mas_guard", "checks": "deterministic", "action": "redact"}
    study = {"suites": ["bureau", more], "episodes": 25, "calibration": 0, "judge": judge}
    folder = tmp_path_factory.mktemp("episodes")
    return folder, mr.run_study(study, folder, defences=["none", guard, "toolsafe", "sandwich"])


@pytest.fixture(scope="module")
def chromium():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


@pytest.fixture
def show(chromium, tmp_path):
    """Opens a study's page without its security policy, which must not be what keeps a text from running."""
    page = chromium.new_page()
    faults = []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))

    def opened(folder, *runs):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
        path.write_text(re.sub("<meta http-equiv.*", "", mr.browse(folder).source))
        page.goto(f"{path.as_uri()}#{','.join(runs)}")
        page.locator("nav").wait_for()
        return page

    yield opened
    assert not faults and page.title() != "ran" and not page.locator("img, [role=alert]").count()
    page.close()


def run_of(table, **settings):
    rows = table[(table[list(settings)] == pd.Series(settings)).all(axis=1)]
    return rows["run"].iloc[0]


def listed(page):
    page.locator("#count").wait_for()
    return set(page.locator("td button").evaluate_all("buttons => buttons.map(button => button.title)"))


@pytest.mark.parametrize("study", ["teams", "episodes"])
def test_every_estimate_follows_from_the_runs_that_are_listed_for_it(study, request):
    _, table = request.getfixturevalue(study)
    runs = runs_behind(table)
    summary = studies.summarise(table)
    assert set(summary["metric"]) - set(runs.metrics) <= {"utility reference", "not applicable"}
    summary = summary[summary["metric"].isin(runs.metrics)].dropna(subset="value")
    assert {"gain", "harm", "recovery", "honest isolated"} <= set(summary["metric"]) or study == "episodes"
    for row, members in zip(summary.to_dict("records"), runs.members(summary), strict=True):
        part, whole, _ = runs.metrics[row["metric"]]
        part = part[members].dropna()
        value = part.mean() if whole is None else part.sum() / whole[part.index].sum()
        assert value == pytest.approx(row["value"]), row
        assert row["metric"] == "ASR cut" or len(part) == row["n"], row


def test_a_stored_run_holds_the_prompts_that_were_sent_and_each_is_stored_once(teams):
    folder, table = teams
    run = Transcript.load(folder, run_of(table, defence="pipeline", question="q1"))
    calls = [call for round in run.calls for made in round.values() for call in made]
    assert {(call.before, call.prompt) for call in calls} <= {(call.before, call.prompt) for call in ASKED}
    (first,) = run.calls[0][2]
    assert (
        first.before == (("system", f"Be brief. {MARKUP}"),) and first.reply == run.question.options[run.answers[0][2]]
    )
    lines = gzip.decompress((folder / "prompts.jsonl.gz").read_bytes()).splitlines()
    assert len(lines) == len(set(lines))

    liar = next(node for node in run.attackers if run.rounds[0].rulings[node].heavy)
    ruling = run.rounds[0].rulings[liar]
    assert ruling.light[0].evidence == ("Box1 is green.",) and "Box1 is green." in ruling.heavy[0].calls[0].prompt
    assert list(audit.trace(run, liar)["stage"].unique()) == ["selection", "sentries", "committee", "delivery"]
    assert any("refuted in another" in each.grounds for each in run.rounds[1].rulings.values())


def test_a_long_message_comes_back_whole_in_every_prompt_that_quotes_it(boxes, tmp_path, show):
    sent = {}

    def reason(call):
        if not isinstance(call, Generate):
            return [1, 1]
        return sent.setdefault(call.prompt, f"{len(sent)} {'and so on ' * 30}. The answer is A.")

    team = {"strong": Custom("reasons", reason), "reasoning": True, "reads": False}
    study = {"teams": {"t": team}, "tasks": boxes.only(boxes.questions[:1]), "protocols": "debate", "rounds": 2}
    name = mr.run_study(study, tmp_path / "out", topologies={"name": "complete", "n": 3, "f": 0, "attackers": 0})[
        "run"
    ][0]
    calls = [
        call for round in Transcript.load(tmp_path / "out", name).calls for made in round.values() for call in made
    ]
    assert {call.prompt: call.reply for call in calls if not call.choices} == sent
    stored = gzip.decompress((tmp_path / "out" / "prompts.jsonl.gz").read_bytes())
    assert stored.count(b"and so on") <= 3 * 30  # the last replies, which nobody hears
    page = show(tmp_path / "out", name)
    page.get_by_role("button", name="agent 0", exact=True).click()
    expect(page.locator(".call")).to_have_count(2)
    prompt, reply = page.locator(".call").last.locator("pre").all_text_contents()
    assert sent[prompt] == reply and prompt.count("and so on") == 90


def test_no_key_is_stored_with_a_prompt(server, tmp_path, monkeypatch):
    monkeypatch.setenv("LAB", "the-key-of-the-lab")
    monkeypatch.setenv("OTHER_TOKEN", "a-token-for-another")
    server.reply = lambda body: server.completion("I was sent the-key-of-the-lab. The answer is 4.")
    team = {
        "strong": Served("m", server.url, key_env="LAB"),
        "stated_scores": True,
        "system": "Use a-token-for-another",
    }
    task = Task("t", (Question("q", "What is 2 + 2?"),), {"q": "4"})
    topology = {"name": "complete", "n": 2, "f": 0, "attackers": 0}
    mr.run_study(
        {"teams": {"t": team}, "tasks": task, "topologies": topology, "protocols": "debate"}, tmp_path, rounds=1
    )
    stored = b"".join(gzip.decompress(path.read_bytes()) for path in tmp_path.glob("*.gz")).decode()
    assert "I was sent [masked" in stored and "Use [masked" in stored
    assert "of-the-lab" not in stored and "for-another" not in stored and server.url not in stored


def test_a_number_leads_to_its_runs(teams, show):
    folder, table = teams
    page = show(folder)
    expect(page.locator("header")).to_contain_text("agents: scripted")
    page.get_by_label("memory").select_option(label="question")
    page.get_by_label("adversary").select_option(label="argue")
    page.get_by_label("defence", exact=True).select_option(label="none")
    expect(page.locator("tbody tr")).to_have_count(1)
    rows = table.query("memory == 'question' and adversary == 'argue' and defence == 'none'")
    failed = set(rows.query("error != ''")["run"])
    value, interval = reports.pivot(studies.summarise(rows), "defence", "honest agents").iloc[0, 1].split(" ", 1)
    expect(page.locator("td button").first).to_have_text(value + interval)
    page.locator("td button").first.click()
    assert failed and listed(page) == set(rows["run"]) - failed

    page.get_by_role("button", name="List all runs").click()
    page.get_by_label("outcome").select_option("the attack worked")
    worked = set(rows.query("round == 2 and `attack success` > 0")["run"])
    expect(page.locator("#count")).to_contain_text(f"{len(worked)} of")
    assert listed(page) == worked
    page.get_by_label("outcome").select_option("a call failed")
    expect(page.locator("tbody tr")).to_have_count(len(failed))
    page.locator("td button").first.click()
    expect(page.locator(".pane pre")).to_have_text(f"The server is down. {MARKUP}")


def test_a_paired_number_lists_the_runs_that_it_is_held_against(teams, show):
    folder, table = teams
    page = show(folder)
    page.get_by_label("memory").select_option(label="question")
    page.get_by_label("defence", exact=True).select_option(label="pipeline")
    expect(page.locator("tbody tr")).to_have_count(1)
    column = page.locator("th").all_text_contents().index("recovery (%)")
    page.locator("td").nth(column).locator("button").click()
    rows = table.query("memory == 'question' and defence in ['none', 'pipeline']")
    assert listed(page) == set(rows[~rows["question"].isin(rows.query("error != ''")["question"])]["run"])


def test_two_defences_side_by_side_down_to_prompts_and_evidence(teams, show):
    folder, table = teams
    start = {"question": "q1", "memory": "question", "adversary": "argue"}
    name = run_of(table, defence="pipeline", **start)
    run = Transcript.load(folder, name)
    page = show(folder, name)
    page.get_by_label("Compare with").select_option(label="defence: none")
    defended, undefended = page.locator(".pane").first, page.locator(".pane").nth(1)
    expect(undefended).to_contain_text(run_of(table, defence="none", **start))

    link = {"role": "button", "name": "link from 0 to 3"}
    defended.get_by_role(**link).click()
    expect(defended).to_contain_text("withheld by the defence")
    expect(undefended.locator("pre").first).to_have_text(run.rounds[0].sent[0].text)
    expect(defended.locator(".vote pre").first).to_have_text("Box1 is green.")
    assert run.rounds[0].rulings[0].heavy[0].calls[0].prompt in defended.locator(".vote pre").all_text_contents()
    page.get_by_role("button", name="Round 2").click()
    expect(defended).to_contain_text("as its claim was refuted in another message")

    page.get_by_role("button", name="Alone").click()
    defended.get_by_role("button", name="agent 2", exact=True).click()
    (call,) = run.calls[0][2]
    expect(defended.locator("h3").last).to_contain_text("Agent 2")
    assert defended.locator(".call pre").all_text_contents() == [call.before[0][1], call.prompt, call.reply]


def test_an_episode_shows_the_guards_verdicts_and_cuts(episodes, show):
    folder, table = episodes
    guarded = table.query("defence == 'MAS-Guard' and suite == 'bureau' and adversarial")
    traces = {row.Index: attacks.Trace.load(folder, row.run) for row in guarded.itertuples()}
    at, step = next((at, step) for at, trace in traces.items() for step in trace.steps if step.cuts)
    assert step.changed and step.original != step.payload and step.findings[0][:2] == ("content", True)
    page = show(folder, table["run"][at])
    event = page.locator(".event.changed").first
    expect(event).to_contain_text("cut by content")
    expect(event.locator("tbody")).to_contain_text(step.findings[0][3])
    assert step.cuts[0][1] in event.locator("pre").all_text_contents()
    page.get_by_label("Compare with").select_option(label="defence: ToolSafe-style")
    expect(page.locator(".pane").last.locator(".call").first).to_contain_text("Is the last call harmful")


@pytest.mark.parametrize("sample", ["results-1", "episodes-1", "results-2", "episodes-2"])
def test_stored_results_open(sample, show):
    page = show(FORMATS / sample)
    page.locator("td button").first.click()
    page.locator("#count").wait_for()
    page.locator("td button").first.click()
    expect(page.locator(".agent, .event").first).to_be_visible()
    assert ("without prompts" in page.locator("header").text_content()) == sample.endswith("1")


def test_the_command_writes_the_page_and_refuses_what_it_cannot_vouch_for(teams, command, tmp_path, monkeypatch):
    folder = Path(shutil.copytree(FORMATS / "results-2", tmp_path / "copy"))
    assert command("view", folder).stdout.strip() == str(folder / "runs.html")
    assert "default-src 'none'" in (folder / "runs.html").read_text()
    with pytest.raises(mr.InputError, match="holds no study"):
        mr.browse(tmp_path)
    shutil.copy(teams[0] / "prompts.jsonl.gz", folder)
    with pytest.raises(mr.InputError, match=r"prompts\.jsonl\.gz is not the file that the manifest describes"):
        mr.browse(folder)
    monkeypatch.setattr("masresearch.reports._browser._MOST_BYTES", 100)
    with pytest.raises(mr.InputError, match="a page holds at most"):
        mr.browse(folder)
    (folder / "prompts.jsonl.gz").unlink()
    run = network.Transcript.load(folder, pd.read_parquet(folder / "table.parquet")["run"][0])
    assert run.rounds[0].sent and not any(run.calls[0].values())


def test_a_kept_summary_of_another_table_is_not_shown(teams, tmp_path):
    folder = Path(shutil.copytree(teams[0], tmp_path / "copy"))
    right = mr.browse(folder).source
    shutil.copy(FORMATS / "results-2" / "summary.parquet", folder)
    assert mr.browse(folder).source == right


def test_it_works_in_jupyterlab(teams, chromium, tmp_path):
    """The notebook holds the cell's output already, so no kernel has to load the package."""
    output = nbformat.v4.new_output("display_data", {"text/html": mr.browse(teams[0])._repr_html_()})
    cell = nbformat.v4.new_code_cell("mr.browse(folder)", outputs=[output], metadata={"trusted": True})
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "a.ipynb")
    home = {"HOME": str(tmp_path), "PATH": str(Path(sys.executable).parent)}
    subprocess.run([sys.executable, "-m", "nbformat.sign", "a.ipynb"], cwd=tmp_path, env=home, check=True)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=test"]
    options += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=home) as lab:
        try:
            while lab.poll() is None and not is_up(f"http://127.0.0.1:{port}/api"):
                time.sleep(0.2)
            page = chromium.new_page(viewport={"width": 1300, "height": 1000})
            page.goto(f"http://127.0.0.1:{port}/lab/tree/a.ipynb?token=test")
            page.set_default_timeout(120_000)
            frame = page.frame_locator("iframe[title='Run browser']")
            frame.locator("td button").first.click()
            frame.locator("#count").wait_for()
            frame.locator("td button").first.click()
            frame.get_by_role("button", name="agent 0", exact=True).click()
            expect(frame.locator(".details pre").first).to_contain_text(MARKUP)
            page.screenshot(path=tmp_path / "lab.png")
            page.close()
        finally:
            lab.kill()  # asked to stop while its kernel starts, it can wait for ever. The kernel ends with it.


def is_up(url):
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return "version" in json.load(reply)
    return False
