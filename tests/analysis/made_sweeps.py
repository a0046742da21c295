"""Synthetic sweeps whose scores move with chunk size and k, for the tests of figures and reports."""

import itertools

import numpy as np

from tests.analysis.made_results import made_results, made_run


def made_sweep(grid, *, answers=True, questions=40, dropped=(), **study):
    rng = np.random.default_rng(0)
    difficulty, runs = rng.random(questions), []
    for at, values in enumerate(itertools.product(*grid.values())):
        settings = dict(zip(grid, values, strict=True))
        size, k = settings.get("chunk_size", 400), settings.get("k", 5)
        n = questions // 2 if at in dropped else questions
        rank = np.ceil(np.exp(difficulty**2 * 12 / np.log(size / 10)) - 0.5)[:n]
        scores = {"recall@5": rank <= 5, "recall@k": rank <= k}
        if answers:
            refused = rng.random(n) < 0.1
            faithfulness = np.where(refused, np.nan, rng.random(n) < 0.9 - k / 40)
            scores |= {"faithfulness": faithfulness, "answered": ~refused, "abstained": refused}
        name = " ".join(f"{key}={value}" for key, value in settings.items())
        latency = 0.05 + size * k / 4000 * rng.uniform(0.9, 1.1)
        columns = {"evidence_rank": rank, "context_chars": int(size * k * 0.8), "latency": latency}
        runs.append(made_run(name, scores, settings={"model": "hf:made"} | settings, dropped=at in dropped, **columns))
    return made_results(*runs, axes=tuple(key for key, values in grid.items() if len(values) > 1), **study)
