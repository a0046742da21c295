from concurrent.futures import ThreadPoolExecutor

import pytest

from rag_lab import InputError
from rag_lab.datasets.corpus import read_corpus
from rag_lab.datasets.quotes import QuoteFinder
from rag_lab.records import Document
from tests.datasets.made_files import docx, pdf


@pytest.fixture
def docs(home):
    (home / "docs/sub").mkdir(parents=True)
    return home / "docs"


def test_a_folder_gives_relative_ids_in_order_whatever_the_encoding(docs):
    (docs / "sub/カ\u3099イト\u3099.TXT").write_bytes("有給休暇は12日です。\r\n以上です。".encode("cp932"))
    (docs / "b.md").write_bytes("# B\r\n\r\ntext".encode("utf-16"))
    (docs / ".DS_Store").write_bytes(b"\0")
    (docs / "sub/loop").symlink_to(docs)
    notes = []
    assert read_corpus(docs, notify=notes.append) == [
        Document("b.md", "# B\n\ntext"),
        Document("sub/ガイド.TXT", "有給休暇は12日です。\n以上です。"),
    ]
    assert notes == []


def test_a_pdf_keeps_its_pages(docs):
    (docs / "a.pdf").write_bytes(pdf(["Staff are reim-", "bursed if full-", "time."], [], ["Third full-time."]))
    notes = []
    [document] = read_corpus(docs / "a.pdf", notify=notes.append)
    assert document.text.split() == ["Staff", "are", "reimbursed", "if", "full-time.", "Third", "full-time."]
    assert [document.page_at(document.text.index(word)) for word in ("Staff", "Third")] == [1, 3]
    assert "a.pdf has no readable text on page 2 of 3" in notes[0]


def test_a_japanese_pdf_is_rejoined_where_a_word_wraps(docs):
    import matplotlib as mpl

    from rag_lab.analysis.style import Chart

    page = Chart("page")
    page.text(0.1, 0.5, "休暇\n正社員には入社した日に十二日の年次有給休\n暇を付与する。", family="IPAexGothic")
    with mpl.rc_context({"pdf.fonttype": 42}):
        page.savefig(docs / "a.pdf")
    assert read_corpus(docs)[0].text.split() == ["休暇", "正社員には入社した日に十二日の年次有給休暇を付与する。"]


def test_html_gives_what_a_reader_sees(docs):
    (docs / "a.html").write_text(
        "<title>T</title><script>let x</script><nav>Home</nav><h2>Leave</h2><p>Staff\nget <b>27</b> <a href=u>days</a> "
        "&amp; a_b.<p><ruby>休<rt>きゅう</rt></ruby>暇<table><tr><td>A<td>B<tr><td>1<td>2</table>",
        "utf-8",
    )
    assert (
        read_corpus(docs)[0].text
        == "## Leave\n\nStaff get 27 days & a_b.\n\n休暇\n\n| A | B |\n| --- | --- |\n| 1 | 2 |"
    )


def test_word_keeps_tables_in_place_and_drops_tracked_deletions(docs):
    def paragraph(text):
        return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"

    deleted = "<w:p><w:del><w:r><w:delText>old</w:delText></w:r></w:del></w:p>"
    table = f"<w:tbl><w:tr><w:tc>{paragraph('日当')}</w:tc><w:tc>{paragraph('2,000円')}</w:tc></w:tr></w:tbl>"
    docx(docs / "a.docx", paragraph("前") + deleted + table + paragraph("後"))
    assert read_corpus(docs)[0].text == "前\n\n| 日当 | 2,000円 |\n| --- | --- |\n\n後"


def test_every_file_that_gives_no_text_is_named(docs):
    bad = {"scan.pdf": pdf([]), "broken.pdf": b"%PDF", "old.docx": b"\xd0\xcf", "empty.md": b" ", "deck.pptx": b"x"}
    for name, content in (bad | {"numbers.csv": b"a,b\n1,2\n"}).items():
        (docs / name).write_bytes(content)
    with pytest.raises(InputError, match=r"holds no text.*broken\.pdf"):
        read_corpus(docs)
    (docs / "good.md").write_text("text")
    notes = []
    assert [document.id for document in read_corpus(docs, notify=notes.append)] == ["good.md"]
    assert all(sum(name in note for note in notes) == 1 for name in [*bad, "numbers.csv"])
    assert any("scan.pdf" in note and "OCR" in note for note in notes)


