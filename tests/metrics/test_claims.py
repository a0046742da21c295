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
    "None of the three passages mention a pension.",
    "判りません。",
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
    "The knowledge base does not contain information about that.",
    "The answer cannot be found in the provided passages.",
    "The provided context lacks information about parking.",
    "There is nothing in the provided context about parking.",
    "Nothing in the documents covers this.",
    "I'm sorry, the search results do not contain any information on that.",
    "The handbook does not cover parking.",
    "No relevant documents found.",
    "No information was found.",
    "NOT_FOUND",
    "Unable to find an answer.",
    "Hmm, I'm not sure.",
    "I haven't been able to find that.",
    "There isn't enough information to answer.",
    "The context is insufficient to answer this question.",
    "The retrieved documents contain no relevant information.",
    "That isn't in my knowledge base.",
    "That question is outside the scope of the documents.",
    "The answer is not in the context provided.",
    "I searched the documents and I could not find it.",
    "I could not find anything on parking, pensions, and the rate for HR (Human Resources).",
    "The documents do not say what happens while you are on leave.",
    "If you mean parking, the documents do not mention it.",
    "Although the documents cover leave, they do not mention parking.",
    "I don't know. Try asking HR, or rephrase the question.",
    "関連する情報を見つけることができませんでした。",
    "駐車場については確認できませんでした。",
    "該当なし",
    "規程には特に明記されていないようです。",
    "That isn't covered in the materials I was given.",
    "The provided context covers leave and expenses. It does not mention parking.",
    "The excerpts discuss annual leave and sick pay, but they say nothing about sabbaticals.",
    "Based on the passages, it is impossible to say.",
    "Hmm, I looked through the sources and came up empty.",
    "該当する情報は見つかりませんでした。",
    "ナレッジベースには該当する内容が含まれていません。",
    "その情報は持ち合わせておりません。",
    "資料の中で、駐車場についての記載はありません。",
    "資料を確認しましたが、記載はありませんでした。",
    "文書には年休についてのみ記載されており、病休の記載はありません。",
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
    "Expenses are refused if the document does not include a VAT number.",
    "No documents are needed.",
    "給与は変わりません。",
    "You cannot tell the press any information.",
    "Passwords must not appear in your documents.",
    "No, there is no fee.",
    "Logs are not stored in the cloud.",
    "The handbook gives the answer on page 4.",
    "Dental care is outside the scope of the plan.",
    "3月31日までに申請していただけますと幸いです。",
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
        ("Leave is 99 days, although I could not find the carry-over rule.", ["Leave is 99 days"]),
        ("Leave is 25 days, and the handbook does not mention carry-over.", ["Leave is 25 days"]),
        ("Although the documents do not mention contractors, staff get 25 days.", ["staff get 25 days."]),
        ("While the context does not specify a date, it is paid in March.", ["it is paid in March."]),
        ("While on leave, you are paid (in full).", ["While on leave, you are paid (in full)."]),
        ("Leave is 25 days (the context does not specify for whom).", ["Leave is 25 days."]),
        ("I'm happy to confirm that you get 25 days.", ["you get 25 days."]),
        ("Thank you for asking, you get 25 days.", ["you get 25 days."]),
        ("有給休暇は20日で、繰越については記載がありません。", ["有給休暇は20日で"]),
        ("The limit is 50 pounds:\n- for meals", ["The limit is 50 pounds:", "for meals"]),
        ("It is 9 m² [Source 1, Source 2]. It is free¹ [cite: 3].", ["It is 9 m².", "It is free."]),
        ("{braces} and <script> stay. =1+1", ["{braces} and <script> stay.", "=1+1"]),
    ],
)
def test_claims(answer, claims):
    assert split_claims(answer) == claims


@given(st.lists(st.sampled_from(REFUSALS), max_size=3), st.sampled_from(["You get 25 days.", "年休は20日です。"]))
def test_declining_never_hides_a_claim(refusals, claim):
    assert claim in split_claims("\n".join([*refusals, claim]))
