"""An evaluation's results as MLflow runs, and back."""

import json
import math
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.entities import Run as MlflowRun

from rag_lab import progress
from rag_lab.analysis.diagnosis import worst_rows
from rag_lab.analysis.results import Results, Run
from rag_lab.errors import InputError
from rag_lab.records import Claim, Passage, Score
from rag_lab.tracking.runs import KIND, RunWriter
from rag_lab.tracking.store import Store
from rag_lab.tracking.traces import Exchange, TraceWriter

_WORST_TABLE, _WORST_ROWS = "worst_questions.json", 30
_TRACES, _TRACES_PER_RUN = 32, 8  # each takes a few hundredths of a second


@contextmanager
def logging_results(writer: RunWriter, results: Results, *, as_sweep: bool) -> Iterator[Results]:
    """Log each run, and yield the results under MLflow's ids. The top run stays open for the block's files."""
    study, ids = results.study, {}
    numbers = results.summary.set_index("run_id")
    traces = TraceWriter(writer.store, writer.experiment_id)
    passages = results.passages.set_index("passage_id", drop=False)
    with ExitStack() as stack:
        parent = stack.enter_context(writer.run(study.name, "sweep", {})) if as_sweep else None
        if parent:
            shared = {key: results.runs[0].tags[key] for key in ("judge", "corpus_hash", "testset_hash")}
            writer.log(parent, {"runs": len(results.runs), "axes": ", ".join(study.axes) or None} | shared, {})
        for run in progress.bar("Logging", len(results.runs), results.runs):
            with ExitStack() as own:
                tags = run.settings | run.tags | ({"dropped": True} if run.dropped else {})
                ids[run.run_id] = (own if parent else stack).enter_context(writer.run(run.name, "run", tags, parent))
                _log_run(writer, traces, results, run, ids[run.run_id], numbers.loc[run.run_id].to_dict(), passages)
        yield results.relabelled(ids, parent or ids[results.runs[0].run_id], {"git_commit": writer.git_commit})


def _log_run(
    writer: RunWriter,
    traces: TraceWriter,
    results: Results,
    run: Run,
    run_id: str,
    numbers: Mapping[Any, Any],
    passages: pd.DataFrame,
) -> None:
    settings = {"name", "dropped", *run.settings, *(f"setting_{key}" for key in run.settings)} - results.metrics.keys()
    params = {key: value for key, value in run.tags.items() if not key.startswith("timing")} | run.settings
    table_tag = {"mlflow.loggedArtifacts": json.dumps([{"path": _WORST_TABLE, "type": "table"}])}
    metrics = {key: value for key, value in numbers.items() if key not in settings}
    writer.log(run_id, params | {"git_commit": writer.git_commit}, metrics, table_tag)
    worst = worst_rows(results, run.run_id, _WORST_ROWS)
    with tempfile.TemporaryDirectory() as folder:
        results.only(run.run_id).relabelled({run.run_id: run_id}, run_id, {"git_commit": writer.git_commit}).save(
            Path(folder)
        )
        _readable(worst, results, passages).to_json(Path(folder) / _WORST_TABLE, orient="split", index=False)
        writer.client.log_artifacts(run_id, folder)
    if "answered" in results.metrics:
        count = min(max(_TRACES // len(results.runs), 1), _TRACES_PER_RUN)
        rows = results.rows(run.run_id)
        chosen = pd.concat([worst.head(math.ceil(count / 2)), rows.sample(min(count, len(rows)), random_state=0)])
        for row in chosen.drop_duplicates("case_id").head(count).to_dict("records"):
            traces.write(replace(_exchange(row, results, passages), run_id=run_id))


def _readable(rows: pd.DataFrame, results: Results, passages: pd.DataFrame) -> pd.DataFrame:
    """In the form of MLflow's log_table, which its UI displays."""
    texts = passages["text"].reindex(list({name for ids in rows["passage_ids"] for name in ids})).to_dict()
    joined = [
        "\n\n".join(f"[{n}] {name}\n{texts[name]}" for n, name in enumerate(ids, 1)) for ids in rows["passage_ids"]
    ]
    scores = [name for name in results.metrics if name in rows]
    table = rows[["case_id", "question", "answer", "reference", "cause", *scores]].assign(passages=joined)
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


def fetch(reference: str) -> Results:
    """A run or a whole sweep, by id or by name. A name means the latest one that finished."""
    store = Store()
    with store.reporting_errors():
        run = _find(store, reference)
        if run.data.tags[KIND] == "run":
            return _download(store, run.info.run_id)
        with tempfile.TemporaryDirectory() as folder:
            study = Results.read_study(Path(store.client.download_artifacts(run.info.run_id, "study.json", folder)))
        parts = [_download(store, child.run_id) for child in study.runs]
    passages = pd.concat([part.passages for part in parts]).drop_duplicates("passage_id", ignore_index=True)
    return Results(study, pd.concat([part.cases for part in parts], ignore_index=True), passages)


def _download(store: Store, run_id: str) -> Results:
    with tempfile.TemporaryDirectory() as folder:
        return Results.read(Path(store.client.download_artifacts(run_id, "", folder)))


def _find(store: Store, reference: str) -> MlflowRun:
    experiments = [each.experiment_id for each in store.client.search_experiments()]
    # The filter language has no escapes, so quotes become wildcards and the match is finished here.
    pattern = "".join("_" if character in "'\"\\`" else character for character in reference)
    found = [
        run
        for field in ("run_id", "run_name")
        for run in store.client.search_runs(
            experiments, f"attributes.{field} LIKE '{pattern}' AND attributes.status = 'FINISHED'"
        )
        if reference in (run.info.run_id, run.info.run_name) and run.data.tags.get(KIND) in ("run", "sweep")
    ]
    if not found:
        raise InputError(f"'{reference}' is not a folder of results, nor the id or name of a finished run in MLflow.")
    latest: MlflowRun = max(found, key=lambda run: (run.info.end_time, run.data.tags[KIND] == "sweep"))
    if len({run.data.tags.get("mlflow.parentRunId", run.info.run_id) for run in found}) > 1:
        progress.note(f"Several runs are named '{reference}'. Using the latest, {latest.info.run_id}.")
    return latest
