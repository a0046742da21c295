"""
Seeded simulations of the intervals, the paired test and the verdicts. Prints the tables of docs/statistics.md.

    uv run python benchmarks/statistics_simulation.py [--trials 4000]
"""

import argparse
import functools

import numpy as np
import pandas as pd
from scipy import stats

from rag_lab.analysis.intervals import mean_interval, pooled_interval
from rag_lab.analysis.paired import holm, paired

SIZES = (20, 50, 200)
UNIT = (0, 1)


def with_rare(rng, size, share, rare, usual):
    return np.where(rng.random(size) < share, rare, usual)


SCORES = {
    "Beta(8, 2)": lambda rng, size: rng.beta(8, 2, size),
    "Beta(9, 1)": lambda rng, size: rng.beta(9, 1, size),
    "Beta(0.5, 5)": lambda rng, size: rng.beta(0.5, 5, size),
    "Beta(5, 0.3)": lambda rng, size: rng.beta(5, 0.3, size),
    "ones, with 10% uniform": lambda rng, size: with_rare(rng, size, 0.1, rng.random(size), 1),
    "Beta(40, 4), with 5% zeros": lambda rng, size: with_rare(rng, size, 0.05, 0, rng.beta(40, 4, size)),
    "supported claims of four": lambda rng, size: rng.binomial(4, rng.beta(4, 0.5, size)) / 4,
    "reciprocal rank": lambda rng, size: with_rare(rng, size, 0.1, 0, 1 / rng.geometric(0.7, size)),
    "Beta(40, 4): hardly any spread": lambda rng, size: rng.beta(40, 4, size),
}


def nudge(rng, scores, share, spread):
    return np.clip(scores + with_rare(rng, scores.shape, share, rng.normal(0, spread, scores.shape), 0), 0, 1)


def binary_pair(rng, size, fall, rise):
    draw = rng.random(size)
    return (draw >= rise) * 1.0, (draw < 1 - fall) * 1.0


def skewed_pair(rng, size, change):
    before = rng.beta(8, 2, size)
    return before, change(before)


PAIRS = {
    "binary, 3% fall": lambda rng, size: binary_pair(rng, size, 0.03, 0),
    "binary, 15% fall and 5% rise": lambda rng, size: binary_pair(rng, size, 0.15, 0.05),
    "binary, 30% each way": lambda rng, size: binary_pair(rng, size, 0.3, 0.3),
    "Beta(8, 2) to Beta(5, 2)": lambda rng, size: (rng.beta(8, 2, size), rng.beta(5, 2, size)),
    "Beta(8, 2), 5% collapse to 0": lambda rng, size: skewed_pair(
        rng, size, lambda x: with_rare(rng, size, 0.05, 0, x)
    ),
    "Beta(8, 2), 20% nudged": lambda rng, size: skewed_pair(rng, size, lambda x: nudge(rng, x, 0.2, 0.3)),
    "ones, with 10% then 20% uniform": lambda rng, size: tuple(
        with_rare(rng, size, share, rng.random(size), 1) for share in (0.1, 0.2)
    ),
    "Beta(8, 2), all nudged and 5% collapse": lambda rng, size: skewed_pair(
        rng, size, lambda x: with_rare(rng, size, 0.05, 0, nudge(rng, x, 1, 0.05))
    ),
}


def binary_coverage(n):
    """Exact, not sampled: the least coverage over true rates of 0.001 to 0.999, and the most width over Wilson's."""
    counts, rates = np.arange(n + 1), np.linspace(0.001, 0.999, 999)[:, None]
    low, high = np.array([mean_interval(np.arange(n) < count, UNIT) for count in counts]).T
    wilson = np.array([stats.binomtest(count, n).proportion_ci(method="wilson") for count in counts])
    covered = (stats.binom.pmf(counts, n, rates) * ((low <= rates) & (rates <= high))).sum(axis=1)
    return covered.min(), ((high - low) / (wilson[:, 1] - wilson[:, 0])).max()


def judge_intervals(intervals, samples, truth):
    """Coverage, the t interval's coverage, and the mean width over the t interval's."""
    low, high = np.array(intervals).T
    n = samples.shape[1]
    half = stats.t.ppf(0.975, n - 1) * samples.std(axis=1, ddof=1) / np.sqrt(n)
    covered, covered_by_t = (low <= truth) & (truth <= high), np.abs(samples.mean(axis=1) - truth) <= half
    return covered.mean(), covered_by_t.mean(), (high - low).mean() / (2 * half.mean())


