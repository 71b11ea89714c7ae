import inspect
import warnings
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text

import masresearch as mr
from masresearch import network, plots, studies
from masresearch.plots import _style

RUNS = pd.DataFrame(
    {"protocol": name, "adversary": attack, "question": q, "round": r, "honest agents": (q + r * gain) % 7 / 6}
    for gain, name in enumerate(["sac", "debate"])
    for attack in ("argue", "silent")
    for q in range(10)
    for r in range(3)
)
ARGUE = RUNS.query("adversary == 'argue'")
RATES = pd.DataFrame(
    [
        ("none", 0.0, "ASR", 0.9, 0.8, 1.0, 50),
        ("none", 0.0, "tokens", 10, 8, 12, 50),
        ("mine", 0.8, "ASR", 0.1, 0.05, 0.2, 50),
        ("mine", 0.8, "tokens", 400, 350, 450, 50),
        ("mine", 0.2, "ASR", 0.4, 0.3, 0.5, 50),
        ("mine", 0.2, "tokens", 100, 90, 110, 50),
    ],
    columns=["defence", "budget", "metric", "value", "low", "high", "n"],
)


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


def bars(ax):
    return sorted(tuple(segment[:, 1]) for each in ax.collections for segment in each.get_segments())


def looks(figure):
    (legend,) = figure.legends
    return {
        text.get_text(): (to_hex(line.get_color()), line.get_marker())
        for text, line in zip(legend.texts, legend.legend_handles, strict=True)
    }


@pytest.mark.parametrize("x", ["round", "protocol"])
def test_the_bars_are_the_summarys_intervals(x):
    summary = studies.summarise(ARGUE, by_round=x == "round").query("metric == 'honest agents'")
    (ax,) = plots.plot(ARGUE, "honest agents", x=x, hue="protocol").axes
    assert np.allclose(bars(ax), sorted(map(tuple, 100 * summary[["low", "high"]].to_numpy())))
    assert (ax.get_xlabel(), ax.get_ylabel()) == (x, "honest agents (%)")


def test_a_comparison_is_drawn_in_points():
    gains = studies.compare(ARGUE, protocol="sac")
    (ax,) = plots.plot(gains, "gain").axes
    assert np.allclose(bars(ax), 100 * gains[["low", "high"]]) and ax.get_ylabel() == "gain (points)"


def test_each_metric_has_a_panel_in_its_declared_unit():
    figure = plots.plot(RATES, ["tokens", "ASR"], y="defence", hue="budget", mark={"ASR": 0.5}, mark_label="half")
    tokens, asr = figure.axes
    assert (tokens.get_xlabel(), asr.get_xlabel()) == ("tokens", "ASR (%)")
    assert sorted(line.get_xdata()[0] for line in tokens.lines) == [10, 100, 400]
    assert sorted(line.get_xdata()[0] for line in asr.lines) == [10, 40, 50, 90]
    assert list(looks(figure)) == ["budget = 0", "budget = 0.8", "budget = 0.2", "half"]
    assert sorted(figure.table["value"]) == sorted(RATES["value"])


def test_metrics_in_different_units_share_no_axis():
    with pytest.raises(mr.InputError, match="differ in their units"):
        plots.plot(RATES, x="budget", hue="defence", label="both")


def test_a_users_metric_is_drawn_as_it_was_declared():
    table = studies.declare(ARGUE.assign(length=200), studies.Metric("length", "words", "lower", ".0f"))
    (ax,) = plots.plot(table, "length").axes
    assert ax.get_ylabel() == "length (words)" and [line.get_ydata()[0] for line in ax.lines] == [200, 200]


def test_a_flat_series_is_a_level_line_and_points_stand_beside_a_curve():
    (ax,) = plots.plot(RATES, "ASR", x="budget", hue="defence", flat="none").axes
    assert [list(line.get_ydata()) for line in ax.lines] == [[90, 90], [40, 10]]
    assert ax.get_xlim()[0] > 0.1
    (ax,) = plots.plot(RATES, "ASR", x="budget", hue="defence", points="none", log="y").axes
    assert [(line.get_linestyle() == "None", bool(line.get_marker())) for line in ax.lines] == [(1, 1), (0, 0)]
    assert ax.get_yscale() == "log"


def test_one_metric_against_another_has_both_intervals():
    (ax,) = plots.scatter(RATES, "tokens", "ASR", hue="defence", along="budget").axes
    assert ax.lines[-1].get_xydata().tolist() == [[100, 40], [400, 10]]
    segments = [segment.tolist() for each in ax.collections for segment in each.get_segments()]
    assert [[90, 40], [110, 40]] in segments and [[100, 30], [100, 50]] in segments
    assert [text.get_text() for text in ax.texts] == ["0.2", "0.8"]
    with pytest.raises(mr.InputError, match="differ in budget"):
        plots.scatter(RATES, "tokens", "ASR", hue="defence")


