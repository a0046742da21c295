import math

import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from tests.samples import measure

TEXT = "".join(f"{number:04d} " for number in range(200))
CORPUS = [{"id": "a.md", "text": TEXT}, {"id": "b.md", "text": "The other file also says 0011 somewhere in it."}]


def scores(evidence, contexts, metrics, **keys):
    row = {"question": "Which?", "evidence": evidence, "contexts": contexts}
    return measure({"outputs": [row], "metrics": metrics} | keys).cases.iloc[0]


def span(start, end, **more):
    return {"doc_id": "a.md", "start": start, "end": end, **more}


def part(start, end):
    return span(start, end, text=TEXT[start:end])


documents = st.integers(0, 14).map("d{}".format)
judgements = st.dictionaries(documents, st.integers(-1, 3), min_size=1).filter(lambda each: max(each.values()) > 0)


@given(
    st.lists(st.tuples(judgements, st.lists(documents, unique=True, min_size=1)), min_size=1, max_size=4),
    st.integers(1, 12),
)
def test_document_metrics_agree_with_trec_eval(queries, depth):
    names = {"recall": "recall", "precision": "P", "ndcg": "ndcg_cut", "map": "map_cut", "hit": "success"}
    rows = [
        {
            "question": f"q{number}",
            "evidence": [{"doc_id": name, "grade": grade} for name, grade in grades.items()],
            "contexts": [{"doc_id": name, "text": name} for name in ranked],
        }
        for number, (grades, ranked) in enumerate(queries)
    ]
    cases = measure({"outputs": rows, "metrics": [f"{name}@{depth}" for name in [*names, "mrr"]]}).cases
    for (grades, ranked), ours in zip(queries, cases.to_dict("records"), strict=True):
        oracle = pytrec_eval.RelevanceEvaluator(
            {"q": grades}, {"recip_rank", *(f"{each}.{depth}" for each in names.values())}
        )
        theirs = oracle.evaluate({"q": {name: -float(rank) for rank, name in enumerate(ranked[:depth])}})["q"]
        assert ours[f"mrr@{depth}"] == pytest.approx(theirs["recip_rank"])
        for name, their_name in names.items():
            assert ours[f"{name}@{depth}"] == pytest.approx(theirs[f"{their_name}_{depth}"]), name


spans = st.tuples(st.integers(0, 80), st.integers(2, 40)).map(lambda each: (each[0], sum(each)))


@given(
    st.lists(spans, min_size=1, max_size=3, unique=True), st.lists(spans, min_size=1, max_size=5), st.integers(1, 99)
)
def test_span_metrics_agree_with_counting_characters(wanted, ranked, budget):
    metrics = ["recall@3", "char_recall@3", "char_precision@3", "iou@3", f"recall@{budget}chars"]
    ours = scores([span(*each) for each in wanted], [part(*each) for each in ranked], metrics, corpus=CORPUS)
    evidence = [set(range(*each)) for each in wanted]
    top, read = (
        [at for each in ranked[:3] for at in range(*each)],
        [at for each in ranked for at in range(*each)][:budget],
    )
    whole = set().union(*evidence)
    covered = len(whole & set(top))

    def recall(seen):
        return sum(2 * len(item & set(seen)) > len(item) for item in evidence) / len(evidence)

    expected = [
        recall(top),
        covered / len(whole),
        covered / len(top),
        covered / (len(top) + len(whole) - covered),
        recall(read),
    ]
    assert [ours[name] for name in metrics] == pytest.approx(expected)


def test_two_items_in_one_passage_gain_once_each():
    ours = scores([span(0, 10), span(10, 20)], [part(0, 20), part(0, 20)], ["ndcg@1", "ndcg@5", "map@5", "precision@4"])
    assert (ours["ndcg@1"], ours["ndcg@5"], ours["map@5"], ours["precision@4"]) == (1, 1, 1, 0.5)


@pytest.mark.parametrize(
    ("contexts", "mrr"),
    [
        (["junk", "so 0010\n0011  0012 ００１３ it is"], 1 / 2),
        (["0008 0009 0010 0011", "junk", "0012 0013 0014"], 1 / 3),
        ([{"doc_id": "a.md", "text": TEXT[500:600]}], 0),  # the wrong part of the right file
        ([{"doc_id": "/srv/docs/a.md", "text": TEXT[40:90]}], 1),
        ([{"doc_id": "a.md", "start": 50, "end": 70, "text": TEXT[500:520]}], 0),  # offsets that the text belies
    ],
)
@pytest.mark.parametrize("corpus", [None, CORPUS])
def test_outside_contexts_are_matched_to_a_quote_by_text(contexts, mrr, corpus):
    assert (
        scores([{"doc_id": "a.md", "quote": "0010 0011 0012 0013"}], contexts, ["mrr@5"], corpus=corpus)["mrr@5"] == mrr
    )


def test_the_same_words_in_another_document_are_not_the_evidence():
    assert scores([span(55, 59)], [CORPUS[1]["text"]], ["recall@5"], corpus=CORPUS)["recall@5"] == 0


def test_a_quote_in_several_places_is_satisfied_by_any():
    assert scores([{"quote": "0011"}], [CORPUS[1]["text"]], ["recall@5"], corpus=CORPUS)["recall@5"] == 1


def test_contexts_that_cannot_be_matched_fail_and_are_not_a_miss():
    ours = scores([{"doc_id": "a.md"}], ["bare text"], ["recall@5"])
    assert math.isnan(ours["recall@5"]) and ours["recall@5_failed"] and "no doc_id" in ours["recall@5_reason"]


def test_recall_at_5_does_not_apply_under_a_stated_k_of_3():
    ours = scores([span(0, 10)], [part(0, 20)], ["recall@5"], settings={"k": 3})
    assert math.isnan(ours["recall@5"]) and not ours["recall@5_failed"] and "k is 3" in ours["recall@5_reason"]
    assert ours["recall@k"] == 1


@pytest.mark.parametrize(
    ("given", "found"), [("archive/a.md", 0), ("/srv/archive/a.md", 0), ("C:\\docs\\a.md", 1), ("a", 1)]
)
def test_a_contexts_id_names_the_nearest_known_document(given, found):
    corpus = [*CORPUS, {"id": "archive/a.md", "text": "Old."}]
    assert (
        scores([{"doc_id": "a.md"}], [{"doc_id": given, "text": "A summary."}], ["hit@5"], corpus=corpus)["hit@5"]
        == found
    )


def test_without_a_corpus_a_deeper_file_of_the_same_name_is_another_document():
    contexts = [{"doc_id": name, "text": "A summary."} for name in ("docs/2019/a.md", "docs/a.md")]
    assert scores([{"doc_id": "a.md"}], contexts, ["mrr@5"], corpus=None)["mrr@5"] == 0.5
