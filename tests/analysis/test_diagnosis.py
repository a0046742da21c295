import json

import numpy as np
import pandas as pd
import pytest

from rag_lab.analysis.diagnosis import TRY_NEXT, diagnose, worst_rows
from rag_lab.errors import InputError
from rag_lab.metrics.claims import split_claims
from tests.analysis.made_results import FAILED, made_results, made_run

SCORES = {"faithfulness": 1, "answer_f1": 1, "abstained": 0}
COLUMNS = {"evidence_rank": 1, "evidence_split": False, "answerable": True, "failure": None, "held_back": False}
COLUMNS |= {"answer": "It is 13 days.", "reference": "3 days"}
CASES = [
    (None, {}),
    (None, {"evidence_rank": 5}),
    (None, {"answerable": False, "abstained": 1, "evidence_rank": np.nan, "faithfulness": None}),
    (None, {"answer_f1": 0.2, "answer": "You may carry over 3 days of your leave."}),
    ("pipeline failed", {"failure": "timed out", "faithfulness": FAILED}),
    ("answered although unanswerable", {"answerable": False, "evidence_rank": np.nan}),
    ("split across chunks", {"evidence_rank": 7, "evidence_split": True}),
    ("ranked just below k", {"evidence_rank": 6, "abstained": 1}),
    ("evidence never retrieved", {"evidence_rank": np.inf, "faithfulness": 0, "answer_f1": 0}),
    ("refused despite the evidence", {"abstained": 1, "faithfulness": None, "answer_f1": 0}),
    ("refused an answerable question", {"abstained": 1, "evidence_rank": np.nan}),
    ("retrieved but unfaithful", {"faithfulness": 0.5}),
    ("faithful but wrong", {"answer_f1": 0.3}),
    ("wrong answer", {"answer_f1": 0, "faithfulness": None}),
    ("not scored", {"faithfulness": FAILED}),
]


def run_of(name, changes, **settings):
    scores, columns = (
        {key: [c.get(key, usual) for c in changes] for key, usual in d.items()} for d in (SCORES, COLUMNS)
    )
    return made_run(name, scores, settings=settings, **columns)


def test_each_bad_case_gets_the_first_cause_that_applies():
    diagnosis = diagnose(made_results(run_of("a", [changes for _, changes in CASES])))
    expected = {f"{at:04}": cause for at, (cause, _) in enumerate(CASES) if cause}
    assert dict(zip(diagnosis.cases["case_id"], diagnosis.cases["cause"], strict=True)) == expected
    assert set(expected.values()) == set(TRY_NEXT)


def test_an_answer_may_hold_any_of_the_references():
    columns = {"answer": "It is 27.", "reference": "twenty-seven days", "other_references": ['["27"]', '["28"]', None]}
    results = made_results(made_run("a", {"answer_f1": [0.2] * 3}, **columns))
    assert list(diagnose(results).cases["case_id"]) == ["0001", "0002"]


def test_part_marks_for_a_supported_paraphrase_are_not_unfaithfulness():
    def claims(*verdicts):
        return json.dumps([{"text": '"supported": false', "supported": each, "reason": ""} for each in verdicts])

    verdicts = [claims(True, True), claims(True), claims(True, False)]
    run = made_run("a", {"faithfulness": [0.9] * 3, "answer_f1": [1, 0, 1]}, faithfulness_claims=verdicts)
    causes = diagnose(made_results(run)).cases.set_index("case_id")["cause"]
    assert causes.to_dict() == {"0001": "faithful but wrong", "0002": "retrieved but unfaithful"}


@pytest.mark.parametrize(
    ("answer", "reference", "is_bad"),
    [
        ("Of the 13 days, 3 days carry over.", "3 days", False),
        ("年間１０日です。", "10日", False),
        ("It is 3.", "3", False),
        ("It is 2.5 days.", "5 days", True),
        ("It is 3,000.", "3", True),
    ],
)
def test_an_answer_that_holds_the_whole_reference_is_not_wrong(answer, reference, is_bad):
    results = made_results(run_of("a", [{"answer_f1": 0.2, "answer": answer, "reference": reference}]))
    assert len(diagnose(results).cases) == is_bad