def test_a_plain_table_has_a_point_for_each_row():
    table = pd.DataFrame({"edges": [3, 5, 5], "robustness": [1, 1, 2]})
    assert plots.scatter(table, "edges", "robustness").axes[0].lines[0].get_xydata().tolist() == table.values.tolist()
    with pytest.raises(mr.InputError, match="Did you mean 'edges'"):
        plots.scatter(table, "edge", "robustness")


def test_a_series_that_meets_another_is_drawn_around_it():
    table = pd.DataFrame({"name": ["a", "b", "c"], "x": [1, 1, 5], "y": [2, 2, 9]})
    assert [line.get_markersize() for line in plots.scatter(table, "x", "y", hue="name").axes[0].lines] == [4.5, 7, 4.5]


def test_a_graph_is_drawn_at_its_own_places():
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, {0: (0, 0), 1: (2, 0), 2: (1, 0)}, "pos")
    (ax,) = plots.graphs({"path": graph}, witnesses=True).axes
    assert [line.get_xydata()[0].tolist() for line in ax.lines] == [[-1, 0], [1, 0], [0, 0]]


def test_the_roc_marks_the_threshold_in_use():
    rows = pd.DataFrame({"score": [0.1, 0.6, 0.4, 0.9], "label": [0, 0, 1, 1], "flagged": [False, True, False, True]})
    curve, in_use, _ = plots.roc(rows).axes[0].lines
    assert list(curve.get_ydata()) == [0, 50, 50, 100, 100] and in_use.get_xydata().tolist() == [[50, 50]]


def test_the_rounds_have_an_arrow_for_each_dropped_message(boxes, team):
    graph = mr.topology("complete", 7)
    task = boxes.only(boxes.questions[1:2])
    (run,) = network.Network(graph, team.seat(graph, attackers=2, seed=0), network.sac, f=2, rounds=1).run(task)
    (record,) = run.rounds
    dropped = sum(len(heard) - len(record.steps[node].kept) for node, heard in record.heard.items())
    arrows = [sum(not text.get_text() for text in ax.texts) for ax in plots.rounds(run, min(run.right)).axes]
    assert arrows == [0, dropped] and dropped


def test_without_intervals_a_heat_map_brackets_a_difference_that_may_be_none():
    rows = [(1, "BFTI", 0.2, 0.1, 0.3), (2, "BFTI", -0.12, -0.3, 0.1), (1, "FAA", 0.9, 0, 1), (2, "FAA", 0.5, 0, 1)]
    summary = pd.DataFrame(rows, columns=["attackers", "metric", "value", "low", "high"]).assign(graph="a", n=9)
    figure = plots.heatmap(summary, ["BFTI", "FAA"], x="graph", y="attackers", intervals=False)
    assert [[text.get_text() for text in ax.texts] for ax in figure.axes] == [["20", "(−12)"], ["90", "50"]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"x": "round", "hue": "protocol"}, "differ in adversary"),
        ({"x": "protocl"}, "Did you mean 'protocol'"),
        ({"x": "question"}, "over questions"),
        ({"col": "adversary", "size": "nuerips"}, "Did you mean 'neurips'"),
        ({"col": "adversary", "size": (1e6, 1)}, "0.5 to 100 inches"),
        ({"col": "adversary", "palette": ["red"]}, "1 colours, and there are 2"),
        ({"x": "round", "y": "protocol"}, "not both"),
        ({"col": "adversary", "log": "z"}, '"x", "y" or "xy"'),
        ({"col": "adversary", "mark": {"honest agent": 0.5}}, "Did you mean 'honest agents'"),
        ({"x": "round", "hue": "protocol", "col": "adversary", "flat": "debat"}, "Did you mean 'debate'"),
        ({"x": "round", "hue": "protocol", "col": "adversary", "flat": "debate"}, "differ in round"),
        ({"col": "adversary", "ax": "left"}, "takes matplotlib axes"),
    ],
)
def test_a_mistake_is_named(options, cause):
    with pytest.raises(mr.InputError, match=cause):
        plots.plot(RUNS, "honest agents", **options)


def test_a_protocol_has_one_look_whatever_its_spelling_and_company():
    def drawn(names):
        table = pd.concat(ARGUE.query("protocol == 'sac'").assign(protocol=name) for name in names)
        return looks(plots.plot(table, "honest agents", x="round", hue="protocol"))

    first, second = drawn(["sac", "mine", "debate"]), drawn(["majority", "mine", "SAC"])
    assert first["SAC"] == second["SAC"] and first["mine"] == second["mine"]
    assert len({*first.values(), *second.values()}) == 4


def test_size_palette_and_labels_are_followed():
    options = {"size": "acl", "palette": {"SAC": "red"}, "labels": {"sac": "Ours", "round": "Debate round"}}
    figure = plots.plot(ARGUE, "honest agents", x="round", hue="protocol", **options)
    assert figure.get_figwidth() == 3.03 and looks(figure)["Ours"][0] == "#ff0000"
    assert (figure.axes[0].get_xlabel(), figure.axes[0].xaxis.label.get_size()) == ("Debate round", 9)


