import numpy as np
import pytest

from benchmarks.monitor_alerts import MEAN, SCORES, delay, false_alarms
from rag_lab.monitoring.drift import Drift


@pytest.mark.parametrize("given", [MEAN, None])
@pytest.mark.parametrize(("scores", "most"), list(zip(SCORES.values(), (50, 110, 300), strict=True)))
def test_a_fall_is_caught_and_false_alarms_are_rare(scores, most, given):
    rng = np.random.default_rng(1)
    assert np.median([delay(scores, rng, given) for _ in range(9)]) < most
    assert sum(false_alarms(scores, rng, given) for _ in range(2)) <= 3


def test_one_terrible_answer_is_not_a_fall_and_neither_is_a_rise():
    drift = Drift()
    assert not any(drift.add(score) for score in [0.9] * 300 + [0] + [1] * 300)


def test_a_slow_fall_is_not_learnt_as_the_baseline():
    drift = Drift()
    assert any(drift.add(score) for score in [0.9] * 1000 + np.linspace(0.9, 0.8, 3000).tolist())
    assert drift.baseline == pytest.approx(0.9)
