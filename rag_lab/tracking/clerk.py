"""The calls that write runs to MLflow. They take plain data, so that they can be made from another process."""

import os
import platform
import time
from collections.abc import Sequence
from pathlib import Path

import psutil
from mlflow.entities import Metric, Param, RunStatus, RunTag

from rag_lab.tracking.exchange import Exchange
from rag_lab.tracking.store import Store
from rag_lab.tracking.traces import TraceWriter

_WRITER = "rag_lab.writer"
_OPEN_ON_RUNS = {"mlflow.experimentKind": "custom_model_development"}  # else, seeing traces, the UI hides the runs


def _now() -> int:
    return int(time.time() * 1000)


class Clerk:
    def __init__(self) -> None:
        self.top_runs: list[str] = []
        """Those started here that have no parent."""

    def open(self, experiment: str) -> None:
        """Also closes the runs that a killed process on this host left running."""
        self._store = Store()
        self._client, self._experiment_id = self._store.client, self._store.experiment_id(experiment, _OPEN_ON_RUNS)
        with self._store.reporting_errors():
            for run in self._client.search_runs([self._experiment_id], "attributes.status = 'RUNNING'"):
                host, _, pid = run.data.tags.get(_WRITER, "").rpartition(":")
                if host == platform.node() and not psutil.pid_exists(int(pid)):
                    self.end(run.info.run_id, "KILLED")

    def start(self, name: str, tags: dict[str, str], parent: str | None) -> str:
        own = {_WRITER: f"{platform.node()}:{os.getpid()}"} | ({"mlflow.parentRunId": parent} if parent else {})
        with self._store.reporting_errors():
            run_id: str = self._client.create_run(self._experiment_id, tags=tags | own, run_name=name).info.run_id
        self.top_runs += [] if parent else [run_id]
        return run_id

    def log(self, run_id: str, params: dict[str, str], metrics: dict[str, float], tags: dict[str, str]) -> None:
        with self._store.reporting_errors():
            self._client.log_batch(
                run_id,
                [Metric(key, value, _now(), 0) for key, value in metrics.items()],
                [Param(*each) for each in params.items()],
                [RunTag(*each) for each in tags.items()],
                synchronous=True,
            )

    def upload(self, run_id: str, folder: Path, files: Sequence[Path] = ()) -> None:
        """The whole of `folder`, or only `files`, each with its path within it."""
        with self._store.reporting_errors():
            if not files:
                self._client.log_artifacts(run_id, str(folder))
            for file in files:
                within = None if file.parent == folder else file.parent.relative_to(folder).as_posix()
                self._client.log_artifact(run_id, str(file), within)

    def trace(self, exchange: Exchange) -> None:
        TraceWriter(self._store, self._experiment_id).write(exchange)

    def end(self, run_id: str, status: str) -> None:
        with self._store.reporting_errors():
            # The client's set_terminated prints links to the server for every run.
            self._client._tracking_client.store.update_run_info(run_id, RunStatus.from_string(status), _now(), None)
