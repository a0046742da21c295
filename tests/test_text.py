import pytest
from hypothesis import given
from hypothesis import strategies as st

from rag_lab.text import estimate_tokens, is_japanese, sentences, terms


@pytest.mark.parametrize(
    "expected",
    [
        ["It costs 1.5 pounds. ", "Really? ", "Yes!"],
        ["Ask Dr. Lee, e.g. by mail. ", "She is in the U.S. office."],
        ["Doors shut at 6 p.m. on Fridays. ", "They open at 9 a.m. ", "Bring form No. 4 (see p. 12)."],
        ["No. ", "25 days is the limit."],
        ["You get 25 days. [1] ", "Ask first.[2][3] ", "Then go."],
        ["1. Apply\n", "2. Wait"],
        ["年休は20日です。", "本当？", "はい！"],
        ["「済みました。」と答えます。", "「本当!?」と聞きます。"],
        ["年假是二十天。", "真的吗？"],
    ],
)
def test_sentences(expected):
    assert sentences("".join(expected)) == [sentence.strip() for sentence in expected]


@given(st.text("ab A.!?。「」あ\n[1]", max_size=60))
def test_sentences_lose_nothing_but_spaces(text):
    found = sentences(text)
    assert all(sentence in text for sentence in found)
    assert "".join("".join(found).split()) == "".join(text.split())


def test_terms_are_stems_and_bigrams():
    assert terms("Running ＤＡＹＳ: 有給休暇を5日") == ["run", "day", "有給", "給休", "休暇", "暇を", "5", "日"]


def test_language_and_size():
    assert is_japanese("休暇です")
    assert not is_japanese("年假 leave")
    assert estimate_tokens("12345678休暇") == 4
