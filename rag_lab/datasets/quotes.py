"""Find a quote despite white space, line breaks, hyphens, width, case and the shape of quotation marks."""

import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice

from rag_lab.records import Document, Span

_SHORT = 20  # under this many characters, a loose match is too easily an accident
_ALIKE = dict(zip("‘’“”〜、。", "''\"\"~,.", strict=True))


class _Folding(dict[int, str]):
    """A table for str.translate. Each character folds alone, so that offsets can be traced back."""

    def __missing__(self, code: int) -> str:
        parts = (_ALIKE.get(part, part) for part in unicodedata.normalize("NFKD", chr(code)).casefold())
        self[code] = "".join(
            part
            for part in parts
            if not (part.isspace() or part in "*`|^" or unicodedata.category(part) in ("Cf", "Pd"))
        )
        return self[code]


_FOLDING = _Folding()


def fold(text: str) -> str:
    return text.translate(_FOLDING)


class QuoteFinder:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents
        self._ends: dict[int, Sequence[int]] = {}

    def find(self, quote: str) -> list[Span]:
        """Every place where `quote` stands."""
        folded = fold(quote)
        if not folded:
            return [Span(doc.id, at, at + len(quote)) for doc in self._documents for at in _all(doc.text, quote)]
        spans = {self._span(at, at + len(folded)): None for at in _all(self._text, folded)}
        exact = [span for span, text in spans if text == quote]
        return exact if exact and len(quote) < _SHORT else [span for span, _ in spans]

    def nearest(self, quote: str) -> tuple[Span, str]:
        """The most similar passage. It is sought around the quote's own fragments, so any corpus is quick."""
        from rapidfuzz import fuzz

        folded = fold(quote)[:300]
        fragments = (folded[at : at + 8] for at in range(0, len(folded), 8))
        hits = [at for fragment in fragments for at in islice(_all(self._text, fragment), 10)]
        windows = [(0, 100_000), *((max(0, at - len(folded)), at + len(folded) + 8) for at in hits)]
        matches = [(fuzz.partial_ratio_alignment(folded, self._text[start:end]), start) for start, end in windows]
        best, offset = max(((match, start) for match, start in matches if match), key=lambda pair: pair[0].score)
        return self._span(offset + best.dest_start, offset + best.dest_end)

    @cached_property
    def _folded(self) -> tuple[str, list[int]]:
        """All documents as one string, and where each starts. No folded quote holds the line break between them."""
        texts = [fold(document.text) for document in self._documents]
        return "\n".join(texts), list(accumulate((len(text) + 1 for text in texts[:-1]), initial=0))

    @property
    def _text(self) -> str:
        return self._folded[0]

    def _span(self, start: int, end: int) -> tuple[Span, str]:
        """The place and text that a range of the folded string came from."""
        starts = self._folded[1]
        index = bisect_right(starts, (start + end) // 2) - 1
        document = self._documents[index]
        if index not in self._ends:
            self._ends[index] = array("q", accumulate(len(_FOLDING[code]) for code in map(ord, document.text)))
        first, last = (bisect_right(self._ends[index], max(0, at - starts[index])) for at in (start, end - 1))
        return Span(document.id, first, min(last + 1, len(document.text))), document.text[first : last + 1]


def _all(text: str, part: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + len(part))
