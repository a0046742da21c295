import pytest

from rag_lab import InputError
from rag_lab.pipeline.prompts import Template
from rag_lab.records import Passage


def write_prompt(home, name, content):
    (home / "experiments/prompts").mkdir(parents=True, exist_ok=True)
    (home / "experiments/prompts" / name).write_bytes(content)


def test_braces_stay_text():
    prompt = Template('Reply as {"a": 1}. {context} Q: {question}').fill("{context} {0}?", [Passage("{question}")])
    assert prompt.text == 'Reply as {"a": 1}. {question} Q: {context} {0}?'


def test_a_workspaces_file_replaces_the_built_in_prompt_however_it_was_saved(home):
    assert "unanswerable" in Template.read("grounded-v2", home).text
    write_prompt(home, "grounded-v2.txt", "資料:\r\n{context}\r\n質問: {question}\r\n".encode("utf-16"))
    assert Template.read("grounded-v2", home).text == "資料:\n{context}\n質問: {question}"


def test_a_missing_or_incomplete_prompt_is_refused(home):
    write_prompt(home, "mine.txt", b"Only {question}")
    with pytest.raises(InputError, match=r"must hold \{context\}"):
        Template.read("mine", home)
    with pytest.raises(InputError, match="Did you mean 'helpful-v1'"):
        Template.read("helpful-v2", home)


def test_a_cut_context_leaves_the_passages_that_were_read():
    passages = [Passage("abcd", "d", 0, 4), Passage("efgh", "d", 4, 8), Passage("ijkl", "d", 8, 12)]
    for template, kept in (
        (Template("{numbered_context}"), "[1] abcd\n\n[2] ef"),
        (Template("{context}"), "abcd\n\nef"),
    ):
        assert template.fill("", passages).context.startswith(kept)
        assert template.passages_read(passages, len(kept)) == (passages[0], Passage("ef", "d", 4, 6))


def test_an_editors_backup_is_not_the_prompt(home):
    write_prompt(home, "mine.txt", b"new {context} {question}")
    write_prompt(home, "mine.txt~", b"old {context} {question}")
    assert Template.read("mine", home).text.startswith("new")
