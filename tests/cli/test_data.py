import sys

import pytest

from rag_lab.cli import main
from rag_lab.datasets.cases import read_cases
from rag_lab.records import Evidence


@pytest.fixture
def data(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rag-lab", "data", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run


def test_keeping_a_set(home, data):
    (home / "a.md").write_text("Staff get 27 days of leave.")
    (home / "q.csv").write_text("件名;正解;カテゴリ\n有給は何日ですか？;007;休暇\n", "cp932")
    assert data("import", "q.csv", "--out", "s.jsonl")[0] == 2
    status, output = data("import", "q.csv", "--out", "s.jsonl", "--column", "question=件名")
    assert (status, "件名 as question" in output, "Added 1 question" in output) == (0, True, True)

    add = ["add", "s.jsonl", "--question", "Holiday?", "--reference", "27", "--corpus", "a.md", "--evidence"]
    status, output = data(*add, "get 28 days")
    assert (status, '"get 27 days"' in output) == (2, True)
    assert data(*add, "27 days", "--evidence", '{"doc_id": "a.md", "grade": 2}')[0] == 0
    assert set(read_cases("s.jsonl")[1].evidence) == {Evidence(quote="27 days"), Evidence("a.md", grade=2)}

    assert "Questions: 2\n" in data("summary", "s.jsonl")[1]
    assert data("export", "s.jsonl", "--out", "s.xlsx")[0] == 0
    assert data("check", "s.xlsx", "--corpus", "a.md")[0] == 0
    assert data("check", "s.jsonl", "--corpus", "a.md", "--strict")[0] == 2
    (home / "a.md").write_text("Staff get 30 days of leave.")
    status, output = data("check", "s.jsonl", "--corpus", "a.md")
    assert (status, "line 2, question 0002" in output) == (2, True)


def test_drafts_are_accepted_only_when_named(home, data):
    (home / "s.jsonl").write_text("".join(f'{{"id": "{n}", "question": "Q{n}", "draft": true}}\n' for n in "123"))
    assert data("accept", "s.jsonl")[0] == 2
    assert data("accept", "s.jsonl", "2") == (0, "Accepted 1 draft.\n")
    assert data("reject", "s.jsonl", "--all") == (0, "Deleted 2 drafts.\n")
    assert [(case.id, case.draft) for case in read_cases("s.jsonl")] == [("2", False)]
