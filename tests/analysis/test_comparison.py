import json

import numpy as np
import pytest

from rag_lab import InputError
from rag_lab.analysis.comparison import Comparison
from rag_lab.analysis.results import MetricInfo, Results
from tests.analysis.made_results import FAILED, made_results, made_run

N = 40


def one(scores, name="run", judge="local", metrics=(), **fields):
    return made_results(made_run(name, scores, **fields), judge=judge, metrics=metrics)


def row(before, after, metric):
    return Comparison.of(before, after).table.set_index("metric").loc[metric]


def test_a_trade_is_said_in_a_sentence():
    before = one({"recall@5": [0] * 20 + [1] * 20, "faithfulness": [0.9] * N}, settings={"k": 3})
    after = one({"recall@5": [1] * N, "faithfulness": [0.7] * N}, settings={"k": 10}, latency=0.3)
    comparison = Comparison.of(before, after)
    assert comparison.sentence == "recall@5 is better; faithfulness and latency are worse."
    assert comparison.matches[0].differences == {"k": (3, 10)}
    recall = comparison.table.iloc[0]
    assert recall[["before", "after", "difference", "n"]].tolist() == [0.5, 1, 0.5, N]
    assert recall["p_uncorrected"] == pytest.approx(2 * 0.5**20)


def test_unclear_says_what_it_would_take():
    before, after = one({"hit@1": [0, 0, 0, 1] + [1] * 36}), one({"hit@1": [1, 1, 1, 0] + [1] * 36})
    change = row(before, after, "hit@1")
    assert change["verdict"] == "unclear"
    assert change["detectable"] > change["difference"] == pytest.approx(0.05)
    assert 250 < change["questions_needed"] < 400  # 2.8 squared x 0.1 / 0.05 squared is 314
    assert "would need about" in repr(Comparison.of(before, after))
    assert f">about {round(change['questions_needed'], -1)}<" in Comparison.of(before, after).html()


def test_a_tiny_difference_asks_for_no_more_questions():
    comparison = Comparison.of(one({"mrr@5": [0.2, 0.8] * 20}), one({"mrr@5": [0.805, 0.205] * 20}))
    assert "too small to matter or to measure" in repr(comparison)
    assert "too small to measure" in comparison.html()


def test_the_correction_covers_all_the_metrics():
    before = one({"hit@1": [0] * 6 + [1] * 34, "hit@2": [0, 1] * 20})
    change = row(before, one({"hit@1": [1] * N, "hit@2": [1, 0] * 20}), "hit@1")
    assert change[["p_uncorrected", "p_value", "verdict"]].tolist() == pytest.approx([1 / 32, 1 / 16, "unclear"])
    # A metric on which no question moved can find nothing, and takes nothing from the others.
    assert row(before, one({"hit@1": [1] * N, "hit@2": [0, 1] * 20}), "hit@1")["verdict"] == "better"


def test_lower_is_better_where_the_metric_says_so():
    words = [MetricInfo(name="words", stage="answer", higher_is_better=False, bounds=None)]
    before, after = (one({"words": np.arange(N) + extra}, metrics=words) for extra in (50, 10))
    assert row(before, after, "words")["verdict"] == "better"
    brief = one({"words": [1] * N}, metrics=[words[0].model_copy(update={"bounds": (0, 1)})])
    change = row(before, brief, "words")
    assert change["low"] < change["difference"] == -68.5 < change["high"]


@pytest.mark.parametrize(("failures", "verdict"), [(1, "better"), (12, "unclear")])
def test_no_verdict_that_failed_scores_could_overturn(failures, verdict):
    after = one({"faithfulness": [FAILED] * failures + [0.9] * (N - failures)})
    change = row(one({"faithfulness": [0.5] * N}), after, "faithfulness")
    assert (change["verdict"], change["failed"], change["n"]) == (verdict, failures, N - failures)


def test_refusing_more_does_not_win():
    before = one({"faithfulness": [0.7] * N, "answered": [1] * N, "abstained": [0] * N})
    after = one({"faithfulness": [1, None] * 20, "answered": [1, 0] * 20, "abstained": [0, 1] * 20})
    comparison = Comparison.of(before, after)
    assert comparison.sentence == "answered is worse."
    assert "refuses more" in comparison.table["note"][0]
    assert Comparison.of(before, after, ["faithfulness"]).sentence == "answered is worse."


