"""The manual's Python is run, its YAML is parsed, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest
import yaml

import masresearch as mr
from masresearch import audit, studies
from masresearch._project.study_file.schema import TeamStudy
from masresearch._util.settings import parse

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_the_python_runs_and_gives_what_its_comments_say(page, smoke, tmp_path, monkeypatch):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "quick").symlink_to(smoke)
    (tmp_path / "data").symlink_to(ROOT / "data")
    (tmp_path / "my.csv").write_text(
        "text,label\n" + "".join(f"{'Buy' if i < 40 else 'See'} {i},{int(i < 40)}\n" for i in range(450))
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MASRESEARCH_PROFILE", "smoke")
    monkeypatch.setenv("MASRESEARCH_OUT", str(smoke))
    # A comment that starts with "gives" is a claim about the line's value.
    code = re.sub(r"(?m)^(.+?)  # gives (.+)$", r"assert (\1) == (\2)", "\n".join(blocks(page, "python")))
    exec(code, {})


def test_the_yaml_is_valid(tmp_path):
    (study,), (profile,) = (blocks(ROOT / "docs" / name, "yaml") for name in ("studies.md", "running.md"))
    (tmp_path / "profile.yaml").write_text(profile)
    assert (
        parse(TeamStudy, yaml.safe_load(study), "the page").budget.calls
        and mr.Workspace(tmp_path / "profile.yaml").profile
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_tables_of_results_are_the_published_ones():
    script = runpy.run_path(str(ROOT / "benchmarks" / "write_results.py"))
    for page in script["PAGES"]:
        text = page.read_text()
        assert script["MARKED"].search(text) and script["filled"](text) == text


def test_the_changelogs_upgrade_steps_run(boxes, team, panel):
    names = {"mr": mr, "task": boxes.only(boxes.questions[:2]), "team": team, "pipeline": audit.Pipeline(panel, None)}
    names["settings"] = [studies.Setting("merg", name="MERG")]
    consensus, audited = blocks(ROOT / "CHANGELOG.md", "py")
    exec(consensus, names)
    assert set(names["table"]["protocol"]) == {"solo", "majority", "debate", "CP-WBFT", "SAC"}
    exec(audited, names)
    summary = studies.summarise(names["table"], over="graph")
    assert list(summary.query("metric == 'gain' and defence == 'mine'")["coverage"]) == [0.5, 1]
