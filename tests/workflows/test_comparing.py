import json
import subprocess
import sys

import pandas as pd
import pytest

import rag_lab
from rag_lab.cli.notebook import execute
from rag_lab.tracking.store import Store

RETRIEVAL = "experiments/retrieval.yaml"


def test_runs_by_result_name_id_and_folder_and_whole_sweeps(home):
    grid = {"chunk_size": [40, 400], "k": 5}
    first = rag_lab.sweep(RETRIEVAL, grid, out="first")
    small, large = first.runs
    means = first.summary["recall@5"]

    comparison = rag_lab.compare(small.name, large.run_id, out="out")
    recall = pd.read_csv(home / "out/comparison.csv").set_index("metric").loc["recall@5"]
    assert recall[["before", "after", "difference"]].tolist() == pytest.approx([*means, means[1] - means[0]])
    assert recall["verdict"] == "better"
    assert comparison.matches[0].differences == {"chunk_size": (40, 400)}
    assert rag_lab.compare(first).table["difference"].equals(comparison.table["difference"])

    client, run_id = Store().client, json.loads((home / "out/comparison.json").read_bytes())["run_id"]
    assert client.get_run(run_id).data.metrics["recall_at_5_difference"] == pytest.approx(recall["difference"])
    assert {file.path for file in client.list_artifacts(run_id)} == {"comparison.csv", "forest.png", "report.html"}
    four, logged = (
        {"chunk_size": "40 → 400", "k": "5", "prompt_version": "none", "model": "none"},
        client.get_run(run_id),
    )
    assert four.items() <= logged.data.tags.items() and four.items() <= logged.data.params.items()

    second = rag_lab.sweep(RETRIEVAL, grid | {"chunker": "fixed"})
    table = rag_lab.compare("first", second, "recall@5").table.query("metric == 'recall@5'")
    assert table["runs"].tolist() == [small.name, large.name]
    assert table["difference"].tolist() == pytest.approx((second.summary["recall@5"] - means).tolist())

    done = subprocess.run(
        [sys.executable, "-m", "rag_lab", "compare", small.run_id, large.run_id, "--out", "command"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert comparison.sentence in done.stdout
    assert (home / "command/compare.ipynb").exists()


def test_the_notebook_runs_with_its_defaults(home):
    execute("compare", {}, home)
    assert "chunk_size: 100 -> 400" in (home / "compare.ipynb").read_text(encoding="utf-8")
