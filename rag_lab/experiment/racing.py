"""Successive halving (Karnin, Koren and Somekh 2013): spend the questions on the runs that might win."""

import math
from collections.abc import Callable, Sequence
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
    The last two runners. `advance` gives some runners more questions, and a lower `standing` is better.

    `budget` is the share of all runner and question pairs that may be evaluated. Each round spends an equal
    part of what is left, and those still in the race have always had the same questions.
    """
    alive, left, given = list(runners), budget * len(runners) * len(questions), 0
    for rounds_left in range(max(1, math.ceil(math.log2(len(runners)))), 0, -1):
        more = max(int(left / rounds_left / len(alive)), _FEWEST_QUESTIONS - given)
        batch = questions[given : given + more]
        advance(alive, batch)
        given, left = given + len(batch), left - len(batch) * len(alive)
        if rounds_left > 1 and given < len(questions):
            alive = sorted(alive, key=standing)[: math.ceil(len(alive) / 2)]
    return alive
