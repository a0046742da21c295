"""The best run for an objective, the runs tied with it, and how sure that is."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd

from rag_lab.analysis.goals import Objective
from rag_lab.analysis.html import render
from rag_lab.analysis.intervals import Bounds
from rag_lab.analysis.paired import ALPHA, Paired, paired
from rag_lab.analysis.recommendation.wording import explain
from rag_lab.analysis.results import MetricInfo, Results, Run
from rag_lab.analysis.scores import Scores, paired_at_extreme
from rag_lab.analysis.standings import (
    SAME_WITHIN,
    TIMING_NOISE,
    answer_metrics,
    direction,
    measured,
    pareto_front,
    standings,
)
from rag_lab.analysis.summary import MEASURES
from rag_lab.errors import InputError, suggest

Verdict = Literal["clear", "unclear", "trade-off", "only", "none"]
_COSTS = ("cost_per_answer_usd", "context_chars", "latency_p50")
_SAME_CONTEXT = 1.25


@dataclass(frozen=True)
class Lead:
    """How far the best run is ahead of `run`, on the questions that both were asked. Ahead is positive."""

    run: Run
    seen: Paired
    least: float
    most: float
    """The interval's ends, which allow for the number of comparisons and for any failed scores."""


@dataclass(frozen=True)
class Confirmation:
    """The best run on the held-back questions, which played no part in choosing it."""

    mean: float
    interval: Bounds
    n: int
    leads: tuple[Lead, ...]


@dataclass(frozen=True, repr=False)
class Recommendation:
    results: Results
    objective: Objective
    """As it was applied, with the metric filled in."""
    stated: bool
    verdict: Verdict = "none"
    knee: float | None = None
    """The ceiling on context_chars that stood in for an objective."""
    eligible: tuple[Run, ...] = ()
    best: Run | None = None
    tied: tuple[Run, ...] = ()
    """The other runs that cannot be told from the best, highest first."""
    cheapest: Run | None = None
    """Of the best and the tied."""
    cheapest_by: str | None = None
    max_loss: float | None = None
    """The most by which the cheapest might be behind the best."""
    runner_up: Lead | None = None
    questions_needed: int | None = None
    confirmation: Confirmation | None = None
    by_retrieval: "Recommendation | None" = None
    """What recall@k says, where no objective is stated and the answers tell no runs apart."""

    def __repr__(self) -> str:
        return explain(self).text()

    def _repr_html_(self) -> str:
        return render("recommendation.html", fragment=True, told=explain(self))


def check_objective(objective: Objective, metrics: Collection[MetricInfo]) -> None:
    """Refuse an objective that these metrics cannot serve. It needs no results, so it can run before any work."""
    rankable = [metric.name for metric in metrics if metric.higher_is_better is not None]
    if objective.metric is not None and objective.metric not in rankable:
        hint = suggest(objective.metric, rankable)
        raise InputError(f"objective.metric: '{objective.metric}' is not a measured metric that can rank runs. {hint}")
    known = [*(metric.name for metric in metrics), *MEASURES]
    for key, limits in (("at_most", objective.at_most), ("at_least", objective.at_least)):
        for name in limits.keys() - set(known):
            raise InputError(f"objective.{key}: '{name}' is not measured. {suggest(name, known)}")


def recommend(results: Results, objective: Objective | None = None) -> Recommendation:
    """By default, for the experiment file's objective."""
    objective = objective or results.study.objective
    check_objective(objective, results.study.metrics)
    found = _recommend(results, objective, objective.metric or _default_metric(results))
    undecided = found.tied and len(found.tied) + 1 == len(found.eligible)
    if undecided and not found.stated and found.objective.metric != "recall@k" and measured(results, "recall@k"):
        other = _recommend(results, objective, "recall@k")
        if len(other.tied) + 1 < len(other.eligible):
            return replace(found, by_retrieval=other)
    return found