def test_counts_follow_each_runs_k_and_leave_out_held_back_questions():
    changes = [{"evidence_rank": rank} for rank in (1, 3, 4, np.inf)] + [{"evidence_rank": 9, "held_back": True}]
    runs = [run_of(f"k={k}", changes, k=k) for k in (2, 5, None)]
    counts = diagnose(made_results(*runs)).counts
    assert counts[["run", "cause", "count", "share"]].to_numpy().tolist() == [
        ["k=2", "ranked just below k", 2, 0.5],
        ["k=2", "evidence never retrieved", 1, 0.25],
        ["k=5", "evidence never retrieved", 1, 0.25],
        ["k=None", "evidence never retrieved", 1, 0.25],
    ]
    assert "larger k" in counts["try_next"][0]


def test_the_worst_rows_are_bad_cases_lowest_first():
    changes = [{}, {"faithfulness": 0.5}, {"answer_f1": 0.6}, {"faithfulness": 0, "answer_f1": 0}]
    worst = worst_rows(made_results(run_of("a", changes)), "a", 3)
    assert list(worst["case_id"]) == ["0003", "0001", "0002"]
    assert list(worst["cause"].fillna("")) == ["retrieved but unfaithful"] * 2 + [""]


def test_a_run_without_faults_says_so():
    diagnosis = diagnose(made_results(run_of("a", [{}, {}])))
    assert "No question is bad" in diagnosis._repr_html_()
    assert diagnosis.cases.empty
    assert diagnosis.show().cause is None


@pytest.fixture
def diagnosis():
    evidence = [{"doc_id": "休暇.md", "quote": "年10日です。", "page": None, "places": [["休暇.md", 103, 110]]}]
    claims = [{"text": "10日です。", "supported": True, "reason": ""}]
    claims += [{"text": "<b>繰越</b>も可。", "supported": False, "reason": "no passage says so"}]
    passages = pd.DataFrame(
        {
            "passage_id": [7, 8, 9],
            "doc_id": ["休暇.md", "別.md", None],
            "start": [100, 100, None],
            "end": [113, 113, None],
            "page": None,
            "text": ["休暇は年10日です。申請制", "<script>alert(1)</script>", "外部: 年10日です。"],
        }
    )
    columns = {"answer": "10日です。<b>繰越</b>も可。", "passage_ids": [[8, 7, 9]], "evidence_rank": 2}
    columns |= {"evidence": json.dumps(evidence), "faithfulness_claims": json.dumps(claims)}
    return diagnose(made_results(made_run("k=3", {"faithfulness": [0.5]}, **columns), passages=passages))


def test_one_question_in_full_marks_evidence_and_unsupported_claims(diagnosis):
    case = diagnosis.show("0000", run="k=3")
    assert [passage.holds_evidence for passage in case.passages] == [False, True, True]
    page = case._repr_html_()
    assert "休暇は<mark>年10日です。</mark>申請制" in page
    assert '10日です。<span class="unsupported">&lt;b&gt;繰越&lt;/b&gt;も可。</span>' in page
    assert "<script>" not in page
    assert "休暇は[[年10日です。]]申請制" in repr(case)


@pytest.mark.parametrize(
    ("answer", "marked"),
    [
        ("You get leave [1]. You get **30 days** [2] of it [3].", "You get **30 days** [2] of it"),
        (
            "- You get a desk.\n- You get a [car](https://example.com/car) too.",
            "You get a [car](https://example.com/car) too",
        ),
        ("休暇は10日です[1]。休暇は**繰越**[2]もできます。", "休暇は**繰越**[2]もできます"),
    ],
)
def test_a_claim_is_marked_despite_citations_and_markdown(answer, marked):
    texts = [*split_claims(answer), "You get something that the answer never says."]
    claims = [{"text": text, "supported": not at, "reason": ""} for at, text in enumerate(texts)]
    run = made_run("a", {"faithfulness": [0.5]}, answer=answer, faithfulness_claims=json.dumps(claims))
    assert [text for text, is_marked in diagnose(made_results(run)).show().answer if is_marked] == [marked]


def test_a_quote_is_highlighted_in_an_outside_passage_despite_white_space():
    run = made_run("a", {"recall@5": [1]}, evidence=json.dumps([{"quote": "a\n  passage"}]))
    assert diagnose(made_results(run)).show().passages[0].pieces == [("A passage", True), (".", False)]


def test_an_unknown_question_or_run_is_refused(diagnosis):
    with pytest.raises(InputError, match="Did you mean '0000'"):
        diagnosis.show("000")
    with pytest.raises(InputError, match="Did you mean 'k=3'"):
        diagnosis.show(run="k=4")
