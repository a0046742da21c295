import papermill
import pytest

import rag_lab
from rag_lab import InputError, MeasurementError, workspace
from rag_lab.datasets.cases import read_cases
from rag_lab.datasets.selection import select

LEAVE = "Full-time employees receive 27 days of paid annual leave."
HOTEL = "Travelling employees may spend £120 a night on a hotel room."
SCRIPT = [
    ("Sentence: Full-time", "Question: How much annual leave do employees receive?"),
    ("Sentence: Travelling", "What may employees spend on a hotel room?"),
    ("Question: How much annual leave do employees receive?\n\nParaphrase", "Sure!\n**How much holiday do I get?**"),
    ("Question: What may employees spend on a hotel room?\n\nParaphrase", "Can I bring my dog?"),
    ("asks for both", "How much holiday do I get, and what may I spend on a hotel room?"),
    ("does not answer", "Can employees bring pets?"),
    ("Question: How much holiday", "27 days"),
    ("Question: What may employees spend", "£120 a night"),
    ("Answer briefly", "unanswerable"),
]


@pytest.fixture
def docs(home):
    (home / "docs").mkdir()
    (home / "docs/leave.md").write_text(f"# Leave\n\n{LEAVE}\n", "utf-8")
    (home / "docs/travel.md").write_text(f"# Travel\n\n{HOTEL}\n", "utf-8")
    return home / "docs"


def draft(docs, model="gemini:gemini-3.5-flash-lite", **options):
    return rag_lab.synthesize(docs, "s.jsonl", model=model, **{"two_documents": 0, "unanswerable": 0, **options})


@pytest.mark.parametrize("model", ["gemini:gemini-3.5-flash-lite", "openai:any"])
def test_drafts_are_reworded_verified_and_kept_out_until_accepted(api, docs, model):
    api.configure(scripted=SCRIPT)
    drafts = draft(docs, model, count=2)
    assert {(case.question, *case.references, case.evidence[0].quote) for case in drafts} == {
        ("How much holiday do I get?", "27 days", LEAVE),
        ("What may employees spend on a hotel room?", "£120 a night", HOTEL),  # its rewording lost the meaning
    }
    assert {case.source for case in drafts} == {f"model-written ({model})"}
    with pytest.raises(InputError, match="still a draft"):
        select(read_cases("s.jsonl"))
    rag_lab.accept_drafts("s.jsonl", ["0002"])
    assert [case.id for case in select(read_cases("s.jsonl"))] == ["0002"]
    assert not rag_lab.check_questions("s.jsonl", docs).errors
    with pytest.raises(MeasurementError, match="already evidence"):
        draft(docs, model, count=2)


def test_two_document_and_unanswerable_drafts(api, docs):
    api.configure(scripted=SCRIPT)
    double, beyond = draft(docs, count=2, two_documents=0.5, unanswerable=0.5)
    assert double.question == "How much holiday do I get, and what may I spend on a hotel room?"
    assert {(item.doc_id, item.quote) for item in double.evidence} == {("leave.md", LEAVE), ("travel.md", HOTEL)}
    assert (beyond.question, beyond.answerable, beyond.evidence) == ("Can employees bring pets?", False, ())


def test_japanese_text_gets_japanese_questions(api, home):
    (home / "a.md").write_text("# 休暇\n\n正社員には、入社日に12日の年次有給休暇を付与する。\n", "utf-8")
    api.configure(scripted=[("in Japanese", "質問：休みは何日もらえますか。"), ("Answer briefly", "12日")])
    [case] = draft(home / "a.md", count=1)
    assert (case.question, case.references) == ("休みは何日もらえますか。", ("12日",))


@pytest.mark.parametrize(
    ("first", "options", "reason"),
    [
        (("Answer briefly", "45 weeks"), {}, "its evidence does not answer it"),
        (("Answer briefly", "Yes"), {"unanswerable": 1}, "the corpus answers it"),
        (("Sentence:", "What does the passage say?"), {}, "points at a text"),
        (("Sentence:", "I cannot help with that."), {}, "not a question"),
    ],
)
def test_unverified_drafts_are_discarded_with_the_reason(api, docs, home, first, options, reason):
    api.configure(scripted=[first, *SCRIPT])
    with pytest.raises(MeasurementError, match=reason):
        draft(docs, count=2, **options)
    assert not (home / "s.jsonl").exists()


def test_bad_input_is_refused_before_any_call(api, docs):
    for options in ({"count": 0}, {"two_documents": 0.7, "unanswerable": 0.7}, {"model": "flash"}):
        with pytest.raises(InputError):
            draft(docs, **options)
    with pytest.raises(InputError, match=r"\.jsonl"):
        rag_lab.synthesize(docs, "s.csv", model="openai:any")
    assert api.requests() == 0


def test_the_notebook(api, docs, home):
    api.configure(scripted=SCRIPT)
    parameters = {"corpus": str(docs), "out": "s.jsonl", "model": "openai:any", "count": 2, "accept": ["0001"]}
    papermill.execute_notebook(workspace.TEMPLATE / "notebooks/testset.ipynb", home / "done.ipynb", parameters)
    assert [case.draft for case in read_cases("s.jsonl")] == [False, True]