def _recommend(results: Results, objective: Objective, name: str | None) -> Recommendation:
    stated = objective.metric is not None
    found = Recommendation(results, objective.model_copy(update={"metric": name}), stated)
    if name is None:
        return found
    table = standings(results, name)
    allowed = table["value"].notna().to_numpy() & _within_limits(results, objective)
    # Retrieval scores rise with the amount of text alone, so something must stand against it.
    unopposed = not stated and not objective.at_most and results.metrics[name].stage == "retrieval"
    contexts, knee = results.summary["context_chars"].to_numpy(), None
    if unopposed:
        offered = {name: table.where(pd.Series(allowed), axis=0), "context_chars": standings(results, "context_chars")}
        front = pareto_front(results, offered)
        unopposed = bool(front.any() and contexts[front].max() > _SAME_CONTEXT * contexts[front].min())
        if unopposed and (knee := _knee(contexts[front], direction(results, name) * table["sure"].to_numpy()[front])):
            allowed &= contexts <= knee
    eligible = tuple(run for run, ok in zip(results.runs, allowed, strict=True) if ok)
    if not eligible:
        return found
    found = _choose(replace(found, knee=knee, eligible=eligible), name)
    return replace(found, verdict="trade-off") if unopposed and not knee and found.verdict == "clear" else found


def _default_metric(results: Results) -> str | None:
    # The answers of `extractive` are a baseline, which nobody ships.
    written = any(run.settings.get("model") != "extractive" for run in results.runs)
    names = [*(answer_metrics(results) if written else ()), "recall@k", *answer_metrics(results), *results.metrics]
    return next(
        (name for name in measured(results, *names) if results.metrics[name].higher_is_better is not None), None
    )


def _within_limits(results: Results, objective: Objective) -> np.ndarray:
    """An unknown value meets no limit, nor does one that failed scores could take past it."""
    within = np.ones(len(results.runs), bool)
    for sign, limits in ((1, objective.at_least), (-1, objective.at_most)):
        for name, limit in limits.items():
            within &= (sign * (standings(results, name)[["value", "sure"]].to_numpy() - limit) >= -1e-12).all(axis=1)
    return within


def _knee(contexts: np.ndarray, scores: np.ndarray) -> float | None:
    """The point of a front that lies highest above the line between its ends, if any does."""
    height = (scores - scores.min()) / np.ptp(scores) - (contexts - contexts.min()) / np.ptp(contexts)
    return float(contexts[height.argmax()]) if height.max() > 1e-9 else None


def _choose(found: Recommendation, name: str) -> Recommendation:
    results = found.results
    costs = results.summary.set_index("run_id")[list(_COSTS)]
    costs["latency_p50"] = costs["latency_p50"].clip(lower=TIMING_NOISE)
    best = _highest(results, name, found.eligible, costs)
    # Any run might have come first, so the error allowed is shared among the comparisons.
    alpha = ALPHA / max(len(found.eligible) - 1, 1)
    leads = _leads(results, name, best, [run for run in found.eligible if run is not best], alpha)
    leads.sort(key=lambda lead: (lead.run.dropped, np.nan_to_num(lead.seen.difference, nan=math.inf)))
    tied = [lead for lead in leads if not lead.least > 0]
    runner_up = next((lead for lead in tied or leads if lead.seen.difference), leads[0] if leads else None)
    cheapest, cheapest_by = _cheapest(best, [lead for lead in tied if lead.run.dropped == best.dropped], costs)
    needed = runner_up.seen.questions_needed(alpha=alpha) if tied and runner_up else None
    rivals = {lead.run.run_id: lead.run for lead in (runner_up, cheapest) if lead}
    confirmation = _confirm(results, name, best, list(rivals.values()))
    overturned = confirmation and any(lead.most < 0 for lead in confirmation.leads)
    return replace(
        found,
        verdict="unclear" if tied or overturned else "clear" if leads else "only",
        best=best,
        tied=tuple(lead.run for lead in tied),
        cheapest=cheapest.run if cheapest else best,
        cheapest_by=cheapest_by,
        max_loss=max(cheapest.most, 0) if cheapest else 0,
        runner_up=runner_up,
        questions_needed=needed if needed and runner_up and needed > runner_up.seen.n else None,
        confirmation=confirmation,
    )