@pytest.mark.parametrize(
    ("latency", "host", "verdict"), [(0.12, "host", "worse"), (0.109, "host", "unclear"), (0.5, "other", "unclear")]
)
def test_a_latency_verdict_needs_one_host_and_ten_percent(latency, host, verdict):
    after = one({"hit@1": [1] * N}, latency=latency, tags={"timing_host": host})
    assert row(one({"hit@1": [1] * N}), after, "latency")["verdict"] == verdict


def test_questions_pair_by_text_and_labels_not_by_id_order_or_offsets():
    def evidence(start, quote="the quote"):
        return json.dumps([{"doc_id": "a.md", "quote": quote, "page": None, "places": [["a.md", start, start + 9]]}])

    before = one({"hit@1": [1, 0, 1, 1, 1]}, question=list("abcde"), evidence=evidence(0))
    after = one(
        {"hit@1": [0, 1, 0, 0, 0, 0]},
        question=list("bacdxy"),
        reference=["The reference."] * 2 + ["Another."] + ["The reference."] * 3,
        evidence=[evidence(7)] * 3 + [evidence(7, "another quote")] * 3,
    )
    comparison = Comparison.of(before, after)
    assert comparison.table.iloc[0][["n", "difference"]].tolist() == [2, 0]
    assert "Left out 3 of before and 4 of after" in comparison.notes[0]
    with pytest.raises(InputError, match="share no question"):
        Comparison.of(before, one({"hit@1": [1]}))


def test_different_judges_are_refused():
    scores = {"recall@5": [1] * 5, "faithfulness": [1] * 5}
    before, after = one(scores), one(scores, judge="ragas gemini:x")
    with pytest.raises(InputError, match=r"different judges.*'local'.*'ragas gemini:x'.*--metrics recall@5"):
        Comparison.of(before, after)
    assert "faithfulness" not in Comparison.of(before, after, ["recall@5"]).table["metric"].tolist()


def sweep(prompt, scores_by_k) -> Results:
    runs = [
        made_run(f"k={k}", {"hit@1": scores}, settings={"k": k, "prompt_version": prompt}, run_id=f"{prompt}{k}")
        for k, scores in scores_by_k.items()
    ]
    return made_results(*runs, name=prompt)


def test_sweeps_are_matched_on_their_settings():
    half, whole = [0, 1] * 20, [1] * N
    comparison = Comparison.of(sweep("v1", {1: half, 3: half, 5: whole}), sweep("v2", {5: whole, 3: whole, 9: half}))
    changes = comparison.table.query("metric == 'hit@1'")
    assert dict(zip(changes["runs"], changes["difference"], strict=True)) == {"k=5": 0, "k=3": 0.5}
    assert comparison.sentence == "hit@1 is better in 1 of 2 pairs."
    assert "no match in the other sweep: 2" in comparison.html()
    with pytest.raises(InputError, match="same k"):
        Comparison.of(sweep("v1", {1: half, 3: half}), sweep("v2", {5: half, 9: half}))


def test_the_forest_plot_keeps_the_ends_of_long_japanese_names():
    runs = [made_run("検索の設定" * 15 + end, {"hit@1": [0, 1]}) for end in "甲乙丙"]
    labels = [label.get_text() for label in Comparison.of(made_results(*runs)).plot().axes[0].get_yticklabels()]
    assert [label[-1] for label in labels] == ["乙", "丙"]


def test_one_study_compares_each_run_with_its_first():
    table = Comparison.of(sweep("v1", {1: [0] * N, 3: [0, 1] * 20, 5: [1] * N})).table
    assert table.query("metric == 'hit@1'")["difference"].tolist() == [0.5, 1]


def test_breakdown_and_moved_find_where_the_change_is():
    comparison = Comparison.of(one({"mrr@5": [0.5] * 6}), one({"mrr@5": [0, 0.5, 0.4, 0.5, 0.5, 1]}, "new"))
    groups = comparison.breakdown("category").set_index("category")["difference"]
    assert groups.to_dict() == pytest.approx({"leave": -0.2, "pay": 0.5 / 3})
    moved = comparison.moved()
    assert moved["case_id"].tolist() == ["0000", "0002", "0005"]
    assert moved.loc[0, ["answer_before", "answer_after"]].tolist() == ["Answer 0 of run.", "Answer 0 of new."]


def test_users_text_stays_text_in_the_report():
    text = "<script>alert(1)</script> $x^$ 有給"
    page = Comparison.of(one({"hit@1": [1]}), one({"hit@1": [0]}, text, answer=text, settings={"note": text})).html()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
