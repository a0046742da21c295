import pytest

from tests.samples import GENERATOR, JUDGE, handbook, judged, measure

METRICS = ["faithfulness", "answer_relevancy", "context_precision", "context_recall"]
SINGLE_PASS = {"method": "single_pass", "model": JUDGE}


def ranking_reply(useful, supported_by):
    return {
        "passages": [{"reason": "", "useful": each} for each in useful],
        "claims": [{"claim": "c", "reason": "", "supported_by": rank} for rank in supported_by],
    }


def test_two_requests_give_four_metrics_by_ragas_formulas(api):
    claims = [{"claim": "c", "reason": "", "supported": each} for each in (True, True, True, False)]
    answer = {"claims": claims, "questions": ["red blue", "red blue", "green"], "committal": True}
    api.configure(
        scripted=[("Grade the answer", answer), ("Grade the numbered", ranking_reply([False, True, True], [2, 0]))]
    )
    scores = judged(METRICS, "Some claims.", ["a", "b", "c"], question="red blue", reference="r", **SINGLE_PASS)
    assert [each.value for each in scores.values()] == pytest.approx(
        [3 / 4, 2 / 3, (1 / 2 + 2 / 3) / 2, 1 / 2], abs=1e-5
    )
    assert api.stats()["generate_requests"] == 2


def test_too_few_verdicts_fail(api):
    api.configure(scripted=[("Grade the numbered", ranking_reply([True], [1]))])
    assert judged(["context_precision"], "x", ["a", "b"], reference="r", **SINGLE_PASS)["context_precision"].failed


def test_one_request_for_a_ranking_serves_every_k_and_prompt(api):
    api.configure(scripted=[("Grade the numbered", ranking_reply([False, True] + [False] * 8, [2, 5]))])
    grid = {"k": [1, 3, 5], "prompt_version": ["helpful-v1", "grounded-v2"]}
    results = measure(handbook(sample=6, settings={"model": GENERATOR}, grid=grid, metrics=METRICS, judge=SINGLE_PASS))
    rankings = sum("Grade the numbered" in prompt for prompt in api.stats()["prompts"])
    assert rankings == results.summary["context_recall_n"][0] > 0
    assert list(results.summary["context_recall"]) == [0, 0, 0.5, 0.5, 1, 1]
    assert list(results.summary["context_precision"]) == [0, 0, 0.5, 0.5, 0.5, 0.5]
    assert results.runs[0].tags["judge_method"] == "single_pass"
