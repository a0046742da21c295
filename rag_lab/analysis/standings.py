"""Where the runs stand on a metric or measure, counted so that neither refusing nor failing ever helps."""

import re
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rag_lab.analysis.results import Results
from rag_lab.analysis.scores import Scores
from rag_lab.analysis.summary import MEASURES
from rag_lab.errors import InputError, suggest

# Latencies are the same if they are within this ratio, or this many seconds.
SAME_WITHIN, TIMING_NOISE = 1.1, 0.001
_ABOUT_REFUSING = ("answered", "abstention_accuracy")
_ANSWER_METRICS = ("answer_correctness", "overall", "judge_score", "answer_f1", "exact_match", "faithfulness")
_KNOWN: WeakKeyDictionary[Results, dict[str, pd.DataFrame]] = WeakKeyDictionary()


def standings(results: Results, name: str) -> pd.DataFrame:
    """
    A row per run: value, low and high, where refusing an answerable question earns the worst score,
    and `sure`, the value had every failed score been the worst.
    """
    known = _KNOWN.setdefault(results, {})
    if name not in known:
        known[name] = _standings(results, name)
    return known[name]


def _standings(results: Results, name: str) -> pd.DataFrame:
    if name in MEASURES:
        return pd.DataFrame(dict.fromkeys(("value", "low", "high", "sure"), results.summary[name].astype(float)))
    if name not in results.metrics:
        raise InputError(f"'{name}' was not measured. {suggest(name, [*results.metrics, *MEASURES])}")
    lines = []
    for run in results.runs:
        scores = Scores.of(results.rows(run.run_id), name, results.metrics, deciding=True)
        sure = scores.mean_range()[direction(results, name) < 0] if scores.n and scores.failures else scores.mean
        lines.append((scores.mean, *scores.interval(), sure))
    return pd.DataFrame(lines, columns=["value", "low", "high", "sure"])


def direction(results: Results, name: str) -> int:
    """1 where more is better, -1 where less is."""
    return -1 if name in MEASURES or results.metrics[name].higher_is_better is False else 1


def counts_refusals(results: Results, name: str) -> bool:
    """Whether some run's standing on `name` is lowered by refusals, and so differs from its plain mean."""
    metric = results.metrics.get(name)
    if not metric or metric.stage != "answer" or name in _ABOUT_REFUSING or metric.higher_is_better is None:
        return False
    if "answered" not in results.metrics or not (results.summary["answered"] < 1).any():
        return False
    return not np.allclose(standings(results, name)["value"], results.summary[name], equal_nan=True)


def measured(results: Results, *names: str) -> list[str]:
    """Those of `names` for which some run has a value."""
    known = [name for name in dict.fromkeys(names) if name in results.metrics or name in MEASURES]
    return [name for name in known if results.summary[name].notna().any()]


def answer_metrics(results: Results) -> list[str]:
    """The measured metrics of an answer's quality, the most telling first."""
    others = [
        name
        for name, metric in results.metrics.items()
        if metric.stage == "answer" and metric.higher_is_better is not None and name not in _ABOUT_REFUSING
    ]
    return measured(results, *_ANSWER_METRICS, *others)


def retrieval_metrics(results: Results) -> list[str]:
    """The measured metrics of retrieval: recall at a fixed depth first, then recall@k."""
    names = [name for name, metric in results.metrics.items() if metric.stage == "retrieval"]
    fixed = measured(results, "recall@5", *(name for name in names if re.fullmatch(r"recall@\d+", name)))
    return measured(results, *fixed[:1], "recall@k", "context_recall", *names)


def pareto_front(results: Results, columns: dict[str, pd.DataFrame]) -> NDArray[np.bool_]:
    """The finished runs that no other matches on all of these standings and beats on one."""
    present = np.array([not run.dropped for run in results.runs])
    no_worse, better = np.ones((len(present),) * 2, bool), np.zeros((len(present),) * 2, bool)
    for name, table in columns.items():
        values = direction(results, name) * table["sure"].to_numpy()
        present &= ~np.isnan(values)
        noise = np.maximum(np.abs(values) * (SAME_WITHIN - 1), TIMING_NOISE)
        slack = np.minimum(noise[:, None], noise) if name.startswith("latency") else 1e-12
        no_worse &= values[:, None] >= values - slack
        better |= values[:, None] > values + slack
    front: NDArray[np.bool_] = present & ~(no_worse & better)[present].any(axis=0)
    return front
