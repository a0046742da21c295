"""Opening the MLflow store. No global state is touched."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import requests
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from rag_lab import workspace
from rag_lab.errors import InputError, MeasurementError
from rag_lab.tracking.location import sqlite_uri, tracking_uri

_ARTIFACTS = "/.rag_lab/artifacts"


class Store:
    def __init__(self) -> None:
        self.uri = tracking_uri()
        self.is_served = self.uri.startswith(("http", "databricks"))
        with self.reporting_errors():
            if self.uri.startswith("http"):
                requests.get(f"{self.uri.rstrip('/')}/health", timeout=10)  # MLflow itself would retry for minutes
            if self.is_served:
                self.client = MlflowClient(self.uri)
                return
            with FileLock(workspace.state("mlflow.lock")):
                if self.uri == sqlite_uri(database := workspace.root() / "mlflow.db"):
                    _create_if_missing(database)
                    _follow_move(database)
                self.client = MlflowClient(self.uri)

    def experiment_id(self, name: str, tags: dict[str, str] | None = None) -> str:
        with self.reporting_errors(), FileLock(workspace.state("mlflow.lock")):
            found = self.client.get_experiment_by_name(name)
            if found is None:
                return self.client.create_experiment(name, None if self.is_served else _artifact_root(), tags)
        if found.lifecycle_stage != "active":
            raise InputError(
                f"The MLflow experiment '{name}' was deleted. Bring it back with `mlflow experiments restore -x "
                f"{found.experiment_id}` in the workspace or, if an experiment file names it, choose another `name`."
            )
        return str(found.experiment_id)

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ModuleNotFoundError) as error:
            message = f"Cannot use the MLflow store at {self.uri}: {str(error).splitlines()[0][:300]}."
            raise MeasurementError(
                f"{workspace.without_secrets(message)} Mend that (or MLFLOW_TRACKING_URI) and run the same command "
                "again: finished model calls are kept."
            ) from None


def _artifact_root() -> str:
    return workspace.root().as_uri().rstrip("/") + _ARTIFACTS


def _create_if_missing(database: Path) -> None:
    """Made aside and moved into place: a migration that is killed half-way leaves a file that never opens."""
    if database.exists():
        return
    import sqlalchemy
    from mlflow.store.db.utils import _initialize_tables

    with workspace.replacing(database) as scratch, _quiet("mlflow.store.db.utils"):
        engine = sqlalchemy.create_engine(sqlite_uri(scratch))
        sqlalchemy.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=OFF"))
        _initialize_tables(engine)  # type: ignore[no-untyped-call]
        engine.dispose()


def _follow_move(database: Path) -> None:
    """MLflow stores absolute paths to artifacts, which a moved or copied workspace must rewrite."""
    values = {"marker": _ARTIFACTS, "root": _artifact_root()}
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
            stale = f"instr({column}, :marker) AND instr({column}, :root) != 1"
            if connection.execute(f"SELECT 1 FROM {table} WHERE {stale}", values).fetchone():
                rest = f"substr({column}, instr({column}, :marker) + length(:marker))"
                connection.execute(f"UPDATE {table} SET {column} = :root || {rest} WHERE {stale}", values)


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before
