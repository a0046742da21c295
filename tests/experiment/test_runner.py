import shutil

import pandas as pd
import pytest

import rag_lab
from rag_lab.experiment.racing import race
from tests.samples import EMBEDDER, FLAN, GENERATOR, JUDGE, RERANKER, handbook, measure

TIMINGS = ["run_id", "latency", "search_latency"]


def assert_same_as_alone(keys):
    shared = measure(keys)
    for run in shared.runs:
        own = {axis: run.settings[axis] for axis in keys["grid"]}
        alone = measure(keys | {"grid": {}, "settings": keys["settings"] | own}, fresh=True)
        ours = shared.rows(run.run_id).reset_index(drop=True)
        pd.testing.assert_frame_equal(ours.drop(columns=TIMINGS), alone.cases.drop(columns=TIMINGS), atol=1e-5)
    return shared


def test_a_shared_cached_sweep_equals_each_run_alone_and_cold():
    settings = {"model": FLAN, "precision": "fp32", "prompt_version": "helpful-v1"}
    grid = {"chunk_size": [150, 300], "k": [1, 2]}
    metrics = ["recall@5", "ndcg@10", "recall@3000chars", "answer_f1", "faithfulness"]
    shared = assert_same_as_alone(handbook(sample=3, settings=settings, grid=grid, metrics=metrics))
    assert shared.cases["faithfulness"].notna().any() and shared.runs[0].settings["precision"] == "fp32"


def test_so_does_one_over_retrievers_and_rewriting(api):
    grid = {"retriever": ["bm25", "dense", "hybrid"], "rewriter": [None, GENERATOR], "k": [2, 12]}
    settings = {"embedder": "gemini:gemini-embedding-2", "chunk_size": 1000}
    shared = assert_same_as_alone(handbook(sample=3, settings=settings, grid=grid, metrics=["mrr@10"]))
    assert shared.cases["passage_ids"].map(tuple).nunique() > 18


def test_real_embeddings_and_reranking_beat_bm25_on_everyday_wording():
    variants = {
        "bm25": {},
        "hybrid": {"retriever": "hybrid"},
        "reranked": {"reranker": RERANKER, "rerank_depth": 8},
        "filtered": {"reranker": RERANKER, "rerank_depth": 8, "min_score": 0.5},
    }
    keys = handbook(sample=16, settings={"embedder": EMBEDDER, "chunk_size": 300}, variants=variants, metrics=["mrr@5"])
    summary = measure(keys).summary.set_index("name")
    assert min(summary["mrr@5"][["hybrid", "reranked"]]) > summary["mrr@5"]["bm25"]
    assert summary["context_chars"]["filtered"] < summary["context_chars"]["reranked"]


def test_recall_at_5_ignores_k_and_nothing_retrieved_scores_zero():
    summary = measure(handbook("ja", grid={"min_score": [None, 1000], "k": [1, 5]}, metrics=["recall@5"])).summary
    assert summary["recall@k"][0] < summary["recall@5"][0] == summary["recall@5"][1] == summary["recall@k"][1]
    assert list(summary["recall@5"][2:]) == [0, 0] and list(summary["recall@5_n"]) == [52] * 4


def test_a_second_sweep_calls_no_model_and_a_new_value_pays_only_for_itself(api):
    keys = handbook(sample=5, settings={"model": GENERATOR}, metrics=["context_precision"], judge={"model": JUDGE})
    first = measure(keys | {"grid": {"k": [2, 3]}})
    judged = first.summary["context_precision_n"][0]
    assert (api.stats()["requests.answer"], api.stats()["requests.precision"]) == (10, 3 * judged)
    api.configure()
    again = measure(keys | {"grid": {"k": [2, 3]}})
    assert api.requests() == 0 and again.cases.equals(first.cases)
    assert list(again.summary["saved_usd"]) == list(first.summary["cost_usd"]) and first.summary["spent_usd"].min() > 0
    measure(keys | {"grid": {"k": [2, 3, 4]}})
    assert api.requests() == 5 + judged


