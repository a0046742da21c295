"""The mean that people would have given, from a random sample of labels and a judge's scores on the rest."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from rag_lab.analysis.intervals import Interval


@dataclass(frozen=True)
class Corrected:
    mean: Interval
    labels_alone: Interval
    judge_alone: Interval
    weight: float
    """How far the judge is relied on. At 0 it told nothing, and the mean is that of the labels."""
    labelled: int
    unlabelled: int


def corrected_mean(labels: np.ndarray, scores: np.ndarray, rest: np.ndarray) -> Corrected:
    """
    Prediction-powered inference, with the weight tuned as in ppi_py. All values lie from 0 to 1.

    `scores` are the judge's for the labelled answers, and `rest` for the others. The estimate is ppi_py's. Its normal
    interval is too narrow on a few dozen labels, so the labels' part of ours comes from `mean_interval`.
    """
    every = np.concatenate([scores, rest])
    alone, judge = Interval.of_mean(labels, (0, 1)), Interval.of_mean(every, (0, 1))
    if len(rest) < 2 or np.ptp(every) == 0:
        return Corrected(alone, alone, judge, 0, len(labels), len(rest))
    covariance = np.mean((labels - labels.mean()) * (scores - scores.mean()))
    weight = float(np.clip(covariance / ((1 + len(labels) / len(rest)) * every.var(ddof=1)), 0, 1))
    value, low, high = Interval.of_mean(labels - weight * (scores - rest.mean()), (0, 1))
    of_rest = special.ndtri(0.975) * weight * every.std(ddof=1) / math.sqrt(len(rest))
    ends = value - math.hypot(value - low, of_rest), value + math.hypot(high - value, of_rest)
    return Corrected(Interval(*np.clip([value, *ends], 0, 1).tolist()), alone, judge, weight, len(labels), len(rest))
