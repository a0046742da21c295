"""Find each item of evidence in the corpus."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath

from rag_lab.datasets.files import in_bulk
from rag_lab.datasets.quotes import QuoteFinder, fold
from rag_lab.errors import InputError
from rag_lab.records import Case, Document, Evidence, Span
from rag_lab.text import normalize

_SHOWN = 5


@in_bulk()
def locate(
    cases: Sequence[Case], documents: Sequence[Document], rows: Callable[[], Mapping[str, str]] = dict
) -> list[Case]:
    """Fill in `places`, and drop grades of 0 or less. On an error, `rows()` says where each case id was read."""
    locator, located, lost = Locator(documents), [], []
    for case in cases:
        evidence = []
        for item in case.evidence:
            if item.grade > 0 and (found := locator.find(item)):
                evidence.append(found)
            elif item.grade > 0:
                lost.append((case, item))
        located.append(_with_evidence(case, tuple(evidence)) if case.evidence else case)
    if lost:
        where = rows()
        lines = [f"  {name_case(case, where)}: {locator.explain(item)}" for case, item in lost[:_SHOWN]]
        count = "1 item of evidence is" if len(lost) == 1 else f"{len(lost):,} items of evidence are"
        mend = (
            "Mend the evidence or the corpus. `rag-lab data check QUESTIONS --corpus CORPUS` lists each by row; "
            "`rag-lab data import` with --corpus and --drop-lost makes a set without them."
        )
        raise InputError("\n".join([f"{count} not in the corpus.", *lines, mend]))
    return located


def name_case(case: Case, rows: Mapping[str, str]) -> str:
    where = f"{rows[case.id]}, " if case.id in rows else ""
    return f"{where}question {case.id} ({_excerpt(case.question, 50)})"


def _with_evidence(c: Case, evidence: tuple[Evidence, ...]) -> Case:
    # Three times as quick as dataclasses.replace, which was most of locating a large set.
    return Case(
        c.id,
        c.question,
        c.references,
        c.category,
        c.difficulty,
        c.answerable,
        evidence,
        c.source,
        c.created_at,
        c.draft,
    )


class Locator:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = {document.id: document for document in documents}
        self._finders: dict[str | None, QuoteFinder] = {}

    def find(self, item: Evidence) -> Evidence | None:
        """`item` with its places and its document's own id, or None if it is not in the corpus."""
        if len(item.places) > 1 and not item.is_span:
            present = [document for place in item.places if (document := self._document(place.doc_id))]
            whole = tuple(Span(document.id, 0, len(document.text)) for document in present)
            return Evidence(whole[0].doc_id, grade=item.grade, places=whole) if whole else None
        document = None if item.doc_id is None else self._document(item.doc_id)
        if document is None and (item.doc_id is not None or not item.quote):
            return None
        start, end, quote = item.start, item.end, item.quote
        if document and start is not None and end is not None:
            text = document.text[start:end]
            if end <= len(document.text) and (quote in (None, text) or fold(quote or "") == fold(text)):
                return Evidence(document.id, start, end, text, item.page, item.grade, (Span(document.id, start, end),))
        places = self._quote_places(item, document) if quote else _range(item, document)
        if not places:
            return None
        if document and start is not None:  # the offsets have drifted from their quote, as after an edit
            places = [min(places, key=lambda place: abs(place.start - (item.start or 0)))]
            _, start, end = places[0]
        else:
            start = end = None
        return Evidence(document.id if document else None, start, end, quote, item.page, item.grade, tuple(places))

    def explain(self, item: Evidence) -> str:
        """Why `find` gave None, with the nearest thing that the corpus does hold."""
        document = None if item.doc_id is None else self._document(item.doc_id)
        if item.doc_id is not None and document is None:
            from rapidfuzz import fuzz, process

            if several := self._by_name.get(_names(item.doc_id)[0]):
                return f"'{item.doc_id}' could be {' or '.join(several[:3])}. Give its path."
            nearest = process.extractOne(item.doc_id, islice(self._documents, 200_000), scorer=fuzz.ratio)
            return f"there is no document '{item.doc_id}'." + (f" The nearest id is '{nearest[0]}'." if nearest else "")
        if item.quote:
            lost = f"the quote {_excerpt(item.quote)} is not in {document.id if document else 'any document'}."
            if document and (elsewhere := self._finder(None).find(item.quote)):
                return f"{lost} It is in {elsewhere[0].doc_id}."
            span, text = self._finder(document).nearest(item.quote)
            page = self._documents[span.doc_id].page_at(span.start)
            return (
                f"{lost} The nearest passage, in {span.doc_id}{f' page {page}' if page else ''}, is {_excerpt(text)}."
            )
        if document is None:
            return "it names neither a document nor a quote."
        if item.start is not None:
            return f"{document.id} has {len(document.text):,} characters, so none at {item.start} to {item.end}."
        if not document.page_starts:
            return f"{document.id} has no pages, as only a PDF has. Give a quote, or the document alone."
        if (item.page or 0) > len(document.page_starts):
            return f"{document.id} has {len(document.page_starts)} pages, so no page {item.page}."
        return f"page {item.page} of {document.id} has no text. If it is a scan, run OCR on it."

    def _quote_places(self, item: Evidence, document: Document | None) -> list[Span]:
        places = self._finder(document).find(item.quote or "")
        if item.page is None:
            return places
        return [place for place in places if self._documents[place.doc_id].page_at(place.start) == item.page] or places

    def _finder(self, document: Document | None) -> QuoteFinder:
        name = document.id if document else None
        if name not in self._finders:
            self._finders[name] = QuoteFinder([document] if document else list(self._documents.values()))
        return self._finders[name]

    def _document(self, name: str) -> Document | None:
        """By its id; else the one document that this path ends in, or that has this file name or stem."""
        if name in self._documents:
            return self._documents[name]
        matches = next((self._by_name[tail] for tail in _names(name) if tail in self._by_name), [])
        if len(matches) != 1:
            return None
        asked, found = _names(name)[0], _names(matches[0])
        # 2023/plan.pdf is not 2024/plan.pdf, though both end in plan.pdf.
        fits = asked in found or found[0] in _names(name) or asked in map(_stem, found)
        return self._documents[matches[0]] if fits else None

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for doc_id in self._documents:
            tails = _names(doc_id)
            for name in {*tails, *map(_stem, tails)}:
                index[name].append(doc_id)
        return dict(index)


def _names(path: str) -> list[str]:
    """`path` without case or width, then each shorter ending of it."""
    parts = normalize(path).replace("\\", "/").split("/")
    return ["/".join(parts[index:]) for index in range(len(parts))]


def _stem(name: str) -> str:
    suffix = PurePosixPath(name).suffix if "." in name else ""
    return name.removesuffix(suffix) if suffix[1:].isalpha() else name


def _range(item: Evidence, document: Document | None) -> list[Span]:
    if document is None or item.start is not None:
        return []
    if item.page is None:
        return [Span(document.id, 0, len(document.text))]
    if not 1 <= item.page <= len(document.page_starts):
        return []
    start, end = (*document.page_starts, len(document.text))[item.page - 1 : item.page + 1]
    return [Span(document.id, start, end)] if document.text[start:end].strip() else []


def _excerpt(text: str, length: int = 160) -> str:
    line = " ".join(text.split())
    return f'"{line}"' if len(line) <= length else f'"{line[:length]}..."'
