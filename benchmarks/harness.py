"""Timing whole processes, as a user would wait for them."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).parent.parent
RAG_LAB = [sys.executable, "-m", "rag_lab"]


@dataclass
class Measured:
    seconds: float
    megabytes: float
    """The peak of all its processes together."""
    output: str

    def __str__(self):
        return f"{self.seconds:6.1f} s {self.megabytes:6.0f} MB"


def timed(*command, cwd=REPOSITORY, statuses=(0,)):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=output, stderr=errors, env=environment)
        while process.poll() is None:
            with suppress(psutil.Error):
                top = psutil.Process(process.pid)
                peak = max(peak, sum(each.memory_info().rss for each in [top, *top.children(recursive=True)]))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - start
        output.seek(0), errors.seek(0)
        if process.returncode not in statuses:
            sys.exit(f"{command} failed:\n{errors.read()[-3000:]}")
        return Measured(seconds, peak / 2**20, output.read())


@contextmanager
def new_workspace():
    """An empty workspace: no MLflow database and no cache."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RAG_LAB_HOME"] = folder
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        yield Path(folder)


def sweep(home, **keys):
    """`rag-lab sweep`, with its notebook, report and MLflow runs. The results are in home/out."""
    (home / "benchmark.yaml").write_text(json.dumps(keys, default=str))
    return timed(*RAG_LAB, "sweep", home / "benchmark.yaml", "--out", home / "out", cwd=home)
