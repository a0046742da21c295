import shutil
import socket
import subprocess
import sys

import pytest

import rag_lab
from rag_lab.tracking.runs import RunWriter
from rag_lab.tracking.store import Store
from tests.samples import GENERATOR, handbook

PAID = handbook(sample=2, settings={"model": GENERATOR}, metrics=["answer_f1"])
OPEN_A_RUN = "import rag_lab.tracking.runs as r; print(r.RunWriter('test').clerk.start('run', {}, None))"


def test_processes_that_start_at_once_all_log_and_their_abandoned_runs_are_closed():
    processes = [
        subprocess.Popen([sys.executable, "-c", OPEN_A_RUN], stdout=subprocess.PIPE, text=True) for _ in range(4)
    ]
    run_ids = [process.communicate()[0].strip() for process in processes]
    assert [process.returncode for process in processes] == [0] * 4
    alive = RunWriter("test").clerk.start("run", {}, None)
    RunWriter("test")
    statuses = [Store().client.get_run(run_id).info.status for run_id in [*run_ids, alive]]
    assert statuses == ["KILLED"] * 4 + ["RUNNING"]


def test_a_deleted_experiment_is_named_before_any_spending(api, mlflow_client):
    mlflow_client.delete_experiment(Store().experiment_id("test"))
    with pytest.raises(rag_lab.InputError, match="'test' was deleted"):
        rag_lab.sweep(PAID)
    assert api.requests() == 0


def test_an_unreachable_server_is_named_before_any_spending_without_its_password(api, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(rag_lab.MeasurementError, match="Cannot use the MLflow store") as raised:
            rag_lab.sweep(PAID)
    assert api.requests() == 0 and "hunter2" not in str(raised.value)


def test_a_moved_workspace_keeps_its_runs_and_its_cache(api, mlflow_client, home, monkeypatch):
    before = rag_lab.sweep(PAID)
    moved = home.with_name("移動した 100% folder")
    shutil.move(home, moved)
    monkeypatch.setenv("RAG_LAB_HOME", str(moved))
    api.configure()
    assert list(rag_lab.load(before.run_id).cases["answer"]) == list(rag_lab.sweep(PAID).cases["answer"])
    assert api.requests() == 0 and not home.exists()


def test_results_are_kept_when_the_store_fails_after_the_work(mlflow_client, home):
    def pipeline(question):
        (home / ".rag_lab/artifacts").write_text("a file where the folder should be")
        return "An answer."

    with pytest.raises(rag_lab.MeasurementError, match="The scores are in"):
        rag_lab.evaluate(pipeline, [{"question": "Q?"}], ["abstained"], name="test", out="kept")
    assert list(rag_lab.load("kept").cases["answer"]) == ["An answer."]
    assert [run.info.status for run in mlflow_client.search_runs([Store().experiment_id("test")])] == ["FAILED"]
