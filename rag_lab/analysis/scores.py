"""One metric's scores as arrays, in which `overall` is like any other metric and failures are never lost."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rag_lab.analysis.intervals import Bounds, pooled_interval
from rag_lab.analysis.paired import Paired, paired
from rag_lab.analysis.results import MetricInfo, decision_scores


@dataclass(frozen=True, eq=False)
class Scores:
    values: np.ndarray
    """A row per question and a column per part (one, except for `overall`). NaN where absent."""
    failed: np.ndarray
    """Of the same shape: which of the absent scores failed."""
    bounds: Bounds | None

    @classmethod
    def of(cls, rows: pd.DataFrame, name: str, metrics: Mapping[str, MetricInfo], *, deciding: bool = False) -> Self:
        """With `deciding`, refusing an answerable question earns the worst score."""
        parts = metrics[name].parts or (name,)
        columns = [decision_scores(rows, metrics[part]) if deciding else rows[part] for part in parts]
        values = np.array([column.to_numpy(float, na_value=np.nan) for column in columns]).T
        flags = np.array([rows[f"{part}_failed"].to_numpy(bool) for part in parts]).T
        return cls(values, flags & np.isnan(values), metrics[name].bounds)

    def take(self, positions: np.ndarray) -> Self:
        return type(self)(self.values[positions], self.failed[positions], self.bounds)

    @property
    def n(self) -> int:
        """Questions with a score."""
        return int(np.count_nonzero(~np.isnan(self.values).all(axis=1)))

    @property
    def failures(self) -> int:
        """Questions with a failed score."""
        return int(np.count_nonzero(self.failed.any(axis=1)))

    @property
    def mean(self) -> float:
        return mean_of_means(self.values)

    def interval(self, confidence: float = 0.95) -> Bounds:
        return pooled_interval(self.values, self.bounds, confidence)

    def filled(self, *, high: bool) -> np.ndarray:
        """The values, had every failed score been the highest, or the lowest, possible."""
        return np.where(self.failed, (self.bounds or (-math.inf, math.inf))[high], self.values)

    def mean_range(self) -> Bounds:
        """Where the mean could lie, whatever the failed scores were."""
        return mean_of_means(self.filled(high=False)), mean_of_means(self.filled(high=True))


def paired_at_extreme(before: Scores, after: Scores, *, rise: bool) -> Paired | None:
    """The difference, had every failed score made it as high, or as low, as it could. None if nothing bounds it."""
    first, second = before.filled(high=not rise), after.filled(high=rise)
    return None if np.isinf(first).any() or np.isinf(second).any() else paired(first, second, after.bounds)


def mean_of_means(parts: np.ndarray) -> float:
    """NaN if a part has no value."""
    counts = np.count_nonzero(~np.isnan(parts), axis=0)
    return float((np.nansum(parts, axis=0) / counts).mean()) if counts.all() else math.nan
