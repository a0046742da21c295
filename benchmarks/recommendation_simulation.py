"""
How often the recommendation is wrong, on simulated sweeps whose true means are known.

    uv run python -m benchmarks.recommendation_simulation [TRIALS]
"""

import sys
from collections import Counter

import numpy as np
from scipy import special

from rag_lab.analysis.goals import Objective
from rag_lab.analysis.recommendation import recommend
from tests.analysis.made_results import made_results, made_run

SCENES = {
    "2 equal runs, 200 questions": ([0.7] * 2, 200),
    "24 equal runs, 30 questions": ([0.7] * 24, 30),
    "8 runs from 0.60 to 0.80, 50 questions": (np.linspace(0.6, 0.8, 8), 50),
    "8 runs from 0.60 to 0.80, 500 questions": (np.linspace(0.6, 0.8, 8), 500),
    "one of 8 runs 0.10 ahead, 500 questions": ([0.7] * 7 + [0.8], 500),
}


def simulate(means, questions, trials, seed=0):
    """Scores are 0 or 1, and a question's difficulty is shared by the runs. Earlier runs are cheaper."""
    rng, tally, names = np.random.default_rng(seed), Counter(), [str(at) for at in range(len(means))]
    truth = dict(zip(names, means, strict=True))
    for _ in range(trials):
        hardness = 0.8 * rng.normal(size=questions) + 0.6 * rng.normal(size=(len(means), questions))
        scores = hardness < special.ndtri(np.array(means))[:, None]
        runs = [
            made_run(name, {"exact_match": scores[at]}, context_chars=500 * (at + 1)) for at, name in enumerate(names)
        ]
        found = recommend(made_results(*runs), Objective(metric="exact_match"))
        best, others = truth[found.best.name], [mean for name, mean in truth.items() if name != found.best.name]
        tally["false winner"] += found.verdict == "clear" and best <= max(others)
        tally["true winner"] += found.verdict == "clear" and best > max(others)
        tally["best ruled out"] += max(truth[run.name] for run in (found.best, *found.tied)) < max(means)
        tally["loss understated"] += best - truth[found.cheapest.name] > found.max_loss
    return {outcome: count / trials for outcome, count in tally.items()}


if __name__ == "__main__":
    for scene, (means, questions) in SCENES.items():
        rates = simulate(means, questions, int(sys.argv[1]) if sys.argv[1:] else 500)
        print(f"{scene}: " + ", ".join(f"{outcome} {rate:.1%}" for outcome, rate in rates.items()), flush=True)
