"""A study's table says what its columns are."""

from dataclasses import replace
from io import StringIO

import pandas as pd
import pytest

import masresearch as mr
from masresearch import InputError, studies
from masresearch.sentries import Verdict
from masresearch.studies import Metric


@pytest.fixture
def run(team, boxes):
    study = {"teams": {"t": team}, "tasks": boxes, "topologies": {"name": "complete", "n": 5, "f": 1}}
    return lambda **changes: mr.run_study(study | {"protocols": ["solo", "debate"], "rounds": 2} | changes)


def through_csv(table):
    return pd.read_csv(StringIO(table.to_csv(index=False, float_format="%.17g")))


def undeclared(table):
    """As format 1 had it."""
    return table.drop(columns="declared")


def values(summary, metric):
    return summary.query("metric == @metric")["value"].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("pair", [(7, 70), (0.1, 0.5), (False, True), ("small", "large")])
@pytest.mark.parametrize("stored", [lambda table: table, through_csv, undeclared])
def test_a_users_column_is_a_setting_whatever_it_holds(run, pair, stored):
    first, second = stored(run(seeds=0)), stored(run(seeds=1))
    joined = pd.concat([first.assign(size=pair[0]), second.assign(size=pair[1])])
    summary = studies.summarise(joined)
    assert "size" in studies.settings(joined) and "size" in studies.settings(summary)
    assert "size" not in studies.metrics(summary)
    apart = [value for table in (first, second) for value in values(studies.summarise(table), "honest agents")]
    assert values(summary, "honest agents") == apart
    assert len(studies.compare(joined, protocol="solo")) == 2


def test_a_declared_metric_keeps_its_meaning_through_joins_and_files(run):
    length = Metric("length", unit="words", better="lower", format=".0f")
    table = run()
    table = studies.declare(table.assign(length=100.0 * table["round"] + table["question"].str[1:].astype(int)), length)
    summary = studies.summarise(through_csv(pd.concat([table, run(protocols="majority")])))
    assert values(summary, "length")[:2] == [205.5, 205.5] and "length" not in studies.settings(summary)
    assert studies.metrics(through_csv(summary))["length"] == length and length.label == "length (words)"
    assert values(studies.summarise(table, by_round=True).query("protocol == 'solo'"), "length") == [5.5, 105.5, 205.5]


def test_a_declared_share_can_be_compared_and_its_gain_keeps_the_direction(run):
    table = run()
    table = studies.declare(table.assign(wrong=1 - table["honest agents"]), Metric("wrong", better="lower"))
    gains = studies.compare(table, "wrong", protocol="solo")
    assert gains["value"].item() == pytest.approx(-studies.compare(table, protocol="solo")["value"].item())
    assert studies.metrics(gains)["gain"] == Metric("gain", "points", "lower") and gains["value"].item() != 0


@pytest.mark.parametrize(
    ("column", "metric", "cause"),
    [
        (7, Metric("mine"), "runs from 0 to 1"),
        ("a", Metric("mine"), "a metric is a number"),
        (1, Metric("mien"), "Did you mean 'mine'"),
        (1, Metric("recovery"), "has a meaning"),
        (1, Metric("strong"), "has a meaning"),
        (1, "mine", "Expected a Metric"),
    ],
)
def test_a_wrong_declaration_is_refused(run, column, metric, cause):
    with pytest.raises(InputError, match=cause):
        studies.declare(run().assign(mine=column), metric)


def test_a_column_that_changes_within_a_run_is_refused_as_a_setting(run):
    table = run()
    with pytest.raises(InputError, match="changes from round to round"):
        studies.summarise(table.assign(wrong=1 - table["honest agents"]))


@pytest.mark.parametrize("stored", [lambda table: table, undeclared, lambda table: through_csv(undeclared(table))])
def test_a_group_of_any_name_is_a_metric(run, team, stored):
    named = studies.Team(replace(team.strong, group="doctor"), replace(team.weak, group="nurse"))
    summary = studies.summarise(stored(run(teams={"t": team, "named": named})))
    assert values(summary.query("team == 'named'"), "nurse") == values(summary.query("team == 't'"), "weak")


class Marks:
    def check(self, texts):
        return [Verdict(float("!" in text), "!" in text, False) for text in texts]


def test_the_columns_of_the_texts_are_no_settings_and_later_ones_are(run):
    texts = pd.DataFrame({"text": ["a", "b!", "c", "d"], "label": [0, 1, 0, 1], "domain": list("xxyy")})
    table = studies.detection({"marks": Marks()}, {"test": texts})
    assert values(studies.summarise(table), "TPR") == [0.5]
    assert values(studies.summarise(table, by="domain"), "TPR") == [1, 0]
    assert values(studies.summarise(pd.concat([table.assign(seed=1), table.assign(seed=2)])), "TPR") == [0.5, 0.5]
    with pytest.raises(InputError, match="different kinds"):
        studies.summarise(pd.concat([table, run()]))


def test_the_worst_case_follows_each_metrics_direction(run):
    summary = studies.summarise(run(protocols="debate", attackers=2, adversaries=["silent", "argue", "rubbish"]))
    worst = studies.worst_case(summary, ["honest agents", "harm"]).query("adversary == 'worst case'")
    attacked = summary.query("adversary != 'silent'")
    assert worst["value"].tolist() == [min(values(attacked, "honest agents")), max(values(attacked, "harm"))]
    assert len(set(values(attacked, "harm"))) == 2


def test_the_pipeline_runs_that_a_notebook_stored_open():
    accuracies = {"no attack": 0.9, "no defence": 0.5, "full": 0.8}
    stored = pd.DataFrame(
        {
            "condition": name,
            "topology": "chain",
            "seating": seating,
            "question": question,
            "accuracy": value,
            "calls": 3,
        }
        for name, value in accuracies.items()
        for seating in range(2)
        for question in range(5)
    )
    summary = studies.summarise(stored).query("defence == 'full'")
    assert values(summary, "recovery") == pytest.approx([0.75]) and values(summary, "calls by auditors") == [3]


def test_the_cost_in_a_stored_summary_of_the_pipeline_is_still_a_share():
    stored = pd.DataFrame([{"condition": "full", "metric": "cost", "value": 0.06, "low": 0.05, "high": 0.07, "n": 48}])
    assert studies.metrics(stored.assign(seatings=30))["cost"].label == "cost (%)"
    assert studies.metrics(stored)["cost"].label == "cost"
