import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag_lab.analysis.gate.checks import run_checks
from rag_lab.analysis.gate.report import GateReport
from rag_lab.analysis.goals import GateRules
from rag_lab.analysis.results import Usage
from tests.analysis.made_results import FAILED, made_results, made_run


def one(scores, judge="local", **fields):
    scores = scores if isinstance(scores, dict) else {"faithfulness": scores}
    return made_results(made_run("run", scores, **fields), judge=judge)


def gate(results, against=None, **rules):
    return GateReport(tuple(run_checks(results, GateRules(**rules), against)), results)


@pytest.mark.parametrize(
    ("scores", "floor", "status"),
    [
        ([0.7, 0.7, 0.7], 0.7, 0),
        ([0.7, 0.7, 0.69], 0.7, 1),
        ([1] * 40 + [FAILED] * 10, 0.8, 0),
        ([1] * 40 + [FAILED] * 10, 0.85, 3),
        ([0] * 40 + [FAILED] * 10, 0.5, 1),
        ([None] * 5, 0, 3),
        ([FAILED] * 5, 0, 3),
    ],
)
def test_a_floor(scores, floor, status):
    assert gate(one(scores), at_least={"faithfulness": floor}).exit_status == status


def test_a_near_miss_shows_the_digits_that_differ():
    assert "0.7196 on 3 questions, under the floor of 0.72." in repr(
        gate(one([0.7196] * 3), at_least={"faithfulness": 0.72})
    )


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from([0, 0.5, 1]), st.booleans()), min_size=2, max_size=15), st.floats(0, 1))
def test_failed_scores_never_change_a_verdict_only_withhold_it(scores, limit):
    whole, holed = one([value for value, _ in scores]), one([FAILED if lost else value for value, lost in scores])
    baseline = one([0.9] * len(scores))
    for rules in ({"at_least": {"faithfulness": limit}}, {"against": baseline, "max_drop": limit}):
        assert gate(holed, **rules).exit_status in (3, gate(whole, **rules).exit_status)


def test_refusing_does_not_pass():
    refusing = one({"faithfulness": [1, None] * 10, "answered": [1, 0] * 10})
    report = gate(refusing, at_least={"faithfulness": 0.8})
    assert (report.exit_status, report.checks[0].value) == (1, 0.5)
    baseline = one({"faithfulness": [1] * 20, "answered": [1] * 20})
    assert [check.status for check in gate(refusing, baseline).checks] == ["failed", "failed"]


def test_ceilings():
    timed = one([1] * 20, latency=np.arange(20) / 10)
    assert [gate(timed, at_most={"latency_p95": limit}).exit_status for limit in (2, 1.5)] == [0, 1]
    assert gate(one([1], answering=Usage(cost_usd=None)), at_most={"cost_usd": 9}).exit_status == 3
    timed_out = one([1] * 10, latency=[0.1] * 8 + [np.nan] * 2, failure=[None] * 8 + ["timed out"] * 2)
    assert [gate(timed_out, at_most={name: 1}).exit_status for name in ("latency_p50", "latency_p95")] == [0, 3]


@pytest.mark.parametrize(
    ("scores", "max_drop", "status"),
    [
        ([1] * 20, 0, 0),
        ([0] * 2 + [1] * 18, None, 0),
        ([0] * 2 + [1] * 18, 0.1, 0),
        ([0] * 2 + [1] * 18, {"faithfulness": 0.05}, 1),
        ([0.95] * 20, 0.1, 1),
        ([FAILED] + [1] * 19, 0.1, 0),
        ([FAILED] * 3 + [1] * 17, 0.1, 3),
        ([None] * 20, None, 3),
        ([None] * 19 + [1], 0.05, 3),
        ([None] * 9 + [1] * 11, 0.05, 0),
    ],
)
def test_regression_of_a_sample_against_a_full_baseline(scores, max_drop, status):
    assert gate(one(scores), one([1] * 60), max_drop=max_drop).exit_status == status


@pytest.mark.parametrize(
    ("baseline", "reason"),
    [
        (one([1] * 4, judge="other"), "different judges"),
        (one([1] * 4, question=["Question 0?", "b", "c", "d"]), "Only 1 of 4"),
        (one({"hit@1": [1] * 4}), "shares no metric"),
    ],
)
def test_an_unusable_baseline_is_no_pass(baseline, reason):
    report = gate(one([1] * 4), baseline)
    assert report.exit_status == 3
    assert reason in report.checks[0].reason


def test_the_report_holds_what_a_script_reads(tmp_path):
    scores = {"faithfulness": [1, None], "answer_relevancy": [0.8, 0.2], "context_precision": [0, 0.6]}
    report = gate(one(scores | {"hit@1": [None, None]}), at_least={"overall": 0.72})
    report.save(tmp_path / "eval_report.json")
    saved = json.loads((tmp_path / "eval_report.json").read_text())
    assert not report
    assert (saved["passed"], saved["sample_count"], saved["faithfulness"], saved["hit@1"]) == (False, 2, 1, None)
    assert saved["overall_score"] == pytest.approx(0.6)
    assert saved["checks"][0]["reason"] == "overall is 0.600 on 2 questions, under the floor of 0.720."
    assert "| failed | overall is 0.600" in (tmp_path / "eval_report.md").read_text()


def test_every_run_of_a_grid_must_pass():
    results = made_results(made_run("k=1", {"hit@1": [1, 0]}), made_run("k=3", {"hit@1": [1, 1]}))
    report = gate(results, at_least={"hit@1": 0.9})
    assert (report.exit_status, report.to_dict()["hit@1"]) == (1, 0.5)
    assert "k=1: hit@1 is 0.500" in repr(report)


def test_users_text_stays_text_in_the_comment():
    text = GateReport(error="@team <img src=x> [a](b)\n# c | d").markdown()
    assert "@\u200bteam \\<img src=x\\> \\[a\\](b) #\u200b c \\| d" in text
