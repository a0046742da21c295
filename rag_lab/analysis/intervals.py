"""Intervals for a mean that stay honest on few, skewed or identical scores. See docs/statistics.md."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import special

Bounds = tuple[float, float]


class Interval(NamedTuple):
    """An estimate and its 95% interval; NaN where there is none."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def of_mean(cls, values: np.ndarray, bounds: Bounds | None) -> Self:
        return cls(float(values.mean()), *mean_interval(values, bounds)) if len(values) else cls()

    def named(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def __str__(self) -> str:
        return "unknown" if math.isnan(self.value) else f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


def mean_interval(values: np.ndarray, bounds: Bounds | None, confidence: float = 0.95) -> Bounds:
    """
    The interval for the mean of `values`, leaving out NaN.

    Each end supposes one more question, scored at that end's bound, so twenty perfect scores prove no perfection.
    This is Gaffke's bound, with a beta curve fitted in place of sampling. On 0/1 scores it is Clopper-Pearson.
    """
    values = np.asarray(values, dtype=float)
    if math.isnan(values.sum()):
        values = values[~np.isnan(values)]
    n = len(values)
    if n < (1 if bounds else 2):
        return math.nan, math.nan
    mean, variance, tail = float(values.mean()), float(values.var()), (1 - confidence) / 2
    least, most = float(values.min()), float(values.max())
    if bounds:
        return _between(min(bounds[0], least), max(bounds[1], most), n, mean, variance, tail)
    # Without bounds, the unseen question lies half as far out again as the farthest one seen.
    below, above = (1.5 * (mean - least), 1.5 * (most - mean)) if most > least else (max(abs(mean), 1),) * 2
    low, high = _between(mean - below, mean + above, n, mean, variance, tail)
    student = float(special.stdtrit(n - 1, 1 - tail)) * math.sqrt(variance / (n - 1))
    return min(low, mean - student), max(high, mean + student)


def _between(low: float, high: float, n: int, mean: float, variance: float, tail: float) -> Bounds:
    span = high - low
    return (
        min(mean, low + span * _lower_end(n, (mean - low) / span, variance / span**2, tail)),
        max(mean, high - span * _lower_end(n, (high - mean) / span, variance / span**2, tail)),
    )


def _lower_end(n: int, mean: float, variance: float, tail: float) -> float:
    """For scores in [0, 1]: a quantile of their mean with a 0 added, under flat Dirichlet weights."""
    if mean < 1e-12:
        return 0
    centre = n * mean / (n + 1)
    spread = (n * (variance + mean**2) / (n + 1) - centre**2) / (n + 2)
    size = centre * (1 - centre) / spread - 1
    return float(special.betaincinv(centre * size, (1 - centre) * size, tail))


class Pooled(NamedTuple):
    values: np.ndarray
    """One number per question, with the mean and the sampling variance of the mean of the parts' means."""
    leverage: float
    """How much more one question can move that mean than if every part were scored on every question."""


def pool(parts: np.ndarray) -> Pooled:
    """Reduce a table of questions by parts, NaN where absent, by the delta method. Empty if a part has no score."""
    present = ~np.isnan(parts)
    counts, scored = present.sum(axis=0), present.any(axis=1)
    if not counts.all():
        return Pooled(np.empty(0), 1)
    if (counts == scored.sum()).all():
        return Pooled(parts[scored].mean(axis=1), 1)
    means, weights = np.nansum(parts, axis=0) / counts, scored.sum() / counts
    moves = (np.where(present, parts - means, 0) * weights).mean(axis=1)
    return Pooled(means.mean() + moves[scored], float(weights.mean()))


def pooled_interval(parts: np.ndarray, bounds: Bounds | None, confidence: float = 0.95) -> Bounds:
    """The interval for the mean of the means of a table's columns, as `overall` is."""
    values, leverage = pool(parts)
    if not bounds or leverage == 1:
        return mean_interval(values, bounds, confidence)
    mean = float(values.mean())
    reach = (mean - leverage * (mean - bounds[0]), mean + leverage * (bounds[1] - mean))
    low, high = mean_interval(values, reach, confidence)
    return max(low, bounds[0]), min(high, bounds[1])
