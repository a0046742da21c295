import json
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rag_lab import InputError
from rag_lab.datasets import files
from rag_lab.datasets.cases import read_cases
from rag_lab.datasets.tables import read_table, write_table
from rag_lab.records import Case
from tests.datasets.made_files import workbook

CSV = 'id,質問,正解\n0001,"有給は, 何日ですか？",None\n0002,"締め日は\nいつですか？",NA\n0003,社員番号は？,007\n'
EXPECTED = [
    Case("0001", "有給は, 何日ですか？", ("None",)),
    Case("0002", "締め日は\nいつですか？", ("NA",)),
    Case("0003", "社員番号は？", ("007",)),
]
SEMICOLONS = CSV.replace(",", ";").replace("; 何", ", 何")
FORMS = {
    "plain": CSV.encode(),
    "shift_jis": CSV.encode("cp932"),
    "euc_jp": CSV.encode("euc_jp"),
    "iso_2022_jp": CSV.encode("iso2022_jp"),
    "totals_below": f"{CSV},合計,3\n,Average,1\n".encode(),
    "counts_above": f"Questions,3\n\n{CSV}".encode(),
    "utf_16_tabs": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "bom": CSV.encode("utf-8-sig"),
    "semicolons": SEMICOLONS.encode(),
    "sep_line": f"sep=;\n{SEMICOLONS}".encode(),
    "crlf": CSV.replace("\n", "\r\n").encode(),
    "cr": CSV.replace("\n", "\r").encode(),
    "letter_case": CSV.replace("id,質問,正解", " ID ,Question,Ground Truth").encode(),
    "empty_rows": f"\n,,\n{CSV}".replace("None\n", "None\n\n,,\n").encode(),
    "title": f"評価セット 2026,,\n作成: 総務, 人事,\n\n{CSV}".encode("cp932"),
    "pasted_from_a_chat": f"```csv\n{CSV}```\n".encode(),
    "title_like_a_header": f"Questions,,\n{CSV}".encode(),
    "spaces_after_commas": CSV.replace(',"', ', "').replace("id,", "id, ").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_gives_the_same_questions(home, form):
    (home / "q.csv").write_bytes(FORMS[form])
    assert read_cases("q.csv") == EXPECTED


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\ufeff")))
def test_valid_utf8_is_never_taken_for_another_encoding(text):
    assert files.decode(f"Café Toë Güdö-Foçfüsâ {text}".encode(), "f") == f"Café Toë Güdö-Foçfüsâ {text}"


def test_windows_1252_is_not_taken_for_shift_jis(home):
    (home / "q.csv").write_bytes("question\nWhat’s the café’s price, in £?\n".encode("cp1252"))
    assert read_cases("q.csv")[0].question == "What’s the café’s price, in £?"


def test_rows_carry_the_numbers_that_a_spreadsheet_shows(home):
    (home / "t.csv").write_text('Title\n\nq,label\n"a\nb",1\n\nc,0\n')
    table = read_table("t.csv", headers=["q"])
    assert list(table) == [(4, {"q": "a\nb", "label": "1"}), (6, {"q": "c", "label": "0"})]
    assert table.column("LABEL") == "label"


def test_tsv_without_quoting_keeps_its_quotation_marks(home):
    (home / "q.tsv").write_text('question\treference\n"Big" is what?\t"a\nWho?\tb"\n')
    assert [(c.question, *c.references) for c in read_cases("q.tsv")] == [('"Big" is what?', '"a'), ("Who?", 'b"')]


@pytest.mark.parametrize(
    "value",
    [
        [{"question": "a"}, {"question": "b"}],
        {"version": 1, "samples": [{"question": "a"}, {"question": "b"}]},
        {"testCases": [{"input": "a"}, {"input": "b"}], "metricsScores": [{"metric": "m"}]},
        {"question": ["a", "b"], "ground_truth": ["x", "y"]},
        {"question": {"0": "a", "1": "b"}},
        {"columns": ["question"], "index": [0, 1], "data": [["a"], ["b"]]},
        {"first": {"question": "a"}, "second": {"question": "b"}},
        ["a", "b"],
    ],
)
def test_json_layouts(home, value):
    (home / "q.json").write_text(json.dumps(value, indent=1))
    assert [case.question for case in read_cases("q.json")] == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", b"question,answer\nWho, me?,yes\n", "row 2 has 3 cells, but the header .* has 2"),
        ("q.csv", b'question,answer\na,b\n"c,d\ne,f\n', "row 3: a quotation mark is unclosed"),
        ("q.csv", b"question,question\na,b\n", "two columns named 'question'"),
        ("q.csv", b"question,reference\n,yes\n", "row 2 has no question"),
        ("q.csv", b"frage,antwort\na,b\n", "it has: frage, antwort.*--column question=NAME"),
        ("q.csv", b"", "is empty"),
        ("q.csv", b"question\n", "holds no questions"),
        ("q.csv", bytes(range(256)), "is not text"),
        ("q.jsonl", b'{"question": "a"}\n\n{"question": b}\n', "line 3, column 14: not valid JSON"),
        ("q.jsonl", b'{"question": "a"}\n{"query": "b"}\n', "line 2 has no 'question'"),
        ("q.jsonl", b'{"question": "a"}\n3\n', "line 2: expected an object"),
        ("q.json", b'{"train": [{"question": "a"}], "test": [{"question": "b"}]}', "several lists of rows"),
        ("q.json", b"[" * 100_000, "nested too deeply"),
        ("q.xlsx", b"not a zip", "damaged, password-protected"),
        ("q.parquet", b"PAR1", "not a readable Parquet file"),
        ("q.xls", b"x", "Save it as one of .csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_or_broken_file_names_its_cause(home, name, content, message):
    (home / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_cases(name)


def test_a_workbook_is_read_from_its_first_sheet_with_questions(home):
    rows = [["Test set"], [], ["No", "カテゴリ", "質問", "正解"], [1, "休暇", "a", 12.0], [2, None, "b", 0.35]]
    book = workbook(Notes=[["Read me"]], Main=rows, Old=[["question"], ["c"]])
    book["Main"].merge_cells("B4:B5")
    book["Main"]["A4"].number_format, book["Main"]["D5"].number_format = "0000", "0%"
    book.save("q.xlsx")
    notes = []
    assert read_cases("q.xlsx", notify=notes.append) == [
        Case("0001", "a", ("12",), "休暇"),
        Case("2", "b", ("35%",), "休暇"),
    ]
    assert "read the sheet 'Main', not Notes, Old" in notes[0]
    assert read_cases("q.xlsx", sheet="Old")[0].question == "c"
    with pytest.raises(InputError, match="Did you mean 'Main'"):
        read_cases("q.xlsx", sheet="Mian")


def test_a_formula_without_a_value_is_not_read_as_empty(home):
    workbook(S=[["question", "reference"], ["a", "=1+1"]]).save("q.xlsx")
    with pytest.raises(InputError, match=r"cell B2 .* never computed"):
        read_cases("q.xlsx")


def test_limits(home, monkeypatch):
    with (home / "huge.csv").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)  # sparse
    with pytest.raises(InputError, match="limit of 2 GiB"):
        read_table("huge.csv")
    book = workbook(S=[["question"], ["a"]])
    book["S"]["XFD9000"] = "stray"
    book.save("wide.xlsx")
    with pytest.raises(InputError, match="limit of 50,000,000 cells"):
        read_table("wide.xlsx")
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile("packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", "0" * 2000)
    with pytest.raises(InputError, match="unpacks to over the limit"):
        read_table("packed.xlsx")


AWKWARD = ["=1+1", "'=1+1", "-5", "@team", " +x", "0001", "None", "#N/A", 'a,"b"\r\nc', "_x000D_", "\x0b", ' "x", "y"']


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
@given(texts=st.lists(st.sampled_from(AWKWARD) | st.text(st.characters(min_codepoint=1, codec="utf-8"), min_size=1)))
def test_written_text_reads_back_unchanged(suffix, texts):
    rows = [{"id": f"{index:04}", "text": text} for index, text in enumerate(["first", *texts])]
    with tempfile.TemporaryDirectory() as folder:
        write_table(rows, Path(folder, f"t{suffix}"))
        assert read_table(Path(folder, f"t{suffix}")).rows == rows


def test_written_text_is_not_a_formula(home):
    for name in ("t.csv", "t.xlsx"):
        write_table([{"answer": "=1+1", "score": -0.5}], name)
    assert (home / "t.csv").read_text("utf-8-sig") == "answer,score\n'=1+1,-0.5\n"
    assert [cell.data_type for cell in openpyxl.load_workbook("t.xlsx").active[2]] == ["s", "n"]
    with pytest.raises(InputError, match=r"row 2, column 'answer'.*32,767"):
        write_table([{"answer": "x" * 40_000}], "t.xlsx")


@pytest.mark.parametrize("lower", [[None, "回答", "分類"], [None, "本文", "備考"]])
def test_a_header_of_two_tiers_is_not_a_question(home, lower):
    book = workbook(S=[["質問", "正解"], lower, ["いつ？", "明日"]])
    book["S"].merge_cells("A1:A2")
    book.save("q.xlsx")
    assert [(case.question, case.references) for case in read_cases("q.xlsx")] == [("いつ？", ("明日",))]


@pytest.mark.parametrize(
    ("value", "layout", "shown"),
    [
        (46113, 31, "2026年4月1日"),
        (46113, 56, "4月1日"),
        (46113, 58, "2026-04-01"),
        (9.5 / 24, 32, "9時30分"),
        (9.5 / 24, "h:mm", "9:30"),
        (12000, '#,##0"円"', "12,000円"),
        (20, '0" days"', "20 days"),
    ],
)
def test_dates_times_and_units_are_read_as_excel_shows_them(home, value, layout, shown):
    book = workbook(S=[["question", "reference"], ["When?", value]])
    cell = book["S"]["B2"]
    cell.number_format = layout if isinstance(layout, str) else "0"
    if isinstance(layout, int):  # built into Japanese Excel, so a file gives only its number
        cell._style.numFmtId = layout
    book.save("q.xlsx")
    assert read_cases("q.xlsx")[0].references == (shown,)
