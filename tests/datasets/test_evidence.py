from dataclasses import MISSING, fields, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rag_lab import InputError
from rag_lab.datasets.evidence import locate
from rag_lab.records import Case, Document, Evidence, Span

LEAVE = "Staff get 27 days of paid\nleave. It’s well-known.\n\nAsk HR. Ask HR."
DOCUMENTS = [
    Document("hr/leave.md", LEAVE),
    Document("規程.pdf", "第1条　日当は２，０００円とし、ｶﾞｲﾄﾞに従\nう。\n\n\n\nAsk HR.", (0, 28, 30)),
    Document("2023/plan.md", "old"),
    Document("2024/plan.md", "new"),
]


def found(item, documents=DOCUMENTS):
    return locate([Case("0007", "Q?", evidence=(item,))], documents)[0].evidence[0]


@pytest.mark.parametrize(
    ("quote", "text"),
    [
        ("27  days of paid leave", "27 days of paid\nleave"),
        ("it's wellknown", "It’s well-known"),
        ("日当は2,000円とし，ガイドに従う。", "日当は２，０００円とし、ｶﾞｲﾄﾞに従\nう。"),
    ],
)
def test_a_quote_is_found_despite_its_spelling(quote, text):
    [(doc_id, start, end)] = found(Evidence(quote=quote)).places
    assert next(document.text for document in DOCUMENTS if document.id == doc_id)[start:end] == text


@given(st.text("aﬁ㈱ｶﾞ é\n-", max_size=30), st.text("xy漢", min_size=1, max_size=30), st.sampled_from(["", " ", "\n"]))
def test_offsets_survive_whatever_folds_before_the_quote(before, quote, gap):
    spaced = gap.join(quote)
    documents = [Document("a", before), Document("b", before + spaced + before)]
    assert found(Evidence(quote=quote), documents).places == (Span("b", len(before), len(before) + len(spaced)),)


def test_every_occurrence_counts_unless_a_document_page_or_offset_narrows_it():
    first, second, third = Span("hr/leave.md", 51, 58), Span("hr/leave.md", 59, 66), Span("規程.pdf", 30, 37)
    assert found(Evidence(quote="Ask HR.")).places == (first, second, third)
    assert found(Evidence("hr/leave.md", quote="Ask HR.")).places == (first, second)
    assert found(Evidence(quote="Ask HR.", page=3)).places == (third,)
    assert found(Evidence("hr/leave.md", 59, 66, "Ask HR.")).places == (second,)
    assert found(Evidence("hr/leave.md", 61, 68, "Ask HR.")).places == (second,)  # offsets that counted CRLF


def test_offsets_pages_and_documents():
    assert found(Evidence("hr/leave.md", 10, 17)).quote == "27 days"
    assert found(Evidence("規程.pdf", page=3)).places == (Span("規程.pdf", 30, 37),)
    for name in ("hr/leave.md", "leave.md", "LEAVE", "C:\\docs\\hr\\leave.md"):
        assert found(Evidence(name)) == Evidence("hr/leave.md", places=(Span("hr/leave.md", 0, len(LEAVE)),))


def test_only_the_evidence_changes_and_grade_zero_is_dropped():
    case = Case("1", "Q", ("r",), "c", "d", False, (Evidence("absent", grade=0),), "s", "t", True)
    assert all(field.default is MISSING or getattr(case, field.name) != field.default for field in fields(Case))
    assert locate([case], DOCUMENTS) == [replace(case, evidence=())]


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (Evidence(quote="Staff get 28 days of paid leave"), 'in hr/leave.md, is "Staff get 27 days of paid leave"'),
        (Evidence("規程.pdf", quote="Staff get 27 days"), "It is in hr/leave.md"),
        (Evidence(quote="oldnew"), "is not in any document"),
        (Evidence("hr/leaves.md"), "The nearest id is 'hr/leave.md'"),
        (Evidence("plan.md"), "could be 2023/plan.md or 2024/plan.md"),
        (Evidence("finance/leave.md"), "there is no document"),
        (Evidence("規程.pdf", page=4), "has 3 pages"),
        (Evidence("規程.pdf", page=2), "page 2 of 規程.pdf has no text"),
        (Evidence("hr/leave.md", page=1), "has no pages"),
        (Evidence("hr/leave.md", 60, 900), "has 66 characters"),
    ],
)
def test_lost_evidence_names_its_row_and_the_nearest_thing(item, message):
    with pytest.raises(InputError, match=f"q.csv row 8, question 0007.*{message}"):
        locate([Case("0007", "Q?", evidence=(item,))], DOCUMENTS, lambda: {"0007": "q.csv row 8"})
