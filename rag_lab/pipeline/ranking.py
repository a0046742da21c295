"""Ranked chunks for all questions at once."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_FUSION_CONSTANT = 60  # Cormack, Clarke and Büttcher 2009


class Ranking(NamedTuple):
    """A row per question, best first, padded with chunk -1. Ties go to the earlier chunk, whatever the depth."""

    chunks: NDArray[np.int32]
    scores: NDArray[np.float32]

    @classmethod
    def of_candidates(
        cls,
        rows: NDArray[np.integer],
        chunks: NDArray[np.integer],
        scores: NDArray[np.floating],
        shape: tuple[int, int],
    ) -> Self:
        order = np.lexsort((chunks, -scores, rows))
        rows, chunks, scores = rows[order], chunks[order], scores[order]
        ranks = np.arange(len(rows)) - np.searchsorted(rows, np.arange(shape[0]))[rows]
        kept = ranks < shape[1]
        ranking = cls(np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32))
        ranking.chunks[rows[kept], ranks[kept]] = chunks[kept]
        ranking.scores[rows[kept], ranks[kept]] = scores[kept]
        return ranking

    def top(self, depth: int) -> "Ranking":
        return Ranking(self.chunks[:, :depth], self.scores[:, :depth])

    def at_least(self, min_score: float | None) -> "Ranking":
        if min_score is None:
            return self
        return Ranking(np.where(self.scores >= np.float32(min_score), self.chunks, -1), self.scores)


def rank_in_blocks(
    score: Callable[[slice], NDArray[np.float32]], questions: int, depth: int, *, block: int, floor: float
) -> Ranking:
    """Score `block` questions at a time against every chunk, so memory stays flat. Scores below `floor` are dropped."""

    def rank(start: int) -> Ranking:
        scores = score(slice(start, start + block))
        width = scores.shape[1]
        # The best of each of some groups of chunks bounds the cut-off from below, without sorting a whole row.
        groups = min(width, max(8 * depth, 256))
        peaks = scores[:, : width - width % groups].reshape(len(scores), -1, groups).max(axis=1)
        cutoff = np.sort(peaks, axis=1)[:, -depth] if depth <= groups else np.full(len(scores), floor)
        rows, chunks = np.divmod(np.flatnonzero(scores >= np.maximum(cutoff, floor)[:, None]), width)
        return Ranking.of_candidates(rows, chunks, scores[rows, chunks], (len(scores), depth))

    if questions <= block:
        return rank(0)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:  # NumPy and SciPy release the GIL
        parts = list(threads.map(rank, range(0, questions, block)))
    return Ranking(np.concatenate([part.chunks for part in parts]), np.concatenate([part.scores for part in parts]))


def fuse(first: Ranking, second: Ranking, depth: int) -> Ranking:
    """Reciprocal rank fusion."""
    chunks = np.hstack([first.chunks, second.chunks])
    weights = 1 / (_FUSION_CONSTANT + 1 + np.r_[: first.chunks.shape[1], : second.chunks.shape[1]])
    rows, columns = np.nonzero(chunks >= 0)
    pairs, pair_of = np.unique(rows << 32 | chunks[rows, columns], return_inverse=True)
    scores = np.bincount(pair_of, weights[columns]).astype(np.float64)
    return Ranking.of_candidates(pairs >> 32, pairs & 0xFFFFFFFF, scores, (len(chunks), depth))
