import pytest
from hypothesis import given
from hypothesis import strategies as st

from rag_lab.models.session import Models
from rag_lab.pipeline.chunking import chunk
from rag_lab.pipeline.settings import Settings
from rag_lab.records import Document
from tests.samples import EMBEDDER

PIECES = ["word", " ", "\n", "\n\n", ". ", "。", "日本語", "😀", "# Head\n", "é", "- item\n"]


def pieces(text, **settings):
    return list(chunk([Document("d", text)], Settings(**settings)).texts())


@given(
    st.lists(st.sampled_from(PIECES), max_size=60).map("".join),
    st.sampled_from(["recursive", "fixed", "markdown"]),
    st.integers(4, 40),
    st.integers(0, 3),
)
def test_chunks_fit_their_size_and_lose_no_text(text, chunker, size, overlap):
    chunks = chunk([Document("d", text)], Settings(chunker=chunker, chunk_size=size, chunk_overlap=overlap))
    passages = [chunks.passage(row) for row in range(len(chunks))]
    covered = {at for passage in passages for at in range(passage.start, passage.end)}
    assert all(0 < len(each.text) <= size and each.text == text[each.start : each.end] for each in passages)
    assert all(at in covered for at, character in enumerate(text) if not character.isspace())
    assert overlap or len(covered) == sum(len(each.text) for each in passages)


def test_recursive_splits_at_paragraphs_then_sentences():
    assert pieces("One. Two.\n\nThree is here. Four is too.", chunk_size=16) == [
        "One. Two.",
        "Three is here.",
        "Four is too.",
    ]
    assert pieces("これはペンです。あれは机ですか？はい。", chunk_size=10) == [
        "これはペンです。",
        "あれは机ですか？",
        "はい。",
    ]


def test_a_wrapped_line_is_not_the_end_of_a_sentence():
    text = "This one is\nwrapped here. That one is\nwrapped too."
    assert pieces(text, chunk_size=30) == ["This one is\nwrapped here.", "That one is\nwrapped too."]


def test_a_heading_stays_with_its_paragraph():
    assert pieces("Old topic.\n\n# Pay\n\nIt is monthly.", chunk_size=22) == ["Old topic.", "# Pay\n\nIt is monthly."]


@pytest.mark.parametrize("chunker", ["recursive", "markdown"])
def test_a_heading_is_never_a_chunk_of_its_own(chunker):
    text = "# Money\n\n## Pay\n\nIt is monthly. It comes on the last day."
    expected = ["# Money\n\n## Pay\n\nIt is monthly.", "It comes on the last day."]
    assert pieces(text, chunker=chunker, chunk_size=40) == expected


def test_fixed_windows_overlap_and_none_keeps_the_document():
    assert pieces("abcdefghij", chunker="fixed", chunk_size=4, chunk_overlap=1) == ["abcd", "defg", "ghij"]
    assert pieces("abcdefghij", chunker="none", chunk_size=4) == ["abcdefghij"]


def test_sizes_can_be_counted_in_a_models_tokens():
    text = "one two three four five six seven " * 40
    with Models() as models:
        tokenizer = models.tokenizer(EMBEDDER)
    for chunker in ("fixed", "recursive"):
        chunks = chunk([Document("d", text)], Settings(chunker=chunker, chunk_size=140), tokenizer)
        assert [len(each.split()) for each in chunks.texts()] == [140, 140]