def test_a_plot_stays_inside_the_axes_that_it_is_given():
    page = Figure()
    left, right = page.subplots(1, 2)
    assert plots.plot(ARGUE, "honest agents", x="round", hue="protocol", ax=left) is page
    assert left.get_legend() and not right.has_data() and not page.legends and len(page.axes) == 2


def test_every_plot_takes_the_same_four_arguments():
    for name in {*plots.__all__} - {"combine", "save", "subplots"}:
        assert {"ax", "size", "palette", "labels"} <= {*inspect.signature(getattr(plots, name)).parameters}, name


def test_a_heat_map_puts_each_value_in_its_cell():
    table = RUNS.assign(**{"honest agents": (RUNS["protocol"] == "sac") & (RUNS["adversary"] == "silent")})
    figure = plots.heatmap(table.astype({"honest agents": float}), "honest agents", y="protocol")
    ax = figure.axes[0]
    assert ax.images[0].get_array().tolist() == [[0, 100], [0, 0]] and "[69, 100]" in texts(figure)
    assert [text.get_text() for text in (*ax.get_yticklabels(), *ax.get_xticklabels())] == [
        *("SAC", "debate", "argue", "silent")
    ]


def test_the_spread_counts_the_honest_agents_who_hold_the_lie(boxes, team):
    graph = mr.topology("complete", 7)
    roles, task = team.seat(graph, attackers=2, seed=0), boxes.only(boxes.questions[1:2])
    (run,) = network.Network(graph, roles, network.cp_wbft, rounds=1).run(task)
    lie = run.answers[0][min(run.attackers)]
    safe = replace(run, answers=[dict.fromkeys(graph, min(run.right))] * 2)
    figure = plots.spread({"no defence": run, "mine": safe})
    counts = [text.get_text() for ax in figure.axes for text in ax.texts if " of " in text.get_text()]
    misled = [sum(answers[node] == lie for node in graph if node not in run.attackers) for answers in run.answers]
    assert counts == [f"◆ {count} of 5" for count in (*misled, 0, 0)] and misled[1] > misled[0]


def test_chinese_names_get_a_font_or_one_warning(tmp_path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = plots.plot(ARGUE, "honest agents", labels={"sac": "我们的方法"})
        plots.save(figure, ARGUE, tmp_path / "names")
    families = figure.axes[0].get_xticklabels()[0].get_fontfamily()
    assert (len(families), len(caught)) in ((2, 0), (1, 1))


def test_without_a_font_the_warning_says_which_to_install(monkeypatch):
    monkeypatch.setattr(_style, "_installed", list)
    with pytest.warns(UserWarning, match="fonts-noto-cjk") as caught:
        plots.plot(ARGUE, "honest agents", labels={"sac": "我们的方法"})._repr_png_()
    assert len(caught) == 1


def test_bars_start_at_zero_and_their_series_are_hatched_apart():
    summary = studies.summarise(RUNS).query("metric == 'honest agents'")
    (ax,) = plots.plot(summary, x="adversary", hue="protocol", bars=True).axes
    assert np.allclose(sorted(bar.get_height() for bar in ax.patches), sorted(100 * summary["value"]))
    assert np.allclose(bars(ax), sorted(map(tuple, 100 * summary[["low", "high"]].to_numpy())))
    assert ax.get_ylim()[0] == 0 and len({bar.get_hatch() for bar in ax.patches}) == 2
    with pytest.raises(mr.InputError, match="Bars start at 0"):
        plots.plot(summary, x="adversary", hue="protocol", bars=True, log="y")


def test_panels_are_lettered_and_share_their_labels():
    figure = plots.plot(RUNS, "honest agents", x="round", hue="protocol", col="adversary")
    assert [ax.get_title() for ax in figure.axes] == ["(a) argue", "(b) silent"]
    assert [(ax.get_xlabel(), ax.get_ylabel()) for ax in figure.axes] == [("round", "honest agents (%)"), ("", "")]


@pytest.mark.parametrize(("palette", "legends"), [(None, 1), ({"sac": "red"}, 0)])
def test_ones_own_panels_get_one_legend_unless_it_would_mislead(palette, legends):
    page, (left, right) = plots.subplots(1, 2)
    plots.plot(ARGUE, "honest agents", x="round", hue="protocol", ax=left)
    plots.plot(RUNS, "honest agents", x="adversary", hue="protocol", ax=right, palette=palette)
    plots.combine(page)
    assert len(page.legends) == legends and bool(right.get_legend()) != bool(legends)
    assert [(ax.get_title(), ax.get_xlabel()) for ax in page.axes] == [("(a)", "round"), ("(b)", "adversary")]


def test_a_formula_is_drawn_where_it_holds():
    formulas = RATES.query("metric == 'ASR'").assign(low=np.nan, high=np.nan)
    (ax,) = plots.plot(formulas, x="budget", hue="defence").axes
    assert [list(line.get_xdata()) for line in ax.lines] == [[0], [0.2, 0.8]]
