import pytest
from hypothesis import given
from hypothesis import strategies as st

from rag_lab.metrics.numbers import numeric_accuracy


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("１，２００円", "1200円"),
        ("1,200円", "1200円"),
        ("3万円", "30,000円"),
        ("三万五千円", "35000円"),
        ("1億2千万円", "120,000,000円"),
        ("1.5万円", "1万5,000円"),
        ("二〇二四年", "2024年"),
        ("二十五日", "twenty-five days"),
        ("$2.5 million", "2,500,000"),
        ("two hundred and five thousand", "205k"),
        ("one week", "1 week"),
        ("3割", "30%"),
        ("1500 thousand", "1.5 million"),
        ("1.50%", "1.5 percent"),
        ("from 09:00", "9時から"),
        ("10-20 days", "10 to 20 days"),
        ("version 6.15.0", "v6.15.0"),
        ("$1.5M", "$1,500,000"),
        ("by .5%", "0.5%"),
        ("by 5 pm", "by 17:00"),
        ("午後5時30分", "17:30"),
    ],
)
def test_the_same_number_written_differently(one, other):
    assert numeric_accuracy(one, [other]).value == 1
    assert numeric_accuracy(other, [one]).value == 1


@pytest.mark.parametrize(
    ("answer", "context"),
    [
        ("20 days", "120 days in 2020"),
        ("200円", "1,200円"),
        ("3円", "3万円"),
        ("1.5 hours", "15 hours, or 1 to 5"),
        ("It is -5 degrees", "It is 5 degrees"),
        ("five days", "three days"),
        ("version 6.15.1", "version 6.15.0 of 1"),
        ("2 days", "1. Apply\n2. Wait [2]"),
        ("25 days", ""),
        ("You get 5 days.", "You may take leave in May."),
        ("5月です。", "You may take leave."),
        ("有給は1日です。", "一般社員の有給は10日です。"),
        ("1 day", "One of the managers decides."),
        ("by .5%", "5%"),
        ("5 days", "Ask by 17:00."),
    ],
)
def test_another_number(answer, context):
    assert numeric_accuracy(answer, [context]).value == 0


@pytest.mark.parametrize(
    "answer",
    [
        "1. Apply [2].\n2) Wait [rules.pdf#page=4].",
        "（1）申請します【3】。\n②待ちます（出典: 規程2.pdf 4ページ）。",
        "Ask HR (see p. 4, Section 3.2). 申請します（就業規則第15条、4ページ）。",
        "One of the managers signs first.",
        "一般に、千葉では一部の社員に十分な一時金が出ます。",
        "I could not find the rate for 2024.",
    ],
)
def test_markers_citations_and_idioms_are_not_numbers(answer):
    score = numeric_accuracy(answer, ["Nothing."])
    assert (score.value, score.failed) == (None, False)


def test_each_number_counts_once_and_the_missing_are_named():
    score = numeric_accuracy("From 4/1 you get 25 days, yes 25, and 7 more.", ["From 1 April.", "Staff get 25 days."])
    assert score.value == 0.75
    assert score.reason == "3 of 4 numbers are in the contexts; not 7"


@given(st.integers(1, 9999), st.integers(1, 9999))
def test_myriads_equal_grouped_digits(myriads, rest):
    value = myriads * 10_000 + rest
    assert numeric_accuracy(f"{myriads}万{rest}円", [f"{value:,} yen"]).value == 1
    assert numeric_accuracy(f"{myriads}万{rest}円", [f"{value + 1:,} yen"]).value == 0