def mean_coverage(draw, n, trials, bounds=UNIT):
    rng = np.random.default_rng(n)
    samples = draw(rng, (trials, n))
    return judge_intervals([mean_interval(row, bounds) for row in samples], samples, draw(rng, 10**6).mean())


def difference_coverage(draw, n, trials):
    rng = np.random.default_rng(n)
    before, after = draw(rng, (trials, n))
    intervals = [paired(*pair, UNIT).interval() for pair in zip(before, after, strict=True)]
    return judge_intervals(intervals, after - before, -np.subtract(*draw(rng, 10**6)).mean())


def overall_coverage(n, trials):
    """Three parts that rise and fall together, the first not applicable to 40% of the questions."""
    rng = np.random.default_rng(n)

    def draw(size):
        parts = rng.binomial(3, rng.beta(4, 0.7, (size, 1)), (size, 3)) / 3
        parts[1:, 0] = with_rare(rng, size - 1, 0.4, np.nan, parts[1:, 0])
        return parts

    return np.mean([low <= 4 / 4.7 <= high for low, high in (pooled_interval(draw(n), UNIT) for _ in range(trials))])


def equal_systems(rng, n):
    """Eight metrics of two equal systems: half binary and half skewed, on questions of differing difficulty."""
    ease = rng.beta(3, 1, (8, n))
    sides = [np.vstack([rng.random((4, n)) < ease[:4], rng.beta(4 * ease[4:], 1)]) for _ in range(2)]
    return [paired(before, after, UNIT) for before, after in zip(*sides, strict=True)]


def false_alarms(n, trials):
    rng = np.random.default_rng(n)
    return np.mean([holm([test.p_value for test in equal_systems(rng, n)]).min() < 0.05 for _ in range(trials)])


DROPS = {
    # Each has a mean of -0.1 and a standard deviation of 0.3.
    "binary": lambda rng, n: -1.0 * (rng.random(n) < 0.1),
    "continuous": lambda rng, n: 2 * rng.beta(4.5, 5.5, n) - 1,
    "in steps of 0.5": lambda rng, n: rng.choice([-0.5, 0, 0.5], n, p=[0.3, 0.6, 0.1]),
}


def power(draw, trials, n=200):
    """How often the drop is called worse, as one of eight metrics."""
    rng = np.random.default_rng(n)

    def caught():
        test = paired(np.zeros(n), draw(rng, n), UNIT)
        return test.difference < 0 and holm([test.p_value, *[1] * 7])[0] < 0.05

    return np.mean([caught() for _ in range(trials)])


def power_as_advised(draw, trials):
    """The questions that a pilot of 200 says a drop of 0.1 needs, and how often that many catch it."""
    rng = np.random.default_rng(0)
    pilots = [paired(np.zeros(200), draw(rng, 200), UNIT).questions_needed(0.1, 0.05 / 8) for _ in range(25)]
    needed = int(np.median(pilots))
    return needed, power(draw, trials, needed)


def show(title, rows):
    print(f"\n{title}\n{pd.DataFrame(rows).T.to_string(float_format='{:.3f}'.format)}", flush=True)


def by_size(measure):
    results = {n: measure(n) for n in SIZES}
    coverage = {f"n={n}": result[0] for n, result in results.items()}
    return coverage | {"t, n=20": results[20][1], "width/t, n=200": results[200][2]}


def main(trials):
    exact = {f"n={n}": dict(zip(("least coverage", "width/Wilson"), binary_coverage(n), strict=True)) for n in SIZES}
    show("Binary scores", exact)
    means = {name: functools.partial(mean_coverage, draw, trials=trials) for name, draw in SCORES.items()}
    means["lognormal, no bounds"] = lambda n: mean_coverage(lambda rng, size: rng.lognormal(size=size), n, trials, None)
    show("Coverage of a mean", {name: by_size(measure) for name, measure in means.items()})
    pairs = {name: functools.partial(difference_coverage, draw, trials=trials) for name, draw in PAIRS.items()}
    show("Coverage of a difference", {name: by_size(measure) for name, measure in pairs.items()})
    shares = {"overall is covered": overall_coverage, "equal systems are called different": false_alarms}
    show("How often", {name: {f"n={n}": share(n, trials) for n in SIZES} for name, share in shares.items()})
    columns = ("caught at n=200", "questions advised", "caught with those")
    drops = {name: (power(draw, trials), *power_as_advised(draw, trials)) for name, draw in DROPS.items()}
    show("A drop of 0.1", {name: dict(zip(columns, row, strict=True)) for name, row in drops.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    main(parser.parse_args().trials)
