import asyncio
import json
import sqlite3
import time

import numpy as np
import pandas as pd
import pytest
from langchain_core.documents import Document

import rag_lab
from rag_lab.analysis.remarks import remarks
from tests.fake_api import KEY
from tests.samples import GENERATOR, JUDGE, handbook, measure

pytestmark = pytest.mark.usefixtures("mlflow_client")

QUESTIONS = [
    {
        "id": f"000{n}",
        "question": f"What is rule {n}?",
        "reference": f"Rule {n} holds.",
        "evidence": [{"doc_id": f"{n}.md"}],
    }
    for n in range(4)
]
PARAMS = {"chunk_size": 512, "k": 5, "prompt_version": "v2", "model": "mine"}


def my_rag(question):
    n = question[-2]
    if n == "3":
        raise ConnectionError(f"refused for key {KEY}")
    return {
        "answer": f"Rule {n} holds.",
        "contexts": [Document(f"Rule {n} holds.", metadata={"source": f"/srv/{n}.md"})],
    }


async def my_async_rag(question):
    await asyncio.sleep(0)
    return my_rag(question)


def test_a_sweep_is_a_parent_with_a_child_for_each_combination(api, mlflow_client, home):
    keys = handbook(sample=6, settings={"model": GENERATOR}, grid={"chunk_size": [200, 400]}, judge={"model": JUDGE})
    result = rag_lab.sweep(keys | {"metrics": ["recall@5", "faithfulness"]}, out="結果 1")
    children = [mlflow_client.get_run(run_id) for run_id in result.summary["run_id"]]
    for child, size, recall in zip(children, ("200", "400"), result.summary["recall@5"], strict=True):
        four = {"chunk_size": size, "k": "5", "prompt_version": "grounded-v2", "model": GENERATOR}
        assert four.items() <= child.data.tags.items() and four.items() <= child.data.params.items()
        assert {"judge", "corpus_hash", "testset_hash", "prompt_hash", "git_commit"} <= child.data.tags.keys()
        assert (child.data.tags["mlflow.parentRunId"], child.info.status) == (result.run_id, "FINISHED")
        assert child.data.metrics["recall_at_5"] == recall
    experiment, child_id = children[0].info.experiment_id, children[0].info.run_id
    worst = mlflow_client.load_table(experiment, "worst_questions.json", [child_id])
    assert len(worst) == 6 and worst["passages"].str.contains(r"\.md:\d+").all()
    assert {"report.html", "figures", "summary.csv"} <= {
        each.path for each in mlflow_client.list_artifacts(result.run_id)
    }

    traces = mlflow_client.search_traces(locations=[experiment], run_id=child_id)
    assert int(worst["case_id"][0]) in {int(trace.info.tags["case_id"]) for trace in traces}
    assert [span.span_type for span in traces[0].data.spans] == ["CHAIN", "RETRIEVER", "LLM"]
    assert any(
        each.name == "faithfulness" and "supported" in each.rationale for t in traces for each in t.info.assessments
    )

    summary = pd.read_csv(home / "結果 1/summary.csv")
    assert {"run_id", "recall@5_low", "faithfulness_failed", "latency_p95", "context_chars", "cost_usd"} <= set(summary)
    cases, passages = (pd.read_parquet(home / f"結果 1/{name}.parquet") for name in ("cases", "passages"))
    assert len(cases) == 12 and sorted(set(cases["passage_ids"].explode())) == sorted(passages["passage_id"])
    for reference in ("結果 1", result.run_id, "test"):
        assert rag_lab.load(reference).summary.equals(result.summary)
    assert list(rag_lab.load("chunk_size=400").cases["answer"]) == list(result["chunk_size=400"].cases["answer"])
    assert not [file for file in home.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]
    assert sorted(path.name for path in home.iterdir()) == [".rag_lab", "mlflow.db", "結果 1"]


@pytest.mark.parametrize("function", [my_rag, my_async_rag])
def test_a_users_function_is_one_run_and_its_exception_is_that_questions_failure(api, mlflow_client, function):
    result = rag_lab.evaluate(function, QUESTIONS, metrics=["recall@5", "exact_match"], params=PARAMS)
    summary, run = result.summary.iloc[0], mlflow_client.get_run(result.run_id)
    assert [summary[name] for name in ("recall@5", "recall@5_n", "recall@5_failed", "exact_match", "failures")] == [
        1,
        3,
        1,
        1,
        1,
    ]
    assert result.cases["failure"][3] == "the pipeline raised ConnectionError: refused for key [GOOGLE_API_KEY]"
    assert {key: run.data.tags[key] for key in PARAMS} == {key: str(value) for key, value in PARAMS.items()}
    assert "mlflow.parentRunId" not in run.data.tags


