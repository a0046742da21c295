"""For each metric of two matched runs: how much it changed, and whether that is a verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rag_lab.analysis.matching import Match
from rag_lab.analysis.paired import ALPHA, ROUNDING, Paired, holm, out_of_reach, paired
from rag_lab.analysis.scores import Scores, mean_of_means, paired_at_extreme
from rag_lab.analysis.standings import SAME_WITHIN, TIMING_NOISE

COSTS = {"latency": "latency", "cost_per_answer_usd": "answer_cost_usd", "context_chars": "context_chars"}
"""What an answer takes, of which less is better, and its column in `cases`."""


@dataclass(frozen=True)
class Change:
    """A row of comparison.csv. The means are over the questions scored in both runs."""

    metric: str
    before: float
    after: float
    difference: float
    low: float
    high: float
    p_value: float
    """Corrected by Holm's method over the whole comparison."""
    verdict: Literal["better", "worse", "unclear"]
    n: int
    failed: int
    detectable: float
    questions_needed: int | None
    p_uncorrected: float
    note: str
    """Why there is no verdict, where it is not for want of questions."""
    runs: str

    @property
    def is_negligible(self) -> bool:
        return out_of_reach(self.questions_needed or 0, self.n)


@dataclass(frozen=True)
class _Trial:
    match: Match
    metric: str
    means: tuple[float, float]
    test: Paired
    higher_is_better: bool | None
    failed: int
    p_at_worst: float
    """The p-value if every failed score went against the difference."""
    obstacle: str


def find_changes(matches: Sequence[Match], metrics: Sequence[str]) -> list[Change]:
    """One correction covers every match and metric, so the chance of any false verdict stays under 5%."""
    trials = [trial for match in matches for trial in (*(_try_metric(match, m) for m in metrics), *_try_costs(match))]
    trials = [trial for trial in trials if trial.test.n or trial.failed]
    counted = [bool(trial.failed or trial.test.differences.any()) for trial in trials]
    corrected, at_worst = holm([t.test.p_value for t in trials], counted), holm([t.p_at_worst for t in trials], counted)
    strictest = ALPHA / max(sum(counted), 1)
    return [_conclude(*judged, strictest) for judged in zip(trials, corrected, at_worst, strict=True)]


def _conclude(trial: _Trial, p_value: float, p_at_worst: float, alpha: float) -> Change:
    test, note = trial.test, trial.obstacle
    if not note and trial.failed and (p_value < ALPHA <= p_at_worst or not test.n):
        note = f"Scores failed on {trial.failed} of the questions, and could overturn a verdict."
    clear = p_value < ALPHA and not note
    wants_questions = not clear and not note
    return Change(
        trial.metric,
        *trial.means,
        *test.estimate,
        p_value=float(p_value),
        verdict=("better" if (test.difference > 0) == trial.higher_is_better else "worse") if clear else "unclear",
        n=test.n,
        failed=trial.failed,
        detectable=test.detectable(alpha) if wants_questions else math.nan,
        questions_needed=test.questions_needed(alpha=alpha) if wants_questions else None,
        p_uncorrected=test.p_value,
        note=note,
        runs=trial.match.name,
    )


def paired_means(before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
    """Both means, over the questions that have both scores."""
    absent = np.isnan(before) | np.isnan(after)
    return mean_of_means(np.where(absent, np.nan, before)), mean_of_means(np.where(absent, np.nan, after))


def _try_metric(match: Match, name: str) -> _Trial:
    before, after = match.scores(name)
    test = paired(before.values, after.values, after.bounds)
    failed = int((before.failed | after.failed).any(axis=1).sum())
    direction = match.after.results.metrics[name].higher_is_better
    obstacle = "Neither direction is better." if direction is None else _refusals_explain(match, name, test)
    p_at_worst = _p_at_worst(before, after, test) if failed else test.p_value
    return _Trial(match, name, paired_means(before.values, after.values), test, direction, failed, p_at_worst, obstacle)


def _p_at_worst(before: Scores, after: Scores, test: Paired) -> float:
    worst = paired_at_extreme(before, after, rise=test.difference < 0)
    return max(worst.p_value, test.p_value) if worst and worst.difference * test.difference > 0 else 1


def _refusals_explain(match: Match, name: str, test: Paired) -> str:
    before, after = match.scores(name, deciding=True)
    deciding = paired(before.values, after.values, after.bounds).difference
    if test.difference and deciding * test.difference <= 0:
        return f"The run ahead refuses more. With refusals scored as the worst, the difference is {deciding:+.3f}."
    return ""


def _try_costs(match: Match) -> Iterator[_Trial]:
    rows = match.rows()
    for name, column in COSTS.items():
        before, after = (side[[column]].to_numpy(float, na_value=np.nan) for side in rows)
        means, test, obstacle = paired_means(before, after), paired(before, after, None), ""
        if means == (0, 0):
            test, obstacle = Paired(test.differences, ROUNDING, ROUNDING), "It is zero in both."
        elif name == "latency":
            obstacle = _timing_obstacle(match, *means)
        yield _Trial(match, name, means, test, False, 0, test.p_value, obstacle)


def _timing_obstacle(match: Match, before: float, after: float) -> str:
    first, second = (side.run.tags.get("timing_host", "") for side in (match.before, match.after))
    if not first or first != second or ", " in first:
        return "The runs were not timed on the same host."
    # A machine's load moves every timing of a run together, which pairing cannot see.
    if abs(after - before) <= max((SAME_WITHIN - 1) * before, TIMING_NOISE):
        return "Timings within 10% or 1 ms of each other get no verdict."
    return ""
