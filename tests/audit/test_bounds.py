from itertools import combinations, product
from math import prod

import pytest
from hypothesis import given
from hypothesis import strategies as st

import masresearch as mr
from masresearch import audit


def test_the_worked_examples():
    assert mr.escape_probability(pool=10, corrupt=3, panel=2, miss=0) == pytest.approx(1 / 15)
    assert mr.escape_probability(pool=10, corrupt=3, panel=2, miss=0.1) == pytest.approx(0.118)
    assert audit.forced_escalation(10, 3, 2) == pytest.approx(8 / 15)
    assert audit.committee_failure(10, 5) == 1
    assert audit.pass_probability(10, 3, 2, audited=0.5) == pytest.approx(1 - 0.5 * 14 / 15)
    assert audit.round_cost(5, 2, critical=4, escalation=0.5, light=1, heavy=10) == 108


@given(st.integers(1, 6), st.integers(0, 6), st.integers(1, 6), st.sampled_from([0, 0.1, 0.5, 1]))
def test_formulas_agree_with_listing_every_case(pool, corrupt, panel, error):
    corrupt, panel = min(corrupt, pool), min(panel, pool)
    errs = [1] * corrupt + [error] * (pool - corrupt)
    panels = list(combinations(errs, panel))
    assert mr.escape_probability(pool, corrupt, panel, error) == pytest.approx(sum(map(prod, panels)) / len(panels))
    cases = [
        (sum(wrong), prod(e if w else 1 - e for e, w in zip(errs, wrong, strict=True)))
        for wrong in product([0, 1], repeat=pool)
    ]
    assert audit.committee_failure(pool, corrupt, error) == pytest.approx(sum(p for w, p in cases if 2 * w >= pool))
    assert audit.false_condemnation(pool, corrupt, error) == pytest.approx(sum(p for w, p in cases if 2 * w > pool))


@pytest.mark.parametrize(
    "arguments", [(5, 6, 2, 0), (5, 1, 6, 0), (5, 1, 0, 0), (5, 1, 2, 1.5), (5, 1, 2, float("nan"))]
)
def test_impossible_settings_are_refused(arguments):
    with pytest.raises(ValueError, match="must be"):
        mr.escape_probability(*arguments)
