import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from rag_lab import InputError
from rag_lab.datasets.cases import read_cases, read_outputs
from rag_lab.datasets.contexts import to_passages
from rag_lab.datasets.corpus import read_corpus
from rag_lab.datasets.evidence import locate
from rag_lab.datasets.tables import write_table
from rag_lab.records import Case, Document, Evidence, Output, Passage, Span


@pytest.mark.parametrize(
    "names",
    [
        ("question", "ground_truth", "answer", "contexts"),
        ("user_input", "reference", "response", "retrieved_contexts"),
        ("input", "expected_output", "actual_output", "retrieval_context"),
        ("Query", "goldAnswer", "Generated Answer", "context"),
        ("質問", "正解", "回答", "コンテキスト"),
    ],
)
@pytest.mark.parametrize("cell", ['["a", "it\'s"]', "['a', \"it's\"]", "['a'\n \"it's\"]"])
def test_the_usual_names_and_lists_in_cells(home, names, cell):
    write_table([dict(zip(names, ["Q", "right", "given", cell], strict=True))], "o.csv")
    [(case, output)] = read_outputs("o.csv")
    assert (case.question, case.references, output.answer, output.contexts) == ("Q", ("right",), "given", ["a", "it's"])


def test_a_plain_string_is_one_context_except_in_deepevals_csv(home):
    write_table([{"question": "Q", "contexts": "[1] a | b"}], "plain.csv")
    write_table([{"input": "Q", "retrieval_context": "a|b"}], "goldens.csv")
    assert read_outputs("plain.csv")[0][1].contexts == ["[1] a | b"]
    assert read_outputs("goldens.csv")[0][1].contexts == ["a", "b"]


def test_an_answer_is_the_reference_only_where_no_system_gave_it():
    assert read_cases([{"question": "Q", "answer": "A"}])[0].references == ("A",)
    assert read_cases([{"question": "Q", "answer": "A", "contexts": ["c"]}])[0].references == ()
    assert read_outputs([{"question": "Q", "answer": "A"}])[0][0].references == ()


def test_columns_can_be_named_or_switched_off_and_the_reading_is_told():
    notes, rows = [], [{"Frage": "Q", "truth": "A", "domain": "x", "memo": ""}]
    [case] = read_cases(rows, columns={"question": "frage", "category": ""}, notify=notes.append)
    assert (case.question, case.references, case.category) == ("Q", ("A",), None)
    assert notes == ["The list: read Frage as question, truth as reference. Not read: domain, memo."]
    with pytest.raises(InputError, match="Did you mean 'question'"):
        read_cases(rows, columns={"qestion": "Frage"})
    with pytest.raises(InputError, match=r"no column 'Frag'\. Did you mean 'Frage'"):
        read_cases(rows, columns={"question": "Frag"})


def test_a_dataframe_and_its_parquet_agree(home):
    frame = pd.DataFrame(
        {"id": [1, 2], "question": ["a", "b"], "reference": ["NA", None], "contexts": [np.array(["x", "y"]), None]}
    ).set_index("id")
    frame.to_parquet("o.parquet")
    expected = [(Case("1", "a", ("NA",)), Output(None, (Passage("x"), Passage("y")))), (Case("2", "b"), Output())]
    assert read_outputs(frame) == read_outputs("o.parquet") == expected


