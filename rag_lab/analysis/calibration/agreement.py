"""How well a judge's scores agree with labels, and whether that is enough. See docs/calibrate.md."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from rag_lab.analysis.intervals import Interval

Verdict = Literal["trusted", "rough", "untrusted", "unclear"]
Statistic = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From rows of weights over cases, and the table of those cases, to a value for each row."""

FEWEST = 5
"""Good answers, and bad ones, without which no verdict is given."""
USEFUL_AUROC, TRUSTED_KAPPA, LEAST_KAPPA = 0.7, 0.6, 0.4
_FOLDS, _BATCH = 5, 100
_EVERY_KIND = np.array([[0, 1], [1, 0], [0, 0], [1, 1]])


@dataclass(frozen=True, eq=False)
class Agreement:
    """Higher is better, on both sides. Kappa and balanced accuracy rest on `accepted`."""

    good: np.ndarray
    accepted: np.ndarray
    """The judge's call on each answer, at a threshold that was chosen without that answer."""
    threshold: float
    """The best on all the labels: the one to use from now on."""
    auroc: Interval
    balanced_accuracy: Interval
    kappa: Interval
    spearman: Interval

    @property
    def n(self) -> int:
        return len(self.good)

    @property
    def confusion(self) -> dict[str, int]:
        counts = np.bincount(2 * self.good + self.accepted, minlength=4).tolist()
        return dict(zip(("bad_rejected", "bad_accepted", "good_rejected", "good_accepted"), counts, strict=True))

    @property
    def rarer(self) -> int:
        return int(min(self.good.sum(), (~self.good).sum()))

    @property
    def verdict(self) -> Verdict:
        if self.rarer < FEWEST:
            return "unclear"
        if self.auroc.low >= USEFUL_AUROC and self.kappa.value >= TRUSTED_KAPPA and self.kappa.low >= LEAST_KAPPA:
            return "trusted"
        if self.auroc.value >= USEFUL_AUROC and self.auroc.low > 0.5:
            return "rough"
        return "untrusted" if self.auroc.high < USEFUL_AUROC else "unclear"


def agreement(labels: np.ndarray, good: np.ndarray, scores: np.ndarray) -> Agreement:
    """No argument may hold NaN. `good` is the labels cut at their pass mark."""
    ranks = np.column_stack([pd.Series(each).rank() for each in (labels, scores)]) / (len(labels) + 1)
    corners = np.where(_EVERY_KIND, ranks.max(axis=0), ranks.min(axis=0))
    spearman = _weighing(_correlation, ranks, corners) if np.ptp(ranks, axis=0).all() else Interval()
    if good.all() or not good.any():
        return Agreement(good, np.zeros_like(good), np.nan, Interval(), Interval(), Interval(), spearman)
    accepted = _cross_validated(good, scores)
    calls = np.column_stack([good, accepted])
    return Agreement(
        good,
        accepted,
        _threshold(good, scores),
        _weighing(_auroc, np.column_stack([good, ranks[:, 1]]), _EVERY_KIND),
        _weighing(_auroc, calls, _EVERY_KIND),  # the AUROC of yes-or-no calls is their balanced accuracy
        _weighing(_kappa, calls, _EVERY_KIND),
        spearman,
    )


def verdict_despite_failures(found: Agreement, labels: np.ndarray, good: np.ndarray, scores: np.ndarray) -> Verdict:
    """The verdict that holds whatever the failed scores (NaN) would have been. `found` rests on the others."""
    failed, low, high = np.isnan(scores), np.nanmin(scores), np.nanmax(scores)
    if not failed.any():
        return found.verdict
    fills = (np.where(good, low, high), np.where(good, high, low))
    verdicts = {found.verdict, *(agreement(labels, good, np.where(failed, fill, scores)).verdict for fill in fills)}
    return found.verdict if len(verdicts) == 1 else "rough" if verdicts == {"trusted", "rough"} else "unclear"


