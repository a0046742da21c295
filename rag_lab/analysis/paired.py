"""Differences between two runs on the same questions. See docs/statistics.md."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from rag_lab.analysis.intervals import Bounds, Interval, pool

ALPHA = 0.05
POWER = 0.8
ROUNDING = 1e-12
CAUTION = 25
"""Set by simulation, so that small moves everywhere do not hide a rare collapse from the interval."""


@dataclass(frozen=True, eq=False)
class Paired:
    """
    The mean of after - before. Everything is NaN, and the p-value 1, where no question has both scores.

    The test gives the differences random exponential weights, adds one question that went the other way by
    `reach`, and asks how often the sum changes sign. On 0/1 scores that is McNemar's exact test.
    The interval holds the differences that the test does not reject.
    """

    differences: np.ndarray
    reach: float
    """How far a question that was not drawn may be expected to move."""
    far_reach: float
    """The same, at a cautious guess. It sets each end of the interval that is not a claim about the direction."""
    span: float = math.inf

    @property
    def n(self) -> int:
        return len(self.differences)

    @cached_property
    def difference(self) -> float:
        mean = float(self.differences.mean()) if self.n else math.nan
        return 0 if abs(mean) < ROUNDING else mean

    @cached_property
    def p_value(self) -> float:
        """Two-sided. It is under 1 - confidence exactly when the interval leaves out 0."""
        return min(1, 2 * self._sides[0].doubt(0), 2 * self._sides[1].doubt(0)) if self.n else 1

    def interval(self, confidence: float = 1 - ALPHA) -> Bounds:
        if not self.n:
            return math.nan, math.nan
        tail = (1 - confidence) / 2
        low, negated_high = (
            (side if side.doubt(0) < tail else side.reaching(self.far_reach)).lower_end(tail) for side in self._sides
        )
        return max(min(low, self.difference), -self.span), min(max(-negated_high, self.difference), self.span)

    @property
    def estimate(self) -> Interval:
        return Interval(self.difference, *self.interval())

    def detectable(self, alpha: float = ALPHA, n: int | None = None) -> float:
        """The smallest true difference that `n` questions like these would show four times in five."""
        if not self.n:
            return math.nan
        n, z = n or self.n, float(special.ndtri(1 - alpha / 2) + special.ndtri(POWER))
        from_spread = z * self._deviation / math.sqrt(n) + 2 * self.reach / n
        # However alike the runs are, enough questions must move for their direction to be no accident.
        moves = math.ceil(math.log2(2 / alpha))
        from_count = self.reach * float(special.gammaincinv(moves, POWER)) / n
        return min(max(from_spread, from_count), self.span)

    def questions_needed(self, difference: float | None = None, alpha: float = ALPHA) -> int | None:
        """How many questions would show `difference` (by default, the one seen). None if it is zero."""
        target = abs(self.difference if difference is None else difference)
        if not (self.n and target > 0):
            return None
        few, enough = 0, 2**62
        while enough - few > 1:
            middle = (few + enough) // 2
            shown = self.detectable(alpha, middle)
            few, enough = (few, middle) if shown <= target and shown < self.span else (middle, enough)
        return enough

    @cached_property
    def _deviation(self) -> float:
        return float(self.differences.std(ddof=1)) if self.n > 1 else self.reach

    @cached_property
    def _sides(self) -> tuple["_Side", "_Side"]:
        ordered = np.sort(self.differences)
        return _Side(ordered, self.reach), _Side(-ordered[::-1], self.reach)


def paired(before: np.ndarray, after: np.ndarray, bounds: Bounds | None) -> Paired:
    """
    Pair two runs' scores, which must be in the same order of questions. A pair with a NaN is left out.

    For `overall`, pass tables with a column per part, such as `Scores.values`.
    """
    moves = np.asarray(after, dtype=float) - np.asarray(before, dtype=float)
    moves = moves[:, None] if moves.ndim == 1 else moves
    moves[np.abs(moves) < ROUNDING] = 0
    differences, leverage = pool(moves)
    largest = float(np.abs(differences).max(initial=0))
    span = bounds[1] - bounds[0] if bounds else math.inf
    limit = max(largest, leverage * span) if bounds else 3 * largest
    if not limit:
        limit = float(np.nanmax(np.abs(before), initial=0)) or 1
    # After m questions moved, the next to move outdoes them all with chance 1 / (m + 1).
    chance = 1 / (int(np.count_nonzero((np.abs(moves) > 0).any(axis=1))) + 1)
    reach, far_reach = (largest + (limit - largest) * share for share in (chance, min(1, CAUTION * chance)))
    return Paired(differences, reach, far_reach, span)


def out_of_reach(needed: int, n: int) -> bool:
    """Whether a difference needs more questions than anyone who has `n` of them would gather."""
    return needed > max(10_000, 10 * n)


def holm(p_values: Sequence[float] | np.ndarray, counted: Sequence[bool] | None = None) -> np.ndarray:
    """
    Holm's adjusted p-values: the chance of any false finding among them all stays under the level used.

    A test in which no question moved can find nothing, so it need not be `counted` (Tarone). It gets 1.
    """
    raw = np.asarray(p_values, dtype=float)
    order = [at for at in np.argsort(raw) if counted is None or counted[at]]
    adjusted = np.ones_like(raw)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(raw[order] * np.arange(len(order), 0, -1)))
    return adjusted


class _Side:
    """The one-sided test that the mean is above a value. Running sums make each trial value cheap."""

    def __init__(self, ordered: np.ndarray, reach: float) -> None:
        self.reach = reach
        self.values = np.concatenate([[-1], ordered / reach])
        self.sums = np.concatenate([[0], np.cumsum(self.values)])
        self.squares = np.concatenate([[0], np.cumsum(self.values**2)])

    def reaching(self, reach: float) -> "_Side":
        return self if reach == self.reach else _Side(self.values[1:] * self.reach, reach)

    def doubt(self, value: float) -> float:
        """The p-value. The weighted sums above and below `value` are each taken as a gamma variable."""
        at = int(self.values.searchsorted(value))
        (below, below_squares), (above, above_squares) = self._moments(0, at, value), self._moments(at, -1, value)
        if min(above, above_squares) < ROUNDING:
            return 1
        if min(-below, below_squares) < ROUNDING:
            return 0
        scale_above, scale_below = above_squares / above, below_squares / -below
        share = scale_below / (scale_above + scale_below)
        return float(special.betainc(above / scale_above, -below / scale_below, share))

    def lower_end(self, tail: float) -> float:
        low, high = (0.0, 1.0) if self.doubt(0) < tail else (-1.0, 0.0)
        for _ in range(32):
            middle = (low + high) / 2
            low, high = (middle, high) if self.doubt(middle) < tail else (low, middle)
        return self.reach * (low + high) / 2

    def _moments(self, start: int, end: int, origin: float) -> tuple[float, float]:
        count = end % len(self.sums) - start
        total, squares = self.sums.item(end) - self.sums.item(start), self.squares.item(end) - self.squares.item(start)
        return total - count * origin, squares - 2 * origin * total + count * origin**2
