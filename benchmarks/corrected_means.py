"""
Seeded simulations of a judge that scores 0.1 too high. Prints the tables of docs/calibrate.md.

    uv run python benchmarks/corrected_means.py [--trials 4000]
"""

import argparse

import numpy as np

from rag_lab.analysis.calibration.agreement import agreement
from rag_lab.analysis.calibration.corrected import corrected_mean

ANSWERS = 500


def passes_bad_answers(rng, shape):
    """70% are good. The judge fails 2% of those and passes 38% of the rest."""
    labels = rng.random(shape) < 0.7
    return labels * 1.0, (rng.random(shape) < np.where(labels, 0.98, 0.38)) * 1.0


def hopeful(rng, shape):
    """The judge knows each answer's chance of a yes, and closes 30% of its gap to 1."""
    chance = rng.beta(1.2, 0.6, shape)
    return (rng.random(shape) < chance) * 1.0, 0.3 + 0.7 * chance


def generous_grader(rng, shape):
    """Labels of 1 to 5. The judge gives one point more to half of the answers that it can."""
    labels = rng.integers(0, 5, shape)
    return labels / 4, np.minimum(labels + rng.integers(0, 2, shape), 4) / 4


# Each with the mean that people would give. The judge's is 0.1 higher.
JUDGES = {
    "yes or no, from both": (passes_bad_answers, 0.7),
    "yes or no, and a graded judge": (hopeful, 2 / 3),
    "1 to 5, from both": (generous_grader, 0.5),
}


def coverage(judge, labelled, trials, seed=0):
    """For the corrected, raw and labels-only intervals: how often each holds the truth, and its mean width."""
    draw, truth = JUDGES[judge]
    labels, scores = draw(np.random.default_rng(seed), (trials, ANSWERS))
    found = [corrected_mean(y[:labelled], f[:labelled], f[labelled:]) for y, f in zip(labels, scores, strict=True)]
    _, low, high = np.array([(each.mean, each.judge_alone, each.labels_alone) for each in found]).T
    return ((low <= truth) & (truth <= high)).mean(axis=1), (high - low).mean(axis=1)


def agreement_coverage(judge, labelled, trials):
    """How often the intervals of AUROC, balanced accuracy, kappa and rank correlation hold the large-sample value."""
    rng, draw = np.random.default_rng(0), JUDGES[judge][0]

    def measure(size):
        labels, scores = draw(rng, size)
        found = agreement(labels, labels > 0.5, scores.round(2))
        return found.auroc, found.balanced_accuracy, found.kappa, found.spearman

    truth = np.array(measure(200_000))[:, :1]
    _, low, high = np.array([measure(labelled) for _ in range(trials)]).T
    return ((low <= truth) & (truth <= high)).mean(axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    trials = parser.parse_args().trials
    print("| Labels and scores | Labels | Corrected covers | Raw covers | Corrected width | Labels-alone width |")
    print("|---|---|---|---|---|---|")
    for judge in JUDGES:
        for labelled in (20, 50, 100):
            covered, width = coverage(judge, labelled, trials)
            print(f"| {judge} | {labelled} | {covered[0]:.1%} | {covered[1]:.1%} | {width[0]:.2f} | {width[2]:.2f} |")
    print("\n| Labels and scores | AUROC | Balanced accuracy | Kappa | Rank correlation |\n|---|---|---|---|---|")
    for judge in JUDGES:
        print(f"| {judge} | {' | '.join(f'{share:.0%}' for share in agreement_coverage(judge, 50, trials // 10))} |")


if __name__ == "__main__":
    main()
