import json
import sys

import pytest
import yaml

import rag_lab
from rag_lab import InputError, workspace
from rag_lab.cli import main

KEYLESS = "experiments/gate.yaml"
GEMINI = "experiments/gate-gemini.yaml"


@pytest.fixture
def command(home, monkeypatch):
    """Runs `rag-lab gate`, and returns its exit status and report."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rag-lab", "gate", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        report = json.loads((home / "eval_report.json").read_text())
        assert (report["exit_status"], report["passed"]) == (stop.value.code, stop.value.code == 0)
        assert report["status"] in (home / "eval_report.md").read_text()
        return stop.value.code, report

    return run


def test_a_saved_baseline_pairs_with_a_sample_and_catches_a_regression(command, home):
    status, report = command(KEYLESS, "--save-baseline", "base")
    assert (status, report["sample_count"]) == (0, 60)
    assert sum(file.stat().st_size for file in (home / "base").iterdir()) < 60_000

    sampled = (KEYLESS, "--baseline", "base", "--set", "sample=20", "--set", "gate.at_least={}")
    status, report = command(*sampled, "--set", "gate.max_drop=0")
    assert (status, report["sample_count"]) == (0, 20)
    assert {check["value"] for check in report["checks"] if check["kind"] == "baseline"} == {0}

    status, report = command(*sampled, "--set", "gate.max_drop={recall@5: 0.1}", "--set", "chunk_size=40")
    assert status == 1
    assert "recall@5" in [check["metric"] for check in report["checks"] if not check["passed"]]

    good = (home / "base/cases.parquet").read_bytes()
    assert command(KEYLESS, "--save-baseline", "base", "--set", "chunk_size=40")[0] == 1
    assert (home / "base/cases.parquet").read_bytes() == good


def test_what_needs_passages_refuses_a_baseline(command, api, home):
    (home / "own.csv").write_text("asked,reference\nHow much leave do I get?,27 days\nWho approves travel?,A manager\n")
    own = ("--set", "questions=own.csv", "--column", "question=asked", "--set", "gate.at_least={}")
    assert command(KEYLESS, *own, "--save-baseline", "base", "--out", "whole")[0] == 0
    assert rag_lab.compare("base", "whole").questions == 2
    for use in (
        lambda: rag_lab.compare("base", "whole", judge_model="openai:judge"),
        lambda: rag_lab.label("base", metric="answer_f1"),
        lambda: rag_lab.load("base").diagnose().show(),
    ):
        with pytest.raises(InputError, match="without their passages"):
            use()


def test_overall_failed_scores_and_a_refusing_provider(command, api):
    small = (GEMINI, "--set", "sample=4", "--set", "metrics=[recall@5]")
    status, report = command(*small, "--threshold", "0")
    parts = [report[name] for name in ("faithfulness", "answer_relevancy", "context_precision")]
    assert status == 0
    assert report["overall_score"] == pytest.approx(sum(parts) / 3)

    api.configure()
    assert command(*small, "--threshold", str(report["overall_score"] + 0.01))[0] == 1
    assert api.stats()["requests.answer"] == 4  # the latency ceiling is timed afresh

    api.configure(fault="prose", match="statements")
    status, report = command(*small, "--threshold", "0", "--fresh")
    assert (status, report["overall_score"]) == (3, None)

    api.configure(fault="bad_key")
    status, report = command(*small, "--fresh")
    assert status == 3
    assert "key" in report["error"]


def test_bad_input_replaces_an_earlier_pass(command, home):
    (home / "eval_report.json").write_text('{"passed": true}')
    status, report = command("missing.yaml")
    assert status == 2
    assert "missing.yaml" in report["error"]


@pytest.mark.parametrize(
    ("overrides", "options", "message"),
    [
        ({"gate": {"at_least": {}, "at_most": {}}}, {}, "nothing to check"),
        ({"gate.at_least": {"faithfullness": 1}}, {}, "Did you mean 'faithfulness'"),
        ({"gate.at_most": {"latency": 1}}, {}, "latency_p95"),
        ({"gate.max_drop": {"abstained": 0.1}}, {}, "not a metric that can drop"),
        ({}, {"baseline": "nowhere"}, "holds no results"),
        ({}, {"baseline": "base", "out": "base"}, "would overwrite"),
        ({}, {"output": "report.md"}, "such as eval_report.json"),
        ({}, {"threshold": float("nan")}, "finite"),
    ],
)
def test_bad_rules_are_refused_before_any_request(api, overrides, options, message):
    with pytest.raises(InputError, match=message):
        rag_lab.gate(GEMINI, overrides, **options)
    assert api.requests() == 0


def test_a_baseline_from_another_judge_is_refused_before_any_request(api):
    rag_lab.gate(GEMINI, {"sample": 2}, save_baseline="base")
    api.configure()
    with pytest.raises(InputError, match="different judges"):
        rag_lab.gate(GEMINI, {"judge.method": "single_pass"}, baseline="base")
    assert api.requests() == 0


def test_one_call_gates_a_users_own_pipeline():
    experiment = {
        "pipeline": lambda: lambda question: {"answer": "four", "contexts": []},
        "questions": [{"question": "2 + 2?", "reference": "four"}, {"question": "2 + 3?", "reference": "five"}],
        "gate": {"at_least": {"exact_match": 0.6}},
    }
    with pytest.raises(AssertionError, match=r"exact_match is 0\.500 on 2 questions, under the floor of 0\.600"):
        rag_lab.gate(experiment).require()


def test_init_writes_a_workflow_with_least_permissions_and_no_expression_in_a_script(home):
    workspace.create(home)
    workflow = yaml.safe_load((home / ".github/workflows/rag-gate.yml").read_text())
    jobs = workflow["jobs"]
    assert workflow["permissions"] == {}
    assert [job["permissions"] for job in jobs.values()] == [{"contents": "read"}, {"pull-requests": "write"}]
    assert not any("${{" in step.get("run", "") for job in jobs.values() for step in job["steps"])
    assert all((home / path).exists() for path in workflow["env"].values())
    assert ".env" in (home / ".gitignore").read_text().split()
