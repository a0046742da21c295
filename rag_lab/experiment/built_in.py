"""Running the built-in pipeline over a grid."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pyarrow as pa

from rag_lab import background, progress
from rag_lab.cache import digest
from rag_lab.errors import ReplyError
from rag_lab.experiment.config import Experiment
from rag_lab.experiment.inputs import Inputs
from rag_lab.experiment.trials import Observed, Trial, diagnosis_depth
from rag_lab.metrics.matches import Matches, hits_by_offsets
from rag_lab.metrics.registry import Metric
from rag_lab.metrics.single_pass import RANKING_STEP
from rag_lab.models.cost import Meter, metering
from rag_lab.models.messages import Reply
from rag_lab.models.names import EXTRACTIVE
from rag_lab.models.session import Models
from rag_lab.pipeline.chunking import Chunks
from rag_lab.pipeline.generation import Extractive, Generator, Prompted
from rag_lab.pipeline.prompts import Template
from rag_lab.pipeline.retrieval import Reach, Retrieved, Retriever
from rag_lab.pipeline.settings import Settings
from rag_lab.pipeline.timing import Latency, TimingSample
from rag_lab.records import Output, Passage


@dataclass
class _Work:
    settings: Settings
    generator: Generator | None
    tags: dict[str, str]
    retrieved: Retrieved = field(init=False)
    replies: dict[tuple[int, int], Reply | ReplyError] = field(default_factory=dict)
    costs: dict[int, float | None] = field(default_factory=dict)
    meter: Meter = field(default_factory=Meter)


class BuiltIn:
    def __init__(
        self,
        experiment: Experiment,
        trials: Sequence[Trial],
        inputs: Inputs,
        metrics: Sequence[Metric],
        models: Models,
        timing_salt: str,
    ) -> None:
        self._inputs, self._models, self._repeats = inputs, models, experiment.repeats
        self._template = cache(lambda version: Template.read(version, experiment.folder))
        self._work = {trial: self._open(trial.plan.settings) for trial in trials if trial.plan.settings}
        self._timing = TimingSample.draw(inputs.questions, timing_salt)
        most = max(work.settings.k for work in self._work.values())
        depths = [int(diagnosis_depth(np.array(most))), _judged_depth(most), *(each.depth or 0 for each in metrics)]
        self._reach = Reach(max(depths), max((metric.characters or 0 for metric in metrics), default=0))
        self._searched = False
        self._matches = cache(self._match)
        self._labels = cache(_label_chunks)
        self._given: dict[Chunks, set[int]] = defaultdict(set)

    def _open(self, settings: Settings) -> _Work:
        models, used = self._models, settings.in_effect()
        tags: dict[str, str] = {}
        for name, opener in (("rewriter", models.chat), ("embedder", models.embedder), ("reranker", models.reranker)):
            if used[name]:
                opener(used[name], settings.precision)
        if used["tokenizer"]:
            models.tokenizer(used["tokenizer"])
        if used["precision"]:
            tags["precision"] = models.resolve(settings.precision)
        if not settings.generator:
            return _Work(settings, Extractive(models.cache) if settings.model == EXTRACTIVE else None, tags)
        template = self._template(settings.prompt_version)
        generator = Prompted(models.chat(settings.generator, settings.precision), template, settings.temperature)
        return _Work(settings, generator, tags | {"prompt_hash": digest(template.text)[:16]})

    def answer(self, trials: Sequence[Trial], rows: Sequence[int]) -> None:
        if not self._searched:
            self._search()
        generating = [work for work in map(self._work.__getitem__, trials) if work.generator]
        jobs = [(work, row, repeat) for row in rows for work in generating for repeat in range(self._repeats)]
        background.run(background.each(self._generate, jobs, "Answering"))

    def _search(self) -> None:
        inputs, self._searched = self._inputs, True
        retriever = Retriever(
            inputs.documents, inputs.corpus_hash, inputs.questions, self._timing, self._reach, self._models
        )
        by_chunking = sorted(self._work.values(), key=lambda work: str(work.settings.stage_key("chunking")))
        for work in progress.bar("Retrieving", len(by_chunking), by_chunking):
            work.retrieved = retriever.retrieve(work.settings)
            for meter in (*work.retrieved.meters, work.retrieved.indexing):
                work.meter.share(meter)

    async def _generate(self, job: tuple[_Work, int, int]) -> None:
        work, row, repeat = job
        assert work.generator
        if row in work.retrieved.queries.failures:
            return
        passages, sample = work.retrieved.passages(row, work.settings.k), f"{repeat}{self._timing.salt_for(row)}"
        timed = not repeat and row in self._timing.rows
        with metering(work.meter), metering() as own:
            try:
                reply = await work.generator.answer(self._inputs.questions[row], passages, sample=sample, timed=timed)
                work.replies[row, repeat] = reply
            except ReplyError as error:
                work.replies[row, repeat] = error
        if not repeat:
            work.costs[row] = own.cost_usd

    def output(self, trial: Trial, row: int, repeat: int) -> Output:
        work = self._work[trial]
        passages, reply = work.retrieved.passages(row, work.settings.k), work.replies.get((row, repeat))
        if not isinstance(reply, Reply):
            return Output(None, passages, failure=work.retrieved.queries.failures.get(row) or _failure(reply))
        if reply.context_kept is not None:
            passages = self._template(work.settings.prompt_version).passages_read(passages, reply.context_kept)
        return Output(reply.text, passages)

    def ranking(self, trial: Trial, row: int) -> tuple[Passage, ...]:
        work = self._work[trial]
        return work.retrieved.passages(row, _judged_depth(work.settings.k))

    def observe(self, trial: Trial) -> Observed:
        work, count = self._work[trial], len(self._inputs.cases)
        found, first = work.retrieved, {row: reply for (row, repeat), reply in work.replies.items() if not repeat}
        replies = {row: reply for row, reply in first.items() if isinstance(reply, Reply)}
        latency = found.latency
        if work.generator:
            fresh = replies.keys() & self._timing.rows if self._timing.salt else replies
            latency = latency.then(Latency.of(((row, replies[row]) for row in fresh), count), sparse=True)
        search_costs = [meter.cost_usd for meter in found.meters]
        cost = np.full(count, np.array(search_costs, float).sum() / count)
        cost[list(work.costs)] += np.array(list(work.costs.values()), float)
        versions = ", ".join(sorted({reply.version for reply in replies.values() if reply.version}))
        return Observed(
            self._matches(found),
            np.full(count, work.settings.k),
            self._passage_ids(found, work.settings.k),
            latency,
            found.latency.filled(),
            cost,
            answers={row: reply.text for row, reply in replies.items()},
            failures=found.queries.failures | {row: text for row, each in first.items() if (text := _failure(each))},
            unranked=found.queries.failures,
            truncated=[row for row, reply in replies.items() if reply.context_kept is not None],
            answering=work.meter,
            chunks_truncated=found.chunks_truncated,
            tags=work.tags | ({"model_version": versions} if versions else {}),
        )

    def passages(self) -> list[tuple[str, Passage]]:
        given = (chunks.passage(row) for chunks, rows in self._given.items() for row in sorted(rows))
        return list({f"{each.doc_id}:{each.start}-{each.end}": each for each in given}.items())

    def _match(self, found: Retrieved) -> Matches:
        targets, doc_ids = self._inputs.targets, [document.id for document in self._inputs.documents]
        return Matches(
            targets, hits_by_offsets(targets, doc_ids, found.chunks.places, found.ranking.chunks), found.lengths()
        )

    def _passage_ids(self, found: Retrieved, k: int) -> pa.Array:
        top = found.ranking.top(k).chunks
        given, starts = top[top >= 0], np.append(0, (top >= 0).sum(axis=1).cumsum())
        self._given[found.chunks].update(np.flatnonzero(np.bincount(given)).tolist())
        return pa.ListArray.from_arrays(starts.astype(np.int32), self._labels(found.chunks).take(given))


def _label_chunks(chunks: Chunks) -> pa.Array:
    return pa.array(
        [f"{chunks.documents[index].id}:{start}-{end}" for index, start, end in chunks.places.tolist()], pa.string()
    )


def _judged_depth(k: int) -> int:
    return math.ceil(k / RANKING_STEP) * RANKING_STEP


def _failure(reply: Reply | ReplyError | None) -> str | None:
    return f"the generator failed: {reply}" if isinstance(reply, ReplyError) else None
