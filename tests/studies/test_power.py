import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.power import TTestPower

from masresearch import InputError, studies
from masresearch.stats import Clustered


def gains(draw, questions, seeds, of_runs=0.0):
    parts = ((0.06, (questions, 1)), (0.1, (questions, seeds)), (of_runs, seeds))
    return sum(draw.normal(0, size, shape) for size, shape in parts)


def pilot(gained, **settings):
    questions, seeds = np.indices(gained.shape).reshape(2, -1)
    cells = [
        pd.DataFrame({"protocol": name, "question": questions, "seed": seeds, "round": at, "honest agents": accuracy})
        for name, accuracy in (("a", 0.5), ("b", (0.5 + gained.ravel()).clip(0, 1)))
        for at in (0, 1)
    ]
    return pd.concat(cells).assign(calls=7, **settings)


def test_one_seed_needs_what_a_paired_t_test_needs():
    gained = gains(np.random.default_rng(0), 50, 1)
    (row,) = studies.power(pilot(gained), 0.02, protocol="a").itertuples()
    assert row.questions == np.ceil(TTestPower().solve_power(0.02 / gained.std(ddof=1), alpha=0.05, power=0.8))
    assert row.calls == row.questions * 2 * 2 * 7  # two cells of two rounds


@pytest.mark.parametrize(("memory", "of_runs", "seeds"), [("question", 0, 3), ("run", 0.02, 12)])
def test_a_study_of_the_planned_size_has_about_the_wanted_power(memory, of_runs, seeds):
    draw = np.random.default_rng(0)
    table = pilot(gains(draw, 300, 40, of_runs), memory=memory)
    questions = int(studies.power(table, 0.03, seeds=[seeds], protocol="a")["questions"].item())
    question, run = np.indices((questions, seeds)).reshape(2, -1)
    samples = (0.03 + gains(draw, questions, seeds, of_runs).ravel() for _ in range(400))
    found = [Clustered(sample, question, run if memory == "run" else None).p_value() < 0.05 for sample in samples]
    assert 0.7 < np.mean(found) < 0.9


def test_no_number_of_questions_makes_up_for_too_few_runs():
    table = pilot(gains(np.random.default_rng(0), 30, 8, 0.05), memory="run")
    assert list(studies.power(table, 0.02, seeds=[1, 3, 300], protocol="a")["questions"].isna()) == [True, True, False]


def test_a_pilot_without_variation_gives_no_size(caplog):
    assert studies.power(pilot(np.full((9, 2), 0.1)), 0.05, protocol="a")["questions"].isna().all()
    assert "never varied" in caplog.text


@pytest.mark.parametrize(
    ("options", "cause"), [({"difference": 5}, "five points as 0.05"), ({"difference": 0.1, "seeds": 3}, "a list")]
)
def test_a_mistake_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        studies.power(pilot(np.zeros((3, 1))), **options, protocol="a")