def test_an_edited_prompt_or_document_under_the_same_name_is_a_miss(api, home):
    shutil.copytree(handbook()["corpus"], home / "docs")
    (home / "prompts").mkdir()
    keys = handbook(corpus="docs", questions=[{"question": "Do dragons get leave?"}], metrics=["abstained"])
    keys["settings"] = {"model": GENERATOR, "prompt_version": "mine"}
    runs = []
    for prompt, document in (("A", "Dragons get 3 days."), ("B", "Dragons get 3 days."), ("B", "Dragons get 4 days.")):
        (home / "prompts/mine.txt").write_text(prompt + "\n{context}\nQuestion: {question}")
        (home / "docs/dragons.md").write_text(document)
        runs.append(measure(keys).runs[0].tags)
    assert api.requests() == 3
    assert runs[0]["prompt_hash"] != runs[1]["prompt_hash"] and runs[1]["corpus_hash"] != runs[2]["corpus_hash"]


def test_cut_prompts_are_counted_and_metrics_see_only_what_the_generator_read():
    def characters(contexts):
        return sum(map(len, contexts))

    keys = handbook(sample=1, settings={"model": FLAN, "chunk_size": 900}, grid={"k": [1, 8]}, metrics=[characters])
    summary = measure(keys).summary
    assert list(summary["prompts_truncated"]) == [0, 1]
    assert (
        summary["characters"][0] == summary["context_chars"][0]
        and summary["characters"][1] < summary["context_chars"][1]
    )


def test_repeats_are_independent_answers_and_judgings(api):
    measure(
        handbook(sample=2, repeats=3, settings={"model": GENERATOR}, metrics=["judge_score"], judge={"model": JUDGE})
    )
    assert (api.stats()["requests.answer"], api.stats()["requests.schema"]) == (6, 6)


def test_a_run_says_when_several_versions_answered(api):
    keys = handbook(settings={"model": GENERATOR}, metrics=["abstained"])
    api.configure(version="old")
    measure(keys | {"questions": [{"question": "Leave?"}]})
    api.configure(version="new")
    both = measure(keys | {"questions": [{"question": "Leave?"}, {"question": "Pay?"}]})
    assert both.runs[0].tags["model_version"] == "new, old"


@pytest.mark.parametrize("method", ["ragas", "single_pass"])
def test_a_dry_run_calls_no_model_and_comes_near_the_real_count(api, method):
    keys = handbook(sample=8, settings={"model": GENERATOR, "prompt_version": "helpful-v1"}, grid={"k": [2, 3]})
    keys |= {"metrics": ["overall", "context_recall"], "judge": {"model": JUDGE, "method": method}}
    estimate = rag_lab.estimate(keys)
    assert api.requests() == 0 and "No model was called" in str(estimate)
    spent = measure(keys).summary["spent_usd"].sum()
    chat_requests = sum(line.requests for line in estimate.models if "embedding" not in line.model)
    assert chat_requests == pytest.approx(api.stats()["generate_requests"], rel=0.15)
    assert 0.8 * spent < estimate.cost_usd < 2 * spent  # the fake's replies are shorter than a model's
    assert rag_lab.estimate(keys).requests == 0


def test_a_race_drops_weak_runs_within_its_budget_and_keeps_the_best():
    keys = handbook(grid={"chunk_size": [100, 200, 400, 1600], "k": [1, 2, 10]}, metrics=["recall@k"])
    full, raced = measure(keys).summary, measure(keys | {"search": {"method": "race", "objective": "recall@k"}}).summary
    assert raced["questions"].sum() <= full["questions"].sum() / 3
    assert list(raced["dropped"]).count(False) == 2 and not raced["dropped"][full["recall@k"].idxmax()]


def test_a_race_breaks_ties_by_cost_and_gives_survivors_the_same_questions():
    seen = {runner: [] for runner in range(8)}

    def advance(runners, questions):
        for runner in runners:
            seen[runner] += questions

    assert race(list(seen), range(90), 1 / 3, advance, lambda runner: (0, -runner)) == [7, 6]
    assert seen[7] == seen[6] and seen[0] == seen[7][:15] and sum(map(len, seen.values())) == 240


def test_an_axis_without_effect_is_named():
    notes = measure(handbook(grid={"embedder": ["openai:a", "openai:b"], "k": [1, 2]}, sample=3)).study.notes
    assert [note.split()[1] for note in notes if "no effect" in note] == ["`embedder`"]
