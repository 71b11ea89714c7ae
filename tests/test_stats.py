import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_1samp

import masresearch as mr
from masresearch import stats


@pytest.mark.parametrize(("n", "k"), [(299, 0), (1000, 4), (3000, 20)])
def test_the_threshold_is_the_k_plus_first_highest(n, k):
    scores = np.random.default_rng(0).permutation(n)
    assert mr.certified_threshold(scores) == n - 1 - k


def test_the_true_rate_is_kept_with_the_stated_confidence():
    draw = np.random.default_rng(0)
    overshoots = [1 - mr.certified_threshold(draw.random(300)) > 0.01 for _ in range(2000)]
    assert 0.035 < np.mean(overshoots) < 0.065  # 0.99^300 = 0.049


@given(st.lists(st.integers(0, 3), min_size=29, max_size=200))
def test_ties_never_add_alarms(scores):
    threshold = mr.certified_threshold(scores, fpr=0.1)
    assert np.mean(np.array(scores) > threshold) < 0.1


@pytest.mark.parametrize(
    ("scores", "options", "cause"),
    [
        (range(298), {}, "at least 299"),
        ([], {}, "there are 0"),
        ([*range(400), float("nan")], {}, "position 400 is NaN"),
        (range(400), {"fpr": 1}, "Write 1% as 0.01"),
    ],
)
def test_bad_scores_are_named(scores, options, cause):
    with pytest.raises(ValueError, match=cause):
        mr.certified_threshold(scores, **options)


def test_intervals_match_known_values():
    assert stats.rate([0] * 10) == pytest.approx((0, 0, 1 - 0.025**0.1, 10))
    sample = [1, 4, 2, 8, 5]
    assert stats.mean(sample)[1:3] == pytest.approx(ttest_1samp(sample, 0).confidence_interval())


def test_an_interval_allows_for_groups():
    draw, groups = np.random.default_rng(0), np.repeat(np.arange(40), 20)
    samples = [draw.random(800) < draw.beta(0.2, 0.8, 40)[groups] for _ in range(300)]  # the true rate is 0.2

    def covered(estimates):
        return np.mean([estimate.low <= 0.2 <= estimate.high for estimate in estimates])

    assert covered(stats.rate(sample, groups) for sample in samples) > 0.92
    assert covered(map(stats.rate, samples)) < 0.6


def test_clustered_intervals_agree_with_the_plain_ones_where_those_are_right():
    assert stats.Clustered([1, 0, 0, 1, 1]).share() == stats.rate([1, 0, 0, 1, 1])
    assert stats.Clustered([1, 2, 3, np.nan]).mean() == pytest.approx(stats.mean([1, 2, 3]))
    assert stats.Clustered([0.1, 0.2, 0.3]).p_value() == pytest.approx(ttest_1samp([1, 2, 3], 0).pvalue)
    assert stats.Clustered([1, 1, 2, 2, 3, 3], list("aabbcc")).mean() == pytest.approx(stats.mean([1, 2, 3]))
    assert stats.Clustered([1, 3], per=[2, 6]).share()[0] == 0.5


@pytest.mark.parametrize("sample", [[], [np.nan], [0.5]])
def test_too_small_a_sample_has_no_interval(sample):
    found = stats.Clustered(sample)
    assert np.isnan([found.mean().low, found.share().high, found.change().low, found.p_value()]).all()


@given(st.lists(st.integers(-7, 7), min_size=2, max_size=30))
def test_a_p_value_agrees_with_its_interval(sevenths):
    found = stats.Clustered(np.array(sevenths) / 7)
    _, low, high, _ = found.change()
    assert (found.p_value() < 0.05) == (low > 0 or high < 0)


def test_one_small_miss_gives_no_more_certainty_than_none():
    perfect = stats.Clustered([1.0] * 48).share()
    nearly = stats.Clustered([1.0] * 47 + [0.95]).share()
    assert nearly.low == pytest.approx(perfect.low, abs=0.002)


def test_steady_small_gains_are_found_though_most_questions_show_none():
    assert stats.Clustered([0] * 36 + [0.125] * 12).change().low > 0


def test_a_recovery_rests_on_the_questions_that_were_harmed():
    harm = [1] * 10 + [0] * 38
    assert stats.Clustered(harm, per=harm).recovery().low == pytest.approx(stats.rate([1] * 10).low)


def test_holm_steps_down_and_leaves_out_what_was_not_tested():
    corrected = stats.holm([0.04, np.nan, 0.01, 0.03, 0.9])
    assert corrected == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.9], nan_ok=True)
