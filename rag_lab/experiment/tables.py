"""A run's rows of the table of cases."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rag_lab.errors import InputError
from rag_lab.experiment.inputs import Inputs
from rag_lab.experiment.trials import Observed, Trial, diagnosis_depth
from rag_lab.metrics.registry import Metric
from rag_lab.metrics.retrieval import found_by, rank_of_all_evidence, recall_within
from rag_lab.records import Passage, Score

_TEXT = pa.large_string()
_OWN_COLUMNS = [
    "run_id",
    "name",
    "case_id",
    "question",
    "reference",
    "other_references",
    "category",
    "difficulty",
    "evidence",
    "answerable",
    "held_back",
    "answer",
    "failure",
    "passage_ids",
    "context_chars",
    "truncated",
    "latency",
    "search_latency",
    "answer_cost_usd",
    "evidence_rank",
    "evidence_split",
    "cause",
    "latency_p50",
    "latency_p95",
    "cost_usd",
    "questions",
    "failures",
    "dropped",
]


def check_names(metrics: Sequence[Metric]) -> None:
    suffixes = ("low", "high", "n", "failed", "reason", "claims", "worst", "best")
    taken = {*_OWN_COLUMNS, *(f"{metric.name}_{suffix}" for metric in metrics for suffix in suffixes)}
    for metric in metrics:
        if metric.name in taken:
            raise InputError(f"'{metric.name}' is the name of a column in the results. Give the metric another.")


def case_rows(run_id: str, trial: Trial, seen: Observed, inputs: Inputs, metrics: Sequence[Metric]) -> pa.Table:
    count, matches = len(inputs.cases), seen.matches
    unranked = np.isin(np.arange(count), list(seen.unranked))
    columns = {
        "answer": _texts(seen.answers, count),
        "failure": _texts(seen.failures, count),
        "passage_ids": seen.passage_ids,
        "context_chars": matches.characters(seen.k),
        "truncated": np.isin(np.arange(count), seen.truncated),
        "latency": seen.latency.seconds,
        "search_latency": seen.search_seconds,
        "answer_cost_usd": seen.answer_cost_usd,
        "evidence_rank": np.where(unranked, np.nan, rank_of_all_evidence(matches, diagnosis_depth(seen.k))),
        "evidence_split": matches.split(seen.k),
    }
    for metric in metrics:
        if metric.ranked:
            columns |= _ranking_columns(metric, seen)
        elif metric.score:
            columns |= _score_columns(
                metric.name, {row: each[metric.name] for row, each in trial.scores.items()}, count
            )
    shared = dict(zip(inputs.table.column_names, inputs.table.columns, strict=True))
    table = pa.table({"run_id": pa.repeat(pa.scalar(run_id, _TEXT), count)} | shared | columns)
    return table if len(trial.rows) == count else table.take(sorted(trial.rows))


def to_frame(tables: Sequence[pa.Table]) -> pd.DataFrame:
    """Text stays in Arrow, so the runs go on sharing the memory of their common columns."""
    frame: pd.DataFrame = pa.concat_tables(tables, promote_options="default").to_pandas()
    return frame


def passage_frame(passages: Sequence[tuple[str, Passage]]) -> pd.DataFrame:
    kinds = {"doc_id": "str", "start": "Int64", "end": "Int64", "page": "Int64", "text": "str"}
    rows = [(name, each.doc_id, each.start, each.end, each.page, each.text) for name, each in passages]
    return pd.DataFrame(rows, columns=["passage_id", *kinds]).astype({"passage_id": "str"} | kinds)


def _texts(by_row: Mapping[int, str], count: int) -> pa.Array:
    if not by_row:
        return pa.nulls(count, _TEXT)
    # A lone surrogate, from a reply cut inside an emoji, cannot be stored.
    return pa.array([by_row[row].encode(errors="replace") if row in by_row else None for row in range(count)], _TEXT)


def _score_columns(name: str, scores: Mapping[int, Score], count: int) -> dict[str, Any]:
    values, failed, rows = np.full(count, np.nan), np.zeros(count, bool), list(scores)
    values[rows] = np.array([score.value for score in scores.values()], float)
    failed[rows] = [score.failed for score in scores.values()]
    reasons = _texts({row: score.reason for row, score in scores.items() if score.reason}, count)
    claims = {
        row: json.dumps(list(map(asdict, each.claims)), ensure_ascii=False)
        for row, each in scores.items()
        if each.claims
    }
    columns = {name: values, f"{name}_failed": failed, f"{name}_reason": reasons}
    return columns | ({f"{name}_claims": _texts(claims, count)} if claims else {})


def _ranking_columns(metric: Metric, seen: Observed) -> dict[str, Any]:
    assert metric.ranked
    matches, wanted = seen.matches, seen.matches.targets.items_per_question
    cutoff = np.full(len(wanted), metric.depth) if metric.depth else seen.k
    values = recall_within(matches, metric.characters) if metric.characters else metric.ranked(matches, cutoff)
    found = values * wanted if metric.characters else found_by(matches, cutoff)
    pairs, reason = np.unique(wanted << 32 | np.rint(found).astype(np.int64), return_inverse=True)
    reasons = [f"{pair & 0xFFFFFFFF} of {pair >> 32} evidence found" for pair in pairs.tolist()]
    failed, absent = np.zeros(len(wanted), bool), np.zeros(len(wanted), bool)

    def mark(rows: Any, score: Score) -> None:
        reason[rows], absent[rows], failed[rows] = len(reasons), True, score.failed
        reasons.append(score.reason)

    mark(np.isnan(values), Score.not_applicable("the evidence is whole documents or pages, not spans"))
    for row, why in seen.unranked.items():
        mark(row, Score.failure(why))
    if seen.depth is not None and metric.depth and seen.depth < metric.depth:
        mark(slice(None), Score.not_applicable(f"the pipeline's k is {seen.depth}, so rank {metric.depth} is not seen"))
    mark(wanted == 0, Score.not_applicable("no evidence"))
    return {
        metric.name: np.where(absent, np.nan, values),
        f"{metric.name}_failed": failed,
        f"{metric.name}_reason": pa.array(reasons, _TEXT).take(reason),
    }
