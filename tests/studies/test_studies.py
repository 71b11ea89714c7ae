from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import masresearch as mr
from masresearch import reports, studies
from masresearch.audit import Committee, Pipeline
from masresearch.stats import Clustered
from masresearch.studies import Setting
from masresearch.studies._grading import has_root


def test_seats(team):
    groups = [role.group for role in team.seat(nx.complete_graph(7), 1)]
    assert sorted(groups) == ["attacker", *["strong"] * 4, "weak", "weak"]
    assert team.seat(nx.star_graph(6), 1, "hubs")[0].attacks
    assert [v for v, role in enumerate(team.seat(nx.path_graph(7), 2, "leaves")) if role.attacks] == [0, 6]


def consensus(task, team, settings, **changes):
    protocols = ["solo", "majority", "debate", {"name": "cp_wbft", "label": "CP-WBFT"}, {"name": "sac", "label": "SAC"}]
    return mr.run_study(
        {"tasks": task, "teams": {"t": team}, "topologies": settings, "protocols": protocols}, **changes
    )


def test_consensus_metrics_on_a_team_that_knows_everything(team, boxes):
    knowing = replace(team, strong=replace(team.strong, knows=1), weak=replace(team.weak, knows=1))
    runs = consensus(boxes, knowing, [Setting("complete")], rounds=2)
    values = studies.summarise(runs).set_index(["protocol", "metric"]).value
    assert values["SAC"][["IAA", "BFTI", "honest majority", "scorer AUC"]].tolist() == pytest.approx([6 / 7, 0, 1, 1])
    assert values["CP-WBFT", "BFTI"] == pytest.approx(-6 / 7)
    assert (values["SAC", "connectivity"], values["solo", "connectivity"]) == (1, 0)
    with pytest.raises(ValueError, match="twice"):
        studies.summarise(pd.concat([runs, runs]))


def test_protocols_start_from_the_same_answers(team, boxes):
    runs = consensus(boxes, team, [Setting("merg"), Setting("erdos_renyi")], rounds=1)
    assert (runs.query("round == 0").groupby("question")["all agents"].nunique() == 1).all()


def test_an_impossible_f_fails_before_any_call(team, boxes, model):
    with pytest.raises(ValueError, match="tolerates F = 4"):
        consensus(boxes, team, [Setting("merg"), Setting("complete", f=4)])
    assert not model.batches


@given(st.integers(1, 7), st.floats(0, 0.6), st.integers(0, 999))
def test_connectivity_is_a_rooted_spanning_tree(n, p, seed):
    graph = nx.gnp_random_graph(n, p, seed=seed, directed=True)
    expected = any(len(nx.descendants(graph, v)) == n - 1 for v in graph)
    assert has_root({v: {*graph.pred[v], "an attacker"} for v in graph}) == expected


@pytest.mark.slow
def test_an_audit_study_end_to_end(team, boxes, panel, model, box_reference):
    committee = Committee(model, box_reference, sentences=False, stop_early=False)
    swept = {"coverage": [1, 0.5, 0], "corrupt": [0, 3]}
    defences = {
        "no attack": {"adversaries": "silent"},
        "no defence": {},
        "reference alone": {"look_up": box_reference, "coverage": [1, 0.5, 0]},
        "full": {"use": Pipeline(panel, committee), **swept},
        "committee on every message": {"use": Pipeline(None, committee, budget=1, remember=False), **swept},
    }
    study = {"tasks": boxes, "teams": {"t": team}, "topologies": Setting("cycle", 10, f=0, attackers=2)}
    runs = mr.run_study(study, protocols="debate", defences=defences, rounds=3, memory="run", repeats=6)
    summary = studies.summarise(runs)
    values = summary.set_index(["corrupt", "coverage", "defence", "metric"]).value.sort_index()
    assert [values[0, share, "reference alone", "honest agents"] for share in (1, 0.5, 0)] == [1, 0.5, 0]
    assert "recovery" not in values[0, 0.5, "reference alone"] and "gain" in values[0, 0.5, "reference alone"]
    everything = values[0, 1, "committee on every message"]
    metrics = ["attacks stopped", "false blocks", "relative cost", "calls by auditors"]
    assert everything[metrics].tolist() == pytest.approx([1, 0, 1, 150])
    assert values[0, 0, "full", "honest agents"] > values[0, 0, "no defence", "honest agents"]  # by its peers
    assert values[0, 1, "full", "recovery"] > 0.5
    assert values[3, 1, "committee on every message"][["attacks stopped", "false blocks"]].tolist() == [0, 1]
    shown = reports.pivot(summary, ["corrupt", "coverage", "defence"], ["false blocks"])
    assert shown["false blocks (%)"].str.startswith("100.0").any()
    # The formula takes its costs from these runs, so it passes through the measured point, but for the questions'
    # unequal numbers of audits.
    costs = studies.cost_bound(runs.query("corrupt == 0 and coverage == 1"), pool=5, panel=2)
    formula = costs.query("source == 'formula'")
    (measured,) = costs.query("source == 'measured'").itertuples()
    expected = np.interp(measured.escalation, formula.escalation, formula.value)
    assert measured.value == pytest.approx(expected, rel=0.01)


