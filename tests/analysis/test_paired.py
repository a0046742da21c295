import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import statistics_simulation as simulation
from rag_lab.analysis.paired import holm, paired

UNIT = (0, 1)


@pytest.mark.parametrize(("rose", "fell"), [(1, 0), (5, 0), (6, 0), (2, 9), (4, 4), (30, 14)])
def test_binary_scores_get_mcnemars_exact_test(rose, fell):
    before, after = np.array([(0, 1)] * rose + [(1, 0)] * fell + [(1, 1)] * 20).T
    assert paired(before, after, UNIT).p_value == pytest.approx(stats.binomtest(rose, rose + fell).pvalue)


def test_many_scores_get_the_paired_t_test():
    rng = np.random.default_rng(1)
    before, after = rng.beta(5, 2, 20_000), rng.beta(5.05, 2, 20_000)
    test, expected = paired(before, after, UNIT), stats.ttest_rel(after, before)
    assert test.p_value == pytest.approx(expected.pvalue, rel=0.1)
    assert test.interval() == pytest.approx(expected.confidence_interval(), abs=1e-4)


score = st.sampled_from([0, 0.25, 0.9, 1]) | st.floats(0, 1)


@given(st.lists(st.tuples(score, score), min_size=1, max_size=40), st.sampled_from([0.6, 0.8, 0.95, 0.999]))
def test_interval_and_p_value_agree_and_swapping_mirrors_them(pairs, confidence):
    before, after = np.array(pairs, dtype=float).T
    test, swapped = paired(before, after, UNIT), paired(after, before, UNIT)
    low, high = test.interval(confidence)
    assert -1 <= low <= test.difference <= high <= 1
    assert (test.p_value < 1 - confidence) == (low > 0 or high < 0)
    assert swapped.p_value == pytest.approx(test.p_value)
    assert swapped.interval(confidence) == pytest.approx((-high, -low), abs=1e-6)


def test_identical_scores_do_not_prove_equality():
    test = paired(np.ones(20), np.ones(20), UNIT)
    assert (test.difference, test.p_value, test.questions_needed()) == (0, 1, None)
    assert test.interval() == pytest.approx((-0.168, 0.168), abs=1e-3)
    assert test.detectable() > 6 / 20


def test_a_small_drop_on_every_question_is_clear():
    assert paired(np.full(20, 0.9), np.full(20, 0.85), UNIT).p_value < 0.001


def test_pairs_with_an_absent_score_are_left_out_part_by_part():
    before, after = np.array([[1, 0], [np.nan, 0], [0, 0]]), np.array([[0.5, 1], [1, 1], [np.nan, 1]])
    assert paired(before, after, UNIT).difference == pytest.approx((-0.5 + 1) / 2)
    nothing = paired(before[1:, 0], after[1:, 0], UNIT)
    assert (nothing.n, nothing.p_value) == (0, 1)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]).tolist() == [1, 1]


@pytest.mark.parametrize("name", simulation.PAIRS)
def test_coverage_of_a_difference(name):
    for n in simulation.SIZES:
        coverage, _, width = simulation.difference_coverage(simulation.PAIRS[name], n, 300)
        assert coverage >= 0.93
    assert width <= 1.5


@pytest.mark.parametrize("n", simulation.SIZES)
def test_equal_systems_are_rarely_called_different(n):
    assert simulation.false_alarms(n, 250) <= 0.05


@pytest.mark.parametrize("name", simulation.DROPS)
def test_a_real_drop_is_caught_and_the_advised_number_of_questions_is_enough(name):
    assert simulation.power(simulation.DROPS[name], 400) >= 0.9
    needed, caught = simulation.power_as_advised(simulation.DROPS[name], 400)
    assert needed < 200
    assert caught >= 0.75
