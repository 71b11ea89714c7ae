import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from masresearch import InputError, Workspace, reports

FIGURES = Path(__file__).parents[2] / "figures"


def table(*estimates, metric="FAA"):
    rows = [(name, metric, *numbers, 40) for name, numbers in zip(("sac", "debate"), estimates, strict=True)]
    summary = pd.DataFrame(rows, columns=["protocol", "metric", "value", "low", "high", "n"])
    summary.attrs["interval"] = "Wilson"
    return reports.pivot(summary, ["protocol"], [metric])


def large(rows, metrics):
    names = [f"a metric of number {at}" for at in range(metrics)]
    cells = [(f"a defence with a long name, {row}", name, 0.5, 0.25, 0.75, 40) for row in range(rows) for name in names]
    summary = pd.DataFrame(cells, columns=["defence", "metric", "value", "low", "high", "n"])
    return reports.pivot(summary, ["defence"], names)


def pdflatex(lines, folder):
    (folder / "all.tex").write_text("\n".join([*lines, r"end\end{document}"]), "utf-8")
    program = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all"]
    done = subprocess.run(program, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    return done.stdout


def test_the_best_is_bold_only_if_it_is_clear_of_its_rivals():
    assert re.findall(r"textbf{(.*?)}", reports.latex(table((0.9, 0.85, 0.95), (0.7, 0.6, 0.8)))) == ["90.0"]
    assert "textbf" not in reports.latex(table((0.9, 0.75, 0.95), (0.7, 0.6, 0.8)))
    lowest = reports.latex(table((0.9, 0.85, 0.95), (0.7, 0.6, 0.8), metric="ASR"))
    assert re.findall(r"textbf{(.*?)}", lowest) == ["70.0"]


def test_a_gain_that_may_be_none_is_not_bold():
    gains = table((0.1, -0.03, 0.3), (-0.8, -1, -0.5), metric="gain")
    assert "textbf" not in reports.latex(gains)


def test_cells_keep_their_numbers_when_tables_are_joined_and_renamed():
    accuracy = table((0.9, 0.85, 0.95), (0.7, 0.6, 0.8)).drop(columns="n")
    joined = accuracy.merge(table((0.5, 0.4, 0.6), (0.2, 0.1, 0.3), metric="ASR"), on="protocol")
    joined.columns = ["protocol", "accuracy", "attacks", "n"]
    assert re.findall(r"textbf{(.*?)}", reports.latex(joined)) == ["90.0", "20.0"]


def test_each_part_of_a_wide_table_of_text_says_what_its_rows_are():
    names = pd.DataFrame({"graph": ["star", "star"], "defence": ["none", "mine"]})
    source = reports.latex(names.assign(**{f"metric {at}": ["90.0 [85.0, 95.0]", "1"] for at in range(9)}))
    assert source.count("mine") == source.count(r"\toprule") > 1


def test_the_caption_gives_n_and_the_kind_of_interval():
    source = reports.latex(table((0.9, 0.8, 1), (0.7, 0.6, 0.8)), caption="Accuracy.", label="t:a")
    assert r"\caption{Accuracy. n = 40. Brackets hold 95\% intervals (Wilson).}\label{t:a}" in source


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"width": 0}, "in inches"), ({"caption": "a", "label": "}"}, "only letters")],
)
def test_a_mistake_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        reports.latex(table((0.9, 0.8, 1), (0.7, 0.6, 0.8)), **options)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_published_table_compiles_and_fits_the_page(tmp_path):
    paths = [path for path in FIGURES.rglob("*.csv") if not path.with_suffix(".png").exists()]
    stored = {path.stem: pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths}
    tables = {name: each for name, each in stored.items() if len(each) < 100}  # the rest are rows of data
    tables["estimates"] = large(rows=4, metrics=12)
    names = [r"\input{/x} $a_1^2 & 5% #~", "[1] *", "Erdős–Rényi, ε ≤ 1", "a--b", "W" * 300, "two\nlines"]
    tables["names"] = pd.DataFrame({"name": names, "value": ["1.25", "10.5", "", "-3", "100", "1e-05"]})
    lines = [r"\documentclass{article}\usepackage{booktabs}\begin{document}\small"]
    for name, each in tables.items():
        lines += [rf"\setbox0\hbox{{{reports.latex(each).strip()}}}", rf"\typeout{{WIDTH \the\wd0 \space {name}}}"]
    log = pdflatex(lines, tmp_path)
    widths = {name: float(points) for points, name in re.findall(r"WIDTH ([\d.]+)pt *(\w+)", log)}
    assert widths.keys() == tables.keys()
    assert {name: points for name, points in widths.items() if points > 5.5 * 72.27} == {}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_long_and_wide_table_runs_over_pages_under_one_number(tmp_path):
    lines = [r"\documentclass{article}\usepackage{booktabs,longtable}\usepackage[textwidth=5.5in]{geometry}"]
    lines += [r"\begin{document}", reports.latex(large(rows=60, metrics=9), caption="5% & more", label="tab:a")]
    log = pdflatex([*lines, r"\typeout{TABLES \thetable}"], tmp_path)
    assert "TABLES 1" in log and "Overfull" not in log


