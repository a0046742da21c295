"""Retrieval metrics. Each gives a value per question from the matches and each question's cut-off rank."""

import numpy as np

from rag_lab.metrics.matches import Floats, Ints, Matches
from rag_lab.metrics.registry import ranking_metric


def _share(part: Floats, whole: Floats | Ints) -> Floats:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)


def found_by(matches: Matches, cutoff: Ints) -> Floats:
    return matches.targets.per_question(matches.found <= cutoff[matches.targets.item_question])


def _position(matches: Matches, *keys: Floats) -> Ints:
    """Each item's position, from 1, among the items of its question when they are sorted by `keys`, last first."""
    question = matches.targets.item_question
    position = np.empty(len(question), np.int64)
    position[np.lexsort((*keys, question))] = np.arange(1, len(question) + 1) - np.searchsorted(question, question)
    return position


def _counted_ranks(matches: Matches, cutoff: Ints) -> tuple[Ints, Floats]:
    """The order in which items are found, and the rank at which each counts: the i-th at rank i at the earliest."""
    order = _position(matches, -matches.targets.item_grade, matches.found)
    rank = np.maximum(matches.found, order)
    return order, np.where(rank <= cutoff[matches.targets.item_question], rank, np.inf)


@ranking_metric
def recall(matches: Matches, cutoff: Ints) -> Floats:
    """The share of the evidence found by rank N. `recall@2000chars` reads only that much retrieved text."""
    return _share(found_by(matches, cutoff), matches.targets.items_per_question)


def recall_within(matches: Matches, characters: int) -> Floats:
    found = matches.targets.per_question(np.isfinite(matches.found_within(characters)))
    return _share(found, matches.targets.items_per_question)


@ranking_metric
def hit(matches: Matches, cutoff: Ints) -> Floats:
    """Whether any evidence is found by rank N."""
    return (found_by(matches, cutoff) > 0).astype(float)


@ranking_metric
def precision(matches: Matches, cutoff: Ints) -> Floats:
    """The passages among the first N that overlap evidence, divided by N."""
    return _share(matches.relevant(cutoff), cutoff)


@ranking_metric
def mrr(matches: Matches, cutoff: Ints) -> Floats:
    """1 / the first rank at which evidence is found; 0 past rank N."""
    first = np.full(matches.targets.questions, np.inf)
    np.minimum.at(first, matches.targets.item_question, matches.found)
    return np.where(first <= cutoff, 1 / first, 0)


@ranking_metric
def ndcg(matches: Matches, cutoff: Ints) -> Floats:
    """As trec_eval, with gain = grade. Each item gains once; the i-th item found counts at rank i at the earliest."""
    targets = matches.targets
    _, rank = _counted_ranks(matches, cutoff)
    best = _position(matches, -targets.item_grade)
    ideal = targets.item_grade / np.log2(best + 1) * (best <= cutoff[targets.item_question])
    return _share(targets.per_question(targets.item_grade / np.log2(rank + 1)), targets.per_question(ideal))


@ranking_metric
def map_(matches: Matches, cutoff: Ints) -> Floats:
    """Average precision, as trec_eval, with items counted as for `ndcg`."""
    order, rank = _counted_ranks(matches, cutoff)
    return _share(matches.targets.per_question(order / rank), matches.targets.items_per_question)


def _characters(matches: Matches, cutoff: Ints) -> tuple[Floats, Floats, Floats]:
    """Covered, wanted and retrieved characters, as in Chroma's chunking report. Covered is NaN without a span."""
    covered, wanted = matches.covered(cutoff)
    return np.where(wanted > 0, covered, np.nan), wanted, matches.characters(cutoff).astype(float)


@ranking_metric
def char_recall(matches: Matches, cutoff: Ints) -> Floats:
    """The share of the evidence's characters that the first N passages hold."""
    covered, wanted, _ = _characters(matches, cutoff)
    return _share(covered, wanted.clip(1))


@ranking_metric
def char_precision(matches: Matches, cutoff: Ints) -> Floats:
    """The share of the first N passages' characters that are evidence. Overlap between chunks counts twice."""
    covered, _, retrieved = _characters(matches, cutoff)
    return _share(covered, np.maximum(retrieved, np.fmax(covered, 1)))


@ranking_metric
def iou(matches: Matches, cutoff: Ints) -> Floats:
    """Characters that are both evidence and retrieved, over those that are either."""
    covered, wanted, retrieved = _characters(matches, cutoff)
    return _share(covered, np.fmax(np.maximum(retrieved, covered) + wanted - covered, 1))


def rank_of_all_evidence(matches: Matches, depth: Ints) -> Floats:
    """The rank by which all of a question's evidence is found; infinity past `depth`, NaN without evidence."""
    last = np.zeros(matches.targets.questions)
    np.maximum.at(last, matches.targets.item_question, matches.found)
    return np.where(last == 0, np.nan, np.where(last <= depth, last, np.inf))
