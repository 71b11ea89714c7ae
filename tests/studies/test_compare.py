import numpy as np
import pandas as pd
import pytest

from masresearch import InputError, studies


def runs(accuracy, **settings):
    return pd.DataFrame({"question": range(len(accuracy)), "round": 1, "honest agents": accuracy, **settings})


def test_holm_steps_down_from_the_least_p_value():
    noise = np.random.default_rng(0).uniform(-0.2, 0.2, (3, 30))
    rivals = [runs(0.5 + gain + noise[at], protocol=f"p{at}") for at, gain in enumerate([0.1, 0.04, 0])]
    found = studies.compare(pd.concat([runs([0.5] * 30, protocol="sac"), *rivals]), protocol="sac").sort_values("p")
    assert list(found["p (Holm)"]) == pytest.approx(np.maximum.accumulate(found["p"] * [3, 2, 1]).clip(upper=1))
    assert list(found["p"] < 0.05) == list((found["low"] > 0) | (found["high"] < 0))


def test_gains_that_never_vary_are_no_certainty():
    table = pd.concat([runs([0] * 4, protocol="a"), runs([1] * 4, protocol="b"), runs([0] * 4, protocol="c")])
    better, same = studies.compare(table, protocol="a")["p"]
    assert 0.05 < better < 0.2 and same == 1


def test_protocols_that_agree_on_every_question_may_still_differ():
    table = pd.concat(runs([0, 1] * 8, protocol=name) for name in "ab")
    found = studies.compare(table, protocol="a").iloc[0]
    unseen = 1 - 0.025 ** (1 / 16)
    assert list(found[["low", "value", "high"]]) == pytest.approx([-unseen, 0, unseen])


@pytest.mark.parametrize(("written", "asked"), [("SAC", "sac"), ("sac", "SAC"), ("cp_wbft", "CP-WBFT")])
def test_a_protocol_is_found_by_its_name_or_its_label(written, asked):
    table = pd.concat([runs([1, 0, 1], protocol=written), runs([1, 1, 1], protocol="mine")])
    assert studies.compare(table, protocol=asked)["value"].item() == pytest.approx(1 / 3)


def test_a_setting_that_changes_with_the_compared_column_is_named():
    table = pd.concat([runs([1, 0, 1], protocol="sac", F=3), runs([1, 1, 1], protocol="mine", F=np.nan)])
    assert studies.compare(table, protocol="sac")["also differs"].item() == "F"


def test_a_setting_that_varies_by_itself_is_held_equal():
    table = [runs([0.1 * f, 0], protocol="sac", F=f) for f in (1, 2)]
    table += [runs([0.5, 0], protocol="mine", F=f) for f in (2, 3, 1)]
    found = studies.compare(pd.concat(table), protocol="sac")
    assert dict(zip(found["F"], found["value"], strict=True)) == pytest.approx({2: 0.15, 1: 0.2})


def test_runs_on_different_graphs_are_not_paired():
    table = pd.concat([runs([1, 0], protocol="sac", graph="wheel"), runs([1, 1], protocol="mine", graph="cycle")])
    with pytest.raises(InputError, match="No other cell"):
        studies.compare(table, protocol="sac")


def test_a_column_that_is_no_share_is_refused():
    table = pd.concat([runs([1, 0], protocol=name, tokens=900) for name in "ab"])
    with pytest.raises(InputError, match="Choose from: honest agents"):
        studies.compare(table, "tokens", protocol="a")
