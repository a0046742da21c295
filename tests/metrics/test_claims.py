import pytest
from hypothesis import given
from hypothesis import strategies as st

from rag_lab.metrics.claims import is_refusal, split_claims

REFUSALS = [
    "",
    " \n...",
    "unanswerable",
    "**Unanswerable.** [1]",
    "The question is unanswerable from the passages.",
    "N/A",
    "I could not find it",
    "I don’t know.",
    "I can't answer that.",
    "I'm sorry, but I cannot find that in the provided context.",
    "I am unable to determine the rate.",
    "Sorry, I do not have that information at the moment.",
    "The provided documents do not contain information about version 6.16.0.",
    "Based on the provided context, there is no mention of parking.",
    "None of the passages mention a pension.",
    "That is not covered in the handbook.",
    "This information is not available in the provided documents.",
    "Not specified.",
    "It cannot be determined from the given information.",
    "The context doesn't say. It only discusses annual leave. Please contact HR.",
    "I couldn't find that. Could you rephrase your question?",
    "You're welcome! Let me know if you have any other questions.",
    "資料に記載がありません",
    "資料に記載がありません。人事部にお問い合わせください。",
    "申し訳ありませんが、その情報は見つかりませんでした。",
    "提供された文書からは分かりません。",
    "駐車場については記載されていないため、お答えできません。",
    "文書には年休の記載はありますが、病休については記載されていません。",
    "資料からは確認できません。",
    "ご質問にはお答えしかねます。",
    "わかりません",
    "不明です。",
]
ANSWERS = [
    "No.",
    "None",
    "0",
    "25.",
    "×",
    "いいえ。",
    "Contractors cannot claim it",
    "We do not provide laptops.",
    "The policy does not cover dental care.",
    "The documents do not need a signature.",
    "Identity documents do not include library cards.",
    "No information may be shared with the press.",
    "If the reason is not specified, the request is refused.",
    "Passwords must not be stored in the source code.",
    "Unknown senders are blocked.",
    "Please contact HR.",
    "Who's Afraid of Virginia Woolf?",
    "# 25 days",
    "You get 25 days. I could not find the rule for contractors.",
    "I could not find the rate, but claims are paid monthly.",
    "支給されません",
    "領収書に記載がない場合は支給されません。",
    "給与明細はスマートフォンでは確認できません。",
    "個人情報は持ち出しできません。",
    "年休は20日と記載されていますが、病休については記載がありません。",
    "人事部にお問い合わせください。",
]


@pytest.mark.parametrize("answer", REFUSALS)
def test_a_refusal_has_no_claim(answer):
    assert split_claims(answer) == []
    assert is_refusal(answer)


@pytest.mark.parametrize("answer", ANSWERS)
def test_short_negative_and_partial_answers_are_not_refusals(answer):
    assert not is_refusal(answer)


@pytest.mark.parametrize(
    ("answer", "claims"),
    [
        (
            "Sure! Here they are:\n\n## Leave\n1. You get **25 days** [1].\n- Ask first. [2], [3]\nHope this helps!",
            ["You get 25 days.", "Ask first."],
        ),
        ("Steps: 1. Fill in the form. 2. Send it.", ["Fill in the form.", "Send it."]),
        ("According to the provided documents, pay is monthly (source: pay.md).", ["pay is monthly."]),
        ("Use [the portal](https://example.com/a).\n\nSources:\n- it.md\n- pay.md", ["Use the portal."]),
        ("| Grade | Days |\n|---|---|\n| A | 25 |", ["A | 25"]),
        ("The text does not give the rate; however, claims are paid monthly.", ["claims are paid monthly."]),
        ("Staff get 25 days, but contractors get none.", ["Staff get 25 days, but contractors get none."]),
        ("You get 25 days, split as follows:\n- 20 in summer", ["You get 25 days, split as follows:", "20 in summer"]),
        (
            "以下の通りです。\n・年休は20日です【1】。\n②申請が必要です（出典: 休暇.md）。",
            ["年休は20日です。", "申請が必要です。"],
        ),
        ("{braces} and <script> stay. =1+1", ["{braces} and <script> stay.", "=1+1"]),
    ],
)
def test_claims(answer, claims):
    assert split_claims(answer) == claims


@given(st.lists(st.sampled_from(REFUSALS), max_size=3), st.sampled_from(["You get 25 days.", "年休は20日です。"]))
def test_declining_never_hides_a_claim(refusals, claim):
    assert claim in split_claims("\n".join([*refusals, claim]))
