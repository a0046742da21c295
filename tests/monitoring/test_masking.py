import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rag_lab.metrics.numbers import numeric_accuracy
from rag_lab.monitoring.masking import mask

PERSONAL = {
    "EMAIL": [
        "kim.lee+hr@example.co.uk",
        "ｔａｒｏ＠ｅｘａｍｐｌｅ．ｊｐ",
        "o'neil@example.com",
        "09012345678@example.ne.jp",
    ],
    "PHONE": [
        *(
            "090-1234-5678",
            "09012345678",
            "０９０－１２３４－５６７８",
            "090ー1234ー5678",
            "03(1234)5678",
            "（03）1234-5678",
        ),
        *("0120-123-456", "0265-12-3456", "+81 90 1234 5678", "+81-3-1234-5678", "＋８１９０１２３４５６７８"),
        *("020 7946 0958", "07700 900123", "+44 (0)20 7946 0958", "+33 1 23 45 67 89"),
        *("(415) 555-0132", "415.555.0132", "1-800-555-0132", "+1 415 555 0132"),
    ],
    "CARD": [
        *("4242424242424242", "4111 1111 1111 1111", "3782 822463 10005", "1234-5678-9012-3456"),
        *("4111.1111.1111.1111", "4111  1111  1111  1111", "4111 - 1111 - 1111 - 1111"),
        "４１１１　１１１１　１１１１　１１１１",
    ],
}
ORDINARY = [
    *(
        "1,200円",
        "１，２００，０００円",
        "1200000000円",
        "$1,234,567.89",
        "£4242424242424242",
        "3.14159265358979",
        "0.0123456789",
    ),
    *("2027-01-02", "01-02-2027 10:30", "02.01.2027", "2027年1月2日", "20270102164157", "09:00-17:30", "0900-1700"),
    *(
        "2024 2025 2026 2027",
        "1000-2000-3000-4000",
        "10000-20000",
        "〒100-0001",
        "version 6.15.0",
        "recall@5",
        "+1,500",
    ),
    *("1798908117", "1798908117000", "ISBN 978-4-06-519981-7", "the card limit is 1000000円"),
]


@pytest.mark.parametrize(("kind", "value"), [(kind, value) for kind, values in PERSONAL.items() for value in values])
def test_personal_data_is_replaced_and_its_surroundings_stay(kind, value):
    assert mask([f"Use {value}, today.", f"センター{value}まで、１２日に"]) == [
        f"Use [{kind}_A], today.",
        f"センター[{kind}_A]まで、１２日に",
    ]


@pytest.mark.parametrize("after", [",123", " 円山まで", "%", ",080-9999-0000", "/415-555-2672", "、03-9999-0000"])
def test_what_follows_a_number_does_not_spare_it(after):
    for kind in ("PHONE", "CARD"):
        for value in PERSONAL[kind]:
            assert mask([value + after])[0].startswith(f"[{kind}_A]"), value


@pytest.mark.parametrize("text", ORDINARY)
def test_amounts_and_dates_stay(text):
    assert mask([f"It is {text} now."]) == [f"It is {text} now."]


@pytest.mark.parametrize(
    ("context", "answer"),
    [
        ("TEL03-1234-5678", "+81 3 1234 5678"),
        ("020 7946 0958", "+44 20 7946 0958"),
        ("4155550132", "(415) 555-0132"),
        ("03-1234-5678", "1234-5678"),
        ("HR@example.com", "hr@example.com"),
    ],
)
def test_one_value_in_two_forms_has_one_label(context, answer):
    masked = mask([answer, context])
    assert masked[0] == masked[1].removeprefix("TEL")
    assert masked[0].endswith("_A]")


def test_an_invented_number_stays_different():
    assert mask(["03-1234-5678", "06-1234-5678", "03-1234-5679"]) == ["[PHONE_A]", "[PHONE_B]", "[PHONE_C]"]


def test_a_supported_answer_stays_supported():
    answer, context = mask(
        [
            "The card ending 1111 was charged 30 pounds. Ring +81 3 1234 5678 10 days later.",
            "Card 4111 1111 1111 1111: 30 pounds. After 10 days, ring 03-1234-5678.",
        ]
    )
    assert context == "Card [CARD_B ending 1111]: 30 pounds. After 10 days, ring [PHONE_A]."
    assert "[PHONE_A] 10 days" in answer
    assert numeric_accuracy(answer, [context]).value == 1


def test_own_rules():
    rules = [re.compile(r"EMP-\d+"), lambda text: text.replace("Kim", "[NAME]")]
    assert mask(["Kim is ＥＭＰ－１２, Kim@example.com", "EMP-12"], rules) == [
        "[NAME] is [PRIVATE_A], [EMAIL_B]",
        "[PRIVATE_A]",
    ]


@given(st.from_regex(r"0[789]0-[0-9]{4}-[0-9]{4}", fullmatch=True), st.text("ab 。、\n(:で", max_size=8))
def test_no_digit_of_a_mobile_number_survives(number, around):
    assert not re.search(r"\d", mask([f"{around}{number}{around}"])[0])


@given(st.text(st.characters(exclude_categories=["Nd", "Cs"], exclude_characters="@＠")))
def test_text_without_digits_or_addresses_is_unchanged(text):
    assert mask([text]) == [text]
