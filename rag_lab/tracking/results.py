"""An evaluation's results as MLflow runs."""

import json
import math
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from rag_lab import progress
from rag_lab.analysis.diagnosis import worst_rows
from rag_lab.analysis.results import Results, Run
from rag_lab.records import Claim, Passage, Score
from rag_lab.tracking.exchange import Exchange
from rag_lab.tracking.runs import RunWriter

_WORST_TABLE, _WORST_ROWS = "worst_questions.json", 30
_TRACES, _TRACES_PER_RUN = 32, 8  # each takes a few hundredths of a second


@contextmanager
def logging_results(writer: RunWriter, results: Results, *, as_sweep: bool) -> Iterator[Results]:
    """Yield the results under MLflow's ids. The runs are filled meanwhile, and finished when the block is."""
    study, ids = results.study, {}
    with ExitStack() as runs:
        parent = runs.enter_context(writer.run(study.name, "sweep", {})) if as_sweep else None
        if parent:
            shared = {key: results.runs[0].tags[key] for key in ("judge", "corpus_hash", "testset_hash")}
            writer.log(parent, {"runs": len(results.runs), "axes": ", ".join(study.axes) or None} | shared, {})
        for run in results.runs:
            tags = run.settings | run.tags | ({"dropped": True} if run.dropped else {})
            ids[run.run_id] = runs.enter_context(writer.run(run.name, "run", tags, parent))
        logged = results.relabelled(ids, parent or ids[results.runs[0].run_id], {"git_commit": writer.git_commit})
        threads = ThreadPoolExecutor(3)  # they mostly wait, for the store and for Parquet
        runs.callback(threads.shutdown, cancel_futures=True)
        lines = results.summary.drop(columns="run_id").to_dict("records")
        filling = [threads.submit(_fill, writer, logged, *each) for each in zip(logged.runs, lines, strict=True)]
        yield logged
        for job in progress.bar("Logging", len(filling), filling):
            job.result()


def _fill(writer: RunWriter, results: Results, run: Run, numbers: Mapping[Any, Any]) -> None:
    settings = {"name", "dropped", *run.settings, *(f"setting_{key}" for key in run.settings)} - results.metrics.keys()
    params = {key: value for key, value in run.tags.items() if not key.startswith("timing")} | run.settings
    writer.log(run.run_id, params, {key: value for key, value in numbers.items() if key not in settings}, _WORST_TABLE)
    own, worst = results.only(run.run_id), worst_rows(results, run.run_id, _WORST_ROWS)
    passages = own.passages.set_index("passage_id")
    with tempfile.TemporaryDirectory() as scratch:
        own.save(folder := Path(scratch))
        _readable(worst, results, passages).to_json(folder / _WORST_TABLE, orient="split", index=False)
        writer.clerk.upload(run.run_id, folder)
    if "answered" in results.metrics:
        count = min(max(_TRACES // len(results.runs), 1), _TRACES_PER_RUN)
        rows = results.rows(run.run_id)
        chosen = pd.concat([worst.head(math.ceil(count / 2)), rows.sample(min(count, len(rows)), random_state=0)])
        for row in chosen.drop_duplicates("case_id").head(count).to_dict("records"):
            writer.clerk.trace(replace(_exchange(row, results, passages), run_id=run.run_id))


def _readable(rows: pd.DataFrame, results: Results, passages: pd.DataFrame) -> pd.DataFrame:
    """In the form of MLflow's log_table, which its UI displays."""
    texts = passages["text"].reindex(list({name for ids in rows["passage_ids"] for name in ids})).to_dict()
    joined = [
        "\n\n".join(f"[{n}] {name}\n{texts[name]}" for n, name in enumerate(ids, 1)) for ids in rows["passage_ids"]
    ]
    scores = [name for name in results.metrics if name in rows]
    # The UI shows the first four columns until more are asked for.
    table = rows.assign(passages=joined)[["question", "answer", "cause", "passages", "reference", *scores, "case_id"]]
    return table.dropna(axis="columns", how="all")


def _exchange(row: Mapping[Any, Any], results: Results, passages: pd.DataFrame) -> Exchange:
    cells: dict[str, Any] = {
        key: None if isinstance(value, float) and math.isnan(value) else value for key, value in row.items()
    }
    scores = {
        name: Score(
            cells[name],
            cells[f"{name}_reason"] or "",
            cells[f"{name}_failed"],
            tuple(Claim(**claim) for claim in json.loads(cells.get(f"{name}_claims") or "[]")),
        )
        for name in results.metrics
        if name in cells
    }
    given = passages.loc[list(cells["passage_ids"])].fillna({"doc_id": ""})
    return Exchange(
        cells["question"],
        cells["answer"],
        [Passage(text, doc_id or None) for text, doc_id in zip(given["text"], given["doc_id"], strict=True)],
        scores,
        {name: metric.judge for name, metric in results.metrics.items()},
        seconds=cells["latency"] or 0,
        search_seconds=min(cells["search_latency"] or 0, cells["latency"] or 0),
        failure=cells["failure"],
        tags={key: cells[key] for key in ("case_id", "category", "cause") if cells[key]},
    )
