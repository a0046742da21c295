import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from rag_lab.analysis.calibration.agreement import agreement, between_people, verdict_despite_failures


def measure(good, scores):
    good = np.array(good, bool)
    return agreement(good * 1.0, good, np.array(scores, float))


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), min_size=2, max_size=40))
def test_the_statistics_are_those_of_scikit_learn_and_scipy(pairs):
    labels, scores = np.array(pairs, float).T
    good = labels > 2
    assume(0 < good.sum() < len(good) and np.ptp(scores))
    found = agreement(labels, good, scores)
    assert found.auroc.value == pytest.approx(metrics.roc_auc_score(good, scores))
    assert found.balanced_accuracy.value == pytest.approx(metrics.balanced_accuracy_score(good, found.accepted))
    assert found.kappa.value == pytest.approx(metrics.cohen_kappa_score(good, found.accepted), abs=1e-9)
    assert found.spearman.value == pytest.approx(stats.spearmanr(labels, scores).statistic, abs=1e-9)
    assert list(found.confusion.values()) == metrics.confusion_matrix(good, found.accepted).ravel().tolist()
    assert all(each.low <= each.value <= each.high for each in (found.auroc, found.kappa, found.spearman))


def test_a_few_perfect_calls_prove_no_perfection():
    few, many = (measure([0] * n + [1] * n, [0.2] * n + [0.8] * n) for n in (4, 25))
    assert (few.auroc.value, few.threshold, few.verdict) == (1, 0.5, "unclear")
    assert few.auroc.low < many.auroc.low < 0.99
    assert many.verdict == "trusted"


def test_the_threshold_is_not_tested_on_the_labels_that_chose_it():
    rng = np.random.default_rng(0)
    tuned, honest = [], []
    for good, scores in zip(rng.random((60, 30)) < 0.5, rng.random((60, 30)), strict=True):
        found = measure(good, scores)
        tuned.append(metrics.balanced_accuracy_score(good, scores >= found.threshold))
        honest.append(found.balanced_accuracy.value)
    assert np.mean(tuned) > 0.58
    assert np.mean(honest) == pytest.approx(0.5, abs=0.04)


def test_a_judge_that_passes_everything_is_not_trusted_for_being_mostly_right():
    found = measure([1] * 180 + [0] * 20, [1] * 200)
    assert found.verdict == "untrusted"
    assert (found.auroc.value, found.kappa.value) == pytest.approx((0.5, 0))


def test_labels_of_one_kind_give_no_figures():
    found = measure([1] * 30, np.linspace(0, 1, 30))
    assert np.isnan([found.auroc.value, found.kappa.value, found.threshold]).all()
    assert found.verdict == "unclear"


@pytest.mark.parametrize(("failures", "verdict"), [(1, "trusted"), (25, "rough"), (60, "unclear")])
def test_no_verdict_is_given_that_failed_scores_could_overturn(failures, verdict):
    good = np.array([1] * 30 + [0] * (20 + failures), bool)
    scores = np.array([1] * 30 + [0] * 20 + [np.nan] * failures)
    assert verdict_despite_failures(measure(good[:50], scores[:50]), good * 1.0, good, scores) == verdict


def test_agreement_between_people_is_fleiss_kappa():
    # They agree on 8 of 10, and half of all votes are yes: (0.8 - 0.5) / (1 - 0.5).
    votes = np.array([[1, 1]] * 4 + [[0, 0]] * 4 + [[1, 0], [0, 1], [1, np.nan]])
    shared, kappa = between_people(votes)
    assert (shared, kappa.value) == (10, pytest.approx(0.6))
