"""Latency: what each stage of answering took when it really ran."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rag_lab.cache import digest
from rag_lab.models.messages import Timed

TIMED_QUESTIONS = 20


@dataclass(frozen=True)
class TimingSample:
    """The questions on which a stage that runs in batches is also timed singly."""

    rows: tuple[int, ...]
    salt: str = ""
    """Part of their cache keys: a new salt measures them afresh."""

    @classmethod
    def draw(cls, questions: Sequence[str], salt: str = "") -> Self:
        """By the questions' own hashes, so that adding a question keeps most timings. Big sets are thinned first."""
        candidates = range(0, len(questions), max(1, len(questions) // 1000))
        return cls(tuple(sorted(sorted(candidates, key=lambda row: digest(questions[row]))[:TIMED_QUESTIONS])), salt)

    def salt_for(self, row: int) -> str:
        return self.salt if row in self.rows else ""


@dataclass(frozen=True)
class Latency:
    seconds: NDArray[np.float64]
    """For each question; NaN where it was not timed."""
    stamps: frozenset[tuple[str, str]] = frozenset()
    """The hosts and dates of the timings."""

    @classmethod
    def of(cls, timings: Iterable[tuple[int, Timed]], questions: int) -> Self:
        seconds, stamps = np.full(questions, np.nan), set()
        for row, timed in timings:
            if timed.seconds is not None:
                seconds[row] = timed.seconds
                stamps.add((timed.host, timed.date))
        return cls(seconds, frozenset(stamps))

    def then(self, later: "Latency", *, sparse: bool = False) -> "Latency":
        """Two stages together. A stage adds its median where it was not timed, unless `later` is `sparse`."""
        untimed = np.isnan(later.seconds) & (sparse | np.isnan(self.seconds))
        return Latency(np.where(untimed, np.nan, self.filled() + later.filled()), self.stamps | later.stamps)

    def filled(self) -> NDArray[np.float64]:
        timed = ~np.isnan(self.seconds)
        return np.where(timed, self.seconds, np.median(self.seconds[timed]) if timed.any() else 0)
