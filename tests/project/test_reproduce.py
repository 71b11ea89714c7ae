import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest
import yaml

import masresearch as mr
from masresearch._project.reproduce import reproduce

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def notebook(path, code):
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), path)


@pytest.fixture
def out(tmp_path):
    """A run's folder that has the dataset already."""
    shutil.copytree(ROOT / "data" / "fact", tmp_path / "out" / "data" / "fact")
    return tmp_path / "out"


def test_the_smoke_run_leaves_every_output(smoke):
    assert (smoke / "sentries" / "fact" / "sentry.json").exists()
    for source in (ROOT / "notebooks").glob("*.ipynb"):
        cells = nbformat.read(smoke / "notebooks" / source.name, 4).cells
        assert all(cell.execution_count for cell in cells if cell.cell_type == "code")
    figures = list((smoke / "figures").glob("*.pdf"))
    expected = {path.stem for path in (ROOT / "figures").glob("*.png")}
    if not mr.sources.available("infotabs"):
        expected.remove("own_reader")
    assert {path.stem for path in figures} == expected
    for path in figures:
        assert path.with_suffix(".png").exists() and path.with_suffix(".csv").exists()
        assert b"/Type3" not in path.read_bytes() and b"/FontFile2" in path.read_bytes()


def test_what_the_notebooks_work_out_by_hand_is_what_the_library_gives(smoke):
    def printed(name):
        return (smoke / "notebooks" / f"{name}.ipynb").read_text("utf-8")

    assert re.search(r"threshold (0\.\d+); the library's is \1\b", printed("04_sentries"))
    assert re.search(r"\b([1-9]\d*) of \1 steps agree with network.sac", printed("07_sac"))
    assert re.search(r"(0\.\d+) by hand, and \1 by the library", printed("09_bounds"))


def test_a_second_run_redoes_only_what_is_missing(smoke, capsys):
    adapter = smoke / "sentries" / "fact" / "adapter_model.safetensors"
    trained = adapter.stat().st_mtime_ns
    table = (smoke / "figures" / "sentry_table.csv").read_bytes()
    (smoke / "figures" / "sentry_table.csv").unlink()
    reproduce("smoke", smoke, [])
    assert re.findall(r"(\w+): running", capsys.readouterr().err) == ["04_sentries"]
    assert (smoke / "figures" / "sentry_table.csv").read_bytes() == table
    assert adapter.stat().st_mtime_ns == trained


def test_a_notebook_of_ones_own_runs_and_an_edited_copy_is_kept(smoke, tmp_path):
    notebook(tmp_path / "mine.ipynb", "print(6 * 7)")
    notebook(smoke / "notebooks" / "mine.ipynb", "precious = 1")
    reproduce("smoke", smoke, [str(tmp_path / "mine.ipynb")])
    assert nbformat.read(smoke / "notebooks" / "mine.ipynb", 4).cells[0].outputs[0].text == "42\n"
    assert "precious" in next((smoke / "notebooks").glob("mine.edited-*.ipynb")).read_text()


def test_a_saved_notebook_holds_no_frozen_progress_bar(tmp_path, out):
    notebook(tmp_path / "bar.ipynb", "from tqdm.notebook import tqdm\nprint(sum(tqdm(range(4))))")
    reproduce("smoke", out, [str(tmp_path / "bar.ipynb")])
    outputs = nbformat.read(out / "notebooks" / "bar.ipynb", 4).cells[0].outputs
    assert [output.get("text") for output in outputs] == ["6\n"]


def test_what_a_slider_draws_is_not_sent_back_to_the_kernel(tmp_path, out):
    """A message that is sent while a cell's reply is awaited can make the run wait for ever."""
    sliders = "from ipywidgets import interact\nshow = interact(lambda n: print(n), n=(1, 5))"
    cells = [nbformat.v4.new_code_cell(code) for code in (sliders, "print(show.widget.out.outputs)")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "sliders.ipynb")
    reproduce("smoke", out, [str(tmp_path / "sliders.ipynb")])
    drawn, sent_back = nbformat.read(out / "notebooks" / "sliders.ipynb", 4).cells
    assert drawn.outputs == []
    assert sent_back.outputs[0].text == "()\n"


