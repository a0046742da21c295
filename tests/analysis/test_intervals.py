import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import statistics_simulation as simulation
from rag_lab.analysis.intervals import mean_interval, pool, pooled_interval


@pytest.mark.parametrize(("hits", "n"), [(0, 20), (1, 20), (13, 20), (20, 20), (1, 1), (199, 200)])
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_binary_scores_get_scipys_exact_interval(hits, n, confidence):
    expected = stats.binomtest(hits, n).proportion_ci(confidence)
    assert mean_interval(np.arange(n) < hits, (0, 1), confidence) == pytest.approx(tuple(expected))


def test_many_scores_get_the_t_interval():
    values = np.random.default_rng(0).beta(2, 2, 40_000)
    assert mean_interval(values, (0, 1)) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), abs=5e-5)


@pytest.mark.parametrize("n", simulation.SIZES)
def test_binary_coverage_and_width(n):
    coverage, width = simulation.binary_coverage(n)
    assert coverage >= 0.95
    assert width <= 1.3


@pytest.mark.parametrize("name", simulation.SCORES)
def test_skewed_coverage_and_width(name):
    for n in simulation.SIZES:
        coverage, _, width = simulation.mean_coverage(simulation.SCORES[name], n, 500)
        assert coverage >= 0.93
    assert width <= (1.9 if "hardly any spread" in name else 1.5)


def test_overall_is_covered_when_a_part_is_often_not_applicable():
    assert simulation.overall_coverage(50, 400) >= 0.93


@given(st.lists(st.floats(0, 1), min_size=1, max_size=40))
def test_an_interval_holds_its_mean_has_width_and_follows_the_scale(scores):
    values = np.array(scores)
    low, high = mean_interval(values, (0, 1))
    assert 0 <= low <= values.mean() <= high <= 1
    assert high - low > 0.05
    assert mean_interval(1 + 4 * values, (1, 5)) == pytest.approx((1 + 4 * low, 1 + 4 * high), abs=1e-6)


def test_too_little_data_is_not_a_narrow_interval():
    assert all(map(math.isnan, mean_interval(np.array([np.nan]), (0, 1))))
    assert all(map(math.isnan, mean_interval(np.array([3.0]), None)))
    low, high = mean_interval(np.full(5, 3.0), None)
    assert low < 2.5 < 3.5 < high


def test_pooling_gives_the_mean_of_means_not_the_mean_of_rows():
    parts = np.array([[1, 0], [np.nan, 0], [np.nan, 0.6], [np.nan, np.nan]])
    assert pool(parts).values.mean() == pytest.approx((1 + 0.2) / 2)
    assert all(map(math.isnan, pooled_interval(parts[1:], (0, 1))))
