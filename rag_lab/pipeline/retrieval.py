"""From questions to ranked chunks, for every run of a sweep, with each shared stage done once."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rag_lab import background
from rag_lab.cache import digest
from rag_lab.errors import MeasurementError, ReplyError
from rag_lab.models.cost import Meter, metering
from rag_lab.models.messages import Purpose, Timed, Vectors
from rag_lab.models.session import Models
from rag_lab.pipeline.chunking import Chunks, chunk
from rag_lab.pipeline.indexes import Bm25, Dense
from rag_lab.pipeline.queries import Queries, rewrite
from rag_lab.pipeline.ranking import Ranking, fuse
from rag_lab.pipeline.settings import MOST_PASSAGES, Settings
from rag_lab.pipeline.timing import Latency, TimingSample
from rag_lab.records import Document, Passage
from rag_lab.text import terms

_FUSION_DEPTH = 100
_TIMING_DEPTH = 10


@dataclass(frozen=True, eq=False)
class Retrieved:
    chunks: Chunks
    ranking: Ranking
    queries: Queries
    latency: Latency
    meters: tuple[Meter, ...] = ()
    """The model work for the questions. `indexing` is that for the corpus."""
    indexing: Meter = field(default_factory=Meter)
    chunks_truncated: float = 0

    def passages(self, row: int, depth: int) -> tuple[Passage, ...]:
        found = zip(self.ranking.chunks[row, :depth].tolist(), self.ranking.scores[row, :depth].tolist(), strict=True)
        return tuple(self.chunks.passage(index, score) for index, score in found if index >= 0)

    def lengths(self) -> NDArray[np.int64]:
        """The characters at each rank."""
        _, starts, ends = self.chunks.places.T
        lengths: NDArray[np.int64] = np.append(ends - starts, 0)[self.ranking.chunks]
        return lengths


@dataclass(frozen=True)
class Reach:
    """How far down a ranking any run or metric looks."""

    passages: int
    characters: int = 0


class Retriever:
    """Holds the indexes of one chunking at a time, so ask for runs in the order of their chunking."""

    def __init__(
        self,
        documents: Sequence[Document],
        corpus_hash: str,
        questions: Sequence[str],
        timing: TimingSample,
        reach: Reach,
        models: Models,
    ) -> None:
        self._documents, self._corpus_hash, self._questions = documents, corpus_hash, questions
        self._timing, self._reach, self._models = timing, reach, models
        self._queries: dict[Any, Queries] = {None: Queries(questions)}
        self._stages: dict[Any, Any] = {}

    def retrieve(self, settings: Settings) -> Retrieved:
        if ("chunks", settings.stage_key("chunking")) not in self._stages:
            self._stages = {}
        try:
            found = self._once(("ranking", settings.stage_key("ranking")), self._rank, settings)
        except ReplyError as error:
            raise MeasurementError(f"Retrieval failed: {error}") from None
        filtered = ("filtered", settings.stage_key("ranking"), settings.min_score)
        result: Retrieved = self._once(filtered, replace, found, ranking=found.ranking.at_least(settings.min_score))
        return result

    def _once(self, key: Any, stage: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if key not in self._stages:
            self._stages[key] = stage(*arguments, **options)
        return self._stages[key]

    def _chunks(self, settings: Settings) -> Chunks:
        def split() -> Chunks:
            name = settings.in_effect()["tokenizer"]
            return chunk(self._documents, settings, self._models.tokenizer(name) if name else None)

        chunks: Chunks = self._once(("chunks", settings.stage_key("chunking")), split)
        return chunks

    def _rank(self, settings: Settings) -> Retrieved:
        depth = settings.rerank_depth if settings.reranker else self._reach.passages
        found: Retrieved = self._first_pass(settings, depth)
        if settings.reranker:
            return self._rerank(found, settings.reranker, settings)
        while depth < MOST_PASSAGES and self._falls_short(found):
            depth *= 2
            found = self._first_pass(settings, depth)
        return found

    def _falls_short(self, found: Retrieved) -> bool:
        if not self._reach.characters:
            return False
        return bool(((found.ranking.chunks[:, -1] >= 0) & (found.lengths().sum(axis=1) < self._reach.characters)).any())

    def _first_pass(self, settings: Settings, depth: int) -> Retrieved:
        chunks, queries = self._chunks(settings), self._rewritten(settings)
        bm25: Any = None
        dense: Any = None
        meter, indexing, truncated = Meter(), Meter(), 0.0
        if settings.retriever != "dense":
            bm25 = self._once("bm25", lambda: Bm25(map(terms, chunks.texts())))
        if settings.retriever != "bm25":
            index = ("dense", settings.embedder, settings.precision)
            dense, indexing, truncated = self._once(index, self._embed_corpus, settings)
            vectors = self._embed(settings, queries.texts, "query", meter).values

        def search(rows: slice, query_terms: Callable[[], list[list[str]]], depth: int) -> Ranking:
            if bm25 and dense:
                return fuse(
                    bm25.search(query_terms(), _FUSION_DEPTH), dense.search(vectors[rows], _FUSION_DEPTH), depth
                )
            ranking: Ranking = bm25.search(query_terms(), depth) if bm25 else dense.search(vectors[rows], depth)
            return ranking

        def time_searches() -> list[dict[str, Any]]:
            timings = []
            for row in self._timing.rows:
                start = time.perf_counter()
                search(slice(row, row + 1), lambda: [terms(queries.texts[row])], _TIMING_DEPTH)  # noqa: B023
                timings.append(asdict(Timed(time.perf_counter() - start)))
            return timings

        ranking = search(slice(None), lambda: queries.terms, depth)
        timed = [queries.texts[row] for row in self._timing.rows]
        key = digest("search time", self._corpus_hash, settings.stage_key("first pass"), timed, self._timing.salt)
        latency = self._latency([Timed(**each) for each in self._models.cache.remember(key, time_searches)])
        if dense:
            embedder = self._models.embedder(settings.embedder, settings.precision)
            jobs = (embedder.time_query(text, self._timing.salt) for text in timed)
            latency = latency.then(self._latency(background.run(background.gather(jobs))))
        latency = queries.latency.then(latency) if queries.latency else latency
        return Retrieved(chunks, ranking, queries, latency, (queries.meter, meter), indexing, truncated)

    def _latency(self, timings: Sequence[Timed]) -> Latency:
        return Latency.of(zip(self._timing.rows, timings, strict=True), len(self._questions))

    def _embed(self, settings: Settings, texts: Sequence[str], purpose: Purpose, meter: Meter) -> Vectors:
        with metering(meter):
            return background.run(self._models.embedder(settings.embedder, settings.precision).embed(texts, purpose))

    def _embed_corpus(self, settings: Settings) -> tuple[Dense, Meter, float]:
        meter = Meter()
        vectors = self._embed(settings, list(self._chunks(settings).texts()), "document", meter)
        return Dense(vectors.values), meter, float(vectors.truncated.mean())

    def _rerank(self, found: Retrieved, name: str, settings: Settings) -> Retrieved:
        """Against the question as it was asked, also where it was rewritten for the search."""
        reranker, candidates = self._models.reranker(name, settings.precision), found.ranking.chunks
        pairs = [
            [(question, text) for text in found.chunks.texts(row[row >= 0])]
            for question, row in zip(self._questions, candidates, strict=True)
        ]
        scored = np.array(background.run(reranker.score([pair for each in pairs for pair in each]))).reshape(-1, 2)
        rows, ranks = np.nonzero(candidates >= 0)
        jobs = (reranker.time_query(pairs[row], self._timing.salt) for row in self._timing.rows)
        return replace(
            found,
            ranking=Ranking.of_candidates(rows, candidates[rows, ranks], scored[:, 0], candidates.shape),
            latency=found.latency.then(self._latency(background.run(background.gather(jobs)))),
            chunks_truncated=max(found.chunks_truncated, scored[:, 1].sum() / max(len(scored), 1)),
        )

    def _rewritten(self, settings: Settings) -> Queries:
        key = settings.rewriter and (settings.rewriter, settings.precision)
        if settings.rewriter and key not in self._queries:
            rewriter = self._models.chat(settings.rewriter, settings.precision)
            self._queries[key] = background.run(rewrite(self._questions, rewriter, self._timing))
        return self._queries[key]