def test_parsing_is_cached_by_content_and_sends_bytes(docs):
    sent = []

    class Recording(ThreadPoolExecutor):
        def submit(self, work, *arguments):
            sent.append(arguments[0])
            return super().submit(work, *arguments)

    first, second = pdf(["one"], ["more"]), pdf(["two"])
    with Recording(1) as executor:
        (docs / "a.pdf").write_bytes(first)
        assert read_corpus(docs, executor=executor) == read_corpus(docs, executor=executor)
        (docs / "a.pdf").write_bytes(second)
        assert read_corpus(docs, executor=executor)[0].text.strip() == "two"
    assert sent == [first, second]


def test_a_table_of_documents(home):
    long = "x" * 200_000
    (home / "c.csv").write_bytes(f'ID,Text\r\n0001,"a\r\nb"\r\n0002,\r\n0003,{long}\r\n'.encode())
    notes = []
    assert read_corpus("c.csv", notify=notes.append) == [Document("0001", "a\nb"), Document("0003", long)]
    assert notes == ["Left out: c.csv has no text in row 3."]
    (home / "c.csv").write_text("id,text\n1,a\n1,b\n")
    with pytest.raises(InputError, match="2 documents have the id '1'"):
        read_corpus("c.csv")
    with pytest.raises(InputError, match="does not exist"):
        read_corpus("absent")


def test_a_table_of_documents_tells_what_is_not_searched():
    notes, rows = [], [{"id": None, "document": "a.pdf", "title": "T", "chunk_text": "one"}]
    assert read_corpus(rows, notify=notes.append) == [Document("row#1", "one")]
    assert notes[1] == "The list: only 'chunk_text' is searched, not document, title."


@pytest.mark.parametrize(
    ("declared", "actual", "text"),
    [
        ("Shift_JIS", "cp932", "休暇"),
        ("Shift_JIS", "cp932", "①有給休暇は12日です。"),
        ("Shift_JIS", "utf-8", "有給休暇は12日です。"),
        ("ISO-2022-JP", "iso2022_jp", "有給休暇は12日です。"),
        ("iso-8859-1", "cp1252", "What’s the café’s price?"),
        ("gb2312", "gb2312", "员工每年有十二天带薪假期。"),
        ("windows-1251", "cp1251", "Сотрудники получают отпуск."),
    ],
)
def test_html_is_read_in_the_encoding_that_it_declares(docs, declared, actual, text):
    (docs / "a.html").write_bytes(f'<meta charset="{declared}"><p>{text}</p>'.encode(actual))
    assert read_corpus(docs)[0].text == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<head><title>T</title><main>Leave</main>", "Leave"),
        ("<details><summary>Who</summary>Staff</details><footer>HR</footer>", "Who\n\nStaff\n\nHR"),
        ("27<sup>1</sup> days, 1<sup>st</sup>, m<sup>2</sup>", "27^1 days, 1st, m2"),
        ("<del>500</del>800 yen", "~~500~~800 yen"),
        (
            "<table><tr><td rowspan=2>A<td>day<td rowspan=3>1<tr><td>night<tr><td colspan=2>B</table>",
            "| A | day | 1 |\n| --- | --- | --- |\n| A | night | 1 |\n| B | | 1 |",
        ),
    ],
)
def test_markup_does_not_change_what_html_says(docs, html, text):
    (docs / "a.html").write_text(html)
    assert read_corpus(docs)[0].text == text


def test_a_row_copied_from_a_table_is_found():
    [span] = QuoteFinder([Document("a", "| night | 10^3 |")]).find("night\t103")
    assert (span.start, span.end) == (2, 14)


def test_word_keeps_a_word_that_has_a_ruby_reading(docs):
    def run(text):
        return f"<w:r><w:t>{text}</w:t></w:r>"

    ruby = f"<w:rubyPr><w:hps/></w:rubyPr><w:rt>{run('ゆうきゅう')}</w:rt><w:rubyBase>{run('有給')}</w:rubyBase>"
    docx(docs / "a.docx", f"<w:p>{run('年次')}<w:r><w:ruby>{ruby}</w:ruby></w:r>{run('休暇')}</w:p>")
    assert read_corpus(docs)[0].text == "年次有給休暇"
