"""The table of runs: summary.csv."""

import math
from typing import Any

import numpy as np
import pandas as pd

from rag_lab.analysis.results import MetricInfo, Results, Run, Usage
from rag_lab.analysis.scores import Scores

MEASURES = ("latency_p50", "latency_p95", "context_chars", "cost_usd", "cost_per_answer_usd")
"""The columns beside the metrics that a ceiling can be put on."""


def summarize(results: Results) -> pd.DataFrame:
    """A row per run. NAME_worst and NAME_best are there for the metrics with a failed score in some run."""
    lines = []
    for run in results.runs:
        rows = results.rows(run.run_id)
        line: dict[str, Any] = {}
        for name, metric in results.metrics.items():
            line |= _metric_columns(metric, Scores.of(rows, name, results.metrics))
        line |= measure(run, rows)
        taken = {"run_id", "name", *line}
        settings = {f"setting_{key}" if key in taken else key: value for key, value in run.settings.items()}
        lines.append({"run_id": run.run_id, "name": run.name, **settings, **line})
    settings_first = [key for line in lines for key in line if key not in taken - {"run_id", "name"}]
    table = pd.DataFrame(lines, columns=list(dict.fromkeys([*settings_first, *lines[0]])))
    whole = [name for name in results.metrics if not table[f"{name}_failed"].any()]
    return table.drop(columns=[f"{name}_{end}" for name in whole for end in ("worst", "best")])


def _metric_columns(metric: MetricInfo, scores: Scores) -> dict[str, float]:
    mean, failures = scores.mean, scores.failures
    low, high = scores.interval()
    least, most = scores.mean_range() if failures else (mean, mean)
    worst, best = (most, least) if metric.higher_is_better is False else (least, most)
    columns = {"low": low, "high": high, "n": scores.n, "failed": failures, "worst": worst, "best": best}
    return {metric.name: mean} | {f"{metric.name}_{suffix}": value for suffix, value in columns.items()}


def measure(run: Run, rows: pd.DataFrame) -> dict[str, Any]:
    """Time, size and money. An outside pipeline's own cost is not seen, so its `cost_usd` is the judge's alone."""
    latency = rows["latency"].dropna().to_numpy(float)
    p50, p95 = np.percentile(latency, [50, 95]) if len(latency) else (math.nan, math.nan)
    answering, judging = run.answering or Usage(), run.judging
    cost, spent = _total(answering.cost_usd, judging.cost_usd), _total(answering.spent_usd, judging.spent_usd)
    answer_cost = _total(answering.cost_usd) if run.answering else math.nan
    return {
        "latency_p50": p50,
        "latency_p95": p95,
        "context_chars": rows["context_chars"].astype(float).mean(),
        "cost_usd": cost,
        "answer_cost_usd": answer_cost,
        "judge_cost_usd": _total(judging.cost_usd),
        "cost_per_answer_usd": math.nan if math.isnan(answer_cost) else rows["answer_cost_usd"].astype(float).mean(),
        "spent_usd": spent,
        "saved_usd": cost - spent,
        "answer_input_tokens": answering.input_tokens,
        "answer_output_tokens": answering.output_tokens,
        "judge_input_tokens": judging.input_tokens,
        "judge_output_tokens": judging.output_tokens,
        "questions": len(rows),
        "failures": int(rows["failure"].count()),
        "prompts_truncated": rows["truncated"].astype(float).mean(),
        "chunks_truncated": run.chunks_truncated,
        "dropped": run.dropped,
    }


def _total(*dollars: float | None) -> float:
    return math.fsum(math.nan if amount is None else amount for amount in dollars)
