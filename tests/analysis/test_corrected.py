import numpy as np
import pytest

from benchmarks.corrected_means import JUDGES, coverage, hopeful
from rag_lab.analysis.calibration.corrected import corrected_mean


def test_it_matches_ppi_py():
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    for n in (40, 2000):
        labels, scores = hopeful(np.random.default_rng(n), 10 * n)
        given = labels[:n], scores[:n], scores[n:]
        value, low, high = corrected_mean(*given).mean
        their_low, their_high = np.ravel(ppi_mean_ci(*given, alpha=0.05))
        assert value == pytest.approx(ppi_mean_pointestimate(*given).item())
        assert high - low > their_high - their_low
    assert (low, high) == pytest.approx((their_low, their_high), abs=0.001)


@pytest.mark.parametrize("judge", JUDGES)
def test_the_corrected_interval_holds_the_truth_where_the_raw_one_does_not(judge):
    draw, truth = JUDGES[judge]
    labels, scores = draw(np.random.default_rng(0), 200_000)
    assert (labels.mean(), scores.mean()) == pytest.approx((truth, truth + 0.1), abs=0.004)
    (corrected, raw, _), (width, _, labels_alone) = coverage(judge, 50, trials=500)
    assert corrected >= 0.94
    assert raw < 0.02
    assert width < labels_alone


@pytest.mark.parametrize("scores", [np.ones(60), np.tile([1.0, 0], 30)])
def test_a_constant_or_contrary_judge_leaves_the_mean_of_the_labels(scores):
    found = corrected_mean(np.tile([0.0, 1], 10), scores[:20], scores[20:])
    assert found.weight == 0
    assert found.mean == pytest.approx(found.labels_alone)