def _highest(results: Results, name: str, runs: tuple[Run, ...], costs: pd.DataFrame) -> Run:
    """Failed scores count as the worst, and of equal runs the cheapest is taken."""
    finished = [run for run in runs if not run.dropped]
    tables = [results.rows(run.run_id) for run in finished or runs]
    if not finished:
        shared = reduce(pd.Index.intersection, (pd.Index(rows["case_id"]) for rows in tables))
        tables = [rows[rows["case_id"].isin(shared)] for rows in tables]
    keys, prices = [], dict(zip(costs.index, costs.fillna(math.inf).to_numpy().tolist(), strict=True))
    for run, rows in zip(finished or runs, tables, strict=True):
        scores = _oriented(results, name, rows)
        means = np.nan_to_num([scores.mean_range()[0], scores.mean], nan=-math.inf, neginf=-math.inf).round(12)
        keys.append((*-means, *prices[run.run_id]))
    return (finished or runs)[keys.index(min(keys))]


def _oriented(results: Results, name: str, rows: pd.DataFrame) -> Scores:
    """Deciding scores, negated where less is better."""
    scores = Scores.of(rows, name, results.metrics, deciding=True)
    if direction(results, name) > 0:
        return scores
    return Scores(-scores.values, scores.failed, scores.bounds and (-scores.bounds[1], -scores.bounds[0]))


def _leads(results: Results, name: str, best: Run, others: list[Run], alpha: float, held: bool = False) -> list[Lead]:
    best_rows = results.rows(best.run_id, held_back=held)
    ids, whole, leads = pd.Index(best_rows["case_id"]), _oriented(results, name, best_rows), []
    for run in others:
        rows = results.rows(run.run_id, held_back=held)
        other_ids = pd.Index(rows["case_id"])
        at = np.arange(len(ids)) if ids.equals(other_ids) else ids.get_indexer(other_ids)
        ours, theirs = whole.take(at[at >= 0]), _oriented(results, name, rows).take(at >= 0)
        seen = paired(theirs.values, ours.values, ours.bounds)
        if ours.failures or theirs.failures:
            lowest, highest = (paired_at_extreme(theirs, ours, rise=rise) for rise in (False, True))
            least = lowest.interval(1 - alpha)[0] if lowest else -math.inf
            most = highest.interval(1 - alpha)[1] if highest else math.inf
        else:
            least, most = seen.interval(1 - alpha)
        leads.append(Lead(run, seen, least, most))
    return leads


def _cheapest(best: Run, tied: list[Lead], costs: pd.DataFrame) -> tuple[Lead | None, str | None]:
    """By the first of money, context and time on which a tied run is a tenth cheaper than the best."""
    for measure in _COSTS:
        ours = float(costs[measure][best.run_id])
        theirs = costs[measure][[lead.run.run_id for lead in tied]].fillna(math.inf).to_numpy()
        if tied and theirs.min() * SAME_WITHIN < ours:
            return tied[int(theirs.argmin())], measure
        # A run that is dearer in money is not made the cheapest by being brief or quick.
        tied = [lead for lead, cost in zip(tied, theirs, strict=True) if not cost > ours * SAME_WITHIN]
    return None, None


def _confirm(results: Results, name: str, best: Run, rivals: list[Run]) -> Confirmation | None:
    scores = Scores.of(results.rows(best.run_id, held_back=True), name, results.metrics, deciding=True)
    if not scores.n:
        return None
    rivals = [run for run in rivals if len(results.rows(run.run_id, held_back=True))]
    leads = _leads(results, name, best, rivals, ALPHA / max(len(rivals), 1), held=True)
    return Confirmation(scores.mean, scores.interval(), scores.n, tuple(leads))
