import pytest

from rag_lab import background
from rag_lab.metrics.local_judge import ENTAILMENT_MODEL, faithfulness
from rag_lab.models.session import Models
from rag_lab.records import Entailment

CONTEXTS = [
    "# Leave\n1. Full-time staff get **25 days** of annual leave [3].\n2. Sick leave is paid for 10 days.",
    "Contractors cannot claim meals or hotels. The head office is in Bristol. Dogs are welcome on Fridays.",
    "正社員の年次有給休暇は20日とする。契約社員には賞与は支給されません。在宅勤務は週2日まで認められます。",
]
CASES = [
    ("", "Full-time employees receive 25 days of annual leave.", True),
    ("", "You may bring your dog on a Friday.", True),
    ("", "Contractors are not able to claim for hotels.", True),
    ("", "Full-time staff get 10 days of annual leave.", False),
    ("", "Contractors can claim hotels.", False),
    ("", "The head office of the company is in Leeds.", False),
    ("", "Every employee is given a free bicycle.", False),
    ("How much annual leave do full-time staff get?", "25 days", True),
    ("How much annual leave do full-time staff get?", "10 days", False),
    ("Are dogs allowed on Fridays?", "Yes.", True),
    ("Are dogs allowed on Fridays?", "No.", False),
    ("", "正社員は年次有給休暇を20日もらえます。", True),
    ("", "契約社員にも賞与が支給されます。", False),
    ("", "社員食堂では昼食を無料で食べられます。", False),
    ("正社員の有給休暇は何日ですか？", "２０日です。", True),
]


async def no_model(pairs):
    raise AssertionError(f"the model was asked about {pairs}")


def judge(answer, contexts=CONTEXTS, entail=no_model):
    return background.run(faithfulness("What are the rules?", answer, contexts, entail))


def test_verdicts_of_the_real_model():
    pytest.importorskip("torch")
    with Models() as models:
        entail = models.entailer(ENTAILMENT_MODEL, "fp32")
        work = [faithfulness(question, answer, CONTEXTS, entail) for question, answer, _ in CASES]
        scores = background.run(background.gather(work))
    wrong = [(case, score) for case, score in zip(CASES, scores, strict=True) if score.claims[0].supported != case[2]]
    assert wrong == []
    assert all(score.value > 0.7 if case[2] else score.value < 0.2 for case, score in zip(CASES, scores, strict=True))


@pytest.mark.parametrize("context", CONTEXTS)
def test_a_copy_scores_exactly_one(context):
    assert judge(context).value == 1


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("Full-time staff get 30 days of annual leave.", "the contexts do not hold 30"),
        ("正社員の年次有給休暇は三十日とする。", "the contexts do not hold 三十"),
        ("Contractors can claim meals or hotels.", "contradicted by: Contractors cannot claim meals or hotels."),
        ("在宅勤務は週2日まで認められません。", "contradicted by: 在宅勤務は週2日まで認められます。"),
    ],
)
def test_a_changed_number_or_a_negation_scores_exactly_zero(answer, reason):
    score = judge(answer)
    assert (score.value, score.claims[0].supported, score.claims[0].reason) == (0, False, reason)


def test_only_claims_count():
    score = judge("Yes. Dogs are welcome on Fridays [2]. Sick leave is paid for 40 days. I could not find the rest.")
    assert [claim.supported for claim in score.claims] == [True, False]
    assert (score.value, score.reason) == (0.5, "1 of 2 claims supported; mean support 0.50")


@pytest.mark.parametrize("contexts", [[], ["", " \n"]])
def test_without_context_nothing_is_supported(contexts):
    assert judge("Dogs are welcome on Fridays.", contexts).value == 0


def test_a_refusal_has_no_score():
    assert judge("I could not find it.").value is None


@pytest.mark.parametrize("separator", [". ", " "])
def test_the_end_of_a_long_context_reaches_the_model_in_a_short_premise(separator):
    asked = []

    async def record(pairs):
        asked.extend(pairs)
        return [Entailment(0, 0)] * len(pairs)

    filler = separator.join(f"Room {number} has a desk and a lamp" for number in range(2000))
    judge(
        "The quarry tours do start at dawn each day.",
        ["Other.", f"{filler}{separator}Quarry tours start at dawn"],
        record,
    )
    [(premise, _)] = asked
    assert "Quarry tours start at dawn" in premise
    assert len(premise) <= 450
