"""Replay races on the per-question recall of a real sweep: 24 runs x 200 questions, 1,000 times.

python -m benchmarks.racing_replay SQUAD.json
"""

import sys

import numpy as np

import rag_lab
from benchmarks.harness import new_workspace
from rag_lab.experiment.racing import race

GRID = {"chunk_size": [128, 256, 512, 1024], "chunk_overlap": [0, 64], "k": [3, 5, 10]}


def replay(scores, sizes):
    """The share of the evaluations used, and how far the pick is behind the best run on all 200 questions."""
    given = np.zeros(len(scores), int)

    def advance(runs, questions):
        given[runs] += len(questions)

    def standing(run):
        return -scores[run, : given[run]].mean(), sizes[run]

    pick = min(race(range(len(scores)), range(scores.shape[1]), 1 / 3, advance, standing), key=standing)
    return given.sum() / scores.size, scores.mean(axis=1).max() - scores[pick].mean()


def main(squad):
    with new_workspace():
        result = rag_lab.sweep({"corpus": squad, "questions": squad, "grid": GRID, "metrics": ["recall@k"]})
    scores = np.array([result.rows(run.run_id)["recall@k"].dropna() for run in result.runs])
    sizes, random = result.summary["context_chars"].to_numpy(), np.random.default_rng(0)
    draws = (random.choice(scores.shape[1], 200, replace=False) for _ in range(1000))
    used, behind = np.array([replay(scores[:, drawn], sizes) for drawn in draws]).T
    print(f"evaluations used: {used.mean():.1%}; picks within 0.02 of the best: {(behind <= 0.02 + 1e-9).mean():.1%}")


if __name__ == "__main__":
    main(sys.argv[1])
