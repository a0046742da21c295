"""
How soon the monitor catches a fall of 0.1, and how rare its false alarms are, on simulated scores.

    uv run python -m benchmarks.monitor_alerts [TRIALS]
"""

import sys

import numpy as np

from rag_lab.monitoring.drift import Drift

MEAN, FALL, BEFORE, QUIET = 0.85, 0.1, 500, 5000
SCORES = {
    "graded (sd 0.12)": lambda rng, mean, n: rng.beta(8 * mean, 8 * (1 - mean), n),
    "share of 3 claims (sd 0.21)": lambda rng, mean, n: rng.binomial(3, mean, n) / 3,
    "pass or fail (sd 0.36)": lambda rng, mean, n: rng.binomial(1, mean, n),
}


def delay(draw, rng, given):
    """The sampled answers from the fall to its alert, or infinity."""
    drift = Drift(given=given)
    for score in draw(rng, MEAN, BEFORE).tolist():
        drift.add(score)
    return next((n for n, score in enumerate(draw(rng, MEAN - FALL, 2000).tolist(), 1) if drift.add(score)), np.inf)


def false_alarms(draw, rng, given):
    drift = Drift(given=given)
    return sum(bool(drift.add(score)) for score in draw(rng, MEAN, QUIET).tolist())


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print(f"| Scores | Baseline | Answers to catch it: median | 9 times in 10 | False alarms in {trials * QUIET:,} |")
    print("|---|---|---|---|---|")
    for name, draw in SCORES.items():
        for given in (MEAN, None):
            rng = np.random.default_rng(0)
            median, most = np.quantile([delay(draw, rng, given) for _ in range(trials)], [0.5, 0.9], method="higher")
            alarms = sum(false_alarms(draw, rng, given) for _ in range(trials))
            print(f"| {name} | {'given' if given else 'learnt'} | {median:.0f} | {most:.0f} | {alarms} |", flush=True)
