"""The two ways to search chunks."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, repeat

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rag_lab.pipeline.ranking import Ranking, rank_in_blocks

_K1, _B = 1.5, 0.75


def _count(rows: Iterable[Iterable[int]]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """All the rows' term numbers end to end, and where each row starts."""
    numbers, starts = array("i"), array("q", [0])
    for row in rows:
        numbers.extend(row)
        starts.append(len(numbers))
    return np.frombuffer(numbers, np.int32), np.frombuffer(starts, np.int64)


class Bm25:
    """Lucene's BM25, for many questions at a time. A chunk with no shared term is not returned."""

    def __init__(self, chunk_terms: Iterable[Sequence[str]]) -> None:
        self._vocabulary: dict[str, int] = defaultdict(count(1).__next__)  # 0 is every unknown term
        numbers, starts = _count(map(self._vocabulary.__getitem__, terms) for terms in chunk_terms)
        lengths = np.diff(starts)
        damping = (_K1 * (1 - _B + _B * lengths / max(lengths.mean(), 1e-9))).astype(np.float32)
        shape = (len(self._vocabulary) + 1, len(lengths))
        weights = sparse.csc_matrix((np.ones(len(numbers), np.float32), numbers, starts), shape).tocsr()
        weights.sum_duplicates()
        holders = np.diff(weights.indptr)
        idf = np.log1p((len(lengths) - holders + 0.5) / (holders + 0.5)).astype(np.float32)
        weights.data /= weights.data + damping[weights.indices]
        weights.data *= np.repeat(idf, holders)
        self._weights = weights

    def search(self, query_terms: Sequence[Sequence[str]], depth: int) -> Ranking:
        numbers, starts = _count(map(self._vocabulary.get, each, repeat(0)) for each in query_terms)
        chunks = self._weights.shape[1]

        def score(rows: slice) -> NDArray[np.float32]:
            # Each question's postings end to end, summed by `toarray`: several times faster than a sparse product.
            edges = starts[rows.start : rows.stop + 1]
            postings = self._weights[numbers[edges[0] : edges[-1]]]
            joined = (postings.data, postings.indices, postings.indptr[edges - edges[0]])
            scores: NDArray[np.float32] = sparse.csr_matrix(joined, (len(edges) - 1, chunks)).toarray()
            return scores

        return rank_in_blocks(score, len(query_terms), depth, block=max(1, (1 << 20) // chunks), floor=1e-12)


class Dense:
    """Exact cosine similarity."""

    def __init__(self, vectors: NDArray[np.float32]) -> None:
        self._vectors = _to_unit_length(vectors)

    def search(self, queries: NDArray[np.float32], depth: int) -> Ranking:
        queries = _to_unit_length(queries)
        block = max(32, (1 << 22) // len(self._vectors))
        return rank_in_blocks(lambda rows: queries[rows] @ self._vectors.T, len(queries), depth, block=block, floor=-2)


def _to_unit_length(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-12)[:, None]
    return vectors