def test_an_executed_notebook_finds_its_own_run(smoke, monkeypatch):
    monkeypatch.chdir(smoke / "notebooks")
    work = mr.Workspace()
    assert (work.folder, work.profile) == (smoke, mr.Workspace("smoke").profile)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("committee: no such model", "Unknown model 'no such model'"),
        ("pool: {calibration: 298}", "at least 299"),
        ("audit: {question: 3}", "Did you mean 'questions'"),
        ("seed: 1\nseed: 2", "line 3: 'seed' is set twice"),
        ("sentry: {learning_rate: .nan}", "sentry.learning_rate"),
    ],
)
def test_a_bad_profile_fails_before_anything_is_trained(tmp_path, settings, cause):
    (tmp_path / "mine.yaml").write_text(f"extends: smoke\n{settings}\n")
    with pytest.raises(mr.InputError, match=cause):
        reproduce(str(tmp_path / "mine.yaml"), tmp_path / "out", [])
    assert not (tmp_path / "out" / "sentries").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_profile_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "mine.yaml").write_bytes('# café\r\nextends:\u00a0quick\r\nseed: "0"\r\n'.encode(encoding))
    assert mr.Workspace(tmp_path / "mine.yaml").profile == mr.Workspace("quick").profile


def test_a_mistake_exits_2_with_one_line(command):
    done = command("reproduce", "--profile", "quik")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "Did you mean 'quick'" in done.stderr


@pytest.mark.parametrize("path", sorted((ROOT / "data" / "profiles").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_profile_fits_the_dataset(path, fact):
    profile = mr.Workspace(path.stem).profile
    assert fact.task(max(profile.audit.questions, profile.consensus.questions)).questions


def test_importing_loads_no_torch():
    code = "import sys, masresearch as mr; mr.topology, mr.sac_keep, mr.Sentry; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_conda_route_agrees_with_pyproject():
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    conda = {line.replace("pytorch-cpu", "torch").replace("-base", "") for line in listed if isinstance(line, str)}
    assert {line for line in wanted if "==" not in line} <= conda | set(listed[-1]["pip"])


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_committed_notebooks_are_executed_and_hold_no_local_path(path):
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    assert all(cell["execution_count"] for cell in cells)
    outputs = [{**output, "data": output.get("data", {}).get("text/plain")} for c in cells for output in c["outputs"]]
    assert not re.search(r"site-packages|/home/|/root/|/tmp/", json.dumps(outputs))


def test_independent_notebooks_run_at_once_and_each_answers_for_its_own_files(tmp_path, out):
    # Each waits for the other's table, so one at a time they would fail.
    code = """import time, pandas as pd, masresearch as mr
work = mr.Workspace()
work.table("{}", pd.DataFrame({{"a": [1]}}))
for _ in range(600):
    if len(list(work.folder.glob("figures/*.tex"))) == 2:
        break
    time.sleep(0.1)
else:
    raise TimeoutError"""
    names = [str(tmp_path / f"{name}.ipynb") for name in ("05_pipeline", "07_sac")]
    for path, table in zip(names, ("first", "second"), strict=True):
        notebook(path, code.format(table))
    reproduce("smoke", out, names, jobs=2)
    steps = json.loads((out / "results" / "run.json").read_text())["steps"]
    assert sorted(steps["07_sac"]["files"]) == ["figures/second.csv", "figures/second.tex", "notebooks/07_sac.ipynb"]
    assert re.search(r"(?s)05_pipeline.*first.*07_sac.*second", (out / "figures" / "README.md").read_text())


def test_a_file_that_is_still_being_written_is_nobodys_output(tmp_path, out):
    code = """import masresearch as mr
from masresearch._util.files import _beside
folder = mr.Workspace().folder
for draft in (_beside(folder / "figures" / "other.csv"), _beside(folder / "sentries" / "other") / "sentry.json"):
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.touch()"""
    notebook(tmp_path / "mine.ipynb", code)
    reproduce("smoke", out, [str(tmp_path / "mine.ipynb")])
    steps = json.loads((out / "results" / "run.json").read_text())["steps"]
    assert steps["mine"]["files"] == ["notebooks/mine.ipynb"]


def test_a_failure_stops_the_notebook_beside_it(tmp_path, out):
    notebook(tmp_path / "05_pipeline.ipynb", "import threading\nthreading.Event().wait()")
    notebook(tmp_path / "07_sac.ipynb", "import masresearch as mr\nraise mr.InputError('No good.')")
    with pytest.raises(mr.InputError, match=r"07_sac\.ipynb: No good"):
        reproduce("smoke", out, sorted(map(str, tmp_path.glob("*.ipynb"))), jobs=2)
