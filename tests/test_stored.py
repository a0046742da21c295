"""What a release stored must open in every later one. Add a folder for a new format; never rewrite an old one."""

import sqlite3
from contextlib import closing
from pathlib import Path

import rag_lab
from rag_lab.datasets.cases import read_cases

FORMAT_1 = Path(__file__).parent / "stored/format-1"


def test_a_test_set():
    leave, dog = read_cases(FORMAT_1 / "questions.jsonl")
    assert (leave.id, leave.references, leave.evidence[0].quote) == ("0001", ("20日",), "休暇は20日です。")
    assert not dog.answerable


def test_results_which_are_also_the_form_of_runs_baselines_and_label_sheets():
    result = rag_lab.load(FORMAT_1 / "results")
    assert result.summary.loc[0, ["k", "exact_match", "numeric_accuracy"]].tolist() == [1, 0.5, 0.5]
    assert list(result.cases["case_id"]) == ["0001", "0002"]
    assert "Lunch is £4." in result.diagnose().show("0002")._repr_html_()


def test_monitor_records(home):
    (home / ".rag_lab/monitor").mkdir(parents=True)
    with closing(sqlite3.connect(home / ".rag_lab/monitor/production.db")) as database:
        database.executescript((FORMAT_1 / "monitor.sql").read_text(encoding="utf-8"))
    with rag_lab.Monitor(metrics=["numeric_accuracy"], traces=False, retention_days=36_500) as monitor:
        stats = monitor.stats()
    assert (stats.count, stats.mean) == (2, 0.5)
