"""Documents to chunks. A chunk is a place in a document, so its offsets are exact by construction."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from semantic_text_splitter import MarkdownSplitter, TextSplitter

from rag_lab.pipeline.settings import Settings
from rag_lab.records import Document, Passage

# A line break inside a sentence, as PDFs have. The splitter would rank it above the end of a sentence.
_WRAPPED_LINE = re.compile(r"(?<=[^\s.!?:。！？|])\n(?=[^\s#*|>•・-])(?!\d+[.)] )")

_HEADING = re.compile(r"^#{1,6} .*\n+", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Chunks:
    documents: Sequence[Document]
    places: NDArray[np.int64]
    """A row per chunk: its document's index, start and end."""

    def __len__(self) -> int:
        return len(self.places)

    def texts(self, rows: Any = slice(None)) -> Iterator[str]:
        return (self.documents[document].text[start:end] for document, start, end in self.places[rows].tolist())

    def passage(self, row: int, score: float | None = None) -> Passage:
        index, start, end = self.places[row].tolist()
        document = self.documents[index]
        return Passage(document.text[start:end], document.id, start, end, document.page_at(start), score)


def chunk(documents: Sequence[Document], settings: Settings, tokenizer: Any = None) -> Chunks:
    """`tokenizer`, a `tokenizers.Tokenizer`, counts the sizes if it is given."""
    size, overlap = settings.chunk_size, settings.chunk_overlap
    texts = [document.text for document in documents]
    spans: Iterator[Sequence[tuple[int, int]]]
    if settings.chunker == "none":
        spans = ([(0, len(text))] for text in texts)
    elif settings.chunker == "fixed":
        spans = (_windows(text, size, overlap, tokenizer) for text in texts)
    else:
        plain, markdown = (
            kind.from_huggingface_tokenizer(tokenizer, size, overlap) if tokenizer else kind(size, overlap)
            for kind in (TextSplitter, MarkdownSplitter)
        )
        if settings.chunker == "markdown":
            spans = (_sections(text, markdown, plain) for text in texts)
        else:
            spans = (_split(_mend_breaks(text), plain) for text in texts)
    places = (
        (index, start, end)
        for index, found in enumerate(spans)
        for start, end in found
        if texts[index][start:end].strip()
    )
    return Chunks(documents, np.fromiter(places, np.dtype((np.int64, 3))))


def _split(text: str, splitter: Any, offset: int = 0) -> list[tuple[int, int]]:
    return [(offset + at, offset + at + len(piece)) for at, piece in splitter.chunk_indices(text)]


def _sections(text: str, markdown: Any, plain: Any) -> list[tuple[int, int]]:
    """The splitter leaves a heading alone before a long paragraph. Such a chunk ranks high and says nothing."""
    spans: list[tuple[int, int]] = []
    heading, last = None, len(text.rstrip())
    for start, end in _split(text, markdown):
        if end < last and not _HEADING.sub("", f"{text[start:end]}\n"):
            heading = start if heading is None else heading
        else:
            spans += [(start, end)] if heading is None else _split(_mend_breaks(text[heading:end]), plain, heading)
            heading = None
    return spans


def _mend_breaks(text: str) -> str:
    """Text of the same length in which wrapped lines are joined, and a heading runs on into its text."""
    return _WRAPPED_LINE.sub(" ", _HEADING.sub(lambda heading: heading.group().replace("\n", " "), text))


def _windows(text: str, size: int, overlap: int, tokenizer: Any) -> list[tuple[int, int]]:
    tokens = tokenizer.encode(text, add_special_tokens=False).offsets if tokenizer else None
    length = len(text) if tokens is None else len(tokens)
    starts = range(0, max(length - overlap, min(length, 1)), size - overlap)
    windows = [(start, min(start + size, length)) for start in starts]
    return windows if tokens is None else [(tokens[start][0], tokens[end - 1][1]) for start, end in windows]
