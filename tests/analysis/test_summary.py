import math

import numpy as np
import pytest

from rag_lab.analysis.results import MetricInfo, Usage
from tests.analysis.made_results import FAILED, made_results, made_run


def only_row(*args, metrics=(), **fields):
    return made_results(made_run("run", *args, **fields), metrics=metrics).summary.iloc[0]


def test_failed_scores_are_counted_with_the_range_that_they_leave():
    row = only_row({"faithfulness": [1] * 40 + [FAILED] * 10 + [None] * 3, "recall@5": [1] * 53})
    assert [row[f"faithfulness{end}"] for end in ("", "_n", "_failed", "_worst", "_best")] == [1, 40, 10, 0.8, 1]
    assert row["faithfulness_low"] == pytest.approx(0.025 ** (1 / 40))
    assert "recall@5_worst" not in row


def test_worst_follows_the_metrics_direction():
    toxicity = MetricInfo(name="toxicity", stage="answer", higher_is_better=False)
    row = only_row({"toxicity": [0, FAILED]}, metrics=[toxicity])
    assert (row["toxicity_worst"], row["toxicity_best"]) == (0.5, 0)


def test_overall_is_the_mean_of_three_means_or_nothing():
    scores = {"faithfulness": [1, None], "answer_relevancy": [0.8, 0.2], "context_precision": [0, 0.6]}
    assert only_row(scores)["overall"] == pytest.approx((1 + 0.5 + 0.3) / 3)
    assert math.isnan(only_row(scores | {"faithfulness": [None, None]})["overall"])


def test_held_back_and_untimed_questions_stay_out():
    row = only_row({"hit@1": [1, 1, 1, 0]}, held_back=[False, False, False, True], latency=[1, 3, np.nan, 100])
    assert (row["hit@1"], row["questions"], row["latency_p50"], row["latency_p95"]) == (1, 3, 2, 2.9)


def test_costs_add_up_and_an_unknown_price_is_not_free():
    judging = Usage(cost_usd=2, spent_usd=0.5)
    row = only_row({"hit@1": [1, 1]}, answering=Usage(cost_usd=1), judging=judging, answer_cost_usd=0.5)
    assert row[["cost_usd", "spent_usd", "saved_usd", "cost_per_answer_usd"]].tolist() == [3, 0.5, 2.5, 0.5]
    assert math.isnan(only_row({"hit@1": [1]}, answering=Usage(cost_usd=None), judging=judging)["cost_usd"])
    outside = only_row({"hit@1": [1]}, answering=None, judging=judging)
    assert outside["cost_usd"] == 2
    assert math.isnan(outside["cost_per_answer_usd"])


def test_settings_come_first_and_never_replace_a_measurement():
    first, second = made_run("a", {"hit@1": [1]}), made_run("b", {"hit@1": [0]}, settings={"name": "x", "hit@1": 7})
    summary = made_results(first, second).summary
    settings = ["chunk_size", "k", "prompt_version", "model", "setting_name", "setting_hit@1"]
    assert list(summary.columns[:9]) == ["run_id", "name", *settings, "hit@1"]
    assert summary[["name", "hit@1"]].to_numpy().tolist() == [["a", 1], ["b", 0]]
