import re

import numpy as np
import pandas as pd
import pytest

from masresearch import plots, reports, studies
from masresearch._util import files
from masresearch.reports import _gallery

SUMMARY = pd.DataFrame(
    {
        "name": ["=1+1", "50% of $x_1 & co", "c"],
        "metric": "BFTI",
        "value": [0.05, -0.01, np.nan],
        "low": [0.01, -0.03, np.nan],
        "high": [0.09, 0.01, np.nan],
        "n": 20,
    }
)


def test_cells_and_verdicts():
    cells = reports.pivot(SUMMARY, ["name"], ["BFTI"])["BFTI (points)"]
    assert list(cells) == ["5.0 [1.0, 9.0]", "−1.0 [−3.0, 1.0]", "undefined"]
    assert list(reports.verdict(SUMMARY, above=0)) == ["yes", "inconclusive", "undefined"]
    assert reports.verdict(SUMMARY, below=0)[0] == "no"


def test_an_overview_shows_a_users_own_metric():
    runs = pd.DataFrame({"protocol": "sac", "question": range(4), "round": 0, "honest agents": 1.0})
    runs = studies.declare(runs.assign(length=[5, 7, 9, 11]), studies.Metric("length", "words"))
    assert reports.overview(runs)["length (words)"][0].startswith("8.0 [")


def test_users_text_stays_text(tmp_path):
    assert r"50\% of \$x\_1 \& co" in reports.latex(SUMMARY)
    plots.save(plots.plot(SUMMARY, y="name", label="$ a_ $"), SUMMARY, tmp_path / "v1.2")
    saved = pd.read_csv(tmp_path / "v1.2.csv")
    assert (saved.name[0], saved.value[1]) == ("'=1+1", -0.01)


def test_rows_are_never_drawn_or_printed_over_each_other():
    twice = pd.concat([SUMMARY, SUMMARY])
    with pytest.raises(ValueError, match="Several rows"):
        plots.plot(twice, y="name")
    with pytest.raises(ValueError, match="Several rows"):
        reports.pivot(twice, ["name"], ["BFTI"])


def test_the_gallery_lists_what_each_notebook_saved_and_links_only_to_files(tmp_path):
    shown = reports.pivot(SUMMARY, ["name"], ["BFTI"])
    _gallery.save_table(tmp_path, "later", shown, "A <b>table</b>.", "notebooks/02_b.ipynb")
    _gallery.save_figure(tmp_path, "z_first", plots.plot(SUMMARY, y="name"), None, "Dots.", "notebooks/01_a.ipynb")
    _gallery.save_table(tmp_path, "a_second", shown, "", "notebooks/01_a.ipynb")
    _gallery.save_table(tmp_path, "removed", shown, "", "notebooks/01_a.ipynb")
    (tmp_path / "figures" / "removed.csv").unlink()
    (tmp_path / "figures" / "z_first.pdf").unlink()
    _gallery.write_gallery(tmp_path)
    page = (tmp_path / "figures" / "README.md").read_text()
    assert re.findall(r"\]\((\w+\.\w+)\)", page) == [
        *("z_first.csv", "a_second.csv", "a_second.tex", "later.csv", "later.tex")
    ]
    assert "Dots." in page and "<b>" not in page


def test_a_failed_write_leaves_the_old_content(tmp_path):
    files.write(tmp_path / "d" / "a", "old")
    with pytest.raises(TypeError):
        files.write(tmp_path / "d" / "a", 5)
    with pytest.raises(KeyboardInterrupt), files.new_folder(tmp_path / "d") as draft:
        (draft / "a").write_text("new")
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.rglob("*")] == ["d", "a"]
    assert (tmp_path / "d" / "a").read_text() == "old"
