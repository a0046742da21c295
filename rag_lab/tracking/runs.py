"""MLflow runs: opening them, filling them, and never leaving a partial one that looks finished."""

import math
import os
import platform
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil
from mlflow.entities import Metric, Param, RunStatus, RunTag

from rag_lab import workspace
from rag_lab.tracking.store import Store

KIND = "rag_lab.kind"
_WRITER = "rag_lab.writer"


def mlflow_name(name: str) -> str:
    """One illegal character would reject a whole batch."""
    return re.sub(r"[^\w. -]", "_", name.replace("@", "_at_"))[:250]


def _text(value: Any) -> str:
    return "none" if value is None else str(value)[:6000]


class RunWriter:
    """Writes runs into one experiment. Building it checks the store."""

    def __init__(self, experiment: str) -> None:
        self.store = Store()
        self.client = self.store.client
        self.experiment_id = self.store.experiment_id(experiment)
        with self.store.reporting_errors():
            self._close_abandoned_runs()

    def start(self, name: str, kind: str, tags: Mapping[str, Any], parent: str | None = None) -> str:
        own = {KIND: kind, _WRITER: f"{platform.node()}:{os.getpid()}", "git_commit": self.git_commit}
        own |= {"mlflow.parentRunId": parent} if parent else {}
        every = {mlflow_name(key): _text(value) for key, value in tags.items()} | own
        return str(self.client.create_run(self.experiment_id, tags=every, run_name=name[:250]).info.run_id)

    def log(
        self, run_id: str, params: Mapping[str, Any], metrics: Mapping[str, Any], tags: Mapping[str, str] = {}
    ) -> None:
        """An absent value is left out: MLflow's tables would sort a NaN as a number."""
        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            [Metric(mlflow_name(key), float(value), now, 0) for key, value in metrics.items() if math.isfinite(value)],
            [Param(mlflow_name(key), _text(value)) for key, value in params.items()],
            [RunTag(key, value) for key, value in tags.items()],
            synchronous=True,
        )

    @contextmanager
    def run(self, name: str, kind: str, tags: Mapping[str, Any], parent: str | None = None) -> Iterator[str]:
        """Yields the run's id. It is marked as finished only if the block is."""
        with self.store.reporting_errors():
            run_id = self.start(name, kind, tags, parent)
            try:
                yield run_id
            except BaseException:
                with suppress(Exception):
                    self._end(run_id, "FAILED")
                raise
            self._end(run_id, "FINISHED")

    def log_report(
        self, name: str, kind: str, tags: Mapping[str, Any], metrics: Mapping[str, float], folder: Path
    ) -> str:
        """A run that holds a comparison, a verdict or a calibration, with the files in `folder`. Returns its id."""
        with self.run(name, kind, tags) as run_id:
            self.log(run_id, tags, metrics)
            self.client.log_artifacts(run_id, str(folder))
        return run_id

    @cached_property
    def git_commit(self) -> str:
        try:
            found = subprocess.run(["git", "rev-parse", "HEAD"], cwd=workspace.root(), capture_output=True, text=True)
        except FileNotFoundError:
            return "none"
        return "none" if found.returncode else found.stdout.strip()

    def _end(self, run_id: str, status: str) -> None:
        # The client's set_terminated prints links to the server for every run.
        self.client._tracking_client.store.update_run_info(
            run_id, RunStatus.from_string(status), int(time.time() * 1000), None
        )

    def _close_abandoned_runs(self) -> None:
        """Those that a killed process on this host left running."""
        for run in self.client.search_runs([self.experiment_id], "attributes.status = 'RUNNING'"):
            host, _, pid = run.data.tags.get(_WRITER, "").rpartition(":")
            if host == platform.node() and not psutil.pid_exists(int(pid)):
                self._end(run.info.run_id, "KILLED")


def attach(run_id: str, file: Path) -> None:
    store = Store()
    with store.reporting_errors():
        store.client.log_artifact(run_id, str(file))
