"""A run in progress, and what the runner needs from whatever answers its questions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rag_lab.experiment.plan import PlannedRun
from rag_lab.metrics.matches import Ints, Matches
from rag_lab.models.cost import Meter
from rag_lab.pipeline.timing import Latency
from rag_lab.records import Output, Passage, Score


@dataclass(eq=False)
class Trial:
    plan: PlannedRun
    rows: list[int] = field(default_factory=list)
    """The questions that it has been given so far."""
    scores: dict[int, dict[str, Score]] = field(default_factory=dict)
    judging: Meter = field(default_factory=Meter)
    dropped: bool = False


@dataclass(frozen=True)
class Observed:
    """What a run did, with an entry for every question. Those that it was not given are ignored."""

    matches: Matches
    k: Ints
    passage_ids: pa.Array
    latency: Latency
    search_seconds: NDArray[np.float64]
    answer_cost_usd: NDArray[np.float64]
    answers: dict[int, str] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    unranked: dict[int, str] = field(default_factory=dict)
    """The questions whose retrieval cannot be scored, and why."""
    truncated: Sequence[int] = ()
    depth: int | None = None
    """An outside pipeline's stated k: nothing past it is seen."""
    answering: Meter | None = None
    chunks_truncated: float = 0
    tags: dict[str, str] = field(default_factory=dict)


class System(Protocol):
    """The built-in pipeline, or an outside one. Building it checks its settings and calls no model."""

    def answer(self, trials: Sequence[Trial], rows: Sequence[int]) -> None: ...

    def output(self, trial: Trial, row: int, repeat: int) -> Output: ...

    def ranking(self, trial: Trial, row: int) -> tuple[Passage, ...]:
        """The run's passages and those just below them, for a judge that grades a whole ranking at once."""

    def observe(self, trial: Trial) -> Observed: ...

    def passages(self) -> list[tuple[str, Passage]]:
        """Each passage of the runs observed so far, with its id."""


def diagnosis_depth(k: Ints) -> Ints:
    """How far below k evidence counts as a near miss."""
    return np.maximum(2 * k, k + 5)
