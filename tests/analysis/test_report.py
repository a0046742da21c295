import re

import pytest

from rag_lab.analysis import html
from rag_lab.analysis.display import WIDTH, columns_wide, summary_html, summary_text
from rag_lab.analysis.figures import charts
from rag_lab.analysis.recommendation import recommend
from rag_lab.analysis.report import render_report
from rag_lab.analysis.results import Usage
from tests.analysis.made_results import FAILED, made_results, made_run
from tests.analysis.made_sweeps import made_sweep


def told(*runs, **study):
    return " ".join(summary_text(made_results(*runs, **study)).split())


def test_failed_scores_show_their_count_cause_and_range():
    text = told(made_run("a", {"faithfulness": [1] * 40 + [FAILED] * 10}))
    assert "40 of 50 scored, 10 failed (the reply was cut off). Its mean could lie from 0.800 to 1.000." in text


def test_truncation_and_mixed_versions_are_told():
    cut = {"truncated": [True, False], "chunks_truncated": 0.25, "tags": {"model_version": "m-001, m-002"}}
    text = told(made_run("small", {"answer_f1": [1, 0]}), made_run("large", {"answer_f1": [1, 0]}, **cut))
    assert "25% of chunks were longer than the embedder's or reranker's window in large" in text
    assert "50% of prompts were cut" in text
    assert "Answers in large came from several model versions: m-001, m-002." in text


@pytest.mark.parametrize(
    ("answering", "expected"),
    [
        (Usage(cost_usd=2, spent_usd=0.5), "Cost: $0.50 spent; the cache and shared work saved $1.50 of $2.00."),
        (Usage(input_tokens=1200, cost_usd=None, spent_usd=None), "Cost: unknown"),
        (None, "Your own pipeline's calls are not seen."),
    ],
)
def test_cost(answering, expected):
    assert expected in told(made_run("a", {"answer_f1": [1]}, answering=answering))


def test_a_large_grid_fits_the_terminal_and_keeps_answered_beside_faithfulness():
    text = summary_text(made_sweep({"chunk_size": [200, 400, 800], "k": [1, 3, 5, 9], "方式": ["密検索" * 20, "疎"]}))
    assert max(map(columns_wide, text.splitlines())) <= WIDTH
    assert re.search("faithfulness +answered", text)
    assert "the 20 best by faithfulness of 24 runs" in text


def headings(*metrics, **study):
    runs = [
        made_run(f"{size}", {name: [0, 1, 1] for name in metrics}, settings={"chunk_size": size, "k": size // 100})
        for size in (200, 400)
    ]
    lines = summary_text(made_results(*runs, **study)).splitlines()
    return [[word for word in line.split() if word in metrics] for line in lines if line.startswith("#")]


def test_the_terminal_keeps_the_users_order_of_metrics():
    first, *rest = headings("recall@5", "faithfulness", "answer_f1", "recall@k", "answered", "abstained")
    assert first[:3] == ["recall@5", "faithfulness", "answered"]
    assert {"answer_f1", "recall@k"} <= {name for table in (first, *rest) for name in table}
    assert headings("mrr@10", "ndcg@10", "recall@5") == [["mrr@10", "ndcg@10", "recall@5"]]


def test_the_terminal_shows_an_objective_that_is_listed_last():
    assert headings(*(f"hit@{depth}" for depth in range(1, 10)), objective="hit@9")[-1][-1] == "hit@9"


def test_the_report_is_self_contained_and_users_text_stays_text():
    results = made_sweep({"k": [1, 5], "prompt_version": ["<script>{{x}}", "b"]}, name="<i>n", notes=("<u>note",))
    page = render_report(results, charts(results), recommend(results))
    assert re.findall("<h2>(.*?)</h2>", page)[:4] == ["Recommendation", "Figures", "Runs", "What went wrong"]
    assert page.count('src="data:image/png') == 3
    assert not re.search('(src|href)="(?!data:)', page)
    for shown in (page, summary_html(results)):
        assert not re.search("<script|<i>|<u>", shown)
        assert "&lt;script&gt;{{x}}" in shown
        assert f"{results.summary['faithfulness'][3]:.3f}" in shown


def test_small_and_absent_amounts_never_read_as_zero():
    assert [html.dollars(value) for value in (0.000123, None, 0)] == ["$0.00012", "unknown", "$0"]
    assert [html.seconds(value) for value in (0.00042, 0.25, 12)] == ["0.42 ms", "250 ms", "12.00 s"]
    assert [html.percent(value) for value in (0.002, 0.998, float("nan"))] == ["0.2%", "99.8%", "–"]