def grid(defences, adversaries):
    cells = [
        (f"defence {row}", f"attack {column}", metric, 0.9 - row / 10, 0.88 - row / 10, 0.91 - row / 10, 48)
        for row in range(defences)
        for column in range(adversaries)
        for metric in ("FAA", "ASR")
    ]
    return pd.DataFrame(cells, columns=["defence", "adversary", "metric", "value", "low", "high", "n"])


def test_a_wide_table_has_its_metrics_under_each_value_and_a_gap_where_nothing_ran():
    wide = reports.pivot(grid(2, 2).iloc[:-2], "defence", ["FAA", "ASR"], columns="adversary")
    assert list(wide["attack 1", "FAA (%)"]) == ["90.0 [88.0, 91.0]", ""] and list(wide["n"]) == ["48", "48"]
    source = reports.latex(wide, width=7)
    assert r"\multicolumn{4}{c}{attack 1}" in source and r"\cmidrule(lr){2-5}\cmidrule(lr){6-9}" in source
    assert re.findall(r"textbf{(.*?)}", source) == ["90.0", "80.0"]


def test_a_wide_table_is_saved_with_one_row_of_heads(tmp_path):
    summary = grid(1, 2).assign(adversary=[1, 1, 2, 2]).rename(columns={"adversary": "attackers"})
    Workspace(out=tmp_path).table("wide", reports.pivot(summary, "defence", "FAA", columns="attackers"))
    heads = ["defence", "FAA (%): attackers = 1", "FAA (%): attackers = 2", "n"]
    assert list(pd.read_csv(tmp_path / "figures" / "wide.csv")) == heads


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_defences_against_attacks_fit_in_one_float_of_a_column(tmp_path):
    summary = grid(8, 8).replace({"attack 0": r"50% & \toprule"})
    source = reports.latex(reports.pivot(summary, "defence", "FAA", columns="adversary"), caption="A.", width=3.25)
    assert source.count(r"\bottomrule") == 1 and "reach at most 2.0 from a value" in source
    page = r"\usepackage[textwidth=6.75in,columnsep=0.25in,textheight=9in]{geometry}"
    log = pdflatex(
        [r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}", page, r"\begin{document}", source],
        tmp_path,
    )
    assert "Overfull" not in log and "too large" not in log


def test_a_papers_table_takes_its_own_names_a_venue_and_the_agents_source():
    rows = [
        (name, attack, value) for name, value in (("none", 0.2), ("mine", 0.9)) for attack in ("argue", "long_name")
    ]
    summary = pd.DataFrame(rows, columns=["defence", "adversary", "value"])
    summary = summary.assign(source="scripted", metric="FAA", low=summary.value - 0.1, high=summary.value + 0.1, n=9)
    wide = reports.pivot(summary, "defence", "FAA", columns="adversary")
    labels = {"defence": "Method", "mine": "Ours & co", "argue": "Plain"}
    source = reports.latex(wide, caption="A.", width="icml-wide", labels=labels)
    for part in (r"\begin{table*}", "Method", r"Ours \& co", "Plain", r"\textbf{90.0}", "The agents are scripted."):
        assert part in source
    narrow = reports.latex(wide.rename(columns={"long_name": "outside_the_whole_reference"}), width=2.2)
    assert "reference" in narrow and "table*" not in narrow
