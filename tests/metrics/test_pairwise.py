import pytest

from rag_lab import background
from rag_lab.metrics.pairwise import prefer
from rag_lab.models.session import Models
from rag_lab.records import Case, Output

REFUSAL = "I could not find it."


def judged(holder, challenger, *, answerable=True):
    with Models() as models:
        case = Case("1", "Where is it?", answerable=answerable)
        return background.run(prefer(case, Output(holder), Output(challenger), models.chat("openai:judge")))


@pytest.mark.parametrize(
    ("leading", "trailing", "share", "lean"),
    [("first", "second", 1, 0), ("second", "first", 0, 0), ("first", "first", 0.5, 1), ("tie", "second", 0.75, -0.5)],
)
def test_both_orders_count(api, leading, trailing, share, lean):
    replies = {'"first": {"answer": "New': leading, '"first": {"answer": "Old': trailing}
    api.configure(scripted=[(text, {"reasoning": "why", "winner": winner}) for text, winner in replies.items()])
    found = judged("Old.", "New.")
    assert (found.score.value, found.lean, api.requests()) == (share, lean, 2)


def test_refusals_and_equal_answers_need_no_judge(api):
    assert judged("Here.", "Here.").score.value == 0.5
    assert judged("Here.", REFUSAL).score.value == 0
    assert judged("Here.", REFUSAL, answerable=False).score.value == 1
    assert api.requests() == 0


def test_one_bad_reply_fails_the_pair(api):
    api.configure(scripted=[('"first": {"answer": "Old', "prose")])
    assert judged("Old.", "New.").score.failed
