import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import masresearch as mr
from masresearch import reports, studies
from masresearch.models import Custom, Generate
from masresearch.network import Role

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
ODD = r"<script> 5% & $x_1 \input{a} 我"
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def lone_voices(posts, seen):
    claims = [post.claim for post in posts]
    return [post.sender for post in posts if claims.count(post.claim) == 1]


@pytest.fixture
def run(model, boxes, tmp_path):
    def answer(call):
        return model.reply(call).text if isinstance(call, Generate) else model.reply(call).probabilities

    role = Role("strong", Custom("scripted", answer), 0.5, digest=True)
    team = studies.Team(role, replace(role, group="weak"))

    def run(**changes):
        study = {"teams": {"scripted": team}, "tasks": boxes, "topologies": {"name": "complete", "n": 5, "f": 1}}
        study |= {"attackers": 1, "protocols": "cp_wbft", "adversaries": ["silent", "argue", "repeat"], "rounds": 2}
        return mr.run_study(study | {"defences": {"none": {}, ODD: lone_voices}}, tmp_path / "run", **changes)

    return run


def compiled(folder):
    """The log of the last pass."""
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "report"]
    for program in (latex, ["bibtex", "report"], latex, latex):
        done = subprocess.run(program, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1500:]
    assert not re.findall(r"Overfull.*|.*undefined.*|Float too large.*", done.stdout)


@needs_latex
def test_the_report_of_a_study_compiles(run, tmp_path, command):
    run()
    done = command("report", tmp_path / "run")
    assert done.stdout.strip() == str(tmp_path / "run" / "report" / "report.html"), done.stderr
    compiled(tmp_path / "run" / "report")


@needs_latex
@pytest.mark.parametrize("stored", ["results-1", "episodes-1"])
def test_so_does_that_of_a_study_which_the_release_stored(stored, tmp_path):
    compiled(reports.report(ROOT / "tests" / "formats" / stored, tmp_path / "report", size="icml"))


@needs_latex
def test_so_does_that_of_the_notebooks(smoke, tmp_path):
    compiled(reports.report(smoke, tmp_path / "report"))


def test_it_states_what_the_run_did_and_cites_only_what_it_used(run, tmp_path):
    table = run()
    out = reports.report(tmp_path / "run")
    methods, cited = ((out / name).read_text() for name in ("methods.tex", "references.bib"))
    assert "12 questions from boxes" in methods and "scripted" in methods
    assert "zheng2025cpwbft" in cited and "lee2026sac" not in cited
    drawn = pd.read_csv(out / "figures" / "heatmap.csv").sort_values(["adversary", "defence"])
    summary = studies.summarise(table).query("metric == 'honest agents'").sort_values(["adversary", "defence"])
    assert drawn[["value", "low", "high"]].to_numpy() == pytest.approx(summary[["value", "low", "high"]].to_numpy())
    page = (out / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt; 5% &amp;" in page


def test_a_second_report_drops_stale_figures_and_keeps_ones_own_files(run, tmp_path):
    run()
    out = reports.report(tmp_path / "run")
    for name in ("mine.tex", "figures/mine.txt"):
        (out / name).write_text("mine")
    run(adversaries="argue")
    reports.report(tmp_path / "run")
    assert not (out / "figures" / "heatmap.pdf").exists()
    assert (out / "mine.tex").read_text() == (out / "figures" / "mine.txt").read_text() == "mine"


def test_a_mistake_is_named(run, tmp_path):
    with pytest.raises(mr.InputError, match="has no finished run"):
        reports.report(tmp_path)
    run(adversaries="argue")
    with pytest.raises(mr.InputError, match="Did you mean 'none'"):
        reports.report(tmp_path / "run", baseline={"defence": "non"})
    manifest = tmp_path / "run" / "manifest.json"
    whole = json.loads(manifest.read_text())
    for broken, cause in (
        ({"outputs": {"table.parquet": "0"}}, "not the table"),
        ({"versions": None}, "lacks versions"),
    ):
        manifest.write_text(json.dumps(whole | broken))
        with pytest.raises(mr.InputError, match=cause):
            reports.report(tmp_path / "run")