def test_ids_are_unique_and_survive_sorting():
    rows = [{"question": "a"}, {"question": "b"}, {"question": "a"}]
    ids = [case.id for case in read_cases(rows)]
    assert len(set(ids)) == 3
    assert read_cases(rows[1:])[0].id == ids[1]
    assert [case.id for case in read_cases([{"id": 7, **row} for row in rows])] == ["7", "7#2", "7#3"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"goldChunkIds": '["c1", "c2"]'}, [Evidence("c1"), Evidence("c2")]),
        ({"goldChunkIds": "c1, c2"}, [Evidence("c1"), Evidence("c2")]),
        ({"goldChunkIds": [1, 2]}, [Evidence("1"), Evidence("2")]),
        ({"doc_id": "Terms, 2024.pdf"}, [Evidence("Terms, 2024.pdf")]),
        ({"target_file_name": "a.pdf", "target_page_no": "4"}, [Evidence("a.pdf", page=4)]),
        ({"ファイル名": "規程", "ページ": "p.４-5"}, [Evidence("規程", page=4), Evidence("規程", page=5)]),
        ({"file": "a.pdf; b.pdf", "page": "1, 2"}, [Evidence("a.pdf", page=1), Evidence("b.pdf", page=2)]),
        ({"source": "a.pdf#page=7"}, [Evidence("a.pdf", page=7)]),
        ({"出典": "規程.pdf（5ページ）"}, [Evidence("規程.pdf", page=5)]),
        ({"evidence": "a.pdf, p. 3"}, [Evidence("a.pdf", page=3)]),
        ({"Source Document": "a.pdf", "Page #": 3}, [Evidence("a.pdf", page=3)]),
        ({"doc_id": "a.pdf-3"}, [Evidence("a.pdf-3")]),
        ({"relevant_ids": "[ 1 22]"}, [Evidence("1"), Evidence("22")]),
        ({"引用": "「休暇は20日とする。」"}, [Evidence(quote="休暇は20日とする。")]),
        ({"quote": '"Leave" means "paid leave"'}, [Evidence(quote='"Leave" means "paid leave"')]),
        ({"ファイル名": "問題番号57"}, []),
        ({"doc_id": "-", "page": "n/a"}, []),
        ({"evidence": "Staff get 27 days."}, [Evidence(quote="Staff get 27 days.")]),
        ({"evidence": {"doc_id": "a", "grade": 2, "note": "mine"}}, [Evidence("a", grade=2)]),
        ({"reference_contexts": ["<1-hop>\n\nabc"]}, [Evidence(quote="abc")]),
        (
            {"corpus_id": "a", "references": '[{"content": "abc", "start_index": 2, "end_index": 5}]'},
            [Evidence("a", 2, 5, "abc")],
        ),
    ],
)
def test_evidence_as_people_write_it(cells, expected):
    assert list(read_cases([{"question": "Q", **cells}])[0].evidence) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"answerable": "maybe"}, "column 'answerable': 'maybe' is neither true nor false"),
        ({"evidence": [{"doc_id": "a", "qoute": "x"}]}, "unknown key 'qoute' in evidence. Write 'quote'"),
        ({"evidence": [{"doc_id": "a", "start": 5, "end": 2}]}, "0 <= start < end"),
        ({"evidence": [{"page": 2}]}, "needs a doc_id or a quote"),
        ({"doc_id": "a.pdf", "page": 0}, "pages count from 1"),
        ({"doc_id": "a.pdf", "page": "cover"}, "'cover' is not a page"),
        ({"doc_id": ["a", "b"], "page": 3}, "do not pair up"),
        ({"contexts": '["one", "two is cut o'}, "cut off or malformed"),
        ({"contexts": "[np.str_('a')]"}, "how Python prints objects"),
        ({"retrieval_gt": "[array(['a'], dtype=object)]"}, "how Python prints objects"),
        ({"contexts": ["a"], "retrieved_ids": ["1", "2"]}, "1 contexts but 2 ids"),
    ],
)
def test_a_bad_cell_names_its_row(cells, message):
    with pytest.raises(InputError, match=f"row 2.*{message}"):
        read_outputs([{"question": "fine", "answer": "A"}, {"question": "Q", **cells}])


def test_a_failed_request_is_not_an_empty_answer():
    rows = [{"question": "a", "answer": "", "error": "timeout"}, {"question": "b", "answer": "", "latency": "1,5"}]
    assert [output for _, output in read_outputs(rows)] == [Output(failure="timeout"), Output("", latency=1.5)]


def test_autorag_inner_lists_are_alternatives():
    cases = read_cases([{"qid": "1", "query": "Q", "retrieval_gt": [["a", "b"], ["c"]], "generation_gt": ["x", "y"]}])
    [case] = locate(cases, [Document(name, "text") for name in "abc"])
    assert [item.places for item in case.evidence] == [(Span("a", 0, 4), Span("b", 0, 4)), (Span("c", 0, 4),)]
    assert case.references == ("x", "y")


def test_a_squad_file_is_both_corpus_and_questions(home):
    answers = [{"text": "Leeds", "answer_start": 10}, {"text": "in Leeds", "answer_start": 7}]
    qas = [{"id": "1", "question": "Where?", "answers": answers}, {"id": "2", "question": "Why?", "answers": []}]
    paragraphs = [{"context": "Leeds.\r\nYes.", "qas": []}, {"context": "We are in Leeds.", "qas": qas}]
    data = [{"title": "T", "paragraphs": paragraphs[:1]}, {"title": "T", "paragraphs": paragraphs}]
    (home / "s.json").write_text(json.dumps({"data": data}))
    documents = read_corpus("s.json")
    first, second = locate(read_cases("s.json"), documents)
    assert documents[1] == Document("T#2", "Leeds.\r\nYes.\n\nWe are in Leeds.\n\n")
    assert (first.references, first.evidence[0].places) == (("Leeds", "in Leeds"), (Span("T#2", 24, 29),))
    assert not second.answerable


def test_a_beir_folder_is_both_corpus_and_questions(home):
    (home / "qrels").mkdir()
    (home / "corpus.jsonl").write_text('{"_id": "01", "title": "T", "text": "one"}\n{"_id": "2", "text": "two"}\n')
    (home / "queries.jsonl").write_text('{"_id": "q1", "text": "A?"}\n{"_id": "train", "text": "B?"}\n')
    (home / "qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\nq1\t01\t2\nq1\t2\t0\n")
    assert read_corpus(home) == [Document("01", "T\n\none"), Document("2", "two")]
    [case] = locate(read_cases(home), read_corpus(home))
    assert [(item.doc_id, item.grade) for item in case.evidence] == [("01", 2)]


