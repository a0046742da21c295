"""Successive halving (Karnin, Koren and Somekh 2013): spend the questions on the runs that might win."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

Runner = TypeVar("Runner")

_FEWEST_QUESTIONS = 5


def race(
    runners: Sequence[Runner],
    questions: Sequence[int],
    budget: float,
    advance: Callable[[Sequence[Runner], Sequence[int]], None],
    standing: Callable[[Runner], Any],
) -> list[Runner]:
    """
    The runners that finish. `advance` gives some runners more questions, and a lower `standing` is better.

    Each round doubles the questions and halves the field, so those still in have always had the same questions.
    The first round is as long as `budget`, a share of all runner and question pairs, allows.
    """
    starts, allowed = range(_FEWEST_QUESTIONS, len(questions) + 1), budget * len(runners) * len(questions)

    def cost(first: int) -> int:
        return sum(size * (end - start) for size, start, end in _rounds(len(runners), first, len(questions)))

    alive, first = list(runners), _FEWEST_QUESTIONS + max(bisect_right(starts, allowed, key=cost) - 1, 0)
    for size, start, end in _rounds(len(runners), first, len(questions)):
        alive = sorted(alive, key=standing)[:size] if start else alive
        advance(alive, questions[start:end])
    return alive


def _rounds(size: int, end: int, questions: int) -> Iterator[tuple[int, int, int]]:
    """How many runners each round has, and where its questions start and end."""
    start = 0
    while start < questions:
        yield size, start, min(end, questions)
        if size <= 2:
            return
        size, start, end = math.ceil(size / 2), end, 2 * end
