"""An experiment's documents and questions, read and checked."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pyarrow as pa

from rag_lab import progress
from rag_lab.datasets.cases import read_cases, read_outputs, row_names
from rag_lab.datasets.corpus import read_corpus
from rag_lab.datasets.evidence import locate
from rag_lab.datasets.selection import held_back_ids, select
from rag_lab.errors import InputError
from rag_lab.experiment.config import Experiment
from rag_lab.metrics.matches import Targets
from rag_lab.records import Case, Document, Evidence, Output

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


@dataclass(frozen=True)
class Inputs:
    documents: Sequence[Document]
    cases: Sequence[Case]
    held_back: Sequence[bool]
    finished: Sequence[Output]
    """Each case's output, where the experiment scores a file of them."""
    notes: Sequence[str]

    @classmethod
    def read(cls, experiment: Experiment, executor: Executor) -> Self:
        notes: list[str] = []

        def note(message: str) -> None:
            progress.note(message)
            notes.append(message)

        columns, sheet = experiment.columns, experiment.sheet
        pairs = [] if experiment.outputs is None else read_outputs(experiment.outputs, columns=columns, sheet=sheet)
        everything = [case for case, _ in pairs] or read_cases(experiment.questions, columns=columns, sheet=sheet)
        cases = select(everything, **experiment.select.model_dump(), sample=experiment.sample, seed=experiment.seed)
        if len(cases) < len(everything):
            notes.append(_selection_note(experiment, everything, cases))
        documents = [] if experiment.corpus is None else read_corpus(experiment.corpus, executor=executor, notify=note)
        source = experiment.outputs if pairs else experiment.questions
        cases = (
            locate(cases, documents, lambda: row_names(source, columns=columns, sheet=sheet)) if documents else cases
        )
        held = held_back_ids(cases, experiment.holdout, experiment.seed) if experiment.holdout else set()
        if len(held) == len(cases):
            raise InputError(f"holdout: {experiment.holdout} leaves none of the {len(cases)} questions for tuning.")
        if held:
            notes.append(f"{len(held):,} of the {len(cases):,} questions are held back, to confirm the recommendation.")
        outputs = {case.id: output for case, output in pairs}
        finished = [outputs[case.id] for case in cases] if pairs else []
        return cls(documents, cases, [case.id in held for case in cases], finished, notes)

    @cached_property
    def questions(self) -> list[str]:
        return [case.question for case in self.cases]

    @cached_property
    def targets(self) -> Targets:
        return Targets(self.cases)

    @cached_property
    def table(self) -> pa.Table:
        """The columns that every run shares."""
        texts = {
            "case_id": [case.id for case in self.cases],
            "question": self.questions,
            "reference": [case.references[0] if case.references else None for case in self.cases],
            "other_references": [_encode(case.references[1:]) if case.references[1:] else None for case in self.cases],
            "category": [case.category for case in self.cases],
            "difficulty": [case.difficulty for case in self.cases],
            "evidence": self._evidence,
        }
        flags = {"answerable": [case.answerable for case in self.cases], "held_back": self.held_back}
        return pa.table({name: pa.array(values, pa.large_string()) for name, values in texts.items()} | flags)

    @cached_property
    def corpus_hash(self) -> str:
        return _hash(part for each in self.documents for part in (each.id, each.text)) if self.documents else "none"

    @cached_property
    def testset_hash(self) -> str:
        facts = zip(self.cases, self._evidence, strict=True)
        return _hash(f"{case.id}\0{case.question}\0{case.references}{case.answerable}{each}" for case, each in facts)

    @cached_property
    def _evidence(self) -> list[str]:
        return [_encode(list(map(_describe, case.evidence))) for case in self.cases]

    def excerpts(self) -> list[list[str]]:
        """Some of the questions and some of the documents, for a model to prove that it can read them."""
        texts = (self.questions, [document.text for document in self.documents])
        return [[text[:400] for text in each[:: max(1, len(each) // 40)]] for each in texts if each]


def _describe(item: Evidence) -> dict[str, object]:
    places = item.places or ([(item.doc_id, item.start, item.end)] if item.start is not None else [])
    return {"doc_id": item.doc_id, "quote": item.quote, "page": item.page, "grade": float(item.grade), "places": places}


def _selection_note(experiment: Experiment, everything: Sequence[Case], chosen: Sequence[Case]) -> str:
    ways = [f"{key} {' or '.join(names)}" for key, names in experiment.select.model_dump().items() if names]
    if drafts := sum(case.draft for case in everything):
        ways.append(f"without {drafts} drafts")
    if len(chosen) == experiment.sample:
        ways.append(f"a sample stratified by category, seed {experiment.seed}")
    return f"{len(chosen):,} of the {len(everything):,} questions are used: {'; '.join(ways)}."


def _hash(texts: Iterable[str]) -> str:
    state = hashlib.sha256()
    for text in texts:
        state.update(text.encode(errors="replace") + b"\0")
    return state.hexdigest()[:16]
