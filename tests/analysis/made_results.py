"""
Synthetic `Results` for tests:

    made_results(
        made_run("k=3", {"recall@5": [1, 0, 1], "faithfulness": [0.5, FAILED, None]}, settings={"k": 3}),
        made_run("k=5", {"recall@5": [1, 1, 1], "faithfulness": [1, 1, 1]}, settings={"k": 5}, latency=0.2),
    )

None is a score that is not applicable. Other keywords of `made_run` set a field of `Run` or a column of `cases`.
"""

import numpy as np
import pandas as pd

from rag_lab.analysis.results import MetricInfo, Results, Run, Study, Usage

FAILED = -np.inf
OVERALL = ("faithfulness", "answer_relevancy", "context_precision")
PASSAGE = {"passage_id": 0, "doc_id": "a.md", "start": 0, "end": 10, "page": None, "text": "A passage."}


def made_run(name, scores, *, settings=None, **fields):
    n = len(next(iter(scores.values())))
    run = {"run_id": name, "name": name, "answering": Usage(), "tags": {"timing_host": "host"}}
    run["settings"] = {"chunk_size": 400, "k": 5, "prompt_version": "grounded-v2", "model": "extractive"}
    run["settings"] |= settings or {}
    run |= {key: fields.pop(key) for key in list(fields) if key in Run.model_fields}
    columns = {
        "run_id": run["run_id"],
        "case_id": [f"{i:04}" for i in range(n)],
        "question": [f"Question {i}?" for i in range(n)],
        "reference": "The reference.",
        "category": [("leave", "pay")[i % 2] for i in range(n)],
        "difficulty": [("easy", "medium", "hard")[i % 3] for i in range(n)],
        "answerable": True,
        "held_back": False,
        "evidence": "[]",
        "answer": [f"Answer {i} of {name}." for i in range(n)],
        "failure": None,
        "passage_ids": [[0]] * n,
        "context_chars": 10,
        "truncated": False,
        "latency": 0.1,
        "answer_cost_usd": 0.0,
        "evidence_rank": np.nan,
        "evidence_split": False,
    }
    for metric, given in scores.items():
        values = np.array(given, dtype=float)
        failed = values == FAILED
        columns[metric] = np.where(failed, np.nan, values)
        columns[f"{metric}_failed"] = failed
        columns[f"{metric}_reason"] = np.where(failed, "failed: the reply was cut off", "")
    return Run(**run), pd.DataFrame(columns | fields), tuple(scores)


def made_metric(name, judge="local"):
    judged = name in (*OVERALL, "overall", "context_recall", "judge_score")
    return MetricInfo(
        name=name,
        stage="retrieval" if "@" in name or name.startswith("context_") else "answer",
        higher_is_better=None if name == "abstained" else True,
        judge=judge if judged else None,
        parts=OVERALL if name == "overall" else (),
    )


def made_results(*made, judge="local", metrics=(), passages=None, **study):
    """`metrics` are MetricInfos that replace the defaults. `overall` is added wherever its parts are there."""
    runs, names = tuple(run for run, _, _ in made), made[0][2]
    names += ("overall",) if set(OVERALL) <= set(names) else ()
    infos = {name: made_metric(name, judge) for name in names} | {metric.name: metric for metric in metrics}
    axes = tuple(key for key in runs[0].settings if len({str(run.settings.get(key)) for run in runs}) > 1)
    return Results(
        Study(**{"name": "made", "runs": runs, "metrics": tuple(infos.values()), "axes": axes} | study),
        pd.concat([rows for _, rows, _ in made], ignore_index=True),
        pd.DataFrame([PASSAGE]) if passages is None else passages,
    )
