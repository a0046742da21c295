"""Where ranked passages meet the evidence, as arrays over all questions at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rag_lab.records import Case, Evidence, Span

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


class Targets:
    """The evidence of a set of questions. An item has one or more places, of which any satisfies it."""

    def __init__(self, cases: Sequence[Case]) -> None:
        items = [(row, item) for row, case in enumerate(cases) for item in case.evidence if item.grade > 0]
        self.questions = len(cases)
        self.items = [item for _, item in items]
        self.item_question = np.array([row for row, _ in items], np.int64)
        self.item_grade = np.array([item.grade for item in self.items], float)
        self.item_is_span = np.array([item.is_span for item in self.items], bool)
        self.items_per_question = np.bincount(self.item_question, minlength=self.questions)
        places = [item.places or (_unlocated(item),) for item in self.items]
        self.places = [place for each in places for place in each]
        self.place_item = np.repeat(np.arange(len(items)), [len(each) for each in places]).astype(np.int64)
        self.place_question = self.item_question[self.place_item]
        self.place_start = np.array([place.start for place in self.places], np.int64)
        self.place_length = np.array([place.end for place in self.places], np.int64) - self.place_start

    @cached_property
    def place_shared(self) -> Ints:
        """The characters at the start of each span that an earlier span of the same question also holds."""
        shared = np.zeros(len(self.places), np.int64)
        reached: dict[tuple[int, str], int] = {}
        only_place = np.bincount(self.place_item, minlength=len(self.items))[self.place_item] == 1
        for index in sorted(np.flatnonzero(only_place).tolist(), key=self.places.__getitem__):
            doc_id, start, end = self.places[index]
            item = self.items[self.place_item[index]]
            if item.is_span and (item.places or item.start is not None):
                key = (int(self.place_question[index]), doc_id)
                shared[index] = min(max(reached.get(key, 0) - start, 0), end - start)
                reached[key] = max(reached.get(key, 0), end)
        return shared

    def per_question(self, values: NDArray[np.generic]) -> Floats:
        """Sum a value of each item."""
        return np.bincount(self.item_question, values.astype(float), self.questions).astype(float)


def _unlocated(item: Evidence) -> Span:
    """Without a corpus, only an item's own offsets or length are known."""
    if item.start is not None and item.end is not None:
        return Span(item.doc_id or "", item.start, item.end)
    return Span(item.doc_id or "", 0, len(item.quote or " "))


class Hits(NamedTuple):
    """Each overlap of a place with a ranked passage, sorted by place and then rank."""

    place: Ints
    rank: Ints
    """From 1."""
    low: Ints
    high: Ints
    """The overlap, counted from the start of the place."""
    offset: Ints
    """Where the overlap begins in the passage."""


def hits_by_offsets(targets: Targets, doc_ids: Sequence[str], places: Ints, ranked: NDArray[np.int32]) -> Hits:
    """`places` has a row of document index, start and end for each chunk; `ranked` has chunk rows, or -1."""
    index_of = {doc_id: index for index, doc_id in enumerate(doc_ids)}
    wanted = np.array([index_of[place.doc_id] for place in targets.places], np.int64)
    chunks = ranked[targets.place_question]
    place, column = np.nonzero((places[chunks, 0] == wanted[:, None]) & (chunks >= 0))
    start, end = places[chunks[place, column], 1:].T - targets.place_start[place]
    low, high = np.maximum(start, 0), np.minimum(end, targets.place_length[place])
    real = high > low
    return Hits(place[real], column[real] + 1, low[real], high[real], (low - start)[real])


@dataclass(frozen=True)
class Matches:
    targets: Targets
    hits: Hits
    lengths: Ints
    """The characters of each question's passage at each rank; 0 past the last."""

    @cached_property
    def found(self) -> Floats:
        """The rank at which each item is found; infinity if it is not."""
        return self._found(self.hits.high)

    def found_within(self, characters: int) -> Floats:
        """The same, reading only the first `characters` of each question's passages."""
        question, column = self.targets.place_question[self.hits.place], self.hits.rank - 1
        room = characters - (self.lengths.cumsum(axis=1) - self.lengths)[question, column] - self.hits.offset
        return self._found(np.minimum(self.hits.high, self.hits.low + room))

    def covered(self, cutoff: Ints) -> tuple[Floats, Floats]:
        """For each question, the characters of its spans that lie in its first `cutoff` passages, and of all."""
        targets, hits = self.targets, self.hits
        gains = self._gains(np.maximum(hits.low, targets.place_shared[hits.place]), hits.high)
        counted = hits.rank <= cutoff[targets.place_question[hits.place]]
        length = targets.place_length - targets.place_shared
        share, size = np.zeros(len(targets.items)), np.zeros(len(targets.items))
        np.maximum.at(share, targets.place_item, np.bincount(hits.place, gains * counted, len(length)) / length.clip(1))
        np.maximum.at(size, targets.place_item, length * targets.item_is_span[targets.place_item])
        return targets.per_question(share * size), targets.per_question(size)

    def characters(self, cutoff: Ints) -> Ints:
        """The length of each question's first `cutoff` passages."""
        lengths = self.lengths[:, : cutoff.max()]
        total: Ints = (lengths * (np.arange(lengths.shape[1]) < cutoff[:, None])).sum(axis=1)
        return total

    def relevant(self, cutoff: Ints) -> Floats:
        """For each question, how many of its first `cutoff` passages overlap evidence."""
        marks = np.zeros(self.lengths.shape, bool)
        question = self.targets.place_question[self.hits.place]
        marks[question, self.hits.rank - 1] = self.hits.rank <= cutoff[question]
        counts: Floats = marks.sum(axis=1, dtype=float)
        return counts

    def split(self, cutoff: Ints) -> NDArray[np.bool_]:
        """The questions with a span that their first `cutoff` passages touch, but do not half cover."""
        targets, touched = self.targets, np.full(len(self.targets.items), np.inf)
        np.minimum.at(touched, targets.place_item[self.hits.place], self.hits.rank)
        limit = cutoff[targets.item_question]
        return targets.per_question((touched <= limit) & (self.found > limit)) > 0

    def _found(self, high: Ints) -> Floats:
        targets, hits = self.targets, self.hits
        gains = self._gains(hits.low, high)
        total = gains.cumsum()
        so_far = total - (total - gains)[np.searchsorted(hits.place, hits.place)]
        needed = np.where(targets.item_is_span[targets.place_item], targets.place_length / 2, 0)
        enough = so_far > needed[hits.place]
        found = np.full(len(targets.items), np.inf)
        np.minimum.at(found, targets.place_item[hits.place[enough]], hits.rank[enough])
        return found

    def _gains(self, low: Ints, high: Ints) -> Ints:
        """The characters that each hit adds to the better-ranked hits of its place. Chunks may overlap."""
        gains, place = (high - low).clip(0), self.hits.place
        spans = np.flatnonzero(self.targets.item_is_span[self.targets.place_item[place]])
        for later in spans[1:][place[spans[1:]] == place[spans[:-1]]].tolist():
            fresh = np.ones(gains[later], bool)
            for earlier in range(int(np.searchsorted(place, place[later])), later):
                fresh[max(low[earlier] - low[later], 0) : max(high[earlier] - low[later], 0)] = False
            gains[later] = fresh.sum()
        return gains
