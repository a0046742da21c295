"""Where the runs are kept: MLFLOW_TRACKING_URI, or the workspace's SQLite file."""

from pathlib import Path

from rag_lab import workspace


def tracking_uri() -> str:
    return workspace.variable("MLFLOW_TRACKING_URI") or sqlite_uri(workspace.root() / "mlflow.db")


def sqlite_uri(database: Path) -> str:
    return f"sqlite:///{database.as_posix().replace('%', '%25').replace('?', '%3F')}"
