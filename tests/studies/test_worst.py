import numpy as np
import pandas as pd
import pytest

from masresearch import InputError, studies


def runs(accuracies, questions=60, seed=0, **settings):
    """For each defence and adversary, outcomes with exactly that mean."""
    draw = np.random.default_rng(seed)
    parts = []
    for (defence, adversary), accuracy in accuracies.items():
        noise = draw.uniform(-0.05, 0.05, questions)
        cell = {"defence": defence, "defence kind": defence, "adversary": adversary, **settings}
        outcomes = {"question": range(questions), "round": 1, "honest agents": accuracy + noise - noise.mean()}
        parts.append(pd.DataFrame(cell | outcomes))
    return pd.concat(parts)


def worst(table, *metric, **options):
    return studies.worst_case(table, *metric, **options).query("adversary == 'worst case'")


UNDEFENDED = {("none", "silent"): 0.9, ("none", "argue"): 0.4, ("none", "sly"): 0.85}
MINE = {("mine", "argue"): 0.85, ("mine", "sly"): 0.7}


def test_recovery_sets_the_lowest_accuracy_against_the_undefended_teams_lowest():
    found = worst(runs(UNDEFENDED | MINE)).iloc[0]  # against `sly` alone it is -300%
    assert found["defence"] == "mine" and found["value"] == pytest.approx(0.6)
    assert 0.55 < found["low"] < 0.6 < found["high"] < 0.65


def test_each_number_of_attackers_has_its_own_worst_case_and_graphs_can_be_averaged():
    tables = [runs(UNDEFENDED | MINE, attackers=1, graph=graph) for graph in ("ring", "star")]
    for graph, accuracy in (("ring", 0.4), ("star", 0.6)):
        tables.append(runs(UNDEFENDED | MINE | {("mine", "argue"): accuracy}, attackers=2, graph=graph))
    table = pd.concat(tables).assign(robustness=2)
    found = worst(table, ["recovery", "honest agents"], over="graph").query("defence == 'mine'")
    assert list(found["attackers"]) == [1, 2, 1, 2] and list(found["value"]) == pytest.approx([0.6, 0.2, 0.7, 0.5])
    assert found[studies.settings(found)].notna().all(axis=None)


def test_recovery_is_undefined_where_the_harm_cannot_be_told_from_zero():
    found = worst(runs(UNDEFENDED | MINE | {("none", "argue"): 0.899, ("none", "sly"): 0.898}))
    assert len(found) == 1 and found[["value", "low", "high"]].isna().all(axis=None)


def test_a_test_against_one_defence_gives_each_its_own_worst_adversary():
    table = runs(UNDEFENDED | MINE | {("twin", "argue"): 0.7, ("twin", "sly"): 0.9, ("lucky", "argue"): 0.8})
    found = studies.worst_case(table, against="mine").set_index("defence")
    assert found["value"].to_dict() == pytest.approx({"none": -0.3, "twin": 0, "lucky": 0.1})
    assert list(found["p (Holm)"] < 0.05) == [True, False, True]
    assert list(found["also differs"]) == ["", "", "adversaries"]


@pytest.mark.parametrize("gain", np.linspace(-0.02, 0.02, 9))
def test_the_p_value_agrees_with_the_interval_among_close_adversaries(gain):
    table = runs({(name, f"a{n}"): 0.5 + gain * (name == "b") + n / 500 for name in "ab" for n in range(3)})
    found = studies.worst_case(table, against="a").iloc[0]
    back = studies.worst_case(table, against="b").iloc[0]
    assert (found["p"] < 0.05) == (found["low"] > 0 or found["high"] < 0)
    assert [back["low"], back["high"], back["p"]] == pytest.approx([-found["high"], -found["low"], found["p"]])


def test_only_adversaries_who_may_be_the_worst_widen_the_interval():
    def interval(*others):
        table = runs({("mine", f"a{n}"): accuracy for n, accuracy in enumerate([0.5, *others])})
        return worst(table, "honest agents")[["low", "high"]].iloc[0]

    assert list(interval(0.7, 0.8, 0.9)) == pytest.approx(list(interval()))
    assert interval(0.505, 0.505, 0.505)["high"] > interval()["high"]


def test_where_less_is_better_the_greatest_values_are_compared():
    table = runs(UNDEFENDED | MINE)
    table = studies.declare(table.assign(wrong=1 - table["honest agents"]), studies.Metric("wrong", better="lower"))
    found = studies.worst_case(table, "wrong", against="none").iloc[0]
    assert found["value"] == pytest.approx(-0.3) and found["low"] < -0.3 < found["high"]


def test_a_summary_gives_the_same_worst_accuracy_as_its_table():
    table = runs(UNDEFENDED | MINE)
    pd.testing.assert_frame_equal(worst(studies.summarise(table), "honest agents"), worst(table, "honest agents"))


def test_what_has_no_worst_case_is_refused():
    table = runs(UNDEFENDED | MINE, coverage=0.5)
    with pytest.raises(InputError, match="Give the study's table"):
        studies.worst_case(studies.summarise(table))
    with pytest.raises(InputError, match="Did you mean 'mine'"):
        studies.worst_case(table, against="mien")
    with pytest.raises(InputError, match="differ in coverage"):
        two = pd.concat([runs(UNDEFENDED, coverage=0), runs(MINE, coverage=0.5), runs(MINE, coverage=1)])
        studies.worst_case(two, against="mine")
