import bm25s
import numpy as np
import pytest

from rag_lab.pipeline.indexes import Bm25, Dense
from rag_lab.pipeline.ranking import Ranking, fuse
from rag_lab.text import terms


def random_terms(rng, count, most):
    return [[f"t{n}" for n in rng.zipf(1.4, rng.integers(1, most)) % 300] for _ in range(count)]


@pytest.mark.parametrize("chunk_count", [3, 50, 3000])
def test_bm25_agrees_with_bm25s(chunk_count):
    rng = np.random.default_rng(chunk_count)
    chunks, queries = random_terms(rng, chunk_count, 30), random_terms(rng, 500, 6)
    oracle = bm25s.BM25()
    oracle.index(chunks, show_progress=False)
    ranking = Bm25(chunks).search(queries, 10)
    for query, found, scores in zip(queries, ranking.chunks, ranking.scores, strict=True):
        expected = oracle.get_scores(query)
        np.testing.assert_allclose(scores[found >= 0], np.sort(expected[expected > 0])[::-1][:10], rtol=1e-4)
        np.testing.assert_allclose(scores[found >= 0], expected[found[found >= 0]], rtol=1e-4)


def test_a_shallow_search_is_the_top_of_a_deep_one_despite_ties():
    rng = np.random.default_rng(0)
    index, queries = Bm25(random_terms(rng, 2000, 3)), random_terms(rng, 100, 3)
    assert (index.search(queries, 3).chunks == index.search(queries, 50).chunks[:, :3]).all()


@pytest.mark.parametrize(
    ("question", "best"),
    [("Travelling reimbursements", 0), ("有給休暇は何日？", 1), ("年假有几天", 2), ("ＶＰＮ", 3), ("zzz", -1)],
)
def test_bm25_needs_no_setting_for_a_language(question, best):
    texts = ["Travel is reimbursed.", "有給休暇は二十日です。", "员工的年假为十天。", "社外からはVPNを使う。"]
    assert Bm25(map(terms, texts)).search([terms(question)], 1).chunks.tolist() == [[best]]


def test_dense_search_in_blocks_is_exact_cosine():
    rng = np.random.default_rng(0)
    chunks, queries = rng.normal(size=(20_000, 8)).astype("f4"), rng.normal(size=(300, 8)).astype("f4")
    expected = np.argsort(-(queries @ chunks.T) / np.linalg.norm(chunks, axis=1), axis=1)[:, :5]
    assert (Dense(chunks).search(queries, 5).chunks == expected).all()


def test_fusion_adds_reciprocal_ranks():
    first, second = (Ranking(np.array([row], "i4"), np.zeros((1, 3), "f4")) for row in ([4, 7, -1], [7, 9, 4]))
    fused = fuse(first, second, 4)
    assert fused.chunks.tolist() == [[7, 4, 9, -1]]
    assert fused.scores[0, :3] == pytest.approx([1 / 62 + 1 / 61, 1 / 61 + 1 / 63, 1 / 62])
