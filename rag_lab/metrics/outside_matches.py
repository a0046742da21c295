"""Matching an outside system's contexts to the evidence: by offsets, else by text."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from rag_lab import progress
from rag_lab.datasets.quotes import fold
from rag_lab.metrics.matches import Hits, Matches, Targets
from rag_lab.records import Document, Evidence, Passage, Span

Overlap = tuple[int, int, int]  # low and high within the place, and the offset within the passage
_SHORTEST_PART = 8  # characters; a shorter piece of a quote at a passage's edge is chance


_folded = lru_cache(maxsize=4096)(fold)


class OutsideMatcher:
    def __init__(self, targets: Targets, documents: Sequence[Document]) -> None:
        self._targets = targets
        self._texts = {document.id: document.text for document in documents}
        self._known = set(self._texts) or {item.doc_id for item in targets.items if item.doc_id}

    def match(self, passages: Sequence[Sequence[Passage]]) -> tuple[Matches, dict[int, str]]:
        """The matches of each question's passages, and why some questions cannot be matched at all."""
        targets, hits, unmatchable = self._targets, [], {}
        given = {passage.doc_id for found in passages for passage in found if passage.doc_id}
        sources = self._sources(given)
        for index, place in enumerate(targets.places):
            item, row = targets.items[targets.place_item[index]], int(targets.place_question[index])
            if passages[row] and (lack := self._lack(item, passages[row])):
                unmatchable[row] = (
                    f"the contexts carry no {lack}, which this evidence needs. Add it, or give the corpus"
                )
            for rank, passage in enumerate(passages[row], 1):
                if overlap := self._overlap(item, place, passage, sources.get(passage.doc_id)):
                    hits.append((index, rank, *overlap))
        if not hits and given and self._known and not sources:
            progress.note(
                f"No context's id is one that the evidence uses: compare '{min(given)}' with '{min(self._known)}'."
            )
        lengths = np.zeros((len(passages), max(map(len, passages), default=0)), np.int64)
        for row, found in enumerate(passages):
            lengths[row, : len(found)] = [len(passage.text) for passage in found]
        return Matches(targets, Hits(*np.array(hits, np.int64).reshape(-1, 5).T), lengths), unmatchable

    def _lack(self, item: Evidence, passages: Sequence[Passage]) -> str | None:
        if item.places or item.quote:
            return None
        needed = ["doc_id", *(["start"] if item.is_span else ["page"] if item.page else [])]
        return next((name for name in needed if all(getattr(each, name) is None for each in passages)), None)

    def _overlap(self, item: Evidence, place: Span, passage: Passage, source: str | None) -> Overlap | None:
        named = source == place.doc_id
        if place.doc_id and source and not named:
            return None
        whole = (0, place.end - place.start, 0)
        if named and not item.is_span and (item.page is None or item.page == passage.page):
            return whole
        if starts := self._starts(item, place, passage, named=named):
            return max((_clip(place, start, len(passage.text)) for start in starts), key=lambda each: each or ())
        if not item.is_span:
            text = self._texts.get(place.doc_id, "")[place.start : place.end]
            return whole if passage.text.strip() and _folded(passage.text) in _folded(text) else None
        overlap = _by_text(item.quote or "", place, passage.text)
        # Word for word in another document: the same words, but not the evidence.
        return None if overlap and len(passage.text) > _SHORTEST_PART and passage.text in self._corpus else overlap

    def _starts(self, item: Evidence, place: Span, passage: Passage, *, named: bool) -> list[int]:
        """Where the passage stands in the place's document. Stated offsets count only if the corpus bears them out."""
        text = self._texts.get(place.doc_id)
        if text is None:
            return [passage.start] if named and passage.start is not None and item.start is not None else []
        if not passage.text:
            return []
        if named and passage.start is not None and text.startswith(passage.text, passage.start):
            return [passage.start]
        near = text.find(passage.text, max(place.start - len(passage.text) + 1, 0))
        return [start for start in (near, text.find(passage.text)) if start >= 0]

    def _sources(self, given: set[str]) -> dict[str | None, str]:
        """Where docs/leave.md is among the ids, docs/2019/leave.md is another document than leave.md."""
        named = {name: source for name in given if (source := self._source(name))}
        depths = {name: len(re.split(r"[/\\]", name)) for name in named}
        least = {named[name]: depths[name] for name in sorted(named, key=depths.__getitem__, reverse=True)}
        return {name: source if depths[name] == least[source] else name for name, source in named.items()}

    def _source(self, doc_id: str) -> str | None:
        """The known document that an id names. Loaders give whole paths, and some systems drop the extension."""
        if doc_id in self._known:
            return doc_id
        parts = doc_id.replace("\\", "/").split("/")
        endings = ("/".join(parts[at:]) for at in range(len(parts)))
        # An id without an extension may be a chunk's, such as 3 in report/3.
        return next((each for each in endings if "." in each and each in self._known), self._by_stem.get(doc_id))

    @cached_property
    def _by_stem(self) -> dict[str, str]:
        stems = {name: match.group(1) for name in self._known if (match := re.fullmatch(r"(.+)\.[a-zA-Z]{2,8}", name))}
        counts = Counter(stems.values())
        return {stem: name for name, stem in stems.items() if counts[stem] == 1}

    @cached_property
    def _corpus(self) -> str:
        return "\0".join(self._texts.values())


def _clip(place: Span, start: int, length: int) -> Overlap | None:
    low, high = max(start, place.start), min(start + length, place.end)
    return (low - place.start, high - place.start, low - start) if high > low else None


def _by_text(quote: str, place: Span, text: str) -> Overlap | None:
    """The passage holds the quote, lies inside it, or begins or ends with a part of it."""
    wanted, given = _folded(quote), _folded(text)
    if not wanted or not given:
        return None
    # Each shift puts the passage's first character that far after the quote's.
    shifts = [-given.find(wanted)] if wanted in given else range(_SHORTEST_PART - len(given), len(wanted))
    for shift in shifts:
        low, high = max(shift, 0), min(shift + len(given), len(wanted))
        if high - low >= min(_SHORTEST_PART, len(wanted)) and given.startswith(wanted[low:high], low - shift):
            length = place.end - place.start  # rounded inwards, so that exactly half is never more than half
            return (
                math.ceil(low * length / len(wanted)),
                high * length // len(wanted),
                (low - shift) * len(text) // len(given),
            )
    return None