def test_contexts_of_every_form():
    def langchain(**metadata):
        return SimpleNamespace(page_content="abc", metadata=metadata)

    assert to_passages("abc") == (Passage("abc"),)
    assert to_passages(
        [
            {"text": "abc", "doc_id": 7, "start": 0, "end": 3, "page": 1, "score": 0.5},
            langchain(source="a.md", start_index=10),
            langchain(source="a.md", start_index=-1),
            (langchain(source="a.pdf", page=0, start_index=10), 0.25),
        ]
    ) == (
        Passage("abc", "7", 0, 3, 1, 0.5),
        Passage("abc", "a.md", 10, 13),
        Passage("abc", "a.md"),
        Passage("abc", "a.pdf", page=1, score=0.25),
    )


@pytest.mark.parametrize(
    "value", [None, 3, {"a"}, [3], [["a"]], [{"body": "a"}], [{"text": "a", "start": 4, "end": 1}]]
)
def test_anything_else_is_not_a_context(value):
    with pytest.raises(ValueError, match="context"):
        to_passages(value)


def test_a_column_of_grounds_is_a_quote_unless_it_names_files():
    (quoted,) = read_cases([{"質問": "休暇は？", "ファイル名": "規程.pdf", "根拠": "休暇は\n20日とする。"}])
    (named,) = read_cases([{"質問": "休暇は？", "根拠": "規程.pdf"}])
    assert quoted.evidence == (Evidence("規程.pdf", quote="休暇は\n20日とする。"),)
    assert named.evidence == (Evidence("規程.pdf"),)


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Who?", "answer": "right", "prediction": "given"},
        {"質問": "Who?", "回答": "right", "RAGの回答": "given"},
        {"Question #": 1, "Question": "Who?", "Expected": "right", "Answer": "given"},
        {"inputs.query": "Who?", "inputs.truth": "right", "inputs.response": "old", "outputs.response": "given"},
        {"inputs": {"question": "Who?"}, "reference_outputs": {"answer": "right"}, "outputs": {"answer": "given"}},
        {"inputs": {"question": "Who?"}, "expectations": {"expected_response": "right"}, "outputs": "given"},
        {"input": {"question": "Who?"}, "expectedOutput": {"answer": "right"}, "output": "given"},
        {"prompt": {"raw": "P"}, "vars": {"query": "Who?", "expected": "right"}, "response": {"output": "given"}},
    ],
)
def test_the_right_answer_is_told_from_the_given_one(home, row):
    write_table([row], "o.csv")
    for source in ([row], "o.csv"):
        [(case, output)] = read_outputs(source)
        assert (case.question, case.references, output.answer) == ("Who?", ("right",), "given")
        assert read_cases(source) == [case]


def test_an_faqs_reference_is_where_its_answer_is_from():
    def read(**cells):
        [case] = read_cases([{"Question": "Who?", **cells}])
        return case.references, case.evidence, case.source

    assert read(Answer="Kim", Reference="a.pdf") == (("Kim",), (Evidence("a.pdf"),), None)
    assert read(Answer="Kim", Reference="https://example.com/a") == (("Kim",), (), "https://example.com/a")
    assert read(Reference="a.pdf") == (("a.pdf",), (), None)


def test_what_pandas_prints_into_a_cell_is_not_taken_for_text():
    row = {"question": "Q", "answers": "{'text': ['a', 'b'], 'answer_start': [0, 4]}", "contexts": "nan"}
    [(case, output)] = read_outputs([row | {"response": "", "error": "False"}])
    assert (case.references, output) == (("a", "b"), Output(""))


def test_llama_indexs_maps_are_both_corpus_and_questions(home):
    maps = {"queries": {"q": "Who?"}, "corpus": {"n1": "one", "n2": "two"}, "relevant_docs": {"q": ["n2"]}}
    (home / "qa.json").write_text(json.dumps(maps | {"mode": "text"}))
    assert read_corpus("qa.json") == [Document("n1", "one"), Document("n2", "two")]
    assert read_cases("qa.json") == [Case("q", "Who?", evidence=(Evidence("n2"),))]


def test_difys_contexts_are_named_by_their_file():
    found = [{"document_id": "9f1c", "document_name": "a.md", "content": "abc"}]
    [(_, output)] = read_outputs([{"query": "Q", "answer": "A", "retriever_resources": found}])
    assert output.passages == (Passage("abc", "a.md"),)


def test_langchains_result_is_the_answer_and_its_answer_the_reference():
    [(case, output)] = read_outputs([{"query": "Leave?", "answer": "25 days", "result": "30 days"}])
    assert (case.references, output.answer) == (("25 days",), "30 days")
