"""MLflow runs, as the rest of the package writes them. A partial one never looks finished."""

import json
import math
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from rag_lab import workspace
from rag_lab.tracking import relay

KIND = "rag_lab.kind"


def mlflow_name(name: str) -> str:
    """One illegal character would reject a whole batch."""
    return re.sub(r"[^\w. -]", "_", name.replace("@", "_at_"))[:250]


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {mlflow_name(key): "none" if value is None else str(value)[:6000] for key, value in values.items()}


class RunWriter:
    """Writes runs into one experiment. Building it checks the store."""

    def __init__(self, experiment: str) -> None:
        self.clerk = relay.clerk()
        self.clerk.open(experiment)

    @contextmanager
    def run(self, name: str, kind: str, tags: Mapping[str, Any], parent: str | None = None) -> Iterator[str]:
        """Yields the run's id. It is marked as finished only if the block is."""
        run_id = self.clerk.start(name[:250], _texts({**tags, KIND: kind, "git_commit": self.git_commit}), parent)
        try:
            yield run_id
        except BaseException:
            with suppress(Exception):
                self.clerk.end(run_id, "FAILED")
            raise
        self.clerk.end(run_id, "FINISHED")

    def log(self, run_id: str, params: Mapping[str, Any], metrics: Mapping[str, Any], table: str | None = None) -> None:
        """An absent value is left out: MLflow would sort a NaN as a number. `table` names an artifact for the UI."""
        numbers = {mlflow_name(key): float(value) for key, value in metrics.items() if math.isfinite(value)}
        tags = {"mlflow.loggedArtifacts": json.dumps([{"path": table, "type": "table"}])} if table else {}
        self.clerk.log(run_id, _texts(params), numbers, tags)

    def log_report(
        self, name: str, kind: str, tags: Mapping[str, Any], metrics: Mapping[str, float], folder: Path
    ) -> str:
        """A run that holds a comparison or a calibration, with the files in `folder`. Returns its id."""
        with self.run(name, kind, tags) as run_id:
            self.log(run_id, tags, metrics)
            self.clerk.upload(run_id, folder)
        return run_id

    @cached_property
    def git_commit(self) -> str:
        try:
            found = subprocess.run(["git", "rev-parse", "HEAD"], cwd=workspace.root(), capture_output=True, text=True)
        except FileNotFoundError:
            return "none"
        return "none" if found.returncode else found.stdout.strip()