def between_people(votes: np.ndarray) -> tuple[int, Interval]:
    """Fleiss's kappa, and how many answers it rests on. `votes` is answers by people: 1, 0 or NaN."""
    votes = votes[(~np.isnan(votes)).sum(axis=1) > 1]
    people, ayes = (~np.isnan(votes)).sum(axis=1), np.nansum(votes, axis=1)
    if not 0 < ayes.sum() < people.sum():
        return len(votes), Interval()
    table = np.column_stack([2 * ayes * (people - ayes) / (people * (people - 1)), ayes / people])
    return len(votes), _weighing(_fleiss, table, np.array([[1, 0.5], [1, 0.5], [0, 0], [0, 1]]))


def _threshold(good: np.ndarray, scores: np.ndarray) -> float:
    """Midway between two scores, where balanced accuracy is highest; of equals, the middle one."""
    values, at = np.unique(scores, return_inverse=True)
    if len(values) < 2 or good.all() or not good.any():
        return float(np.median(scores))
    gains = np.bincount(at, np.where(good, -1 / good.sum(), 1 / (~good).sum())).cumsum()[:-1]
    best = np.flatnonzero(gains > gains.max() - 1e-9)
    return float(values[best[len(best) // 2] :][:2].mean())


def _cross_validated(good: np.ndarray, scores: np.ndarray) -> np.ndarray:
    # Stratified and seeded. Sorting first makes the result the same however the file's rows are ordered.
    lots = np.random.default_rng(0).random(len(good))[np.lexsort((scores, good)).argsort()]
    folds = np.lexsort((lots, good)).argsort() % _FOLDS
    thresholds = np.array([_threshold(good[folds != fold], scores[folds != fold]) for fold in range(_FOLDS)])
    accepted: np.ndarray = scores >= thresholds[folds]
    return accepted


def _weighing(statistic: Statistic, table: np.ndarray, unseen: np.ndarray) -> Interval:
    """
    A Bayesian bootstrap. `unseen` is two cases of disagreement, then two of agreement.

    The low end adds half of each of the first, and the high end of the others: a few perfect calls prove no perfection.
    """
    cases, counts = np.unique(table, axis=0, return_counts=True)
    value = float(statistic((counts / counts.sum())[None], cases)[0])
    # Small batches bound memory. Thousands of distinct cases leave too narrow an interval to need many draws.
    rng, batches, shapes = np.random.default_rng(0), 20 if len(cases) < 5000 else 2, np.append(counts, [0.5, 0.5])

    def end(extra: np.ndarray, share: float) -> float:
        draws = [statistic(rng.dirichlet(shapes, _BATCH), np.vstack([cases, extra])) for _ in range(batches)]
        return float(np.quantile(draws, share))

    return Interval(value, min(value, end(unseen[:2], 0.025)), max(value, end(unseen[2:], 0.975)))


def _auroc(weights: np.ndarray, cases: np.ndarray) -> np.ndarray:
    order = np.argsort(cases[:, 1])
    ties = np.unique(cases[order, 1], return_index=True)[1]
    good, bad = (np.add.reduceat(weights[:, order] * (cases[order, 0] == kind), ties, axis=1) for kind in (1, 0))
    return np.asarray((good * (bad.cumsum(axis=1) - bad / 2)).sum(axis=1) / (good.sum(axis=1) * bad.sum(axis=1)))


def _kappa(weights: np.ndarray, cases: np.ndarray) -> np.ndarray:
    good, accepted = (weights @ cases).T
    return np.asarray(1 - weights @ (cases[:, 0] != cases[:, 1]) / (good * (1 - accepted) + accepted * (1 - good)))


def _fleiss(weights: np.ndarray, cases: np.ndarray) -> np.ndarray:
    split, good = (weights @ cases).T
    return np.asarray(1 - split / (2 * good * (1 - good)))


def _correlation(weights: np.ndarray, cases: np.ndarray) -> np.ndarray:
    means = weights @ cases
    spread = np.sqrt((weights @ cases**2 - means**2).prod(axis=1))
    return np.asarray(np.clip((weights @ cases.prod(axis=1) - means.prod(axis=1)) / spread, -1, 1))
