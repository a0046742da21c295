import json
import os
import signal
import subprocess
import sys
import time
from functools import partial

import nbformat
import pandas as pd
import pytest
import yaml
from papermill import inspect_notebook

import rag_lab
from rag_lab import workspace
from tests.fake_api import KEY
from tests.samples import COMMAND, GENERATOR, JUDGE, command, handbook

pytestmark = pytest.mark.usefixtures("mlflow_client")


def write(home, **keys):
    (home / "x.yaml").write_text(yaml.safe_dump(handbook(**keys)))
    return "x.yaml"


def test_sweep_executes_the_notebook_and_attaches_it(mlflow_client, home):
    out = home / "結果 {1}"
    done = command(
        "sweep", "experiments/japanese.yaml", "--set", "k=[1,3]", "--set", "chunk_size=[100,200]", "--out", out
    )
    assert done.returncode == 0, done.stderr
    assert all(text in done.stdout for text in ("4 runs on 60 questions", "is a baseline", "report.html", "rag-lab ui"))
    assert "Warning" not in done.stderr and len(pd.read_csv(out / "summary.csv")) == 4
    outputs = [output for cell in nbformat.read(out / "sweep.ipynb", 4).cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    parent = json.loads((out / "study.json").read_bytes())["run_id"]
    assert "sweep.ipynb" in [each.path for each in mlflow_client.list_artifacts(parent)]

    executed = (out / "sweep.ipynb").read_bytes()
    assert command("sweep", "experiments/japanese.yaml", "--set", "chunk_sise=1", "--out", out).returncode == 2
    assert [file.read_bytes() for file in out.glob("*.ipynb")] == [executed]
    rag_lab.evaluate("experiments/japanese.yaml", out=out)
    assert [file.name for file in (out / "figures").iterdir()] == ["scores.png"]


def test_out_never_overwrites_the_notebook_itself(home):
    workspace.create(home)
    assert "holds the notebook itself" in command("sweep", "experiments/retrieval.yaml", "--out", "notebooks").stderr


@pytest.mark.parametrize("path", sorted((workspace.TEMPLATE / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_papermill_sees_every_parameter(path):
    (cell,) = (each for each in nbformat.read(path, 4).cells if "parameters" in each.metadata.get("tags", ()))
    exec(cell.source, {}, declared := {})
    assert list(inspect_notebook(path)) == list(declared)


def test_sweeps_that_start_at_once_in_one_folder_all_finish(home):
    arguments = [*COMMAND, "sweep", write(home, metrics=["recall@5"]), "--out"]
    sweeps = [subprocess.Popen([*arguments, f"out-{n}"], stderr=subprocess.PIPE, text=True) for n in range(3)]
    assert [("Traceback" in each.communicate()[1], each.returncode) for each in sweeps] == [(False, 0)] * 3
    assert (home / "out-2/summary.csv").read_bytes().startswith(b"run_id,")


def test_a_sweep_of_variants_ends_with_their_comparison(home):
    file = write(home, variants={"narrow": {"k": 1}, "wide": {"k": 10}}, metrics=["recall@k"])
    done = command("sweep", file, "--out", "out")
    assert "recall@k is better; context size is worse." in done.stdout
    assert "recall@k is better" in (home / "out/report.html").read_text(encoding="utf-8")


def test_exit_statuses_survive_papermill_without_a_traceback_or_the_key(api, home):
    typo = command("sweep", write(home, settings={"chunk_sise": 512}))
    api.configure(fault="bad_key")
    refused = command("sweep", write(home, settings={"model": GENERATOR}, metrics=["answer_f1"]), "--out", "out")
    assert (typo.returncode, refused.returncode) == (2, 3)
    assert "Did you mean 'chunk_size'" in typo.stderr and "Check GOOGLE_API_KEY" in refused.stderr
    assert "Traceback" not in typo.stderr + refused.stderr
    assert KEY not in refused.stderr + (home / "out/sweep.unfinished.ipynb").read_text()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_sweep_resumes_and_repeats_only_the_requests_in_flight(api, mlflow_client, home, stop):
    file = write(home, settings={"model": GENERATOR}, metrics=["answer_f1"], limits={"concurrency": 4})
    api.configure(latency=0.3)
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore Ctrl-C
    process = subprocess.Popen(
        [*COMMAND, "sweep", file], process_group=0, preexec_fn=heed, stderr=subprocess.PIPE, text=True
    )
    while api.requests() < 30 and process.poll() is None:
        time.sleep(0.02)
    os.killpg(process.pid, stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode not in (0, 1)
    first = api.requests()
    api.configure()
    assert command("sweep", file).returncode == 0
    assert first < 60 <= first + api.requests() <= 64
    runs = mlflow_client.search_runs([mlflow_client.get_experiment_by_name("test").experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 2


def test_score_takes_any_columns_and_exits_3_when_nothing_could_be_scored(api, home):
    (home / "a.csv").write_text("お題,返事,contexts\n休暇は？,休暇は20日です。,休暇は20日です。\n", encoding="cp932")
    arguments = ["score", "a.csv", "--column", "question=お題", "--column", "answer=返事", "--judge-model", JUDGE]
    api.configure(fault="prose")
    done = command(*arguments, "--metrics", "numeric_accuracy,judge_score", "--set", "k=4", "--out", "out")
    assert done.returncode == 3 and "judge_score could not be measured" in done.stderr
    assert pd.read_csv(home / "out/summary.csv").loc[0, ["numeric_accuracy", "k", "judge_score_failed"]].tolist() == [
        1,
        4,
        1,
    ]


def papermill(notebook, *arguments):
    path = workspace.TEMPLATE / f"notebooks/{notebook}.ipynb"
    return subprocess.run(
        [sys.executable, "-m", "papermill", path, "out.ipynb", *arguments], capture_output=True, text=True
    )


def test_papermill_logs_one_run_and_refuses_a_mistyped_parameter(mlflow_client):
    assert "Did you mean 'chunk_size'" in papermill("evaluate", "-p", "chunk_sise", "512").stderr
    assert papermill("evaluate", "-p", "chunk_size", "512", "-p", "k", "5", "-p", "fresh", "false").returncode == 0
    (run,) = mlflow_client.search_runs([each.experiment_id for each in mlflow_client.search_experiments()])
    assert (run.data.tags["chunk_size"], run.data.tags["k"], run.data.tags["model"]) == ("512", "5", "none")


@pytest.mark.parametrize("notebook", ["sweep", "score"])
def test_notebooks_run_with_their_defaults(mlflow_client, notebook):
    assert papermill(notebook).returncode == 0
    assert mlflow_client.search_runs([each.experiment_id for each in mlflow_client.search_experiments()])


def test_init_makes_a_workspace_and_overwrites_nothing(home):
    (home / "new/experiments").mkdir(parents=True)
    (home / "new/experiments/retrieval.yaml").write_text("mine")
    assert command("init", "new").returncode == 0
    assert (home / "new/experiments/retrieval.yaml").read_text() == "mine"
    assert all(
        (home / "new" / path).exists() for path in ("notebooks/sweep.ipynb", "data/handbook-ja/docs", ".gitignore")
    )
