import pytest

from rag_lab.metrics.citations import citation_quality
from rag_lab.records import Passage

PASSAGES = [
    Passage("Full-time staff get 25 days of annual leave.", "hr/leave.md"),
    Passage("Hotels are paid up to 120 pounds a night. Contractors cannot claim meals.", "Travel Rules.pdf", page=4),
    Passage("# 通勤規程\n通勤手当は月3万円まで支給されます。", "通勤.md"),
]


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        ("Staff get 25 days of leave [1].", 1),
        ("Staff get 25 days of leave. [1] Hotels are paid up to 120 pounds.[2]", 1),
        ("Staff get 25 days of leave (Passage 1).", 1),
        ("Staff get 25 days of leave [leave.md].", 1),
        ("Staff get 25 days of leave ([the rules](hr/leave.md)).", 1),
        ("According to leave.md, staff get 25 days of leave.", 1),
        ("Staff get 25 days of leave.\n\nSource: hr/leave.md", 1),
        ("Staff get 25 days of leave. Hotels are paid up to 120 pounds.\n\nSources: [1], [2]", 1),
        ("Hotels are paid up to 120 pounds [Travel Rules.pdf#page=4].", 1),
        ("Hotels are paid up to 120 pounds (source: Travel Rules.pdf, p. 4).", 1),
        ("Staff get 25 days of annual leave and hotels are paid up to 120 pounds [1, 2].", 1),
        ("Staff get 25 days of leave [1], and hotels are paid up to 120 pounds [2].", 1),
        ("Staff get 25 days of leave [2], and hotels are paid up to 120 pounds [1].", 0),
        ("As it says in [1], staff get 25 days of leave, and by [2] hotels are paid up to 120 pounds.", 1),
        ("通勤手当は月30,000円までです【3】。", 1),
        ("通勤手当は月３万円までです。［３］", 1),
        ("通勤手当は月3万円までです（出典: 通勤.md）。", 1),
        ("通勤手当は月3万円までです（出典：通勤規程 第2条）。", 1),
        ("通勤.mdによると、通勤手当は月3万円までです。", 1),
        ("Staff get 25 days of leave [1][2].", 0.5),
        ("Staff get 25 days of leave [1-3].", 1 / 3),
        ("Staff get 25 days of leave [2].", 0),
        ("Staff get 25 days of leave [0] [4].", 0),
        ("Staff get 30 days of leave [1].", 0),
        ("Staff get 25 days of leave [sick-leave.md].", 0),
        ("Contractors can claim meals [2].", 0),
        ("Hotels are paid up to 120 pounds [Travel Rules.pdf#page=5].", 0),
        ("通勤手当は月3万円までです（出典: 給与.md）。", 0),
        ("通勤手当は月3万円まで支給されません【3】。", 0),
    ],
)
def test_share_of_good_citations(answer, value):
    assert citation_quality(answer, PASSAGES).value == pytest.approx(value)


@pytest.mark.parametrize(
    "answer",
    [
        "当社では通勤手当が支給されます。",
        "Edit notes.txt (twice) in [2024].",
        "Read `rows[1]`.",
        "【注意】申請が必要です。",
        "",
    ],
)
def test_no_citation_is_not_a_score(answer):
    score = citation_quality(answer, PASSAGES)
    assert (score.value, score.reason) == (None, "not applicable: the answer has no citation")


def test_each_fault_is_named():
    score = citation_quality("Staff get 30 days [1]. Parking is free [1]. Pay is monthly [9].", PASSAGES)
    assert [claim.reason for claim in score.claims] == [
        "the source does not hold 30",
        "the source holds only 0% of the sentence's words",
        "no such source was retrieved",
    ]


def test_nothing_retrieved():
    assert citation_quality("Staff get 25 days [1].", []).value == 0
