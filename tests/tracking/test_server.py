import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import rag_lab
from rag_lab.tracking.store import Store
from tests.samples import handbook
from tests.servers import free_port, serving

INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


@pytest.fixture
def postgresql():
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        subprocess.run([INITDB, "-U", "lab", "-E", "UTF8", "--no-sync", "data"], cwd=folder, check=True, **user)
        port = free_port()
        postgres = [Path(INITDB).with_name("postgres"), "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", ""]
        with serving(postgres, port, cwd=folder, **user):
            yield f"postgresql+psycopg://lab@127.0.0.1:{port}/postgres"


@pytest.mark.skipif(not INITDB, reason="PostgreSQL is not installed")
def test_a_team_server_on_postgresql_gets_the_runs_files_and_traces(postgresql, home, tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    server = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--backend-store-uri",
        postgresql,
        "--workers",
        1,
        "--port",
        port,
    ]
    with serving([*server, "--artifacts-destination", tmp_path / "artifacts"], port, cwd=tmp_path) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        result = rag_lab.sweep(
            handbook("ja", sample=4, settings={"model": "extractive"}, grid={"k": [1, 2]}, metrics=["mrr@5"])
        )
        client = Store().client
        (run,) = client.search_runs([client.get_experiment_by_name("test").experiment_id], "tags.k = '2'")
        assert run.data.metrics["mrr_at_5"] == result.summary["mrr@5"][1]
        assert list(rag_lab.load(result.run_id).cases["answer"]) == list(result.cases["answer"])
        traces = client.search_traces(locations=[run.info.experiment_id], run_id=run.info.run_id)
        assert len(traces[0].data.spans) == 3 and traces[0].info.assessments
    assert not (home / "mlflow.db").exists()
