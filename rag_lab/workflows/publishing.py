"""Keeping a comparison or a calibration: its files in a folder, and in an MLflow run."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rag_lab import workspace
from rag_lab.datasets.tables import write_table
from rag_lab.tracking.runs import RunWriter


def publish(
    writer: RunWriter,
    name: str,
    kind: str,
    tags: Mapping[str, Any],
    numbers: Mapping[str, float],
    files: Mapping[str, Any],
    folder: Path,
) -> str:
    """Each of `files` is text, bytes or a table's rows. Returns the run's id."""
    with tempfile.TemporaryDirectory() as scratch:  # `folder` may hold other files, which do not belong in MLflow
        for file, content in files.items():
            made = Path(scratch, file)
            if isinstance(content, str | bytes):
                made.write_bytes(content.encode() if isinstance(content, str) else content)
            else:
                write_table(content, made)
            with workspace.replacing(folder / file) as path:
                shutil.copyfile(made, path)
        return writer.log_report(name, kind, tags, numbers, Path(scratch))
