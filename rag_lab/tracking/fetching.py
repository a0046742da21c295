"""An evaluation's results, read back from MLflow."""

import tempfile
from pathlib import Path

import pandas as pd
from mlflow.entities import Run as MlflowRun

from rag_lab import progress
from rag_lab.analysis.results import Results
from rag_lab.errors import InputError
from rag_lab.tracking.runs import KIND
from rag_lab.tracking.store import Store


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
