import json
import subprocess
import sys

import pytest

import rag_lab
from rag_lab import InputError, workspace
from rag_lab.datasets.cases import read_cases
from rag_lab.datasets.testset import add_cases
from rag_lab.records import Case


def test_ids_are_never_reused(home):
    assert [rag_lab.add_question("s.jsonl", question).id for question in "ab"] == ["0001", "0002"]
    (home / "s.jsonl").write_text((home / "s.jsonl").read_text().splitlines()[0])  # deletes 0002 and the line end
    assert rag_lab.add_question("s.jsonl", "c").id == "0003"
    imported = rag_lab.import_questions([{"id": "0002", "question": "d"}, {"id": "x", "question": "e"}], "s.jsonl")
    assert [case.id for case in imported] == ["0004", "x"]
    assert [case.question for case in read_cases("s.jsonl")] == ["a", "c", "d", "e"]


def test_processes_adding_at_once_lose_nothing(home):
    code = "import rag_lab, sys\nfor n in range(15): rag_lab.add_question('s.jsonl', f'{sys.argv[1]} {n}')"
    writers = [subprocess.Popen([sys.executable, "-c", code, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    cases = read_cases("s.jsonl")
    assert [case.id for case in cases] == [f"{n:04}" for n in range(1, 46)]
    assert len({case.question for case in cases}) == 45


def test_import_keeps_every_row(home):
    (home / "q.csv").write_text("質問,正解\na,007\na,007\nb,None\n", "cp932")
    rag_lab.import_questions("q.csv", "s.jsonl")
    assert [(case.id, case.question, *case.references, case.source) for case in read_cases("s.jsonl")] == [
        ("0001", "a", "007", "q.csv"),
        ("0002", "a", "007", "q.csv"),
        ("0003", "b", "None", "q.csv"),
    ]


def test_import_refuses_lost_evidence_or_drops_it(home):
    (home / "a.md").write_text("text")
    rows = [{"question": "a", "doc_id": ["a.md", "b.md"]}, {"question": "b", "doc_id": "b.md"}, {"question": "c"}]
    with pytest.raises(InputError, match=r"row 2.*no document 'b\.md'"):
        rag_lab.import_questions(rows, "s.jsonl", corpus="a.md")
    kept = rag_lab.import_questions(rows, "s.jsonl", corpus="a.md", drop_lost=True)
    assert [(case.id, case.question, len(case.evidence)) for case in kept] == [("0001", "a", 1), ("0002", "c", 0)]


@pytest.mark.parametrize("name", ["out.xlsx", "out.csv"])
def test_a_set_survives_import_and_export(home, name):
    rag_lab.import_questions(workspace.TEMPLATE / "data/handbook-ja/questions.jsonl", "s.jsonl")
    evidence = [
        {"doc_id": ["a", "b"]},
        {"doc_id": "a.pdf", "page": 2, "grade": 2},
        {"doc_id": "a", "start": 0, "end": 4},
    ]
    rag_lab.add_question("s.jsonl", "=1+1", reference=['["a", "b"]'], evidence=evidence)
    rag_lab.export_questions("s.jsonl", name)
    assert read_cases(name) == read_cases("s.jsonl")
    assert read_cases(name)[:60] == read_cases(workspace.TEMPLATE / "data/handbook-ja/questions.jsonl")
    assert read_cases(name)[60].references == ('["a", "b"]',)


@pytest.mark.parametrize("copy", [rag_lab.import_questions, rag_lab.export_questions])
def test_a_file_is_never_written_over_itself(home, copy):
    (home / "own.csv").write_text("question,note\nWhy?,mine\n")
    with pytest.raises(InputError, match="Name another"):
        copy("own.csv", home / "own.csv")
    assert "mine" in (home / "own.csv").read_text()


def test_review_keeps_the_users_own_fields(home):
    (home / "s.jsonl").write_text('{"id": "0001", "question": "a", "note": "mine", "draft": true}\n')
    add_cases("s.jsonl", [Case("", "b", draft=True), Case("", "c", draft=True)])
    with pytest.raises(InputError, match="no draft '0009'"):
        rag_lab.accept_drafts("s.jsonl", ["0001", "0009"])
    rag_lab.accept_drafts("s.jsonl", ["0001"])
    rag_lab.reject_drafts("s.jsonl", ["0003"])
    assert json.loads((home / "s.jsonl").read_text().splitlines()[0]) == {"id": "0001", "question": "a", "note": "mine"}
    assert [(case.id, case.draft) for case in read_cases("s.jsonl")] == [("0001", False), ("0002", True)]
    assert rag_lab.add_question("s.jsonl", "d").id == "0004"


@pytest.mark.parametrize(
    ("name", "content"),
    [("s.csv", "question\na\n"), ("s.jsonl", '{"question": "a", "truth": "b"}\n'), ("s.jsonl", '{"question": \n')],
)
def test_a_file_that_is_not_our_own_form_is_left_alone(home, name, content):
    (home / name).write_text(content)
    with pytest.raises(InputError, match=r"data import|not valid JSON"):
        rag_lab.add_question(name, "b")
    assert (home / name).read_text() == content


def test_check_finds_each_kind_of_problem(home):
    (home / "a.md").write_text(
        "Full-time staff receive 27 days of paid annual leave. 出張の日当は一般社員が2,000円とする。", "utf-8"
    )
    rows = [
        {"question": "How much holiday do I get?", "quote": "27 days"},
        {"question": "how much HOLIDAY do I get", "quote": "27 days"},
        {"question": "How much paid annual leave do full-time staff receive?", "quote": "27 days"},
        {"question": "一般社員の出張の日当は何ですか？", "quote": "2,000円"},
        {"question": "Lost?", "quote": "receive 28 days"},
        {"question": "Bare?", "draft": True},
    ]
    checkup = rag_lab.check_questions([{"id": n, **row} for n, row in enumerate(rows, 1)], "a.md")
    assert {(finding.kind, finding.case_id) for finding in checkup.findings} == {
        ("duplicate", "2"),
        ("copies its evidence", "3"),
        ("copies its evidence", "4"),
        ("lost evidence", "5"),
        ("no evidence", "6"),
        ("no unanswerable questions", None),
        ("drafts", None),
    }
    [error] = checkup.errors
    assert "row 5" in error.message
    assert "receive 27 days" in error.message
    summary = rag_lab.summarize_questions(rows)
    assert (summary.questions, summary.drafts, summary.with_evidence, summary.with_reference) == (5, 1, 5, 0)


@pytest.mark.parametrize("files", [["a.md"], ["a.md", "b.md"]])
def test_each_item_of_evidence_is_kept_as_its_own(files):
    case = rag_lab.add_question("s.jsonl", "Why?", evidence=["27 days of leave", *files])
    assert {(item.doc_id, item.quote) for item in case.evidence} == {
        (None, "27 days of leave"),
        *((f, None) for f in files),
    }


def test_an_export_spares_an_earlier_review(home):
    (home / "review.csv").write_text("question,note\nWhy?,mine\n")
    with pytest.raises(InputError, match="may hold a review"):
        rag_lab.export_questions([{"question": "How?"}], "review.csv")