def test_evaluations_follow_one_another_under_a_running_loop_and_patch_nothing(api):
    import mlflow

    async def notebook():
        return [
            rag_lab.evaluate(my_async_rag, QUESTIONS, ["faithfulness"], judge_model=JUDGE, fresh=True) for _ in range(2)
        ]

    run, uri = asyncio.run, mlflow.get_tracking_uri()
    assert [each.summary["faithfulness"][0] for each in asyncio.run(notebook())] == [1, 1]
    assert asyncio.run is run and mlflow.get_tracking_uri() == uri and mlflow.active_run() is None


def test_a_plain_function_runs_on_the_callers_thread():
    connection = sqlite3.connect(":memory:")  # refuses other threads

    def lookup(question):
        return connection.execute("SELECT 'Rule 0 holds.'").fetchone()[0]

    assert rag_lab.evaluate(lookup, QUESTIONS, ["exact_match"]).summary["exact_match"][0] == 0.25


def test_a_reply_of_the_wrong_shape_is_refused_not_scored_as_empty():
    with pytest.raises(rag_lab.InputError, match=r"returned the keys \['answer', 'sources'\]"):
        rag_lab.evaluate(lambda question: {"answer": "A.", "sources": []}, QUESTIONS, ["recall@5"])
    with pytest.raises(rag_lab.InputError, match="needs the contexts"):
        rag_lab.score([{"question": "Q?", "answer": "It is 5."}], ["numeric_accuracy"])


def test_a_pipeline_module_is_swept_over_any_names_and_never_cached(home):
    keys = {"questions": QUESTIONS, "pipeline": "mine:build", "grid": {"rule": [0, 9]}, "metrics": ["exact_match"]}
    for word, expected in (("holds", [0.25, 0]), ("fails", [0, 0])):
        (home / "mine.py").write_text(f"def build(rule):\n    return lambda question: f'Rule {{rule}} {word}.'\n")
        assert list(measure(keys).summary["exact_match"]) == expected
    with pytest.raises(rag_lab.InputError, match="Did you mean 'rule'"):
        measure(keys | {"settings": {"rules": 1}})


def test_finished_outputs_are_one_run_with_the_four_tags(mlflow_client, home):
    rows = [row | {"answer": "Rule 1 holds."} for row in QUESTIONS]
    (home / "outputs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = rag_lab.score("outputs.jsonl", ["exact_match"], {"k": 3})
    tags = mlflow_client.get_run(result.run_id).data.tags
    assert [tags[name] for name in PARAMS] == ["none", "3", "none", "none"]
    assert (
        list(result.cases["case_id"]) == ["0000", "0001", "0002", "0003"] and result.summary["exact_match"][0] == 0.25
    )


def test_a_pipelines_answers_are_saved_for_scoring_when_the_judge_stops_the_run(api, home):
    api.configure(fault="bad_key")
    with pytest.raises(rag_lab.MeasurementError):
        rag_lab.evaluate(my_rag, QUESTIONS, ["faithfulness"], judge_model=JUDGE, out="out")
    api.configure()
    keys = {"outputs": home / "out/outputs-1.jsonl", "metrics": ["faithfulness", "recall@5"], "judge": JUDGE}
    summary = measure(keys).summary.iloc[0]
    assert [summary[name] for name in ("faithfulness", "recall@5", "faithfulness_n", "failures")] == [1, 1, 3, 1]


def test_calls_that_hold_each_other_up_are_not_timed_and_a_late_bad_reply_fails_alone():
    async def blocking(question):
        time.sleep(0.02)
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        return None if question == "19?" else "An answer."

    questions = [{"question": f"{n}?"} for n in range(20)]
    cases = measure({"questions": questions, "pipeline": lambda: blocking, "metrics": ["abstained"]}).cases
    assert list(cases["latency"].notna()) == [True] * 5 + [False] * 15
    assert list(cases["failure"].notna()) == [False] * 19 + [True]


def test_an_exit_in_an_async_pipeline_reaches_the_caller():
    async def leaving(question):
        raise SystemExit(7)

    with pytest.raises(SystemExit):
        rag_lab.evaluate(leaving, QUESTIONS, ["abstained"])
    assert rag_lab.evaluate(my_async_rag, QUESTIONS, ["abstained"]).summary["abstained_n"][0] == 3


def test_a_call_cancelled_inside_the_pipeline_fails_alone_and_contexts_may_be_an_array():
    async def cancelling(question):
        if question in ("1?", "7?"):
            raise asyncio.CancelledError
        return {"answer": "", "contexts": np.array(["one", "two"])}

    questions = [{"question": f"{n}?"} for n in range(9)]
    results = measure({"questions": questions, "pipeline": lambda: cancelling, "metrics": ["abstained"]})
    assert list(results.cases["failure"].dropna().index) == [1, 7]
    assert results.cases["context_chars"].max() == 6
    assert "Empty answers count as refusals: 7 of them." in remarks(results)