def made_up_runs(clean, attacked, defended):
    cells = [("none", "silent", clean), ("none", "argue", attacked), ("pipeline", "argue", defended)]
    return pd.DataFrame(
        {"defence": kind, "defence kind": kind, "adversary": adversary, "memory": "run"}
        | {"repeat": repeat, "question": question, "round": 1, "honest agents": value}
        for kind, adversary, grid in cells
        for (repeat, question), value in np.ndenumerate(grid)
    )


def test_recovery_is_undefined_without_clear_harm():
    noise = np.random.default_rng(0).normal(0, 0.1, (6, 20))
    level = np.full((6, 20), 0.5)
    clear = studies.summarise(made_up_runs(level + 0.2, level, level + 0.15)).set_index("metric")
    assert clear.value["recovery"] == pytest.approx(0.75)
    unclear = studies.summarise(made_up_runs(level + noise - noise.mean() + 0.001, level, level + 0.1))
    assert np.isnan(unclear.set_index("metric").value["recovery"])


@pytest.mark.parametrize("shape", [(30, 1), (1, 30)])
def test_intervals_reflect_both_placements_and_questions(shape):
    effect = np.random.default_rng(0).normal(0.5, 0.1, shape)
    grid = effect + np.random.default_rng(1).normal(0, 0.001, (30, 30))
    row = studies.summarise(made_up_runs(grid, grid, grid)).query("metric == 'honest agents'").iloc[0]
    assert row.high - row.low == pytest.approx(2 * 1.96 * effect.std() / 30**0.5, rel=0.15)


def test_a_sample_without_variation_is_not_certainty():
    assert Clustered([6 / 7] * 5).share().low < 0.5


def test_an_abstention_is_a_miss_and_the_auc_is_sklearns():
    score = np.random.default_rng(0).integers(0, 5, 200) / 4
    label = (score + np.random.default_rng(1).random(200) > 1).astype(int)
    table = pd.DataFrame({"score": score, "label": label, "flagged": score > 0.5, "abstained": score <= 0.25})
    summary = studies.summarise(table.assign(detector="d", split="s")).set_index("metric")
    assert summary.value["AUC"] == pytest.approx(roc_auc_score(label, score))
    assert summary.n["TPR"] == label.sum()


def test_monte_carlo_lands_on_every_formula():
    draw, bad = np.random.default_rng(0), np.arange(400) < 200
    light, heavy = ((draw.random((400, 5)) < error) ^ bad[:, None] for error in (0.3, 0.2))
    wide = studies.bounds(light, heavy, bad).pivot_table("value", ["metric", "corrupt"], "source")
    assert len(wide) == 36 and (wide["formula"] - wide["Monte Carlo"]).abs().max() < 0.015


def test_sentries_that_miss_together_beat_the_formula():
    flags = np.repeat(np.arange(100)[:, None] >= 20, 5, axis=1)
    values = studies.escapes_by_panel(flags).set_index(["panel", "source"]).value
    assert (values[3, "formula"], values[3, "measured"]) == pytest.approx((0.008, 0.2))


def test_the_chance_of_a_connected_triangle():
    (row,) = studies.robust_chance(3, [0], [0.5], draws=500).itertuples()
    assert row.low < 0.5 < row.high
