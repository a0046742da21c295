import pytest
from hypothesis import given
from hypothesis import strategies as st

from rag_lab.metrics.reference import answer_f1, exact_match


@pytest.mark.parametrize(
    ("answer", "references", "f1", "exact"),
    [
        ("The Denver Broncos.", ["denver broncos"], 1, 1),
        ("25 working days", ["25 days", "25"], 0.8, 0),
        ("days days", ["days"], 2 / 3, 0),
        ("days 25", ["25 days"], 1, 0),
        ("25 days [1]", ["ten", "25 days"], 1, 1),
        ("「１，２００円」。", ["1200円"], 1, 1),
        ("20日です", ["20日"], 2 / 3, 0),
        ("120日", ["20日"], 0.5, 0),
        ("東京都", ["京都"], 0.8, 0),
        ("3.5 days", ["35 days"], 0.5, 0),
        ("-5", ["5"], 0, 0),
        ("10-20", ["1020"], 0, 0),
        ("10–20.", ["10-20"], 1, 1),
        ("", ["25 days"], 0, 0),
        ("", ["A"], 0, 0),
    ],
)
def test_scores(answer, references, f1, exact):
    assert answer_f1(answer, references) == pytest.approx(f1)
    assert exact_match(answer, references) == exact


@given(st.text(), st.text())
def test_identical_strings_score_one_and_f1_is_symmetric(one, other):
    assert answer_f1(one, [other, one]) == exact_match(one, [other, one]) == 1
    assert 0 <= answer_f1(one, [other]) == answer_f1(other, [one]) <= 1
