"""`init` and `ui`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer


def init(folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path()) -> None:
    """Make a workspace with the notebooks, experiments and sample data. Nothing is overwritten."""
    from rag_lab import workspace

    typer.echo(f"Wrote {len(workspace.create(folder))} files to {folder}. There, try:")
    typer.echo("  rag-lab sweep experiments/retrieval.yaml\n  jupyter lab notebooks")


def ui(port: int = 5000) -> None:
    """Open the MLflow UI on this workspace."""
    from rag_lab import workspace
    from rag_lab.tracking.store import Store

    store = Store()
    if store.is_served:
        typer.echo(f"The runs are on your tracking server: open {workspace.without_secrets(store.uri)}")
        return
    typer.echo(f"MLflow is starting at http://127.0.0.1:{port}. Ctrl-C stops it.")
    os.chdir(workspace.root())
    # The address travels in the environment, where other users of the machine cannot read its password.
    # Job workers are not needed here, and would take over a gigabyte.
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **os.environ, "MLFLOW_BACKEND_STORE_URI": store.uri}
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execve(sys.executable, [*command, "--uvicorn-opts", "--no-access-log"], environment)
